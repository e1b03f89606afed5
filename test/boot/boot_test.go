//go:build boot

// Package boot boots the autoscaler's user data on an emulated Debian server, with real cloud-init, kubeadm, containerd and kubelet.
// `make test-boot` builds what it needs, and runs it in a network namespace with no way out.
package boot

import (
	"log"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/simulator"
)

const kubeletPort = "10250"

func TestMain(m *testing.M) {
	if err := makeNetwork(); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// The default pool, on a server that Cherry calls active only after it has joined.
func TestCleanJoin(t *testing.T) {
	c := newCluster(t)
	g := c.order(v1alpha1.Bootstrap{Kubeadm: &v1alpha1.Kubeadm{}})
	g.powerOn("")
	c.await("the node to be Ready while deploying", c.nodeIsReady)
	c.await("the join to end while deploying", func() bool { return g.logged("The node has joined.") })
	assert.Empty(t, c.Pods()[0].Spec.NodeName, "no pod before the server is active")
	assert.Equal(t, 1, c.tokens(), "the token stays until the server is active")

	c.activate()
	c.awaitWorker(g.PublicIP())
	assert.True(t, reaches(t, g.PublicIP(), kubeletPort), "with no firewall, the kubelet's port is open to all")
	c.giveBack()
}

// The firewall example, with a repository that is down at first, and a reboot just as kubeadm starts the kubelet.
func TestRebootInMidJoin(t *testing.T) {
	data, err := os.ReadFile(root + "examples/pools/firewall.yaml")
	require.NoError(t, err)
	var example v1alpha1.CherryNodePool
	require.NoError(t, yaml.UnmarshalStrict(data, &example))

	c := newCluster(t)
	c.standIns.with(func() { c.standIns.keyFailures = 1 })
	g := c.order(example.Spec.Bootstrap)
	c.activate()
	g.powerOn("reboot-in-join")
	c.await("the reboot", func() bool { return g.qemu.Ended() != nil })
	require.True(t, g.logged("returned error: 404"), "the key's download failed once")
	require.True(t, g.logged("[kubelet-start] Starting the kubelet"), "the reboot came in mid-join")
	require.False(t, g.logged("The node has joined."), "the reboot came in mid-join")

	g.powerOn("")
	c.awaitWorker(g.PrivateIP())
	assert.False(t, reaches(t, g.PublicIP(), kubeletPort), "the firewall closes the kubelet's port")
	assert.False(t, reaches(t, g.PublicIP(), "30080"), "the firewall closes the NodePort range")
	assert.True(t, reaches(t, g.PublicIP(), "22"), "the firewall lets SSH through")
	assert.True(t, reaches(t, g.PrivateIP(), kubeletPort), "the private network stays open")
	c.giveBack()
}

// A proxy and mirrors, in a cluster whose other node has a private address.
// The power is cut twice: before cloud-init's files are on the disk, and as soon as the pod serves.
func TestPowerCuts(t *testing.T) {
	c := newCluster(t)
	other := simulator.NewNode(&simulator.Machine{Hostname: "control-plane", Plan: simulator.NewPlan("", 1, 1, "1", 0), Address: 100}, simulator.Boot{PrivateIP: true})
	other.Spec.ProviderID = ""
	_, err := c.Kube.CoreV1().Nodes().Create(t.Context(), other, metav1.CreateOptions{})
	require.NoError(t, err)
	g := c.order(v1alpha1.Bootstrap{Kubeadm: &v1alpha1.Kubeadm{
		KubernetesMirror: "https://mirror.test/pkgs.k8s.io/",
		DockerMirror:     "https://mirror.test/download.docker.com",
		Join: v1alpha1.Join{
			Proxy: &v1alpha1.Proxy{URL: "http://" + proxyAddress},
			PreInstallCommands: []string{
				"mkdir -p /etc/containerd/certs.d/registry.k8s.io",
				`echo '[host."https://mirror.test"]' >/etc/containerd/certs.d/registry.k8s.io/hosts.toml`,
			},
		},
	}})
	c.activate()
	g.powerOn("")
	c.await("cloud-init to write its files", func() bool { return g.logged("Finished cloud-config.service") })
	g.cutPower()
	require.False(t, g.logged("Started cherry-join.service"), "the cut came before the join began")

	g.powerOn("")
	c.awaitWorker(g.PrivateIP())
	firstBoot := c.node().Status.NodeInfo.BootID
	require.False(t, c.podServes(1), "the container has not restarted yet")
	g.cutPower()

	g.powerOn("")
	c.await("the node to come back Ready", func() bool { return c.node().Status.NodeInfo.BootID != firstBoot && c.nodeIsReady() })
	c.await("the pod to serve again", func() bool { return c.podServes(1) })
	c.standIns.with(func() {
		assert.Equal(t, []string{"mirror.test"}, slices.Collect(maps.Keys(c.standIns.served)), "only the mirror is asked")
		assert.Zero(t, c.standIns.direct, "requests that went round the proxy")
	})
	c.giveBack()
}
