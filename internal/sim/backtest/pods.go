package backtest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/recording"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

const (
	// A ReplicaSet replaces a pod as soon as it is ending. Other controllers wait until it is gone, and a Job then backs
	// off for up to six minutes. A pod that comes later is new demand.
	replicaSetPatience = 30 * time.Second
	otherPatience      = 7 * time.Minute
	// byEviction is the Cause of a pod that was evicted through the API.
	byEviction = "EvictionByEvictionAPI"
	// maxPods bounds the pods at any one time: twice what Kubernetes supports.
	maxPods = 300_000
)

// class is a cluster.Class, with what was seen of its pods.
type class struct {
	*cluster.Class

	family            string
	startup, shutdown mean
	firstReady        time.Duration // if startup has any
}

// isJob reports whether the pods end by themselves, so that their work and not their count is the demand.
func (c *class) isJob() bool {
	return c.Finite && (c.Owner.Listed == cluster.Jobs || !c.Owner.Replicated())
}

type mean struct {
	sum time.Duration
	n   int
}

func (m *mean) add(d time.Duration) { m.sum, m.n = m.sum+d, m.n+1 }

func (m mean) or(other time.Duration) time.Duration {
	if m.n == 0 {
		return other
	}
	return m.sum / time.Duration(m.n)
}

// slot is a unit of demand. See the package's comment.
type slot struct {
	class    *class
	from, to time.Duration // to is sim.Never while it is open
	runs     time.Duration // of a job's latest pod that ran
	ran      bool
	opening  string        // the key of its first pod, if that is in the snapshot
	until    time.Duration // how long it waits to be handed on
}

// submitted reports whether the slot is replayed as a job. One that was given up before it ran only waited.
func (s *slot) submitted() bool { return s.class.isJob() && (s.ran || s.to == scenario.Never) }

func (s *slot) work() time.Duration {
	if s.to == scenario.Never {
		return scenario.Never
	}
	return s.runs
}

// pod is one that is not yet gone.
type pod struct {
	class                        *class
	slot                         *slot // nil if it was ending at the start
	created, boundAt, endingAt   time.Duration
	waiting, bound, ending, seen bool // seen: its start or its end can be timed, as it is not from the snapshot
	handedOn                     bool
}

// pods follows the recorded pods, to find the demand and to sum up what happened to them.
type pods struct {
	classes  map[uint64]*class
	numbered []*class
	unnamed  map[string]*pod // those of the snapshot that have no number yet
	live     map[int]*pod
	last     int
	orphans  int // of the snapshot, and not yet mentioned

	slots  []*slot
	vacant map[cluster.Owner][]*slot

	startup, shutdown mean
	replicas          replicas
	waits             []time.Duration
	pending           int
	evictions, lone   int
	lost              int // to anything but an eviction or the scheduler
	lostWork          time.Duration
}

func newPods(opening Opening) pods {
	ps := pods{
		classes: map[uint64]*class{}, unnamed: map[string]*pod{}, live: map[int]*pod{},
		vacant: map[cluster.Owner][]*slot{}, replicas: replicas{}, orphans: opening.Snapshot.Orphans,
	}
	all := slices.Clone(opening.Snapshot.Pending)
	for _, n := range opening.Snapshot.Nodes {
		all = append(all, n.Pods...)
	}
	for _, o := range all {
		if !recording.Follows(o.Class) {
			continue
		}
		p := &pod{class: ps.class(o.Class), waiting: o.Unschedulable, bound: o.Node != "", ending: o.Terminating()}
		ps.unnamed[o.Key] = p
		if p.bound && !o.StartedAt().IsZero() {
			p.boundAt = min(0, o.StartedAt().Sub(opening.Time))
		}
		if p.bound && !p.ending {
			ps.replicas.add(p.class.family, 1)
		}
		if !p.ending && !o.Released {
			p.slot = &slot{class: p.class, to: scenario.Never, opening: o.Key}
			ps.slots = append(ps.slots, p.slot)
		}
	}
	return ps
}

func (ps *pods) class(c *cluster.Class) *class {
	if ps.classes[c.Hash] == nil {
		ps.classes[c.Hash] = &class{Class: c, family: familyOf(c)}
	}
	return ps.classes[c.Hash]
}

func (ps *pods) take(e *recording.Entry) error {
	switch {
	case e.Is == recording.ClassDefined:
		return ps.define(e)
	case e.Is == recording.PodCreated || e.Name != "":
		if err := ps.number(e); err != nil {
			return err
		}
	}
	p, at := ps.live[e.Pod], e.At()
	if p == nil {
		return fmt.Errorf("there is no pod %d", e.Pod)
	}
	switch e.Is {
	case recording.PodUnschedulable:
		p.waiting = !p.bound
	case recording.PodBound:
		if !p.bound && !p.ending {
			ps.endWait(p, at)
			p.bound, p.boundAt, p.seen = true, at, true
			ps.replicas.add(p.class.family, 1)
		}
	case recording.PodReady:
		if p.seen && !p.ending {
			if p.class.startup.n == 0 {
				p.class.firstReady = at
			}
			p.class.startup.add(at - p.boundAt)
			ps.startup.add(at - p.boundAt)
		}
	case recording.PodEnding:
		ps.end(p, at, e.Cause)
		p.seen = true
	case recording.PodGone:
		if p.ending && p.seen {
			p.class.shutdown.add(at - p.endingAt)
			ps.shutdown.add(at - p.endingAt)
		}
		ps.end(p, at, e.Cause)
		if p.handedOn && p.slot.until == scenario.Never {
			p.slot.until = at + otherPatience
		}
		delete(ps.live, e.Pod)
	default:
	}
	return nil
}

