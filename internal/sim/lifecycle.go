package sim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// This file plays the causes for which nodes are replaced, and interruptions.

// noticeTaint is the one that AWS's termination handler sets on a spot node.
const noticeTaint = "aws-node-termination-handler/spot-itn"

// describe adds what the cloud knows of a machine's upkeep.
func (m *machine) describe(in *cluster.Instance) {
	now := m.group.spec
	in.UpdatedBy, in.RepairedBy = now.UpdatedBy, now.RepairedBy
	if m.spec != nil && m.spec.Image != now.Image {
		in.Outdated = "its image is not " + now.Image
	}
}

// befall plays the part of an event that bears on a node's lifetime.
func (s *Simulation) befall(e *scenario.Event, m *machine) {
	if e.Replace != nil {
		s.editNode(m.name, func(n *corev1.Node) {
			delete(n.Annotations, cluster.ReplaceAnnotation)
			if *e.Replace {
				metav1.SetMetaDataAnnotation(&n.ObjectMeta, cluster.ReplaceAnnotation, s.now().Format(time.RFC3339))
			}
		})
	}
	if e.Condition != nil {
		s.report(m, *e.Condition)
	}
	if e.Interrupt != nil {
		s.interrupt(m, *e.Interrupt)
	}
}

func (s *Simulation) report(m *machine, c scenario.Condition) {
	c.LastTransitionTime = metav1.NewTime(s.now())
	s.editNode(m.name, func(n *corev1.Node) {
		same := func(o corev1.NodeCondition) bool { return o.Type == c.Type }
		n.Status.Conditions = append(slices.DeleteFunc(n.Status.Conditions, same), corev1.NodeCondition(c))
	})
	s.tracef("node %s reports %s=%s", m.name, c.Type, c.Status)
}

// warnOf gives a machine notice. Halfway through it a handler deletes the node's pods.
func (s *Simulation) warnOf(m *machine, notice time.Duration) {
	s.editNode(m.name, func(n *corev1.Node) {
		dropTaint(n, noticeTaint)
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: noticeTaint, Effect: corev1.TaintEffectNoSchedule})
	})
	s.tracef("node %s is given notice", m.name)
	s.after(notice/2, func() {
		for _, p := range slices.Clone(m.pods) {
			if p.owner.spec.Kind != scenario.DaemonSet {
				s.terminate(p, nil)
			}
		}
	})
}

// interrupt has the cloud take a machine at the end of its notice. The group makes another, unless it has been told to
// delete that one.
func (s *Simulation) interrupt(m *machine, notice time.Duration) {
	s.warnOf(m, notice)
	s.after(notice, func() {
		if m.state != cluster.Deleting {
			s.order(m.group)
			s.destroy(m)
		}
	})
}
