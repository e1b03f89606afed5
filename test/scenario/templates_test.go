package scenario

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/simulator"
)

const ciliumTaint = "node.cilium.io/agent-not-ready"

// nodesComeWith changes each node as it registers.
func (w *world) nodesComeWith(changes ...func(*corev1.Node)) {
	w.setAdjust(func(_ *simulator.Machine, node *corev1.Node) {
		for _, change := range changes {
			change(node)
		}
	})
}

// later makes a change to a node some time after it has registered, as an agent would.
func (w *world) later(after time.Duration, change func(*corev1.Node)) func(*corev1.Node) {
	return func(node *corev1.Node) {
		name := node.Name
		time.AfterFunc(after, func() { w.editNode(name, change) })
	}
}

func withLabel(key, value string) func(*corev1.Node) {
	return func(node *corev1.Node) { node.Labels[key] = value }
}

func withResource(name corev1.ResourceName, amount string) func(*corev1.Node) {
	return func(node *corev1.Node) {
		node.Status.Capacity[name] = resource.MustParse(amount)
		node.Status.Allocatable[name] = resource.MustParse(amount)
	}
}

// learnAndRestartAtZero has one server come and go, and then restarts the autoscaler.
func (w *world) learnAndRestartAtZero(options ...podOption) {
	first := w.start()
	w.deploy("first", 1, "1", options...)
	w.await(30*time.Minute, w.running, 1)
	time.Sleep(20 * time.Minute)
	w.scale("first", 0)
	w.await(2*time.Hour, w.nodeCount, 0)
	first.kill()
	w.start()
}

func TestSlowStartBuysNoSecondServer(t *testing.T) {
	const cloudTaint = "node.cloudprovider.kubernetes.io/uninitialized"
	lifted := func(key string, after time.Duration) func(*world) {
		return func(w *world) { w.nodesComeWith(withTaint(key), w.later(after, withoutTaint(key))) }
	}
	for name, setUp := range map[string]func(*world){
		"Cilium":                     lifted(ciliumTaint, 10*time.Second),
		"Cilium, slowly":             lifted(ciliumTaint, 20*time.Minute),
		"Istio":                      lifted("cni.istio.io/not-ready", 20*time.Minute),
		"a CSI driver":               lifted("ebs.csi.aws.com/agent-not-ready", 20*time.Minute),
		"the cloud controller":       lifted(cloudTaint, 20*time.Minute),
		"an agent that nobody named": lifted("example.com/agent", 3*time.Minute),
		"Ready": func(w *world) {
			w.nodesComeWith(setReady(corev1.ConditionFalse), w.later(20*time.Minute, setReady(corev1.ConditionTrue)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			bothKinds(t, func(t *testing.T, w *world) {
				setUp(w)
				w.start()
				w.deploy("web", 3, "6")
				w.await(25*time.Minute, w.running, 3)
				assert.Equal(t, 3, w.bought())
			})
		})
	}
}

func TestStartupTaintsOfThePool(t *testing.T) {
	for name, c := range map[string]struct{ key, spec string }{
		"Cilium's, under taints": {ciliumTaint, "taints: [{key: " + ciliumTaint + ", effect: NoSchedule}]"},
		"under startupTaints":    {"example.com/agent", "startupTaints: [{key: example.com/agent, effect: NoSchedule}]"},
		"set by its own user data": {ciliumTaint, "taints: [{key: " + ciliumTaint + ", effect: NoSchedule}], " +
			`bootstrap: {userData: "#!/bin/bash\njoin --taints=` + ciliumTaint + `:NoSchedule"}`},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{"+c.spec+"}")
				w.nodesComeWith(w.later(20*time.Minute, withoutTaint(c.key)))
				w.start()
				w.deploy("web", 1, "6")
				time.Sleep(20 * time.Minute)
				require.Zero(t, w.running(), "the node has come with the taint")
				w.await(3*time.Minute, w.running, 1)
				time.Sleep(time.Hour)
				assert.Empty(t, taintsOf(w.kube.Nodes()[0]))
				assert.Equal(t, 1, w.bought())
				assert.Contains(t, w.healthy(), "True")
			})
		})
	}
}

func TestTaintThatWeAddedStaysLifted(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{minSize: 1, taints: [{key: example.com/t, effect: NoSchedule}], bootstrap: {userData: '#!/bin/bash'}}")
		w.fates(simulator.JoinsNotReady)
		w.start()
		time.Sleep(5 * time.Minute)
		require.Len(t, taintsOf(w.kube.Nodes()[0]), 2)
		w.editNode(w.firstNode(), withoutTaint("example.com/t"))
		time.Sleep(5 * time.Minute)
		assert.Len(t, taintsOf(w.kube.Nodes()[0]), 1)
	})
}

