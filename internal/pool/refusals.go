package pool

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// refusal is what the CRD has against a pool in a file.
type refusal struct {
	error
	pool string
	// about holds the fields that it is about, as FromObject would name them.
	about []string
}

// Beyond drops from err the problems with fields of a pool that ParseObjects has refused already.
func Beyond(refused error, name string, err error) error {
	reported := map[string]bool{}
	for _, problem := range Split(refused) {
		if r, ok := errors.AsType[refusal](problem); ok && r.pool == name {
			for _, path := range r.about {
				reported[path] = true
			}
		}
	}
	return errors.Join(slices.DeleteFunc(Split(err), func(problem error) bool {
		found, ok := errors.AsType[fieldError](problem)
		return ok && reported[found.cause.Field]
	})...)
}

// keyOfEntry matches the path of a taint's key.
var keyOfEntry = regexp.MustCompile(`\[\d+\]\.key$`)

// fieldsAbout lists a path, and its children by the words of a message, since a rule over several fields names them.
func fieldsAbout(path, message string) []string {
	paths := []string{path}
	for word := range strings.FieldsSeq(message) {
		paths = append(paths, path+"."+strings.TrimSuffix(word, ","))
	}
	for i := range paths {
		paths[i] = keyOfEntry.ReplaceAllString(strings.TrimPrefix(paths[i], "spec."), `[""]`)
	}
	return paths
}

// filter removes from decoded JSON each value that keep refuses. Paths are spelled as the OpenAPI validator spells them.
type filter func(path string, value any, s *schema.Structural) bool

func (keep filter) apply(path string, value any, s *schema.Structural) (kept any, ok bool) {
	if s == nil {
		return value, true
	}
	if !keep(path, value, s) {
		return nil, false
	}
	switch typed := value.(type) {
	case map[string]any:
		for name, child := range typed {
			if typed[name], ok = keep.apply(path+"."+name, child, childSchema(s, name)); !ok {
				delete(typed, name)
			}
		}
	case []any:
		items := []any{}
		for i, child := range typed {
			if item, ok := keep.apply(fmt.Sprintf("%s[%d]", path, i), child, s.Items); ok {
				items = append(items, item)
			}
		}
		return items, true
	}
	return value, true
}

func childSchema(s *schema.Structural, name string) *schema.Structural {
	if child, ok := s.Properties[name]; ok {
		return &child
	}
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties.Structural
	}
	return nil
}

func (s *crdSchema) filterSpec(obj map[string]any, keep filter) {
	if _, ok := keep.apply("spec", obj["spec"], childSchema(s.structural, "spec")); !ok {
		delete(obj, "spec")
	}
}

// dropBadNumbers takes out the numbers that the validators would hang on, or would describe poorly.
func (s *crdSchema) dropBadNumbers(obj map[string]any) field.ErrorList {
	var errs field.ErrorList
	s.filterSpec(obj, func(path string, value any, s *schema.Structural) bool {
		err := checkNumber(value, s)
		if err != nil {
			errs = append(errs, field.TypeInvalid(field.NewPath(path), field.OmitValueType{}, err.Error()))
		}
		return err == nil
	})
	return errs
}

var errTooLarge = errors.New("is too large")

func checkNumber(value any, s *schema.Structural) error {
	if number, ok := value.(float64); ok && math.Abs(number) >= math.MaxInt64 {
		return errTooLarge
	}
	isQuantity := s.XIntOrString && s.ValueValidation != nil && s.ValueValidation.Pattern != ""
	if number, ok := value.(int64); ok && s.XIntOrString && !isQuantity && (number > math.MaxInt32 || number < math.MinInt32) {
		return errTooLarge
	}
	if text, ok := value.(string); ok && isQuantity {
		_, err := ParseQuantity(text)
		return err
	}
	return nil
}

// dropRefused takes out refused values, so that the rest can be decoded and checked further.
// A list or a map stays unless it is of the wrong type, since its entries may hold mistakes of their own.
func (s *crdSchema) dropRefused(obj map[string]any, errs field.ErrorList) {
	refused, mistyped := map[string]bool{}, map[string]bool{}
	for _, err := range errs {
		refused[err.Field] = true
		mistyped[err.Field] = mistyped[err.Field] || err.Type == field.ErrorTypeTypeInvalid
	}
	s.filterSpec(obj, func(path string, _ any, s *schema.Structural) bool {
		return !refused[path] || (!mistyped[path] && (s.Type == "object" || s.Type == "array"))
	})
}

// meant returns the field that an unknown one is nearest to, as its parent's path and its name. The name is empty if none is near.
func (s *crdSchema) meant(unknown string) (parent, name string) {
	steps := strings.Split(unknown, ".")
	at := s.structural
	for i, step := range steps {
		fieldName, _, inList := strings.Cut(step, "[")
		next := childSchema(at, fieldName)
		if next != nil && inList {
			next = next.Items
		}
		if next == nil {
			return strings.Join(steps[:i], "."), nearest(step, slices.Sorted(maps.Keys(at.Properties)))
		}
		at = next
	}
	return "", ""
}

// metadataTypes is the part of an object's metadata that people write. The CRD leaves its types to a decoder with cryptic messages.
var metadataTypes = func() *schema.Structural {
	text := schema.Structural{Generic: schema.Generic{Type: "string"}}
	texts := schema.Structural{Generic: schema.Generic{Type: "object"}, AdditionalProperties: &schema.StructuralOrBool{Structural: &text}}
	return &schema.Structural{
		Generic:    schema.Generic{Type: "object"},
		Properties: map[string]schema.Structural{"name": text, "namespace": text, "labels": texts, "annotations": texts},
	}
}()

func dropMistypedMetadata(obj map[string]any) field.ErrorList {
	var errs field.ErrorList
	keep := filter(func(path string, value any, s *schema.Structural) bool {
		given := typeOf(value)
		if given == s.Type || given == "null" {
			return true
		}
		errs = append(errs, field.TypeInvalid(field.NewPath(path), field.OmitValueType{}, wrongTypeDetail(s.Type, given)))
		return false
	})
	if _, ok := keep.apply("metadata", obj["metadata"], metadataTypes); !ok {
		delete(obj, "metadata")
	}
	return errs
}

// typeOf names a decoded value's type as OpenAPI does.
func typeOf(value any) string {
	switch value.(type) {
	case string:
		return "string"
	case bool:
		return "boolean"
	case int64:
		return "integer"
	case float64:
		return "number"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return "null"
}
