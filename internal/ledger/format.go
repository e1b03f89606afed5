package ledger

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	// version is that of the record's JSON. Fields may be added to it, and an earlier release then drops them.
	version = 1
	// packedVersion is the same JSON, compressed. It is used only for a record that would not fit otherwise.
	packedVersion = 2

	textKey   = "record.json"
	packedKey = "record.json.gz"
	// maxStored leaves room for the rest of a ConfigMap, which holds 1 MiB.
	maxStored = 1000 << 10
	// maxUnpacked stops a damaged record from using up the memory.
	maxUnpacked = 64 << 20
)

// pack puts an encoded record into a ConfigMap.
func pack(data []byte, into *corev1.ConfigMap) error {
	if len(data) <= maxStored {
		into.Data = map[string]string{textKey: string(data)}
		return nil
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(data) // A buffer takes everything.
	_ = writer.Close()
	if packed.Len() > maxStored {
		return fmt.Errorf("is %d KiB when compressed, and a ConfigMap holds %d; split the pools between two autoscalers", packed.Len()>>10, maxStored>>10)
	}
	// The stub makes a release that cannot unpack the record refuse it, and not take it for empty.
	into.Data = map[string]string{textKey: fmt.Sprintf(`{"version":%d}`, packedVersion)}
	into.BinaryData = map[string][]byte{packedKey: packed.Bytes()}
	return nil
}

// unpack takes the encoded record out of a ConfigMap.
func unpack(from *corev1.ConfigMap) (string, error) {
	packed, isPacked := from.BinaryData[packedKey]
	if !isPacked {
		return from.Data[textKey], nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return "", fmt.Errorf("is damaged: %w", err)
	}
	data, err := io.ReadAll(io.LimitReader(reader, maxUnpacked))
	if err != nil {
		return "", fmt.Errorf("is damaged: %w", err)
	}
	return string(data), nil
}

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
		return r, fmt.Errorf("has format %d, from a later release than this one, or has lost its key %s", r.Version, packedKey)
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
	present := []bool{
		r.Nodes != nil, r.ControlPlane != nil, r.Revoke != nil, r.Shapes != nil, r.Dropped != nil, r.Silences != nil, r.Cordons != nil,
		r.Young != nil, r.LastHours != nil, r.Created != nil, r.Profiles != nil, r.FirstTemplates != nil,
		r.Requests != nil, r.Replacements != nil, r.Stops != nil, r.JoinTimes != nil,
		filled(r.OfferingFailures), filled(r.Orders), filled(r.Releases), filled(r.Failures),
	}
	return !slices.Contains(present, false)
}

func filled[K comparable, V Order | Release | Failures](m map[K]*V) bool {
	for _, v := range m {
		if v == nil {
			return false
		}
	}
	return m != nil
}
