package rest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/metrics"
)

const (
	// readTimeout gives up on a stuck read early enough to try again within one inventory period or two.
	readTimeout = 30 * time.Second
	// writeTimeout is what the vendor's clients allow. Giving up on an order early would only hide its outcome.
	writeTimeout = 2 * time.Minute
	// maxTries spends about 7 s on a blip. Longer trouble is left to the caller's next round.
	maxTries = 4
	// maxReply fits 20,000 servers in one page, should the API ignore the page size.
	maxReply     = 256 << 20
	maxRedirects = 3
)

var (
	errLastCheck = errors.New("the last check failed")
	errReadOnly  = errors.New("the client is read-only")
)

// Client implements cherry.Reader over HTTP.
type Client struct {
	base      *url.URL
	key       func() string
	userAgent string
	http      *http.Client
	pacer     *pacer
	readOnly  bool
}

// New sends no request.
func New(cfg cherry.Config) *Client {
	c := &Client{
		base: cfg.URL, key: cfg.Key, userAgent: cmp.Or(cfg.UserAgent, "cherry-autoscaler"),
		pacer: newPacer(cmp.Or(cfg.Rate, cherry.DefaultRate)), readOnly: cfg.ReadOnly,
	}
	c.http = &http.Client{Transport: cfg.Transport, CheckRedirect: c.checkRedirect}
	return c
}

// checkRedirect follows only reads, only on the same host, and never down to http, which the API is known to offer.
func (c *Client) checkRedirect(req *http.Request, via []*http.Request) error {
	if via[0].Method != http.MethodGet || !strings.EqualFold(req.URL.Host, c.base.Host) || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	req.URL.Scheme = c.base.Scheme
	return c.pacer.wait(req.Context())
}

type request struct {
	method string
	// route is the path with {id} left in, which keeps metric labels bounded.
	route     string
	id        int
	query     url.Values
	body      []byte
	timeout   time.Duration
	lastCheck func() error
	secrets   []string
	// buffer, if set, takes the reply in place of a new one.
	buffer *bytes.Buffer
}

func get(route string, id int) request {
	return request{method: http.MethodGet, route: route, id: id, timeout: readTimeout}
}

func (r request) path() string {
	return strings.Replace(r.route, "{id}", strconv.Itoa(r.id), 1)
}

type reply struct {
	header http.Header
	body   []byte
}

// retry sends a request that is safe to repeat.
func (c *Client) retry(ctx context.Context, req request) (reply, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = time.Second
	pauses.Multiplier = 2
	return backoff.Retry(ctx, func() (reply, error) {
		r, err := c.send(ctx, req)
		if err != nil && (!cherry.IsTransient(err) || errors.Is(err, errLastCheck) || errors.Is(err, errReadOnly)) {
			return r, backoff.Permanent(err)
		}
		return r, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(maxTries))
}

// send waits for its turn, then makes exactly one request.
func (c *Client) send(ctx context.Context, req request) (reply, error) {
	if c.readOnly && req.method != http.MethodGet {
		return reply{}, cherry.NotSent(fmt.Errorf("%s /%s: %w", req.method, req.path(), errReadOnly))
	}
	queued := time.Now()
	if err := c.pacer.wait(ctx); err != nil {
		return reply{}, cherry.NotSent(err)
	}
	metrics.APIPacerWait.WithLabelValues().Observe(time.Since(queued).Seconds())
	if req.lastCheck != nil {
		if err := req.lastCheck(); err != nil {
			return reply{}, cherry.NotSent(fmt.Errorf("%w: %w", errLastCheck, err))
		}
	}

	key := c.key()
	start := time.Now()
	status, r, err := c.exchange(ctx, req, key)
	observe(ctx, req, status, time.Since(start))
	if status == http.StatusTooManyRequests {
		c.pacer.slowDown(retryAfter(r.header))
	}
	if status >= http.StatusMultipleChoices {
		err = decodeError(status, r.body, append([]string{key}, req.secrets...))
	}
	if err != nil {
		return reply{}, fmt.Errorf("%s /%s: %w", req.method, req.path(), err)
	}
	return r, nil
}

func (c *Client) exchange(ctx context.Context, req request, key string) (int, reply, error) {
	ctx, cancel := context.WithTimeout(ctx, req.timeout)
	defer cancel()
	target := c.base.JoinPath(req.path())
	target.RawQuery = req.query.Encode()
	out, err := http.NewRequestWithContext(ctx, req.method, target.String(), bytes.NewReader(req.body))
	if err != nil {
		return 0, reply{}, cherry.NotSent(err)
	}
	out.Header.Set("Authorization", "Bearer "+key)
	out.Header.Set("Accept", "application/json")
	out.Header.Set("User-Agent", c.userAgent)
	if req.body != nil {
		out.Header.Set("Content-Type", "application/json")
	}

	in, err := c.http.Do(out)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return 0, reply{}, cherry.NotSent(op)
	}
	if err != nil {
		return 0, reply{}, err
	}
	defer in.Body.Close()
	body := cmp.Or(req.buffer, new(bytes.Buffer))
	body.Reset()
	_, err = body.ReadFrom(io.LimitReader(in.Body, maxReply+1))
	if body.Len() > maxReply {
		err = fmt.Errorf("the reply is larger than %d MiB", maxReply>>20)
	}
	return in.StatusCode, reply{in.Header, body.Bytes()}, err
}

func observe(ctx context.Context, req request, status int, took time.Duration) {
	code := "error"
	if status != 0 {
		code = strconv.Itoa(status)
	}
	metrics.APIRequests.WithLabelValues(req.method, req.route, code).Inc()
	metrics.APILatency.WithLabelValues(req.method, req.route).Observe(took.Seconds())
	if status == http.StatusTooManyRequests {
		metrics.APIThrottled.WithLabelValues().Inc()
	}
	klog.FromContext(ctx).V(4).Info("Cherry API request", "method", req.method, "path", req.path(), "status", code, "took", took)
}
