package dump

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// noteManifest finds the objects that no API server has seen, which have no status, and stands in for the
// controller that would write one.
func (r *reader) noteManifest(j job) {
	switch o := j.decoded.(type) {
	case *corev1.Pod:
		if o.Spec.NodeName == "" && o.Status.Phase == "" && len(o.Status.Conditions)+len(o.Spec.SchedulingGates) == 0 {
			o.Status.Conditions = []corev1.PodCondition{{
				Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
			}}
		}
	case *policyv1.PodDisruptionBudget:
		var written struct{ Status *struct{} }
		r.bareBudgets = slices.DeleteFunc(r.bareBudgets, func(b *policyv1.PodDisruptionBudget) bool {
			return b.Name == o.Name && b.Namespace == o.Namespace
		})
		if json.Unmarshal(j.object.json, &written, decoding) == nil && written.Status == nil {
			r.bareBudgets = append(r.bareBudgets, o)
		}
	}
}

// fillGaps deals with what the input as a whole leaves out.
func (r *reader) fillGaps() {
	// A list of nothing leaves no trace, and a cluster whose device nodes are all gone has no slices.
	if r.seen.HasAll(cluster.ResourceClaims, cluster.DeviceClasses) && !r.seen.Has(cluster.ResourceSlices) {
		r.Store.Apply(cluster.Listed{Kind: cluster.ResourceSlices})
		r.warn("the dump has no ResourceSlices, so its nodes are taken to have no devices")
	}
	hasMachines, wantsMachines := false, false
	for _, u := range r.machines {
		replicas, _, _ := unstructured.NestedInt64(u.Object, "spec", "replicas")
		hasMachines = hasMachines || u.GetKind() == "Machine"
		wantsMachines = wantsMachines ||
			(replicas > 0 && (u.GetKind() == "MachineSet" || u.GetKind() == "MachineDeployment"))
	}
	if wantsMachines && !hasMachines {
		r.warn("the dump has no Machines, so no node is tied to its group and every replica counts as on its way")
	}
	if len(r.bareBudgets) == 0 {
		return
	}
	s := r.Store.Snapshot()
	pods := slices.Clone(s.Pending)
	for _, n := range s.Nodes {
		pods = append(pods, n.Pods...)
	}
	expected, healthy := map[string]int{}, map[string]int{}
	for _, p := range pods {
		for _, b := range s.PDBsOf(p.Class) {
			expected[b.Key]++
			if p.Ready && !p.Terminating() {
				healthy[b.Key]++
			}
		}
	}
	for _, b := range r.bareBudgets {
		key := cmp.Or(b.Namespace, corev1.NamespaceDefault) + "/" + b.Name
		b.Status = pdbStatus(&b.Spec, expected[key], healthy[key])
		r.Store.Apply(cluster.Put{Object: b})
	}
}

// pdbStatus is what the disruption controller would write. A spec that it would refuse allows nothing.
func pdbStatus(spec *policyv1.PodDisruptionBudgetSpec, expected, healthy int) policyv1.PodDisruptionBudgetStatus {
	desired, err := intstr.GetScaledValueFromIntOrPercent(cmp.Or(spec.MaxUnavailable, spec.MinAvailable), expected, true)
	if err != nil {
		desired = expected
	} else if spec.MaxUnavailable != nil {
		desired = max(0, expected-desired)
	}
	//nolint:gosec // counts of pods
	return policyv1.PodDisruptionBudgetStatus{
		CurrentHealthy: int32(healthy), DesiredHealthy: int32(desired),
		DisruptionsAllowed: int32(max(0, healthy-desired)),
	}
}
