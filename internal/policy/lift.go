package policy

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// Lifted is a pod that has been taken off its node, with how every rule stood while it was there.
//
// A move lessens the harm under its own rule and adds to it under no other, so moves cannot go round in circles.
type Lifted struct {
	Placed

	// Replacement is the pod that its controller would make next.
	Replacement *cluster.Pod

	judge *Judge
	skews []standing
	harms []harm
}

type standing struct {
	*fit.Skew
	excess int
}

type harm struct {
	*Rule
	was float64
}

// slack keeps rounding from passing for a gain or a loss.
const slack = 1e-9

// Lift evicts a pod, as a what-if of the Engine's.
func (j *Judge) Lift(p Placed) *Lifted {
	l := &Lifted{Placed: p, judge: j}
	if j.countsDuplicates {
		j.roll() // while the pod is still there
	}
	for _, s := range j.Engine.SkewsOver(p.Pod.Class) {
		l.skews = append(l.skews, standing{s, s.Excess()})
	}
	l.Replacement = j.Engine.Evict(p.Pod, p.At)
	for _, r := range j.Rules {
		if r.harm != nil && r.Aim != Pack && r.guards(p.Pod) {
			l.harms = append(l.harms, harm{r, r.harm(l.Replacement, p.At)})
		}
	}
	return l
}

// guards reports whether the rule has a say in where the pod goes. A node's load is every pod's doing.
func (r *Rule) guards(p *cluster.Pod) bool {
	return r.Name == ReasonLowUtilization || r.Covers(p.Class) && r.Evictor.enforces(p)
}

// Place places the replacement pod.
func (l *Lifted) Place(on fit.NodeID) {
	if l.judge.countsDuplicates {
		l.judge.roll().add(l.Replacement, on)
	}
	l.judge.Engine.Place(l.Replacement, on)
}

// Lessens reports whether the rule would be better met with the replacement pod on this node.
func (l *Lifted) Lessens(r *Rule, on fit.NodeID) bool {
	switch {
	case r.Evictor.Destinations != nil && !r.Evictor.Destinations.Matches(l.judge.Engine.Node(on).Labels):
		return false
	case r.Aim == Restart:
		return true
	case on == l.At, r.wants != nil && !r.wants(l.Replacement, on):
		return false
	case r.skews != nil:
		own := r.skews(l.Pod.Class)
		return slices.ContainsFunc(l.skews, func(s standing) bool {
			return slices.Contains(own, s.Skew) && s.Covers(on) && s.ExcessWith(on) < s.excess
		})
	}
	if i := slices.IndexFunc(l.harms, func(h harm) bool { return h.Rule == r }); i >= 0 {
		return r.harm(l.Replacement, on) < l.harms[i].was-slack
	}
	return r.harm == nil || r.harm(l.Replacement, on) < r.harm(l.Replacement, l.At)-slack
}

// Fate is what becomes of the node that a pod leaves.
type Fate int

// The fates. A node less can wake a rule that is idle now, and changes what is average.
const (
	Stays   Fate = iota
	Emptied      // but it may stay, and a rule may then move pods back to it
	Removed
	// Tainted is Removed once the removal has begun. A soft spread over hosts then no longer objects: the drains beside
	// it keep shifting the counts, and moves can even them out afterwards.
	Tainted
)

// Worsens returns the most binding rule that would be worse met with the replacement pod on this node, or nil.
func (l *Lifted) Worsens(on fit.NodeID, from Fate) (worst *Rule) {
	for _, s := range l.skews {
		r := l.judge.enforced[s.Skew]
		if r == nil || from == Tainted && r.Aim == SoftSpread && s.Key == corev1.LabelHostname {
			continue
		}
		if (worst == nil || r.Aim < worst.Aim) && s.ExcessWith(on) > s.excess {
			worst = r
		}
	}
	for _, h := range l.harms {
		if from == Stays && h.Idle != "" || from != Stays && h.floating || from >= Removed && h.perFleet {
			continue
		}
		if from == Stays && h.Name == ReasonDuplicates {
			h.was = 0 // a pod that is a duplicate too many on its next node would only be moved again
		}
		if (worst == nil || h.Aim < worst.Aim) && h.harm(l.Replacement, on) > h.was+slack {
			worst = h.Rule
		}
	}
	return worst
}

// Constraint names the spread constraint that would be worse met with the replacement pod on this node, or returns "".
func (l *Lifted) Constraint(r *Rule, on fit.NodeID) string {
	for _, s := range l.skews {
		if l.judge.enforced[s.Skew] == r && s.ExcessWith(on) > s.excess {
			return s.Key
		}
	}
	return ""
}
