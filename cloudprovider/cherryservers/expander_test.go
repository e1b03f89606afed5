package cherryservers

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// choice is an option of the core: so many servers of a group would take so many of the waiting pods.
type choice struct {
	pool          string
	price         v1alpha1.Price
	servers, pods int
	rank          int
	demoted       bool
}

func (c choice) group(id string) *capacity.Group {
	return &capacity.Group{
		ID: id, Offering: offering.Offering{Price: pool.Amount(c.price), Rank: c.rank}, Demoted: c.demoted,
		Pool: &capacity.Pool{Spec: &capacity.Spec{Pool: &pool.Pool{Name: c.pool}}},
	}
}

func TestTheExpanderChooses(t *testing.T) {
	var waiting []*corev1.Pod
	for range 10 {
		requests := corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}}
		waiting = append(waiting, &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: requests}}}})
	}
	for name, c := range map[string]struct{ winner, loser choice }{
		"the lower sum, not the lower price": {
			choice{price: "0.40", servers: 1, pods: 10}, choice{price: "0.10", servers: 5, pods: 10},
		},
		"many small servers if they cost less": {
			choice{price: "0.10", servers: 5, pods: 10}, choice{price: "0.60", servers: 1, pods: 10},
		},
		"fewer servers for the same money": {
			choice{price: "0.90", servers: 1, pods: 10}, choice{price: "0.30", servers: 3, pods: 10},
		},
		"a pool's first choice, though dearer": {
			choice{price: "0.90", servers: 1, pods: 10}, choice{price: "0.10", servers: 1, pods: 10, rank: 1},
		},
		"the next choice while the first fails": {
			choice{price: "0.90", servers: 1, pods: 10, rank: 1}, choice{price: "0.10", servers: 1, pods: 10, demoted: true},
		},
		"between pools, by cost alone": {
			choice{pool: "other", price: "0.10", servers: 1, pods: 10, rank: 3}, choice{price: "0.90", servers: 1, pods: 10},
		},
		"a known price": {
			choice{price: "9.00", servers: 5, pods: 10}, choice{servers: 1, pods: 10},
		},
		"one server for all, if the rest would need it anyway": {
			choice{price: "0.50", servers: 1, pods: 10}, choice{price: "0.10", servers: 1, pods: 9},
		},
		"a cheap part, if it saves dear servers": {
			choice{price: "0.10", servers: 1, pods: 5}, choice{price: "0.50", servers: 2, pods: 10},
		},
		"the better rate if none takes all": {
			choice{price: "0.30", servers: 1, pods: 6}, choice{price: "0.20", servers: 1, pods: 2},
		},
	} {
		t.Run(name, func(t *testing.T) {
			groups := map[string]*capacity.Group{"winner": c.winner.group("winner"), "loser": c.loser.group("loser")}
			options := []expander.Option{
				{NodeGroup: &nodeGroup{id: "winner"}, NodeCount: c.winner.servers, Pods: waiting[:c.winner.pods]},
				{NodeGroup: &nodeGroup{id: "loser"}, NodeCount: c.loser.servers, Pods: waiting[:c.loser.pods]},
			}
			for range 2 {
				assert.Equal(t, "winner", cheapest(options, func(id string) *capacity.Group { return groups[id] }).NodeGroup.Id())
				slices.Reverse(options)
			}
		})
	}
}

func TestTheExpanderChoosesNothingFromNoOptions(t *testing.T) {
	assert.Nil(t, cheapest(nil, nil))
}
