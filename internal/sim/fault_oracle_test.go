package sim

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// oracle judges the controller by the world itself and by what crossed the wire. It asks nothing of control, plan or
// fit. It reads records and verdicts only to learn what the controller claims: when a pause began, that a removal was
// taken up, what a scale-up is for, and that a machine which it leaves alone is reported.
type oracle struct {
	lastWrite time.Duration // that acts on the cluster or the cloud
	checked   time.Duration
	// slack is how far the clock has been set in all, by which a time that was stored may be off.
	slack time.Duration
	quiet []quietTime

	cordoned map[string]bool // by someone else
	// doomed are the machines that a real provider was asked to remove, each with what is wrong if it does so.
	doomed map[string]string
	// resizedByOther is when a target last changed through no write that the leader was waiting for.
	resizedByOther time.Duration
	foreignChanged time.Duration // when another cluster last added or deleted a machine
	buyer          map[*machine]*replica
	addedBy        map[*machine]*intent
	// uncounted is until when the leader may have a machine of ours wrong in its sums, through no fault of its own.
	uncounted   time.Duration
	replacement map[*machine]bool // it was added so that others can go, which starts no pause
	// busySince is from when a node has plainly been needed, and neededAt the last time that the controller must have
	// known so.
	busySince, neededAt map[*machine]time.Duration
	deletedAt           map[string]time.Duration   // when its deletion was last asked for
	usedAt              map[*machine]time.Duration // when it last had a pod that is no DaemonSet's
}

func newOracle() oracle {
	return oracle{
		cordoned: map[string]bool{}, doomed: map[string]string{}, buyer: map[*machine]*replica{},
		deletedAt: map[string]time.Duration{}, addedBy: map[*machine]*intent{}, replacement: map[*machine]bool{},
		busySince: map[*machine]time.Duration{}, neededAt: map[*machine]time.Duration{}, usedAt: map[*machine]time.Duration{},
	}
}

// witness is what one replica has been told.
type witness struct {
	born                  time.Duration
	paused                bool
	fleetAt, firstFleetAt time.Duration               // when the last and the first Fleet that it was given were read
	listed                map[string]cluster.Instance // the machines of the last Fleet
	others                map[string]int              // how many of those are another cluster's, by group
	knowsOwner            bool                        // which of the machines' owners is ours
	pending               map[string]*workload
	nodes                 map[string]bool   // that its watch shows now
	ready, schedulable    map[string]bool   // the nodes that it has seen so
	joined                map[*machine]bool // the anonymous ones that were nodes at one of its decisions
	looks                 map[string]look
	touched               map[string]int // calls and records, by node

	// lineage is when the first of the replicas whose hints it has began, and timers are those that they started.
	lineage time.Duration
	timers  []running
	proofs  []*machine // see gatherProofs
	served  bool       // they have seen a managed node run a pod
	// closed and unneeded are the nodes that had the hard and the soft taint when it started.
	closed   []string
	unneeded map[string]string
}

// intent is one Resize or Remove. A real provider's requests are judged as parts of the group's last.
type intent struct {
	at, knownAt time.Duration // when it was made, and when the Fleet that it rests on was read
	replaces    bool
	// Neither is set until it has returned.
	accepted, failed bool
}

// look is what a live read of a node's pods showed.
type look struct {
	taint string // the value of the node's hard taint at the time
	left  string // a pod that was still to be evicted or waited for
}

// running is a timer that holds back scale-ups from a group or, without one, removals.
type running struct {
	what        string
	group       *group
	from, until time.Duration
}

func taintOf(n *corev1.Node, key string) string {
	for _, t := range n.Spec.Taints {
		if t.Key == key {
			return t.Value
		}
	}
	return ""
}

func isSchedulable(n *corev1.Node) bool {
	uninitialized := slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == uninitializedTaint })
	return n.Status.Conditions[0].Status == corev1.ConditionTrue && !uninitialized
}

// isUsable reports whether a node has all that its group promises.
func isUsable(n *corev1.Node) bool {
	return isSchedulable(n) && n.Labels[corev1.LabelTopologyZone] != ""
}

func protected(w *scenario.Workload) bool {
	return w.Kind == scenario.BarePod || w.SafeToEvict != nil && !*w.SafeToEvict || len(w.Spec.Volumes) > 0
}

