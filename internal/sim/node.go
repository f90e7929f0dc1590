package sim

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// tolerationTime is how long pods stay on a node that does not answer.
const tolerationTime = 5 * time.Minute

func (s *Simulation) setReady(m *machine, ready bool) {
	s.editNode(m.name, func(n *corev1.Node) {
		if !ready {
			s.setCondition(n, corev1.ConditionUnknown)
			s.tracef("node %s is not ready", m.name)
			return
		}
		s.setCondition(n, corev1.ConditionTrue)
		s.tracef("node %s is ready", m.name)
	})
	if ready && m.spec.Joins.TaintsFor > 0 {
		s.after(m.spec.Joins.TaintsFor, func() { s.editNode(m.name, m.liftTaints) })
	}
}

// setCondition sets the Ready condition and the taints that follow from it.
func (s *Simulation) setCondition(n *corev1.Node, status corev1.ConditionStatus) {
	if n.Status.Conditions[0].Status == status && !n.Status.Conditions[0].LastTransitionTime.IsZero() {
		return
	}
	since := metav1.NewTime(s.now())
	if s.warm {
		since = n.CreationTimestamp
	}
	n.Status.Conditions[0] = corev1.NodeCondition{Type: corev1.NodeReady, Status: status, LastTransitionTime: since}
	dropTaint(n, corev1.TaintNodeNotReady)
	dropTaint(n, corev1.TaintNodeUnreachable)
	switch status {
	case corev1.ConditionTrue:
	case corev1.ConditionFalse:
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{
			Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule,
		})
	case corev1.ConditionUnknown:
		n.Spec.Taints = append(n.Spec.Taints,
			corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule},
			corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute})
	}
}

func dropTaint(n *corev1.Node, key string) {
	n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

func (s *Simulation) editNode(name string, edit func(*corev1.Node)) {
	if n, err := s.getNode(name); err == nil {
		edit(n)
		s.putNode(n)
	}
}

// putNode stores a node. As in a real cluster, the taint that mirrors a cordon follows in a write of its own.
func (s *Simulation) putNode(n *corev1.Node) {
	s.newNodes = true
	s.scheduling.events++
	s.api.put(n)
	tainted := slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeUnschedulable
	})
	if tainted == n.Spec.Unschedulable {
		return
	}
	s.after(settleDelay, func() {
		s.editNode(n.Name, func(n *corev1.Node) {
			dropTaint(n, corev1.TaintNodeUnschedulable)
			if n.Spec.Unschedulable {
				n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{
					Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule,
				})
			}
		})
	})
}

func (s *Simulation) getNode(name string) (*corev1.Node, error) {
	n := get[*corev1.Node](s.api, cluster.Nodes, name)
	if n == nil {
		return nil, apierrors.NewNotFound(corev1.Resource("nodes"), name)
	}
	return n.DeepCopy(), nil
}

func (s *Simulation) updateNode(n *corev1.Node) (*corev1.Node, error) {
	old, err := s.getNode(n.Name)
	if err != nil {
		return nil, err
	}
	if n.ResourceVersion != "" && n.ResourceVersion != old.ResourceVersion {
		return nil, apierrors.NewConflict(corev1.Resource("nodes"), n.Name, errors.New("the object has been modified"))
	}
	n = n.DeepCopy()
	n.Status = old.Status
	s.putNode(n)
	return n.DeepCopy(), nil
}

func (s *Simulation) alterNode(e *scenario.Event) {
	if _, err := s.getNode(e.Node); err != nil {
		s.note("the event for node " + e.Node + " did nothing: there is no such node now")
		return
	}
	if e.Cordon != nil {
		s.editNode(e.Node, func(n *corev1.Node) { n.Spec.Unschedulable = *e.Cordon })
	}
	m := s.machines[e.Node]
	s.befall(e, m)
	if e.Ready == nil || m.down != *e.Ready {
		return
	}
	m.down = !*e.Ready
	s.setReady(m, *e.Ready)
	for _, p := range slices.Clone(m.pods) {
		s.kubeletChanged(p)
	}
}

// destroy ends a machine, and with it whatever still ran there.
func (s *Simulation) destroy(m *machine) {
	for _, p := range slices.Clone(m.pods) {
		if static := p.owner.spec.Replayed != nil && p.owner.spec.Replayed.Static; p.owner.spec.Kind != scenario.DaemonSet &&
			!static && !p.terminating() && !p.unseen {
			s.result.Totals.Killed++
			s.loseWork(p)
			s.tracef("pod %s killed with %s", keyOf(p.object), m.name)
		}
		s.drop(p)
	}
	s.dropAttachments(m)
	s.api.delete(cluster.CSINodes, m.name)
	s.api.delete(cluster.Nodes, m.name)
	s.newNodes = true
	s.tracef("node %s is gone", m.name)
	s.tellMachine(MachineGone, m)
	s.forget(m)
	s.supply(m.group)
}
