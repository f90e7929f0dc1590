package policy

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// Load is how a LowNodeUtilization with softTaints classes a node. Its value is the number of soft taints that the node
// gets, so the scheduler prefers the lowest.
type Load int

// The loads.
const (
	Underused Load = iota
	Appropriate
	Overused
)

// loadTaints are those of OpenShift's soft tainter, so that either program can clean up after the other.
var loadTaints = [Overused]string{
	"nodeutilization.descheduler.openshift.io/appropriate",
	"nodeutilization.descheduler.openshift.io/overutilized",
}

// IsLoadTaint reports whether a taint's key is one that tells of a Load.
func IsLoadTaint(key string) bool { return slices.Contains(loadTaints[:], key) }

// Taint returns a node's taints as they should be under this load, and whether that is a change.
func (l Load) Taint(taints []corev1.Taint) (_ []corev1.Taint, changed bool) {
	for i, key := range loadTaints {
		same := func(t corev1.Taint) bool { return t.Key == key && t.Effect == corev1.TaintEffectPreferNoSchedule }
		switch wanted := i < int(l); {
		case wanted == slices.ContainsFunc(taints, same):
			continue
		case wanted:
			taints = append(slices.Clip(taints),
				corev1.Taint{Key: key, Value: "true", Effect: corev1.TaintEffectPreferNoSchedule})
		default:
			taints = slices.DeleteFunc(slices.Clone(taints), same)
		}
		changed = true
	}
	return taints, changed
}

// TaintsByLoad reports whether some strategy has softTaints.
func (p *Policy) TaintsByLoad() bool {
	return slices.ContainsFunc(p.Profiles, func(p Profile) bool {
		return slices.ContainsFunc(p.Strategies, func(s Strategy) bool {
			low, _ := s.Args.(LowUtilization)
			return low.SoftTaints
		})
	})
}

// Load is the highest that a rule gives a node. A node that is not measured counts as Underused, and so has no taint.
func (j *Judge) Load(id fit.NodeID) (load Load) {
	for _, r := range j.Rules {
		if r.load != nil && j.Sees(id) {
			load = max(load, r.load(id))
		}
	}
	return load
}

// load classes a node. While none is underused there is nowhere better to steer pods to than the appropriate ones.
func (gs gauges) load(id fit.NodeID, someUnderused bool) Load {
	switch {
	case gs.excess(id) > 0:
		return Overused
	case someUnderused && slices.ContainsFunc(gs, func(g *gauge) bool { return g.percent(id, 0) > g.low+slack }):
		return Appropriate
	}
	return Underused
}

// leaveOut takes the nodes that fail a test for nodes without a sample.
func (gs gauges) leaveOut(test func(fit.NodeID) bool) {
	for _, g := range gs {
		for id := range g.rest {
			if !test(fit.NodeID(id)) {
				g.rest[id] = math.NaN()
			}
		}
	}
}
