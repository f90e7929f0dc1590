package machines

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/diagnose"
)

// This file says which Machines are outdated, and what else would replace them.

const kindHealthCheck = "MachineHealthCheck"

// readUpkeep takes what Cluster API says on the Machine itself.
func (m *machine) readUpkeep(meta *metadata, conditions []diagnose.Condition) {
	in := &m.instance
	for _, c := range conditions {
		switch {
		case c.Type == "UpToDate" && c.Status == "False":
			in.Outdated = "its Machine is not up to date"
			if c.Message != "" {
				in.Outdated += " (" + diagnose.OneLine(strings.TrimPrefix(c.Message, "* ")) + ")"
			}
		case c.Type == "Updating" && c.Status == "True":
			in.UpdatedBy = "an update in place"
		case c.Type == "HealthCheckSucceeded":
			in.RepairedBy = "a " + kindHealthCheck
		}
	}
	if _, ok := meta.Annotations[ClusterAPIGroup+"/skip-remediation"]; ok {
		in.RepairedBy = "whoever annotated its Machine skip-remediation"
	}
	if m.api == MachineAPIGroup {
		m.labels = meta.Labels
	}
}

// noteUpkeep completes a group's Instances, of which its Machines' come first and in the same order.
func (w *world) noteUpkeep(g *group) {
	differences := map[providerSpec]string{}
	for i, m := range g.machines {
		in := &g.public.Instances[i]
		if g.key.api != MachineAPIGroup {
			if !g.onDelete {
				in.UpdatedBy = cmp.Or(in.UpdatedBy, "its "+g.key.kind)
			}
			continue
		}
		if _, compared := differences[m.providerSpec]; !compared {
			differences[m.providerSpec] = differs("providerSpec", g.providerSpec.decode(), m.providerSpec.decode())
		}
		if field := differences[m.providerSpec]; field != "" {
			in.Outdated = "its Machine's " + diagnose.OneLine(field) + " is not its MachineSet's"
		}
		in.RepairedBy = w.checkerOf(m)
	}
}

// providerSpec is that field of the Machine API. It is interned, since a set's Machines nearly all have the same.
type providerSpec struct{ text unique.Handle[string] }

func (s *providerSpec) UnmarshalJSON(raw []byte) error {
	s.text = unique.Make(string(raw))
	return nil
}

func (s providerSpec) decode() any {
	var spec struct{ Value any }
	if s != (providerSpec{}) {
		_ = json.Unmarshal([]byte(s.text.Value()), &spec) // what has no value differs from nothing
	}
	return spec.Value
}

// harmless are the fields of a providerSpec that make no machine outdated. The machine-config operator updates a
// node's system in place, and changes the boot image and the user data's name as it does so.
var harmless = []string{
	"apiVersion", "kind", "metadata", "credentialsSecret", "userDataSecret", "userData", "ami", "image", "template",
}

// differs returns the path of the first field in which a Machine's providerSpec is not its template's, or is empty. A
// field that the template leaves unset may have been given a default, and does not count.
func differs(path string, template, machine any) string {
	if template == nil || reflect.ValueOf(template).IsZero() || machine == nil && path == "providerSpec" {
		return ""
	}
	switch template := template.(type) {
	case map[string]any:
		fields, _ := machine.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(template)) {
			if found := differs(path+"."+name, template[name], fields[name]); found != "" && !slices.Contains(harmless, name) {
				return found
			}
		}
	case []any:
		items, _ := machine.([]any)
		for _, want := range template { // in any order
			if !slices.ContainsFunc(items, func(item any) bool { return differs(path, want, item) == "" }) {
				return path
			}
		}
	default:
		if template != machine {
			return path
		}
	}
	return ""
}

// healthCheck is a MachineHealthCheck of the Machine API, which leaves no trace on the Machines that it covers.
type healthCheck struct {
	key
	selector labels.Selector
}

type healthCheckSpec struct {
	Selector            metav1.LabelSelector
	UnhealthyConditions []struct{ Type string }
}

func newHealthCheck(k key, _ *metadata, spec *healthCheckSpec, _ *struct{}) object {
	selector, err := metav1.LabelSelectorAsSelector(&spec.Selector)
	// OpenShift's own check of spot machines looks only for their termination.
	repairs := slices.ContainsFunc(spec.UnhealthyConditions, func(c struct{ Type string }) bool {
		return c.Type != "Terminating"
	})
	if err != nil || !repairs {
		selector = labels.Nothing()
	}
	return &healthCheck{k, selector}
}

func (h *healthCheck) addTo(w *world) { w.healthChecks = append(w.healthChecks, h) }

// checkerOf is the RepairedBy of one of the Machine API's Machines.
func (w *world) checkerOf(m *machine) (by string) {
	if w.whyUnread(m.api, kindHealthCheck, m.namespace) != nil {
		return "any " + kindHealthCheck + ", as those cannot be read"
	}
	for _, h := range w.healthChecks {
		name := kindHealthCheck + " " + h.name
		if h.namespace == m.namespace && h.selector.Matches(labels.Set(m.labels)) && (by == "" || name < by) {
			by = name
		}
	}
	return by
}

// outgoing returns the one older MachineSet of a MachineDeployment whose strategy is OnDelete, or nil. Such a rollout
// lasts until somebody removes that set's Machines. Meanwhile raising replicas grows the newest set, and lowering it
// shrinks this one.
func (g *group) outgoing() (found *scalable) {
	if !g.onDelete || g.rolloutPaused {
		return nil
	}
	newest := g.newest()
	for _, s := range g.sets {
		switch {
		case s == newest, g.emptied(s):
		case found != nil:
			return nil
		default:
			found = s
		}
	}
	return found
}

// uncertainRollout is rollout, unless it is known which MachineSet would shrink.
func (g *group) uncertainRollout() *cluster.Finding {
	if g.outgoing() != nil {
		return nil
	}
	return g.rollout()
}

// behindOutgoing is set for a Machine that cannot go while those of an older MachineSet are left.
func (g *group) behindOutgoing(m *machine) *cluster.Finding {
	old := g.outgoing()
	if old == nil || m.owner.key == old.key {
		return nil
	}
	return finding(ReasonRollout, "replace the older nodes, as --replace-outdated-nodes does",
		"%s has the strategy OnDelete, so lowering replicas would shrink the older MachineSet %s", g.key, old.key.name)
}
