package api

import (
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bellows-autoscaler/bellows/internal/provider/machines"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/claim"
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
	ScaleTargetRef claim.Ref `json:"scaleTargetRef"`
}

// MachineAutoscalerStatus says which group has the limits.
type MachineAutoscalerStatus struct {
	Status

	LastTargetRef *claim.Ref `json:"lastTargetRef,omitempty"`
	Replicas      *int64     `json:"replicas,omitempty" schema:"description: The size that the target asks for"`
}

// The kinds that a MachineAutoscaler may aim at.
var (
	MachineAPISets = NewKind(machines.MachineAPIGroup, "MachineSet", "machinesets")
	ClusterAPISets = NewKind(machines.ClusterAPIGroup, "MachineSet", "machinesets")
	TargetKinds    = []Kind{MachineAPISets, ClusterAPISets,
		NewKind(machines.ClusterAPIGroup, "MachineDeployment", "machinedeployments"), NewKind(machines.ClusterAPIGroup,
			"MachinePool", "machinepools")}
)

const (
	// Finalizer holds a MachineAutoscaler until its target has been released.
	Finalizer = "machinetarget.autoscaling.openshift.io"

	capacityPrefix = "capacity.cluster-autoscaler.kubernetes.io/"
)

// ID is namespace/name.
func (ma *MachineAutoscaler) ID() string { return ma.Namespace + "/" + ma.Name }

// ClaimOn is what the resource asks of a target, which may be nil.
func (ma *MachineAutoscaler) ClaimOn(target *unstructured.Unstructured) claim.Claim {
	return claim.Claim{
		ID: ma.ID(), Min: ma.Spec.MinReplicas, Max: ma.Spec.MaxReplicas,
		Ref: ma.Spec.ScaleTargetRef, Last: ma.Status.LastTargetRef, Target: target,
	}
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
		return Refuse("FailedGetTarget",
			"Error getting target: unsupported MachineAutoscaler target: spec.scaleTargetRef.apiVersion is missing; "+
				"set it to the target's, such as %s/v1beta1", machines.MachineAPIGroup)
	case !ref.Supported():
		return Refuse("FailedGetTarget",
			"Error getting target: unsupported MachineAutoscaler target: %.80q of %.80q; want a MachineSet of %s, "+
				"or a MachineDeployment, MachineSet or MachinePool of %s", ref.Kind, ref.APIVersion,
			machines.MachineAPIGroup, machines.ClusterAPIGroup)
	}
	return nil
}

// Claim writes the limits, the owner and the size of a new node on a target. The notes are about the target.
func (ma *MachineAutoscaler) Claim(target *unstructured.Unstructured) []Note {
	ma.ClaimOn(target).Write()
	annotations := target.GetAnnotations()
	hasGPUs, notes := copyCapacity(annotations)
	target.SetAnnotations(annotations)
	if !hasGPUs {
		return notes
	}
	accelerator, found, _ := unstructured.NestedString(target.Object,
		"spec", "template", "spec", "metadata", "labels", acceleratorLabel)
	warning := acceleratorWarning(accelerator)
	if !found {
		warning = fmt.Sprintf("GPU accelerator label not found on %s %s. %s", target.GetKind(), target.GetName(),
			acceleratorAdvice)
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
				Message: fmt.Sprintf(
					"the annotation %s is %.40q, not a whole number, so it is not copied; the limits still apply", key,
					value)})
			continue
		}
		fill(c.to, strconv.FormatUint(n*c.unit, 10))
		if c.from == "GPU" {
			hasGPUs = n > 0
			if hasGPUs {
				fill("gpu-type", "nvidia.com/gpu")
			} else {
				fill("gpu-type", "")
			}
		}
	}
	return hasGPUs, notes
}
