package rest

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"strconv"

	"cherry-autoscaler/internal/cherry"

	"github.com/segmentio/encoding/json"
)

const (
	// maxItems stops a listing that never ends.
	maxItems = 20_000
	// maxPasses lets a listing catch items that moved between pages while it was read.
	maxPasses = 3
)

type item interface {
	id() int
}

// listing gathers the distinct items of one or more passes over the pages.
type listing[T item] struct {
	items []T
	seen  map[int]bool
	// total is the API's own count, or -1 if it gave none.
	total int
}

func list[T item](ctx context.Context, c *Client, req request) ([]T, error) {
	req.buffer = new(bytes.Buffer)
	l := listing[T]{seen: map[int]bool{}}
	for range maxPasses {
		if err := l.pass(ctx, c, req); err != nil {
			return nil, err
		}
		if len(l.items) >= l.total {
			return l.items, nil
		}
	}
	return nil, fmt.Errorf("GET /%s: the pages held %d of %d items", req.path(), len(l.items), l.total)
}

func (l *listing[T]) pass(ctx context.Context, c *Client, req request) error {
	for offset := 0; offset <= maxItems && l.total <= maxItems; {
		req.query = url.Values{"limit": {strconv.Itoa(cherry.PageSize)}, "offset": {strconv.Itoa(offset)}}
		reply, err := c.retry(ctx, req)
		if err != nil {
			return err
		}
		page, err := decodePage[T](reply.body)
		if err != nil {
			return fmt.Errorf("GET /%s: %w", req.path(), err)
		}
		l.total, err = strconv.Atoi(reply.header.Get("X-Total-Count"))
		if err != nil {
			l.total = -1
		}
		added := l.add(page)
		offset += len(page)
		if len(page) == 0 || (l.total < 0 && added == 0) || (l.total >= 0 && max(offset, len(l.items)) >= l.total) {
			return nil
		}
	}
	return fmt.Errorf("GET /%s: more than %d items", req.path(), maxItems)
}

func (l *listing[T]) add(page []T) (added int) {
	for _, it := range page {
		switch id := it.id(); {
		case id == 0:
			l.total-- // Counted by the API, but nothing can be done with it.
		case !l.seen[id]:
			l.seen[id] = true
			l.items = append(l.items, it)
			added++
		}
	}
	return added
}

// decodePage reads a page. An item of an unexpected shape keeps only its id, and does not spoil the others.
func decodePage[T item](body []byte) ([]T, error) {
	var page []T
	if json.Unmarshal(body, &page) == nil && page != nil {
		return page, nil
	}
	var raw []json.RawMessage
	if json.Unmarshal(body, &raw) != nil || raw == nil {
		return nil, errGarbled
	}
	page = make([]T, len(raw))
	for i, one := range raw {
		if json.Unmarshal(one, &page[i]) != nil {
			var bare wireID
			var blank T
			_ = json.Unmarshal(one, &bare) // An id of 0 marks an item with none.
			page[i] = blank
			_ = json.Unmarshal(fmt.Appendf(nil, `{"id":%d}`, bare.id()), &page[i])
		}
	}
	return page, nil
}
