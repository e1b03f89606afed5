package app

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"
)

func optionsOf(t *testing.T, args ...string) *Options {
	t.Helper()
	fs := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := NewFlags(fs, func(string) string { return "" })
	flags.Input.Offline = true
	require.NoError(t, fs.Parse(args))
	o, err := flags.Read()
	require.NoError(t, err)
	return o
}

// apiServer notes each request, and answers with an empty object.
type apiServer struct {
	mu       sync.Mutex
	requests []string
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, strings.TrimSpace(req.Method+" "+req.URL.Path+" "+req.Header.Get("Authorization")))
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	_, _ = io.WriteString(w, "{}")
}

func (s *apiServer) take() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	return requests
}

// writeAndRead makes a write of each kind, and then a read and an access review.
func writeAndRead(t *testing.T, kube kubernetes.Interface) {
	t.Helper()
	ctx, meta := t.Context(), metav1.ObjectMeta{Name: "a", Namespace: "default"}
	event, err := kube.CoreV1().Events("default").Create(ctx, &corev1.Event{ObjectMeta: meta, Reason: "Why"}, metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Equal(t, "Why", event.Reason)
	node, err := kube.CoreV1().Nodes().Update(ctx, &corev1.Node{ObjectMeta: meta, Spec: corev1.NodeSpec{Unschedulable: true}}, metav1.UpdateOptions{})
	require.NoError(t, err)
	assert.True(t, node.Spec.Unschedulable)
	_, err = kube.CoreV1().Events("default").Patch(ctx, "a", types.StrategicMergePatchType, []byte(`{"count":2}`), metav1.PatchOptions{})
	require.NoError(t, err)
	require.NoError(t, kube.CoreV1().Pods("default").EvictV1(ctx, &policyv1.Eviction{ObjectMeta: meta}))
	require.NoError(t, kube.CoreV1().Nodes().Delete(ctx, "a", metav1.DeleteOptions{}))

	_, err = kube.CoreV1().Nodes().Get(ctx, "a", metav1.GetOptions{})
	require.NoError(t, err)
	_, err = kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{}, metav1.CreateOptions{})
	require.NoError(t, err)
}

func TestWritesAreAnsweredLocally(t *testing.T) {
	for _, contentType := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		api := &apiServer{}
		server := httptest.NewServer(api)
		t.Cleanup(server.Close)
		kube, err := kubernetes.NewForConfig(&rest.Config{Host: server.URL, WrapTransport: readOnly, ContentConfig: rest.ContentConfig{ContentType: contentType}})
		require.NoError(t, err)
		writeAndRead(t, kube)
		assert.Equal(t, []string{"GET /api/v1/nodes/a", "POST " + accessReviews}, api.take(), contentType)
	}
}

func TestNoClientOfADryRunWrites(t *testing.T) {
	// A scheme can be registered only once with a transport.
	standard := http.DefaultTransport
	http.DefaultTransport = &http.Transport{}
	t.Cleanup(func() { http.DefaultTransport = standard })

	api := &apiServer{}
	server := httptest.NewTLSServer(api)
	t.Cleanup(server.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, []byte(`{current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}], users: [{name: a, user: {token: t}}],
clusters: [{name: a, cluster: {insecure-skip-tls-verify: true, server: "`+server.URL+`/proxy"}}]}`), 0o600))
	o := optionsOf(t, "--dry-run", "--kubeconfig="+kubeconfig)
	cluster, err := o.connectLoop()
	require.NoError(t, err)

	for name, kube := range map[string]kubernetes.Interface{
		"ours":                      cluster.Kube,
		"one built from our config": kubernetes.NewForConfigOrDie(cluster.Config),
		"one that the core builds":  kubeutil.CreateKubeClient(o.Core.KubeClientOpts),
	} {
		writeAndRead(t, kube)
		assert.Equal(t, []string{"GET /proxy/api/v1/nodes/a Bearer t", "POST /proxy" + accessReviews + " Bearer t"}, api.take(), name)
	}
}

func TestDryRunNeedsOnlyReads(t *testing.T) {
	o := optionsOf(t, "--dry-run", "--leader-elect", "--write-status-configmap", "--node-group-auto-discovery=cherryservers", "--max-monthly-spend=100",
		"--enable-provisioning-requests", "--capacity-buffer-controller-enabled", "--capacity-quotas-enabled")
	assert.False(t, o.Leader.LeaderElect)
	assert.Zero(t, o.Core.MaxBulkSoftTaintCount)
	var named []string
	for _, p := range o.inUse(o.requiredPermissions()) {
		assert.Subset(t, []string{"get", "list", "watch"}, strings.Fields(p.Verbs), p.Resources)
		if p.Name != "" {
			named = append(named, p.Name)
		}
	}
	assert.Equal(t, []string{o.RecordName, o.HistoryName(), "cluster-info"}, named)
}

func TestHistoryIsRequiredOnlyForAMonthlyCap(t *testing.T) {
	o := optionsOf(t)
	assert.NotContains(t, o.requiredPermissions(), o.historyPermissions()[0])
	assert.Contains(t, optionsOf(t, "--max-monthly-spend=100").requiredPermissions(), o.historyPermissions()[0])
}
