// Package ledger holds the order record, which is all that must outlast the process, and stores it in a ConfigMap.
// Nothing here locks. The fleet does that.
package ledger

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/shopspring/decimal"

	"cherry-autoscaler/internal/backstop"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/profile"
)

// MaxOpenOrders keeps the record small enough to write before each purchase.
const MaxOpenOrders = 1500

// AdoptedPrefix starts the id of an order that was opened for a server which this record did not order.
const AdoptedPrefix = "server-"

// Record holds no secret. Change it through its methods, or call Touch afterwards, so that the change is saved.
type Record struct {
	Version int `json:"version"`
	// Epoch rises with each leader. Holder tells two leaders apart should the record be deleted and made anew.
	Epoch   int64  `json:"epoch"`
	Holder  string `json:"holder"`
	Cluster string `json:"cluster"`
	Project int    `json:"project"`
	// Pools lets a command tell an orphan from the server of a pool that it was not given.
	Pools []string `json:"pools,omitempty"`

	// Orders stay until their node is Ready or their server is gone.
	Orders map[string]*Order `json:"orders"`
	// Releases are deletes that were decided on, by server id. They stay until the server is gone.
	Releases map[int]*Release `json:"releases"`
	// Nodes gives the node name of each server that has ever joined.
	Nodes map[int]string `json:"nodes"`
	// ControlPlane holds the servers whose node was last seen with a control-plane label.
	ControlPlane map[int]bool `json:"controlPlane"`
	// Revoke holds the ids of tokens that are no longer needed.
	Revoke map[string]bool `json:"revoke"`
	// Failures is by pool, and OfferingFailures by the name of a pool's offering.
	Failures         map[string]*Failures `json:"failures"`
	OfferingFailures map[string]*Failures `json:"offeringFailures,omitempty"`
	// Shapes are learned from nodes, by plan and by pool/plan.
	Shapes map[string]Shape `json:"shapes"`

	// WatchedAt is when a leader last looked at the cluster. It is zero in a record from before joins were marked.
	WatchedAt time.Time `json:"watchedAt,omitzero"`
	// LastJoin is when an order was last completed.
	LastJoin time.Time `json:"lastJoin,omitzero"`
	// Dropped holds the orders that were closed for want of a server, with the time at which each was placed.
	Dropped map[string]time.Time `json:"dropped,omitempty"`
	// Silences, Cordons and Holds are by server id. A cordon's time is when it was first seen.
	Silences map[int]Silence   `json:"silences,omitempty"`
	Cordons  map[int]time.Time `json:"cordons,omitempty"`
	Holds    map[int]Hold      `json:"holds,omitempty"`
	// Young, LastHours and Created are by server id too. Created stands in where the API gives no usable time.
	Young     map[int]Young     `json:"young,omitempty"`
	LastHours map[int]LastHour  `json:"lastHours,omitempty"`
	Created   map[int]time.Time `json:"created,omitempty"`
	// Profiles are learned from nodes, by pool. FirstTemplates holds each pool's template hash as first seen.
	Profiles       map[string]profile.Set `json:"profiles,omitempty"`
	FirstTemplates map[string]string      `json:"firstTemplates,omitempty"`
	// Demands follows whether purchases help their pods. The map is replaced, never changed.
	Demands map[backstop.Family]backstop.Demand `json:"demands,omitempty"`
	// Requests and Replacements are by the id of the server that is to go.
	Requests     map[int]Request     `json:"requests,omitempty"`
	Replacements map[int]Replacement `json:"replacements,omitempty"`
	// Stops and JoinTimes are by pool.
	Stops          map[string]Stop            `json:"stops,omitempty"`
	JoinTimes      map[string][]time.Duration `json:"joinTimes,omitempty"`
	ClusterVersion ClusterVersion             `json:"clusterVersion,omitzero"`

	// Unsaved is true from a change until the next write begins.
	Unsaved bool `json:"-"`

	orderByServer map[int]*Order
}