// inherit notes what a new replica finds. A pause that is older than the replica binds it before it has read it.
func (p *replica) inherit() {
	p.witness = witness{
		born: p.elapsed, lineage: scenario.Never, pending: map[string]*workload{}, ready: map[string]bool{}, looks: map[string]look{},
		nodes: map[string]bool{}, schedulable: map[string]bool{},
		joined: map[*machine]bool{}, touched: map[string]int{}, unneeded: map[string]string{},
	}
	if ns := p.api.objects[cluster.Namespaces][p.options.Namespace]; ns != nil {
		p.learn(cluster.Put{Object: ns})
	}
	for _, n := range all[*corev1.Node](p.api, cluster.Nodes) {
		if taintOf(n, cluster.HardTaint) != "" {
			p.closed = append(p.closed, n.Name)
			p.saw("a restart in a removal")
		} else if since := timerOf(n); since != "" {
			p.unneeded[n.Name] = since
			p.saw("a restart with an unneeded timer running")
		}
	}
}

func (p *replica) learn(d cluster.Delta) {
	switch d := d.(type) {
	case cluster.Gone:
		if d.Kind == cluster.Pods {
			delete(p.pending, d.Key)
		}
		if d.Kind == cluster.Nodes {
			delete(p.nodes, d.Key)
		}
	case cluster.Listed:
		if d.Kind == cluster.Pods {
			maps.DeleteFunc(p.pending, func(key string, _ *workload) bool { return !d.Keys.Has(key) })
		}
		if d.Kind == cluster.Nodes {
			maps.DeleteFunc(p.nodes, func(name string, _ bool) bool { return !d.Keys.Has(name) })
		}
	case cluster.Put:
		switch o := d.Object.(type) {
		case *corev1.Namespace:
			if o.Name == p.options.Namespace {
				p.paused = o.Annotations[cluster.PauseAnnotation] == "true"
			}
		case *corev1.Node:
			p.nodes[o.Name], p.schedulable[o.Name] = true, p.schedulable[o.Name] || isSchedulable(o)
			// What comes and goes before the first decision is in no Snapshot, as if it had come before the start.
			p.ready[o.Name] = p.ready[o.Name] && p.firstFleetAt != 0 || isUsable(o)
		case *corev1.Pod:
			w := p.workloads[slices.IndexFunc(p.workloads, func(w *workload) bool { return w.spec.Name == o.Labels["app"] })]
			delete(p.pending, keyOf(o))
			if o.Spec.NodeName == "" && w.spec.Kind != scenario.DaemonSet {
				p.pending[keyOf(o)] = w
			} else if w.spec.Kind != scenario.DaemonSet {
				p.ready[o.Spec.NodeName] = true
			}
		}
	}
}

// noteFleet is told of each Fleet that the replica is given, and when it was read.
func (p *replica) noteFleet(fleet *cluster.Fleet, at time.Duration) {
	p.firstFleetAt = cmp.Or(p.firstFleetAt, at)
	p.knowsOwner = p.knowsOwner || fleet.Owner != ""
	p.listed, p.others = map[string]cluster.Instance{}, map[string]int{}
	for _, g := range fleet.Groups {
		for _, in := range g.Instances {
			p.listed[path.Base(in.ID)] = in
			if p.foreign[path.Base(in.ID)] && in.State != cluster.Deleting {
				p.others[path.Base(g.ID)]++
			}
		}
	}
}

func (p *replica) noteRecord(r report.Record) {
	p.touched[r.Node]++
	p.checkReplacementBegun(r)
	p.saw("record: " + string(r.Action) + " " + string(r.Outcome) + " " + string(r.Reason))
	switch o := &p.options.Plan.ScaleDown; {
	case r.Action != report.Remove:
	case r.Outcome == report.Done:
		p.startTimer("the pause after a deletion", nil, p.deletedAt[r.Node]+o.DelayAfterDelete)
	case r.Reason == "PodArrived", r.Reason == "BlockedByBudget": // these keep only their own node
	case r.Outcome == report.Failed && r.Reason != "NodeChanged" && p.nodes[r.Node]:
		p.startTimer("the pause after a failure", nil, p.elapsed+o.DelayAfterFailure)
	}
}

