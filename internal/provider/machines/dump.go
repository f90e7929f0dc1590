package machines

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// FleetOf returns the groups among the objects of a dump. Objects of other kinds are skipped, and of two copies of
// one the later counts. It fails only on a bad Config.
func FleetOf(objects []*unstructured.Unstructured, c Config) (*cluster.Fleet, error) {
	s, err := newScope(c)
	if err != nil {
		return nil, err
	}
	byKey := map[key]*unstructured.Unstructured{}
	for _, u := range objects {
		byKey[key{u.GroupVersionKind().Group, u.GetKind(), u.GetNamespace(), u.GetName()}] = u
	}
	w := newWorld(s)
	add := func(k key) { entryOf(k.api, k.kind, byKey[k]).object.addTo(w) }
	var autoscalers []*unstructured.Unstructured
	for k, u := range byKey {
		switch {
		case k.api == "autoscaling.openshift.io" && k.kind == "MachineAutoscaler" && u.GetDeletionTimestamp() == nil:
			autoscalers = append(autoscalers, u)
		case slices.Contains([]string{ClusterAPIGroup, MachineAPIGroup, cmp.Or(c.Group, ClusterAPIGroup)}, k.api) &&
			slices.Contains([]string{kindMachine, kindSet, kindDeployment, kindPool}, k.kind):
			add(k)
		}
	}
	templates := map[key]bool{}
	for _, s := range w.scalables {
		templates[s.infra] = s.infra.name != "" && byKey[s.infra] != nil
	}
	for k, present := range templates {
		if present {
			add(k)
		}
	}
	w.applyAutoscalers(autoscalers)
	w.build()
	return w.fleet, nil
}

// applyAutoscalers writes each MachineAutoscaler's limits on its target, as the operator does. The one that has
// claimed a target keeps it, and otherwise the oldest takes it. A group that its claimant no longer names is released.
func (w *world) applyAutoscalers(autoscalers []*unstructured.Unstructured) {
	id := func(u *unstructured.Unstructured) string { return u.GetNamespace() + "/" + u.GetName() }
	slices.SortFunc(autoscalers, func(a, b *unstructured.Unstructured) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(id(a), id(b)))
	})
	type claim struct {
		id     string
		spec   autoscalerSpec
		target *scalable
	}
	var claims []claim
	winners := map[*scalable]string{}
	for _, u := range autoscalers {
		spec, target, why := w.aim(u, autoscalers)
		for _, s := range w.scalables {
			if s != target && s.annotations[claimAnnotation] == id(u) && wasTarget(u, s, target) {
				delete(s.annotations, s.api+minSuffix)
				delete(s.annotations, s.api+maxSuffix)
			}
		}
		if why != nil {
			why.Message = "MachineAutoscaler " + id(u) + " has no effect: " + why.Message
			w.warn(why)
			continue
		}
		claims = append(claims, claim{id(u), spec, target})
		if winners[target] == "" || target.annotations[claimAnnotation] == id(u) {
			winners[target] = id(u)
		}
	}
	for _, c := range claims {
		if winner := winners[c.target]; winner != c.id {
			w.warn(finding(ReasonMachineAutoscalerIgnored, "delete one of the two",
				"MachineAutoscaler %s has no effect: MachineAutoscaler %s has claimed %s", c.id, winner, c.target.key))
			continue
		}
		c.target.annotations[c.target.api+minSuffix] = strconv.Itoa(c.spec.MinReplicas)
		c.target.annotations[c.target.api+maxSuffix] = strconv.Itoa(c.spec.MaxReplicas)
	}
}

// wasTarget tells the group that a MachineAutoscaler has left from a copy of its target, which bears its claim too and
// keeps its limits. A manifest has no status, but has left nothing if it holds its target already.
func wasTarget(u *unstructured.Unstructured, s, target *scalable) bool {
	if u.Object["status"] == nil {
		return target == nil || target.annotations[claimAnnotation] != s.annotations[claimAnnotation]
	}
	last, _, _ := unstructured.NestedStringMap(u.Object, "status", "lastTargetRef")
	return last["name"] == s.name && last["kind"] == s.kind && strings.HasPrefix(last["apiVersion"], s.api+"/")
}

