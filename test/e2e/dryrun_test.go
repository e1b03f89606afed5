//go:build e2e

package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/metrics"
	"cherry-autoscaler/internal/simulator"
)

const dryRelease = "trial-cherry-autoscaler-dry-run"

func isOfDryRun(d metrics.Definition) bool {
	return strings.Contains(d.Name, "_dry_run_")
}

// tap stands between one process and a server, and counts the requests by method, and by path for all but reads.
type tap struct {
	*httptest.Server
	mu   sync.Mutex
	seen map[string]int
}

func newTap(t *testing.T, next http.Handler) *tap {
	tp := &tap{seen: map[string]int{}}
	tp.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		request := req.Method
		if req.Method != http.MethodGet {
			request += " " + req.URL.Path
		}
		tp.mu.Lock()
		tp.seen[request]++
		tp.mu.Unlock()
		next.ServeHTTP(w, req)
	}))
	t.Cleanup(func() {
		tp.CloseClientConnections()
		tp.Close()
	})
	return tp
}

func (tp *tap) requests() (requests []string) {
	tp.mu.Lock()
	defer tp.mu.Unlock()
	for request := range tp.seen {
		requests = append(requests, request)
	}
	return requests
}

// tapKubernetes returns a kubeconfig that reaches the API server through a tap, with a service account's rights.
func (c *cluster) tapKubernetes(t *testing.T, account string) (*tap, string) {
	config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfigOf(account))
	require.NoError(t, err)
	server, err := url.Parse(config.Host)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.Transport, err = rest.TransportFor(config)
	require.NoError(t, err)
	tp, path := newTap(t, proxy), filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, []byte(
		`{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: "`+tp.URL+`"}}]}`), 0o600))
	return tp, path
}

func TestDryRunBesideALiveAutoscaler(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.install("{}")
	c.startPod(quick...)
	c.deploy("2", "")
	c.awaitCount("pods", c.running, 2)
	c.awaitCount("the orders to close", c.tokens, 0)

	cherry := newTap(t, c.Cloud)
	c.tool(`
pools: {small: {maxSize: 2, plans: [B2-4-4gb-80s-shared], regions: [NL-Amsterdam]}}
provisioningRequests: {enabled: true}
capacityBuffers: {enabled: true}
capacityQuotas: {enabled: true}`,
		"helm", "install", "trial", chart, "--namespace=kube-system", "--set=cherry.apiURL="+cherry.URL+"/v1/",
		"--values="+root+"examples/values/minimal.yaml", "--values="+root+"examples/values/dry-run.yaml", "--values=-")
	assert.Equal(t, "workers", c.kubectl("get cherrynodepools --output=jsonpath={.items[*].metadata.name}"))
	kube, kubeconfig := c.tapKubernetes(t, dryRelease)
	dry := c.startPodOf(dryRelease, append([]string{"--kubeconfig=" + kubeconfig}, quick...)...)
	c.awaitLog(dry, `"Scaling"`)

	c.tool("", "kubectl", "run", "small", "--image=pause", `--overrides={"spec":{"nodeSelector":{"pool":"small"}}}`)
	c.awaitLog(dry, "would buy 1 × B2-4-4gb-80s-shared/NL-Amsterdam/on-demand, at 0.0605 EUR an hour")

	// From here on the live autoscaler leaves its own pool alone too, so that each reason to act lasts.
	c.kubectl("annotate cherrynodepool workers " + v1alpha1.Group + "/paused=true")
	c.awaitOutput("get cherrynodepool workers", "Paused")
	c.kubectl("scale deployment web --replicas=1")
	c.awaitLog(dry, "would release server")
	busy := c.kubectl("get pods --selector=app=web --output=jsonpath={.items[0].spec.nodeName}")
	c.kubectl("annotate node " + busy + " " + v1alpha1.ReplaceAnnotation + "=true")
	c.awaitLog(dry, "would replace server")

	c.awaitLoops(dry, 10)
	exported := c.get(dry, "/metrics")
	for _, action := range []string{"buy", "release", "replace"} {
		assert.Equal(t, 1, strings.Count(dry.Log(), "Dry run: would "+action), action)
		assert.Regexp(t, `(?m)_dry_run_decisions_total{action="`+action+`",.*} 1$`, exported)
	}
	for _, d := range metrics.Definitions {
		assert.True(t, !isOfDryRun(d) || strings.Contains(exported, "# TYPE "+d.Name+" "+d.Type), d.Name)
	}

	// The core's optional controllers have clients of their own, and try to write the status of these objects.
	for _, example := range []string{"capacity-buffer", "capacity-quota", "provisioning-request"} {
		c.kubectl("apply --filename=" + root + "examples/workloads/" + example + ".yaml")
	}
	c.awaitLoops(dry, 10)
	dry.Signal(syscall.SIGTERM)
	assert.Zero(t, dry.ExitCode())
	assert.Empty(t, regexp.MustCompile(`(?m)^[EW]\d{4} .*|.*(forbidden|Scale-up:).*`).FindAllString(dry.Log(), -1), "nothing fails, and nothing seems to happen")
	assert.Equal(t, []string{http.MethodGet}, cherry.requests())
	assert.ElementsMatch(t, []string{http.MethodGet, "POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews"}, kube.requests())
	assert.Equal(t, 2, c.orders(), "the live autoscaler buys nothing for the dry run's pool")
	assert.Equal(t, 2, c.servers())
}

func TestADryRunGoesLive(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	const priorities = "expanderPriorities: {10: [workers]}"
	c.install(`
expanderPriorities: {20: [/amd-ryzen-9950x/], 10: [".*"]}
dryRun: true
pools:
  workers: {plans: [` + simulator.VDS + `, amd-ryzen-9950x]}
  bad: {maxSize: 1, plans: [amd-ryzen-9950x], regions: [LT-Siauliai], bootstrap: {userDataSecretRef: {name: missing, key: data}}}`)
	c.deploy("1", "")
	dry := c.startPodOf(release+"-dry-run", quick...)
	c.awaitLog(dry, "would buy 1")
	assert.Contains(t, dry.Log(), "would buy 1 × amd-ryzen-9950x", "its own priorities choose the larger plan")
	assert.NotContains(t, c.kubectl("get configmaps --namespace=kube-system"), "priority-expander", "a live autoscaler would follow that table")
	c.awaitLog(dry, "a pool has mistakes")
	assert.Zero(t, c.orders())
	dry.Kill()

	c.helm(priorities, "upgrade", chart)
	c.startPod(quick...)
	c.awaitCount("pods", c.running, 1)
	assert.Equal(t, 1, c.orders())
}
