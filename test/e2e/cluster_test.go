//go:build e2e

// Package e2e runs bin/autoscaler and the chart on a real control plane. `make test-e2e` builds what it needs.
package e2e

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/internal/simulator"
	"cherry-autoscaler/internal/simulator/sandbox"
)

const (
	root    = "../../"
	binary  = root + "bin/autoscaler"
	chart   = root + "charts/cherry-autoscaler"
	release = "cherry-autoscaler"
	// patience only ends a test that has failed. Nothing here is timed.
	patience = 2 * time.Minute
)

// quick makes idle servers go, and leaders change, in seconds.
var quick = []string{
	"--scan-interval=1s", "--paid-hour-hold=false", "--scale-down-unneeded-time=2s", "--node-delete-delay-after-taint=0s",
	"--leader-elect-lease-duration=4s", "--leader-elect-renew-deadline=3s", "--leader-elect-retry-period=500ms",
}

type cluster struct {
	*sandbox.Sandbox
	t        testing.TB
	replicas []*replica
	// binary is the autoscaler that is started next.
	binary string
}

type replica struct {
	*sandbox.Process
	address string
}

func newCluster(t testing.TB) *cluster {
	box, err := sandbox.Start(t.Context(), root+"bin/tools")
	require.NoError(t, err)
	c := &cluster{Sandbox: box, t: t, binary: binary}
	t.Cleanup(func() {
		for _, r := range c.replicas {
			if log := r.Log(); t.Failed() {
				t.Logf("the end of a log:\n%s\nlast join error: %v", log[max(0, len(log)-4000):], c.JoinError())
			}
		}
		require.NoError(t, box.Stop())
	})
	c.deployTime(2 * time.Second)
	return c
}

func (c *cluster) deployTime(d time.Duration) {
	c.Cloud.With(func(s *simulator.State) {
		s.Quirks.Threads = true
		for _, plan := range s.Plans {
			plan.Deploy = d
		}
	})
}

func (c *cluster) tool(stdin, name string, args ...string) string {
	c.t.Helper()
	out, err := c.Tool(c.t.Context(), stdin, name, args...)
	require.NoError(c.t, err)
	return out
}

func (c *cluster) kubectl(args string) string {
	c.t.Helper()
	return c.tool("", "kubectl", strings.Fields(args)...)
}

func (c *cluster) apply(manifest string) {
	c.t.Helper()
	c.tool(manifest, "kubectl", "apply", "-f", "-")
}

// install packages the chart, and installs it with the minimal example's values and these on top.
func (c *cluster) install(values string) {
	c.t.Helper()
	c.tool("", "helm", "package", chart, "--destination", c.Dir)
	packages, err := filepath.Glob(filepath.Join(c.Dir, "*.tgz"))
	require.NoError(c.t, err)
	c.createKeySecret()
	c.helm(values, "install", packages[0])
}

func (c *cluster) createKeySecret() {
	c.kubectl("create secret generic cherry-api --namespace kube-system --from-literal api-key=" + simulator.Key)
}

// helm installs or upgrades the release from a chart, with the minimal example's values and these on top.
func (c *cluster) helm(values, verb, chart string, flags ...string) string {
	c.t.Helper()
	out, err := c.tryHelm(values, verb, chart, flags...)
	require.NoError(c.t, err)
	return out
}

func (c *cluster) tryHelm(values, verb, chart string, flags ...string) (string, error) {
	return c.Tool(c.t.Context(), values, "helm", append([]string{
		verb, release, chart, "--namespace", "kube-system", "--values", root + "examples/values/minimal.yaml",
		"--values", "-", "--set", "cherry.apiURL=" + c.APIURL(),
	}, flags...)...)
}

