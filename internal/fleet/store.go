package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
)

const recordKey = "record.json"

// ErrDeposed means that another process has taken over the record.
var ErrDeposed = errors.New("another autoscaler has taken over the order record")

// store keeps the record in one ConfigMap, by compare-and-swap.
type store struct {
	client          typedcorev1.ConfigMapInterface
	namespace, name string
	// turn admits one writer at a time. Unlike a mutex, waiting for it can be cancelled.
	turn chan struct{}
	// last is the object as last read or written; nil if there was none.
	last   *corev1.ConfigMap
	epoch  int64
	holder string
	// confirmed is when the last successful write began.
	confirmed atomic.Pointer[time.Time]
}

func newStore(kube kubernetes.Interface, namespace, name string) *store {
	return &store{client: kube.CoreV1().ConfigMaps(namespace), namespace: namespace, name: name, turn: make(chan struct{}, 1)}
}

// Identity is what an autoscaler recorded of its configuration.
type Identity struct {
	Cluster string
	Project int
	Pools   []string
}

// RecordedIdentity returns the zero value where there is no record.
func RecordedIdentity(ctx context.Context, kube kubernetes.Interface, namespace, name string) (Identity, error) {
	rec, err := newStore(kube, namespace, name).peek(ctx)
	return Identity{rec.Cluster, rec.Project, rec.Pools}, err
}

func (s *store) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("order record %s/%s: %w", s.namespace, s.name, err)
}

func (s *store) fetch(ctx context.Context) (string, error) {
	found, err := s.client.Get(ctx, s.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		s.last = nil
		return "", nil
	}
	if err != nil {
		return "", err
	}
	s.last = found
	return found.Data[recordKey], nil
}

func (s *store) peek(ctx context.Context) (record, error) {
	ctx, cancel := context.WithTimeout(ctx, kubeTimeout)
	defer cancel()
	text, err := s.fetch(ctx)
	if err != nil {
		return record{}, s.wrap(err)
	}
	rec, err := decodeRecord(text)
	return rec, s.wrap(err)
}

// takeOver raises the epoch. From then on, every write by an earlier leader fails.
func (s *store) takeOver(ctx context.Context, cluster string, project int) (rec record, err error) {
	s.holder = rand.Text()
	err = retry.OnError(retry.DefaultRetry, isRace, func() error {
		if rec, err = s.peek(ctx); err != nil {
			return err
		}
		epoch := rec.Epoch + 1
		if rec.Cluster != cluster || rec.Project != project {
			if len(rec.Orders)+len(rec.Releases) > 0 {
				return s.wrap(fmt.Errorf("has open orders or deletes for cluster %q in project %d; let them end first, or choose another --order-record-name", rec.Cluster, rec.Project))
			}
			rec = newRecord()
		}
		rec.Epoch, rec.Holder, rec.Cluster, rec.Project, s.epoch = epoch, s.holder, cluster, project, epoch
		data, err := rec.encode()
		if err != nil {
			return err
		}
		return s.wrap(s.swap(ctx, data))
	})
	return rec, err
}

// write stores what encode returns. It is asked only once the turn has come, so that no write undoes a newer one.
func (s *store) write(ctx context.Context, encode func() ([]byte, error)) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return s.wrap(ctx.Err())
	}
	data, err := encode()
	if err != nil {
		return s.wrap(err)
	}
	return s.wrap(retry.OnError(retry.DefaultRetry, isRace, func() error {
		err := s.swap(ctx, data)
		if isRace(err) {
			if fenced := s.checkFence(ctx); fenced != nil {
				return fenced
			}
		}
		return err
	}))
}

// watchFence lets a leader that has nothing to write find out that it was deposed, or that the record was deleted.
func (s *store) watchFence(ctx context.Context) (missing bool, err error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		err := s.checkFence(ctx)
		return s.last == nil, s.wrap(err)
	default:
		return false, nil // The write under way will tell.
	}
}

// checkFence tells a new leader from a harmless cause: an added label, or a write of ours whose reply was lost.
func (s *store) checkFence(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, kubeTimeout)
	defer cancel()
	ours := s.last
	text, err := s.fetch(ctx)
	if err != nil {
		return err
	}
	if theirs, _ := decodeRecord(text); theirs.Epoch > s.epoch || (theirs.Holder != "" && theirs.Holder != s.holder) {
		s.last = ours // So that every later write fails too.
		return ErrDeposed
	}
	return nil
}

func (s *store) swap(ctx context.Context, data []byte) (err error) {
	ctx, cancel := context.WithTimeout(ctx, kubeTimeout)
	defer cancel()
	began := time.Now()
	next := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: s.name},
		Data:       map[string]string{recordKey: string(data)},
	}
	if s.last == nil {
		next, err = s.client.Create(ctx, next, metav1.CreateOptions{})
	} else {
		next.ObjectMeta = s.last.ObjectMeta
		next, err = s.client.Update(ctx, next, metav1.UpdateOptions{})
	}
	if err == nil {
		s.last = next
		s.confirmed.Store(&began)
	}
	return err
}

func isRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}
