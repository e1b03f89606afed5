//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/metrics"
	"cherry-autoscaler/internal/simulator"
)

func TestChartScalesThroughKillAndLeaderChange(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.deployTime(12 * time.Second)
	c.Cloud.With(func(s *simulator.State) { s.Timing.Order = 3 * time.Second })
	c.install(`
maxHourlySpend: 25
maxMonthlySpend: 100000
pools:
  workers:
    maxHourlySpend: 5.5
    labels: {team: data, node-role.kubernetes.io/worker: ""}
    taints: [{key: team, value: data, effect: NoSchedule}]
    bootstrap: {kubeadm: {preJoinCommands: [echo inline-secret-text]}}
  paused:
    annotations: {autoscaling.cherryservers.com/paused: true}
    maxSize: 1
    plans: [amd-ryzen-9950x]
    regions: [LT-Siauliai]
    bootstrap: {userDataSecretRef: {name: template}}`)
	c.tool("", "kubectl", "create", "secret", "generic", "template", "--namespace=kube-system", "--from-literal=userData=#!/bin/bash\necho stored-secret-text")
	loud := append([]string{"--v=10"}, quick...)
	first := c.startPod(loud...)
	c.awaitOutput("get cherrynodepool workers", "True")
	standby := c.startPod(loud...)
	c.await("the standby's health check", func() bool { return c.get(standby, "/health-check") == "OK" })
	c.awaitLog(standby, "Standing by: another cherry-autoscaler holds the lease")

	c.deploy("3", "nodeSelector: {node-role.kubernetes.io/worker: ''}, tolerations: [{key: team, operator: Exists}]")
	c.awaitCount("orders", c.orders, 3)
	first.Kill() // Before any reply has come.
	c.awaitCount("pods", c.running, 3)
	c.awaitCount("tokens to be revoked", c.tokens, 0)
	assert.Equal(t, 3, c.orders())
	node := c.nodes()[0]
	assert.Subset(t, node.Labels, map[string]string{"team": "data", "pool": "workers", corev1.LabelInstanceTypeStable: simulator.Metal})
	assert.Contains(t, node.Spec.Taints, corev1.Taint{Key: "team", Value: "data", Effect: "NoSchedule"})

	out, code := c.command("wait workers --ready=3")
	assert.Zero(t, code, out)
	out, code = c.command("status")
	assert.Zero(t, code, out)
	assert.Contains(t, out, "Cluster prod, project 123456: 1.608 EUR an hour")
	c.awaitOutput("get cherrynodepool workers --output=jsonpath={.status.ready}", "3")
	assert.Regexp(t, `workers +0 +10 +3 +0 +0 +1.608 EUR +True +True +True +Ready`, c.kubectl("get cherrynodepools"))
	assert.Contains(t, c.kubectl("get cherrynodepool paused"), "Paused")
	assert.Regexp(t, `workers +amd-ryzen-9950x +LT-Siauliai +on-demand +\w+ +k8s-prod-workers-\w+ +False +0.536 EUR`, c.kubectl("get cherryservers"))

	// One failed deployment and one replacement give every metric a value.
	c.deployTime(2 * time.Second)
	c.Cloud.With(func(s *simulator.State) {
		s.Fate = func(*simulator.Machine) simulator.Fate {
			s.Fate = nil
			return simulator.FailsToDeploy
		}
	})
	c.kubectl("scale deployment web --replicas=4")
	c.awaitCount("the replacement", c.running, 4)
	assert.Contains(t, c.kubectl("events --for=cherrynodepool/workers"), "failed deployment")
	c.kubectl("annotate node " + node.Name + " " + v1alpha1.ReplaceAnnotation + "=true")
	c.kubectl("wait --for=delete node/" + node.Name + " --timeout=" + patience.String())
	whileBusy := c.get(standby, "/metrics")

	c.kubectl("scale deployment web --replicas=0")
	c.awaitCount("servers to go", c.servers, 0)
	c.awaitCount("nodes to go", c.nodeCount, 0)
	assertMetricsExported(t, whileBusy+c.get(standby, "/metrics"))
	c.kubectl("delete cherrynodepool workers --timeout=1m")
	assert.Equal(t, 6, c.orders(), "the chart's own waiting pod buys nothing")

	standby.Signal(syscall.SIGTERM)
	assert.Zero(t, standby.ExitCode())
	assert.Empty(t, c.kubectl("get lease cluster-autoscaler --namespace=kube-system --output=jsonpath={.spec.holderIdentity}"))
	assertNoSecrets(t, c, first.Log()+standby.Log())
}

