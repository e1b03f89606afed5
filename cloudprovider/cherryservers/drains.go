package cherryservers

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
)

// presentDrains hides the drain of a Node that has been deleted meanwhile.
// The core looks up each draining node for its pods, and panics on one that is missing.
type presentDrains struct {
	scaledown.Actuator
	snapshot clustersnapshot.ClusterSnapshot
}

func (a presentDrains) CheckStatus() scaledown.ActuationStatus {
	return presentDrainsStatus{a.Actuator.CheckStatus(), a.snapshot}
}

type presentDrainsStatus struct {
	scaledown.ActuationStatus
	snapshot clustersnapshot.ClusterSnapshot
}

func (s presentDrainsStatus) DeletionsInProgress() (empty, drained []string) {
	empty, drained = s.ActuationStatus.DeletionsInProgress()
	return empty, slices.DeleteFunc(drained, func(name string) bool {
		_, err := s.snapshot.GetNodeInfo(name)
		return err != nil
	})
}

// nodesBeingDeleted names the nodes that the core is draining or deleting.
func nodesBeingDeleted(status scaledown.ActuationStatus) sets.Set[string] {
	empty, drained := status.DeletionsInProgress()
	return sets.New(slices.Concat(empty, drained)...)
}
