package ledger

import (
	"encoding/json"
	"fmt"
	"strings"
)

// version changes only with a migration from every earlier version.
const version = 1

// Encode returns the record as it is stored.
func (r *Record) Encode() ([]byte, error) {
	return json.Marshal(r)
}

// Decode reads a stored record. No text is an empty record. With an error, it still returns what could be read.
func Decode(text string) (*Record, error) {
	r := New()
	if text == "" {
		return r, nil
	}
	r.Version = 0
	err := json.Unmarshal([]byte(text), r)
	switch {
	case r.Version > version:
		return r, fmt.Errorf("has format %d, from a later release than this one, which reads %d", r.Version, version)
	case err != nil:
		return r, fmt.Errorf("is damaged: %w", err)
	case r.Version < 1 || !r.whole():
		return r, fmt.Errorf("is damaged: it lacks parts of format %d", version)
	}
	for id, o := range r.Orders {
		o.ID = id
		o.Unproven = o.Unproven || strings.HasPrefix(id, AdoptedPrefix)
		r.Bind(o, o.Server)
	}
	r.Unsaved = false
	return r, nil
}

// whole is false after a hand edit that left a null.
func (r *Record) whole() bool {
	return r.Nodes != nil && r.ControlPlane != nil && r.Revoke != nil && r.Shapes != nil &&
		r.Dropped != nil && r.Silences != nil && r.Cordons != nil &&
		filled(r.Orders) && filled(r.Releases) && filled(r.Failures)
}

func filled[K comparable, V Order | Release | Failures](m map[K]*V) bool {
	for _, v := range m {
		if v == nil {
			return false
		}
	}
	return m != nil
}
