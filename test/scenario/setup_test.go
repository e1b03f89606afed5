package scenario

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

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
			Plan: cmp.Or(s.Plan(simulator.VDS), s.Plans[0]), Region: simulator.Lithuania, Created: time.Now().Add(-24 * time.Hour),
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

func yamlList(items []string) string {
	return "[" + strings.Join(items, ", ") + "]"
}
