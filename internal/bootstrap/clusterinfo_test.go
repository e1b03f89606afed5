package bootstrap_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	fakediscovery "k8s.io/client-go/discovery/fake"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/util/cert"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// newChain returns a CA, the CAs that signed it, and last their root.
func newChain(t *testing.T, length int) (chain []*x509.Certificate) {
	var signerKey ed25519.PrivateKey
	for i := range length {
		public, key, err := ed25519.GenerateKey(rand.Reader)
		require.NoError(t, err)
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: fmt.Sprint("ca-", i)}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
			NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		}
		signer := template
		if i == 0 {
			signerKey = key
		} else {
			signer = chain[0]
		}
		der, err := x509.CreateCertificate(rand.Reader, template, signer, public, signerKey)
		require.NoError(t, err)
		certificate, err := x509.ParseCertificate(der)
		require.NoError(t, err)
		chain = append([]*x509.Certificate{certificate}, chain...)
		signerKey = key
	}
	return chain
}

func encode(t *testing.T, chain []*x509.Certificate) []byte {
	data, err := cert.EncodeCertificates(chain...)
	require.NoError(t, err)
	return data
}

func newCluster(release string, ca []byte) *fake.Clientset {
	kube := fake.NewClientset(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "kube-root-ca.crt", Namespace: metav1.NamespacePublic}, Data: map[string]string{"ca.crt": string(ca)},
	})
	kube.Discovery().(*fakediscovery.FakeDiscovery).FakedServerVersion = &version.Info{GitVersion: release}
	return kube
}

func TestRancherCAHash(t *testing.T) {
	single := append(encode(t, newChain(t, 1)), '\n')
	bundle := newChain(t, 3)
	unrelated := encode(t, append(newChain(t, 1), newChain(t, 1)...))
	for name, c := range map[string]struct{ file, hashed []byte }{
		"one certificate: the file as it is": {single, single},
		"a bundle: its root":                 {encode(t, bundle), bundle[2].Raw},
		"a bundle with no chain: the file":   {unrelated, unrelated},
	} {
		info, err := bootstrap.Joiner{Kube: newCluster("v1.37.2+k3s1", c.file)}.Info(t.Context(), newPool(t, builtIn("k3s", v1alpha1.Join{})))
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(c.hashed)), info.RancherCAHash, name)
	}
}

func TestAgentGetsTheServersRelease(t *testing.T) {
	ca := encode(t, newChain(t, 1))
	for _, c := range []struct {
		flavor, release string
		ok              bool
	}{
		{"k3s", "v1.37.2+k3s3", true},
		{"rke2", "v1.37.0-rc1+rke2r2", true},
		{"k3s", "v1.37.2+rke2r1", false},
		{"rke2", "v1.37.2", false},
	} {
		info, err := bootstrap.Joiner{Kube: newCluster(c.release, ca)}.Info(t.Context(), newPool(t, builtIn(c.flavor, v1alpha1.Join{})))
		if c.ok {
			require.NoError(t, err)
			assert.Equal(t, c.release, info.Release)
		} else {
			assert.ErrorContains(t, err, "is not a release of "+c.flavor)
		}
	}
}

func TestNodeIPFollowsTheCluster(t *testing.T) {
	const private, public = "10.179.0.9", "198.18.0.9"
	for name, c := range map[string]struct {
		others, bought []string
		set, want      v1alpha1.NodeIP
	}{
		"no nodes":                      {want: v1alpha1.PublicIP},
		"private":                       {others: []string{private}, want: v1alpha1.PrivateIP},
		"public":                        {others: []string{public}, want: v1alpha1.PublicIP},
		"most are private":              {others: []string{public, private, "192.168.0.1"}, want: v1alpha1.PrivateIP},
		"a tie":                         {others: []string{private, public}, want: v1alpha1.PublicIP},
		"IPv6 says nothing":             {others: []string{"fd00::1", "fd00::2", public}, want: v1alpha1.PublicIP},
		"our own nodes do not outvote":  {others: []string{public}, bought: []string{private, private}, want: v1alpha1.PublicIP},
		"our own nodes are all we have": {bought: []string{private}, want: v1alpha1.PrivateIP},
		"the pool says public":          {others: []string{private}, set: v1alpha1.PublicIP, want: v1alpha1.PublicIP},
		"the pool says private":         {others: []string{public}, set: v1alpha1.PrivateIP, want: v1alpha1.PrivateIP},
	} {
		kube := fake.NewClientset()
		for i, address := range append(c.others, c.bought...) {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i)}}
			node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: public}, {Type: corev1.NodeInternalIP, Address: address}}
			if i >= len(c.others) {
				node.Labels = map[string]string{pool.MarketLabel: "spot"}
			}
			require.NoError(t, kube.Tracker().Add(node))
		}
		joiner := bootstrap.Joiner{Kube: kube}
		p := newPool(t, v1alpha1.Bootstrap{UserData: "{{.NodeIP}}", NodeIP: c.set})
		info, err := joiner.Info(t.Context(), p)
		require.NoError(t, err)
		text, err := joiner.UserData(p, offering.Offering{}, "host", info, pool.Token{})
		require.NoError(t, err)
		assert.EqualValues(t, c.want, text, name)
	}
}
