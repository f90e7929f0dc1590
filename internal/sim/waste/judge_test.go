package waste

import (
	"fmt"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/sim"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// rules are the user's settings that the judge is bound by too.
type rules struct {
	threshold, gpuThreshold float64
	consolidate             bool
	minSaving               float64
	ranked                  bool // --expander=priority
	policy                  bool

	unneeded, afterAdd, provision, maxBackoff time.Duration
}

// judge keeps the books of one run. bounds_test.go holds it to them.
type judge struct {
	rules rules

	apps     []*app
	groups   []*group
	machines []*machine // all that there have been
	byName   map[string]*machine
	pods     map[podKey]*pod
	pending  []*pod

	now time.Duration
	// changed is when demand or the cloud last changed, and eased when that last may have made a node needless.
	changed, eased time.Duration
	// acts are all that the controller has done since the last change.
	acts      []act
	evictions []*eviction
	movedFrom map[*app][]*eviction // whose replacement pod is yet to be created

	verdicts []verdict
}

type group struct {
	*scenario.Group

	made     int
	booted   bool          // a machine has become usable during the run
	emptyTil time.Duration // it has had nothing to give, and may be backed off until then
	short    bool          // the last request was for more than it had
}

type machine struct {
	*host

	made, gone       time.Duration // gone is zero until then
	usable, deleting bool
	probe            bool // it came of a request that was met only in part
	needed           bool // it took a pod, or was there from the start, or demand fell while it booted
	drained          []*eviction
}

type podKey struct {
	workload *scenario.Workload
	name     string
}

type pod struct {
	app      *app
	name     string
	on       *machine
	evicted  bool
	ending   bool
	replaces *eviction
	waited   time.Duration // without a break, while a group had stock for it
}

// eviction is in vain until it is known to have paid.
type eviction struct {
	at   time.Duration
	from *machine
	paid bool
}

type act struct {
	sim.Fact

	probe bool
}

// verdict is a broken bound.
type verdict struct{ rule, message string }

func newJudge(s *scenario.Scenario, r rules) *judge {
	j := &judge{rules: r, byName: map[string]*machine{}, pods: map[podKey]*pod{}, movedFrom: map[*app][]*eviction{}}
	for i := range s.Workloads {
		w := &s.Workloads[i]
		j.apps = append(j.apps, &app{Workload: w, requests: amountsOf(&w.Amounts, 1)})
	}
	for i := range s.Groups {
		j.groups = append(j.groups, &group{Group: &s.Groups[i]})
	}
	return j
}

// fail keeps the first breach of each rule.
func (j *judge) fail(rule, format string, args ...any) {
	if !slices.ContainsFunc(j.verdicts, func(v verdict) bool { return v.rule == rule }) {
		j.verdicts = append(j.verdicts, verdict{rule, fmt.Sprintf(format, args...)})
	}
}

func (j *judge) group(name string) *group {
	return j.groups[slices.IndexFunc(j.groups, func(g *group) bool { return g.Name == name })]
}

func (j *judge) app(w *scenario.Workload) *app {
	return j.apps[slices.IndexFunc(j.apps, func(a *app) bool { return a.Workload == w })]
}

// fleet returns a copy of the usable nodes that stay.
func (j *judge) fleet() fleet {
	var f fleet
	for _, m := range j.machines {
		if m.usable && !m.deleting {
			f = append(f, m.host)
		}
	}
	return f.clone()
}

func (j *judge) change() { j.changed, j.acts = j.now, nil }

func (j *judge) observe(f sim.Fact) {
	j.now = f.At
	switch {
	case f.Kind == sim.EventHappened:
		j.change()
	case f.Kind == sim.WorkloadScaled:
		j.app(f.Workload).replicas = f.Count
		j.change()
	case f.Workload != nil:
		if f.Workload.Kind != scenario.DaemonSet {
			j.observePod(f)
		}
	default:
		j.observeCloud(f)
	}
}

func (j *judge) observeCloud(f sim.Fact) {
	g, m := j.group(f.Group.Name), j.byName[f.Machine]
	switch f.Kind {
	case sim.GroupDefined:
		if f.Group.Stock > g.Stock {
			j.eased = j.now
		}
		g.Group = f.Group
	case sim.GroupAsked:
		spare := int(g.Stock) - g.made
		g.short = f.Count > spare
		if g.short && (spare <= 0 || g.SoldOut != scenario.Refuse) {
			g.emptyTil = j.now + j.rules.provision + j.rules.maxBackoff
		}
		j.acts = append(j.acts, act{f, g.short})
	case sim.MachineMade:
		g.made++
		m = &machine{host: newHost(f.Machine, f.Group, f.Price, j.apps), made: j.now, needed: j.now == 0, probe: g.short}
		j.machines = append(j.machines, m)
		j.byName[f.Machine] = m
		j.acts = append(j.acts, act{f, m.probe})
	case sim.MachineUsable:
		m.usable = true
		m.needed = m.needed || j.eased >= m.made
		g.booted = g.booted || j.now > 0
	case sim.MachineDeleting:
		m.deleting = true
		for _, e := range m.drained {
			e.paid = true
		}
		j.acts = append(j.acts, act{f, m.probe && !m.needed})
	case sim.MachineGone:
		g.made--
		m.gone = j.now
	default:
	}
}

func (j *judge) observePod(f sim.Fact) {
	key := podKey{f.Workload, f.Pod}
	p := j.pods[key]
	switch f.Kind {
	case sim.PodCreated:
		p = &pod{app: j.app(f.Workload), name: f.Pod}
		if moves := j.movedFrom[p.app]; len(moves) > 0 {
			p.replaces, j.movedFrom[p.app] = moves[0], moves[1:]
		}
		j.pods[key] = p
		j.pending = append(j.pending, p)
	case sim.PodBound:
		j.bind(p, j.byName[f.Machine])
	case sim.PodDrained, sim.PodMoved:
		p.evicted = true
		e := &eviction{at: j.now, from: p.on}
		j.evictions = append(j.evictions, e)
		j.acts = append(j.acts, act{Fact: f})
		if f.Kind == sim.PodMoved {
			j.movedFrom[p.app] = append(j.movedFrom[p.app], e)
		} else {
			p.on.drained = append(p.on.drained, e)
		}
	case sim.PodEnding:
		j.end(p)
	case sim.PodGone:
		j.end(p)
		if !p.evicted {
			j.eased = j.now
		}
		delete(j.pods, key)
	default:
	}
}

func (j *judge) bind(p *pod, m *machine) {
	j.pending = slices.DeleteFunc(j.pending, func(o *pod) bool { return o == p })
	p.on = m
	m.add(p.app, 1)
	m.needed = true
	// A node that takes a pod is no longer being drained, and only a change in the meantime excuses that.
	for _, e := range m.drained {
		e.paid = j.changed >= e.at
	}
	m.drained = nil
	if e := p.replaces; e != nil {
		e.paid = e.from != m || j.changed >= e.at
	}
}

// end takes a pod out of the demand. Unless it was evicted, its own controller did that, and so demand has changed.
func (j *judge) end(p *pod) {
	if p.ending {
		return
	}
	p.ending = true
	if p.on != nil {
		p.on.add(p.app, -1)
	} else {
		j.pending = slices.DeleteFunc(j.pending, func(o *pod) bool { return o == p })
	}
	if !p.evicted {
		j.change()
		j.eased = j.now
	}
}