func TestSlowDevicePluginBuysNoSecondServer(t *testing.T) {
	const device = "example.com/fpga"
	t.Run("declared", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			w.pool("workers", "{resources: {"+device+": 1}}")
			w.nodesComeWith(w.later(40*time.Minute, withResource(device, "1")))
			w.start()
			w.deploy("train", 1, "1", requesting(device, "1"))
			w.await(45*time.Minute, w.running, 1)
			assert.Equal(t, 1, w.bought())
		})
	})
	t.Run("learned", func(t *testing.T) {
		bothKinds(t, func(t *testing.T, w *world) {
			w.nodesComeWith(w.later(20*time.Minute, withResource(device, "1")))
			w.learnAndRestartAtZero()
			w.deploy("train", 1, "1", requesting(device, "1"))
			w.await(25*time.Minute, w.running, 1)
			assert.Equal(t, 2, w.bought())
		})
	})
}

func TestWhatNodesHadOutlastsARestartAtZero(t *testing.T) {
	for name, c := range map[string]struct {
		node func(*corev1.Node)
		pod  podOption
	}{
		"huge pages": {withResource("hugepages-2Mi", "4Gi"), requesting("hugepages-2Mi", "1Gi")},
		"a label":    {withLabel("feature.node.kubernetes.io/avx512", "true"), selecting("feature.node.kubernetes.io/avx512", "true")},
	} {
		t.Run(name, func(t *testing.T) {
			bothKinds(t, func(t *testing.T, w *world) {
				w.nodesComeWith(c.node)
				w.learnAndRestartAtZero()
				w.deploy("web", 1, "1", c.pod)
				w.await(3*time.Minute, w.running, 1)
				assert.Equal(t, 2, w.bought())
			})
		})
	}
}

func TestServersFromBeforeTheTagCountAsCurrentUntilAnEdit(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.nodesComeWith(withLabel("disk", "fast"))
		w.busyPool(1)
		w.start()
		w.deploy("fast", 1, "6", selecting("disk", "fast"))
		w.await(3*time.Minute, w.running, 2)

		w.edit("workers", func(p *v1alpha1.CherryNodePool) { p.Spec.MaxSize = 20 })
		w.scale("fast", 2)
		w.await(3*time.Minute, w.running, 3)

		w.edit("workers", func(p *v1alpha1.CherryNodePool) { p.Spec.Image = "debian_12_64bit" })
		time.Sleep(oneLoop)
		w.scale("fast", 3)
		time.Sleep(10 * time.Minute)
		assert.Equal(t, 2, w.bought(), "nothing says that the new image gives that label")
	})
}

func TestPodThatSelectsAnOldLabelNameRuns(t *testing.T) {
	bothKinds(t, func(t *testing.T, w *world) {
		w.start()
		w.deploy("web", 1, "6", selecting(corev1.LabelInstanceType, simulator.VDS), selecting(corev1.LabelFailureDomainBetaRegion, simulator.Lithuania))
		w.await(3*time.Minute, w.running, 1)
		assert.Equal(t, 1, w.bought())
	})
}

func TestTaintThatThePoolDoesNotListCostsOneServer(t *testing.T) {
	bothKinds(t, func(t *testing.T, w *world) {
		w.nodesComeWith(withTaint("example.com/dedicated"))
		first := w.start()
		w.deploy("web", 1, "6")
		time.Sleep(2 * time.Hour)
		first.kill()
		w.start()
		time.Sleep(2 * time.Hour)
		assert.Equal(t, 1, w.bought())
		assert.Zero(t, w.live())
		assert.Contains(t, w.events("TemplateMismatch"), "nodes have the taint example.com/dedicated:NoSchedule")

		w.nodesComeWith()
		w.await(24*time.Hour, w.running, 1)
	})
}

func TestLabelThatIsOverwrittenIsReported(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{labels: {topology.kubernetes.io/region: europe}}")
		w.nodesComeWith(withLabel(corev1.LabelTopologyRegion, simulator.Lithuania))
		w.start()
		w.deploy("web", 1, "6", selecting(corev1.LabelTopologyRegion, "europe"))
		time.Sleep(4 * time.Hour)
		assert.Equal(t, 1, w.bought())
		const difference = "nodes have the label topology.kubernetes.io/region=LT-Siauliai, not europe"
		assert.Equal(t, []string{difference}, w.getPool("workers").Status.Differences)
		assert.Equal(t, "False TemplateMismatch: "+difference, w.healthy())
	})
}

func TestTaintThatAPersonAddsIsNotLearned(t *testing.T) {
	bothKinds(t, func(_ *testing.T, w *world) {
		w.start()
		w.deploy("web", 1, "6")
		time.Sleep(20 * time.Minute)
		w.editNode(w.firstNode(), withTaint("example.com/maintenance"))
		time.Sleep(time.Minute)
		w.scale("web", 2)
		w.await(3*time.Minute, w.running, 2)
	})
}

