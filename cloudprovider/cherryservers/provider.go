// Package cherryservers adapts the fleet to the autoscaler core: its CloudProvider and NodeGroup,
// and the hooks that keep the core from buying twice or draining the wrong node.
// Every read is answered from the fleet's current view.
package cherryservers

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/record"

	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/gpu"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/settings"
	"cherry-autoscaler/internal/stock"
)

// Options are the choices that flags make for the provider.
type Options struct {
	// DryRun reports each decision in place of carrying it out.
	DryRun bool
	// UnneededTimeWithoutHold replaces the default for pools that have no hold to keep idle servers around.
	UnneededTimeWithoutHold time.Duration
	// OwnExpander is false when the user chose an expander.
	OwnExpander bool
	// PriorityTable names the priority expander's ConfigMap. It is empty for the core's own name.
	PriorityTable string
	// FillCloudConfigPools buys servers for the minimum of those pools too, and not only of pool objects.
	FillCloudConfigPools bool
}

// Provider implements cloudprovider.CloudProvider.
type Provider struct {
	fleet *fleet.Manager
	// recorder is for events on pods.
	recorder record.EventRecorder
	opts     Options
	limiter  *cloudprovider.ResourceLimiter
	deletes  batcher
	// groups changes only in Refresh, since the core expects one set of groups for a whole loop.
	groups atomic.Pointer[groupSet]
	// ownScaleUp is set while the core runs a scale-up that the provider has asked for.
	ownScaleUp atomic.Pointer[ownScaleUp]
	dryRun     *dryRunReporter
}

type groupSet struct {
	list  []cloudprovider.NodeGroup
	byKey map[offering.GroupKey]*nodeGroup
	byID  map[string]*nodeGroup
	// byNode holds for as long as the view stays the same. The core asks for each node's group ten times in a loop,
	// and a pointer is found without a read of the node or of its server.
	view   *capacity.View
	byNode map[*corev1.Node]*nodeGroup
}

// quickly finds the group of a member's node, or returns nil if the view must be asked.
func (set *groupSet) quickly(view *capacity.View, node *corev1.Node) *nodeGroup {
	if set.view != view {
		return nil
	}
	return set.byNode[node]
}

// New returns a provider over a fleet.
func New(manager *fleet.Manager, recorder record.EventRecorder, opts Options) *Provider {
	p := &Provider{
		fleet: manager, recorder: recorder, opts: opts, limiter: cloudprovider.NewResourceLimiter(nil, nil), deletes: batcher{release: manager.Release},
	}
	if opts.DryRun {
		p.dryRun = newDryRunReporter(p)
	}
	p.groups.Store(&groupSet{})
	p.syncGroups()
	return p
}

// Name implements cloudprovider.CloudProvider.
func (p *Provider) Name() string { return settings.ProviderName }

// Refresh fixes the groups for one loop. It never fails: the fleet rides out an outage on its last inventory.
func (p *Provider) Refresh(ctx context.Context) error {
	if slices.ContainsFunc(p.fleet.View().Pools, func(pl *capacity.Pool) bool {
		return pl.Members < pl.Minimum && !pl.Paused && p.fills(pl)
	}) {
		p.fleet.RefreshStock(ctx, time.Now().Add(-stock.WaitingAge))
	}
	p.syncGroups()
	return nil
}

// fills reports whether servers are bought for a pool's minimum. As in the in-tree provider, a cloud-config pool is not
// filled unasked. Its silent servers are replaced all the same.
func (p *Provider) fills(pl *capacity.Pool) bool {
	return pl.Object != nil || pl.Silent > 0 || p.opts.FillCloudConfigPools
}

// syncGroups keeps the pointer of each group that stays, because the core uses groups as map keys.
func (p *Provider) syncGroups() {
	old, view := p.groups.Load(), p.fleet.View()
	if old.view == view {
		return
	}
	next := &groupSet{
		byKey: map[offering.GroupKey]*nodeGroup{}, byID: map[string]*nodeGroup{}, view: view, byNode: make(map[*corev1.Node]*nodeGroup, len(view.Servers)),
	}
	for _, pl := range view.Pools {
		for _, state := range pl.Groups {
			key := state.GroupKey()
			g := old.byKey[key]
			if g == nil || g.id != state.ID {
				g = &nodeGroup{provider: p, id: state.ID, key: key}
			}
			g.atRefresh.Store(state)
			next.list = append(next.list, g)
			next.byKey[key] = g
			next.byID[g.id] = g
			for _, s := range state.Members {
				next.byNode[s.Node] = g
			}
		}
	}
	p.groups.Store(next)
}