func (p *replica) startTimer(what string, g *group, until time.Duration) {
	if until > p.elapsed {
		p.timers = append(slices.Clip(p.timers), running{what, g, p.elapsed, until})
	}
}

// reaction is the longest from a decision's input to its first call, in a replica that keeps its Lease.
const reaction = 15 * time.Second

// checkTimers is for a scale-up from a group or, without one, for a removal.
func (p *replica) checkTimers(g *group, action string) {
	at := p.task.issued
	for _, t := range p.timers {
		if t.group == g && at > t.from+reaction && at < t.until-p.slack {
			p.breaks(5, "%s while %s runs until %.3fs", action, t.what, t.until.Seconds())
		}
	}
}

// acting reports whether what the replica asks for can get out. What the fence stops harms nobody.
func (p *replica) acting() bool { return !p.dead && p.elapsed <= p.deadline }

func (p *replica) askedToWrite(v verb) {
	if p.elapsed > p.deadline {
		p.breaks(6, "%q starts %s after the renew deadline", v, p.elapsed-p.deadline)
	}
	if v != writeStatus {
		p.lastWrite = p.elapsed
	}
}

func (p *replica) checkPause(action string) {
	if p.task.paused {
		p.breaks(1, "%s after a pause was seen", action)
	}
}

func (p *replica) askedToEvict(e *policyv1.Eviction) {
	if !p.acting() {
		return
	}
	p.checkPause(e.Name + " is evicted")
	p.checkWindow(p.pods[keyOf(e)])
	if o := e.DeleteOptions; o == nil || o.Preconditions == nil || o.Preconditions.UID == nil {
		p.breaks(6, "the eviction of %s names no UID", e.Name)
	}
	if pod := p.pods[keyOf(e)]; pod != nil {
		p.checkReplaced(pod)
	}
	if pod := p.pods[keyOf(e)]; pod != nil && protected(pod.owner.spec) {
		p.breaks(1, "%s is protected, and is evicted", e.Name)
	}
}

func (p *replica) askedToUpdate(n *corev1.Node) {
	if n.ResourceVersion == "" {
		p.breaks(6, "%s is updated without a resource version", n.Name)
	}
	old, m := p.node(n.Name), p.machines[n.Name]
	if old == nil || old.ResourceVersion != n.ResourceVersion || !p.acting() {
		return
	}
	if taintOf(old, cluster.HardTaint) == "" && taintOf(n, cluster.HardTaint) != "" {
		p.checkPause(n.Name + " is closed")
		if p.ready[n.Name] && !p.due(m) && !p.failedTrial(m, n) { // a node that never started has no timer to serve
			p.checkWaited(m, old)
			p.checkJobsWaited(m, old)
		}
	}
	was := timerOf(old)
	now := timerOf(n)
	if since, _ := strconv.ParseInt(was, 10, 64); was != "" && was == p.unneeded[n.Name] && now > was && p.touched[n.Name] == 1 &&
		p.slack == 0 && p.troubled <= p.born && Epoch.Add(p.usedAt[m]+time.Second).Unix() < since {
		p.breaks(5, "the unneeded timer of %s began at %s, and after a restart at %s", n.Name, was, now)
	}
}

// checkWaited holds a node that is being closed to every timer.
func (p *replica) checkWaited(m *machine, n *corev1.Node) {
	o, at := &p.options.Plan.ScaleDown, p.task.issued
	if since := max(p.neededAt[m], n.CreationTimestamp.Sub(Epoch)); at < since+min(o.UnneededTime, o.UnreadyTime)-p.slack {
		p.breaks(5, "%s is closed though it was new or needed at %.3fs", m.name, since.Seconds())
	}
	p.checkTimers(nil, m.name+" is closed")
	for _, g := range p.groups {
		for _, added := range g.machines {
			ordered := added.created.Sub(Epoch)
			if p.listed[added.name].Created.IsZero() { // only the saved state can tell of it then
				continue
			}
			if ordered > p.lineage+p.slack && p.buyer[added] != nil && added.spec != nil && added.paid < p.born && added.state != cluster.Deleting &&
				!p.replacement[added] && at < ordered+o.DelayAfterAdd-p.slack {
				p.breaks(5, "%s is closed in the pause after %s was bought", m.name, added.name)
			}
		}
	}
}

