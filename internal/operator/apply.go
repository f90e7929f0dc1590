package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bellows-autoscaler/bellows/internal/operator/api"
)

const (
	managerName  = "bellows-operator"
	managerLabel = "app.kubernetes.io/managed-by"
)

// operand is a Deployment and the objects around it.
type operand struct {
	// owner is nil if the resource is gone. Then only the objects' names matter.
	owner *unstructured.Unstructured
	// needs are written before the Deployment, and extras after it. Unwanted objects are deleted.
	needs, extras, unwanted []client.Object
	deployment              *appsv1.Deployment
	// policy is written before the operand is applied, since that may fail and so change what is to run.
	policy *corev1.ConfigMap
}

// result is what came of applying an operand.
type result struct {
	deployment *appsv1.Deployment
	// change is Create or Update if that was done to the Deployment.
	change string
	// failure is the reason of err, if it has one of its own.
	failure string
	err     error
}

func (p *pass) apply(ctx context.Context, o operand) (r result) {
	// A role that cannot be written does not hold the Deployment back, which may be on its way to making fewer moves.
	var errs []error
	for _, object := range o.needs {
		_, _, err := p.ensure(ctx, o.owner, object)
		errs = append(errs, err)
	}
	stored, change, err := p.ensure(ctx, o.owner, o.deployment)
	if err != nil {
		return result{failure: "Failed" + cmp.Or(change, "GetDeployment"), err: errors.Join(append(errs, err)...)}
	}
	r.deployment = new(appsv1.Deployment)
	r.change = change
	errs = append(errs, runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, r.deployment))
	for _, object := range o.extras {
		_, _, err := p.ensure(ctx, o.owner, object)
		errs = append(errs, err)
	}
	r.err = errors.Join(append(errs, p.discard(ctx, o.unwanted))...)
	return r
}

// remove does not leave the work to the garbage collector: a KubeDescheduler cannot own a ClusterRole.
func (p *pass) remove(ctx context.Context, o operand) error {
	return p.discard(ctx, slices.Concat([]client.Object{o.deployment, o.policy}, o.extras, o.needs, o.unwanted))
}

// managed reports whether this operator or OpenShift's has made an object.
func managed(u *unstructured.Unstructured) bool {
	return u.GetLabels()[managerLabel] == managerName ||
		slices.ContainsFunc(u.GetOwnerReferences(), func(r metav1.OwnerReference) bool {
			return r.Kind == api.ClusterAutoscalers.Kind || r.Kind == api.KubeDeschedulers.Kind
		})
}

// commonNames are those that another's object may have by chance. One of any other name is taken over.
var commonNames = []string{deschedulerName, metricsName, prometheusName, api.DeschedulerName}

// discard deletes those of the objects that are managed.
func (p *pass) discard(ctx context.Context, objects []client.Object) error {
	var errs []error
	for _, object := range objects {
		_, stored, err := p.lookUp(ctx, object)
		if stored != nil && managed(stored) {
			err = client.IgnoreNotFound(p.operator.client.Delete(ctx, stored,
				client.PropagationPolicy(metav1.DeletePropagationBackground)))
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// lookUp returns an object as it is wanted and as it is stored. Both are nil if the cluster lacks the kind.
func (p *pass) lookUp(ctx context.Context, object client.Object) (wanted, stored *unstructured.Unstructured, _ error) {
	kind, err := p.operator.client.GroupVersionKindFor(object)
	if err != nil {
		return nil, nil, err
	}
	for _, optional := range []api.Kind{serviceMonitors, prometheusRules} {
		if optional.GroupKind == kind.GroupKind() {
			if version, err := p.served(ctx, optional); version.Empty() {
				return nil, nil, err
			}
		}
	}
	wanted = new(unstructured.Unstructured)
	if wanted.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(object); err != nil {
		return nil, nil, err
	}
	wanted.SetGroupVersionKind(kind)
	delete(wanted.Object, "status")
	stored, err = p.operator.get(ctx, kind, object.GetNamespace(), object.GetName())
	return wanted, stored, err
}

// ensure creates an object or replaces its content, so that what others have added goes too. The change is what it
// did or tried to do: Create, Update or nothing.
func (p *pass) ensure(
	ctx context.Context, owner *unstructured.Unstructured, object client.Object,
) (_ *unstructured.Unstructured, change string, _ error) {
	wanted, stored, err := p.lookUp(ctx, object)
	if err != nil || wanted == nil {
		return nil, "", err
	}
	wanted.SetLabels(labels.Merge(wanted.GetLabels(), labels.Set{managerLabel: managerName}))
	if owner.GetNamespace() == "" || owner.GetNamespace() == wanted.GetNamespace() {
		wanted.SetOwnerReferences([]metav1.OwnerReference{{
			APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID(),
			Controller: new(true),
		}})
	}
	next := wanted
	switch {
	case stored == nil:
		change = "Create"
		err = p.operator.client.Create(ctx, next)
	case wanted.GetKind() == "ServiceAccount": // OpenShift's own is used as it is
		return stored, "", nil
	case !managed(stored) && slices.Contains(commonNames, stored.GetName()):
		change = "Create"
		err = fmt.Errorf("the one in the namespace %s is not the operator's, and is left alone; delete it, "+
			"or set DESCHEDULER_NAMESPACE", stored.GetNamespace())
	default:
		next = overlay(stored, wanted)
		if equality.Semantic.DeepEqual(next, stored) {
			return stored, "", nil
		}
		// The server fills in the defaults again, and stores nothing if that gives the same object.
		if err = p.operator.client.Update(ctx, next); err != nil ||
			next.GetResourceVersion() != stored.GetResourceVersion() {
			change = "Update"
		}
	}
	if err != nil {
		return nil, change, fmt.Errorf("writing the %s %s: %w", wanted.GetKind(), wanted.GetName(), err)
	}
	return next, change, nil
}

// overlay keeps of a stored object only others' labels and annotations, and a Deployment's size and strategy if none is
// wanted.
func overlay(stored, wanted *unstructured.Unstructured) *unstructured.Unstructured {
	next := wanted.DeepCopy()
	next.Object["metadata"] = runtime.DeepCopyJSONValue(stored.Object["metadata"])
	next.SetLabels(labels.Merge(stored.GetLabels(), wanted.GetLabels()))
	next.SetOwnerReferences(wanted.GetOwnerReferences())
	if annotations := wanted.GetAnnotations(); len(annotations) > 0 {
		next.SetAnnotations(labels.Merge(stored.GetAnnotations(), annotations))
	}
	if wanted.GetKind() != deploymentKind.Kind {
		return next
	}
	for _, path := range [][]string{{"spec", "replicas"}, {"spec", "strategy", "type"},
		{"spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"}} {
		_, given, _ := unstructured.NestedFieldNoCopy(next.Object, path...)
		if value, found, _ := unstructured.NestedFieldNoCopy(stored.Object, path...); found && !given {
			_ = unstructured.SetNestedField(next.Object, value, path...) // the path runs through maps
		}
	}
	return next
}
