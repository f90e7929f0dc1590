package sim

import (
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// injector is the faults that a trial has drawn, and those that are in force.
type injector struct {
	mishaps    []mishap
	mishapRate float64
	faults     []fault
	pounceRate float64
	slowLists  bool
	appointed  map[int]mishap // by the number of the write
	writes     int

	listeners []*replica
	contested string                 // the node of the update in hand
	away      map[bool]time.Duration // until when the cloud (true) and the API server (false) do not answer
	skew      time.Duration          // of the controller's wall clock
	refusing  map[*workload]bool
	lost      map[*machine]bool // down for good
	// troubled is when the last fault that keeps the controller from seeing or acting ends.
	troubled time.Duration
}

// fault is something that befalls the world. Strike reports whether it found a victim.
type fault struct {
	name   string
	strike func(*trial) bool
}

const slowList = "a first list is slow"

func faults() []fault {
	return []fault{
		{"a kill", func(r *trial) bool { r.leader.kill(); return true }},
		{"a short freeze", func(r *trial) bool { r.leader.freeze(between(r.dice, time.Second, 8*time.Second)); return true }},
		{"a freeze past the lease", func(r *trial) bool { r.leader.freeze(between(r.dice, 11*time.Second, time.Minute)); return true }},
		{"the lease cannot be renewed", func(r *trial) bool { r.leader.loseLease(between(r.dice, 0, 30*time.Second)); return true }},
		{"the API server is away", func(r *trial) bool { r.leader.loseLease(0); return r.outage(false) }},
		{"the cloud is away", func(r *trial) bool { return r.outage(true) }},
		{"a watch lags", (*trial).stallWatch},
		{"a watch drops", func(r *trial) bool { return r.dropWatch(10*time.Second, between(r.dice, 0, time.Minute)) }},
		{"a watch lists again", func(r *trial) bool { return r.dropWatch(0, between(r.dice, 0, time.Second)) }},
		{"the clock jumps", (*trial).setClock},
		{"machines boot slowly", func(r *trial) bool { return r.bootIn(between(r.dice, 90*time.Second, 5*time.Minute)) }},
		{"machines never join", func(r *trial) bool { return r.bootIn(scenario.Never) }},
		{"machines join smaller", (*trial).shrinkImage},
		{"a stock-out", (*trial).sellOut},
		{"a machine dies", func(r *trial) bool { return r.loseMachine(false) }},
		{"a node vanishes", func(r *trial) bool { return r.loseMachine(true) }},
		{"a machine is pre-empted", (*trial).preempt},
		{"a zone goes down", (*trial).loseZone},
		{"evictions are refused", (*trial).refuseEvictions},
		{"pods never end", (*trial).addFinalizers},
		{"someone grows a group", (*trial).growGroup},
		{"someone shrinks a group", (*trial).shrinkGroup},
		{"another cluster adds a machine", func(r *trial) bool { return r.addForeign(0) }},
		{"another cluster deletes a machine", (*trial).deleteForeign},
		{"someone cordons a node", (*trial).cordon},
		{"someone taints a node", (*trial).taint},
		{"someone binds a pod to a closed node", (*trial).bindGuest},
		{"someone pauses", (*trial).pause},
		{"someone deletes the ConfigMap", func(r *trial) bool { return r.damageStatus(nil) }},
		{"someone garbles the ConfigMap", func(r *trial) bool { return r.damageStatus(r.garble) }},
	}
}

// storm draws the faults. Each seed has only some kinds, since a run with all of them gets nowhere.
func (r *trial) storm() {
	share := pick(r.dice, 0.1, 0.25, 0.5)
	without := func() bool { return r.dice.Float64() >= share }
	r.mishaps = slices.DeleteFunc(slices.Clone(mishaps), func(mishap) bool { return without() })
	r.faults = slices.DeleteFunc(faults(), func(fault) bool { return without() })
	r.mishapRate, r.pounceRate, r.slowLists = pick(r.dice, 0.03, 0.1, 0.3), pick(r.dice, 0, 0.1, 0.3), !without()
	r.away = map[bool]time.Duration{}
	r.refusing = map[*workload]bool{}
	r.lost = map[*machine]bool{}
	r.openForeign()
	for range r.dice.IntN(12) {
		r.after(between(r.dice, time.Millisecond, stormTime), r.strike)
	}
}

func (r *trial) stormy() bool { return r.elapsed < stormTime }

func (r *trial) strike() {
	if len(r.faults) == 0 || !r.stormy() {
		return
	}
	if f := pick(r.dice, r.faults...); f.strike(r) {
		r.saw("fault: " + f.name)
		r.tell("fault: %s", f.name)
	}
}

// pounce may strike just after a call, where the races are.
func (r *trial) pounce() {
	if r.dice.Float64() < r.pounceRate {
		r.after(pick(r.dice, 0, 0, 30*time.Millisecond, 2*time.Second), r.strike)
	}
}

func (r *trial) trouble(d time.Duration) { r.troubled = max(r.troubled, r.elapsed+d) }

// mend ends a fault after a while, and at the end of the storm at the latest.
func (r *trial) mend(most time.Duration, undo func()) {
	r.after(min(between(r.dice, time.Second, most), stormTime-r.elapsed), undo)
}

func (r *trial) outage(ofCloud bool) bool {
	d := between(r.dice, renewDeadline, 90*time.Second)
	r.away[ofCloud] = max(r.away[ofCloud], r.elapsed+d)
	r.trouble(d)
	return true
}

func (r *trial) setClock() bool {
	if r.skew != 0 {
		return false
	}
	r.skew = pick(r.dice, -time.Hour, -time.Minute, -5*time.Second, 5*time.Second, time.Minute, time.Hour)
	r.slack += r.skew.Abs()
	r.tell("the clock is off by %s", r.skew)
	r.mend(stormTime, func() { r.skew = 0; r.tell("the clock is right again") })
	return true
}

func (r *trial) alter(g *group, change func(*scenario.Group)) {
	spec := *g.spec
	change(&spec)
	r.redefine(&spec)
}

// drawn is a group as the scenario has it.
func (r *trial) drawn(g *group) *scenario.Group { return &r.scenario.Groups[slices.Index(r.groups, g)] }

func (r *trial) managedGroups() []*group {
	return slices.DeleteFunc(slices.Clone(r.groups), func(g *group) bool { return !g.spec.Managed })
}

func (r *trial) managed() *group { return pick(r.dice, r.managedGroups()...) }

func (r *trial) bootIn(d time.Duration) bool {
	g := r.managed()
	r.tell("machines of %s take %s", g.spec.Name, d)
	r.alter(g, func(spec *scenario.Group) { spec.Boot = d })
	r.mend(stormTime, func() { r.alter(g, func(spec *scenario.Group) { spec.Boot = r.drawn(g).Boot }) })
	return true
}

// shrinkImage is for good, as a new image is.
func (r *trial) shrinkImage() bool {
	g := r.managed()
	r.tell("machines of %s join smaller", g.spec.Name)
	r.alter(g, func(spec *scenario.Group) { spec.Joins.CPU = milliCPU(spec.CPU.MilliValue() * 7 / 10) })
	return true
}

func (r *trial) sellOut() bool {
	g := r.managed()
	left, how := r.dice.IntN(2), pick(r.dice, scenario.Refuse, scenario.Fail, scenario.Hang, scenario.Silent)
	r.tell("%s is sold out after %d more, and will %s", g.spec.Name, left, how)
	if r.fake != nil {
		r.fake.setStock(g.spec.Name, scenario.Stock(left), how)
		r.mend(stormTime, func() { r.fake.setStock(g.spec.Name, scenario.Unlimited, how) })
		return true
	}
	r.alter(g, func(spec *scenario.Group) { spec.Stock, spec.SoldOut = scenario.Stock(g.made()+left), how })
	r.mend(stormTime, func() { r.alter(g, func(spec *scenario.Group) { spec.Stock = scenario.Unlimited }) })
	return true
}

// victim draws a machine that has a node, and half of the time one that is being removed. It may return nil.
func (r *trial) victim() *machine {
	var some, closed []*machine
	for _, g := range r.groups {
		for _, m := range g.machines {
			if n := r.node(m.name); n != nil && m.state != cluster.Deleting {
				some = append(some, m)
				if taintOf(n, cluster.HardTaint) != "" {
					closed = append(closed, m)
				}
			}
		}
	}
	if len(closed) > 0 && r.dice.IntN(2) == 0 {
		some = closed
	}
	if len(some) == 0 {
		return nil
	}
	m := pick(r.dice, some...)
	r.tell("the victim is %s", m.name)
	return m
}

// loseMachine stops short of so many that the health gate would stay shut, which is for people to mend.
func (r *trial) loseMachine(withNode bool) bool {
	m := r.victim()
	if m == nil || len(r.lost) >= 2 {
		return false
	}
	r.lost[m] = true
	r.alterNode(&scenario.Event{Node: m.name, Ready: new(false)})
	if withNode {
		for _, p := range slices.Clone(m.pods) {
			r.drop(p)
		}
		r.api.delete(cluster.Nodes, m.name)
		r.newNodes, r.resizedByOther = true, r.elapsed
	}
	return true
}

func (r *trial) preempt() bool {
	m := r.victim()
	if m != nil {
		r.deleteAsOther(m)
		r.destroy(m)
	}
	return m != nil
}

func (r *trial) loseZone() bool {
	zone := pick(r.dice, r.groups...).spec.Zone
	set := func(ready bool) {
		for _, name := range slices.Sorted(maps.Keys(r.machines)) {
			if m := r.machines[name]; m.group.spec.Zone == zone && !r.lost[m] && r.node(name) != nil {
				r.alterNode(&scenario.Event{Node: name, Ready: &ready})
			}
		}
	}
	set(false)
	r.mend(stormTime, func() { set(true) })
	return true
}

// refuseEvictions is an admission webhook that turns a workload's evictions down for as long as the storm lasts.
func (r *trial) refuseEvictions() bool {
	r.refusing[pick(r.dice, r.workloads...)] = true
	return true
}

func (r *trial) admitEviction(e *policyv1.Eviction) error {
	if p := r.pods[keyOf(e)]; p != nil && r.refusing[p.owner] && r.stormy() {
		return apierrors.NewTooManyRequests("a webhook denied the request", 0)
	}
	return r.evict(e)
}

// cutShort may stop an eviction whose caller has hung up halfway: the budget is charged, and the pod stays.
func (r *trial) cutShort(p *pod) {
	if p == nil || !p.ready || !p.charged.IsZero() || !r.stormy() || r.askBudget(p) != nil || r.dice.IntN(4) == 0 {
		return
	}
	const chargeLife = 2 * time.Minute
	r.tell("fault: the eviction of %s is cut short", p.object.Name)
	p.charged = r.now()
	r.touch(p.owner)
	r.reconcileBudgets()
	r.trouble(chargeLife)
	r.later(p, chargeLife, func() {
		p.charged = time.Time{}
		r.touch(p.owner)
		r.reconcileBudgets()
	})
}

// addFinalizers keeps a node's pods from ever ending, storm or no storm.
func (r *trial) addFinalizers() bool {
	m := r.victim()
	if m == nil || len(m.pods) == 0 {
		return false
	}
	for _, p := range m.pods {
		r.editPod(p, func(o *corev1.Pod) { o.Finalizers = []string{"example.com/never"} })
	}
	return true
}

func (r *trial) growGroup() bool {
	g := r.managed()
	r.resizedByOther = r.elapsed
	r.tell("someone adds to %s", g.spec.Name)
	if g.target() > g.spec.Max {
		return false
	}
	by := 1 + r.dice.IntN(2)
	if r.fake == nil {
		return r.resize(g.spec.Name, g.target(), g.target()+by) == nil
	}
	for range by {
		r.fake.grow(g.spec.Name)
	}
	r.mirror(nil)
	return true
}

func (r *trial) shrinkGroup() bool {
	m := r.victim()
	if m == nil {
		return false
	}
	r.deleteAsOther(m)
	return r.remove(m.group.spec.Name, []string{m.name}) == nil
}

// deleteAsOther takes a machine out of the fake, if it is in one, behind the controller's back.
func (r *trial) deleteAsOther(m *machine) {
	r.resizedByOther = r.elapsed
	if r.fake != nil && m.group.spec.Managed {
		r.fake.delete(m.group.spec.Name, r.vms[m])
	}
}

// cordon skips a node that is cordoned already, since Kubernetes keeps no record of a second cordon.
func (r *trial) cordon() bool {
	m := r.victim()
	if m == nil || r.node(m.name).Spec.Unschedulable {
		return false
	}
	r.cordoned[m.name] = true
	r.alterNode(&scenario.Event{Node: m.name, Cordon: new(true)})
	return true
}

func (r *trial) taint() bool {
	m := r.victim()
	if m == nil {
		return false
	}
	r.editNode(m.name, func(n *corev1.Node) {
		key := "status-taint.cluster-autoscaler.kubernetes.io/t" + strconv.Itoa(r.api.revision)
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectPreferNoSchedule})
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, "example.com/note", key)
	})
	return true
}

