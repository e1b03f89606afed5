package capacity

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodematch"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

var (
	now = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	// The pool prefers north, at 0.10 an hour, to south, at 0.25.
	north = offering.Offering{Key: offering.Key{Plan: "small", Region: "north", Market: v1alpha1.OnDemand}, Price: money("0.10")}
	south = offering.Offering{Key: offering.Key{Plan: "small", Region: "south", Market: v1alpha1.OnDemand}, Price: money("0.25"), Rank: 1}
)

func money(amount string) decimal.NullDecimal {
	return decimal.NewNullDecimal(decimal.RequireFromString(amount))
}

func groupKey(o offering.Offering) offering.GroupKey {
	return offering.GroupKey{Pool: "workers", Key: o.Key}
}

// fleet has one pool of at most 10 servers.
type fleet struct {
	Input
	spec     *Spec
	machines []lifecycle.Machine
}

type edit func(*fleet)

func build(edits ...edit) (*View, *Pool) {
	f := &fleet{Input: Input{Now: now, Record: ledger.New(), ReadyWorkers: 100}, spec: &Spec{
		Pool: &pool.Pool{Name: "workers", PoolSpec: v1alpha1.PoolSpec{MaxSize: 10}}, Config: "current",
		Times: lifecycle.Times{Provision: 30 * time.Minute}, Offerings: []offering.Offering{north, south},
	}}
	for _, apply := range edits {
		apply(f)
	}
	f.Pools = []*Spec{f.spec}
	f.Shortlists = map[string][]offering.Offering{"workers": f.spec.Shortlist(f.Supply, now)}
	f.Machines = slices.Values(f.machines)
	view := Build(f.Input)
	return view, view.Pool("workers")
}

// servers adds Ready servers that are half-way through a paid hour.
func servers(count int, o offering.Offering, changes ...func(*lifecycle.Machine)) edit {
	return func(f *fleet) {
		for range count {
			id := len(f.machines) + 1
			name := "node-" + strconv.Itoa(id)
			m := lifecycle.Machine{
				Server: &inventory.Server{
					Server:     cherry.Server{ID: id, Plan: o.Plan, Region: o.Region, Stage: cherry.Running, Created: now.Add(-330 * time.Minute)},
					ProviderID: nodematch.ProviderID(id), Price: o.Price, Tagged: true, EverTagged: true, SeenAt: now,
				},
				Ours: true, PoolName: "workers", Pool: f.spec.Pool, Times: f.spec.Times, JoinedAs: name,
				Node: &corev1.Node{
					ObjectMeta: metav1.ObjectMeta{Name: name},
					Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
				},
			}
			for _, change := range changes {
				change(&m)
			}
			f.machines = append(f.machines, m)
		}
	}
}

// orders adds orders whose outcome is unknown.
func orders(count int, o offering.Offering) edit {
	return func(f *fleet) {
		for range count {
			order := &ledger.Order{ID: "order-" + strconv.Itoa(len(f.machines)), Pool: "workers", Key: o.Key, Price: o.Price, Placed: now}
			f.Record.Open(order)
			f.machines = append(f.machines, lifecycle.Machine{Order: order, Ours: true, PoolName: "workers", Pool: f.spec.Pool})
		}
	}
}

func silentFor(age time.Duration) func(*lifecycle.Machine) {
	return func(m *lifecycle.Machine) {
		m.Node.Status.Conditions[0].Status = corev1.ConditionUnknown
		m.Silence.Since = now.Add(-age)
	}
}

func releasing(m *lifecycle.Machine) { m.Release = &ledger.Release{Kind: ledger.Unneeded} }
func deleted(m *lifecycle.Machine)   { m.Server.Delete.AcceptedAt = now }
func prepaid(m *lifecycle.Machine)   { m.Server.Prepaid = true }
func unpriced(m *lifecycle.Machine)  { m.Server.Price.Valid = false }
func foreign(m *lifecycle.Machine)   { m.Ours = false }

func orphaned(m *lifecycle.Machine) {
	m.Pool = nil
	m.PoolName = "removed"
}

func TestWhatCountsTowardsTheMaximumAndTheMinimum(t *testing.T) {
	type counts struct{ size, members, ready, arriving int }
	for name, c := range map[string]struct {
		edit edit
		want counts
	}{
		"a Ready server":            {servers(1, north), counts{size: 1, members: 1, ready: 1}},
		"an order":                  {orders(1, north), counts{size: 1, members: 1, arriving: 1}},
		"NotReady for four minutes": {servers(1, north, silentFor(4*time.Minute)), counts{size: 1, members: 1}},
		"NotReady for five minutes": {servers(1, north, silentFor(5*time.Minute)), counts{size: 1}},
		"being released":            {servers(1, north, releasing), counts{size: 1}},
		"its delete was accepted":   {servers(1, north, releasing, deleted), counts{}},
		"prepaid":                   {servers(1, north, prepaid), counts{size: 1, members: 1, ready: 1}},
		"prepaid and silent":        {servers(1, north, prepaid, silentFor(time.Hour)), counts{size: 1}},
		"someone else's":            {servers(1, north, foreign), counts{}},
	} {
		t.Run(name, func(t *testing.T) {
			_, p := build(c.edit)
			assert.Equal(t, c.want, counts{p.Size, p.Members, p.Ready, p.Arriving})
		})
	}
}

func TestOnlyAnUnheldNodeIsDrainable(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*lifecycle.Machine)
		want   bool
	}{
		"Ready":          {func(*lifecycle.Machine) {}, true},
		"with a volume":  {func(m *lifecycle.Machine) { m.Server.Volume = "data" }, false},
		"cordoned":       {func(m *lifecycle.Machine) { m.Node.Spec.Unschedulable = true }, false},
		"NotReady":       {silentFor(time.Minute), false},
		"prepaid":        {prepaid, false},
		"already let go": {releasing, false},
	} {
		t.Run(name, func(t *testing.T) {
			view, _ := build(servers(1, north, c.change))
			assert.Equal(t, c.want, view.ServerByID(1).Drainable)
		})
	}
}

func TestAServerOfARemovedOfferingKeepsAGroupThatCannotGrow(t *testing.T) {
	view, p := build(servers(2, south), func(f *fleet) { f.spec.Offerings = []offering.Offering{north} })
	retired := view.Group(groupKey(south))
	assert.Len(t, retired.Members, 2)
	assert.Equal(t, NotInCatalogue, retired.Obstacle().Reason)
	assert.Equal(t, 8, view.Group(groupKey(north)).Room)
	assert.Empty(t, p.Obstacle)
}
