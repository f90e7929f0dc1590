// Package claim holds the rules by which a MachineAutoscaler takes, keeps and releases a node group. The operator
// applies them to a cluster, and the machines provider to a dump. It does no I/O.
//
// The way in is [Claim]. First [Release] each group that a claim [Claim.HasLeft]. Then, [OldestFirst], call
// [Claim.Write] on each valid claim that has no [Claim.Rival]. [ApplyAll] does all that for a dump.
package claim

import (
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// OwnerAnnotation on a group is the ID of the MachineAutoscaler that has claimed it.
	OwnerAnnotation = "autoscaling.openshift.io/machineautoscaler"
	// MinSuffix and MaxSuffix follow the name of a group's API, and make the annotations for its limits.
	MinSuffix = "/cluster-api-autoscaler-node-group-min-size"
	MaxSuffix = "/cluster-api-autoscaler-node-group-max-size"

	machineAPI = "machine.openshift.io"
	clusterAPI = "cluster.x-k8s.io"
)

// Ref names a group.
type Ref struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind" schema:"minLength: 1"`
	Name       string `json:"name" schema:"minLength: 1"`
}

// GroupKind leaves out the version, as all of a kind's versions are the same objects.
func (r Ref) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind()
}

// Supported reports whether a MachineAutoscaler may aim at this kind.
func (r Ref) Supported() bool {
	switch r.GroupKind().Group {
	case machineAPI:
		return r.Kind == "MachineSet"
	case clusterAPI:
		return slices.Contains([]string{"MachineSet", "MachineDeployment", "MachinePool"}, r.Kind)
	}
	return false
}

// Names reports whether a reference, which may be nil, is to a group.
func (r *Ref) Names(group *unstructured.Unstructured) bool {
	return r != nil && r.Name == group.GetName() && r.GroupKind() == group.GroupVersionKind().GroupKind()
}

// Claim is what one MachineAutoscaler asks for.
type Claim struct {
	ID       string // namespace/name
	Min, Max int32
	Ref      Ref  // spec.scaleTargetRef
	Last     *Ref // status.lastTargetRef
	// Target is the group that Ref names. It is nil if there is none, or the MachineAutoscaler is being deleted.
	Target *unstructured.Unstructured
}

// OldestFirst orders MachineAutoscalers. Of two that name one free group, the first takes it.
func OldestFirst(a, b *unstructured.Unstructured) int {
	return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
}

// Holds reports whether a group, which may be nil, names this claim as its owner.
func (c Claim) Holds(group *unstructured.Unstructured) bool {
	return group != nil && group.GetAnnotations()[OwnerAnnotation] == c.ID
}

// HasLeft reports whether a group is to be released. The group and the claim must name each other, because a status
// may be stale, and a copy of a group carries the annotations of the original.
func (c Claim) HasLeft(group *unstructured.Unstructured) bool {
	named := c.Last.Names(group) || c.Ref.Names(group)
	return named && group != c.Target && c.Holds(group) && DeploymentOf(group) == ""
}

// Rival returns the ID of another claim that holds the target, or "". An owner that is gone, or that now aims at
// another group, is no rival.
func (c Claim) Rival(all []Claim) string {
	for _, other := range all {
		if other.ID != c.ID && other.Target == c.Target && other.Holds(c.Target) {
			return other.ID
		}
	}
	return ""
}

// Write puts the limits and the owner on the target.
func (c Claim) Write() {
	api := c.Target.GroupVersionKind().Group
	annotations := c.Target.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[OwnerAnnotation] = c.ID
	annotations[api+MinSuffix] = strconv.Itoa(int(c.Min))
	annotations[api+MaxSuffix] = strconv.Itoa(int(c.Max))
	c.Target.SetAnnotations(annotations)
}

// Release takes the limits and the owner off a group.
func Release(group *unstructured.Unstructured) {
	api := group.GroupVersionKind().Group
	annotations := group.GetAnnotations()
	for _, key := range []string{OwnerAnnotation, api + MinSuffix, api + MaxSuffix} {
		delete(annotations, key)
	}
	group.SetAnnotations(annotations)
}

// DeploymentOf names the MachineDeployment that a set belongs to, or returns "". Such a set cannot be a target: its
// MachineDeployment sets its size, and copies its own annotations to it.
func DeploymentOf(group *unstructured.Unstructured) string {
	owner := metav1.GetControllerOf(group)
	if owner == nil || owner.Kind != "MachineDeployment" {
		return ""
	}
	return owner.Name
}