// NodeGroups implements cloudprovider.CloudProvider.
func (p *Provider) NodeGroups(context.Context) []cloudprovider.NodeGroup {
	return slices.Clone(p.groups.Load().list)
}

// NodeGroupForNode returns nil for a foreign node, and for one of ours that the core must leave alone.
// That includes a node whose server is leaving, which a restart would otherwise uncordon.
func (p *Provider) NodeGroupForNode(_ context.Context, node *corev1.Node) (cloudprovider.NodeGroup, error) {
	view, groups := p.fleet.View(), p.groups.Load()
	if g := groups.quickly(view, node); g != nil {
		return g, nil
	}
	s := view.ServerOf(node)
	// A stand-in for a failed server must resolve, or the core could not clear it.
	if s == nil || (s.Group == nil && (!s.Phase.Leaving() || !isStandIn(node))) {
		return nil, nil //nolint:nilnil // The core's way of saying "not ours".
	}
	if g := groups.byKey[offering.GroupKey{Pool: s.Pool, Key: s.Key}]; g != nil {
		return g, nil
	}
	return nil, nil //nolint:nilnil // As above.
}

// isStandIn reports a node that the core made up for an instance that has none.
func isStandIn(node *corev1.Node) bool {
	return node.Name == node.Spec.ProviderID
}

// HasInstance turns false at the moment a server stops counting towards its group.
// It is false too for any unready node in no group. The core then leaves that node out of the count that halts all scaling.
func (p *Provider) HasInstance(_ context.Context, node *corev1.Node) (bool, error) {
	view := p.fleet.View()
	if p.groups.Load().quickly(view, node) != nil {
		return true, nil
	}
	s := view.ServerOf(node)
	switch {
	case s != nil && (s.Group != nil || s.Phase.Leaving()):
		return s.Group != nil, nil
	case !isReadyToCore(node):
		return false, nil
	case s == nil:
		return true, errNotImplemented
	}
	return true, nil
}

// isReadyToCore also looks at disk pressure and the network, as the core does.
func isReadyToCore(node *corev1.Node) bool {
	readiness, err := kubeutil.GetNodeReadiness(node)
	return err == nil && readiness.Ready
}

// errNotImplemented is converted to error once, which keeps HasInstance from allocating.
var errNotImplemented error = cloudprovider.ErrNotImplemented

// GetResourceLimiter implements cloudprovider.CloudProvider.
func (p *Provider) GetResourceLimiter(context.Context) (*cloudprovider.ResourceLimiter, error) {
	return p.limiter, nil
}

// GPULabel implements cloudprovider.CloudProvider.
func (p *Provider) GPULabel(context.Context) string { return pool.GPULabel }

// GetAvailableGPUTypes returns the models that pools name.
func (p *Provider) GetAvailableGPUTypes(context.Context) map[string]struct{} {
	models := map[string]struct{}{}
	for _, pl := range p.fleet.View().Pools {
		if pl.GPU != nil {
			models[pl.GPU.Model] = struct{}{}
		}
	}
	return models
}

// GetNodeGpuConfig takes the resource's name from the pool, which knows it before the device plugin starts.
func (p *Provider) GetNodeGpuConfig(ctx context.Context, node *corev1.Node) *cloudprovider.GpuConfig {
	config := gpu.GetNodeGPUFromCloudProvider(ctx, p, node)
	if config == nil {
		return nil
	}
	if pl := p.fleet.View().Pool(node.Labels[pool.Label]); pl != nil && pl.GPU != nil {
		config.ExtendedResourceName = corev1.ResourceName(pl.GPU.Resource)
	}
	return config
}

// GetAvailableMachineTypes is for auto-provisioning, which pools with requirements replace.
func (p *Provider) GetAvailableMachineTypes(context.Context) ([]string, error) {
	return nil, cloudprovider.ErrNotImplemented
}

// NewNodeGroup is for auto-provisioning too.
func (p *Provider) NewNodeGroup(context.Context, string, map[string]string, map[string]string, []corev1.Taint, map[string]resource.Quantity) (cloudprovider.NodeGroup, error) {
	return nil, cloudprovider.ErrNotImplemented
}

// Cleanup has nothing to do: the fleet stops with its context, since the core does not always call this.
func (p *Provider) Cleanup(context.Context) error { return nil }