func assertMetricsExported(t *testing.T, exported string) {
	t.Helper()
	names := regexp.MustCompile(`\b(cherry|cluster)_autoscaler_\w+`)
	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		text, err := os.ReadFile(root + "charts/cherry-autoscaler/files/" + file)
		require.NoError(t, err)
		queries := regexp.MustCompile(`expr"?: .*`).FindAllString(string(text), -1)
		require.NotEmpty(t, queries)
		for _, query := range queries {
			assert.Regexp(t, names, query)
			for _, name := range names.FindAllString(query, -1) {
				assert.True(t, regexp.MustCompile(`(?m)^`+name+`[{ ]`).MatchString(exported), "%s names %s", file, name)
			}
		}
	}
	for _, d := range metrics.Definitions {
		assert.Equal(t, !isOfDryRun(d), strings.Contains(exported, "# TYPE "+d.Name+" "+d.Type), d.Name)
	}
}

// assertNoSecrets also looks through base64 and through client-go's hex dumps of bodies.
func assertNoSecrets(t *testing.T, c *cluster, log string) {
	t.Helper()
	require.Contains(t, log, "Response Body", "client-go logs bodies at this verbosity")
	var dumped strings.Builder
	for _, row := range regexp.MustCompile(`(?m)  \|(.{1,16})\|$`).FindAllStringSubmatch(log, -1) {
		dumped.WriteString(row[1])
	}
	seen := log + dumped.String() + c.kubectl("get events,configmaps,cherryservers --all-namespaces --output=yaml")
	secrets := []string{simulator.Key, simulator.Password, "inline-secret-text", "stored-secret-text"}
	c.Cloud.With(func(s *simulator.State) {
		for _, m := range s.Machines {
			secrets = append(secrets, simulator.ReadUserData(m.UserData).Token[7:], m.UserData[:60])
		}
	})
	for _, secret := range secrets {
		assert.Zero(t, strings.Count(seen, secret), "%q shows", secret)
		assert.Zero(t, strings.Count(seen, base64.RawStdEncoding.EncodeToString([]byte(secret))), "%q shows in base64", secret)
	}
}

func TestInTreeUserNeedsNoCRD(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.apply(`{apiVersion: v1, kind: Secret, type: bootstrap.kubernetes.io/token, metadata: {name: bootstrap-token-abcdef, namespace: kube-system},
  stringData: {token-id: abcdef, token-secret: 0123456789abcdef, usage-bootstrap-authentication: "true", auth-extra-groups: "system:bootstrappers:kubeadm:default-node-token"}}`)
	env := []string{c.Env()[0], "CHERRY_AUTH_TOKEN=" + simulator.Key + "\n", "BOOTSTRAP_TOKEN_ID=abcdef", "BOOTSTRAP_TOKEN_SECRET=0123456789abcdef"}
	args := append([]string{
		"--alsologtostderr", "--cloud-provider=cherryservers", "--cluster-name=prod", "--cloud-config=" + root + "examples/cloud-config",
		"--nodes=0:10:workers", "--expander=least-waste", "--v=2", "--kubeconfig=" + c.Kubeconfig,
	}, quick...)
	first := c.start(env, args...)
	c.deploy("2", "nodeSelector: {pool: workers}")
	c.awaitCount("orders", c.orders, 2)
	first.Kill()
	c.start(env, args...)
	c.awaitCount("pods", c.running, 2)
	assert.Equal(t, 2, c.orders())
	c.kubectl("scale deployment web --replicas=0")
	c.awaitCount("nodes to go", c.nodeCount, 0)
	assert.Zero(t, c.servers())
	assert.Equal(t, 1, c.tokens(), "the user's own token is not ours to revoke")
}

