package fleet

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/volumes"
)

// usage works out what a server is being used for. Pods come from the cache, or from a fresher source.
func (s *state) usage(m lifecycle.Machine, podsOn func(node string) []*corev1.Pod) lifecycle.Usage {
	var use lifecycle.Usage
	if m.KeepsVolumes() {
		use.Volume = m.Server.Volume
	}
	node := lastKnownNode(m.Server, m.JoinedAs)
	if node == nil {
		return use
	}
	ready := m.Node != nil && nodestate.IsReady(m.Node)
	use.Pods = s.workloads(podsOn(node.Name), ready)
	if !ready {
		use.DrainBlocker = s.cfg.Cache.DrainBlocker(node, use.Pods)
		use.PodVanishedAt = s.cfg.Cache.PodVanishedAt(node.Name)
	}
	for _, other := range m.Server.Others {
		pods := s.workloads(podsOn(other.Name), nodestate.IsReady(other))
		use.Pods = append(use.Pods, pods...)
		if len(pods) > 0 || (!ready && nodestate.IsReady(other)) {
			use.OtherNodes = append(use.OtherNodes, other.Name)
		}
	}
	return use
}

// workloads picks the pods that a drain would have to move, by name. Only a kubelet that is in touch stops a deleted pod.
func (s *state) workloads(pods []*corev1.Pod, nodeIsReady bool) []*corev1.Pod {
	var found []*corev1.Pod
	for _, pod := range pods {
		stopped := nodeIsReady && nodestate.GraceEnded(pod, time.Now())
		if nodestate.IsWorkload(pod, s.cfg.ExpendablePriority) && !stopped {
			found = append(found, pod)
		}
	}
	slices.SortFunc(found, nodestate.ComparePods)
	return found
}

// lastKnownNode returns a server's Node, or what is known of one that was deleted: pods and volumes outlast it.
// It is nil for a server that has never joined.
func lastKnownNode(server *inventory.Server, joinedAs string) *corev1.Node {
	switch {
	case server.Node != nil:
		return server.Node
	case server.LastNode != nil:
		return server.LastNode
	case joinedAs != "":
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: joinedAs, Labels: map[string]string{corev1.LabelHostname: joinedAs}}}
	}
	return nil
}

// nodeNames lists every Node that might be a server's.
func nodeNames(server *inventory.Server, joinedAs string) []string {
	var names []string
	for _, node := range append([]*corev1.Node{lastKnownNode(server, joinedAs)}, server.Others...) {
		if node != nil {
			names = append(names, node.Name)
		}
	}
	return names
}

// pinVolumes notes on each server a volume whose data would be lost with it.
func (s *state) pinVolumes() {
	var pinned map[string]string
	if all := s.cfg.Cache.Volumes(); len(all) > 0 {
		pinned = volumes.Pinned(all, s.volumeNodes())
	}
	for id, server := range s.inventory.Servers {
		server.Volume = ""
		if len(pinned) == 0 {
			continue
		}
		for _, name := range nodeNames(server, s.record.Nodes[id]) {
			server.Volume = cmp.Or(server.Volume, pinned[name])
		}
	}
}

func (s *state) volumeNodes() []volumes.Node {
	var nodes []volumes.Node
	leaving := map[string]bool{}
	for id, name := range s.record.Nodes {
		leaving[name] = s.record.Releases[id] != nil
		if server := s.inventory.Servers[id]; server != nil && server.Node == nil && !server.Gone() {
			nodes = append(nodes, volumes.Node{Node: lastKnownNode(server, name)})
		}
	}
	for _, node := range s.cfg.Cache.Nodes() {
		nodes = append(nodes, volumes.Node{Node: node, Staying: nodestate.IsReady(node) && !leaving[node.Name]})
	}
	return nodes
}
