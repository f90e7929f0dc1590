package sim

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// This file is the faults' part for nodes that are replaced or given notice.

// upkeep is what the oracle knows of that. It is zero in the seeds that have none of it.
type upkeep struct {
	replacing bool
	// endless is set once pods start their replacements on a bad image. That fault never stops, and nor do the retries.
	endless   bool
	asked     map[*machine]bool
	noticed   map[*machine]bool
	noticeFor map[*machine][]*workload // the pods that it has had since its notice
	// sickSince is from when a machine has been down or has had a bad condition, and wasSick whether it ever was.
	sickSince  map[*machine]time.Duration
	wasSick    map[*machine]bool
	deadlocked map[*machine]bool
	// failingSince is from when a machine with a bad image has had pods without a break.
	failingSince map[*machine]time.Duration
}

// drawUpkeep has dice of its own, so that it changes no other draw. They are nil in most seeds.
func drawUpkeep(s *scenario.Scenario, seed uint64) *rand.Rand {
	dice := rand.New(rand.NewPCG(seed, 1802))
	if dice.IntN(5) != 0 {
		return nil
	}
	s.Flags = append(s.Flags, "--replace-outdated-nodes")
	if dice.IntN(2) == 0 {
		s.Flags = append(s.Flags, "--repair-nodes", "--repair-nodes-after=1m")
	}
	if dice.IntN(3) == 0 {
		s.Flags = append(s.Flags, "--max-node-age=20h")
	}
	return dice
}

// prepareUpkeep draws what befalls the groups. A roll may take long, as it waits for each node's pods.
func (r *trial) prepareUpkeep(dice *rand.Rand) {
	if dice == nil {
		return
	}
	r.upkeep = upkeep{
		replacing: true, asked: map[*machine]bool{}, noticed: map[*machine]bool{}, noticeFor: map[*machine][]*workload{},
		sickSince: map[*machine]time.Duration{}, wasSick: map[*machine]bool{}, deadlocked: map[*machine]bool{},
		failingSince: map[*machine]time.Duration{},
	}
	r.grace += 3 * time.Hour
	for range 1 + dice.IntN(3) {
		g, event := pick(dice, r.managedGroups()...), pick(dice, upkeepEvents...)
		r.after(between(dice, time.Millisecond, stormTime/2), func() {
			nodes := slices.DeleteFunc(slices.Clone(g.machines), func(m *machine) bool {
				return r.node(m.name) == nil || m.state == cluster.Deleting
			})
			if len(nodes) > 0 {
				r.saw("upkeep: " + event.name)
				r.tell("upkeep: %s, in %s", event.name, g.spec.Name)
				dice.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
				event.befall(r, g, nodes)
			}
		})
	}
}

var upkeepEvents = []struct {
	name   string
	befall func(r *trial, g *group, nodes []*machine)
}{
	{"a new image", func(r *trial, g *group, _ []*machine) { r.alter(g, func(spec *scenario.Group) { spec.Image += "+" }) }},
	{"a bad image", (*trial).spoilImage},
	{"a bad image", (*trial).spoilImage},
	{"a new image that the cloud rolls out", func(r *trial, g *group, _ []*machine) {
		if g.spec.Image == "" {
			r.alter(g, func(spec *scenario.Group) { spec.Image, spec.UpdatedBy = "+", "the cloud" })
		}
	}},
	{"a request", func(r *trial, _ *group, nodes []*machine) { r.request(nodes) }},
	{"new nodes come with a request", func(r *trial, g *group, nodes []*machine) {
		r.alter(g, func(spec *scenario.Group) {
			spec.Joins.Annotations = map[string]string{cluster.ReplaceAnnotation: "true"}
		})
		r.request(nodes[:1])
	}},
	{"a node falls sick", func(r *trial, _ *group, nodes []*machine) { r.deadlock(nodes[:1]) }},
	{"a group falls sick", func(r *trial, _ *group, nodes []*machine) { r.deadlock(nodes) }},
	{"a notice", func(r *trial, _ *group, nodes []*machine) { r.giveNotice(nodes[0]) }},
}

// spoilImage is for good. No fake tells of a new image, so there a user asks for the roll.
func (r *trial) spoilImage(g *group, nodes []*machine) {
	r.alter(g, func(spec *scenario.Group) { spec.Image, spec.Joins.PodsFail = spec.Image+"+", true })
	r.endless = r.options.Plan.ReplacePodsFirst
	if r.fake != nil {
		r.request(nodes)
	}
}

func (r *trial) request(nodes []*machine) {
	for _, m := range nodes {
		r.asked[m] = true
		r.befall(&scenario.Event{Replace: new(true)}, m)
	}
}

func (r *trial) deadlock(nodes []*machine) {
	for _, m := range nodes {
		r.deadlocked[m] = true
		r.report(m, scenario.Condition{Type: "KernelDeadlock", Status: corev1.ConditionTrue})
	}
}