// Order is a purchase of one server.
type Order struct {
	// ID is the order's key in the record, and the value of its server's order tag.
	ID   string `json:"-"`
	Pool string `json:"pool"`
	offering.Key
	Hostname string              `json:"hostname"`
	Price    decimal.NullDecimal `json:"price"`
	Placed   time.Time           `json:"placed"`
	// Server is 0 until a reply or a listing names it.
	Server int `json:"server,omitempty"`
	// Addresses identify the node of a server that joins and vanishes while nobody is watching.
	Addresses []string `json:"addresses,omitempty"`
	// Token is the public id of the server's own join token.
	Token string `json:"token,omitempty"`
	// Config and Shape are the pool's fingerprints at the time of the order.
	Config string `json:"config,omitempty"`
	Shape  string `json:"shape,omitempty"`
	// Batch is shared by the orders of an all-or-nothing scale-up.
	Batch string `json:"batch,omitempty"`
	// Unwanted marks the remains of an all-or-nothing scale-up that fell short.
	Unwanted bool `json:"unwanted,omitempty"`
	// Unwatched is the time since Placed in which no leader could look. It does not count against the server.
	Unwatched time.Duration `json:"unwatched,omitempty"`
	// Unproven marks a server that this record has not followed from its order. It is waited for, and never given up.
	Unproven bool `json:"unproven,omitempty"`
	// Provable means that Unproven ends once the server accepts a write of its tags. Then a join would have been marked.
	Provable bool `json:"provable,omitempty"`
	// Labeled is the Node that has been given its labels and taints. That is done once, so that what is lifted stays lifted.
	Labeled types.UID `json:"labeled,omitempty"`

	// Sending is true from the recording of the order to its reply.
	Sending bool `json:"-"`
	// Answered is when the reply came, or when this process took over an order that had none.
	Answered time.Time `json:"-"`
	// Throttled is true if the reply was a 429.
	Throttled bool `json:"-"`
	// Misses counts the trusted listings since then that lacked the order.
	Misses int `json:"-"`
}

// Group is the pool and offering that the order is for.
func (o *Order) Group() offering.GroupKey {
	return offering.GroupKey{Pool: o.Pool, Key: o.Key}
}

// ReleaseKind says why a server is given back.
type ReleaseKind string

// The kinds of release.
const (
	Unneeded  ReleaseKind = "unneeded"
	Failed    ReleaseKind = "failed"
	Reclaimed ReleaseKind = "reclaimed"
	Requested ReleaseKind = "requested"
)

// Release is the decision to delete a server.
type Release struct {
	Kind   ReleaseKind `json:"kind"`
	Reason string      `json:"reason"`
}

// New returns an empty record.
func New() *Record {
	return &Record{
		Version:          version,
		Orders:           map[string]*Order{},
		Releases:         map[int]*Release{},
		Nodes:            map[int]string{},
		ControlPlane:     map[int]bool{},
		Revoke:           map[string]bool{},
		Failures:         map[string]*Failures{},
		Shapes:           map[string]Shape{},
		Dropped:          map[string]time.Time{},
		Silences:         map[int]Silence{},
		Cordons:          map[int]time.Time{},
		OfferingFailures: map[string]*Failures{},
		Young:            map[int]Young{},
		LastHours:        map[int]LastHour{},
		Created:          map[int]time.Time{},
		Profiles:         map[string]profile.Set{},
		FirstTemplates:   map[string]string{},
		Requests:         map[int]Request{},
		Replacements:     map[int]Replacement{},
		Stops:            map[string]Stop{},
		JoinTimes:        map[string][]time.Duration{},
		orderByServer:    map[int]*Order{},
	}
}

// Touch notes a change that was made to a field directly.
func (r *Record) Touch() {
	r.Unsaved = true
}

// InFlight reports whether any order or release is open.
func (r *Record) InFlight() bool {
	return len(r.Orders)+len(r.Releases) > 0
}

// OrderOf returns a server's open order, or nil.
func (r *Record) OrderOf(server int) *Order {
	return r.orderByServer[server]
}

