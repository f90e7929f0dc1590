package operator

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/bellows-autoscaler/bellows/internal/operator/api"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/claim"
)

// claimant is a MachineAutoscaler and the group that it names, which is nil if there is none.
type claimant struct {
	resource *api.MachineAutoscaler

	object, target *unstructured.Unstructured
	// stuck is set if it cannot be read, or cannot free its last target.
	stuck *api.Refusal
}

func (c claimant) claim() claim.Claim { return c.resource.ClaimOn(c.target) }

// keepTargets serves the MachineAutoscalers, by the rules of package claim.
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
	slices.SortStableFunc(objects, func(a, b unstructured.Unstructured) int { return claim.OldestFirst(&a, &b) })
	var claimants []claimant
	for i := range objects {
		c := claimant{object: &objects[i]}
		c.resource, c.stuck = api.Read[api.MachineAutoscaler](api.MachineAutoscalers, c.object)
		named := slices.IndexFunc(groups, c.resource.Spec.ScaleTargetRef.Names)
		if named >= 0 && c.resource.DeletionTimestamp == nil {
			c.target = groups[named]
		}
		if err := p.release(ctx, c, groups); apierrors.IsConflict(err) {
			return err
		} else if err != nil {
			c.stuck = api.Refuse("FailedFinalizeTarget", "Error finalizing target: %v", err)
			p.carryOn(err)
			if c.resource.DeletionTimestamp != nil {
				p.carryOn(p.report(ctx, c.object, refused(c.stuck), &c.resource.Status.Status, &c.resource.Status))
			}
		}
		if c.resource.DeletionTimestamp == nil {
			claimants = append(claimants, c)
		}
	}
	for _, c := range claimants {
		o, err := p.claim(ctx, c, claimants)
		p.carryOn(err)
		if apierrors.IsConflict(err) {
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
		aimedAt := slices.ContainsFunc(all, func(other claimant) bool { return other.target == g })
		if c.claim().Holds(g) && claim.DeploymentOf(g) == "" && !c.resource.Status.LastTargetRef.Names(g) && !aimedAt {
			notes = append(notes, api.Note{Reason: "CopiedClaim", Warning: true, Message: fmt.Sprintf(
				"%s %s names this MachineAutoscaler as its owner, but is not its target, "+
					"so its limits stay as they are; give it one of its own", g.GetKind(), g.GetName())})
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
		case !slices.ContainsFunc(autoscalers, func(u unstructured.Unstructured) bool {
			return u.GetName() == p.operator.Name
		}):
			return []api.Note{{
				Reason: "NoClusterAutoscaler", Message: "there is no ClusterAutoscaler " + p.operator.Name +
					", so the operator runs nothing that reads the limits",
			}}
		case !site.scales(group, p.targetNamespace(group)):
			return []api.Note{{Reason: "TargetNotScaled", Warning: true, Message: fmt.Sprintf(
				"the autoscaler, with the provider %s, does not scale groups of %s in %s; "+
					"see CLUSTER_AUTOSCALER_CLOUD_PROVIDER", site.provider, group, p.targetNamespace(group))}}
		}
		return nil
	}, err
}

// release frees the group that a MachineAutoscaler has left, and then lets a deleted one go.
func (p *pass) release(ctx context.Context, c claimant, groups []*unstructured.Unstructured) error {
	for _, g := range groups {
		if !c.claim().HasLeft(g) {
			continue
		}
		before := g.DeepCopy()
		claim.Release(g)
		if err := client.IgnoreNotFound(p.patch(ctx, before, g)); err != nil {
			*g = *before
			return err
		}
	}
	before := c.object.DeepCopy()
	if c.resource.DeletionTimestamp != nil && controllerutil.RemoveFinalizer(c.object, api.Finalizer) {
		return client.IgnoreNotFound(p.patch(ctx, before, c.object))
	}
	return nil
}

func (p *pass) patch(ctx context.Context, before, after *unstructured.Unstructured) error {
	return p.operator.client.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// obstacle says why a MachineAutoscaler cannot have its target.
func (p *pass) obstacle(c claimant, all []claimant) *api.Refusal {
	if refusal := c.resource.Check(p.operator.Watched); refusal != nil {
		return refusal
	}
	ref := c.resource.Spec.ScaleTargetRef
	if c.target == nil {
		return api.Refuse("FailedGetTarget",
			"Error getting target: there is no %s %.80q in the namespace %s; it is picked up once it exists",
			ref.GroupKind(), ref.Name, p.targetNamespace(ref.GroupKind().Group))
	}
	if parent := claim.DeploymentOf(c.target); parent != "" {
		return api.Refuse("FailedGetTarget",
			"Error getting target: the MachineDeployment %s sets the size of %s; aim at that instead", parent, ref.Name)
	}
	var obeyed []claim.Claim
	for _, other := range all {
		if other.resource.Namespace == p.operator.Watched {
			obeyed = append(obeyed, other.claim())
		}
	}
	if owner := c.claim().Rival(obeyed); owner != "" {
		return api.Refuse("FailedSetOwner",
			"Error setting target owner: already owned by another MachineAutoscaler: %s", owner)
	}
	return nil
}

// claim writes a MachineAutoscaler's limits, and fills in its own fields of the status.
func (p *pass) claim(ctx context.Context, c claimant, all []claimant) (outcome, error) {
	c.resource.Status.Replicas = nil
	if c.stuck != nil {
		return refused(c.stuck), nil
	}
	c.resource.Status.LastTargetRef = nil
	if c.claim().Holds(c.target) {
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
	before := c.target.DeepCopy()
	name := c.target.GetNamespace() + "/" + c.target.GetName()
	notes := c.resource.Claim(c.target)
	if !maps.Equal(before.GetAnnotations(), c.target.GetAnnotations()) {
		if err := p.patch(ctx, before, c.target); err != nil {
			*c.target = *before
			return refused(api.Refuse("FailedUpdateTarget", "Error updating target: %v", err)), err
		}
		p.carryOn(p.event(ctx, c.object, api.Note{
			Reason: "SuccessfulUpdate", Message: "Updated MachineAutoscaler target: " + name,
		}))
	}
	c.resource.Status.LastTargetRef = &c.resource.Spec.ScaleTargetRef
	message := fmt.Sprintf("%s %s has the limits %d to %d", c.target.GetKind(), name, c.resource.Spec.MinReplicas,
		c.resource.Spec.MaxReplicas)
	if replicas, found, _ := unstructured.NestedInt64(c.target.Object, "spec", "replicas"); found {
		c.resource.Status.Replicas = &replicas
		message = fmt.Sprintf("%s, and the size %d", message, replicas)
	}
	return outcome{ready: true, reason: "LimitsApplied", message: message, notes: notes}, p.tell(ctx, c.target, notes...)
}
