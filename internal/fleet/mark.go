package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/parallel"
	"cherry-autoscaler/internal/pool"
)

const (
	// maxMarks is how many marks queue for the rate limit at a time, so that orders and listings get their turn.
	maxMarks = 4
	// tagsAge is how old a server's tags may be when they are written back. A write replaces all of them.
	tagsAge = 20 * time.Second
)

// marker tags servers that have joined.
type marker struct {
	m *Manager
}

// markAll tags servers whose mark is in flight.
func (k marker) markAll(ctx context.Context, servers []*inventory.Server) {
	parallel.Each(servers, maxMarks, func(server *inventory.Server) error {
		value, err := k.mark(ctx, server)
		k.m.update(func(s *state) { noteMark(s, server, value, err) })
		return err
	})
}

// mark returns the value that it wrote, which is empty if the server needs none.
func (k marker) mark(ctx context.Context, server *inventory.Server) (string, error) {
	var id int
	var current bool
	k.m.read(func(*state) {
		id = server.ID
		// The node also waits for Cherry to call the server active, which a read may show before the next listing does.
		current = time.Since(server.SeenAt) < tagsAge && server.Stage == cherry.Running
	})
	if !current {
		if err := poller(k).readOne(ctx, id); err != nil {
			return "", err
		}
	}
	var tags map[string]string
	k.m.read(func(s *state) {
		if !server.Tagged || server.JoinMark != "" {
			return
		}
		tags = maps.Clone(server.Tags)
		if value := s.machineOf(server).MarkValue(); value != "" {
			tags[pool.JoinedTag] = value
		}
	})
	if tags == nil {
		return "", nil
	}
	return tags[pool.JoinedTag], k.m.cfg.API.client.SetTags(ctx, id, tags)
}

func noteMark(s *state, server *inventory.Server, value string, err error) {
	s.wake.reconcile = true
	if err == nil {
		server.JoinMark = cmp.Or(server.JoinMark, value)
		server.Mark = inventory.Mark{}
		s.record.Prove(server.ID)
		return
	}
	now := time.Now()
	server.Mark = inventory.Mark{FailingSince: cmp.Or(server.Mark.FailingSince, now), RetryAt: s.nextTry("mark "+server.ProviderID, now)}
	message := fmt.Sprintf("Cannot tag server %s as joined, which would protect it after a restore of etcd: %v", server, err)
	s.events.announce(server.ProviderID, aboutServer(server).warning(EventMarkFailed, message))
}
