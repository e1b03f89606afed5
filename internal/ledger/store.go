package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
)

// callTimeout bounds one call to the API server.
const callTimeout = 15 * time.Second

// ErrDeposed means that another process has taken over the record.
var ErrDeposed = errors.New("another autoscaler has taken over the order record")

// Store keeps the record in one ConfigMap. Every write is a compare-and-swap, which is the fence:
// once a new leader has written, no write of an earlier one succeeds. Calls must not overlap.
type Store struct {
	client          typedcorev1.ConfigMapInterface
	namespace, name string
	// last is the object as last read or written. It is nil if there was none.
	last   *corev1.ConfigMap
	epoch  int64
	holder string
}

// NewStore sends no request.
func NewStore(kube kubernetes.Interface, namespace, name string) *Store {
	return &Store{client: kube.CoreV1().ConfigMaps(namespace), namespace: namespace, name: name}
}

// Read returns the stored record, or an empty one. It deposes nobody.
func (s *Store) Read(ctx context.Context) (*Record, error) {
	text, err := s.fetch(ctx)
	if err != nil {
		return nil, s.wrap(err)
	}
	record, err := Decode(text)
	return record, s.wrap(err)
}

// TakeOver raises the epoch. From then on, every write by an earlier leader fails.
func (s *Store) TakeOver(ctx context.Context, cluster string, project int) (record *Record, err error) {
	s.holder = rand.Text()
	err = retry.OnError(retry.DefaultRetry, isRace, func() error {
		record, err = s.tryTakeOver(ctx, cluster, project)
		return err
	})
	return record, err
}

func (s *Store) tryTakeOver(ctx context.Context, cluster string, project int) (*Record, error) {
	record, err := s.Read(ctx)
	if err != nil {
		return nil, err
	}
	s.epoch = record.Epoch + 1
	if record.Cluster != cluster || record.Project != project {
		if record.InFlight() {
			return nil, s.wrap(fmt.Errorf("has open orders or deletes for cluster %q in project %d; let them end first, or choose another --order-record-name",
				record.Cluster, record.Project))
		}
		record = New()
	}
	record.Epoch = s.epoch
	record.Holder = s.holder
	record.Cluster = cluster
	record.Project = project
	data, err := record.Encode()
	if err != nil {
		return nil, err
	}
	return record, s.wrap(s.swap(ctx, data))
}

// Write stores an encoded record. Success proves that no other leader has taken over.
func (s *Store) Write(ctx context.Context, data []byte) error {
	return s.wrap(retry.OnError(retry.DefaultRetry, isRace, func() error {
		err := s.swap(ctx, data)
		if !isRace(err) {
			return err
		}
		// A lost race may be harmless: someone added a label, or the reply to our last write was lost.
		if fenced := s.checkFence(ctx); fenced != nil {
			return fenced
		}
		return err
	}))
}

// Check lets a leader that has nothing to write find out that it was deposed, or that the record was deleted.
func (s *Store) Check(ctx context.Context) (missing bool, err error) {
	err = s.checkFence(ctx)
	return s.last == nil, s.wrap(err)
}

func (s *Store) checkFence(ctx context.Context) error {
	ours := s.last
	text, err := s.fetch(ctx)
	if err != nil {
		return err
	}
	theirs, _ := Decode(text) // A record that cannot be used still says whose it is.
	if theirs.Epoch > s.epoch || (theirs.Holder != "" && theirs.Holder != s.holder) {
		s.last = ours // The outdated version makes every later write fail too.
		return ErrDeposed
	}
	return nil
}

func (s *Store) fetch(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	found, err := s.client.Get(ctx, s.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		s.last = nil
		return "", nil
	}
	if err != nil {
		return "", err
	}
	s.last = found
	return unpack(found)
}

func (s *Store) swap(ctx context.Context, data []byte) (err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	next := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: s.name}}
	if err := pack(data, next); err != nil {
		return err
	}
	if s.last == nil {
		next, err = s.client.Create(ctx, next, metav1.CreateOptions{})
	} else {
		next.ObjectMeta = s.last.ObjectMeta
		next, err = s.client.Update(ctx, next, metav1.UpdateOptions{})
	}
	if err == nil {
		s.last = next
	}
	return err
}

func (s *Store) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("order record %s/%s: %w", s.namespace, s.name, err)
}

func isRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}
