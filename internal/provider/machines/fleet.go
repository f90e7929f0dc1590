package machines

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// world gathers objects, from watches, live reads or a dump, and makes a Fleet of them once.
type world struct {
	*scope
	machines     []*machine
	scalables    map[key]*scalable
	hardware     map[key]hardwareStatus
	healthChecks []*healthCheck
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

func (w *world) warn(findings ...*cluster.Finding) {
	for _, f := range findings {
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
	w.inheritSettings()
	w.keepMirrors()
	for _, g := range w.gather() {
		switch why := w.whyNoGroup(g); {
		case w.mirrored(g.scalable):
		case why != nil:
			for _, in := range g.instances() {
				w.stray(in, why)
			}
		case w.groups[g.key.String()] == nil:
			w.describe(g)
			w.groups[g.key.String()] = g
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
	sorted := slices.SortedFunc(maps.Values(w.scalables), func(a, b *scalable) int { return a.key.compare(b.key) })
	for _, s := range sorted {
		if w.resolve(s.owner) == nil {
			top[s] = &group{scalable: s}
			groups = append(groups, top[s])
		}
	}
	for _, s := range sorted {
		if g := top[w.resolve(s.owner)]; g != nil {
			top[s] = g
			g.sets = append(g.sets, s)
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

func (w *world) describe(g *group) {
	p := &cluster.Group{ID: g.key.String(), Owner: ownerOf(g.key, g.cluster), Target: g.size, Instances: g.instances()}
	g.public = p
	w.noteUpkeep(g)
	if p.Owner == openShiftOwner && !w.config.Remote {
		w.fleet.Owner = openShiftOwner
	}

	limits := &settings{scalable: g.scalable}
	p.Min, p.Max = limits.limits()
	p.Fault = cmp.Or(g.halted(), limits.fault(), w.whyUnread(g.key.api, kindMachine, g.key.namespace))
	if g.key.kind == kindDeployment {
		p.Fault = cmp.Or(p.Fault, w.whyUnread(g.key.api, kindSet, g.key.namespace))
	}
	g.stopGrowing(cmp.Or(g.writer, g.noGrow(), g.filledByHeld(p.Max)))
	g.stopShrinking(g.noShrink())

	tuning := &settings{scalable: g.scalable}
	p.Options = tuning.options()
	p.Price = tuning.price()
	for _, bad := range tuning.bad {
		w.warn(tuning.disregard(bad))
	}
	w.warn(tuning.ignored...)
	own, warnings := kit.ReadSettings(p.ID, g.annotations)
	p.Settings = own
	for i := range warnings {
		w.warn(&warnings[i])
	}

	w.describeNode(g)
}

// describeNode gives a group its template. With a bad annotation it has none, and its nodes stand in if it has any.
func (w *world) describeNode(g *group) {
	p, hw := g.public, w.hardware[g.infra]
	s := &settings{scalable: g.scalable}
	p.Definition = g.definition(hw)
	p.Template = s.template(hw, w.config.DefaultArch)
	w.warn(s.ignored...)
	for _, bad := range s.bad {
		p.Template = nil
		w.warn(s.disregard(bad))
	}
	hasNode := func(in cluster.Instance) bool { return in.State == cluster.Running }
	if !slices.ContainsFunc(p.Instances, hasNode) {
		p.NoGrow = cmp.Or(p.NoGrow, s.fault())
	}
	why := w.whyUnread(g.infra.api, g.infra.kind, g.key.namespace)
	if why != nil && p.Template == nil && (p.Min == 0 || p.Target == 0) {
		w.warn(finding(ReasonTemplateUnreadable, why.Fix,
			"%s, so groups without capacity annotations may not grow from zero", why.Message))
	}
}

// warnOfSeveralClusters notes a management cluster that is watched whole. Only a node shows which cluster is ours, so
// there a cluster that has none cannot grow.
func (w *world) warnOfSeveralClusters() {
	owners := map[string]bool{}
	for _, g := range w.fleet.Groups {
		if g.Owner != "" {
			owners[g.Owner] = true
		}
	}
	if len(owners) > 1 && w.fleet.Owner == "" {
		w.warn(finding(ReasonSeveralClusters, "add --node-group-auto-discovery=clusterapi:clusterName=NAME",
			"the groups belong to %d clusters (%.200s), and only those of a cluster that has a node here are scaled",
			len(owners), strings.Join(slices.Sorted(maps.Keys(owners)), ", ")))
	}
}