func TestDaemonSetPodsCountAtTheirRealSize(t *testing.T) {
	bothKinds(t, func(t *testing.T, w *world) {
		set, err := w.admin.AppsV1().DaemonSets("default").Create(w.ctx, &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Name: "agent", Namespace: "default"},
			Spec:       appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: podSpec("100m")}},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		w.nodesComeWith(func(node *corev1.Node) {
			spec := podSpec("3") // A webhook has made it larger.
			spec.NodeName = node.Name
			owner := metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))
			w.createPod(metav1.ObjectMeta{Name: "agent-" + node.Name, OwnerReferences: []metav1.OwnerReference{*owner}}, spec)
		})
		first := w.start()
		w.deploy("web", 1, "6")
		time.Sleep(2 * time.Hour)
		first.kill()
		w.start()
		time.Sleep(2 * time.Hour)
		assert.Equal(t, 1, w.bought())

		w.deploy("small", 4, "2")
		w.await(oneLoop, w.bought, 3)
	})
}

func TestPodThatNeedsADeclaredFeature(t *testing.T) {
	restartAll := func(spec *corev1.PodSpec) {
		spec.Containers[0].RestartPolicyRules = []corev1.ContainerRestartRule{{Action: corev1.ContainerRestartRuleActionRestartAllContainers}}
	}
	for name, features := range map[string][]string{"that nodes have": {"RestartAllContainersOnContainerExits"}, "that they lack": nil} {
		t.Run(name, func(t *testing.T) {
			bothKinds(t, func(t *testing.T, w *world) {
				w.nodesComeWith(func(node *corev1.Node) { node.Status.DeclaredFeatures = features })
				w.veto = func(_ *corev1.Pod, node *corev1.Node) bool { return len(node.Status.DeclaredFeatures) == 0 }
				w.start()
				w.deploy("web", 1, "6", restartAll)
				time.Sleep(20 * time.Minute)
				require.Equal(t, 1, w.bought())
				w.scale("web", 2)
				time.Sleep(20 * time.Minute)
				assert.Equal(t, 1+len(features), w.bought())
			})
		})
	}
}

func claiming(claim string) podOption {
	return func(spec *corev1.PodSpec) {
		spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		}}}
	}
}

func (w *world) addClaim(claim *corev1.PersistentVolumeClaim) {
	claim.Name = "data"
	claim.Namespace = "default"
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("100Gi")}
	_, err := w.admin.CoreV1().PersistentVolumeClaims("default").Create(w.ctx, claim, metav1.CreateOptions{})
	w.must(err)
}

func TestVolumeThatIsTiedToAFullNodeBuysNothing(t *testing.T) {
	bothKinds(t, func(t *testing.T, w *world) {
		const key, id = "topology.lvm.example.com/node", "3f9a"
		w.nodesComeWith(withLabel(key, id))
		w.busyPool(1)
		_, err := w.admin.StorageV1().CSINodes().Update(w.ctx, &storagev1.CSINode{
			ObjectMeta: metav1.ObjectMeta{Name: w.firstNode()},
			Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: "lvm.example.com", TopologyKeys: []string{key}}}},
		}, metav1.UpdateOptions{})
		require.NoError(t, err)
		volume := volumeFor(key, id)
		w.addVolume(volume)
		w.addClaim(&corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: volume.Name},
		})
		w.start()
		time.Sleep(5 * time.Minute)
		w.deploy("database", 1, "6", claiming("data"))
		time.Sleep(time.Hour)
		assert.Zero(t, w.bought())
		w.deploy("other", 1, "6")
		w.await(oneLoop, w.bought, 1)
	})
}

func (w *world) example(path string, into client.Object) {
	text, err := os.ReadFile("../../examples/" + path)
	w.must(err)
	w.must(yaml.UnmarshalStrict(text, into))
}

func TestLocalStorageExampleLetsANewClaimBuyAServer(t *testing.T) {
	bothKinds(t, func(t *testing.T, w *world) {
		const driver = "lvm.example.com"
		var report storagev1.CSIStorageCapacity
		w.example("workloads/local-storage.yaml", &report)
		storage := w.admin.StorageV1()
		_, driverErr := storage.CSIDrivers().Create(w.ctx, &storagev1.CSIDriver{
			ObjectMeta: metav1.ObjectMeta{Name: driver}, Spec: storagev1.CSIDriverSpec{StorageCapacity: new(true)},
		}, metav1.CreateOptions{})
		_, classErr := storage.StorageClasses().Create(w.ctx, &storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: report.StorageClassName}, Provisioner: driver, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		}, metav1.CreateOptions{})
		require.NoError(t, errors.Join(driverErr, classErr))
		w.addClaim(&corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: &report.StorageClassName}})
		// The driver reports on a new node a minute after it has joined.
		w.veto = func(_ *corev1.Pod, node *corev1.Node) bool {
			return time.Since(node.CreationTimestamp.Time) < time.Minute
		}
		w.start()
		w.deploy("database", 1, "1", claiming("data"))
		time.Sleep(5 * time.Minute)
		require.Zero(t, w.bought())

		_, err := storage.CSIStorageCapacities(report.Namespace).Create(w.ctx, &report, metav1.CreateOptions{})
		require.NoError(t, err)
		w.await(5*time.Minute, w.running, 1)
		assert.Equal(t, 1, w.bought())
	})
}