type autoscalerSpec struct {
	MinReplicas, MaxReplicas int
	ScaleTargetRef           struct{ APIVersion, Kind, Name string }
}

// aim finds a MachineAutoscaler's target, or says why it has none.
func (w *world) aim(u *unstructured.Unstructured, all []*unstructured.Unstructured) (spec autoscalerSpec, target *scalable, why *cluster.Finding) {
	const reason, version = ReasonMachineAutoscalerIgnored, MachineAPIGroup + "/v1beta1"
	self := key{"autoscaling.openshift.io", u.GetKind(), u.GetNamespace(), u.GetName()}
	raw, err := json.Marshal(u.Object["spec"])
	if err == nil {
		err = json.Unmarshal(raw, &spec)
	}
	ref := spec.ScaleTargetRef
	api, _, _ := strings.Cut(ref.APIVersion, "/")
	target = w.scalables[key{api, ref.Kind, self.namespace, ref.Name}]
	edit := remedy{command: self.kubectl("edit")}
	switch {
	case err != nil:
		why = remediable(reason, edit, "spec: %v", err)
	case spec.MinReplicas < 0 || spec.MaxReplicas < max(1, spec.MinReplicas):
		why = remediable(reason, edit, "minReplicas %d and maxReplicas %d are no valid range", spec.MinReplicas, spec.MaxReplicas)
	case target != nil && target.owner.kind == kindDeployment:
		why = remediable(reason, remedy{"aim it at the MachineDeployment", edit.command},
			"the MachineDeployment %s sets the size of %s", target.owner.name, ref.Name)
	case api == ClusterAPIGroup && slices.Contains([]string{kindSet, kindDeployment, kindPool}, ref.Kind):
		if target == nil {
			why = remediable(reason, edit, "there is no %s %.80q in its namespace", ref.Kind, ref.Name)
		}
	case ref.Kind != kindSet || api != MachineAPIGroup:
		why = remediable(reason,
			remedy{command: fmt.Sprintf(`%s --type=merge -p '{"spec":{"scaleTargetRef":{"apiVersion":%q,"kind":%q}}}'`,
				self.kubectl("patch"), version, kindSet)},
			"it aims at kind %.80q of apiVersion %.80q, and only a MachineSet of %s or a group of Cluster API works", ref.Kind, ref.APIVersion, version)
	case target != nil:
	case w.scalables[key{MachineAPIGroup, kindSet, machineAPINamespace, ref.Name}] != nil:
		why = finding(reason, "create it in the namespace "+machineAPINamespace, "its MachineSet %s is in another namespace", ref.Name)
	default:
		why = remediable(reason, w.retarget(self, all), "there is no MachineSet %.80q in its namespace", ref.Name)
	}
	return spec, target, why
}

// retarget is the fix for a MachineAutoscaler whose MachineSet does not exist. It picks another only if there is no
// choice to make.
func (w *world) retarget(self key, autoscalers []*unstructured.Unstructured) remedy {
	var free []string
	for k, s := range w.scalables {
		taken := slices.ContainsFunc(autoscalers, func(u *unstructured.Unstructured) bool {
			name, _, _ := unstructured.NestedString(u.Object, "spec", "scaleTargetRef", "name")
			return u.GetNamespace() == k.namespace && name == k.name
		})
		if k.api == MachineAPIGroup && k.namespace == self.namespace && !taken && s.annotations[MachineAPIGroup+maxSuffix] == "" {
			free = append(free, k.name)
		}
	}
	slices.Sort(free)
	switch len(free) {
	case 0:
		return remedy{"no MachineSet there lacks limits, so delete it", self.kubectl("delete")}
	case 1:
		return remedy{
			fmt.Sprintf("if it is meant for %s, the one MachineSet without limits, aim it there", free[0]),
			fmt.Sprintf(`%s --type=merge -p '{"spec":{"scaleTargetRef":{"name":%q}}}'`, self.kubectl("patch"), free[0]),
		}
	}
	return remedy{
		fmt.Sprintf("set spec.scaleTargetRef.name to a MachineSet without limits, such as %s or %s", free[0], free[1]),
		self.kubectl("edit"),
	}
}
