package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodematch"
	"cherry-autoscaler/internal/nodeops"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/pool"
)

// candidate is a server that could be asked for. It is known by its CherryServer or, where there are none, by its Node.
type candidate struct {
	status v1alpha1.ServerStatus
	// At least one of these is set.
	object *v1alpha1.CherryServer
	node   *corev1.Node
}

// candidates lists the servers of one pool, or of all for an empty name.
func (s *session) candidates(ctx context.Context, poolName string) ([]candidate, error) {
	objects, err := s.serverObjects(ctx, poolName)
	if errors.Is(err, errNoMirror) {
		return s.nodeCandidates(ctx, poolName)
	}
	return objectCandidates(objects), err
}

func objectCandidates(objects []v1alpha1.CherryServer) []candidate {
	var found []candidate
	for i := range objects {
		found = append(found, candidate{status: objects[i].Status, object: &objects[i]})
	}
	return found
}

// nodeCandidates includes the Nodes whose pool is unknown, since they may be in any.
func (s *session) nodeCandidates(ctx context.Context, poolName string) ([]candidate, error) {
	nodes, err := nodeops.Client{Kube: s.Fleet.Kube}.Nodes(ctx)
	pools := s.poolNames()
	var found []candidate
	for _, node := range nodes {
		status := v1alpha1.ServerStatus{
			ID: nodematch.ServerID(node.Spec.ProviderID), Hostname: node.Labels[corev1.LabelHostname], Pool: poolOfNode(node, s.Fleet.Cluster, pools),
			Node: node.Name, HourlyPrice: (*money)(nil).String(), Phase: string(lifecycle.PhaseNotReady),
		}
		switch {
		case poolName != "" && status.Pool != "" && status.Pool != poolName:
			continue
		case nodestate.IsControlPlane(node, s.Fleet.ControlPlaneLabel):
			status.Phase, status.Reason = string(lifecycle.PhaseKept), "it runs the control plane"
		case nodestate.IsReady(node):
			status.Phase = string(lifecycle.PhaseReady)
		}
		found = append(found, candidate{status: status, node: node})
	}
	return found, err
}

// poolOfNode goes by the pool's label. Nodes from the in-tree provider may lack it, so the default host name counts too.
func poolOfNode(node *corev1.Node, cluster string, pools []string) string {
	named, isDefault := strings.CutPrefix(node.Name, "k8s-"+cluster+"-")
	switch end := strings.LastIndex(named, "-"); {
	case slices.Contains(pools, node.Labels[pool.Label]):
		return node.Labels[pool.Label]
	case isDefault && end > 0 && slices.Contains(pools, named[:end]):
		return named[:end]
	}
	return ""
}

// addNodeRequests gives each candidate its Node, where a request may stand as well.
func (s *session) addNodeRequests(ctx context.Context, servers []candidate) error {
	if len(servers) == 0 || servers[0].object == nil {
		return nil
	}
	nodes, err := nodeops.Client{Kube: s.Fleet.Kube}.Nodes(ctx)
	byName := make(map[string]*corev1.Node, len(nodes))
	for _, node := range nodes {
		byName[node.Name] = node
	}
	for i := range servers {
		servers[i].node = byName[servers[i].status.Node]
	}
	return err
}

// key stays the same for as long as the server is there, and is not that of a later one with its name.
func (c candidate) key() string {
	if c.object != nil {
		return c.object.Name
	}
	return c.node.Name + "/" + string(c.node.UID)
}

// names are all that a person may call the server. The best known comes first.
func (c candidate) names() []string {
	names := []string{c.status.Node, c.status.Hostname, idOf(c.status)}
	if c.object != nil {
		names = append(names, c.object.Name)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func (c candidate) label() string {
	return c.names()[0]
}

// protection says why the server is never replaced, or is empty.
func (c candidate) protection() string {
	switch {
	case c.status.HourlyPrice == prepaid:
		return "it is on a prepaid term"
	case phaseOf(c.status) == lifecycle.PhaseKept:
		return c.status.Reason
	}
	return ""
}

// isSilent reports a server that has no Ready node and is not on its way in or out. A named request deletes it without a drain.
func (c candidate) isSilent() bool {
	phase := phaseOf(c.status)
	return phase != lifecycle.PhaseReady && !phase.Arriving() && !phase.Leaving()
}

func (c candidate) stage() v1alpha1.ReplacementStage {
	if c.status.Replacement == nil {
		return ""
	}
	return c.status.Replacement.Stage
}

// isSkipped disregards a verdict from before the server's request.
func (c candidate) isSkipped() bool {
	return c.stage() == v1alpha1.StageSkipped && (!c.isAsked() || c.status.Replacement.Reason == string(v1alpha1.ReasonRequested))
}

// isAsked reports a request with one of the values that the autoscaler heeds.
func (c candidate) isAsked() bool {
	asks := func(meta metav1.ObjectMeta) bool {
		return hasRequest(meta, v1alpha1.ReplaceNamed) || hasRequest(meta, v1alpha1.ReplaceWithPool)
	}
	return (c.object != nil && asks(c.object.ObjectMeta)) || (c.node != nil && asks(c.node.ObjectMeta))
}

func hasRequest(meta metav1.ObjectMeta, value string) bool {
	return v1alpha1.AsksFor(meta.Annotations[v1alpha1.ReplaceAnnotation], value)
}

// isDue reports a server that is being replaced or has been asked for. Its pool's object may be nil.
func (c candidate) isDue(obj *v1alpha1.CherryNodePool) bool {
	if c.object == nil && (c.protection() != "" || onlySkippedAreLeft(obj)) {
		return false // A Node does not show that it is skipped.
	}
	return c.stage() != "" || c.isAsked()
}

func onlySkippedAreLeft(obj *v1alpha1.CherryNodePool) bool {
	return obj != nil && obj.Status.Rollout != nil && obj.Status.Rollout.Remaining == 0
}

// findNamed finds the one server of each name.
func findNamed(servers []candidate, names []string) ([]candidate, error) {
	byName := map[string][]int{}
	for i, c := range servers {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(c.names()))) {
			byName[name] = append(byName[name], i)
		}
	}
	var found []candidate
	var errs []error
	taken := map[int]bool{}
	for _, name := range names {
		switch matches := byName[name]; {
		case len(matches) == 0:
			errs = append(errs, fmt.Errorf("there is no server %q%s", name, pool.Suggest(name, slices.Sorted(maps.Keys(byName)))))
		case len(matches) > 1:
			errs = append(errs, fmt.Errorf("%q names %d servers; give the id of one", name, len(matches)))
		case !taken[matches[0]]:
			taken[matches[0]] = true
			found = append(found, servers[matches[0]])
		}
	}
	return found, Usage(errors.Join(errs...))
}
