package fleet

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"

	"cherry-autoscaler/internal/settings"
	"cherry-autoscaler/internal/stock"
)

// DefaultProvisionTime covers the slowest deploy seen, 27 minutes, twice over.
const DefaultProvisionTime = time.Hour

// Config sets up a Manager. Commands that only look leave out Recorder and Wake, and may leave out the cluster.
type Config struct {
	*settings.Settings
	API *API

	Kube     kubernetes.Interface
	Cache    Cache
	Recorder record.EventRecorder
	// Wake asks for a loop of the core, when what can be bought has changed.
	Wake func()

	// ProvisionTime is how long a server has to join, unless its pool says otherwise.
	ProvisionTime time.Duration
	// Backoff is how long an offering rests after a refused order.
	Backoff stock.Backoff
	// ExpendablePriority is the priority below which the core does not drain a pod.
	ExpendablePriority int
	// IsStartupTaint knows the taints that mark a node as still starting.
	IsStartupTaint func(key string) bool
}

// Cache reads the cluster from memory. What it returns must not be changed.
type Cache interface {
	Nodes() []*corev1.Node
	PodsOn(node string) []*corev1.Pod
}

// Snapshot is a Cache that a command fills once. The zero value is an empty cluster.
type Snapshot struct {
	AllNodes []*corev1.Node
}

// Nodes implements Cache.
func (s *Snapshot) Nodes() []*corev1.Node { return s.AllNodes }

// PodsOn implements Cache. Commands do not read pods.
func (*Snapshot) PodsOn(string) []*corev1.Pod { return nil }
