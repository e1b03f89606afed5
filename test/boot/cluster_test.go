//go:build boot

package boot

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	nodeutil "k8s.io/kubernetes/pkg/util/node"
	"sigs.k8s.io/yaml"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
	"cherry-autoscaler/internal/simulator/sandbox"
)

const (
	root  = "../../"
	built = root + "bin/boot/"
	plan  = "emulated"
	// patience only ends a test that has failed. Nothing here is timed.
	patience = 25 * time.Minute
)

// workload is Ready only once its container answers over the pod network.
const workload = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {team: data}
      tolerations:
        - {key: team, operator: Exists}
        - {operator: Exists, effect: NoExecute}
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: registry.k8s.io/busybox:test
          command: [/bin/busybox, httpd, -f, -p, "8080", -h, /etc]
          readinessProbe: {httpGet: {path: /hostname, port: 8080}, periodSeconds: 3, timeoutSeconds: 10}
          resources: {requests: {cpu: 600m}}
`

// cluster is the sandbox with the real autoscaler, one pool and the guest that plays the pool's server.
type cluster struct {
	*sandbox.Sandbox
	t          *testing.T
	standIns   *standIns
	autoscaler *sandbox.Process
	pool       *v1alpha1.CherryNodePool
	guest      *guest
}

func newCluster(t *testing.T) *cluster {
	box, err := sandbox.StartAt(t.Context(), root+"bin/tools", net.ParseIP(hostPublic))
	require.NoError(t, err)
	c := &cluster{Sandbox: box, t: t, standIns: startStandIns(t)}
	t.Cleanup(func() {
		if c.autoscaler != nil && t.Failed() {
			log := c.autoscaler.Log()
			t.Log("The end of the autoscaler's log:\n", log[max(0, len(log)-4000):])
		}
		require.NoError(t, box.Stop())
	})
	c.Cloud.With(func(s *simulator.State) {
		offer := simulator.NewPlan(plan, guestCPUs, guestMemoryGB, "0.06", 5, simulator.Lithuania)
		offer.DiskGB = guestDiskGB
		// The server is deploying until the test says otherwise, and gets no simulated kubelet.
		offer.Deploy = time.Hour
		s.Plans = []*simulator.Plan{offer}
		s.Fate = func(*simulator.Machine) simulator.Fate { return simulator.NeverJoins }
	})
	c.initKubeadm()
	c.kubectl("", "apply -f "+root+"charts/cherry-autoscaler/crds")
	c.kubectl("", "wait --for=condition=Established crd --all")
	return c
}

// initKubeadm stores what `kubeadm join` reads from a cluster.
func (c *cluster) initKubeadm() {
	version, err := c.Kube.Discovery().ServerVersion()
	require.NoError(c.t, err)
	config := filepath.Join(c.Dir, "kubeadm.yaml")
	require.NoError(c.t, os.WriteFile(config, fmt.Appendf(nil, `
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: %s}
nodeRegistration: {criSocket: "unix:///run/containerd/containerd.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %s
`, hostPublic, version.GitVersion), 0o600))
	for _, phase := range []string{"upload-config all", "bootstrap-token"} {
		_, err := c.Tool(c.t.Context(), "", "kubeadm", strings.Fields("init phase "+phase+" --config="+config+" --kubeconfig="+c.Kubeconfig)...)
		require.NoError(c.t, err)
	}
}

func (c *cluster) kubectl(stdin, args string) {
	c.t.Helper()
	_, err := c.Tool(c.t.Context(), stdin, "kubectl", strings.Fields(args)...)
	require.NoError(c.t, err)
}

// order has the autoscaler buy a server for a waiting pod, from a pool with this bootstrap.
func (c *cluster) order(b v1alpha1.Bootstrap) *guest {
	c.pool = &v1alpha1.CherryNodePool{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "CherryNodePool"},
		ObjectMeta: metav1.ObjectMeta{Name: "workers"},
		Spec: v1alpha1.PoolSpec{
			MaxSize: 1, Plans: []string{plan}, Regions: []string{simulator.Lithuania}, Image: "debian_12_64bit", Bootstrap: b,
			Labels: map[string]string{"team": "data", "node-role.kubernetes.io/worker": ""},
			Taints: []v1alpha1.Taint{{Key: "team", Value: "data", Effect: "NoSchedule"}},
		},
	}
	manifest, err := yaml.Marshal(c.pool)
	require.NoError(c.t, err)
	c.kubectl(string(manifest)+"---"+workload, "apply -f -")
	c.autoscaler, err = c.Spawn(root+"bin/autoscaler", c.Env(), "--kubeconfig="+c.Kubeconfig, "--address=127.0.0.1:0", "--cluster-name=boot",
		"--node-group-auto-discovery=cherryservers", "--scan-interval=3s", "--paid-hour-hold=false", "--scale-down-unneeded-time=5s")
	require.NoError(c.t, err)
	c.await("the order", func() bool { return len(c.Cloud.Live()) == 1 })
	c.guest = newGuest(c.t, c.Sandbox, c.Cloud.Live()[0])
	return c.guest
}

// activate has Cherry call the server active.
func (c *cluster) activate() {
	c.Cloud.With(func(s *simulator.State) {
		s.Plan(plan).Deploy = 0
		s.Machine(c.guest.ID).Booted = time.Now()
	})
}

func (c *cluster) await(what string, holds func() bool) {
	c.t.Helper()
	began := time.Now()
	for !holds() {
		require.NoError(c.t, c.autoscaler.Ended())
		if c.guest != nil && c.guest.qemu != nil && !holds() {
			require.NoError(c.t, c.guest.qemu.Ended())
		}
		require.Less(c.t, time.Since(began), patience, "gave up waiting for %s", what)
		time.Sleep(500 * time.Millisecond)
	}
	c.t.Logf("%4.0f s for %s", time.Since(began).Seconds(), what)
}

// node returns the guest's Node, or an empty one.
func (c *cluster) node() *corev1.Node {
	nodes, err := c.Kube.CoreV1().Nodes().List(c.t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + c.guest.Hostname})
	require.NoError(c.t, err)
	if len(nodes.Items) == 0 {
		return &corev1.Node{}
	}
	return &nodes.Items[0]
}

func (c *cluster) nodeIsReady() bool {
	return nodeutil.IsNodeReady(c.node())
}

// podServes reports a Ready pod whose container has been restarted at least so often.
func (c *cluster) podServes(restarts int32) bool {
	return slices.ContainsFunc(c.Pods(), func(pod *corev1.Pod) bool {
		return podutil.IsPodReady(pod) && pod.Status.ContainerStatuses[0].RestartCount >= restarts
	})
}

func (c *cluster) tokens() int {
	list, err := c.Kube.CoreV1().Secrets(metav1.NamespaceSystem).List(c.t.Context(), metav1.ListOptions{LabelSelector: bootstrap.TokenLabel})
	require.NoError(c.t, err)
	return len(list.Items)
}

// awaitWorker waits for the whole join, and checks the Node against what the autoscaler planned with.
func (c *cluster) awaitWorker(address string) {
	c.await("the node to be Ready", c.nodeIsReady)
	c.await("the join to end", func() bool { return c.guest.logged("The node has joined.") })
	c.await("the pod to serve", func() bool { return c.podServes(0) })
	c.await("the token to go", func() bool { return c.tokens() == 0 })
	c.await("the provider id", func() bool { return c.node().Spec.ProviderID != "" })

	p, err := pool.FromObject(c.pool)
	require.NoError(c.t, err)
	template := offering.Offering{
		Key:      offering.Key{Plan: plan, Region: simulator.Lithuania, Market: v1alpha1.OnDemand},
		Hardware: cherry.Hardware{CPUs: guestCPUs, Memory: guestMemoryGB * 1e9, Disk: guestDiskGB * 1e9},
	}.Node(p, offering.Shape{})
	node := c.node()
	assert.Subset(c.t, node.Labels, template.Labels)
	assert.Equal(c.t, []corev1.Taint{{Key: "team", Value: "data", Effect: corev1.TaintEffectNoSchedule}}, node.Spec.Taints)
	assert.Equal(c.t, fmt.Sprint("cherryservers://", c.guest.ID), node.Spec.ProviderID)
	assert.Contains(c.t, node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address})
	simulated := simulator.NewNode(&c.guest.Machine, simulator.ReadUserData(c.guest.UserData))
	assert.Equal(c.t, node.Status.Addresses, simulated.Status.Addresses, "the simulator reports what a real kubelet does")
	for name, planned := range template.Status.Allocatable {
		actual := node.Status.Allocatable[name]
		c.t.Logf("allocatable %s: %s, planned %s", name, actual.AsDec(), planned.AsDec())
		assert.GreaterOrEqual(c.t, actual.Cmp(planned), 0, name)
	}
}

// giveBack removes the pod, and sees the server and its Node go.
func (c *cluster) giveBack() {
	c.kubectl("", "scale deployment web --replicas=0")
	c.await("the server to be deleted", func() bool { return len(c.Cloud.Live()) == 0 })
	c.guest.cutPower()
	c.guest.qemu = nil
	c.await("the Node to go", func() bool { return c.node().Name == "" })
	c.Cloud.With(func(s *simulator.State) { assert.Equal(c.t, 1, s.Count(simulator.OrderServer), "orders") })
}
