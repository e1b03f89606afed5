package pool

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"cherry-autoscaler/api/v1alpha1"
)

// cloudConfigSection matches the start of a cloud-config, after any comments.
var cloudConfigSection = regexp.MustCompile(`^(\s*[#;].*\n)*\s*\[(?i:global|nodegroupdef)\b`)

const helmHint = "for Helm values, run: helm template CHART --values FILE | autoscaler validate -f -"

// ParseObjects reads the CherryNodePools of a YAML stream, and skips other kinds. The error holds all that
// the API server would refuse. A refused pool is still returned, without the refused values, so that it can be checked further.
func ParseObjects(text string) ([]v1alpha1.CherryNodePool, error) {
	if cloudConfigSection.MatchString(text) {
		return nil, errors.New("is a cloud-config; pass it with --cloud-config, and its pools with --nodes")
	}
	var aliases aliasMeter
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
		found, err := parseDocument(document, &aliases)
		if errors.Is(err, errAliases) {
			return nil, err
		}
		objects = append(objects, found...)
		m.add(fmt.Sprintf("document %d", n), err)
	}
	err := errors.Join(m...)
	if len(objects) == 0 && err == nil {
		err = errors.New("holds no " + v1alpha1.PoolKind + "; " + helmHint)
	}
	return objects, err
}

func parseDocument(document []byte, aliases *aliasMeter) ([]v1alpha1.CherryNodePool, error) {
	if err := aliases.add(document); err != nil {
		return nil, err
	}
	data, err := yaml.YAMLToJSONStrict(document)
	if _, ok := errors.AsType[*json.UnsupportedValueError](err); ok {
		return nil, errors.New("holds .inf or .nan, which Kubernetes does not take for a number")
	}
	if err != nil {
		// The parser indents its message over several lines.
		return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	if string(data) == "null" {
		return nil, nil // The document is empty, or holds only comments.
	}
	return parseObject(data)
}

func parseObject(data []byte) ([]v1alpha1.CherryNodePool, error) {
	var kind struct {
		metav1.TypeMeta
		Spec json.RawMessage `json:"spec"`
	}
	if err := strictjson.UnmarshalCaseSensitivePreserveInts(data, &kind); err != nil {
		return nil, errors.New("is not a Kubernetes object")
	}
	switch {
	case kind.Kind == "List":
		return parseList(data)
	case kind.Kind == v1alpha1.PoolKind && kind.APIVersion == v1alpha1.GroupVersion.String():
		return parsePool(data)
	case kind.TypeMeta == metav1.TypeMeta{} && kind.Spec == nil:
		return nil, errors.New("is not a Kubernetes object; " + helmHint)
	case kind.Kind == "" || strings.Contains(kind.APIVersion, "cherry") || strings.EqualFold(kind.Kind, v1alpha1.PoolKind):
		return nil, fmt.Errorf("must have apiVersion %s and kind %s, not %q and %q", v1alpha1.GroupVersion, v1alpha1.PoolKind, kind.APIVersion, kind.Kind)
	}
	return nil, nil
}

// parseList reads what `kubectl get -o yaml` prints for several objects.
func parseList(data []byte) ([]v1alpha1.CherryNodePool, error) {
	var list metav1.List
	unknown, err := strictjson.UnmarshalStrict(data, &list)
	if err != nil {
		return nil, errors.New("items: must be a list of objects")
	}
	var objects []v1alpha1.CherryNodePool
	m := mistakes(unknown)
	for i, item := range list.Items {
		found, err := parseObject(item.Raw)
		objects = append(objects, found...)
		m.add(fmt.Sprintf("items[%d]", i), err)
	}
	return objects, errors.Join(m...)
}

// parsePool returns the one pool in data, or none if it cannot be decoded.
func parsePool(data []byte) ([]v1alpha1.CherryNodePool, error) {
	crd, err := loadSchema()
	if err != nil {
		return nil, fmt.Errorf("load the built-in CRD: %w", err)
	}
	var raw unstructured.Unstructured
	if err := raw.UnmarshalJSON(data); err != nil {
		return nil, err
	}
	problems := crd.admit(&raw)
	obj, err := decodePool(&raw)
	if problems == nil {
		// Otherwise the schema has named the cause already, and in plainer words than the decoder's.
		problems = err
	}
	if name := raw.GetName(); name != "" {
		problems = Within("pool "+name, problems)
	}
	if err != nil {
		return nil, problems
	}
	return []v1alpha1.CherryNodePool{obj}, problems
}

func decodePool(raw *unstructured.Unstructured) (v1alpha1.CherryNodePool, error) {
	var obj v1alpha1.CherryNodePool
	data, err := raw.MarshalJSON()
	if err != nil {
		return obj, err
	}
	err = strictjson.UnmarshalCaseSensitivePreserveInts(data, &obj)
	return obj, err
}
