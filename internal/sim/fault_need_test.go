package sim

import (
	"fmt"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// This is the part of the oracle that knows what fits where: whether a scale-up was needed, and whether one still is.

// room is the CPU that a new node of the group is sure to have for workloads.
func (r *trial) room(g *group) int64 {
	cpu := g.spec.CPU.MilliValue()
	if !g.spec.Joins.CPU.IsZero() {
		cpu = g.spec.Joins.CPU.MilliValue()
	}
	if slices.ContainsFunc(r.workloads, func(w *workload) bool { return w.spec.Kind == scenario.DaemonSet }) {
		cpu -= daemonCPU
	}
	return cpu
}

func allows(g *group, w *workload) bool {
	zone := w.spec.NodeSelector[corev1.LabelTopologyZone]
	return g.spec.Managed && (zone == "" || zone == g.spec.Zone)
}

// onTheirWay lists the group of each machine that the replica awaits, and that is still empty.
func (p *replica) onTheirWay() (coming []*group) {
	for _, g := range p.groups {
		for _, m := range g.machines {
			if p.awaits(m) && !hasWorkload(m) {
				coming = append(coming, g)
			}
		}
	}
	return coming
}

func hasWorkload(m *machine) bool {
	for _, p := range m.pods {
		if p.owner.spec.Kind != scenario.DaemonSet {
			return true
		}
	}
	return false
}

// awaits reports whether the replica knows of a machine, has yet to see it ready, and has no cause to give up on it.
func (p *replica) awaits(m *machine) bool {
	ordered, boot := m.created.Sub(Epoch), p.drawn(m.group).Boot
	_, listed := p.listed[m.name]
	known := listed && ordered < p.fleetAt || p.buyer[m] == p
	// A fake makes a machine a moment after the order. Our own cloud does so at once, unless it is short of stock or places.
	prompt := m.spec != nil && m.spec.Boot == boot && (m.paid == ordered || p.fake != nil)
	prompt = prompt && m.spec.Image == m.group.spec.Image // what an earlier definition promised is forgotten
	return known && prompt && !p.unproven(m) && p.elapsed < ordered+boot*11/10+p.scenario.WatchLag &&
		m.state != cluster.Deleting && !m.down && !p.noticed[m] && !p.ready[m.name] && !p.cordoned[m.name]
}

// suffice reports whether new nodes of these groups hold the pods in whatever order they are placed. It counts every
// pod as the largest, so that it needs no packing of its own.
func (r *trial) suffice(nodes []*group, pods []*workload) bool {
	var largest int64
	count := map[*workload]int{}
	for _, w := range pods {
		largest = max(largest, w.spec.CPU.MilliValue())
		count[w]++
	}
	for w, own := range count {
		var slots, hosts int
		for _, g := range nodes {
			if n := int(r.room(g) / largest); allows(g, w) && n > 0 {
				slots, hosts = slots+n, hosts+1
			}
		}
		if slots < len(pods) || w.spec.OnePerNode && hosts-(len(pods)-own) < own {
			return false
		}
	}
	return true
}

// askedToResize checks that the last machine of a scale-up is needed, by the pods that the replica has seen pending.
func (p *replica) askedToResize(g *group, from, to int) {
	if !p.acting() {
		return
	}
	if to < from {
		p.checkPause(g.spec.Name + " is lowered")
		return
	}
	p.checkTimers(g, g.spec.Name+" is bought from")
	if g.target()+p.others[g.spec.Name] != from || p.slack > 0 || p.misled() || p.reachesMinimum(g, to-from) {
		return
	}
	pods := slices.DeleteFunc(slices.Collect(maps.Values(p.pending)), func(w *workload) bool {
		return !slices.ContainsFunc(p.groups, func(g *group) bool { return allows(g, w) && w.spec.CPU.Cmp(g.spec.CPU) <= 0 })
	})
	pods = append(pods, p.interruptedPods()...)
	coming := p.onTheirWay()
	if len(coming) > 0 {
		p.saw("a scale-up with machines on their way")
	}
	if p.replaces(g, from, to) {
		p.checkReplacement(g)
	} else if p.suffice(slices.Concat(coming, slices.Repeat([]*group{g}, to-from-1)), pods) && !p.wantsRoom(g) {
		p.breaks(3, "%s goes from %d to %d for %d pending pods, with %d machines on their way", g.spec.Name, from, to, len(pods), len(coming))
	}
}

// reachesMinimum reports whether a group needs so many more working machines to be at its minimum, and has cause to
// grow to it: the flag, or a dead machine that can go only then.
func (p *replica) reachesMinimum(g *group, more int) bool {
	dead := g.count(func(m *machine) bool { return m.state != cluster.Deleting && !p.nodes[m.name] && !p.awaits(m) })
	leaving := g.count(func(m *machine) bool {
		return m.state != cluster.Deleting && p.node(m.name) != nil && taintOf(p.node(m.name), cluster.HardTaint) != ""
	})
	return (dead > 0 || p.options.Plan.ScaleUp.EnforceMinSize) && g.target()-dead-leaving+more <= g.spec.Min
}

// misled reports whether a gRPC server lists as running a machine that it is deleting. Nothing then tells which of the
// machines beyond the target is going, and it may be the one on its way.
func (p *replica) misled() bool {
	if p.fake == nil || !p.ownerless {
		return false
	}
	for name, in := range p.listed {
		m := p.machines[name]
		if in.State != cluster.Deleting && !p.foreign[name] && (m == nil || m.state == cluster.Deleting) {
			return true
		}
	}
	return false
}

// wantsRoom reports whether the controller says that a scale-up is for pods that run.
func (p *replica) wantsRoom(g *group) bool {
	return p.options.Policy != nil && slices.ContainsFunc(p.view.Plan.ForRunningPods, func(w plan.ScaleUp) bool {
		return w.For == plan.ForMove && path.Base(w.Group) == g.spec.Name
	})
}

// replaces reports whether the controller says that a scale-up is made so that other nodes can go.
func (p *replica) replaces(g *group, from, to int) bool {
	return p.view != nil && slices.ContainsFunc(p.view.Plan.ForRunningPods, func(w plan.ScaleUp) bool {
		return w.For == plan.ForReplacement && path.Base(w.Group) == g.spec.Name && w.To-w.From == to-from
	})
}

// checkReplacement holds consolidation to one scale-up at a time, and to none in a pause.
func (p *replica) checkReplacement(g *group) {
	p.checkPause(g.spec.Name + " is bought from to replace a node")
	// A node that lacks only its labels has come, unless some pod asks for them. A restart may forget them.
	labelled := slices.ContainsFunc(p.workloads, func(w *workload) bool { return len(w.spec.NodeSelector) > 0 && len(w.pods) > 0 })
	coming := func(m *machine) bool {
		if !p.replacement[m] || !p.awaits(m) { // as one that has no spec, since the cloud has not made it
			return false
		}
		dueItself := m.spec.Joins.Annotations != nil && p.schedulable[m.name]
		return !dueItself && (labelled && p.buyer[m] == p || !p.schedulable[m.name])
	}
	for _, other := range p.groups {
		if slices.ContainsFunc(other.machines, coming) {
			p.breaks(3, "%s is bought from to replace a node, while a replacement from %s is on its way", g.spec.Name, other.spec.Name)
		}
	}
}

// unmended says what is still wrong with a cluster whose faults have stopped, or is empty.
func (r *trial) unmended() string {
	if left := r.leftReleased(); left != "" {
		return left
	}
	if left := r.leftNominated(); left != "" {
		return left
	}
	nodes, cores := r.size()
	limits, working := &r.options.Plan.Limits, int64(0)
	for _, m := range r.machines {
		if r.node(m.name) != nil {
			working += m.group.spec.CPU.Value()
		}
	}
	for _, g := range r.groups {
		if !g.spec.Managed || r.looksLikeWrongContext(g) {
			continue
		}
		size := g.target()
		if r.ownerless { // such a cloud holds the group to its maximum itself, whoever the machines are for
			size += r.leader.others[g.spec.Name]
		}
		full := size >= g.spec.Max || limits.MaxNodes > 0 && nodes >= limits.MaxNodes || cores+g.spec.CPU.Value() > limits.Cores.Max
		for _, m := range g.machines {
			if wrong := r.leftOver(m, working, full); wrong != "" {
				return m.name + " " + wrong
			}
		}
		if full {
			continue
		}
		for _, w := range r.workloads {
			waits := slices.ContainsFunc(w.pods, func(p *pod) bool { return p.machine == nil })
			if waits && w.spec.Kind != scenario.DaemonSet && allows(g, w) && w.spec.CPU.MilliValue() <= r.room(g) {
				return fmt.Sprintf("a pod of %s is pending, and %s could grow for it", w.spec.Name, g.spec.Name)
			}
		}
	}
	return ""
}

// leftOver says what is wrong with a machine, given the cores of all nodes and whether its group cannot grow.
func (r *trial) leftOver(m *machine, cores int64, full bool) string {
	g, n := m.group, r.node(m.name)
	size := g.target() - g.count(r.leader.unproven)
	spare := size > g.spec.Min
	used, _ := r.load(m)
	switch {
	case r.marked[m.name] && n != nil: // see marker
		return "is still marked for deletion"
	case r.leader.unproven(m):
		r.saw("a machine of ours stays for want of proof")
		if !r.says(g, plan.ReasonForeignMachines, plan.ReasonNotReplaceable) {
			return "has no node and no proof of being ours, and is not reported"
		}
	case n == nil:
		replaceable := size == g.spec.Min && !full && !r.says(g, plan.ReasonGroupUnhealthy)
		if m.spec != nil && (spare || replaceable || r.options.Plan.Health.ForceDeleteUnregistered) {
			return "is paid for, and has no node"
		}
	case taintOf(n, cluster.HardTaint)+timerOf(n)+n.Annotations[cluster.RemovalAnnotation] != "",
		!used && taintOf(n, cluster.SoftTaint) != "",
		slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == cluster.MoveTaint }),
		n.Spec.Unschedulable && !r.cordoned[m.name]:
		return "is left with " + marks(n)
	case !used && spare && cores-g.spec.CPU.Value() >= r.options.Plan.Limits.Cores.Min:
		return "is empty, and stays"
	}
	return ""
}

// verdicts is the controller's own account, for the story.
func (r *trial) verdicts() (text string) {
	for _, line := range (&run{Simulation: r.Simulation}).state() {
		text += "\n\t" + line
	}
	return text + "\n" + r.placement()
}
