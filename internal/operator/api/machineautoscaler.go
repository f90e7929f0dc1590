package api

import (
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bellows-autoscaler/bellows/internal/provider/machines"
)

// MachineAutoscaler gives one group its limits.
type MachineAutoscaler struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec   MachineAutoscalerSpec   `json:"spec,omitzero"`
	Status MachineAutoscalerStatus `json:"status,omitzero"`
}

// MachineAutoscalerSpec names the group and its limits.
type MachineAutoscalerSpec struct {
	MinReplicas    int32     `json:"minReplicas" schema:"minimum: 0"`
	MaxReplicas    int32     `json:"maxReplicas" schema:"minimum: 1"`
	ScaleTargetRef TargetRef `json:"scaleTargetRef"`
}

// MachineAutoscalerStatus says which group has the limits.
type MachineAutoscalerStatus struct {
	Status

	LastTargetRef *TargetRef `json:"lastTargetRef,omitempty"`
	Replicas      *int64     `json:"replicas,omitempty" schema:"description: The size that the target asks for"`
}

// TargetRef names a group.
type TargetRef struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind" schema:"minLength: 1"`
	Name       string `json:"name" schema:"minLength: 1"`
}

// The kinds that a MachineAutoscaler may aim at.
var (
	MachineAPISets = NewKind(machines.MachineAPIGroup, "MachineSet", "machinesets")
	ClusterAPISets = NewKind(machines.ClusterAPIGroup, "MachineSet", "machinesets")
	TargetKinds    = []Kind{MachineAPISets, ClusterAPISets,
		NewKind(machines.ClusterAPIGroup, "MachineDeployment", "machinedeployments"), NewKind(machines.ClusterAPIGroup, "MachinePool", "machinepools")}
)

const (
	// Finalizer holds a MachineAutoscaler until its target has been released.
	Finalizer = "machinetarget.autoscaling.openshift.io"
	// OwnerAnnotation on a target is the ID of the MachineAutoscaler that has claimed it.
	OwnerAnnotation = "autoscaling.openshift.io/machineautoscaler"

	minSuffix      = "/cluster-api-autoscaler-node-group-min-size"
	maxSuffix      = "/cluster-api-autoscaler-node-group-max-size"
	capacityPrefix = "capacity.cluster-autoscaler.kubernetes.io/"
)

// ID is namespace/name.
func (ma *MachineAutoscaler) ID() string { return ma.Namespace + "/" + ma.Name }

// GroupKind leaves out the version, as all of a kind's versions are the same objects.
func (r TargetRef) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind()
}

// Names reports whether a reference, which may be nil, is to a group.
func (r *TargetRef) Names(group *unstructured.Unstructured) bool {
	return r != nil && r.Name == group.GetName() && r.GroupKind() == group.GroupVersionKind().GroupKind()
}

// Check says why the resource can have no effect, whatever groups exist. A missing apiVersion is not guessed:
// OpenShift's operator does not obey such a resource, and replacing it must not start to scale a group.
func (ma *MachineAutoscaler) Check(watched string) *Refusal {
	ref := ma.Spec.ScaleTargetRef
	switch err := ma.Validate(); {
	case ma.Namespace != watched:
		return Refuse("Ignored", "this MachineAutoscaler is ignored: only those in the namespace %s are obeyed", watched)
	case err != nil:
		return Invalid(MachineAutoscalers, err)
	case ref.APIVersion == "":
		return Refuse("FailedGetTarget", "Error getting target: unsupported MachineAutoscaler target: spec.scaleTargetRef.apiVersion is missing; "+
			"set it to the target's, such as %s/v1beta1", machines.MachineAPIGroup)
	case !slices.ContainsFunc(TargetKinds, func(k Kind) bool { return k.GroupKind == ref.GroupKind() }):
		return Refuse("FailedGetTarget", "Error getting target: unsupported MachineAutoscaler target: %.80q of %.80q; want a MachineSet of %s, "+
			"or a MachineDeployment, MachineSet or MachinePool of %s", ref.Kind, ref.APIVersion, machines.MachineAPIGroup, machines.ClusterAPIGroup)
	}
	return nil
}

// Claim writes the limits, the owner and the size of a new node on a target. The notes are about the target.
func (ma *MachineAutoscaler) Claim(target *unstructured.Unstructured) []Note {
	group, annotations := target.GroupVersionKind().Group, target.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[OwnerAnnotation] = ma.ID()
	annotations[group+minSuffix] = strconv.Itoa(int(ma.Spec.MinReplicas))
	annotations[group+maxSuffix] = strconv.Itoa(int(ma.Spec.MaxReplicas))
	hasGPUs, notes := copyCapacity(annotations)
	target.SetAnnotations(annotations)
	if !hasGPUs {
		return notes
	}
	accelerator, found, _ := unstructured.NestedString(target.Object, "spec", "template", "spec", "metadata", "labels", acceleratorLabel)
	warning := acceleratorWarning(accelerator)
	if !found {
		warning = fmt.Sprintf("GPU accelerator label not found on %s %s. %s", target.GetKind(), target.GetName(), acceleratorAdvice)
	}
	if warning != "" {
		notes = append(notes, Note{Reason: reasonAccelerator, Message: warning, Warning: true})
	}
	return notes
}

// copyCapacity gives the Machine API's scale-from-zero annotations their Cluster API names, where those are absent.
func copyCapacity(annotations map[string]string) (hasGPUs bool, notes []Note) {
	fill := func(name, value string) {
		if _, present := annotations[capacityPrefix+name]; !present {
			annotations[capacityPrefix+name] = value
		}
	}
	for _, c := range []struct {
		from, to string
		unit     uint64
	}{{"vCPU", "cpu", 1}, {"memoryMb", "memory", 1 << 20}, {"GPU", "gpu-count", 1}, {"maxPods", "maxPods", 1}} {
		key := machines.MachineAPIGroup + "/" + c.from
		value, present := annotations[key]
		if !present {
			continue
		}
		n, err := strconv.ParseUint(value, 10, 32)
		if err != nil {
			notes = append(notes, Note{Reason: "InvalidCapacity", Warning: true,
				Message: fmt.Sprintf("the annotation %s is %.40q, not a whole number, so it is not copied; the limits still apply", key, value)})
			continue
		}
		fill(c.to, strconv.FormatUint(n*c.unit, 10))
		if c.from == "GPU" {
			if hasGPUs = n > 0; hasGPUs {
				fill("gpu-type", "nvidia.com/gpu")
			} else {
				fill("gpu-type", "")
			}
		}
	}
	return hasGPUs, notes
}

// Release takes the limits and the owner off a target.
func Release(target *unstructured.Unstructured) {
	group, annotations := target.GroupVersionKind().Group, target.GetAnnotations()
	for _, key := range []string{OwnerAnnotation, group + minSuffix, group + maxSuffix} {
		delete(annotations, key)
	}
	target.SetAnnotations(annotations)
}
