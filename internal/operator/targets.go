package operator

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/bellows-autoscaler/bellows/internal/operator/api"
)

// claimant is a MachineAutoscaler and the group that it names, which is nil if there is none.
type claimant struct {
	resource *api.MachineAutoscaler

	object, target *unstructured.Unstructured
	// stuck is set if it cannot be read, or cannot free its last target.
	stuck *api.Refusal
}

func (c claimant) holds(group *unstructured.Unstructured) bool {
	return group != nil && group.GetAnnotations()[api.OwnerAnnotation] == c.resource.ID()
}

// keepTargets serves the MachineAutoscalers. A group is released only if it and its holder name each other: a status
// may be stale, and a copy of a group carries the annotations of the original.
func keepTargets(ctx context.Context, p *pass) error {
	objects, err := p.list(ctx, api.MachineAutoscalers, "")
	if err != nil || len(objects) == 0 {
		return err
	}
	groups, err := p.groups(ctx)
	if err != nil {
		return err
	}
	unseen, err := p.unseen(ctx)
	if err != nil {
		return err
	}
	// Of two that name one free group, the older takes it.
	slices.SortStableFunc(objects, func(a, b unstructured.Unstructured) int {
		return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
	})
	var claimants []claimant
	for i := range objects {
		c := claimant{object: &objects[i]}
		c.resource, c.stuck = api.Read[api.MachineAutoscaler](api.MachineAutoscalers, c.object)
		if i := slices.IndexFunc(groups, c.resource.Spec.ScaleTargetRef.Names); i >= 0 && c.resource.DeletionTimestamp == nil {
			c.target = groups[i]
		}
		if err := p.release(ctx, c, groups); apierrors.IsConflict(err) {
			return err
		} else if err != nil {
			c.stuck = api.Refuse("FailedFinalizeTarget", "Error finalizing target: %v", err)
			if p.carryOn(err); c.resource.DeletionTimestamp != nil {
				p.carryOn(p.report(ctx, c.object, refused(c.stuck), &c.resource.Status.Status, &c.resource.Status))
			}
		}
		if c.resource.DeletionTimestamp == nil {
			claimants = append(claimants, c)
		}
	}
	for _, c := range claimants {
		o, err := p.claim(ctx, c, claimants)
		if p.carryOn(err); apierrors.IsConflict(err) {
			continue
		}
		if o.ready {
			o.notes = append(o.notes, unseen(c.target.GroupVersionKind().Group)...)
		}
		o.notes = append(o.notes, c.copies(groups, claimants)...)
		p.carryOn(p.report(ctx, c.object, o, &c.resource.Status.Status, &c.resource.Status))
	}
	return nil
}

// copies tells of the groups that bear a MachineAutoscaler's claim, and that none aims at.
func (c claimant) copies(groups []*unstructured.Unstructured, all []claimant) (notes []api.Note) {
	for _, g := range groups {
		if c.holds(g) && deploymentOf(g) == "" && !c.resource.Status.LastTargetRef.Names(g) && !slices.ContainsFunc(all, func(other claimant) bool { return other.target == g }) {
			notes = append(notes, api.Note{Reason: "CopiedClaim", Warning: true, Message: fmt.Sprintf(
				"%s %s names this MachineAutoscaler as its owner, but is not its target, so its limits stay as they are; give it one of its own", g.GetKind(), g.GetName())})
		}
	}
	return notes
}

func (p *pass) targetNamespace(group string) string {
	if group == api.MachineAPISets.Group {
		return p.operator.Namespace
	}
	return p.operator.Watched
}

func (p *pass) groups(ctx context.Context) (groups []*unstructured.Unstructured, _ error) {
	for _, kind := range api.TargetKinds {
		found, err := p.list(ctx, kind, p.targetNamespace(kind.Group))
		if err != nil {
			return nil, err
		}
		for i := range found {
			groups = append(groups, &found[i])
		}
	}
	return groups, nil
}

// unseen returns a function that says why the operator's autoscaler will not read the limits on a group of an API.
func (p *pass) unseen(ctx context.Context) (func(group string) []api.Note, error) {
	autoscalers, err := p.list(ctx, api.ClusterAutoscalers, "")
	if err != nil {
		return nil, err
	}
	site, err := p.site(ctx)
	return func(group string) []api.Note {
		switch {
		case !slices.ContainsFunc(autoscalers, func(u unstructured.Unstructured) bool { return u.GetName() == p.operator.Name }):
			return []api.Note{{Reason: "NoClusterAutoscaler", Message: "there is no ClusterAutoscaler " + p.operator.Name + ", so the operator runs nothing that reads the limits"}}
		case !site.scales(group, p.targetNamespace(group)):
			return []api.Note{{Reason: "TargetNotScaled", Warning: true, Message: fmt.Sprintf(
				"the autoscaler, with the provider %s, does not scale groups of %s in %s; see CLUSTER_AUTOSCALER_CLOUD_PROVIDER", site.provider, group, p.targetNamespace(group))}}
		}
		return nil
	}, err
}

