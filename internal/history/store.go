package history

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
)

const (
	key = "history.json.gz"
	// timeout bounds one read or write.
	timeout = 15 * time.Second
)

// Store keeps a history in one ConfigMap. It needs no fence: a save by a deposed leader is only an older history,
// from which the costs catch up.
type Store struct {
	client          typedcorev1.ConfigMapInterface
	namespace, name string
}

// NewStore sends no request.
func NewStore(kube kubernetes.Interface, namespace, name string) *Store {
	return &Store{client: kube.CoreV1().ConfigMaps(namespace), namespace: namespace, name: name}
}

// Read returns the stored history, or an empty one if there is none.
func (s *Store) Read(ctx context.Context) (*History, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	found, err := s.client.Get(ctx, s.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return New(), nil
	}
	if err != nil {
		return nil, s.wrap(err)
	}
	packed, stored := found.BinaryData[key]
	if !stored {
		return New(), nil
	}
	h, err := unpack(packed)
	return h, s.wrap(err)
}

// Write stores what History.Encode returned, in place of whatever is there.
func (s *Store) Write(ctx context.Context, data []byte) error {
	packed, dropped, err := pack(data)
	if err != nil {
		return s.wrap(err)
	}
	if dropped > 0 {
		klog.FromContext(ctx).Info("The history is too large, so some pools' demand is not saved", "pools", dropped)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return s.wrap(retry.OnError(retry.DefaultRetry, lostRace, func() error { return s.put(ctx, packed) }))
}

func (s *Store) put(ctx context.Context, packed []byte) error {
	content := map[string][]byte{key: packed}
	found, err := s.client.Get(ctx, s.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		fresh := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: s.name}, BinaryData: content}
		_, err = s.client.Create(ctx, fresh, metav1.CreateOptions{})
		return err
	}
	if err != nil {
		return err
	}
	found.BinaryData = content
	_, err = s.client.Update(ctx, found, metav1.UpdateOptions{})
	return err
}

func (s *Store) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("history %s/%s: %w", s.namespace, s.name, err)
}
