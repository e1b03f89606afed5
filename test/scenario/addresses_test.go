package scenario

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestNewNodesUseTheKindOfAddressThatTheClusterDoes(t *testing.T) {
	for name, c := range map[string]struct {
		controlPlane, spec string
		private            bool
	}{
		"a private cluster":     {"10.179.200.1", "{}", true},
		"a public cluster":      {"198.18.200.1", "{}", false},
		"the pool says public":  {"10.179.200.1", "bootstrap: {kubeadm: {}, nodeIP: public}", false},
		"the pool says private": {"198.18.200.1", "bootstrap: {kubeadm: {}, nodeIP: private}", true},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.addNode("control-plane", true, func(node *corev1.Node) { node.Status.Addresses[0].Address = c.controlPlane })
				w.pool("workers", c.spec)
				w.start()
				w.deploy("web", 1, "6")
				w.await(10*time.Minute, w.running, 1)

				server := w.cloud.Live()[0]
				want := server.PublicIP()
				if c.private {
					want = server.PrivateIP()
				}
				node, err := w.admin.CoreV1().Nodes().Get(w.ctx, server.Hostname, metav1.GetOptions{})
				require.NoError(t, err)
				assert.Equal(t, []corev1.NodeAddress{
					{Type: corev1.NodeInternalIP, Address: want}, {Type: corev1.NodeHostName, Address: server.Hostname},
				}, node.Status.Addresses)
			})
		})
	}
}
