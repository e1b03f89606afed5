// Package scenario runs the whole product on fake time: the real core, loop, provider and client,
// against the simulated Cherry API and a fake cluster.
package scenario

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	kubetesting "k8s.io/client-go/testing"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	clientfake "sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/cmd/autoscaler/app"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

const (
	clusterName = "test"
	staticToken = "abcdef.0123456789abcdef"
	// outsider is an annotation on nodes that no simulated machine keeps alive.
	outsider = "outsider"
	noHold   = "--paid-hour-hold=false"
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
	// gate, if set, can fail any of the autoscaler's calls to Kubernetes.
	gate atomic.Pointer[func(action kubetesting.Action, done bool) error]
	// mirror turns CherryServers on, and tick is the longest wait between two steps. Set them before the first start.
	mirror bool
	tick   time.Duration

	mu       sync.Mutex
	kubelets simulator.Kubelets
	adjust   func(*simulator.Machine, *corev1.Node)
	onStep   func()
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
	w.admin, w.objects = w.kube.client(nil), w.newObjectClient()
	w.kubelets = simulator.Kubelets{Cloud: w.cloud, Kube: w.admin, Authenticate: w.authenticate, Adjust: func(m *simulator.Machine, node *corev1.Node) {
		if w.adjust != nil {
			w.adjust(m, node)
		}
		w.nodeNames.Store(m.ID, node.Name)
	}}
	w.cloud.With(func(s *simulator.State) {
		s.Timing, s.Quirks.Slim, s.OnDelete = simulator.Measured, true, w.checkDelete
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

func (w *world) checkDelete(m *simulator.Machine) {
	if m.Tags[pool.ClusterTag] != clusterName || m.Prepaid {
		w.t.Errorf("promise broken: destroyed server %d, which is prepaid or not ours", m.ID)
	}
	name := w.nodeOf(m)
	if node := w.kube.Node(name); node != nil && slices.ContainsFunc(pool.ControlPlaneLabels, func(key string) bool { return metav1.HasLabel(node.ObjectMeta, key) }) {
		w.t.Errorf("promise broken: destroyed control-plane node %s", name)
	}
	for _, pod := range w.kube.Pods() {
		if name != "" && pod.Spec.NodeName == name {
			w.t.Errorf("promise broken: destroyed server %d while pod %s ran on it", m.ID, pod.Name)
		}
	}
}

// process is one run of the autoscaler.
type process struct {
	*app.Autoscaler
	cloud  *simulator.Cloud
	kube   *fake.Clientset
	dead   atomic.Bool
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

var errDead = errors.New("the process is dead")

func (p *process) RoundTrip(req *http.Request) (*http.Response, error) {
	if p.dead.Load() {
		return nil, errDead
	}
	return p.cloud.RoundTrip(req)
}

// kill is kill -9: from now on the process reaches nothing.
func (p *process) kill() {
	p.dead.Store(true)
	p.cancel()
}

// stop is SIGTERM.
func (p *process) stop() error {
	p.cancel()
	<-p.done
	return p.err
}

func (w *world) parse(fs *pflag.FlagSet, transport http.RoundTripper) *app.Flags {
	flags := app.NewFlags(fs, func(name string) string { return w.env[name] })
	flags.Input.Transport = transport
	return flags
}

// prepare wires a process and does not start it.
func (w *world) prepare(extra ...string) *process {
	w.t.Helper()
	p := &process{cloud: w.cloud, done: make(chan struct{})}
	fs := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := w.parse(fs, p)
	w.must(fs.Parse(slices.Concat(w.flags, extra)))
	options, err := flags.ReadForLoop()
	w.must(err)
	p.kube = w.kube.client(func(action kubetesting.Action, done bool) error {
		if gate := w.gate.Load(); gate != nil && !p.dead.Load() {
			if err := (*gate)(action, done); err != nil {
				return err
			}
		}
		if p.dead.Load() {
			return errDead
		}
		return nil
	})
	p.Autoscaler = app.New(options, &app.Cluster{Config: &rest.Config{Host: "127.0.0.1:1"}, Kube: p.kube, Objects: w.objects, Mirror: w.mirror})
	w.controlOnce.Do(func() { go w.control() })
	return p
}

// start runs the autoscaler with its own defaults, and the given flags on top.
func (w *world) start(extra ...string) *process {
	w.t.Helper()
	p := w.prepare(extra...)
	w.launch(p, p.Run)
	return p
}

func (w *world) launch(p *process, run func(context.Context) error) {
	var ctx context.Context
	ctx, p.cancel = context.WithCancel(w.ctx)
	w.mu.Lock()
	w.processes = append(w.processes, p)
	w.mu.Unlock()
	go func() {
		defer close(p.done)
		p.err = run(ctx)
	}()
}

// pool creates a pool object. The spec is YAML, laid over a pool of 8-CPU servers that deploy in two minutes.
func (w *world) pool(name, spec string) {
	w.t.Helper()
	obj := &v1alpha1.CherryNodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
	w.must(yaml.UnmarshalStrict([]byte(spec), &obj.Spec))
	if !strings.Contains(spec, "maxSize") {
		obj.Spec.MaxSize = 10
	}
	if obj.Spec.Plans == nil && obj.Spec.Requirements == nil {
		obj.Spec.Plans = []string{simulator.VDS}
	}
	if obj.Spec.Regions == nil {
		obj.Spec.Regions = []string{simulator.Lithuania}
	}
	if obj.Spec.Bootstrap == (v1alpha1.Bootstrap{}) {
		obj.Spec.Bootstrap.Kubeadm = &v1alpha1.Kubeadm{}
	}
	w.must(w.objects.Create(w.ctx, obj))
	if discover := "--node-group-auto-discovery=cherryservers"; !slices.Contains(w.flags, discover) {
		w.flags = append(w.flags, discover)
	}
}

func (w *world) getPool(name string) *v1alpha1.CherryNodePool {
	w.t.Helper()
	obj := &v1alpha1.CherryNodePool{}
	w.must(w.objects.Get(w.ctx, client.ObjectKey{Name: name}, obj))
	return obj
}

func (w *world) edit(name string, change func(*v1alpha1.CherryNodePool)) {
	w.t.Helper()
	obj := w.getPool(name)
	next := obj.DeepCopy()
	change(next)
	w.must(w.objects.Patch(w.ctx, next, client.MergeFrom(obj)))
}

func (w *world) annotate(name, key, value string) {
	w.t.Helper()
	w.edit(name, func(obj *v1alpha1.CherryNodePool) { metav1.SetMetaDataAnnotation(&obj.ObjectMeta, key, value) })
}

// ready gives a pool's Ready condition as "status reason: message".
func (w *world) ready(name string) string {
	w.t.Helper()
	c := meta.FindStatusCondition(w.getPool(name).Status.Conditions, v1alpha1.ConditionReady)
	if c == nil {
		return ""
	}
	return fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
}

func (w *world) file(name, content string) string {
	path := filepath.Join(w.t.TempDir(), name)
	w.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// inTree sets up pools as a user of the in-tree provider has them. Its user data sets no labels.
func (w *world) inTree(sections string, nodes ...string) {
	script := "#!/bin/bash\nkubeadm join {{.APIServerEndpoint}} --token {{.BootstrapTokenID}}.{{.BootstrapTokenSecret}} # {{.NodeGroup}}\n"
	w.env["BOOTSTRAP_TOKEN_ID"], w.env["BOOTSTRAP_TOKEN_SECRET"], _ = strings.Cut(staticToken, ".")
	w.flags = append(w.flags, "--cloud-config="+w.file("cloud-config", fmt.Sprintf(
		"[global]\napi-server-endpoint = 192.0.2.1:6443\nregion = %s\nplan = %s\ncloudinit = %s\n%s",
		simulator.Lithuania, simulator.VDS, base64.StdEncoding.EncodeToString([]byte(script)), sections)))
	for _, spec := range nodes {
		w.flags = append(w.flags, "--nodes="+spec)
	}
}

// existing adds a server that joined a day ago, as the in-tree provider would have left it.
func (w *world) existing(poolName string, change func(*simulator.Machine)) (id int) {
	w.cloud.With(func(s *simulator.State) {
		m := &simulator.Machine{
			Plan: s.Plan(simulator.VDS), Region: simulator.Lithuania, Created: time.Now().Add(-24 * time.Hour),
			Tags: map[string]string{pool.ClusterTag: clusterName, pool.PoolTag: poolName},
		}
		if change != nil {
			change(m)
		}
		id = s.Add(m).ID
	})
	w.step()
	return id
}

// addNode adds a node that is no Cherry server's.
func (w *world) addNode(name string, withCSINode bool, change func(*corev1.Node)) {
	node := simulator.NewNode(&simulator.Machine{Hostname: name, Plan: simulator.NewPlan("", 1, 1, "1", 0), Address: 60000}, simulator.Boot{})
	node.Spec.ProviderID, node.Annotations = "", map[string]string{outsider: "true"}
	change(node)
	_, err := w.admin.CoreV1().Nodes().Create(w.ctx, node, metav1.CreateOptions{})
	if err == nil && withCSINode {
		_, err = w.admin.StorageV1().CSINodes().Create(w.ctx, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	}
	w.must(err)
}

// dropNode deletes a Node object, and returns what puts it back.
func (w *world) dropNode(name string) (restore func()) {
	node := w.kube.Node(name).DeepCopy()
	_ = w.admin.CoreV1().Nodes().Delete(w.ctx, name, metav1.DeleteOptions{})
	return func() {
		node.CreationTimestamp, node.ResourceVersion = metav1.Time{}, ""
		_, _ = w.admin.CoreV1().Nodes().Create(w.ctx, node, metav1.CreateOptions{})
	}
}

func (w *world) setAdjust(adjust func(*simulator.Machine, *corev1.Node)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.adjust = adjust
}

func (w *world) fault(fault func(simulator.Call) simulator.Fault) {
	w.cloud.With(func(s *simulator.State) { s.Fault = fault })
}

// fates gives the next orders these fates, and lets later ones join.
func (w *world) fates(fates ...simulator.Fate) {
	w.cloud.With(func(s *simulator.State) {
		s.Fate = func(*simulator.Machine) (fate simulator.Fate) {
			if len(fates) > 0 {
				fate, fates = fates[0], fates[1:]
			}
			return fate
		}
	})
}

func (w *world) stock(plan, region string, count int) {
	w.cloud.With(func(s *simulator.State) { s.Plan(plan).Stock[region] = count })
}

func (w *world) calls(route string) (n int) {
	w.cloud.With(func(s *simulator.State) { n = s.Count(route) })
	return n
}

// bought counts the servers that orders have made.
func (w *world) bought() (n int) {
	w.cloud.With(func(s *simulator.State) {
		for _, m := range s.Machines {
			if m.Tags[pool.OrderTag] != "" {
				n++
			}
		}
	})
	return n
}

func (w *world) live() int {
	return len(w.cloud.Live())
}

// fleet counts the live servers by "plan/region", with "/spot" for those.
func (w *world) fleet() map[string]int {
	counts := map[string]int{}
	for _, m := range w.cloud.Live() {
		key := m.Plan.Slug + "/" + m.Region
		if m.Spot {
			key += "/spot"
		}
		counts[key]++
	}
	return counts
}

func (w *world) running() (n int) {
	for _, pod := range w.kube.Pods() {
		if pod.Status.Phase == corev1.PodRunning {
			n++
		}
	}
	return n
}

func (w *world) tokens() int {
	list, err := w.admin.CoreV1().Secrets(metav1.NamespaceSystem).List(w.ctx, metav1.ListOptions{})
	w.must(err)
	return len(slices.DeleteFunc(list.Items, func(s corev1.Secret) bool { return s.Type != corev1.SecretTypeBootstrapToken }))
}

func (w *world) record() string {
	record, err := w.admin.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(w.ctx, "cherry-autoscaler-orders", metav1.GetOptions{})
	w.must(err)
	return record.Data["record.json"]
}

// eventually lets time pass until a condition holds, and reports whether it did within the limit.
func (w *world) eventually(limit time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(min(max(limit/200, 10*time.Millisecond), 10*time.Second)) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// await lets time pass until a count is reached.
func (w *world) await(limit time.Duration, count func() int, want int) {
	w.t.Helper()
	if !w.eventually(limit, func() bool { return count() == want }) {
		w.t.Fatalf("after %s the count is %d, not %d; servers: %v; record: %s", limit, count(), want, w.fleet(), w.record())
	}
}

func (w *world) nodeCount() int {
	return len(w.kube.Nodes())
}

func (w *world) events(reason string) string {
	return strings.Join(w.kube.Events(reason), "\n")
}

func yamlList(items []string) string {
	return "[" + strings.Join(items, ", ") + "]"
}