// giveNotice ends as a pre-emption does, unless the controller has deleted the machine by then.
func (r *trial) giveNotice(m *machine) {
	r.noticed[m] = true
	r.warnOf(m, 2*time.Minute)
	r.after(2*time.Minute, func() {
		if m.state != cluster.Deleting && r.machines[m.name] == m {
			r.deleteAsOther(m)
			r.destroy(m)
		}
	})
}

// followUpkeep is part of checkStep.
func (r *trial) followUpkeep(m *machine) {
	if !r.replacing {
		return
	}
	since := func(times map[*machine]time.Duration, holds bool) {
		if !holds {
			delete(times, m)
		} else if times[m] == 0 {
			times[m] = r.elapsed
		}
	}
	n := r.node(m.name)
	stays := n != nil && m.state != cluster.Deleting && taintOf(n, cluster.HardTaint) == ""
	r.wasSick[m] = r.wasSick[m] || m.down || r.deadlocked[m]
	since(r.sickSince, stays && r.deadlocked[m])
	live := func(p *pod) bool { return p.owner.spec.Kind != scenario.DaemonSet && !p.terminating() }
	since(r.failingSince, stays && m.spec.Joins.PodsFail && slices.ContainsFunc(m.pods, live))
	if r.noticed[m] {
		var pods []*workload
		for _, p := range m.pods {
			if p.owner.spec.Kind != scenario.DaemonSet {
				pods = append(pods, p.owner)
			}
		}
		if len(pods) > 0 {
			r.noticeFor[m] = append(r.noticeFor[m], pods[min(len(pods), len(r.noticeFor[m])):]...)
		}
	}
}

// wanted reports whether anything but its health gives cause to replace a machine.
func (r *trial) wanted(m *machine) bool {
	old := r.options.Plan.Replace.MaxAge > 0 && r.node(m.name).CreationTimestamp.Time.Before(Epoch)
	outdated := r.fake == nil && m.spec.Image != m.group.spec.Image
	return r.asked[m] || m.spec.Joins.Annotations != nil || old || outdated || r.noticed[m]
}

// due reports whether a node may go whatever scale-down's timers say.
func (r *trial) due(m *machine) bool {
	return r.replacing && (r.wanted(m) || r.wasSick[m] && r.options.Plan.Replace.Repair)
}

// failedTrial reports whether a node is closed because no pod starts on it, and rightly so.
func (*trial) failedTrial(m *machine, closed *corev1.Node) bool {
	return m.spec.Joins.PodsFail &&
		strings.Contains(closed.Annotations[cluster.RemovalAnnotation], string(plan.ReasonTrialFailed))
}

// interruptedPods are demand for as long as the replica sees their node.
func (p *replica) interruptedPods() (pods []*workload) {
	for m, had := range p.noticeFor {
		if p.nodes[m.name] {
			pods = append(pods, had...)
		}
	}
	return pods
}

// checkReplacementBegun holds the start of a replacement to the brakes, by what has been so for a while.
func (p *replica) checkReplacementBegun(r report.Record) {
	m := p.machines[r.Node]
	if r.Action != report.Remove || r.Outcome != report.Started || !slices.Contains(plan.ReplacementCauses(), r.Reason) ||
		m == nil || p.node(m.name) == nil {
		return
	}
	if !p.due(m) {
		p.breaks(9, "%s is replaced as %s for no cause", m.name, r.Reason)
	}
	if r.Reason == plan.ReasonOutdated && m.group.spec.UpdatedBy != "" {
		p.breaks(9, "%s is replaced, though the cloud does that", m.name)
	}
	known := func(since time.Duration) bool {
		return since != 0 && p.slack == 0 && p.elapsed-max(since, p.troubled) > 30*time.Second
	}
	sick := m.group.count(func(o *machine) bool { return known(p.sickSince[o]) })
	overruled := p.wasSick[m] && (p.asked[m] || m.spec.Joins.Annotations != nil)
	if sick > (len(m.group.machines)+4)/5 && !overruled {
		p.breaks(9, "%s is replaced while %d nodes of its group are sick", m.name, sick)
	}
	if m.spec.Joins.PodsFail || p.wasSick[m] {
		return
	}
	for _, o := range m.group.machines {
		if known(p.failingSince[o]) && !p.wanted(o) {
			p.breaks(9, "%s works and is replaced, though no pod starts on the new node %s", m.name, o.name)
		}
	}
}

func upkeepSituations() (all []string) {
	for _, event := range upkeepEvents {
		all = append(all, "upkeep: "+event.name)
	}
	for _, cause := range append(plan.ReplacementCauses(), plan.ReasonInterrupted) {
		all = append(all, "record: remove done "+string(cause), "record: scale-up done "+string(cause))
	}
	return all
}