// deploymentOf names the MachineDeployment that a set belongs to, and that copies its own annotations to it.
func deploymentOf(group *unstructured.Unstructured) string {
	if owner := metav1.GetControllerOf(group); owner != nil && owner.Kind == "MachineDeployment" {
		return owner.Name
	}
	return ""
}

// release frees the group that a MachineAutoscaler has left, and then lets a deleted one go.
func (p *pass) release(ctx context.Context, c claimant, groups []*unstructured.Unstructured) error {
	for _, g := range groups {
		named := c.resource.Status.LastTargetRef.Names(g) || c.resource.Spec.ScaleTargetRef.Names(g)
		if !named || g == c.target || !c.holds(g) || deploymentOf(g) != "" {
			continue
		}
		before := g.DeepCopy()
		api.Release(g)
		if err := client.IgnoreNotFound(p.patch(ctx, before, g)); err != nil {
			*g = *before
			return err
		}
	}
	if before := c.object.DeepCopy(); c.resource.DeletionTimestamp != nil && controllerutil.RemoveFinalizer(c.object, api.Finalizer) {
		return client.IgnoreNotFound(p.patch(ctx, before, c.object))
	}
	return nil
}

func (p *pass) patch(ctx context.Context, before, after *unstructured.Unstructured) error {
	return p.operator.client.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// obstacle says why a MachineAutoscaler cannot have its target. An owner that is gone, or has moved on, is none.
func (p *pass) obstacle(c claimant, all []claimant) *api.Refusal {
	if refusal := c.resource.Check(p.operator.Watched); refusal != nil {
		return refusal
	}
	ref := c.resource.Spec.ScaleTargetRef
	if c.target == nil {
		return api.Refuse("FailedGetTarget", "Error getting target: there is no %s %.80q in the namespace %s; it is picked up once it exists",
			ref.GroupKind(), ref.Name, p.targetNamespace(ref.GroupKind().Group))
	}
	if parent := deploymentOf(c.target); parent != "" {
		return api.Refuse("FailedGetTarget", "Error getting target: the MachineDeployment %s sets the size of %s; aim at that instead", parent, ref.Name)
	}
	owner := c.target.GetAnnotations()[api.OwnerAnnotation]
	if owner != c.resource.ID() && slices.ContainsFunc(all, func(other claimant) bool {
		return other.resource.ID() == owner && other.target == c.target && other.resource.Namespace == p.operator.Watched
	}) {
		return api.Refuse("FailedSetOwner", "Error setting target owner: already owned by another MachineAutoscaler: %s", owner)
	}
	return nil
}

// claim writes a MachineAutoscaler's limits, and fills in its own fields of the status.
func (p *pass) claim(ctx context.Context, c claimant, all []claimant) (outcome, error) {
	if c.resource.Status.Replicas = nil; c.stuck != nil {
		return refused(c.stuck), nil
	}
	if c.resource.Status.LastTargetRef = nil; c.holds(c.target) {
		c.resource.Status.LastTargetRef = &c.resource.Spec.ScaleTargetRef
	}
	if refusal := p.obstacle(c, all); refusal != nil {
		return refused(refusal), nil
	}
	// The finalizer comes first, so that no claim outlives its owner.
	if before := c.object.DeepCopy(); controllerutil.AddFinalizer(c.object, api.Finalizer) {
		if err := p.patch(ctx, before, c.object); err != nil {
			return refused(api.Refuse("FailedUpdateTarget", "Error adding the finalizer: %v", err)), err
		}
	}
	before, name := c.target.DeepCopy(), c.target.GetNamespace()+"/"+c.target.GetName()
	notes := c.resource.Claim(c.target)
	if !maps.Equal(before.GetAnnotations(), c.target.GetAnnotations()) {
		if err := p.patch(ctx, before, c.target); err != nil {
			*c.target = *before
			return refused(api.Refuse("FailedUpdateTarget", "Error updating target: %v", err)), err
		}
		p.carryOn(p.event(ctx, c.object, api.Note{Reason: "SuccessfulUpdate", Message: "Updated MachineAutoscaler target: " + name}))
	}
	c.resource.Status.LastTargetRef = &c.resource.Spec.ScaleTargetRef
	message := fmt.Sprintf("%s %s has the limits %d to %d", c.target.GetKind(), name, c.resource.Spec.MinReplicas, c.resource.Spec.MaxReplicas)
	if replicas, found, _ := unstructured.NestedInt64(c.target.Object, "spec", "replicas"); found {
		c.resource.Status.Replicas, message = &replicas, fmt.Sprintf("%s, and the size %d", message, replicas)
	}
	return outcome{ready: true, reason: "LimitsApplied", message: message, notes: notes}, p.tell(ctx, c.target, notes...)
}
