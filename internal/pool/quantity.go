package pool

import (
	"errors"
	"maps"
	"math"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"cherry-autoscaler/api/v1alpha1"
)

const (
	// maxQuantity is a petabyte. The scheduler counts in thousandths, and those still fit an int64.
	maxQuantity       = 1e15
	maxQuantityLength = 40
)

var (
	errOutOfRange  = errors.New("is out of range")
	errNotQuantity = errors.New("must be a quantity such as 1Gi or 500m")
	// longExponent matches numbers such as 1e-999999999, which take minutes to parse or to compare.
	longExponent = regexp.MustCompile(`[eE][+-]?0*[1-9][0-9]{2}`)
)

// ParseQuantity reads a quantity from a user, and refuses one that no server could have.
func ParseQuantity(text string) (resource.Quantity, error) {
	if len(text) > maxQuantityLength || longExponent.MatchString(text) {
		return resource.Quantity{}, errOutOfRange
	}
	amount, err := resource.ParseQuantity(text)
	switch {
	case err != nil:
		return resource.Quantity{}, errNotQuantity
	case !inRange(&amount):
		return resource.Quantity{}, errOutOfRange
	}
	return amount, nil
}

// inRange does no exact arithmetic, so it is quick for any exponent. For 0e999999999 it sees NaN, and is false.
func inRange(amount *resource.Quantity) bool {
	return math.Abs(amount.AsApproximateFloat64()) <= maxQuantity
}

// dropHugeQuantities takes out what the API server has stored and later checks would choke on.
func dropHugeQuantities(spec *v1alpha1.PoolSpec) field.ErrorList {
	var errs field.ErrorList
	check := func(amount **resource.Quantity, parent, name string) {
		if *amount != nil && !inRange(*amount) {
			*amount = nil
			errs = append(errs, invalid(field.NewPath(parent, name), errOutOfRange.Error()))
		}
	}
	if r := spec.Requirements; r != nil {
		check(&r.MinMemory, "requirements", "minMemory")
		check(&r.MaxMemory, "requirements", "maxMemory")
	}
	if r := spec.Reserved; r != nil {
		check(&r.CPU, "reserved", "cpu")
		check(&r.Memory, "reserved", "memory")
		check(&r.EphemeralStorage, "reserved", "ephemeralStorage")
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Resources)) {
		if amount := spec.Resources[name]; !inRange(&amount) {
			delete(spec.Resources, name)
			errs = append(errs, invalid(entry(field.NewPath("resources"), name), errOutOfRange.Error()))
		}
	}
	return errs
}
