package scenario

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/clusterstate"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	"sigs.k8s.io/cluster-autoscaler/pkg/core"
	"sigs.k8s.io/cluster-autoscaler/pkg/test/integration/clusterstateregistry"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
	fakek8s "sigs.k8s.io/cluster-autoscaler/pkg/utils/fake"

	"cherry-autoscaler/cmd/autoscaler/app"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

// idle starts everything but the loop, for tests that play the core's part.
func (w *world) idle(extra ...string) *process {
	w.t.Helper()
	p, started := w.prepare(extra...), make(chan error)
	w.launch(p, func(ctx context.Context) error {
		tasks, ctx := errgroup.WithContext(ctx)
		started <- p.Start(ctx, tasks)
		return tasks.Wait()
	})
	w.must(<-started)
	return p
}

func (p *process) group(id string) cloudprovider.NodeGroup {
	ctx := context.Background()
	_ = p.Provider.Refresh(ctx)
	return cloudprovider.NodeGroupListToMapById(p.Provider.NodeGroups(ctx))[id]
}

func targetSize(t testing.TB, group cloudprovider.NodeGroup) int {
	size, err := group.TargetSize(context.Background())
	require.NoError(t, err)
	return size
}

// deleteEach makes one concurrent call for each node, as the core does.
func deleteEach(group cloudprovider.NodeGroup, nodes []*corev1.Node) []error {
	errs := make([]error, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		calls.Go(func() { errs[i] = group.DeleteNodes(context.Background(), []*corev1.Node{node}) })
	}
	calls.Wait()
	return errs
}

func TestInTreeSetupScalesUpAndDown(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.inTree("[nodegroupdef \"workers\"]\nos = debian_12_64bit\nssh-key-ids = 9845\nos-partition-size = 100\n", "0:5:workers")
		w.existing("workers", nil)
		w.start()
		w.deploy("web", 3, "6")
		w.await(5*time.Minute, w.running, 3)

		require.Equal(t, 2, w.bought(), "the running server is used")
		m := w.cloud.Live()[1]
		assert.Regexp(t, `^k8s-test-workers-[a-z0-9]{8}$`, m.Hostname)
		assert.Equal(t, "#!/bin/bash\nkubeadm join 192.0.2.1:6443 --token "+staticToken+" # workers\n", m.UserData)
		assert.Equal(t, "debian_12_64bit", m.Image)
		assert.Equal(t, []int{9845}, m.SSHKeys)
		assert.Equal(t, 100, m.PartitionGB)
		assert.Subset(t, m.Tags, map[string]string{"k8s-cluster": "test", "k8s-nodepool": "workers"})
		assert.Zero(t, w.tokens())

		w.scale("web", 0)
		w.await(time.Hour, w.live, 0)
		w.await(15*time.Second, w.nodeCount, 0)
		assert.Len(t, w.kube.Events("Ordered"), 2)
		assert.Len(t, w.kube.Events("Released"), 3)
	})
}

func TestEmptyPoolWakes(t *testing.T) {
	for name, option := range map[string]podOption{
		"pool":   selecting("pool", "workers"),
		"os":     selecting(corev1.LabelOSStable, "linux"),
		"arch":   selecting(corev1.LabelArchStable, "amd64"),
		"plan":   selecting(corev1.LabelInstanceTypeStable, simulator.VDS),
		"region": selecting(corev1.LabelTopologyRegion, simulator.Lithuania),
		"disk":   requesting(corev1.ResourceEphemeralStorage, "200Gi"),
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.inTree("", "0:5:workers")
				w.start()
				w.deploy("web", 1, "1", option)
				w.await(5*time.Minute, w.running, 1)
				assert.Equal(t, 1, w.bought())
			})
		})
	}
}

func TestTemplatePromisesNoMoreThanTheNodeHas(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{labels: {team: data, node-role.kubernetes.io/worker: ''}, taints: [{key: gpu, effect: NoSchedule}]}")
		p := w.idle()
		info, err := p.group("workers").TemplateNodeInfo(w.ctx)
		require.NoError(t, err)
		time.Sleep(time.Second)
		require.NoError(t, p.group("workers").IncreaseSize(w.ctx, 1))
		time.Sleep(3 * time.Minute)

		template, node := info.Node(), w.kube.Nodes()[0]
		assert.Subset(t, node.Labels, template.Labels)
		assert.Equal(t, template.Spec.Taints, taintsOf(node))
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
			promised := template.Status.Allocatable[name]
			assert.Negative(t, promised.Cmp(template.Status.Capacity[name]), name)
			assert.LessOrEqual(t, promised.Cmp(node.Status.Allocatable[name]), 0, name)
		}

		info, err = p.group("workers").TemplateNodeInfo(w.ctx)
		require.NoError(t, err)
		for name, amount := range node.Status.Allocatable {
			assert.True(t, amount.Equal(info.Node().Status.Allocatable[name]), "%s is learned", name)
		}
	})
}