// Mentions reports whether a server has joined or is being released.
func (r *Record) Mentions(server int) bool {
	return r.Releases[server] != nil || r.Nodes[server] != ""
}

// Tracks reports whether the record holds anything about a server.
func (r *Record) Tracks(server int) bool {
	return r.Mentions(server) || r.OrderOf(server) != nil
}

// Open enters an order.
func (r *Record) Open(o *Order) {
	r.Orders[o.ID] = o
	delete(r.Dropped, o.ID)
	r.Bind(o, o.Server)
}

// Bind names an order's server.
func (r *Record) Bind(o *Order, server int) {
	o.Server = server
	if server != 0 {
		r.orderByServer[server] = o
	}
	r.Touch()
}

// Close drops an order, and has its token revoked. The order may be nil.
func (r *Record) Close(o *Order) {
	if o == nil {
		return
	}
	r.RevokeToken(o)
	delete(r.Orders, o.ID)
	delete(r.orderByServer, o.Server)
	r.Touch()
}

// RevokeToken queues an order's token for revocation. The order may be nil.
func (r *Record) RevokeToken(o *Order) {
	if o == nil || o.Token == "" {
		return
	}
	r.Revoke[o.Token] = true
	o.Token = ""
	r.Touch()
}

// Abandon marks all orders of an all-or-nothing scale-up as unwanted.
func (r *Record) Abandon(batch string) {
	for _, o := range r.Orders {
		if batch != "" && o.Batch == batch {
			o.Unwanted = true
			r.RevokeToken(o)
			r.Touch()
		}
	}
}

// MarkForRelease enters the decision to delete a server. From then on it cannot join.
func (r *Record) MarkForRelease(server int, kind ReleaseKind, reason string) {
	r.Releases[server] = &Release{Kind: kind, Reason: reason}
	r.RevokeToken(r.OrderOf(server))
	r.Touch()
}

// CancelRelease takes that decision back.
func (r *Record) CancelRelease(server int) {
	delete(r.Releases, server)
	if o := r.OrderOf(server); o != nil {
		o.Unwanted = false
	}
	r.Touch()
}

// SetNode notes the node under which a server has joined.
func (r *Record) SetNode(server int, name string, controlPlane bool) {
	if r.Nodes[server] == name && r.ControlPlane[server] == controlPlane {
		return
	}
	r.Nodes[server] = name
	delete(r.ControlPlane, server)
	if controlPlane {
		r.ControlPlane[server] = true
	}
	r.Touch()
}

// Forget drops all that is recorded of a server.
func (r *Record) Forget(server int) {
	r.Close(r.OrderOf(server))
	delete(r.Releases, server)
	delete(r.Nodes, server)
	delete(r.ControlPlane, server)
	delete(r.Silences, server)
	delete(r.Cordons, server)
	delete(r.Young, server)
	delete(r.Created, server)
	delete(r.Requests, server)
	delete(r.Replacements, server)
	r.Touch()
}

// SetPools notes the pools' sorted names, and drops what was learned of pools that no longer exist.
func (r *Record) SetPools(names []string) {
	if !slices.Equal(names, r.Pools) {
		r.Pools = names
		r.Touch()
	}
	removed := func(pool string) bool {
		_, found := slices.BinarySearch(names, pool)
		return !found
	}
	maps.DeleteFunc(r.Failures, func(pool string, _ *Failures) bool { return removed(pool) })
	maps.DeleteFunc(r.Profiles, func(pool string, _ profile.Set) bool { return removed(pool) })
	maps.DeleteFunc(r.Stops, func(pool string, _ Stop) bool { return removed(pool) })
	maps.DeleteFunc(r.JoinTimes, func(pool string, _ []time.Duration) bool { return removed(pool) })
	maps.DeleteFunc(r.FirstTemplates, func(pool, _ string) bool { return removed(pool) })
	maps.DeleteFunc(r.Shapes, func(key string, _ Shape) bool {
		pool, _, perPool := strings.Cut(key, "/")
		return perPool && removed(pool)
	})
}