func (r *trial) bindGuest() bool {
	m := r.victim()
	w := r.workloads[slices.IndexFunc(r.workloads, func(w *workload) bool { return w.spec.Name == "guest" })]
	if m == nil || taintOf(r.node(m.name), cluster.HardTaint) == "" {
		return false
	}
	r.scale(w, w.replicas+1)
	r.create(w, w.nextName(), "", nil)
	r.bind(w.pods[len(w.pods)-1], m)
	return true
}

func (r *trial) pause() bool {
	set := func(value string) {
		r.api.put(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: r.options.Namespace, Annotations: map[string]string{cluster.PauseAnnotation: value},
		}})
		r.tell("paused: %s", value)
	}
	set("true")
	r.mend(3*time.Minute, func() { set("false") })
	return true
}

// damageStatus deletes the ConfigMap, or edits its hints. Half of the time the controller is killed before it can
// write them again.
func (r *trial) damageStatus(edit func(string) string) bool {
	was := r.stored.object
	if was == nil {
		return false
	}
	r.stored.object = nil
	if edit != nil {
		m := was.DeepCopy()
		m.ResourceVersion, m.Data["hints"] = "", edit(m.Data["hints"])
		r.tell("the hints are now %s", m.Data["hints"])
		_ = r.stored.put(m, legacy{lineage: scenario.Never}) // there is nothing to conflict with
	}
	if r.dice.IntN(2) == 0 {
		r.leader.kill()
	}
	return true
}

// garble cuts a text short, or changes some of its digits, which leaves it well-formed.
func (r *trial) garble(text string) string {
	if r.dice.IntN(3) == 0 {
		return text[:r.dice.IntN(len(text)+1)]
	}
	garbled := []byte(text)
	for i, c := range garbled {
		if c > '0' && c <= '9' && r.dice.IntN(8) == 0 {
			garbled[i] = byte('1' + r.dice.IntN(9))
		}
	}
	return string(garbled)
}
