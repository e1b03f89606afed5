package simulator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

const leasePeriod = 10 * time.Second

// Kubelets boots machines into Nodes, and runs their pods.
type Kubelets struct {
	Cloud *Cloud
	Kube  kubernetes.Interface
	// Authenticate returns the client with which a node registers, or fails as a join would.
	Authenticate func(ctx context.Context, name string, boot Boot) (kubernetes.Interface, error)
	// Adjust, if set, changes a Node before it registers. By default it has the cloud controller manager's provider id.
	Adjust func(*Machine, *corev1.Node)
	// Leases renews each node's lease, which only a real control plane looks at.
	Leases bool

	running map[int]*kubelet
}

type kubelet struct {
	node    string
	renewed time.Time
}

// Sync makes one round over the machines and the given pods. It returns the names of the nodes whose kubelet is in touch.
func (k *Kubelets) Sync(ctx context.Context, pods []*corev1.Pod) (map[string]bool, error) {
	inTouch, booted := k.survey()
	var errs []error
	for i := range booted {
		name, err := k.register(ctx, &booted[i])
		errs = append(errs, err)
		if err == nil {
			k.running[booted[i].ID] = &kubelet{node: name}
			inTouch[name] = true
		}
	}
	for _, running := range k.running {
		if k.Leases && inTouch[running.node] && time.Since(running.renewed) > leasePeriod {
			running.renewed = time.Now()
			errs = append(errs, k.renew(ctx, running.node))
		}
	}
	for _, pod := range pods {
		if inTouch[pod.Spec.NodeName] {
			errs = append(errs, k.run(ctx, pod))
		}
	}
	return inTouch, errors.Join(errs...)
}

// survey drops the kubelets of deleted machines. It returns the nodes that are in touch, and the machines that are about to register.
func (k *Kubelets) survey() (inTouch map[string]bool, booted []Machine) {
	inTouch = map[string]bool{}
	running := map[int]*kubelet{}
	k.Cloud.With(func(s *State) {
		for _, m := range s.Live() {
			own := k.running[m.ID]
			switch {
			case own != nil:
				running[m.ID] = own
				inTouch[own.node] = inTouch[own.node] || !m.Silent()
			case (m.Fate == Joins || m.Fate == JoinsNotReady) && !m.Silent() && !time.Now().Before(m.Booted.Add(-s.Quirks.EarlyBoot)):
				booted = append(booted, *m)
			}
		}
	})
	k.running = running
	return inTouch, booted
}

// NodeOf returns the name under which a machine has registered, or "". It must not run beside Sync.
func (k *Kubelets) NodeOf(id int) string {
	if running := k.running[id]; running != nil {
		return running.node
	}
	return ""
}

func (k *Kubelets) register(ctx context.Context, m *Machine) (string, error) {
	boot := ReadUserData(m.UserData)
	node := NewNode(m, boot)
	if k.Adjust != nil {
		k.Adjust(m, node)
	}
	own, err := k.Authenticate(ctx, node.Name, boot)
	if err != nil {
		return "", fmt.Errorf("join %s: %w", node.Name, err)
	}
	if _, err := own.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return "", fmt.Errorf("register %s: %w", node.Name, err)
	}
	_, err = own.StorageV1().CSINodes().Create(ctx, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		err = nil
	}
	return node.Name, err
}

func (k *Kubelets) renew(ctx context.Context, node string) error {
	leases := k.Kube.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	lease, err := leases.Get(ctx, node, metav1.GetOptions{})
	spec := coordinationv1.LeaseSpec{HolderIdentity: &node, LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NowMicro())}
	if apierrors.IsNotFound(err) {
		_, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: spec}, metav1.CreateOptions{})
	} else if err == nil {
		lease.Spec = spec
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return err
}

// SlowStop is a variable of a pod's first container. With it, the pod takes its whole grace period to stop.
const SlowStop = "SIMULATED_SLOW_STOP"

func stopsSlowly(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers[0].Env, func(v corev1.EnvVar) bool { return v.Name == SlowStop })
}

// run starts a pod at once, and stops it at once unless it is slow.
func (k *Kubelets) run(ctx context.Context, pod *corev1.Pod) (err error) {
	pods := k.Kube.CoreV1().Pods(pod.Namespace)
	switch {
	case pod.DeletionTimestamp != nil && stopsSlowly(pod) && time.Now().Before(pod.DeletionTimestamp.Time):
	case pod.DeletionTimestamp != nil:
		err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	case pod.Status.Phase == corev1.PodPending:
		pod = pod.DeepCopy()
		pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, new(metav1.Now())
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()})
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	}
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
