package simulator

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Routes that scenarios watch most.
const (
	ListServers  = "GET projects/{id}/servers"
	GetServer    = "GET servers/{id}"
	OrderServer  = "POST projects/{id}/servers"
	TagServer    = "PUT servers/{id}"
	DeleteServer = "DELETE servers/{id}"
	RebootServer = "POST servers/{id}/actions"
	ListPlans    = "GET teams/{id}/plans"
)

// Call is one request.
type Call struct {
	// Route is the method and the path, with {id} for ID.
	Route    string
	ID       int
	At, Done time.Time
	// Status is 0 for a reply that was lost.
	Status int
}

// Fault changes the outcome of one request. The zero value changes nothing.
type Fault struct {
	// Status and Message replace the reply. A 5xx comes as a proxy's HTML page.
	Status  int
	Message string
	// Lost breaks the connection in place of the reply.
	Lost bool
	// After carries the request out all the same.
	After bool
	// Delay holds the reply back.
	Delay time.Duration
	// Omit leaves this many servers out of a listing, with a total to match.
	Omit int
}

type request struct {
	Call
	limit, offset int
	body          []byte
	key           string
	omit          int
}

type response struct {
	status int
	header http.Header
	// parts are the body. Replies share them, which keeps a large listing cheap.
	parts [][]byte
}

var (
	digits  = regexp.MustCompile(`/[0-9]+`)
	errLost = errors.New("connection reset by peer")
)

// RoundTrip serves a request in process, which fake time needs.
func (c *Cloud) RoundTrip(in *http.Request) (*http.Response, error) {
	req := parse(in)
	var out response
	var fault Fault
	var index int
	c.With(func(s *State) {
		out, fault = s.answer(req)
		if req.Done = req.At.Add(fault.Delay); !fault.Lost {
			req.Status = out.status
		}
		index, s.Calls = len(s.Calls), append(s.Calls, req.Call)
	})
	if fault.Delay > 0 {
		timer := time.NewTimer(fault.Delay)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-in.Context().Done():
			c.With(func(s *State) { s.Calls[index].Status = 0 })
			return nil, in.Context().Err()
		}
	}
	if fault.Lost {
		return nil, errLost
	}
	readers := make([]io.Reader, len(out.parts))
	for i, part := range out.parts {
		readers[i] = bytes.NewReader(part)
	}
	return &http.Response{StatusCode: out.status, Header: out.header, Body: io.NopCloser(io.MultiReader(readers...)), Request: in}, nil
}

// ServeHTTP serves a request from a socket.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	out, err := c.RoundTrip(in)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer out.Body.Close()
	for name, values := range out.Header {
		w.Header()[name] = values
	}
	w.WriteHeader(out.StatusCode)
	_, _ = io.Copy(w, out.Body) // A client that has left is its own problem.
}

func parse(in *http.Request) request {
	path := strings.TrimPrefix(in.URL.Path, "/v1")
	req := request{
		Call: Call{Route: in.Method + " " + strings.TrimPrefix(digits.ReplaceAllString(path, "/{id}"), "/"), At: time.Now()},
		key:  strings.TrimPrefix(in.Header.Get("Authorization"), "Bearer "),
	}
	req.ID, _ = strconv.Atoi(strings.TrimPrefix(digits.FindString(path), "/"))
	req.limit, _ = strconv.Atoi(in.URL.Query().Get("limit"))
	req.offset, _ = strconv.Atoi(in.URL.Query().Get("offset"))
	if in.Body != nil {
		defer in.Body.Close()
		req.body, _ = io.ReadAll(in.Body)
	}
	return req
}

// answer carries a request out as it arrives. The fault's Delay comes back with the API's own time added.
func (s *State) answer(req request) (response, Fault) {
	if s.throttled(req.At) {
		return s.failure(http.StatusTooManyRequests, ""), Fault{}
	}
	var fault Fault
	if s.Fault != nil {
		fault = s.Fault(req.Call)
	}
	var out response
	if req.omit = fault.Omit; fault.After || (fault.Status == 0 && !fault.Lost) {
		out = s.route(req)
	}
	if fault.Status != 0 {
		out = s.failure(fault.Status, fault.Message)
	}
	switch req.Route {
	case OrderServer:
		fault.Delay += s.Timing.Order
	case DeleteServer:
		fault.Delay += s.Timing.Delete
	default:
		fault.Delay += s.Timing.Read
	}
	return out, fault
}

func (s *State) throttled(now time.Time) bool {
	const perSecond = 4
	s.arrivals = slices.DeleteFunc(s.arrivals, func(at time.Time) bool { return now.Sub(at) >= time.Second })
	if s.Timing.Limited && len(s.arrivals) >= perSecond {
		return true
	}
	s.arrivals = append(s.arrivals, now)
	return false
}

// Count returns how many requests a route has had. The empty route counts all.
func (s *State) Count(route string) (n int) {
	for _, call := range s.Calls {
		if route == "" || call.Route == route {
			n++
		}
	}
	return n
}

// Span returns the time of a route's first request and of its last reply.
func (s *State) Span(route string) (first, last time.Time) {
	for _, call := range s.Calls {
		if call.Route == route {
			first, last = cmp.Or(first, call.At), call.Done
		}
	}
	return first, last
}

// Throttled counts the replies with status 429.
func (s *State) Throttled() int {
	return len(slices.DeleteFunc(slices.Clone(s.Calls), func(c Call) bool { return c.Status != http.StatusTooManyRequests }))
}

// Outage answers every request with one status.
func Outage(status int) func(Call) Fault {
	return func(Call) Fault { return Fault{Status: status} }
}

// Next applies a fault to the next few requests on a route.
func Next(route string, times int, fault Fault) func(Call) Fault {
	return func(call Call) Fault {
		if call.Route != route || times == 0 {
			return Fault{}
		}
		times--
		return fault
	}
}
