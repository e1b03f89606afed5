package profile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/profile"
)

func TestASteeringTaintIsNeverLearned(t *testing.T) {
	node := tainted("dedicated")
	node.Spec.Taints = append(node.Spec.Taints, nodestate.SteeringTaint(1, "prod"))
	for _, justJoined := range []bool{false, true} {
		e := evidence(node, node)
		e.JustJoined = justJoined
		assert.Equal(t, taints("dedicated"), profile.Learn(e, profile.Profile{}).Taints)
	}
}
