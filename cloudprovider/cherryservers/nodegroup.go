package cherryservers

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/offering"
)

// coreDeadline keeps the core's own provisioning deadline from ever coming; the fleet enforces the real one.
// Past the core's, as after an outage, a server stops counting as upcoming while it still counts in its group's size,
// and cancels out its own replacement for as long as the core's cache of instances has it.
const coreDeadline = 10 * 365 * 24 * time.Hour

// nodeGroup is one offering of one pool.
type nodeGroup struct {
	provider *Provider
	id       string
	key      offering.GroupKey
	// atRefresh supplies the settings, which stay fixed for a loop. Sizes are always read live.
	atRefresh atomic.Pointer[capacity.Group]
}

var emptyGroup = &capacity.Group{}

func (g *nodeGroup) live() *capacity.Group {
	if state := g.provider.fleet.View().Group(g.key); state != nil {
		return state
	}
	return emptyGroup
}

func (g *nodeGroup) Id() string { return g.id } //nolint:revive // The core's name.

// MinSize is above the size only where the core is meant to buy the difference.
func (g *nodeGroup) MinSize(context.Context) int {
	state := g.live()
	if state.Min > len(state.Members) && !g.provider.fills(state.Pool) {
		return len(state.Members)
	}
	return state.Min
}

// MaxSize follows stock, spend caps and the pool's other groups, so the core plans only what can be bought.
func (g *nodeGroup) MaxSize(context.Context) int {
	state := g.live()
	if g.provider.succession() != nil {
		return len(state.Members) + state.SurgeRoom
	}
	return len(state.Members) + state.Room
}

func (g *nodeGroup) TargetSize(context.Context) (int, error) { return len(g.live().Members), nil }

func (g *nodeGroup) IncreaseSize(ctx context.Context, delta int) error {
	return g.provider.fleet.Order(ctx, g.key, delta)
}

// AtomicIncreaseSize is for ProvisioningRequests, and for the successors of a server.
func (g *nodeGroup) AtomicIncreaseSize(ctx context.Context, delta int) error {
	switch succession := g.provider.succession(); {
	case succession == nil:
		return g.provider.fleet.OrderAll(ctx, g.key, delta)
	case g.provider.opts.DryRun:
		return nil // It takes a replacement as done at once.
	default:
		return g.provider.fleet.OrderSuccessors(ctx, g.key, delta, *succession)
	}
}

// DecreaseTargetSize has nothing to drop: every order that counts may be a real server, and the fleet settles each.
func (g *nodeGroup) DecreaseTargetSize(_ context.Context, delta int) error {
	if delta >= 0 {
		return fmt.Errorf("the decrease must be negative, not %d", delta)
	}
	return nil
}

func (g *nodeGroup) DeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	return g.deleteNodes(ctx, nodes, false)
}

// ForceDeleteNodes passes over the pool's minimum, and no other guard.
func (g *nodeGroup) ForceDeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	return g.deleteNodes(ctx, nodes, true)
}

func (g *nodeGroup) deleteNodes(ctx context.Context, nodes []*corev1.Node, force bool) error {
	view := g.provider.fleet.View()
	var requests []fleet.Request
	var errs []error
	for _, node := range nodes {
		switch s := view.ServerOf(node); {
		case s == nil && isStandIn(node), s != nil && s.Phase.Leaving():
			// Gone, or going.
		case s == nil || s.Pool != g.key.Pool || s.Key != g.key.Key:
			return fmt.Errorf("node %s does not belong to group %s", node.Name, g.id)
		case isStandIn(node):
			// The core would not drain it, and its idea of "unregistered" is a mere mismatch of provider ids.
			errs = append(errs, fmt.Errorf("%s is %s, and is given up only by its own deadline", s.Hostname, s.Phase))
		case drainedTooLate(s, time.Now()):
			errs = append(errs, fmt.Errorf("the drain of %s ran into a new paid hour, for which it stays", node.Name))
		default:
			requests = append(requests, fleet.Request{ID: s.ID, Force: force})
		}
	}
	return errors.Join(append(errs, g.provider.deletes.submit(ctx, requests))...)
}

