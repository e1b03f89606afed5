package volumes_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/internal/volumes"
)

const (
	driverNode = "topology.topolvm.io/node"
	driverID   = "csi.example.com/machine"
	driverZone = "csi.example.com/zone"
)

// cluster has alpha and beta in the north, and gamma alone in the south.
func cluster(leaving ...string) (nodes []volumes.Node) {
	for i, name := range []string{"alpha", "beta", "gamma"} {
		labels := map[string]string{
			corev1.LabelHostname: name, driverNode: name, driverZone: name, driverID: []string{"11", "22", "33"}[i],
			corev1.LabelTopologyRegion: []string{"north", "north", "south"}[i],
		}
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
		nodes = append(nodes, volumes.Node{Node: node, Staying: !slices.Contains(leaving, name)})
	}
	return nodes
}

var (
	local    = corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}}
	hostPath = corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}
	csi      = corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "csi.example.com"}}
)

func term(key string, operator corev1.NodeSelectorOperator, values ...string) corev1.NodeSelectorTerm {
	requirements := []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}
	if key == metav1.ObjectNameField {
		return corev1.NodeSelectorTerm{MatchFields: requirements}
	}
	return corev1.NodeSelectorTerm{MatchExpressions: requirements}
}

func in(key string, values ...string) corev1.NodeSelectorTerm {
	return term(key, corev1.NodeSelectorOpIn, values...)
}

func bound(source corev1.PersistentVolumeSource, terms ...corev1.NodeSelectorTerm) *corev1.PersistentVolume {
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "data"}}
	volume.Spec.PersistentVolumeSource = source
	volume.Status.Phase = corev1.VolumeBound
	if len(terms) > 0 {
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}
	}
	return volume
}

func TestWhichNodesAVolumeKeeps(t *testing.T) {
	const hostname, region = corev1.LabelHostname, corev1.LabelTopologyRegion
	annotated, labeled, provisioned := bound(hostPath), bound(hostPath), bound(csi)
	annotated.Annotations = map[string]string{"example.com/provisioned-on": "alpha"}
	labeled.Labels = annotated.Annotations
	provisioned.Annotations = annotated.Annotations
	both := in(region, "north")
	both.MatchExpressions = append(both.MatchExpressions, in(hostname, "alpha", "gamma").MatchExpressions...)

	for name, c := range map[string]struct {
		volume        *corev1.PersistentVolume
		leaving, want []string
	}{
		"by host name":                       {bound(local, in(hostname, "alpha")), nil, []string{"alpha"}},
		"by the Node's name":                 {bound(csi, in(metav1.ObjectNameField, "alpha")), nil, []string{"alpha"}},
		"by a driver's label":                {bound(csi, in(driverNode, "alpha")), nil, []string{"alpha"}},
		"by a driver's own id":               {bound(csi, in(driverID, "22")), nil, []string{"beta"}},
		"by a zone that is the node's name":  {bound(csi, in(driverZone, "alpha")), nil, []string{"alpha"}},
		"by two requirements together":       {bound(csi, both), nil, []string{"alpha"}},
		"by two terms for one node":          {bound(csi, in(hostname, "alpha"), in(driverID, "11")), nil, []string{"alpha"}},
		"by ruling the others out":           {bound(local, term(hostname, corev1.NodeSelectorOpNotIn, "alpha", "beta")), nil, []string{"gamma"}},
		"by a list whose other node is gone": {bound(csi, in(hostname, "gone", "beta")), nil, []string{"beta"}},
		"by an annotation on a host path":    {annotated, nil, []string{"alpha"}},
		"by a label on a host path":          {labeled, nil, []string{"alpha"}},
		"a disk in a region of one node":     {bound(local, in(region, "south")), nil, []string{"gamma"}},
		"on a node that is leaving":          {bound(local, in(hostname, "alpha")), []string{"alpha"}, []string{"alpha"}},
		"the last replica that stays":        {bound(csi, in(hostname, "alpha", "beta")), []string{"alpha"}, []string{"beta"}},
		"no replica stays":                   {bound(csi, in(hostname, "alpha", "beta")), []string{"alpha", "beta"}, []string{"alpha", "beta"}},

		"two nodes reach it":                        {bound(csi, in(hostname, "alpha"), in(hostname, "beta")), nil, nil},
		"a network volume with no affinity":         {provisioned, nil, nil},
		"a network volume of a region":              {bound(csi, in(region, "north")), nil, nil},
		"a network volume in a region of one node":  {bound(csi, in(region, "south")), nil, nil},
		"a volume of a node that no longer is here": {bound(local, in(hostname, "gone")), nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			pinned := volumes.Pinned([]*corev1.PersistentVolume{c.volume}, cluster(c.leaving...))
			assert.Equal(t, c.want, slices.Sorted(maps.Keys(pinned)))
		})
	}
}

func TestOnlyAVolumeWithDataKeepsANode(t *testing.T) {
	const retain, remove = corev1.PersistentVolumeReclaimRetain, corev1.PersistentVolumeReclaimDelete
	for name, c := range map[string]struct {
		phase  corev1.PersistentVolumePhase
		policy corev1.PersistentVolumeReclaimPolicy
		want   string
	}{
		"bound, to be deleted later": {corev1.VolumeBound, remove, "data"},
		"bound and retained":         {corev1.VolumeBound, retain, "data"},
		"released and retained":      {corev1.VolumeReleased, retain, "data"},
		"released to be deleted":     {corev1.VolumeReleased, remove, ""},
		"released to be recycled":    {corev1.VolumeReleased, corev1.PersistentVolumeReclaimRecycle, ""},
		"unclaimed":                  {corev1.VolumeAvailable, retain, ""},
		"pending":                    {corev1.VolumePending, retain, ""},
	} {
		t.Run(name, func(t *testing.T) {
			volume := bound(local, in(corev1.LabelHostname, "alpha"))
			volume.Status.Phase = c.phase
			volume.Spec.PersistentVolumeReclaimPolicy = c.policy
			assert.Equal(t, c.want, volumes.Pinned([]*corev1.PersistentVolume{volume}, cluster())["alpha"])
		})
	}
}

func TestTheSameVolumeIsNamedInAnyOrder(t *testing.T) {
	first := bound(local, in(corev1.LabelHostname, "alpha"))
	second := first.DeepCopy()
	second.Name = "logs"
	for _, all := range [][]*corev1.PersistentVolume{{first, second}, {second, first}} {
		assert.Equal(t, map[string]string{"alpha": "data"}, volumes.Pinned(all, cluster()))
	}
}
