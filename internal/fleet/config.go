package fleet

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"

	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/settings"
	"cherry-autoscaler/internal/stock"
)

const (
	// DefaultProvisionTime covers the slowest deploy seen, 27 minutes, twice over.
	DefaultProvisionTime = time.Hour
	// DefaultUnreadyTime gives a person time to notice a silent server, and a partition time to heal.
	DefaultUnreadyTime = 2 * time.Hour
)

// Config sets up a Manager. Commands that only look leave out Recorder and Wake, and may leave out the cluster.
type Config struct {
	*settings.Settings
	API *API

	Kube     kubernetes.Interface
	Cache    Cache
	Recorder record.EventRecorder
	// ServerEvents, if set, gets each event about a server, and must not block. It is set exactly where servers have objects,
	// whose annotations the fleet then awaits.
	ServerEvents func(Event)
	// Wake asks for a loop of the core, when what can be bought has changed.
	Wake func()

	// Times hold for pools that set none of their own.
	Times lifecycle.Times
	// ScaleDownDisabled stops every delete of a server that has joined.
	ScaleDownDisabled bool
	// Backoff is how long an offering rests after a refused order.
	Backoff stock.Backoff
	// ExpendablePriority is the priority below which the core does not drain a pod.
	ExpendablePriority int
	// IsStartupTaint knows the start-up taints that the core and its flags name.
	IsStartupTaint func(key string) bool
}

// Cache reads the cluster from memory. What it returns must not be changed.
type Cache interface {
	Nodes() []*corev1.Node
	PodsOn(node string) []*corev1.Pod
	Volumes() []*corev1.PersistentVolume
	// TopologyKeys returns the labels that a node's CSI drivers have set.
	TopologyKeys(node string) []string
	// DrainBlocker says what would stop the drain of a node with these pods, or is empty.
	DrainBlocker(node *corev1.Node, pods []*corev1.Pod) string
	// PodVanishedAt is when a running pod last left a node with no sign that it had been stopped, if that was recent.
	PodVanishedAt(node string) time.Time
}

// Snapshot is a Cache that a command fills once. It has only nodes: a command decides nothing, and reads holds from the record.
type Snapshot struct {
	AllNodes []*corev1.Node
}

// Nodes implements Cache.
func (s *Snapshot) Nodes() []*corev1.Node { return s.AllNodes }

// PodsOn implements Cache.
func (*Snapshot) PodsOn(string) []*corev1.Pod { return nil }

// Volumes implements Cache.
func (*Snapshot) Volumes() []*corev1.PersistentVolume { return nil }

// TopologyKeys implements Cache.
func (*Snapshot) TopologyKeys(string) []string { return nil }

// DrainBlocker implements Cache.
func (*Snapshot) DrainBlocker(*corev1.Node, []*corev1.Pod) string { return "" }

// PodVanishedAt implements Cache.
func (*Snapshot) PodVanishedAt(string) time.Time { return time.Time{} }
