package fleet

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"cherry-autoscaler/internal/offering"
)

// recordVersion changes only with a migration from every earlier version.
const recordVersion = 1

// record is all that must outlast the process. It holds no secret.
type record struct {
	Version int `json:"version"`
	// Epoch rises with each leader. Holder tells two leaders apart should the record be deleted and made anew.
	Epoch   int64  `json:"epoch"`
	Holder  string `json:"holder"`
	Cluster string `json:"cluster"`
	Project int    `json:"project"`
	// Pools lets a command tell an orphan from the server of a pool that it was not given.
	Pools []string `json:"pools,omitempty"`

	// Orders stay until their node is Ready or their server is gone.
	Orders map[string]*order `json:"orders"`
	// Releases are deletes that were decided on, by server id. They stay until the server is gone.
	Releases map[int]*release `json:"releases"`
	// Nodes gives the node name of each server that has ever joined.
	Nodes map[int]string `json:"nodes"`
	// ControlPlane holds the servers whose node was last seen with a control-plane label.
	ControlPlane map[int]bool `json:"controlPlane"`
	// Revoke holds the ids of tokens that are no longer needed.
	Revoke map[string]bool `json:"revoke"`
	// Failures counts, by pool, the servers in a row that did not join.
	Failures map[string]*failures `json:"failures"`
	// Shapes are learned from nodes, by plan and by pool/plan.
	Shapes map[string]shape `json:"shapes"`
}

type order struct {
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

	// sending is true from the recording of the order to its reply.
	sending bool
	// answered is when the reply came, or when this process took over an order that had none.
	answered time.Time
	// misses counts the trusted listings since then that lacked the order.
	misses int
}

type releaseKind string

const (
	unneeded  releaseKind = "unneeded"
	failed    releaseKind = "failed"
	reclaimed releaseKind = "reclaimed"
)

type release struct {
	Kind   releaseKind `json:"kind"`
	Reason string      `json:"reason"`
}

type failures struct {
	Count  int       `json:"count"`
	Last   time.Time `json:"last"`
	Reason string    `json:"reason"`
	Config string    `json:"config"`
}

type shape struct {
	offering.Shape
	// Config is the shape fingerprint under which a pool's node was ordered.
	Config string `json:"config,omitempty"`
}

func newRecord() record {
	return record{
		Version: recordVersion, Orders: map[string]*order{}, Releases: map[int]*release{}, Nodes: map[int]string{},
		ControlPlane: map[int]bool{}, Revoke: map[string]bool{}, Failures: map[string]*failures{}, Shapes: map[string]shape{},
	}
}

func (r *record) encode() ([]byte, error) {
	return json.Marshal(r)
}

func decodeRecord(text string) (record, error) {
	rec := newRecord()
	if text == "" {
		return rec, nil
	}
	rec.Version = 0
	err := json.Unmarshal([]byte(text), &rec)
	switch {
	case rec.Version > recordVersion:
		return rec, fmt.Errorf("has format %d, from a later release than this one, which reads %d", rec.Version, recordVersion)
	case err != nil:
		return rec, fmt.Errorf("is damaged: %w", err)
	case rec.Version < 1 || !rec.whole():
		return rec, fmt.Errorf("is damaged: it lacks parts of format %d", recordVersion)
	}
	return rec, nil
}

// whole is false after a hand edit that left a null.
func (r *record) whole() bool {
	return r.Nodes != nil && r.ControlPlane != nil && r.Revoke != nil && r.Shapes != nil &&
		filled(r.Orders) && filled(r.Releases) && filled(r.Failures)
}

func filled[K comparable, V order | release | failures](m map[K]*V) bool {
	for _, v := range m {
		if v == nil {
			return false
		}
	}
	return m != nil
}

// forget drops all that is recorded of a server.
func (r *record) forget(id int) {
	delete(r.Releases, id)
	delete(r.Nodes, id)
	delete(r.ControlPlane, id)
}

func (r *record) mentions(id int) bool {
	return r.Releases[id] != nil || r.Nodes[id] != ""
}
