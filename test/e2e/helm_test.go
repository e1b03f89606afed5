//go:build e2e

package e2e

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/simulator"
	"cherry-autoscaler/internal/testtool"
)

const (
	previousBinary = root + "bin/previous/autoscaler"
	previousChart  = root + "bin/previous/charts/cherry-autoscaler"
)

// waiting makes Helm wait for what it applies, as Flux does.
var waiting = []string{"--wait", "--timeout=" + patience.String()}

// installation is a cluster with a node for the chart's Deployment, so that Helm can wait for it.
type installation struct {
	*cluster
	pod *replica
}

func newInstallation(t *testing.T) *installation {
	c := newCluster(t)
	c.createKeySecret()
	c.joinByHand(simulator.VPS)
	return &installation{cluster: c}
}

// joinByHand adds the cluster's first node, which is in no pool, and returns its name.
func (c *cluster) joinByHand(plan string) string {
	c.apply(`{apiVersion: v1, kind: Secret, type: bootstrap.kubernetes.io/token, metadata: {name: bootstrap-token-contro, namespace: kube-system},
  stringData: {token-id: contro, token-secret: 0123456789abcdef, usage-bootstrap-authentication: "true", auth-extra-groups: "system:bootstrappers:kubeadm:default-node-token"}}`)
	c.Cloud.With(func(s *simulator.State) {
		s.Add(&simulator.Machine{Plan: s.Plan(plan), Region: simulator.Lithuania, UserData: "contro.0123456789abcdef"})
	})
	c.awaitCount("the first node", c.nodeCount, 1)
	return c.nodes()[0].Name
}

// fromPreviousRelease installs the previous release, and has it buy two servers.
func fromPreviousRelease(t *testing.T) *installation {
	if _, err := os.Stat(previousBinary); err != nil {
		testtool.Missing(t, "the previous release is not built: `make test-e2e` does that in a full clone")
	}
	i := newInstallation(t)
	i.helm("{}", "install", previousChart)
	i.roll(previousBinary)
	i.deploy("2", "")
	i.awaitCount("pods", i.running, 2)
	i.awaitOutput("get cherrynodepool workers --output=jsonpath={.status.ready}", "2")
	return i
}

// roll replaces the autoscaler's process, as the Deployment would.
func (i *installation) roll(binary string) {
	i.stop()
	i.binary = binary
	i.pod = i.startPod(quick...)
}

func (i *installation) stop() {
	if i.pod != nil {
		i.pod.Signal(syscall.SIGTERM)
		<-i.pod.Done()
	}
}

func (i *installation) helmCommand(args string) {
	i.t.Helper()
	i.tool("", "helm", append(strings.Fields(args+" --namespace=kube-system"), waiting...)...)
}

// growTo adds one pod. That the pool buys one server for it and deletes none shows that it carries on with those it had.
func (i *installation) growTo(count int) {
	i.t.Helper()
	i.kubectl("scale deployment web --replicas=" + strconv.Itoa(count))
	i.awaitCount("pods", i.running, count)
	i.awaitOutput("get cherrynodepool workers --output=jsonpath={.status.ready}", strconv.Itoa(count))
	assert.Equal(i.t, count, i.orders())
	i.Cloud.With(func(s *simulator.State) { assert.Zero(i.t, s.Count(simulator.DeleteServer)) })
}

func TestUpgradeRollBackAndReinstall(t *testing.T) {
	t.Parallel()
	i := fromPreviousRelease(t)
	const identity = "get cherrynodepool workers --output=jsonpath={.metadata.uid}{.metadata.deletionTimestamp}"
	original := i.kubectl(identity)

	i.kubectl("apply --server-side --force-conflicts --filename=" + chart + "/crds")
	// With these old values, every value that is new in the chart is missing.
	i.helmCommand("upgrade " + release + " " + chart + " --reuse-values")
	i.roll(binary)
	i.growTo(3)

	i.helmCommand("rollback " + release + " 1")
	i.roll(previousBinary)
	i.growTo(4)

	i.helm("{}", "upgrade", chart, waiting...)
	i.roll(binary)
	i.growTo(5)

	i.helmCommand("uninstall " + release)
	i.stop()
	i.helm("{}", "install", chart, waiting...)
	i.roll(binary)
	i.growTo(6)
	assert.Equal(t, original, i.kubectl(identity))
}