// updated checks that an update changed nothing but the controller's own marks.
func (p *replica) updated(old, now *corev1.Node) {
	theirs := func(n *corev1.Node) *corev1.Node {
		kept := &corev1.Node{}
		kept.Labels = n.Labels
		kept.Annotations = maps.Clone(n.Annotations)
		kept.Spec.Taints = slices.Clone(n.Spec.Taints)
		kept.Spec.Unschedulable = n.Spec.Unschedulable && p.cordoned[n.Name]
		delete(kept.Annotations, cluster.RemovalAnnotation)
		dropTaint(kept, cluster.MoveTaint)
		dropTaint(kept, cluster.HardTaint)
		dropTaint(kept, cluster.SoftTaint)
		return kept
	}
	if was, is := theirs(old), theirs(now); was.Spec.Unschedulable != is.Spec.Unschedulable || !maps.Equal(was.Labels, is.Labels) ||
		!maps.Equal(was.Annotations, is.Annotations) || !equality.Semantic.DeepEqual(was.Spec.Taints, is.Spec.Taints) {
		p.breaks(4, "what someone else set on %s is changed: %s became %s", old.Name, marks(old), marks(now))
	}
	if taintOf(old, cluster.HardTaint) != "" && taintOf(now, cluster.HardTaint) == "" && p.cordoned[old.Name] {
		p.saw("a node that someone else cordoned is given back")
	}
}

func (r *trial) lookAt(m *machine) (l look) {
	if n := r.node(m.name); n != nil {
		l.taint = taintOf(n, cluster.HardTaint)
	}
	for _, p := range m.pods {
		if p.terminating() && m.down && r.options.Plan.Replace.Repair { // a silent kubelet will never end it
			continue
		}
		if p.owner.spec.Kind != scenario.DaemonSet && (!p.terminating() || r.now().Add(r.slack).Before(p.object.DeletionTimestamp.Add(-time.Second))) {
			l.left = p.object.Name
		}
	}
	return l
}

func (p *replica) askedToRemove(instances []string) {
	for _, id := range instances {
		if p.foreign[id] && p.acting() {
			p.breaks(7, "%s is another cluster's, and is to be deleted", id)
		}
		m, n := p.machines[id], p.node(id)
		if m == nil || m.state == cluster.Deleting || !p.acting() {
			continue
		}
		p.checkPause(id + " is deleted")
		p.doomed[id], p.deletedAt[id] = "", p.elapsed
		switch l, looked := p.looks[id]; {
		case n == nil || n.CreationTimestamp.Sub(Epoch) >= p.task.issued:
			hasFailed := m.state == cluster.Failed || p.listed[id].State == cluster.Failed
			if age := p.now().Sub(m.created); !hasFailed && !p.lost[m] && age < p.options.Plan.Health.ProvisionTime-p.slack {
				p.breaks(5, "%s is given up on after %s", id, age)
			}
		case !looked && p.fake != nil: // the provider's own live read may yet find that it has joined
			p.doomed[id] = id + " is deleted as having no node, though it had one"
		case !looked || l.taint == "" || l.taint != taintOf(n, cluster.HardTaint):
			p.breaks(1, "%s is deleted without a live read of its pods under its taint", id)
		case l.left != "":
			p.breaks(1, "%s is deleted though the last live read showed %s", id, l.left)
		}
	}
}

// size counts the machines that are or may become nodes, and their cores. Of a group that the provider does not list,
// only the nodes can be known.
func (r *trial) size() (nodes int, cores int64) {
	for _, g := range r.groups {
		n := g.count(func(m *machine) bool {
			if !g.spec.Managed {
				return r.node(m.name) != nil
			}
			return m.state != cluster.Deleting && m.state != cluster.Failed
		})
		nodes += n
		cores += int64(n) * g.spec.CPU.Value()
	}
	return nodes, cores
}

// answerable reports whether a write that has landed is to be held to the limits: the replica was waiting for it, and
// nobody else has changed a target since the read that it rests on.
func (p *replica) answerable(knownAt time.Duration, awaited bool) bool {
	if !awaited {
		p.saw("a write to a group lands when nobody waits for it")
		p.resizedByOther = p.elapsed
	}
	return max(p.resizedByOther, p.uncounted) < knownAt
}

