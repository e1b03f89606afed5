package controller

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"cherry-autoscaler/api/v1alpha1"
)

// recorder is a reconciler that notes the second of each call, and fails the first few.
type recorder struct {
	alwaysOutdated []string
	failures       int
	start          time.Time

	mu       sync.Mutex
	seconds  []float64
	couldLog bool
}

func (r *recorder) outdated() []string { return r.alwaysOutdated }

func (r *recorder) reconcile(ctx context.Context, _ string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seconds = append(r.seconds, time.Since(r.start).Seconds())
	r.couldLog = r.couldLog || klog.FromContext(ctx) != logr.Discard()
	if len(r.seconds) <= r.failures {
		return errors.New("refused")
	}
	return nil
}

func TestWhenObjectsAreReconciled(t *testing.T) {
	for _, tc := range []struct {
		name     string
		outdated []string
		failures int
		object   bool
		duration time.Duration
		want     []float64
	}{
		{name: "never while nothing changes", duration: time.Hour},
		{name: "at each resync while outdated", outdated: []string{"a"}, duration: 5 * time.Second, want: []float64{0, 2, 4}},
		{name: "with a back-off that resyncs respect", outdated: []string{"a"}, failures: 9, duration: 100 * time.Second, want: []float64{0, 5, 15, 35, 65, 95}},
		{name: "on a create and after a delete", object: true, duration: time.Hour, want: []float64{1, 2.25}},
		{name: "until a write succeeds", object: true, failures: 2, duration: time.Hour, want: []float64{1, 2.25, 12.25}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(klog.NewContext(t.Context(), funcr.New(func(_, _ string) {}, funcr.Options{})))
				defer cancel()
				scheme := runtime.NewScheme()
				require.NoError(t, v1alpha1.AddToScheme(scheme))
				objects := fake.NewClientBuilder().WithScheme(scheme).Build()
				informer, err := startInformer(ctx, objects, &v1alpha1.CherryServer{}, func() client.ObjectList { return &v1alpha1.CherryServerList{} })
				require.NoError(t, err)

				r := &recorder{alwaysOutdated: tc.outdated, failures: tc.failures, start: time.Now()}
				done := make(chan error)
				go func() { done <- run(ctx, "test", informer, r) }()
				if tc.object {
					obj := &v1alpha1.CherryServer{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
					time.Sleep(time.Second)
					require.NoError(t, objects.Create(ctx, obj))
					time.Sleep(time.Second)
					require.NoError(t, objects.Delete(ctx, obj))
				}
				time.Sleep(tc.duration)
				cancel()
				require.NoError(t, <-done)
				assert.Equal(t, tc.want, r.seconds)
				assert.False(t, r.couldLog, "client-go would log bodies through the context")
			})
		})
	}
}
