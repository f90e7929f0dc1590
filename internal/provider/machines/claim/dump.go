package claim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// ReasonIgnored is the warning on a MachineAutoscaler that has no effect.
const ReasonIgnored cluster.Reason = "MachineAutoscalerIgnored"

// machineAPINamespace is where OpenShift keeps its MachineSets.
const machineAPINamespace = "openshift-machine-api"

// dump holds the MachineAutoscalers of a dump, and the groups that they may aim at.
type dump struct {
	groups  []*unstructured.Unstructured
	objects []*unstructured.Unstructured
	claims  []Claim // one for each object
}

// ApplyAll edits groups as the operator would for these MachineAutoscalers, and says which have no effect. A dump does
// not tell which namespaces the operator watches, so each MachineAutoscaler aims within its own.
func ApplyAll(autoscalers, groups []*unstructured.Unstructured) (warnings []cluster.Finding) {
	d := &dump{groups: groups, objects: slices.Clone(autoscalers)}
	slices.SortFunc(d.objects, func(a, b *unstructured.Unstructured) int {
		return cmp.Or(OldestFirst(a, b), cmp.Compare(idOf(a), idOf(b)))
	})
	unreadable := map[string]error{}
	for _, u := range d.objects {
		c, err := d.read(u)
		unreadable[c.ID] = err
		d.claims = append(d.claims, c)
		d.release(u, c)
	}
	for i, c := range d.claims {
		why := d.obstacle(d.objects[i], c, unreadable[c.ID])
		if why.Reason == "" {
			c.Write()
			continue
		}
		why.Message = "MachineAutoscaler " + c.ID + " has no effect: " + why.Message
		warnings = append(warnings, why)
	}
	return warnings
}

func idOf(u *unstructured.Unstructured) string { return u.GetNamespace() + "/" + u.GetName() }

// read returns as much of a MachineAutoscaler as can be decoded.
func (d *dump) read(u *unstructured.Unstructured) (Claim, error) {
	var given struct {
		Spec struct {
			MinReplicas, MaxReplicas int32
			ScaleTargetRef           Ref
		}
		Status struct{ LastTargetRef *Ref }
	}
	raw, err := u.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(raw, &given)
	}
	spec := given.Spec
	return Claim{
		ID: idOf(u), Min: spec.MinReplicas, Max: spec.MaxReplicas, Ref: spec.ScaleTargetRef,
		Last: given.Status.LastTargetRef, Target: d.find(u.GetNamespace(), spec.ScaleTargetRef),
	}, err
}

func (d *dump) find(namespace string, ref Ref) *unstructured.Unstructured {
	for _, g := range d.groups {
		if ref.Names(g) && g.GetNamespace() == namespace {
			return g
		}
	}
	return nil
}

// release frees the groups that a claim has left. A manifest has no status to say which that is. Unless it holds its
// target already, any group that bears its claim is taken for its last.
func (d *dump) release(u *unstructured.Unstructured, c Claim) {
	lastIsUnknown := u.Object["status"] == nil && !c.Holds(c.Target)
	for _, g := range d.groups {
		if lastIsUnknown {
			c.Last = &Ref{APIVersion: g.GetAPIVersion(), Kind: g.GetKind(), Name: g.GetName()}
		}
		if c.HasLeft(g) {
			Release(g)
		}
	}
}

// obstacle says why a claim has no effect, with the fix. It is the zero Finding if the claim holds.
func (d *dump) obstacle(u *unstructured.Unstructured, c Claim, unreadable error) cluster.Finding {
	edit := kubectl(u, "edit")
	switch {
	case unreadable != nil:
		return ignored("%v", unreadable).WithCommand("%s", edit)
	case c.Min < 0 || c.Max < max(1, c.Min):
		return ignored("minReplicas %d and maxReplicas %d are no valid range", c.Min, c.Max).WithCommand("%s", edit)
	case !c.Ref.Supported():
		const version = machineAPI + "/v1beta1"
		f := ignored("it aims at kind %.80q of apiVersion %.80q, and only a MachineSet of %s "+
			"or a group of Cluster API works", c.Ref.Kind, c.Ref.APIVersion, version)
		return f.WithCommand(`%s --type=merge -p '{"spec":{"scaleTargetRef":{"apiVersion":%q,"kind":"MachineSet"}}}'`,
			kubectl(u, "patch"), version)
	case c.Target == nil:
		return d.missing(u, c.Ref)
	case DeploymentOf(c.Target) != "":
		return ignored("the MachineDeployment %s sets the size of %s", DeploymentOf(c.Target), c.Ref.Name).
			WithFix("aim it at the MachineDeployment").WithCommand("%s", edit)
	}
	rival := c.Rival(d.claims)
	if rival == "" {
		return cluster.Finding{}
	}
	group := c.Ref.Kind + "/" + idOf(c.Target)
	return ignored("MachineAutoscaler %s has claimed %s", rival, group).
		WithFix("delete one of the two").About(cluster.SubjectGroup, group)
}

// missing is the finding on a target that does not exist. It picks another only if there is no choice to make.
func (d *dump) missing(u *unstructured.Unstructured, ref Ref) cluster.Finding {
	f := ignored("there is no %s %.80q in its namespace", ref.Kind, ref.Name)
	if ref.GroupKind().Group != machineAPI {
		return f.WithCommand("%s", kubectl(u, "edit"))
	}
	if d.find(machineAPINamespace, ref) != nil {
		return ignored("its MachineSet %s is in another namespace", ref.Name).
			WithFix("create it in the namespace %s", machineAPINamespace)
	}
	free := d.freeSets(u.GetNamespace())
	switch len(free) {
	case 0:
		return f.WithFix("no MachineSet there lacks limits, so delete it").WithCommand("%s", kubectl(u, "delete"))
	case 1:
		return f.WithFix("if it is meant for %s, the one MachineSet without limits, aim it there", free[0]).
			WithCommand(`%s --type=merge -p '{"spec":{"scaleTargetRef":{"name":%q}}}'`, kubectl(u, "patch"), free[0])
	}
	return f.WithFix("set spec.scaleTargetRef.name to a MachineSet without limits, such as %s or %s", free[0], free[1]).
		WithCommand("%s", kubectl(u, "edit"))
}

// freeSets names the Machine API's sets in a namespace that have no limits, and that no MachineAutoscaler names.
func (d *dump) freeSets(namespace string) (free []string) {
	named := map[string]bool{}
	for i, c := range d.claims {
		named[d.objects[i].GetNamespace()+"/"+c.Ref.Name] = true
	}
	for _, g := range d.groups {
		here := g.GroupVersionKind().Group == machineAPI && g.GetNamespace() == namespace
		if here && !named[idOf(g)] && g.GetAnnotations()[machineAPI+MaxSuffix] == "" {
			free = append(free, g.GetName())
		}
	}
	slices.Sort(free)
	return free
}

func ignored(format string, args ...any) cluster.Finding {
	return cluster.Findingf(ReasonIgnored, format, args...)
}

// kubectl returns the start of a command on a MachineAutoscaler.
func kubectl(u *unstructured.Unstructured, verb string) string {
	const kind = "machineautoscaler.autoscaling.openshift.io"
	return fmt.Sprintf("kubectl -n %s %s %s %s", u.GetNamespace(), verb, kind, u.GetName())
}
