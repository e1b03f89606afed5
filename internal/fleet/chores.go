package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

const (
	// tendGap lets a burst of node events share one round.
	tendGap    = 200 * time.Millisecond
	maxChores  = 16
	coresTaint = "ToBeDeletedByClusterAutoscaler"
)

// releasingTaint keeps pods off a node whose server is to be deleted. Unlike its own, the core never lifts it.
var releasingTaint = corev1.Taint{Key: v1alpha1.Group + "/releasing", Effect: corev1.TaintEffectNoSchedule}

// chore is one write to the cluster. One that fails comes up again in the next round.
type chore func(context.Context) error

// tend follows the fleet, and makes the writes that follow from it.
func (m *Manager) tend(ctx context.Context) {
	for pause(ctx, m.tendPeriod(), m.tendSoon) {
		busy, now := sync.OnceValue(m.workloads), time.Now()
		m.mu.Lock()
		if m.listedAt.IsZero() {
			m.mu.Unlock()
			continue
		}
		m.observe()
		m.follow(now, busy)
		chores := slices.Concat(m.tokenChores(), m.joinChores(), m.leaveChores(busy))
		due := m.dueReleases(now, busy)
		m.report(now)
		m.mu.Unlock()

		if len(due) > 0 {
			m.work.Go(func() { m.carryOut(ctx, due) })
		}
		if err := errors.Join(runChores(ctx, chores), m.saveChanges(ctx)); err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Some changes to the cluster failed, and will be retried")
		}
		pause(ctx, tendGap, nil)
	}
}

// tendPeriod is long when nothing is in flight, since each listing and each node event brings a round anyway.
func (m *Manager) tendPeriod() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unsaved || len(m.rec.Orders)+len(m.rec.Releases)+len(m.rec.Revoke) > 0 {
		return busyPeriod
	}
	return staleAfter
}

// saveChanges writes the record if it has changed, and otherwise only checks that it is still ours.
func (m *Manager) saveChanges(ctx context.Context) error {
	m.mu.Lock()
	unsaved := m.unsaved
	m.mu.Unlock()
	if !unsaved {
		if missing, err := m.store.watchFence(ctx); err != nil || !missing {
			return m.heed(err)
		}
	}
	return m.save(ctx)
}

func runChores(ctx context.Context, chores []chore) error {
	var group errgroup.Group
	group.SetLimit(maxChores)
	for _, do := range chores {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, kubeTimeout)
			defer cancel()
			return do(ctx)
		})
	}
	return group.Wait()
}

func (m *Manager) tokenChores() []chore {
	var chores []chore
	for id := range m.rec.Revoke {
		chores = append(chores, func(ctx context.Context) error {
			if err := m.joiner.Revoke(ctx, id); err != nil {
				return err
			}
			m.mu.Lock()
			defer m.mu.Unlock()
			delete(m.rec.Revoke, id)
			m.unsaved = true
			return nil
		})
	}
	return chores
}

func (m *Manager) joinChores() []chore {
	var chores []chore
	for _, o := range m.rec.Orders {
		s, p := m.servers[o.Server], m.pools[o.Pool]
		if s == nil || p == nil || s.node == nil || m.rec.Releases[s.ID] != nil || m.keptReason(s) != "" {
			continue
		}
		if edit, node := m.dress(s, p), s.node; edit != nil {
			chores = append(chores, func(ctx context.Context) error { return m.editNode(ctx, node, edit) })
		}
	}
	return chores
}

// promised returns the labels that the template of a server's group has.
func promised(s *server, p *pool.Pool) map[string]string {
	return offering.Offering{Key: offering.KeyOf(&s.Server), Hardware: s.Hardware}.Labels(p)
}

// dress returns the edit that gives a new node what its template promised and its user data left out, or nil.
func (m *Manager) dress(s *server, p *poolState) func(*corev1.Node) bool {
	labels := promised(s, p.Pool)
	edit := func(node *corev1.Node) (changed bool) {
		for key, value := range labels {
			if _, ok := node.Labels[key]; !ok {
				metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
				changed = true
			}
		}
		// A taint that the node came with and has lost was lifted on purpose, by a CNI agent for one.
		for _, taint := range p.NodeTaints() {
			if !bootstrap.RegistersTaints(p.Pool) && !pool.HasTaint(node.Spec.Taints, taint) {
				node.Spec.Taints, changed = append(node.Spec.Taints, taint), true
			}
		}
		return changed
	}
	if !edit(s.node.DeepCopy()) {
		return nil
	}
	return edit
}

// strayCordonChores lifts cordons with no recorded reason, which a crash between the two leaves behind.
func (m *Manager) strayCordonChores() []chore {
	var chores []chore
	for id, s := range m.servers {
		if node := s.node; node != nil && s.ours && isCordoned(node) && m.rec.Releases[id] == nil && s.gone.IsZero() {
			chores = append(chores, func(ctx context.Context) error { return m.editNode(ctx, node, uncordon) })
		}
	}
	return chores
}

