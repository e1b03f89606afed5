// Package coreapis holds the types in coreapis/ against the CRDs that the core ships.
package coreapis

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	buffer "k8s.io/autoscaler/cluster-autoscaler/apis/capacitybuffer/autoscaling.x-k8s.io/v1beta1"
	quota "k8s.io/autoscaler/cluster-autoscaler/apis/capacityquota/autoscaling.x-k8s.io/v1beta1"
	request "k8s.io/autoscaler/cluster-autoscaler/apis/provisioningrequest/autoscaling.x-k8s.io/v1"
	"sigs.k8s.io/yaml"
)

func TestTypesHaveEveryFieldOfTheSchemas(t *testing.T) {
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-autoscaler").Output()
	require.NoError(t, err)
	files, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "pkg/apis/config/crd/*.yaml"))
	require.NoError(t, err)
	ours := map[string]reflect.Type{
		"CapacityBuffer": reflect.TypeFor[buffer.CapacityBuffer](), "CapacityQuota": reflect.TypeFor[quota.CapacityQuota](),
		"ProvisioningRequest": reflect.TypeFor[request.ProvisioningRequest](),
	}
	require.Len(t, files, len(ours))
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		var crd apiextensionsv1.CustomResourceDefinition
		require.NoError(t, yaml.Unmarshal(data, &crd))
		goType := ours[crd.Spec.Names.Kind]
		i := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
			return v.Name == filepath.Base(goType.PkgPath())
		})
		require.GreaterOrEqual(t, i, 0, file)

		want, got := map[string]string{}, map[string]string{}
		flattenSchema(want, "", crd.Spec.Versions[i].Schema.OpenAPIV3Schema)
		flattenType(got, "", goType)
		assert.Equal(t, want, got, crd.Spec.Names.Kind)
	}
}

// flattenSchema lists the type at each path, and which paths are required.
func flattenSchema(out map[string]string, path string, schema *apiextensionsv1.JSONSchemaProps) {
	switch out[path] = strings.TrimSpace(schema.Type + " " + schema.Format); {
	case schema.XIntOrString:
		out[path] = "quantity"
	case schema.Items != nil:
		flattenSchema(out, path+"[]", schema.Items.Schema)
	case schema.AdditionalProperties != nil:
		flattenSchema(out, path+"{}", schema.AdditionalProperties.Schema)
	}
	for name, property := range schema.Properties {
		flattenSchema(out, path+"."+name, &property)
	}
	for _, name := range schema.Required {
		out[path+"."+name+"!"] = "required"
	}
}

var leaves = map[reflect.Type]string{
	reflect.TypeFor[resource.Quantity](): "quantity", reflect.TypeFor[metav1.Time](): "string date-time", reflect.TypeFor[metav1.ObjectMeta](): "object",
	reflect.TypeFor[int32](): "integer int32", reflect.TypeFor[int64](): "integer int64",
}

func flattenType(out map[string]string, path string, t reflect.Type) {
	switch kind := t.Kind(); {
	case leaves[t] != "":
		out[path] = leaves[t]
	case kind == reflect.Pointer:
		flattenType(out, path, t.Elem())
	case kind == reflect.Slice:
		out[path] = "array"
		flattenType(out, path+"[]", t.Elem())
	case kind == reflect.Map:
		out[path] = "object"
		flattenType(out, path+"{}", t.Elem())
	case kind == reflect.Struct:
		out[path] = "object"
		for field := range t.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name == "" {
				flattenType(out, path, field.Type)
				continue
			}
			if flattenType(out, path+"."+name, field.Type); !strings.Contains(options, "omitempty") {
				out[path+"."+name+"!"] = "required"
			}
		}
	default:
		out[path] = kind.String()
	}
}