func (ps *pods) define(e *recording.Entry) error {
	if e.Class != len(ps.numbered)+1 {
		return fmt.Errorf("class %d is defined where %d is due", e.Class, len(ps.numbered)+1)
	}
	object, err := dump.Decode(e.Object)
	if err != nil {
		return err
	}
	sample, ok := object.(*corev1.Pod)
	if !ok {
		return errors.New("its object is not a pod")
	}
	sample.Status = corev1.PodStatus{}
	c := cluster.NewPod(sample, 0).Class
	if !recording.Follows(c) {
		return errors.New("its pod is of a kind that is not recorded")
	}
	ps.numbered = append(ps.numbered, ps.class(c))
	return nil
}

// number takes the first mention of a pod.
func (ps *pods) number(e *recording.Entry) error {
	if ps.last++; e.Pod != ps.last {
		return fmt.Errorf("pod %d is first mentioned where %d is due", e.Pod, ps.last)
	}
	if e.Is != recording.PodCreated {
		p := ps.unnamed[e.Name]
		if p == nil && ps.orphans == 0 {
			return fmt.Errorf("the snapshot has no pod %q", e.Name)
		} else if p == nil { // it was bound to a node that had gone, so the model leaves it out
			ps.orphans--
			p = &pod{class: &class{Class: &cluster.Class{}}, bound: true, ending: true}
		}
		ps.live[e.Pod] = p
		delete(ps.unnamed, e.Name)
		return nil
	}
	if e.Class < 1 || e.Class > len(ps.numbered) {
		return fmt.Errorf("there is no class %d", e.Class)
	}
	if len(ps.live)+len(ps.unnamed) >= maxPods {
		return fmt.Errorf("there are more than the limit of %d pods at once", maxPods)
	}
	c := ps.numbered[e.Class-1]
	ps.live[e.Pod] = &pod{class: c, created: e.At(), slot: ps.slotFor(c, e.At())}
	return nil
}

// slotFor gives a new pod a slot that its owner's pod was evicted from, one of its own class if there is one, or else a
// new one.
func (ps *pods) slotFor(c *class, at time.Duration) *slot {
	vacant := slices.DeleteFunc(ps.vacant[c.Owner], func(s *slot) bool { return s.until < at })
	delete(ps.vacant, c.Owner)
	if len(vacant) > 0 {
		i := max(0, slices.IndexFunc(vacant, func(s *slot) bool { return s.class == c }))
		s := vacant[i]
		if rest := slices.Delete(vacant, i, i+1); len(rest) > 0 {
			ps.vacant[c.Owner] = rest
		}
		if s.until = 0; s.class == c || c.isJob() && s.class.isJob() {
			s.to = scenario.Never
			return s
		}
		s.to = at // its successor differs, as after a change of template
	}
	s := &slot{class: c, from: at, to: scenario.Never}
	ps.slots = append(ps.slots, s)
	return s
}

func (ps *pods) endWait(p *pod, at time.Duration) {
	if p.waiting {
		ps.waits, p.waiting = append(ps.waits, at-p.created), false
	}
}

// end closes a pod's slot. If something disrupted the pod, its replacement may open the slot again.
func (ps *pods) end(p *pod, at time.Duration, cause string) {
	if p.ending {
		return
	}
	p.ending, p.endingAt = true, at
	ps.endWait(p, at)
	switch cause {
	case "", corev1.PodReasonPreemptionByScheduler:
	case byEviction:
		ps.evictions++
		if p.bound && ps.replicas.isLone(p.class.family) {
			ps.lone++
		}
		if p.bound && p.class.isJob() {
			ps.lostWork += at - p.boundAt
		}
	default:
		ps.lost++
	}
	if p.bound {
		ps.replicas.add(p.class.family, -1)
	}
	s, owner := p.slot, p.class.Owner
	if s == nil {
		return
	}
	if s.to = at; p.bound {
		s.runs, s.ran = at-p.boundAt, true
	}
	if cause == "" || owner.Kind == "" {
		return
	}
	p.handedOn, s.until = true, scenario.Never
	if owner.Listed == cluster.ReplicaSets || owner.Listed == cluster.ReplicationControllers {
		s.until = at + replicaSetPatience
	}
	ps.vacant[owner] = append(ps.vacant[owner], s)
}

// finish ends the waits that outlast the recording.
func (ps *pods) finish(at time.Duration) {
	count := func(p *pod) {
		if p.waiting {
			ps.pending++
			ps.endWait(p, at)
		}
	}
	for _, p := range ps.live {
		count(p)
	}
	for _, p := range ps.unnamed {
		count(p)
	}
	slices.Sort(ps.waits)
}

// timing returns how long a class's pods take to be ready and to end: as seen of them, or else of all pods.
func (ps *pods) timing(c *class) (startup, shutdown time.Duration) {
	var usual scenario.Workload
	usual.SetDefaults()
	return c.startup.or(ps.startup.or(usual.Startup)), c.shutdown.or(ps.shutdown.or(usual.Shutdown))
}
