package pool

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"cherry-autoscaler/api/v1alpha1"
)

// FromObject reads a pool object with its annotations. The pool is returned even with
// an error, for its name and for further checks, but must then not buy.
func FromObject(obj *v1alpha1.CherryNodePool) (*Pool, error) {
	p := &Pool{
		Name: obj.Name, PoolSpec: *obj.Spec.DeepCopy(), Capacity: corev1.ResourceList{},
		Object: &corev1.ObjectReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.PoolKind, Name: obj.Name, UID: obj.UID,
		},
	}
	err := p.annotate(obj.Annotations)
	p.setDefaults()
	err = errors.Join(err, p.validate())
	p.Bootstrap.UserData = Text([]byte(p.Bootstrap.UserData))
	return p, err
}

// Unusable stands in for a pool whose settings are not known. It keeps the pool's servers from counting as orphans.
func Unusable(name string, uid types.UID, why string) *Pool {
	p, _ := FromObject(&v1alpha1.CherryNodePool{ObjectMeta: metav1.ObjectMeta{Name: name, UID: uid}})
	p.Broken = why
	return p
}

// ParseObjects reads the CherryNodePools of a YAML stream as strictly as the API server would, and skips other kinds.
func ParseObjects(text string) ([]v1alpha1.CherryNodePool, error) {
	var objects []v1alpha1.CherryNodePool
	var m mistakes
	reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for n := 1; ; n++ {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		found, err := parseDocument(document)
		objects = append(objects, found...)
		m.add(fmt.Sprintf("document %d", n), err)
	}
	err := errors.Join(m...)
	if len(objects) == 0 && err == nil {
		err = errors.New("holds no " + v1alpha1.PoolKind + "; for Helm values, pass the output of `helm template`")
	}
	return objects, err
}

func parseDocument(document []byte) ([]v1alpha1.CherryNodePool, error) {
	data, err := yaml.YAMLToJSONStrict(document)
	if err != nil {
		return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	var kind metav1.TypeMeta
	if err := strictjson.UnmarshalCaseSensitivePreserveInts(data, &kind); err != nil {
		return nil, errors.New("is not a Kubernetes object")
	}
	var list v1alpha1.CherryNodePoolList
	var unknown []error
	switch {
	case kind.Kind == "List":
		unknown, err = strictjson.UnmarshalStrict(data, &list)
	case kind.Kind == v1alpha1.PoolKind && kind.APIVersion == v1alpha1.GroupVersion.String():
		list.Items = make([]v1alpha1.CherryNodePool, 1)
		unknown, err = strictjson.UnmarshalStrict(data, &list.Items[0])
		unknown = append(unknown, requireMaxSize(data))
	case string(data) != "null" && (kind.Kind == "" || strings.Contains(kind.APIVersion, "cherry") || strings.EqualFold(kind.Kind, v1alpha1.PoolKind)):
		err = fmt.Errorf("must have apiVersion %s and kind %s, not %q and %q", v1alpha1.GroupVersion, v1alpha1.PoolKind, kind.APIVersion, kind.Kind)
	}
	if err != nil {
		return nil, err
	}
	return list.Items, errors.Join(unknown...)
}

// requireMaxSize tells a missing maxSize from 0, which the typed object cannot.
func requireMaxSize(data []byte) error {
	var probe struct {
		Spec struct {
			MaxSize *int32 `json:"maxSize"`
		} `json:"spec"`
	}
	if strictjson.UnmarshalCaseSensitivePreserveInts(data, &probe) == nil && probe.Spec.MaxSize == nil {
		return errors.New("spec.maxSize: is required")
	}
	return nil
}
