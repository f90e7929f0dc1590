package sim

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// pod follows one Pod from its creation until it is gone.
type pod struct {
	object        *corev1.Pod // as last stored
	owner         *workload
	slot          string   // what it alone may fill: a DaemonSet's node, or a StatefulSet's name
	machine       *machine // nil while pending
	unseen        bool     // it was bound to a node that was down, and has not run since
	unschedulable bool     // the scheduler has turned it down at least once
	ready         bool
	gone          bool
	outdated      bool      // a rollout is to replace it
	charged       time.Time // when its PDB was charged for an eviction that went no further
	// failedAt is the scheduler's last failed attempt, and events the count of its queue's events by then.
	failedAt time.Time
	events   int
}

func (p *pod) terminating() bool { return p.object.DeletionTimestamp != nil }

// editPod stores a shallow copy, so edit must replace the slices and maps that it changes.
func (s *Simulation) editPod(p *pod, edit func(*corev1.Pod)) {
	next := *p.object
	edit(&next)
	p.object = &next
	s.touch(p.owner)
	s.api.put(p.object)
}

// later acts on a pod after a delay, unless it is gone by then.
func (s *Simulation) later(p *pod, delay time.Duration, act func()) {
	s.after(delay, func() {
		if !p.gone {
			act()
		}
	})
}

// schedulePods is kube-scheduler: each pending pod, in queue order, goes to the best node, or else preempts.
func (s *Simulation) schedulePods() {
	if len(s.api.truth.Pending()) == 0 {
		return
	}
	snapshot := s.api.truth.Snapshot()
	engine := s.engines.Engine(snapshot, s.options.Plan.Scheduler)
	defer engine.Release()
	var nodes fit.Set
	for id := range snapshot.Nodes {
		nodes.Add(fit.NodeID(id))
	}
	// A later binding may make room for a class that failed. It also brings on another pass.
	failed := map[*cluster.Class]bool{}
	gangs := gangsOf(snapshot)
	for _, pending := range s.inQueueOrder(snapshot.Pending) {
		if g := gangs[pending]; g != nil {
			if pending == g.Pending[0] {
				s.scheduleGang(engine, snapshot, g, nodes)
			}
			continue
		}
		p := s.pods[pending.Key]
		if pending.Gated || pending.Terminating() || p.object.Spec.SchedulerName != corev1.DefaultSchedulerName {
			continue
		}
		if s.parked(p) {
			continue
		}
		if !failed[pending.Class] || pending.Nominated != "" {
			if id, ok := s.choose(engine, snapshot, pending, nodes); ok {
				engine.Place(pending, id)
				s.bind(p, s.machines[snapshot.Nodes[id].Name])
				continue
			}
			if !s.preempt(engine, snapshot, pending) {
				failed[pending.Class] = true
			}
		}
		if s.turnDown(p) {
			return
		}
	}
}

func (s *Simulation) markUnschedulable(p *pod) {
	if p.unschedulable {
		return
	}
	p.unschedulable = true
	s.editPod(p, func(o *corev1.Pod) {
		o.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
			Message: noVictims, LastTransitionTime: metav1.NewTime(s.now()),
		}}
	})
}

func (s *Simulation) bind(p *pod, m *machine) {
	s.endWait(p)
	s.useClient()
	s.scheduling.events++
	p.machine = m
	m.pods = append(m.pods, p)
	s.editPod(p, func(o *corev1.Pod) {
		o.Spec.NodeName = m.name
		o.Status.NominatedNodeName = ""
		o.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}}
	})
	s.tracef("pod %s bound to %s", keyOf(p.object), m.name)
	s.tellPod(PodBound, p)
	p.unseen = m.down
	s.attach(p)
	if s.warm {
		s.run(p)
	} else {
		s.later(p, p.owner.spec.Startup, func() { s.run(p) })
	}
}

func (s *Simulation) endWait(p *pod) {
	if p.machine == nil && p.unschedulable && p.owner.spec.Counted() {
		s.waits = append(s.waits, s.now().Sub(p.object.CreationTimestamp.Time))
	}
}

func (s *Simulation) run(p *pod) {
	if p.machine.down || p.machine.spec.Joins.PodsFail || p.terminating() || p.ready {
		return
	}
	p.unseen = false
	s.setPodReady(p, true)
	if p.owner.spec.Kind == scenario.Job {
		left := p.owner.spec.Runs
		if s.warm {
			left -= s.now().Sub(p.object.Status.StartTime.Time)
		}
		s.later(p, left, func() {
			if p.ready {
				p.owner.spent++
				s.drop(p)
			}
		})
	}
}

func (s *Simulation) setPodReady(p *pod, ready bool) {
	p.ready = ready
	if p.owner.rolling() {
		s.enqueue(p.owner)
	}
	status := corev1.ConditionFalse
	if ready {
		status = corev1.ConditionTrue
	}
	s.editPod(p, func(o *corev1.Pod) {
		o.Status.Phase = corev1.PodRunning
		o.Status.StartTime = cmp.Or(o.Status.StartTime, new(metav1.NewTime(s.now())))
		o.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}, {Type: corev1.PodReady, Status: status},
		}
	})
}

// kubeletChanged follows a pod's node going down or coming back.
func (s *Simulation) kubeletChanged(p *pod) {
	switch {
	case p.machine.down:
		s.setPodReady(p, false)
		s.later(p, tolerationTime, func() {
			if p.machine.down && p.owner.spec.Kind != scenario.DaemonSet && !slices.Contains(p.owner.spec.Tolerates, "*") {
				s.terminate(p, nil)
			}
		})
	case p.terminating():
		s.drop(p)
	default:
		s.run(p)
	}
}

// terminate deletes a pod gracefully. On a node that is down it stays until the node is back or gone.
func (s *Simulation) terminate(p *pod, graceSeconds *int64) {
	if p.terminating() {
		return
	}
	if p.machine == nil {
		s.drop(p)
		return
	}
	if graceSeconds == nil {
		graceSeconds = p.object.Spec.TerminationGracePeriodSeconds
	}
	grace := time.Duration(*graceSeconds) * time.Second
	p.ready = false
	s.enqueue(p.owner)
	s.tellPod(PodEnding, p)
	s.editPod(p, func(o *corev1.Pod) {
		o.DeletionTimestamp, o.DeletionGracePeriodSeconds = new(metav1.NewTime(s.now().Add(grace))), new(*graceSeconds)
	})
	s.later(p, min(grace, p.owner.spec.Shutdown), func() {
		if !p.machine.down && len(p.object.Finalizers) == 0 {
			s.drop(p)
		}
	})
}

// drop takes a pod out of the cluster at once.
func (s *Simulation) drop(p *pod) {
	s.endWait(p)
	s.scheduling.events++
	same := func(o *pod) bool { return o == p }
	p.gone, p.ready = true, false
	s.enqueue(p.owner)
	p.owner.pods = slices.DeleteFunc(p.owner.pods, same)
	s.touch(p.owner)
	if p.machine != nil {
		p.machine.pods = slices.DeleteFunc(p.machine.pods, same)
		s.detach(p)
	}
	s.tellPod(PodGone, p)
	delete(s.pods, keyOf(p.object))
	s.api.delete(cluster.Pods, keyOf(p.object))
	s.tracef("pod %s is gone", keyOf(p.object))
}
