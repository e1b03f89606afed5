package ledger

import (
	"errors"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

const namespace, recordName = "kube-system", "orders"

// newCluster adds what the fake client lacks: a write from an outdated version is a conflict.
func newCluster() *fake.Clientset {
	kube, version := fake.NewClientset(), 0
	write := func(action clienttesting.Action) (bool, runtime.Object, error) {
		next := action.(clienttesting.CreateAction).GetObject().(*corev1.ConfigMap)
		stored, err := kube.Tracker().Get(action.GetResource(), namespace, recordName)
		if err == nil && stored.(*corev1.ConfigMap).ResourceVersion != next.ResourceVersion {
			return true, nil, apierrors.NewConflict(action.GetResource().GroupResource(), recordName, errors.New("outdated"))
		}
		version++
		next.ResourceVersion = strconv.Itoa(version)
		return false, nil, nil
	}
	kube.PrependReactor("create", "configmaps", write)
	kube.PrependReactor("update", "configmaps", write)
	return kube
}

type leader struct {
	*Store
	record *Record
}

func elect(t *testing.T, kube *fake.Clientset) leader {
	t.Helper()
	store := NewStore(kube, namespace, recordName)
	record, err := store.TakeOver(t.Context(), "prod", 12)
	require.NoError(t, err)
	return leader{store, record}
}

func (l leader) order(t *testing.T, id string) error {
	t.Helper()
	l.record.Open(&Order{ID: id})
	data, err := l.record.Encode()
	require.NoError(t, err)
	return l.Write(t.Context(), data)
}

func storedOrders(t *testing.T, kube *fake.Clientset) (ids []string) {
	t.Helper()
	record, err := NewStore(kube, namespace, recordName).Read(t.Context())
	require.NoError(t, err)
	for id := range record.Orders {
		ids = append(ids, id)
	}
	return ids
}

func deleteRecord(t *testing.T, kube *fake.Clientset) {
	t.Helper()
	require.NoError(t, kube.CoreV1().ConfigMaps(namespace).Delete(t.Context(), recordName, metav1.DeleteOptions{}))
}

func TestASecondLeaderStopsTheFirst(t *testing.T) {
	kube := newCluster()
	first := elect(t, kube)
	require.NoError(t, first.order(t, "before"))
	second := elect(t, kube)
	assert.Greater(t, second.record.Epoch, first.record.Epoch)

	_, err := first.Check(t.Context())
	assert.ErrorIs(t, err, ErrDeposed)
	assert.ErrorIs(t, first.order(t, "late"), ErrDeposed)
	assert.ErrorIs(t, first.order(t, "later"), ErrDeposed)
	require.NoError(t, second.order(t, "after"))
	assert.ElementsMatch(t, []string{"before", "after"}, storedOrders(t, kube))
}

func TestTheFenceHoldsWhenTheRecordIsMadeAnew(t *testing.T) {
	kube := newCluster()
	first := elect(t, kube)
	deleteRecord(t, kube)
	second := elect(t, kube)
	require.Equal(t, first.record.Epoch, second.record.Epoch)
	assert.ErrorIs(t, first.order(t, "late"), ErrDeposed)
	assert.Empty(t, storedOrders(t, kube))
}

func TestALeaderOutlastsHarmlessChanges(t *testing.T) {
	for name, change := range map[string]func(*testing.T, *fake.Clientset){
		"a command reads the record": func(t *testing.T, kube *fake.Clientset) { storedOrders(t, kube) },
		"someone deletes it":         deleteRecord,
		"someone labels it": func(t *testing.T, kube *fake.Clientset) {
			stored, err := kube.CoreV1().ConfigMaps(namespace).Get(t.Context(), recordName, metav1.GetOptions{})
			require.NoError(t, err)
			stored.Labels = map[string]string{"backup": "daily"}
			_, err = kube.CoreV1().ConfigMaps(namespace).Update(t.Context(), stored, metav1.UpdateOptions{})
			require.NoError(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				kube := newCluster()
				only := elect(t, kube)
				require.NoError(t, only.order(t, "before"))
				change(t, kube)
				require.NoError(t, only.order(t, "after"))
				assert.ElementsMatch(t, []string{"before", "after"}, storedOrders(t, kube))
			})
		})
	}
}

func TestAnotherClusterCannotTakeARecordWithOpenOrders(t *testing.T) {
	kube := newCluster()
	first := elect(t, kube)
	require.NoError(t, first.order(t, "open"))
	_, err := NewStore(kube, namespace, recordName).TakeOver(t.Context(), "staging", 12)
	assert.ErrorContains(t, err, `has open orders or deletes for cluster "prod"`)
	assert.NoError(t, first.order(t, "next"))
}

func TestARecordOfALaterFormatIsNotOverwritten(t *testing.T) {
	later := map[string]string{textKey: `{"version": 3}`}
	kube := fake.NewClientset(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: recordName}, Data: later})
	_, err := NewStore(kube, namespace, recordName).TakeOver(t.Context(), "prod", 12)
	assert.ErrorContains(t, err, "later release")
	stored, err := kube.CoreV1().ConfigMaps(namespace).Get(t.Context(), recordName, metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, later, stored.Data)
}