func (p *replica) resized(g *group, by int, asked *intent, awaited bool) {
	answerable := p.answerable(asked.knownAt, awaited)
	limits := &p.options.Plan.Limits
	if by < 0 {
		if g.target() < g.spec.Min {
			p.breaks(2, "%s is lowered to %d, below its minimum", g.spec.Name, g.target())
		}
		return
	}
	for _, m := range g.machines[len(g.machines)-by:] {
		p.replacement[m] = asked.replaces
		if awaited {
			p.buyer[m], p.addedBy[m] = p, asked
		}
	}
	nodes, cores := p.size()
	// A real cloud may have no conditional write. Ours compares sizes, in which another cluster's deletion can hide a
	// late write of ours.
	conditional := p.fake == nil && p.foreignChanged < asked.knownAt
	switch {
	case g.target() > g.spec.Max && (answerable || conditional):
		p.breaks(2, "%s is raised to %d, above its maximum", g.spec.Name, g.target())
	case !answerable:
	case limits.MaxNodes > 0 && nodes > limits.MaxNodes || cores > limits.Cores.Max:
		p.breaks(2, "a scale-up takes the cluster to %d nodes and %d cores", nodes, cores)
	case nodes == limits.MaxNodes || cores+g.spec.CPU.Value() > limits.Cores.Max:
		p.saw("a scale-up up to a limit of the cluster")
	}
}

// removing is called just before a deletion takes effect. Machines without a node give the cluster no cores, and a
// flag may let them go below their group's minimum.
func (p *replica) removing(g *group, instances []string, knownAt time.Duration, awaited bool) {
	var going, nodes int
	for _, id := range instances {
		if m := p.machines[id]; m != nil && m.state != cluster.Deleting {
			going++
			if p.node(id) != nil && p.looks[id].taint != "" {
				nodes++
			}
		}
	}
	if !p.answerable(knownAt, awaited) || going == 0 {
		return
	}
	if left := g.target() - going; left < g.spec.Min && (nodes > 0 || !p.options.Plan.Health.ForceDeleteUnregistered) {
		p.breaks(2, "a deletion takes %s to %d, below its minimum", g.spec.Name, left)
	}
	if _, cores := p.size(); nodes > 0 && cores-int64(nodes)*g.spec.CPU.Value() < p.options.Plan.Limits.Cores.Min {
		p.breaks(2, "a deletion takes the cluster below its minimum of cores, from %d", cores)
	}
}

func (p *replica) scaleUpEnded(g *group, landed time.Duration, asked *intent, err error) {
	asked.accepted, asked.failed = err == nil, err != nil
	if f, ok := errors.AsType[*cluster.Failure](err); ok && f.Kind == cluster.StockOut {
		p.startTimer("the back-off of "+g.spec.Name, g, landed+p.options.Plan.Health.InitialBackoff)
	} else if err == nil && !asked.replaces {
		p.startTimer("the pause after a scale-up", nil, landed+p.options.Plan.ScaleDown.DelayAfterAdd)
	}
}

// checkStep follows what has to be known over time.
func (r *trial) checkStep() {
	if r.elapsed == r.checked {
		return
	}
	r.checked = r.elapsed
	// A replica that nothing has troubled for so long has seen the cluster, decided and written.
	const settled = 30 * time.Second
	p := r.leader
	if p == nil {
		return
	}
	calm := r.elapsed - max(r.troubled, p.born)
	for _, name := range p.closed {
		if m, n := r.machines[name], r.node(name); calm > settled && p.touched[name] == 0 && n != nil &&
			m.state != cluster.Deleting && taintOf(n, cluster.HardTaint) != "" {
			r.breaks(5, "the removal of %s is neither resumed nor undone after a restart", name)
		}
	}
	for _, g := range r.groups {
		for _, m := range g.machines {
			if p.unproven(m) || p.miscounts(m) {
				r.uncounted = max(r.elapsed, r.troubled) + r.scenario.WatchLag
			}
			r.followUpkeep(m)
			used, needed := r.load(m)
			if used {
				r.usedAt[m] = r.elapsed
			}
			if !needed {
				delete(r.busySince, m)
			} else if r.busySince[m] = cmp.Or(r.busySince[m], r.elapsed); min(calm, r.elapsed-r.busySince[m]) > settled {
				r.neededAt[m] = r.elapsed
			}
		}
	}
}

