package livetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"

	"github.com/shopspring/decimal"
)

// replyReader notes what the client does not pass on. It keeps only numbers, since replies hold passwords.
// A run sends one request at a time, so it needs no lock.
type replyReader struct {
	next http.RoundTripper
	// firstPages describes the fullest first page of the listings of "plans" and of "servers".
	firstPages map[string]page
	// billedHours is the last that the server's bill has shown.
	billedHours decimal.NullDecimal
}

type page struct {
	ids []int64
	// total is -1 if none was sent.
	total int
}

func newReplyReader(next http.RoundTripper) *replyReader {
	if next == nil {
		next = http.DefaultTransport
	}
	return &replyReader{next: next, firstPages: map[string]page{}}
}

// RoundTrip implements http.RoundTripper.
func (r *replyReader) RoundTrip(req *http.Request) (*http.Response, error) {
	reply, err := r.next.RoundTrip(req)
	if err != nil || reply.StatusCode >= http.StatusMultipleChoices {
		return reply, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return nil, err
	}
	reply.Body = io.NopCloser(bytes.NewReader(body))

	switch {
	case req.URL.Query().Get("offset") == "0":
		r.notePage(path.Base(req.URL.Path), reply.Header, body)
	case req.Method == http.MethodGet && path.Base(path.Dir(req.URL.Path)) == "servers":
		var server struct {
			Pricing struct{ Quantity decimal.NullDecimal }
		}
		if json.Unmarshal(body, &server) == nil {
			r.billedHours = server.Pricing.Quantity
		}
	}
	return reply, nil
}

func (r *replyReader) notePage(listing string, header http.Header, body []byte) {
	var items []struct{ ID decimal.Decimal }
	if json.Unmarshal(body, &items) != nil || len(items) < len(r.firstPages[listing].ids) {
		return
	}
	p := page{total: -1}
	if total, err := strconv.Atoi(header.Get("X-Total-Count")); err == nil {
		p.total = total
	}
	for _, item := range items {
		p.ids = append(p.ids, item.ID.IntPart())
	}
	r.firstPages[listing] = p
}

func (p page) String() string {
	total := "no total"
	if p.total >= 0 {
		total = fmt.Sprint("a total of ", p.total)
	}
	reversed := slices.Clone(p.ids)
	slices.Reverse(reversed)
	order := "not sorted by id"
	switch {
	case len(p.ids) < 2:
		order = "too few to show an order"
	case slices.IsSorted(p.ids):
		order = "by rising id"
	case slices.IsSorted(reversed):
		order = "by falling id"
	}
	return fmt.Sprintf("%d on the first page, %s, with %s", len(p.ids), order, total)
}