// leaveChores handles the nodes of servers that are going or gone.
func (m *Manager) leaveChores(busy busyNodes) []chore {
	chores := m.strayCordonChores()
	for id, r := range m.rec.Releases {
		s := m.servers[id]
		if s == nil || s.removing {
			continue
		}
		node, committed := s.node, !s.deleted.IsZero() || s.Stage == cherry.Terminating
		inUse := node != nil && (!s.ours || (r.Kind != reclaimed && len(busy()[node.Name]) > 0))
		switch {
		case !s.gone.IsZero():
			if node != nil && !m.rec.ControlPlane[id] {
				chores = append(chores, func(ctx context.Context) error { return m.deleteNode(ctx, node) })
			}
		case !committed && (inUse || m.keptReason(s) != ""):
			chores = append(chores, func(ctx context.Context) error { return m.spare(ctx, s, node) })
		case node == nil:
		case r.Kind == reclaimed:
			pods := busy()[node.Name]
			chores = append(chores, func(ctx context.Context) error { return m.drain(ctx, node, pods) })
		case s.deleted.IsZero():
			chores = append(chores, func(ctx context.Context) error { return m.editNode(ctx, node, cordon) })
		}
	}
	return chores
}

// spare calls off the delete of a server that has come into use.
func (m *Manager) spare(ctx context.Context, s *server, node *corev1.Node) error {
	m.mu.Lock()
	s.retryAt = time.Now().Add(kubeTimeout) // No delete may start while the taint comes off.
	m.mu.Unlock()
	if node != nil {
		if err := m.editNode(ctx, node, uncordon); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	name := s.pool
	m.inform(name, EventDeleteCanceled, fmt.Sprintf("Server %s stays: it has come into use", s))
	if o := m.rec.Orders[m.ordersByServer()[s.ID]]; o != nil {
		o.Unwanted = false
	}
	delete(m.rec.Releases, s.ID)
	s.refusal, s.tries, s.retryAt = "", 0, time.Time{}
	m.recorded()
	return nil
}

// drain asks each pod to leave. Disruption budgets are honoured, so a refusal is asked again.
func (m *Manager) drain(ctx context.Context, node *corev1.Node, pods []*corev1.Pod) error {
	errs := []error{m.editNode(ctx, node, cordon)}
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		err := m.cfg.Kube.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		})
		if err != nil && !apierrors.IsNotFound(err) {
			errs = append(errs, fmt.Errorf("evict pod %s/%s: %w", pod.Namespace, pod.Name, err))
		}
	}
	return errors.Join(errs...)
}

func (m *Manager) deleteNode(ctx context.Context, node *corev1.Node) error {
	err := m.cfg.Kube.CoreV1().Nodes().Delete(ctx, node.Name, *metav1.NewPreconditionDeleteOptions(string(node.UID)))
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete node %s: %w", node.Name, err)
	}
	return nil
}

// editNode applies an edit, which reports whether it changed anything.
func (m *Manager) editNode(ctx context.Context, cached *corev1.Node, edit func(*corev1.Node) bool) error {
	if !edit(cached.DeepCopy()) {
		return nil
	}
	nodes := m.cfg.Kube.CoreV1().Nodes()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, cached.Name, metav1.GetOptions{})
		if err == nil && node.UID == cached.UID && edit(node) {
			_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("update node %s: %w", cached.Name, err)
	}
	return nil
}

func isCordoned(node *corev1.Node) bool {
	return pool.HasTaint(node.Spec.Taints, releasingTaint)
}

func cordon(node *corev1.Node) bool {
	changed := !node.Spec.Unschedulable
	if node.Spec.Unschedulable = true; !isCordoned(node) {
		node.Spec.Taints, changed = append(node.Spec.Taints, releasingTaint), true
	}
	return changed
}

func uncordon(node *corev1.Node) bool {
	before := len(node.Spec.Taints)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == releasingTaint.Key || t.Key == coresTaint })
	changed := len(node.Spec.Taints) < before
	node.Spec.Unschedulable = node.Spec.Unschedulable && !changed
	return changed
}

// busyNodes gives the workloads, and looks at the pods only if asked.
type busyNodes func() map[string][]*corev1.Pod

// workloads returns, by node name, the pods that a drain would have moved.
func (m *Manager) workloads() map[string][]*corev1.Pod {
	busy := map[string][]*corev1.Pod{}
	for _, pod := range m.cfg.Pods() {
		if pod.Spec.NodeName != "" && m.isWorkload(pod) {
			busy[pod.Spec.NodeName] = append(busy[pod.Spec.NodeName], pod)
		}
	}
	return busy
}

func (m *Manager) isWorkload(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(pod)
	daemon := (owner != nil && owner.Kind == "DaemonSet") || pod.Annotations["cluster-autoscaler.kubernetes.io/daemonset-pod"] == "true"
	finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	// A deletion timestamp is the end of the grace period, until which the pod may still be saving its work.
	stopped := pod.DeletionTimestamp != nil && time.Now().After(pod.DeletionTimestamp.Time)
	expendable := pod.Spec.Priority != nil && int(*pod.Spec.Priority) < m.cfg.ExpendablePriority
	return !mirror && !daemon && !finished && !stopped && !expendable
}