func TestConcurrentDeletesGetTheirOwnResultsAndKeepTheMinimum(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.inTree("", "2:10:workers")
		for range 8 {
			w.existing("workers", nil)
		}
		p := w.idle()
		group, nodes, listings := p.group("workers"), w.kube.Nodes(), w.calls(simulator.ListServers)
		w.fault(simulator.Next(simulator.DeleteServer, 1, simulator.Fault{Status: 400, Message: "locked"}))

		outcomes := map[string]int{}
		for i, err := range deleteEach(group, nodes) {
			alive := slices.ContainsFunc(w.cloud.Live(), func(m simulator.Machine) bool { return m.Hostname == nodes[i].Name })
			assert.Equal(t, alive, err != nil, "node %s: %v", nodes[i].Name, err)
			switch {
			case err == nil:
				outcomes["deleted"]++
			case strings.Contains(err.Error(), "locked"):
				outcomes["refused"]++
			case strings.Contains(err.Error(), "minimum of 2"):
				outcomes["kept"]++
			}
		}
		assert.Equal(t, map[string]int{"deleted": 5, "refused": 1, "kept": 2}, outcomes)
		assert.Equal(t, listings+1, w.calls(simulator.ListServers), "one check for the batch")
		assert.Equal(t, 2, targetSize(t, group))

		w.await(time.Minute, w.nodeCount, 2)
		require.NoError(t, group.ForceDeleteNodes(w.ctx, w.kube.Nodes()[:1]))
		assert.Equal(t, 1, w.live())
	})
}

func TestGroupFollowsTheCoresContract(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.cloud.With(func(s *simulator.State) { s.Quirks.Terminating = time.Minute })
		w.inTree("", "0:10:workers", "0:10:other")
		w.existing("workers", nil)
		w.addNode("foreign", true, func(node *corev1.Node) { node.Labels[pool.Label] = "workers" })
		p := w.idle("--scale-down-utilization-threshold=0.7")
		group, foreign, ours := p.group("workers"), w.kube.Nodes()[0], w.kube.Nodes()[1]

		none, err := p.Provider.NodeGroupForNode(w.ctx, foreign)
		require.NoError(t, err)
		assert.True(t, none == nil, "a label proves nothing, and the nil is a literal one") //nolint:testifylint // Nil would accept a nil pointer.
		_, err = p.Provider.HasInstance(w.ctx, foreign)
		assert.True(t, err == cloudprovider.ErrNotImplemented) //nolint:errorlint,testifylint // The core compares by equality.
		require.Error(t, group.DeleteNodes(w.ctx, []*corev1.Node{ours, foreign}))
		require.Error(t, p.group("other").DeleteNodes(w.ctx, []*corev1.Node{ours}))

		require.NoError(t, group.IncreaseSize(w.ctx, 2))
		assert.Equal(t, 3, targetSize(t, group), "the size rises before any reply")
		require.NoError(t, group.DecreaseTargetSize(w.ctx, -3))
		require.Error(t, group.DecreaseTargetSize(w.ctx, 1))
		require.Error(t, group.IncreaseSize(w.ctx, 0))
		time.Sleep(20 * time.Second)
		assert.Equal(t, 3, w.live())

		instances, err := group.Nodes(w.ctx)
		require.NoError(t, err)
		states := map[cloudprovider.InstanceState]int{}
		for _, instance := range instances {
			states[instance.Status.State]++
			standIn := clusterstate.FakeNode(instance, cloudprovider.FakeNodeUnregistered)
			found, err := p.Provider.NodeGroupForNode(w.ctx, standIn)
			require.NoError(t, err)
			assert.Same(t, group, found)
			require.Error(t, group.DeleteNodes(w.ctx, []*corev1.Node{standIn}), "the core cannot delete without a drain")
		}
		assert.Equal(t, map[cloudprovider.InstanceState]int{cloudprovider.InstanceRunning: 1, cloudprovider.InstanceCreating: 2}, states)

		require.NoError(t, group.DeleteNodes(w.ctx, []*corev1.Node{ours}))
		exists, err := p.Provider.HasInstance(w.ctx, ours)
		require.NoError(t, err)
		assert.False(t, exists)
		assert.Equal(t, 2, targetSize(t, group))
		require.NoError(t, group.DeleteNodes(w.ctx, []*corev1.Node{ours}), "a second delete")
		assert.Equal(t, 1, w.calls(simulator.DeleteServer))
		assert.NotNil(t, w.kube.Node(ours.Name), "the Node stays while its server is terminating")

		options, err := group.GetOptions(w.ctx, p.Core.NodeGroupDefaults)
		require.NoError(t, err)
		assert.InDelta(t, 0.7, options.ScaleDownUtilizationThreshold, 0)
		assert.Greater(t, options.MaxNodeProvisionTime, time.Hour)
	})
}

