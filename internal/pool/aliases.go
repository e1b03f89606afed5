package pool

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

const (
	// maxAliased is how much YAML's aliases may add to a file.
	maxAliased = 4 << 20
	// nodeSize is what a value counts for apart from its text, so that empty ones are not free.
	nodeSize = 16
)

var errAliases = fmt.Errorf("its YAML aliases add more than %d MiB", maxAliased>>20)

// aliasMeter adds up what the aliases of a file stand for, without expanding them.
type aliasMeter struct {
	added int
	// sizes holds the expanded size of each anchor.
	sizes map[*yaml.Node]int
}

func (m *aliasMeter) add(document []byte) error {
	if !bytes.Contains(document, []byte("&")) {
		return nil // It has no anchor.
	}
	var root yaml.Node
	if err := yaml.Unmarshal(document, &root); err != nil {
		return err
	}
	m.sizes = map[*yaml.Node]int{}
	m.measure(&root)
	if m.added > maxAliased {
		return errAliases
	}
	return nil
}

// measure returns a node's expanded size. It stops at the limit, so no sum can overflow.
func (m *aliasMeter) measure(node *yaml.Node) int {
	if m.added > maxAliased {
		return 0
	}
	if node.Kind == yaml.AliasNode {
		size, measured := m.sizes[node.Alias]
		if !measured {
			size = maxAliased + 1 // The anchor contains itself.
		}
		m.added += size
		return size
	}
	size := nodeSize + len(node.Value)
	for _, child := range node.Content {
		size += m.measure(child)
	}
	if node.Anchor != "" {
		m.sizes[node] = size
	}
	return size
}