// installCoreCRDs installs the core's own copies by hand, which the chart must then leave alone.
func (c *cluster) installCoreCRDs() {
	dir, err := exec.CommandContext(c.t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-autoscaler").Output()
	require.NoError(c.t, err)
	c.tool("", "kubectl", "apply", "-f", filepath.Join(strings.TrimSpace(string(dir)), "pkg/apis/config/crd"))
	c.kubectl("wait --for=condition=Established crd --all")
}

func (c *cluster) kubeconfigOf(account string) string {
	path, err := c.WriteKubeconfig(account, strings.TrimSpace(c.kubectl("create token --namespace kube-system "+account)))
	require.NoError(c.t, err)
	return path
}

// startPod runs the binary as the installed Deployment's pod would: its arguments, environment, files and service account.
func (c *cluster) startPod(extra ...string) *replica {
	c.t.Helper()
	return c.startPodOf(release, extra...)
}

func (c *cluster) startPodOf(name string, extra ...string) *replica {
	c.t.Helper()
	deployment, err := c.Kube.AppsV1().Deployments("kube-system").Get(c.t.Context(), name, metav1.GetOptions{})
	require.NoError(c.t, err)
	pod := deployment.Spec.Template.Spec
	dir := c.t.TempDir()
	for _, source := range pod.Volumes[0].Projected.Sources {
		secret, err := c.Kube.CoreV1().Secrets("kube-system").Get(c.t.Context(), source.Secret.Name, metav1.GetOptions{})
		require.NoError(c.t, err)
		for _, item := range source.Secret.Items {
			require.NoError(c.t, os.WriteFile(filepath.Join(dir, item.Path), secret.Data[item.Key], 0o600))
		}
	}
	container := pod.Containers[0]
	mounted := strings.NewReplacer(container.VolumeMounts[0].MountPath, dir)
	var env, args []string
	for _, variable := range container.Env {
		env = append(env, variable.Name+"="+mounted.Replace(variable.Value))
	}
	for _, arg := range container.Args {
		args = append(args, mounted.Replace(arg))
	}
	return c.start(env, slices.Concat(args, []string{"--kubeconfig=" + c.kubeconfigOf(pod.ServiceAccountName)}, extra)...)
}

func (c *cluster) start(env []string, args ...string) *replica {
	c.t.Helper()
	addresses, err := sandbox.FreeAddresses(c.t.Context(), 1)
	require.NoError(c.t, err)
	process, err := c.Spawn(c.binary, env, append(args, "--address="+addresses[0])...)
	require.NoError(c.t, err)
	c.replicas = append(c.replicas, &replica{process, addresses[0]})
	return c.replicas[len(c.replicas)-1]
}

// command runs one of the operator's commands as the administrator.
func (c *cluster) command(args string) (output string, code int) {
	c.t.Helper()
	process, err := c.Spawn(c.binary, append(c.Env(), "KUBECONFIG="+c.Kubeconfig), strings.Fields(args)...)
	require.NoError(c.t, err)
	code = process.ExitCode()
	return process.Log(), code
}

func (c *cluster) get(r *replica, path string) string {
	req, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, "http://"+r.address+path, nil)
	require.NoError(c.t, err)
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(c.t, err)
	return string(body)
}

// await polls, since a real control plane has no fake time.
func await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

// await gives up at once if an autoscaler has crashed.
func (c *cluster) await(what string, holds func() bool) {
	c.t.Helper()
	await(c.t, what, func() bool {
		for _, r := range c.replicas {
			require.False(c.t, r.Ended() != nil && r.ExitCode() > 0, "an autoscaler failed while waiting for %s", what)
		}
		return holds()
	})
}

func (c *cluster) awaitCount(what string, count func() int, want int) {
	c.t.Helper()
	c.await(what, func() bool { return count() == want })
}

func (c *cluster) awaitOutput(args, want string) {
	c.t.Helper()
	c.await(want+" from kubectl "+args, func() bool {
		time.Sleep(250 * time.Millisecond)
		out, _ := c.Tool(c.t.Context(), "", "kubectl", strings.Fields(args)...)
		return strings.Contains(out, want)
	})
}

func (c *cluster) awaitLog(r *replica, want string) {
	c.t.Helper()
	c.await(want+" in the log", func() bool {
		require.NoError(c.t, r.Ended())
		return strings.Contains(r.Log(), want)
	})
}

// deploy starts the Deployment web, of pods that each take most of a 32-CPU server. More is added to the pod's spec.
func (c *cluster) deploy(replicas, more string) {
	c.t.Helper()
	c.apply(strings.NewReplacer("REPLICAS", replicas, "MORE", more).Replace(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: REPLICAS
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: pause, resources: {requests: {cpu: "20"}}}], MORE}`))
}

// running counts the workload's running pods.
func (c *cluster) running() int {
	return len(slices.DeleteFunc(c.Pods(), func(pod *corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodRunning || pod.Namespace == metav1.NamespaceSystem
	}))
}

func (c *cluster) servers() int {
	return len(c.Cloud.Live())
}

func (c *cluster) orders() (n int) {
	c.Cloud.With(func(s *simulator.State) { n = s.Count(simulator.OrderServer) })
	return n
}

func (c *cluster) nodes() []corev1.Node {
	list, err := c.Kube.CoreV1().Nodes().List(c.t.Context(), metav1.ListOptions{})
	require.NoError(c.t, err)
	return list.Items
}

func (c *cluster) nodeCount() int {
	return len(c.nodes())
}

func (c *cluster) tokens() int {
	list, err := c.Kube.CoreV1().Secrets("kube-system").List(c.t.Context(), metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeBootstrapToken)})
	require.NoError(c.t, err)
	return len(list.Items)
}
