package volumes

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// nodeIndex finds nodes by name or by a label's value, so that each volume is not tried against every node.
type nodeIndex struct {
	all []Node
	// byKey is filled for a key when a volume first uses it.
	byKey map[string]map[string][]Node
}

func newNodeIndex(nodes []Node) *nodeIndex {
	return &nodeIndex{all: nodes, byKey: map[string]map[string][]Node{}}
}

// with returns the nodes that have a value under a label's key, or under the field metadata.name.
func (x *nodeIndex) with(key, value string) []Node {
	if x.byKey[key] == nil {
		byValue := map[string][]Node{}
		for _, node := range x.all {
			own := node.Labels[key]
			if key == metav1.ObjectNameField {
				own = node.Name
			}
			byValue[own] = append(byValue[own], node)
		}
		x.byKey[key] = byValue
	}
	return x.byKey[key][value]
}

// candidates yields at least all nodes that a selector matches, some perhaps twice.
func (x *nodeIndex) candidates(selector *corev1.NodeSelector) iter.Seq[Node] {
	return func(yield func(Node) bool) {
		for _, term := range selector.NodeSelectorTerms {
			for _, node := range x.narrow(term) {
				if !yield(node) {
					return
				}
			}
		}
	}
}

// narrow returns the nodes that meet the term's most selective In requirement, or all nodes if it has none.
func (x *nodeIndex) narrow(term corev1.NodeSelectorTerm) []Node {
	fewest := x.all
	for _, requirement := range slices.Concat(term.MatchFields, term.MatchExpressions) {
		if requirement.Operator != corev1.NodeSelectorOpIn || len(requirement.Values) == 0 {
			continue
		}
		nodes := slices.Clip(x.with(requirement.Key, requirement.Values[0]))
		for _, value := range requirement.Values[1:] {
			nodes = append(nodes, x.with(requirement.Key, value)...)
		}
		if len(nodes) < len(fewest) {
			fewest = nodes
		}
	}
	return fewest
}
