package pool

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"cherry-autoscaler/api/v1alpha1"
)

// crdYAML is the chart's CherryNodePool CRD. `make generate` writes both files.
//
//go:embed zz_generated.crd.yaml
var crdYAML []byte

// crdSchema checks a pool from a file with the validators that the API server would run on it.
type crdSchema struct {
	structural *schema.Structural
	openAPI    validation.SchemaValidator
	rules      *cel.Validator
}

// loadSchema compiles the CRD on first use. Only commands that read pool files pay for it.
var loadSchema = sync.OnceValues(func() (*crdSchema, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(crdYAML, &crd); err != nil {
		return nil, err
	}
	for _, version := range crd.Spec.Versions {
		if version.Name == v1alpha1.GroupVersion.Version {
			return compileSchema(version.Schema.OpenAPIV3Schema)
		}
	}
	return nil, fmt.Errorf("it has no version %s", v1alpha1.GroupVersion.Version)
})

func compileSchema(versioned *apiextensionsv1.JSONSchemaProps) (*crdSchema, error) {
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(versioned, &props, nil); err != nil {
		return nil, err
	}
	structural, err := schema.NewStructural(&props)
	if err != nil {
		return nil, err
	}
	openAPI, _, err := validation.NewSchemaValidator(&props)
	if err != nil {
		return nil, err
	}
	return &crdSchema{structural: structural, openAPI: openAPI, rules: cel.NewValidator(structural, true, celconfig.PerCallLimit)}, nil
}

// admit treats an object as the API server treats a create with strict field validation, and returns every reason to refuse it.
// It drops unknown, null and refused fields from obj, and fills in defaults.
func (s *crdSchema) admit(obj *unstructured.Unstructured) error {
	// A create ignores the status.
	unstructured.RemoveNestedField(obj.Object, "status")
	fieldErrs := dropMistypedMetadata(obj.Object)
	metadata, found, unknown, err := objectmeta.GetObjectMetaWithOptions(obj.Object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return Within("metadata", err)
	}
	if !found {
		metadata = &metav1.ObjectMeta{}
	}
	unknown = append(unknown, pruning.PruneWithOptions(obj.Object, s.structural, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	defaulting.PruneNonNullableNullsWithoutDefaults(obj.Object, s.structural)
	defaulting.Default(obj.Object, s.structural)
	fieldErrs = append(fieldErrs, s.dropBadNumbers(obj.Object)...)
	fieldErrs = withoutEchoes(append(fieldErrs, s.validate(obj, metadata)...))
	s.dropRefused(obj.Object, fieldErrs)

	var errs []error
	for _, path := range unknown {
		parent, name := s.meant(path)
		errs = append(errs, refusal{fmt.Errorf("unknown field %q%s", path, hint(name)), obj.GetName(), fieldsAbout(parent, name)})
		fieldErrs = slices.DeleteFunc(fieldErrs, func(err *field.Error) bool { return name != "" && asksFor(err, parent, name) })
	}
	// The validators walk maps, so their order differs from run to run.
	slices.SortStableFunc(fieldErrs, func(a, b *field.Error) int { return strings.Compare(a.Field, b.Field) })
	for _, err := range fieldErrs {
		err.Detail = plainDetail(err)
		errs = append(errs, refusal{fieldError{err}, obj.GetName(), fieldsAbout(err.Field, err.Detail)})
	}
	return errors.Join(errs...)
}

func (s *crdSchema) validate(obj *unstructured.Unstructured, metadata *metav1.ObjectMeta) field.ErrorList {
	// A create ignores the namespace of a cluster-scoped object.
	metadata.Namespace = ""

	errs := metavalidation.ValidateObjectMeta(metadata, false, metavalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	errs = append(errs, dropSummaries(validation.ValidateCustomResource(nil, obj.Object, s.openAPI))...)
	errs = append(errs, listtype.ValidateListSetsAndMaps(nil, s.structural, obj.Object)...)
	broken, _ := s.rules.Validate(context.Background(), nil, s.structural, obj.Object, nil, celconfig.RuntimeCELCostBudget)
	if slices.ContainsFunc(errs, isUnreadable) {
		// The API server would run no rule now. Those that could be evaluated still tell of real mistakes.
		broken = slices.DeleteFunc(broken, func(err *field.Error) bool { return strings.Contains(err.Detail, " rule: ") })
	}
	return append(errs, broken...)
}

// withoutEchoes keeps one error for a field that is missing or of the wrong type.
func withoutEchoes(errs field.ErrorList) field.ErrorList {
	unreadable := map[string]bool{}
	var kept field.ErrorList
	for _, err := range errs {
		if !unreadable[err.Field] {
			kept = append(kept, err)
			unreadable[err.Field] = isUnreadable(err)
		}
	}
	return kept
}

// asksFor reports an error that only says that a field is missing.
func asksFor(err *field.Error, parent, name string) bool {
	if err.Type == field.ErrorTypeRequired {
		return err.Field == strings.TrimPrefix(parent+"."+name, ".")
	}
	return err.Field == parent && strings.HasPrefix(err.Detail, "give ") && strings.Contains(err.Detail, name)
}

// dropSummaries removes the OpenAPI validator's errors that have no path, which restate those that have one.
// It never empties a list, so a refused object stays refused.
func dropSummaries(errs field.ErrorList) field.ErrorList {
	specific := slices.DeleteFunc(slices.Clone(errs), hasNoPath)
	if len(specific) == 0 {
		return errs
	}
	return specific
}

// isUnreadable reports a missing or mistyped field. CEL rules that read it fail with errors of their own.
func isUnreadable(err *field.Error) bool {
	return err.Type == field.ErrorTypeRequired || err.Type == field.ErrorTypeTypeInvalid
}

// wrongType matches the OpenAPI validator's message for a value of the wrong type. The groups are the wanted and the given type.
var wrongType = regexp.MustCompile(`^must be of type (\S+): "(\w+)"$`)

// typeWords names OpenAPI's types for someone who writes YAML.
var typeWords = map[string]string{
	"integer": "a whole number", "number": "a decimal number", "string": "text", "boolean": "true or false",
	"array": "a list", "object": "a map", "null": "an empty value", "integer,string": "a whole number or text",
	"int32": "a whole number", "int64": "a whole number", "float64": "a decimal number",
}

// plainDetail rewords the validators' messages that do not read well after the field's path. Others pass unchanged.
func plainDetail(err *field.Error) string {
	detail := strings.TrimPrefix(err.Detail, err.Field+" in body ")
	types := wrongType.FindStringSubmatch(detail)
	switch {
	case err.Type == field.ErrorTypeRequired:
		return "is required"
	case err.Type == field.ErrorTypeNotSupported:
		return fmt.Sprintf("%.100q is not among the %s", fmt.Sprint(err.BadValue), detail)
	case types != nil && typeWords[types[1]] != "" && typeWords[types[2]] != "":
		return wrongTypeDetail(types[1], types[2])
	}
	return detail
}

func wrongTypeDetail(wanted, given string) string {
	return fmt.Sprintf("must be %s, not %s", typeWords[wanted], typeWords[given]) + quotingHint(wanted, given)
}

func quotingHint(wanted, given string) string {
	switch {
	case given == "string" && (wanted == "integer" || wanted == "boolean"):
		return "; write it without quotes"
	case strings.HasSuffix(wanted, "string") && (given == "integer" || given == "number" || given == "boolean"):
		return "; put it in quotes"
	}
	return ""
}
