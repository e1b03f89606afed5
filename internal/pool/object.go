package pool

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"cherry-autoscaler/api/v1alpha1"
)

// FromObject reads a pool object with its annotations. The pool is returned even with
// an error, for its name and for further checks, but must then not buy.
//
// It does not apply the CRD's rules: the API server or ParseObjects has done that. So an object
// that was stored under an earlier, looser CRD keeps working.
func FromObject(obj *v1alpha1.CherryNodePool) (*Pool, error) {
	p := newObjectPool(obj.Name, obj.UID)
	obj.Spec.DeepCopyInto(&p.PoolSpec)
	rangeErrs := dropHugeQuantities(&p.PoolSpec)
	annotationErr := p.annotate(obj.Annotations)
	p.setDefaults()
	fieldErrs := slices.Concat(rangeErrs, p.validate(&obj.Spec))
	p.Bootstrap.UserData = Text([]byte(p.Bootstrap.UserData))
	return p, errors.Join(annotationErr, joinFields(fieldErrs))
}

// Unusable stands in for a pool whose settings are not known. It keeps the pool's servers from counting as orphans.
func Unusable(name string, uid types.UID, why string) *Pool {
	p := newObjectPool(name, uid)
	p.setDefaults()
	p.Broken = why
	return p
}

func newObjectPool(name string, uid types.UID) *Pool {
	return &Pool{
		Name:     name,
		Capacity: corev1.ResourceList{},
		Object:   &corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.PoolKind, Name: name, UID: uid},
	}
}
