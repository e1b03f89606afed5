package nodestate

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/pool"
)

var (
	// placeWords end the keys of labels that name a place, whoever defines them.
	placeWords = []string{"region", "zone", "rack", "datacenter", "location"}
	// sharedWords end those that name a kind of node, or a place that surely has room for many.
	sharedWords = []string{"region", "zone", "os", "arch", "instance-type", pool.Label, path.Base(pool.MarketLabel)}
)

// IsPlaceLabel reports a label that names a region, a zone or the like.
func IsPlaceLabel(key string) bool {
	return slices.Contains(placeWords, path.Base(key))
}

// IsSharedLabel reports a label that is known to have one value on many nodes. Any other may belong to one node alone.
func IsSharedLabel(key string) bool {
	return slices.Contains(sharedWords, path.Base(key))
}

// NamesNode reports a label's value that holds the node's own name or address.
func NamesNode(value string, node *corev1.Node) bool {
	return strings.Contains(value, node.Name) || slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == value })
}