// Nodes names each instance by the provider id that its node really has, and omits it while that is empty.
func (g *nodeGroup) Nodes(context.Context) ([]cloudprovider.Instance, error) {
	state := g.live()
	instances := make([]cloudprovider.Instance, 0, len(state.Members)+len(state.Leaving))
	for _, s := range state.Members {
		switch {
		case s.Node == nil && s.Phase.Arriving():
			instances = append(instances, cloudprovider.Instance{Id: s.ProviderID, Status: creating})
		case s.Node == nil:
			instances = append(instances, cloudprovider.Instance{Id: s.ProviderID, Status: running})
		case s.Node.Spec.ProviderID != "":
			instances = append(instances, cloudprovider.Instance{Id: s.Node.Spec.ProviderID, Status: running})
		}
	}
	for _, s := range state.Leaving {
		status := deleting
		if s.Phase == lifecycle.PhaseFailed && s.Node == nil {
			status = &cloudprovider.InstanceStatus{State: cloudprovider.InstanceCreating, ErrorInfo: &cloudprovider.InstanceErrorInfo{
				ErrorClass: cloudprovider.OtherErrorClass, ErrorCode: fleet.EventServerFailed, ErrorMessage: s.Reason,
			}}
		}
		instances = append(instances, cloudprovider.Instance{Id: s.ProviderID, Status: status})
	}
	return instances, nil
}

var (
	creating = &cloudprovider.InstanceStatus{State: cloudprovider.InstanceCreating}
	running  = &cloudprovider.InstanceStatus{State: cloudprovider.InstanceRunning}
	deleting = &cloudprovider.InstanceStatus{State: cloudprovider.InstanceDeleting}
)

func (g *nodeGroup) GetOptions(_ context.Context, defaults config.NodeGroupAutoscalingOptions) (*config.NodeGroupAutoscalingOptions, error) {
	return new(g.provider.options(g.atRefresh.Load().Pool.Spec, defaults)), nil
}

func (p *Provider) options(pl *capacity.Spec, o config.NodeGroupAutoscalingOptions) config.NodeGroupAutoscalingOptions {
	if !pl.Hold {
		o.ScaleDownUnneededTime = max(o.ScaleDownUnneededTime, p.opts.UnneededTimeWithoutHold)
	}
	set := &pl.Options
	o.ScaleDownUnneededTime = ptr.Deref(set.ScaleDownUnneededTime, o.ScaleDownUnneededTime)
	o.ScaleDownUnreadyTime = ptr.Deref(set.ScaleDownUnreadyTime, o.ScaleDownUnreadyTime)
	o.ScaleDownUtilizationThreshold = ptr.Deref(set.ScaleDownUtilizationThreshold, o.ScaleDownUtilizationThreshold)
	o.ScaleDownGpuUtilizationThreshold = ptr.Deref(set.ScaleDownGPUUtilizationThreshold, o.ScaleDownGpuUtilizationThreshold)
	o.MaxNodeStartupTime = ptr.Deref(set.MaxNodeStartupTime, o.MaxNodeStartupTime)
	o.IgnoreDaemonSetsUtilization = ptr.Deref(set.IgnoreDaemonSetsUtilization, o.IgnoreDaemonSetsUtilization)
	o.MaxNodeProvisionTime = coreDeadline
	return o
}

func (g *nodeGroup) Debug(context.Context) string {
	state := g.live()
	return fmt.Sprintf("%s (size %d, room for %d: %s)", g.id, len(state.Members), state.Room, state.Limit.Message)
}

func (g *nodeGroup) Exist(context.Context) bool           { return true }
func (g *nodeGroup) Autoprovisioned(context.Context) bool { return false }
func (g *nodeGroup) Delete(context.Context) error         { return cloudprovider.ErrNotImplemented }

func (g *nodeGroup) Create(context.Context) (cloudprovider.NodeGroup, error) {
	return nil, cloudprovider.ErrAlreadyExist
}
