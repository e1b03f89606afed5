// Package scenario runs the whole product on fake time: the real core, loop, provider and client,
// against the simulated Cherry API and a fake cluster.
package scenario

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	kubetesting "k8s.io/client-go/testing"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	clientfake "sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/simulator"
)

const (
	clusterName = "test"
	staticToken = "abcdef.0123456789abcdef"
	// outsider is an annotation on nodes that no simulated machine keeps alive.
	outsider    = "outsider"
	safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	noHold      = "--paid-hour-hold=false"
)

var logs = flag.Bool("logs", false, "Show the autoscaler's log.")

func TestMain(m *testing.M) {
	if flag.Parse(); !*logs {
		klog.SetLogger(logr.Discard())
	}
	ctrllog.SetLogger(logr.Discard())
	watch.DefaultChanSize = 2000 // The fake panics when a watch falls this far behind.
	// Its rate limiter compares the real clock with the fake one, and would sleep for years.
	utilruntime.ErrorHandlers = nil
	os.Exit(m.Run())
}

// world is a cluster and a Cherry project. In every scenario, it fails the test if a server is wrongly destroyed.
type world struct {
	t       testing.TB
	ctx     context.Context //nolint:containedctx // The scenario's lifetime.
	cloud   *simulator.Cloud
	kube    *apiServer
	admin   *fake.Clientset
	objects client.WithWatch
	env     map[string]string
	// flags go to every start.
	flags []string
	// objectWrites counts writes to our CRDs.
	objectWrites atomic.Int64
	// nodeNames maps a machine's id to its node's name.
	nodeNames sync.Map
	machines  *machines
	// gate, if set, can fail any of the autoscaler's calls to Kubernetes.
	gate atomic.Pointer[func(action kubetesting.Action, done bool) error]
	// mirror turns CherryServers on, and tick is the longest wait between two steps. Set them before the first start.
	mirror bool
	tick   time.Duration
	// packed makes the scheduler prefer the most allocated node.
	packed bool

	mu       sync.Mutex
	kubelets simulator.Kubelets
	adjust   func(*simulator.Machine, *corev1.Node)
	onStep   func()
	// veto, if set, lets the scheduler refuse a node for a reason that the autoscaler cannot see.
	veto func(*corev1.Pod, *corev1.Node) bool
	// frozen stops every controller, and noScheduler the scheduler alone.
	frozen, noScheduler bool
	workloads           map[string]*workload
	silent              map[string]time.Time
	processes           []*process
	controlOnce         sync.Once
}

// scenario runs a test in a world of its own, on fake time.
func scenario(t *testing.T, run func(t *testing.T, w *world)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { inWorld(t, run) })
}

func inWorld(t *testing.T, run func(t *testing.T, w *world)) {
	w, end := newWorld(t)
	defer time.Sleep(15 * time.Minute) // The core's drains and timers run out.
	defer end()
	run(t, w)
}

func newWorld(t testing.TB) (*world, func()) {
	ctx, cancel := context.WithCancel(context.Background())
	w := &world{
		t: t, ctx: ctx, cloud: simulator.NewCloud(), kube: newAPIServer(), tick: 2 * time.Second, workloads: map[string]*workload{},
		env:   map[string]string{"CHERRY_API_KEY": simulator.Key, "CHERRY_PROJECT_ID": strconv.Itoa(simulator.Project), "CHERRY_API_URL": "http://127.0.0.1/v1/"},
		flags: []string{"--cluster-name=" + clusterName, "--write-status-configmap=false"},
	}
	w.admin = w.kube.client(nil)
	w.objects = w.newObjectClient()
	w.machines = newMachines(w)
	w.kubelets = simulator.Kubelets{Cloud: w.cloud, Kube: w.admin, Authenticate: w.authenticate, Adjust: func(m *simulator.Machine, node *corev1.Node) {
		if w.adjust != nil {
			w.adjust(m, node)
		}
		w.nodeNames.Store(m.ID, node.Name)
	}}
	w.cloud.With(func(s *simulator.State) {
		s.Timing = simulator.Measured
		s.Quirks.Slim = true
		s.OnDelete = w.machines.checkDelete
	})
	w.publishClusterInfo()
	return w, func() {
		cancel()
		for _, p := range w.processes {
			<-p.done
		}
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	require.NoError(w.t, err)
}

func (w *world) newObjectClient() client.WithWatch {
	scheme := runtime.NewScheme()
	w.must(v1alpha1.AddToScheme(scheme))
	tracker := kubetesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder())
	count := func(err error) error {
		w.objectWrites.Add(1)
		return err
	}
	return clientfake.NewClientBuilder().WithScheme(scheme).WithObjectTracker(tracker).WithStatusSubresource(&v1alpha1.CherryNodePool{}).
		WithInterceptorFuncs(interceptor.Funcs{
			Create: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
				obj.SetUID(types.UID(rand.Text()))
				return count(c.Create(ctx, obj, opts...))
			},
			Update: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
				return count(c.Update(ctx, obj, opts...))
			},
			SubResourceUpdate: func(ctx context.Context, c client.Client, name string, obj client.Object, opts ...client.SubResourceUpdateOption) error {
				return count(c.SubResource(name).Update(ctx, obj, opts...))
			},
		}).Build()
}

var clusterCA = sync.OnceValues(func() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "test"}, key)
	if err != nil {
		return nil, err
	}
	return cert.EncodeCertificates(ca)
})

func (w *world) publishClusterInfo() {
	ca, err := clusterCA()
	w.must(err)
	_, err = w.admin.CoreV1().ConfigMaps(metav1.NamespacePublic).Create(w.ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "cluster-info", Namespace: metav1.NamespacePublic},
		Data: map[string]string{"kubeconfig": fmt.Sprintf("{apiVersion: v1, kind: Config, clusters: [{name: '', cluster: {server: 'https://192.0.2.1:6443', certificate-authority-data: %s}}]}",
			base64.StdEncoding.EncodeToString(ca))},
	}, metav1.CreateOptions{})
	w.must(err)
}

func (w *world) nodeOf(m *simulator.Machine) string {
	name, _ := w.nodeNames.Load(m.ID)
	text, _ := name.(string)
	return text
}
