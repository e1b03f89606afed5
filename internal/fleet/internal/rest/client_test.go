package rest_test

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/fleet/internal/rest"
	"cherry-autoscaler/internal/simulator"
)

const key = simulator.Key

// step is one expected request and its reply. A status of 0 never answers.
type step struct {
	request string
	status  int
	body    string
	header  http.Header
	err     error
}

// script fails on a missing, extra or different request.
type script struct {
	t     *testing.T
	steps []step
	sent  []*http.Request
	times []time.Time
}

func (s *script) RoundTrip(req *http.Request) (*http.Response, error) {
	require.NotEmpty(s.t, s.steps, "an extra request: %s %s", req.Method, req.URL)
	next := s.steps[0]
	s.steps = s.steps[1:]
	s.sent = append(s.sent, req)
	s.times = append(s.times, time.Now())
	assert.Equal(s.t, next.request, req.Method+" "+strings.TrimPrefix(req.URL.String(), "https://api.test/v1/"))
	switch {
	case next.err != nil:
		return nil, next.err
	case next.status == 0:
		<-req.Context().Done()
		return nil, req.Context().Err()
	}
	return &http.Response{StatusCode: next.status, Header: next.header, Body: io.NopCloser(strings.NewReader(next.body)), Request: req}, nil
}

func newClient(t *testing.T, transport http.RoundTripper) *rest.Client {
	t.Helper()
	base, err := cherry.ParseURL("https://api.test/v1/")
	require.NoError(t, err)
	return rest.New(cherry.Config{URL: base, Key: func() string { return key }, Transport: transport})
}

func scripted(t *testing.T, steps []step, run func(*testing.T, *rest.Client, *script)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &script{t: t, steps: steps}
		run(t, newClient(t, s), s)
		assert.Empty(t, s.steps, "requests that were not made")
	})
}

func TestURLMustNotExposeTheKey(t *testing.T) {
	for url, ok := range map[string]bool{
		"": true, "http://127.0.0.1:8080/v1/": true, "http://localhost/v1": true, "http://[::1]/v1/": true,
		"http://api.test/v1/": false, "http://127.0.0.1.api.test/v1/": false, "https://api.test/": false, "api.test/v1/": false, "https://u:p@api.test/v1/": false,
	} {
		_, err := cherry.ParseURL(url)
		assert.Equal(t, ok, err == nil, "%q: %v", url, err)
	}
}

func TestOrderRequest(t *testing.T) {
	scripted(t, []step{{request: "POST projects/7/servers", status: 201, body: `{"id":"12"}`}}, func(t *testing.T, c *rest.Client, s *script) {
		server, err := c.Order(t.Context(), 7, cherry.Order{
			Plan: "p", Region: "r", Image: "i", Hostname: "h", SSHKeys: []int{1}, Tags: map[string]string{"a": "b"}, Spot: true, UserData: "#!/bin/bash",
		}, nil)
		require.NoError(t, err)
		assert.Equal(t, 12, server.ID)
		var body json.RawMessage
		require.NoError(t, json.NewDecoder(s.sent[0].Body).Decode(&body))
		assert.JSONEq(t, `{"plan":"p","region":"r","image":"i","hostname":"h","ssh_keys":[1],"tags":{"a":"b"},"spot_market":true,"cycle":"hourly","user_data":"IyEvYmluL2Jhc2g="}`, string(body))
		assert.Equal(t, http.Header{
			"Authorization": {"Bearer " + key}, "Accept": {"application/json"}, "Content-Type": {"application/json"}, "User-Agent": {"cherry-autoscaler"},
		}, s.sent[0].Header)
	})
}

func TestOrderIsSentOnce(t *testing.T) {
	for name, c := range map[string]struct {
		reply   step
		certain bool
	}{
		"400":      {step{status: 400}, true},
		"402":      {step{status: 402}, true},
		"no route": {step{err: &net.OpError{Op: "dial", Err: errors.New("refused")}}, true},
		"408":      {step{status: 408}, false},
		"429":      {step{status: 429}, false},
		"521":      {step{status: 521, body: "<html>"}, false},
		"redirect": {step{status: 302, header: http.Header{"Location": {"/v1/other"}}}, false},
		"garbled":  {step{status: 201, body: `{"password":"hunter2`}, false},
		"reset":    {step{err: io.ErrUnexpectedEOF}, false},
		"silence":  {step{}, false},
	} {
		t.Run(name, func(t *testing.T) {
			c.reply.request = "POST projects/7/servers"
			scripted(t, []step{c.reply}, func(t *testing.T, client *rest.Client, _ *script) {
				_, err := client.Order(t.Context(), 7, cherry.Order{}, nil)
				require.Error(t, err)
				assert.Equal(t, c.certain, cherry.IsRefused(err) || cherry.IsNotSent(err))
				assert.NotContains(t, err.Error(), "hunter2")
			})
		})
	}
}

func TestLastCheckStopsAnOrder(t *testing.T) {
	scripted(t, nil, func(t *testing.T, c *rest.Client, _ *script) {
		_, err := c.Order(t.Context(), 7, cherry.Order{}, func() error { return io.EOF })
		assert.True(t, cherry.IsNotSent(err))
		assert.ErrorIs(t, err, io.EOF)
	})
}

