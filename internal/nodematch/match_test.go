package nodematch_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/internal/nodematch"
	"cherry-autoscaler/internal/pool"
)

var created = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

// node describes a Node that is Ready and came ten minutes after the servers, unless it says otherwise.
type node struct {
	name, providerID, address string
	labels                    map[string]string
	notReady                  bool
	olderBy                   time.Duration
}

func build(described ...node) (nodes []*corev1.Node) {
	for _, n := range described {
		status := corev1.ConditionTrue
		if n.notReady {
			status = corev1.ConditionUnknown
		}
		nodes = append(nodes, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: n.name, Labels: n.labels, CreationTimestamp: metav1.NewTime(created.Add(10*time.Minute - n.olderBy))},
			Spec:       corev1.NodeSpec{ProviderID: n.providerID},
			Status: corev1.NodeStatus{
				Addresses:  []corev1.NodeAddress{{Address: n.address}},
				Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}},
			},
		})
	}
	return nodes
}

func names(nodes []*corev1.Node) (all []string) {
	for _, n := range nodes {
		all = append(all, n.Name)
	}
	return all
}

var servers = []nodematch.Server{
	{ID: 1, Hostname: "One", Addresses: []string{"192.0.2.1", "10.0.0.1"}, Created: created},
	{ID: 2, Hostname: "two", Addresses: []string{"192.0.2.2", "10.0.0.1"}, Created: created, JoinedAs: "recorded"},
	{ID: 3, Hostname: "twin", Created: created},
	{ID: 4, Hostname: "twin", Created: created},
	{ID: 5, Hostname: "renamed", Created: created, OrderedHostname: "ordered", OrderedAddresses: []string{"192.0.2.5"}},
	{ID: 6, Hostname: "reused", Addresses: []string{"192.0.2.6"}, Created: created.Add(-9 * time.Hour), Gone: true, JoinedAs: "reused"},
	{ID: 7, Hostname: "reused", Created: created},
}

func TestWhoseNodeItIs(t *testing.T) {
	for name, c := range map[string]struct {
		node     node
		server   int
		evidence nodematch.Evidence
	}{
		"a provider id outranks all else":     {node{name: "one", address: "192.0.2.1", providerID: "cherryservers://2"}, 2, nodematch.ByProviderID},
		"the id of an unknown server":         {node{name: "one", providerID: "cherryservers://99"}, 99, nodematch.ByProviderID},
		"another cloud's id":                  {node{name: "one", providerID: "aws:///zone/i-1"}, 0, 0},
		"an id that names no machine":         {node{name: "one", providerID: "k3s://one"}, 1, nodematch.ByHostname},
		"a host name outranks an address":     {node{name: "one", address: "192.0.2.2"}, 1, nodematch.ByHostname},
		"the name in the order":               {node{name: "ordered"}, 5, nodematch.ByHostname},
		"a name that two servers have":        {node{name: "twin"}, 0, 0},
		"a dead node from before the server":  {node{name: "one", notReady: true, olderBy: time.Hour}, 0, 0},
		"a Ready node from before the server": {node{name: "one", olderBy: time.Hour}, 1, nodematch.ByHostname},
		"the record outranks an address":      {node{name: "recorded", address: "192.0.2.1"}, 2, nodematch.ByRecord},
		"a reused name on a Ready node":       {node{name: "reused", olderBy: time.Hour}, 7, nodematch.ByHostname},
		"a reused name on an old dead node":   {node{name: "reused", notReady: true, olderBy: time.Hour}, 6, nodematch.ByRecord},
		"an address":                          {node{name: "x", address: "192.0.2.1"}, 1, nodematch.ByAddress},
		"an address in the order":             {node{name: "x", address: "192.0.2.5"}, 5, nodematch.ByAddress},
		"an address that two servers have":    {node{name: "x", address: "10.0.0.1"}, 0, 0},
		"the address of a gone server":        {node{name: "x", address: "192.0.2.6"}, 0, 0},
		"an address on an older node":         {node{name: "x", address: "192.0.2.1", olderBy: time.Hour}, 0, 0},
		"an address, with skewed clocks":      {node{name: "x", address: "192.0.2.1", olderBy: 630 * time.Second}, 1, nodematch.ByAddress},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := build(c.node)
			want := nodematch.Result{ByServer: map[int]nodematch.Match{}, Unmatched: nodes}
			if c.server != 0 {
				want = nodematch.Result{ByServer: map[int]nodematch.Match{c.server: {Node: nodes[0], Evidence: c.evidence}}}
			}
			assert.Equal(t, want, nodematch.Nodes(nodes, slices.Values(servers)))
		})
	}
}

func TestTwoNodesOfOneServer(t *testing.T) {
	const id = "cherryservers://1"
	for name, c := range map[string]struct {
		winner, loser node
		loserCounts   bool
	}{
		"a silent node with the id, and a live one with the name": {node{name: "a", providerID: id, notReady: true}, node{name: "one"}, true},
		"a Ready node with the id rules a mere clue out":          {node{name: "a", providerID: id}, node{name: "one"}, false},
		"both have the id, and one is Ready": {
			node{name: "a", providerID: id, olderBy: time.Minute}, node{name: "b", providerID: id, notReady: true}, true,
		},
		"both have the id, and one is newer": {node{name: "a", providerID: id}, node{name: "b", providerID: id, olderBy: time.Minute}, true},
		"a name and an address":              {node{name: "one"}, node{name: "b", address: "192.0.2.1"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			for _, nodes := range [][]*corev1.Node{build(c.winner, c.loser), build(c.loser, c.winner)} {
				match := nodematch.Nodes(nodes, slices.Values(servers)).ByServer[1]
				assert.Equal(t, c.winner.name, match.Node.Name)
				assert.Equal(t, c.loserCounts, slices.Contains(names(match.Others), c.loser.name))
			}
		})
	}
}

func TestSuspectsAreLaterNodesThatDoNotSayWhatTheyAre(t *testing.T) {
	otherPool := map[string]string{pool.Label: "other"}
	unmatched := build(
		node{name: "unlabeled"},
		node{name: "silent", notReady: true},
		node{name: "of-the-pool", labels: map[string]string{pool.Label: "workers"}},
		node{name: "one", labels: otherPool},
		node{name: "of-another-pool", labels: otherPool},
		node{name: "older", olderBy: time.Hour},
		node{name: "in-another-cloud", providerID: "hcloud://1"},
		node{name: "control-plane", labels: map[string]string{"node-role.kubernetes.io/control-plane": ""}},
	)
	assert.Equal(t, []string{"of-the-pool", "one", "silent", "unlabeled"}, names(nodematch.Suspects(unmatched, servers[0], "workers")))
}