func TestDefaultsYieldToFlags(t *testing.T) {
	fs := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := app.NewFlags(fs, func(string) string { return "" })
	for _, d := range app.Defaults {
		assert.Equal(t, d.Value, fs.Lookup(d.Flag).Value.String(), d.Flag)
	}
	require.NoError(t, fs.Parse([]string{"--max-node-provision-time=7m", "--expander=pric", "--cloud-provider=aws", "--priority-config-map-name=mine"}))
	options, err := flags.ReadForLoop()
	assert.Equal(t, 7*time.Minute, options.FleetConfig().Times.Provision)
	assert.False(t, options.Provider.OwnExpander)
	for _, mistake := range []string{"CHERRY_API_KEY", "CHERRY_PROJECT_ID", "--cluster-name", "no pools", `did you mean "price"`, "--cloud-provider", "needs --expander=priority"} {
		assert.ErrorContains(t, err, mistake)
	}
}

func TestIdleFleetCostsFewRequests(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		var nodes []string
		for _, name := range strings.Split("abcdefghij", "") {
			nodes = append(nodes, "9:20:"+name)
			for range 9 {
				w.existing(name, nil)
			}
		}
		w.inTree("", nodes...)
		w.start()
		time.Sleep(time.Minute)
		before := w.calls("")
		time.Sleep(10 * time.Minute)
		assert.LessOrEqual(t, w.calls("")-before, 30)
	})
}

// settled lets each loop's deletes finish, since the core's test assumes that they take no time.
type settled struct {
	core.Autoscaler
}

func (s settled) RunOnce(ctx context.Context, now time.Time) caerrors.AutoscalerError {
	defer time.Sleep(time.Second)
	return s.Autoscaler.RunOnce(ctx, now)
}

func TestCoreScaleUpWithDeletedNodes(t *testing.T) {
	t.Parallel()
	clusterstateregistry.RunTestClusterStateRegistryScaleUpWithDeletedNodes(t, func(t *testing.T, ctx context.Context,
		args clusterstateregistry.TestClusterStateRegistryScaleUpWithDeletedNodesSetupArgs,
	) (core.Autoscaler, cloudprovider.NodeGroup, *fakek8s.Kubernetes) {
		w, end := newWorld(t)
		context.AfterFunc(ctx, end)
		var wanted config.AutoscalingOptions
		args.OptsOverride(&wanted)
		w.cloud.With(func(s *simulator.State) {
			// A Node goes at the first listing after its server does, and listings are 10 s apart.
			s.Timing, s.Quirks.Terminating, s.Plan(simulator.VDS).Deploy = simulator.Timing{}, args.NodeGarbageCollectionDelay-7*time.Second, args.NodeRegistrationDelay-2*time.Second
		})
		w.inTree("", "0:20:workers")
		p := w.idle(noHold, "--cherry-api-rate=1000", "--node-delete-delay-after-taint=0",
			"--scale-down-unneeded-time="+wanted.NodeGroupDefaults.ScaleDownUnneededTime.String(),
			"--max-node-provision-time="+wanted.NodeGroupDefaults.MaxNodeProvisionTime.String())
		require.NoError(t, p.group("workers").IncreaseSize(ctx, args.NodeCount))
		time.Sleep(time.Second)
		// The core's test places its pods itself.
		w.mu.Lock()
		w.noScheduler = true
		w.mu.Unlock()
		synctest.Wait()
		return settled{p.Core}, p.group("workers"), fakek8s.NewKubernetes(w.admin, nil)
	})
}
