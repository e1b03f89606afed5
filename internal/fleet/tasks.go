package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodeops"
	"cherry-autoscaler/internal/steering"
)

// task is a call that a round makes once it has let go of the lock. What it needs of a machine, it takes beforehand.
type task func(context.Context) error

func (r reconciler) addMetadata(m lifecycle.Machine) task {
	node, order, edit := m.Node, m.Order, missingMetadata(m)
	return func(ctx context.Context) error {
		if err := r.m.nodeOps.Edit(ctx, node, edit); err != nil {
			return err
		}
		r.m.update(func(s *state) {
			order.Labeled = node.UID
			s.record.Touch()
			s.wake.reconcile = true
		})
		return nil
	}
}

func (r reconciler) liftGate(m lifecycle.Machine, steered capacity.Steering) task {
	nodes := m.Suspects
	if m.Node != nil {
		nodes = []*corev1.Node{m.Node}
	}
	steer := m.Node != nil && m.Ours && steered.Mode == v1alpha1.SteeringMild
	return func(ctx context.Context) error {
		// A node that opened with no steering taints would draw all replicas at once.
		if steer {
			_ = r.m.nodeOps.Edit(ctx, nodes[0], nodeops.Steer(steering.MildBase, r.m.cfg.Cluster)) // It must open all the same.
		}
		var errs []error
		for _, node := range nodes {
			errs = append(errs, r.m.nodeOps.Edit(ctx, node, nodeops.LiftGate))
		}
		return errors.Join(errs...)
	}
}

// podsOf leaves out the pods of other Nodes that only might be the server's. They are not ours to evict.
func podsOf(node *corev1.Node, use lifecycle.Usage) []*corev1.Pod {
	return slices.DeleteFunc(use.Pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != node.Name })
}

// cancelRelease calls off the delete of a server whose release has lost its reason.
// The cordon goes first, so that a crash between the two cannot leave it on a server that is no longer ours.
func (r reconciler) cancelRelease(m lifecycle.Machine, env lifecycle.Env) task {
	reason := "it is not being taken back after all"
	if objection := lifecycle.CheckDelete(m, env); objection != nil {
		reason = objection.Error()
	}
	server, node := m.Server, m.Node
	server.Delete.RetryAt = time.Now().Add(kubeTimeout) // No delete may start while the cordon comes off.
	return func(ctx context.Context) error {
		if node != nil {
			if err := r.m.nodeOps.Edit(ctx, node, nodeops.Uncordon); err != nil {
				return err
			}
		}
		r.m.update(func(s *state) {
			s.events.emit(aboutServer(server).normal(EventDeleteCanceled, fmt.Sprintf("Server %s stays: %s", server, reason)))
			s.record.CancelRelease(server.ID)
			s.retries.Reset(server.ProviderID)
			server.Delete = inventory.Delete{}
			s.wake.reconcile = true
		})
		return nil
	}
}

func (r reconciler) revokeToken(id string) task {
	return func(ctx context.Context) error {
		// In a dry run the token was never made, or is a live autoscaler's.
		if !r.m.cfg.DryRun {
			if err := r.m.joiner.Revoke(ctx, id); err != nil {
				return err
			}
		}
		r.m.read(func(s *state) {
			delete(s.record.Revoke, id)
			s.record.Touch()
		})
		return nil
	}
}