// The previous chart's uninstall deletes its pools, and only their finalizer holds them.
func TestInstallDoesNotFinishOffAPoolThatIsBeingDeleted(t *testing.T) {
	t.Parallel()
	i := fromPreviousRelease(t)
	_, err := i.tryHelm("dryRun: true", "upgrade", chart)
	require.ErrorContains(t, err, "would delete its pool workers")
	i.kubectl("annotate cherrynodepool workers helm.sh/resource-policy=delete")
	_, err = i.tryHelm("dryRun: true", "upgrade", chart)
	require.ErrorContains(t, err, "would delete its pool workers", "only the policy keep protects it")
	i.stop()
	i.tool("", "helm", "uninstall", release, "--namespace=kube-system")

	i.helm("dryRun: true", "install", chart)
	_, err = i.tryHelm("{}", "upgrade", chart)
	require.ErrorContains(t, err, "the pool workers is being deleted", "nor does a dry run that goes live")
	i.tool("", "helm", "uninstall", release, "--namespace=kube-system")

	_, err = i.tryHelm("{}", "install", chart)
	require.ErrorContains(t, err, "the pool workers is being deleted")
	_, advice, _ := strings.Cut(err.Error(), "install again: kubectl ")
	advice, _, _ = strings.Cut(advice, "\n")
	i.kubectl(strings.ReplaceAll(advice, "'", ""))

	i.kubectl("apply --server-side --force-conflicts --filename=" + chart + "/crds")
	i.helm("{}", "install", chart)
	i.roll(binary)
	i.growTo(3)
}

func TestRemovedPoolIsRetiredByOneCommand(t *testing.T) {
	t.Parallel()
	i := newInstallation(t)
	const command = "delete cherrynodepool spare"
	notes := i.helm("pools: {spare: {minSize: 1, maxSize: 1, plans: [amd-ryzen-9950x], regions: [LT-Siauliai]}}", "install", chart)
	assert.NotContains(t, notes, command)
	i.roll(binary)
	i.awaitOutput("get cherrynodepool spare --output=jsonpath={.status.ready}", "1")

	notes = i.helm("{}", "upgrade", chart, waiting...)
	assert.Contains(t, notes, "kubectl "+command)
	assert.NotContains(t, notes, "cherrynodepool workers")
	i.kubectl(command + " --timeout=" + patience.String())
	assert.Equal(t, 1, i.servers(), "only the control plane is left")
}

func TestWaitSucceedsWhileAPoolCannotBuy(t *testing.T) {
	t.Parallel()
	i := newInstallation(t)
	i.Cloud.With(func(s *simulator.State) {
		s.Plan(simulator.Metal).Stock = map[string]int{simulator.Lithuania: 0, simulator.Amsterdam: 0}
	})
	const values = "pools: {held: {paused: true, maxSize: 1, plans: [" + simulator.VDS + "], regions: [LT-Siauliai]}}"
	i.helm(values, "install", chart, waiting...)
	i.roll(binary)
	i.awaitOutput("get cherrynodepool workers", "OutOfStock")
	i.awaitOutput("get cherrynodepool held", "Paused")

	i.helm(values, "upgrade", chart, append(waiting, "--set=pools.workers.maxSize=11,pools.held.maxSize=2")...)
	assert.Equal(t, "False False", i.kubectl(`get cherrynodepools --output=jsonpath={.items[*].status.conditions[?(@.type=="CanBuy")].status}`))
}

func TestUpgradeTurnsOnTheCoresFeatures(t *testing.T) {
	t.Parallel()
	i := newInstallation(t)
	const values = "{provisioningRequests: {enabled: true}, capacityBuffers: {enabled: true}, capacityQuotas: {enabled: true}}"
	i.helm("{}", "install", chart)
	i.helm(values, "upgrade", chart, waiting...)
	i.roll(binary)
	for _, example := range []struct{ file, condition string }{
		{"provisioning-request.yaml", "provisioningrequest/training --for=condition=Provisioned"},
		{"capacity-buffer.yaml", "capacitybuffer/spare --for=condition=ReadyForProvisioning"},
		{"capacity-quota.yaml", "capacityquota/lithuania --for=condition=Reconciled"},
	} {
		i.kubectl("apply --filename=" + root + "examples/workloads/" + example.file)
		i.kubectl("wait " + example.condition + " --timeout=" + patience.String())
	}

	i.helmCommand("uninstall " + release)
	i.helm(values, "install", chart, waiting...)
	assert.Equal(t, 3, strings.Count(i.kubectl("get capacityquotas,capacitybuffers,provisioningrequests --output=name"), "\n"))
}
