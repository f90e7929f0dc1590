package machines

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// world gathers objects, from watches, live reads or a dump, and makes a Fleet of them once.
type world struct {
	*scope
	machines  []*machine
	scalables map[key]*scalable
	hardware  map[key]hardwareStatus
	// unread says why a kind could not be listed. Its keys have no name, and no namespace if they stand for all.
	unread map[key]*cluster.Finding

	fleet  *cluster.Fleet
	groups map[string]*group // those of the Fleet, by ID
}

func newWorld(s *scope) *world {
	return &world{
		scope: s, scalables: map[key]*scalable{}, hardware: map[key]hardwareStatus{}, unread: map[key]*cluster.Finding{},
		fleet: &cluster.Fleet{}, groups: map[string]*group{},
	}
}

func (w *world) warn(f *cluster.Finding) {
	if f != nil {
		w.fleet.Warnings = append(w.fleet.Warnings, *f)
	}
}

func (w *world) whyUnread(api, kind, namespace string) *cluster.Finding {
	return cmp.Or(w.unread[key{api, kind, namespace, ""}], w.unread[key{api, kind, "", ""}])
}

// resolve returns the object that an owner reference means. A namesake with another UID does not count its
// predecessor's machines.
func (w *world) resolve(o owner) *scalable {
	if s := w.scalables[o.key]; s != nil && (o.uid == "" || s.uid == "" || o.uid == s.uid) {
		return s
	}
	return nil
}

// build fills in the Fleet.
func (w *world) build() {
	for _, g := range w.gather() {
		switch why := w.whyNoGroup(g); {
		case w.mirrored(g.scalable):
		case why != nil:
			for _, in := range g.instances() {
				w.stray(in, why)
			}
		case w.groups[g.String()] == nil:
			w.describe(g)
			w.groups[g.String()] = g
			w.fleet.Groups = append(w.fleet.Groups, g.public)
		}
	}
	w.warnOfSeveralClusters()
	w.fleet.Unmatched = w.unmatched()

	f := w.fleet
	slices.SortFunc(f.Groups, func(a, b *cluster.Group) int { return strings.Compare(a.ID, b.ID) })
	slices.SortFunc(f.Strays, func(a, b cluster.Stray) int { return strings.Compare(a.ID, b.ID) })
	slices.SortFunc(f.Warnings, func(a, b cluster.Finding) int { return strings.Compare(a.Message, b.Message) })
	f.Warnings = slices.Compact(f.Warnings)
}

// gather puts each set and machine under its topmost owner. Machines that have none become strays.
func (w *world) gather() []*group {
	var groups []*group
	top := map[*scalable]*group{}
	sorted := slices.SortedFunc(maps.Values(w.scalables), func(a, b *scalable) int { return a.compare(b.key) })
	for _, s := range sorted {
		if w.resolve(s.owner) == nil {
			top[s] = &group{scalable: s}
			groups = append(groups, top[s])
		}
	}
	for _, s := range sorted {
		if g := top[w.resolve(s.owner)]; g != nil {
			top[s], g.sets = g, append(g.sets, s)
		}
	}
	var loose []*machine
	for _, m := range w.machines {
		if g := top[w.resolve(m.owner)]; g != nil {
			g.machines = append(g.machines, m)
		} else {
			loose = append(loose, m)
		}
	}
	w.explainLoose(loose)
	for _, g := range groups {
		slices.SortFunc(g.machines, func(a, b *machine) int { return strings.Compare(a.name, b.name) })
		g.survey()
	}
	return groups
}

// mirrored reports whether a set is OpenShift's copy of one that the other API is in charge of.
func (w *world) mirrored(s *scalable) bool {
	original := key{MachineAPIGroup, kindSet, machineAPINamespace, s.name}
	successor := key{ClusterAPIGroup, kindSet, clusterAPINamespace, s.name}
	if w.scalables[original] == nil || w.scalables[successor] == nil || !w.sees(original) || !w.sees(successor) {
		return false
	}
	if w.scalables[original].handedOver {
		return s.key == original
	}
	return s.key == successor
}

func (w *world) describe(g *group) {
	s := &settings{scalable: g.scalable}
	hw := w.hardware[g.infra]
	p := &cluster.Group{ID: g.String(), Target: g.target(), Instances: g.instances(), NoShrink: g.noShrink(), Definition: g.definition(hw)}
	p.Min, p.Max = s.limits()
	p.Options, p.Price, p.Template = s.options(), s.price(), s.template(hw, w.DefaultArch)
	p.Fault = cmp.Or(g.halted(), s.fault, w.whyUnread(g.api, kindMachine, g.namespace))
	if g.kind == kindDeployment {
		p.Fault = cmp.Or(p.Fault, w.whyUnread(g.api, kindSet, g.namespace))
	}
	g.public = p

	for _, f := range s.ignored {
		w.warn(f)
	}
	if why := w.whyUnread(g.infra.api, g.infra.kind, g.namespace); why != nil && p.Template == nil && (p.Min == 0 || p.Target == 0) {
		w.warn(finding(ReasonTemplateUnreadable, why.Fix, "%s, so groups without capacity annotations may not grow from zero", why.Message))
	}
}

// warnOfSeveralClusters catches a management cluster that is watched whole. Another cluster's machines have no
// Node here, and look as if they had never registered.
func (w *world) warnOfSeveralClusters() {
	names := map[string]bool{}
	for _, g := range w.groups {
		if g.cluster != "" {
			names[g.cluster] = true
		}
	}
	if len(names) > 1 {
		w.warn(finding(ReasonSeveralClusters, "add --node-group-auto-discovery=clusterapi:clusterName=NAME",
			"the groups belong to %d clusters (%.200s), and machines of the others have no node here",
			len(names), strings.Join(slices.Sorted(maps.Keys(names)), ", ")))
	}
}