func TestMistakesAreNamedAtStart(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	out, code := c.command("--version")
	assert.Zero(t, code)
	assert.Regexp(t, `^cherry-autoscaler \S+ \(cluster-autoscaler core 1\.37`, out)

	config := filepath.Join(t.TempDir(), "cloud-config")
	require.NoError(t, os.WriteFile(config, []byte("[global]\nplan = a\nregoin = b\ncloudinit = !!\n"), 0o600))
	out, code = c.command("--cloud-config=" + config + " --nodes=3:1:workers")
	assert.Equal(t, 2, code)
	for _, mistake := range []string{"regoin", "[global] cloudinit: is not base64", "max must be at least min", "--cluster-name"} {
		assert.Contains(t, out, mistake)
	}

	c.kubectl("create serviceaccount nobody --namespace=kube-system")
	r := c.start(append(c.Env(), "CHERRY_API_KEY=wrong"), "--cluster-name=prod", "--node-group-auto-discovery=cherryservers", "--kubeconfig="+c.kubeconfigOf("nobody"))
	assert.Equal(t, 1, r.ExitCode())
	for _, mistake := range []string{"the API key was rejected", "missing permission: list, watch on csinodes.storage.k8s.io", "missing API: cherrynodepools"} {
		assert.Contains(t, r.Log(), mistake)
	}
	assert.Zero(t, c.orders())
}

func TestSchemaAndPolicyRefuse(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.install("{}")
	c.checkExamples()
	const good = "plans: [a], bootstrap: {kubeadm: {}}"
	for message, spec := range map[string]string{
		"maxSize must be at least minSize":  "minSize: 2, " + good,
		"give either plans or requirements": "requirements: {}, " + good,
		"give exactly one of kubeadm":       "plans: [a], bootstrap: {kubeadm: {}, userData: x}",
		"must be a quoted amount":           "maxHourlySpend: '5,00', " + good,
		"are set by the autoscaler":         "tags: {k8s-cluster: x}, " + good,
		"must be a quantity":                "reserved: {memory: '1e1.5'}, " + good,
	} {
		_, err := c.Tool(t.Context(), fmt.Sprintf("apiVersion: autoscaling.cherryservers.com/v1alpha1\nkind: CherryNodePool\nmetadata: {name: x}\nspec: {maxSize: 1, regions: [a], %s}", spec),
			"kubectl", "create", "--filename=-")
		assert.ErrorContains(t, err, message)
	}

	as := func(args string) string {
		_, err := c.Tool(t.Context(), "", "kubectl", strings.Fields("--namespace=kube-system --as=system:serviceaccount:kube-system:"+release+" "+args)...)
		return fmt.Sprint(err)
	}
	const denied = "may write only its own bootstrap tokens"
	c.await("the policy", func() bool { return strings.Contains(as("create secret generic other --dry-run=server"), denied) })
	assert.Contains(t, as("delete secret cherry-api"), denied)
	assert.Contains(t, as("get secret cherry-api"), "forbidden")
	assert.Contains(t, as("get secrets"), "forbidden")
}

func TestProvisioningRequest(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.installCoreCRDs()
	c.install("provisioningRequests: {enabled: true}")
	c.startPod("--scan-interval=1s")
	c.kubectl("apply --filename=" + root + "examples/workloads/provisioning-request.yaml")
	c.kubectl("wait provisioningrequest/training --for=condition=Provisioned --timeout=2m")
	assert.Equal(t, 2, c.servers())
}

func TestCapacityBuffer(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.installCoreCRDs()
	c.install("capacityBuffers: {enabled: true}")
	c.startPod(quick...)
	c.kubectl("apply --filename=" + root + "examples/workloads/capacity-buffer.yaml")
	c.awaitCount("a spare node", c.nodeCount, 1)
	c.deploy("1", "")
	c.awaitCount("the pod", c.running, 1)
	c.awaitCount("the buffer to be refilled", c.nodeCount, 2)
	c.kubectl("delete capacitybuffer spare")
	c.awaitCount("the spare to go", c.servers, 1)
}

func TestCapacityQuotaAndPriorities(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.installCoreCRDs()
	c.install(`
capacityQuotas: {enabled: true}
expanderPriorities: {20: [/LT-Siauliai/], 10: [".*"]}
pools: {workers: {regions: [NL-Amsterdam, LT-Siauliai]}}`)
	c.kubectl("apply --filename=" + root + "examples/workloads/capacity-quota.yaml")
	c.startPod(quick...)
	c.kubectl("wait capacityquota/lithuania --for=condition=Reconciled --timeout=2m")
	c.deploy("3", "")
	c.awaitCount("pods", c.running, 3)
	regions := map[string]int{}
	for _, m := range c.Cloud.Live() {
		regions[m.Region]++
	}
	assert.Equal(t, map[string]int{simulator.Lithuania: 2, simulator.Amsterdam: 1}, regions)
}