// miscounts reports whether a real provider's word on a machine misleads the replica: it calls one failed whose creation
// got no reply, or no longer lists one that someone else has deleted and whose Node is still there.
func (p *replica) miscounts(m *machine) bool {
	if p.fake == nil || !m.group.spec.Managed {
		return false
	}
	in, listed := p.listed[m.name]
	if m.state == cluster.Deleting {
		_, asked := p.doomed[m.name]
		return !listed && !asked
	}
	return in.State == cluster.Failed && m.state != cluster.Failed
}

// load reports whether a machine has a workload, and whether no reading of the flags could call it unneeded.
func (r *trial) load(m *machine) (used, needed bool) {
	var cpu int64
	for _, p := range m.pods {
		if p.owner.spec.Kind != scenario.DaemonSet {
			used = true
			if !p.terminating() {
				needed = needed || protected(p.owner.spec) && p.owner.spec.Kind != scenario.Job
				cpu += p.owner.spec.CPU.MilliValue()
			}
		}
	}
	needed = needed || !r.rearranges() && float64(cpu) > r.options.Plan.ScaleDown.Threshold*float64(m.group.spec.CPU.MilliValue())
	return used, needed && taintOf(r.node(m.name), cluster.HardTaint) == ""
}

// rearranges reports whether the controller may empty a busy node, or add one for pods that run.
func (r *trial) rearranges() bool {
	return r.options.Policy != nil || r.options.Plan.Consolidate.Enabled
}

// situations must each come up, or the seeds show nothing about them.
func situations() []string {
	all := []string{
		"fault: " + slowList, "a restart in a removal", "a restart with an unneeded timer running",
		"a node that someone else cordoned is given back", "a write to a group lands when nobody waits for it",
		"a scale-up up to a limit of the cluster", "a scale-up with machines on their way",
		"a machine of ours stays for want of proof",
		"an eviction under windows", "a job outlasts its wait", "record: cancel-scale-down done OutsideWindow",
		"record: close done WaitingForJobs", "record: reopen done NeededByPendingPod",
	}
	for name := range fakes {
		for _, situation := range []string{
			"a machine of another cluster", "a restart in a removal", "fault: a stock-out", "record: scale-up done PendingPods",
			"record: roll-back done ProvisionTimeout", "record: remove done Empty", "record: remove done Underutilized",
		} {
			all = append(all, name+": "+situation)
		}
		for _, m := range []mishap{killedAfter, replyLost, landsLate, timesOut} {
			for _, v := range []verb{resizeGroup, sentAs(name, removeMachines)} {
				all = append(all, name+": fault: "+string(m)+": "+string(v))
			}
		}
	}
	for _, record := range []string{
		"scale-up done PendingPods", "scale-up done BelowMinimum", "scale-up unclear PendingPods", "roll-back done ProvisionTimeout",
		"remove done Empty", "remove done Underutilized", "remove done Unready", "remove done RemovalResumed", "remove unclear Empty",
		"scale-up done Consolidation", "scale-up unclear Consolidation", "remove done Consolidation",
		"steer done Steered", "release done NodeRemoval", "restore done CannotReplaceFirst",
		"evict done NodeRemoval", "evict failed NodeRemoval", "schedule-replacement done Landed",
		"cancel-scale-down done Paused", "cancel-scale-down done Unreadable", "cancel-scale-down done ProviderUnreadable", "cancel-scale-down done NeededByPendingPod",
		"cancel-scale-down done PodArrived", "cancel-scale-down done NotSafeToEvict", "cancel-scale-down done EvictionTimedOut", "cancel-scale-down done PodNotEnding",
		"cancel-scale-down done NodeUpdateFailed", "cancel-scale-down failed NodeUpdateFailed", "cancel-scale-down done BudgetJammed",
	} {
		all = append(all, "record: "+record)
	}
	all = append(all, upkeepSituations()...)
	for _, f := range faults() {
		all = append(all, "fault: "+f.name)
	}
	for _, m := range mishaps {
		for _, v := range commonWrites {
			all = append(all, "fault: "+string(m)+": "+string(v))
		}
	}
	return all
}
