package operator

import (
	"context"
	"errors"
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
	*api.MachineAutoscaler

	object, target *unstructured.Unstructured
}

// keepTargets serves the MachineAutoscalers. A group's own annotation says who holds it, so nothing is released on
// the word of a status.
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
	var (
		errs      []error
		claimants []claimant
	)
	for i := range objects {
		ma, err := api.Decode[api.MachineAutoscaler](&objects[i])
		if err != nil {
			return err
		}
		c, ref := claimant{MachineAutoscaler: ma, object: &objects[i]}, ma.Spec.ScaleTargetRef
		for _, g := range groups {
			if ma.DeletionTimestamp == nil && g.GroupVersionKind().GroupKind() == ref.GroupKind() && g.GetName() == ref.Name {
				c.target = g
			}
		}
		if errs = append(errs, p.release(ctx, c, groups)); ma.DeletionTimestamp == nil {
			claimants = append(claimants, c)
		}
	}
	for _, c := range claimants {
		o, err := p.claim(ctx, c, claimants)
		if apierrors.IsConflict(err) {
			errs = append(errs, err)
			continue
		}
		if o.ready {
			o.notes = append(o.notes, unseen(c.target.GroupVersionKind().Group)...)
		}
		errs = append(errs, err, p.report(ctx, c.object, o, &c.Status.Status, &c.Status))
	}
	return errors.Join(errs...)
}

func (p *pass) targetNamespace(group string) string {
	if group == api.MachineAPISets.Group {
		return p.Namespace
	}
	return p.Watched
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
		case !slices.ContainsFunc(autoscalers, func(u unstructured.Unstructured) bool { return u.GetName() == p.Name }):
			return []api.Note{{Reason: "NoClusterAutoscaler", Message: "there is no ClusterAutoscaler " + p.Name + ", so the operator runs nothing that reads the limits"}}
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

// release frees the groups that a MachineAutoscaler holds and no longer names, and then lets a deleted one go.
func (p *pass) release(ctx context.Context, c claimant, groups []*unstructured.Unstructured) error {
	for _, g := range groups {
		if g == c.target || g.GetAnnotations()[api.OwnerAnnotation] != c.ID() || deploymentOf(g) != "" {
			continue
		}
		before := g.DeepCopy()
		api.Release(g)
		if err := client.IgnoreNotFound(p.patch(ctx, before, g)); err != nil {
			*g = *before
			if apierrors.IsConflict(err) {
				return err
			}
			return errors.Join(err, p.tell(ctx, c.object, api.Note{Reason: "FailedFinalizeTarget", Message: "Error finalizing target: " + err.Error(), Warning: true}))
		}
	}
	if before := c.object.DeepCopy(); c.DeletionTimestamp != nil && controllerutil.RemoveFinalizer(c.object, api.Finalizer) {
		return client.IgnoreNotFound(p.patch(ctx, before, c.object))
	}
	return nil
}

func (p *pass) patch(ctx context.Context, before, after *unstructured.Unstructured) error {
	return p.client.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// obstacle says why a MachineAutoscaler cannot have its target. An owner that is gone, or has moved on, is none.
func (p *pass) obstacle(c claimant, all []claimant) *api.Refusal {
	if refusal := c.Check(p.Watched); refusal != nil {
		return refusal
	}
	ref := c.Spec.ScaleTargetRef
	if c.target == nil {
		return api.Refuse("FailedGetTarget", "Error getting target: there is no %s %.80q in the namespace %s; it is picked up once it exists",
			ref.GroupKind(), ref.Name, p.targetNamespace(ref.GroupKind().Group))
	}
	if parent := deploymentOf(c.target); parent != "" {
		return api.Refuse("FailedGetTarget", "Error getting target: the MachineDeployment %s sets the size of %s; aim at that instead", parent, ref.Name)
	}
	owner := c.target.GetAnnotations()[api.OwnerAnnotation]
	if owner != c.ID() && slices.ContainsFunc(all, func(other claimant) bool {
		return other.ID() == owner && other.target == c.target && other.Namespace == p.Watched
	}) {
		return api.Refuse("FailedSetOwner", "Error setting target owner: already owned by another MachineAutoscaler: %s", owner)
	}
	return nil
}

// claim writes a MachineAutoscaler's limits, and fills in its own fields of the status.
func (p *pass) claim(ctx context.Context, c claimant, all []claimant) (outcome, error) {
	c.Status.LastTargetRef, c.Status.Replicas = nil, nil
	if refusal := p.obstacle(c, all); refusal != nil {
		if c.target != nil && c.target.GetAnnotations()[api.OwnerAnnotation] == c.ID() {
			c.Status.LastTargetRef = &c.Spec.ScaleTargetRef
		}
		return refused(refusal), nil
	}
	// The finalizer comes first, so that no claim outlives its owner.
	if before := c.object.DeepCopy(); controllerutil.AddFinalizer(c.object, api.Finalizer) {
		if err := p.patch(ctx, before, c.object); err != nil {
			return refused(api.Refuse("FailedUpdateTarget", "Error adding the finalizer: %v", err)), err
		}
	}
	before, name := c.target.DeepCopy(), c.target.GetNamespace()+"/"+c.target.GetName()
	notes := c.Claim(c.target)
	var told error
	if !maps.Equal(before.GetAnnotations(), c.target.GetAnnotations()) {
		if err := p.patch(ctx, before, c.target); err != nil {
			*c.target = *before
			return refused(api.Refuse("FailedUpdateTarget", "Error updating target: %v", err)), err
		}
		told = p.event(ctx, c.object, api.Note{Reason: "SuccessfulUpdate", Message: "Updated MachineAutoscaler target: " + name})
	}
	c.Status.LastTargetRef = &c.Spec.ScaleTargetRef
	message := fmt.Sprintf("%s %s has the limits %d to %d", c.target.GetKind(), name, c.Spec.MinReplicas, c.Spec.MaxReplicas)
	if replicas, found, _ := unstructured.NestedInt64(c.target.Object, "spec", "replicas"); found {
		c.Status.Replicas, message = &replicas, fmt.Sprintf("%s, and the size %d", message, replicas)
	}
	return outcome{ready: true, reason: "LimitsApplied", message: message, notes: notes}, errors.Join(told, p.tell(ctx, c.target, notes...))
}
