package sim

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podstatus"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// This file has kube-scheduler's queue and its handling of status.nominatedNodeName, as they are from 1.33 to 1.37.
//
// A pod that fails is parked until a node changes, a pod is bound or goes, or a nomination is dropped. A change to its
// own status does not wake it. A failure clears its nomination, and the scheduler waits for that write, so that a long
// queue goes round at the rate of its API client. It does not wait for a binding.

// noVictims is the end of the scheduler's message on a pod for which preemption is of no help.
const noVictims = "preemption: 0/1 nodes are available"

// schedulerQueue is the state of the scheduler's queue.
type schedulerQueue struct {
	events   int           // that wake the parked pods
	clientAt time.Duration // when the API client will have made its writes so far
	waiting  bool          // for the client
}

// inQueueOrder returns the pods that the scheduler may try now. With a rate, those that failed last come last.
func (s *Simulation) inQueueOrder(pending []*cluster.Pod) []*cluster.Pod {
	if s.scenario.Scheduler.Rate == 0 || s.warm {
		return pending
	}
	if s.scheduling.waiting {
		return nil
	}
	woken := slices.DeleteFunc(slices.Clone(pending), func(p *cluster.Pod) bool { return s.parked(s.pods[p.Key]) })
	slices.SortStableFunc(woken, func(a, b *cluster.Pod) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), s.pods[a.Key].queued().Compare(s.pods[b.Key].queued()))
	})
	return woken
}

func (p *pod) queued() time.Time { return cmp.Or(p.failedAt, p.object.CreationTimestamp.Time) }

func (p *pod) steered() bool {
	_, ours := podstatus.Nomination(p.object)
	return ours != ""
}

// parked reports whether a pod waits for an event. Without a rate, that matters only if it is steered.
func (s *Simulation) parked(p *pod) bool {
	matters := s.scenario.Scheduler.Rate > 0 || p.steered()
	return matters && p.unschedulable && p.events == s.scheduling.events
}

// turnDown notes a failed attempt, and reports whether the scheduler must wait before the next.
func (s *Simulation) turnDown(p *pod) (wait bool) {
	s.markUnschedulable(p)
	if p.steered() {
		s.setNomination(p, "", nil)
	}
	p.failedAt = s.now()
	p.events = s.scheduling.events
	s.useClient()
	if s.scheduling.clientAt <= s.elapsed {
		return false
	}
	s.scheduling.waiting = true
	s.after(s.scheduling.clientAt-s.elapsed, func() {
		s.scheduling.waiting = false
		s.schedulePods()
	})
	return true
}

// useClient charges one write to the scheduler's rate limit.
func (s *Simulation) useClient() {
	if rate := s.scenario.Scheduler.Rate; rate > 0 && !s.warm {
		s.scheduling.clientAt = max(s.scheduling.clientAt, s.elapsed) + time.Second/time.Duration(rate)
	}
}

func (s *Simulation) setNomination(p *pod, node string, managers []metav1.ManagedFieldsEntry) {
	if p.object.Status.NominatedNodeName != "" {
		s.scheduling.events++
	}
	s.editPod(p, func(o *corev1.Pod) {
		o.Status.NominatedNodeName = node
		o.ManagedFields = managers
	})
}

// asSchedulerSees returns a change with each nomination as the scheduler takes it, which does not ask whose it is.
func asSchedulerSees(c scenario.Scheduler, d cluster.Delta) cluster.Delta {
	put, _ := d.(cluster.Put)
	p, ok := put.Object.(*corev1.Pod)
	if !ok || len(p.ManagedFields) == 0 || c.IgnoresNominations {
		return d
	}
	p = new(*p)
	p.ManagedFields = nil
	return cluster.Put{Object: p}
}

func (s *Simulation) getPod(key string) (*corev1.Pod, error) {
	p := s.pods[key]
	if p == nil {
		return nil, apierrors.NewNotFound(corev1.Resource("pods"), key)
	}
	return p.object.DeepCopy(), nil
}

// nominate is an update of a pod's status by the controller.
func (s *Simulation) nominate(o *corev1.Pod) error {
	p := s.pods[keyOf(o)]
	switch {
	case p == nil:
		return apierrors.NewNotFound(corev1.Resource("pods"), o.Name)
	case o.ResourceVersion != "" && o.ResourceVersion != p.object.ResourceVersion:
		return apierrors.NewConflict(corev1.Resource("pods"), o.Name, errors.New("the object has been modified"))
	}
	s.setNomination(p, o.Status.NominatedNodeName, []metav1.ManagedFieldsEntry{{
		Manager: podstatus.Nominator, FieldsV1: metav1.NewFieldsV1(`{"f:status":{"f:nominatedNodeName":{}}}`),
	}})
	return nil
}

// PodToNominate implements control.API.
func (p *process) PodToNominate(_ context.Context, namespace, name string) (o *corev1.Pod, err error) {
	err = p.call(call{text: "get pod " + name}, func() error {
		o, err = p.sim.getPod(namespace + "/" + name)
		return err
	})
	return o, err
}

// Nominate implements control.API.
func (p *process) Nominate(_ context.Context, o *corev1.Pod) error {
	text := "nominate " + keyOf(o) + " to " + cmp.Or(o.Status.NominatedNodeName, "no node")
	return p.call(call{text: text, write: true}, func() error { return p.sim.nominate(o) })
}