func TestErrorsKeepTheMessageAndDropSecrets(t *testing.T) {
	body := `{"code":400,"message":"Bad\nuser data IyEvYmluL2Jhc2g= with tokensecret for ` + key + `"}`
	scripted(t, []step{{request: "POST projects/7/servers", status: 400, body: body}}, func(t *testing.T, c *rest.Client, _ *script) {
		_, err := c.Order(t.Context(), 7, cherry.Order{UserData: "#!/bin/bash", Secrets: []string{"tokensecret"}}, nil)
		assert.EqualError(t, err, "POST /projects/7/servers: 400 Bad Request: Bad user data [hidden] with [hidden] for [hidden]")
	})
}

func TestReadsAndDeletesAreRetried(t *testing.T) {
	const get, del = "GET servers/5", "DELETE servers/5"
	scripted(t, []step{
		{request: get, status: 500}, {request: get}, {request: get, status: 429, header: http.Header{"Retry-After": {"20"}}}, {request: get, status: 200, body: `{"id":5}`},
		{request: del, err: io.ErrUnexpectedEOF}, {request: del, status: 404},
		{request: del, status: 403},
		{request: del, status: 503}, {request: del, status: 503}, {request: del, status: 503}, {request: del, status: 503},
	}, func(t *testing.T, c *rest.Client, s *script) {
		_, err := c.Server(t.Context(), 5)
		require.NoError(t, err)
		assert.GreaterOrEqual(t, s.times[3].Sub(s.times[2]), 20*time.Second)
		assert.True(t, cherry.IsNotFound(c.Delete(t.Context(), 5, nil)))
		assert.True(t, cherry.IsDenied(c.Delete(t.Context(), 5, nil)))
		assert.ErrorContains(t, c.Delete(t.Context(), 5, nil), "503")
	})
}

func TestRedirectsNeverExposeTheKey(t *testing.T) {
	to := func(url string) http.Header { return http.Header{"Location": {url}} }
	scripted(t, []step{
		{request: "GET projects/7", status: 301, header: to("http://api.test/v1/projects/7/")}, {request: "GET projects/7/", status: 200},
		{request: "GET projects/7", status: 302, header: to("https://other.test/v1/")},
	}, func(t *testing.T, c *rest.Client, s *script) {
		require.NoError(t, c.CheckProject(t.Context(), 7))
		assert.Equal(t, "Bearer "+key, s.sent[1].Header.Get("Authorization"))
		assert.ErrorContains(t, c.CheckProject(t.Context(), 7), "302")
	})
}

func TestListingsAreWhole(t *testing.T) {
	for name, quirks := range map[string]simulator.Quirks{
		"plain": {}, "small pages": {PageLimit: 25}, "no total": {PageLimit: 25, NoTotal: true}, "reordered": {PageLimit: 25, Reorder: true}, "loose": {LooseJSON: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud := simulator.NewCloud()
				cloud.With(func(s *simulator.State) {
					s.Quirks = quirks
					for range 230 {
						s.Add(&simulator.Machine{Plan: s.Plans[0], Region: simulator.Lithuania})
					}
				})
				servers, err := newClient(t, cloud).Servers(t.Context(), simulator.Project)
				require.NoError(t, err)
				assert.Len(t, servers, 230)
			})
		})
	}
}

func TestBadListingsAreErrors(t *testing.T) {
	const first, second = "GET projects/7/servers?limit=100&offset=0", "GET projects/7/servers?limit=100&offset=1"
	total := func(n string) http.Header { return http.Header{"X-Total-Count": {n}} }
	short := []step{{request: first, status: 200, body: `[{"id":1}]`, header: total("2")}, {request: second, status: 200, body: `[]`, header: total("2")}}
	for message, steps := range map[string][]step{
		"held 1 of 2":           append(append(short[:2:2], short...), short...),
		"not the JSON":          {{request: first, status: 200, body: `null`}},
		"was expected":          {{request: first, status: 200, body: `[{"id":1}`}},
		"more than 20000 items": {{request: first, status: 200, body: `[{"id":1}]`, header: total("20001")}},
	} {
		scripted(t, steps, func(t *testing.T, c *rest.Client, _ *script) {
			_, err := c.Servers(t.Context(), 7)
			assert.ErrorContains(t, err, message)
		})
	}
}

func TestPacerStaysUnderTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := simulator.NewCloud()
		cloud.With(func(s *simulator.State) { s.Timing = simulator.Measured })
		client := newClient(t, cloud)
		var calls sync.WaitGroup
		for range 50 {
			calls.Go(func() { assert.NoError(t, client.CheckProject(t.Context(), simulator.Project)) })
		}
		calls.Wait()
		cloud.With(func(s *simulator.State) { assert.Equal(t, 50, s.Count(""), "none was throttled and sent again") })
	})
}

func TestLastCheckRunsBeforeEachTryOfADelete(t *testing.T) {
	scripted(t, []step{{request: "DELETE servers/5", status: 503}}, func(t *testing.T, c *rest.Client, _ *script) {
		checks := 0
		err := c.Delete(t.Context(), 5, func() error {
			checks++
			if checks > 1 {
				return io.EOF
			}
			return nil
		})
		require.ErrorIs(t, err, io.EOF)
		assert.Equal(t, 2, checks, "an objection ends the tries")
	})
}

func TestSetTagsSendsNothingElse(t *testing.T) {
	scripted(t, []step{{request: "PUT servers/5", status: 201, body: `{"id":5}`}}, func(t *testing.T, c *rest.Client, s *script) {
		require.NoError(t, c.SetTags(t.Context(), 5, map[string]string{"a": "b"}))
		body, err := io.ReadAll(s.sent[0].Body)
		require.NoError(t, err)
		assert.JSONEq(t, `{"tags":{"a":"b"}}`, string(body))
	})
}
