package policy

import (
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// This file holds the strategies that enforce a pod's own rules about where it runs.

// Draining returns the taint with which Karpenter says that it will drain the node itself, or nil.
func Draining(n *cluster.Node) *corev1.Taint {
	if t := n.Taint("karpenter.sh/disrupted"); t != nil {
		return t
	}
	return n.Taint("karpenter.sh/disruption")
}

func listed(entries []string, t *corev1.Taint) bool {
	return slices.Contains(entries, t.Key) ||
		len(entries) > 0 && t.Value != "" && slices.Contains(entries, t.Key+"="+t.Value)
}

// counts leaves out the taints that announce a drain. A cordon counts only where the policy includes it by name.
func (a NodeTaints) counts(t *corev1.Taint) bool {
	switch {
	case t.Key == cluster.HardTaint, t.Key == cluster.SoftTaint, IsLoadTaint(t.Key), listed(a.Excluded, t):
		return false
	case t.Key == cluster.MoveTaint:
		return false
	case a.Included != nil:
		return listed(a.Included, t)
	}
	return t.Key != corev1.TaintNodeUnschedulable
}

func aim(preferred bool) Aim {
	if preferred {
		return Preference
	}
	return Required
}

func (j *Judge) taints(a NodeTaints, preferred bool) *Rule {
	effect := corev1.TaintEffectNoSchedule
	if preferred {
		effect = corev1.TaintEffectPreferNoSchedule
	}
	var clean fit.Set // most nodes, which need no look: a what-if adds only the taints of a drain
	for id := range fit.NodeID(len(j.Snapshot.Nodes)) {
		if len(j.Engine.Node(id).Taints) == 0 {
			clean.Add(id)
		}
	}
	broken := func(p *cluster.Pod, on fit.NodeID) (n int, last *corev1.Taint) {
		if clean.Has(on) {
			return 0, nil
		}
		taints := j.Engine.Node(on).Taints
		for i := range taints {
			if t := &taints[i]; t.Effect == effect && a.counts(t) &&
				!helpers.TolerationsTolerateTaint(logr.Discard(), p.Tolerations, t, true) {
				n, last = n+1, t
			}
		}
		return n, last
	}
	return &Rule{
		Aim: aim(preferred),
		Gravity: func(p Placed) int {
			n, _ := broken(p.Pod, p.At)
			return min(n, 1)
		},
		Describe: func(p Placed) string {
			_, t := broken(p.Pod, p.At)
			return fmt.Sprintf("%s does not tolerate the taint %s of %s", p.Pod.Key, t.ToString(), p.Pod.Node)
		},
		harm: func(p *cluster.Pod, on fit.NodeID) float64 {
			n, _ := broken(p, on)
			return float64(n)
		},
	}
}

func nodeAffinityOf(c *cluster.Class) corev1.NodeAffinity {
	if c.Affinity == nil || c.Affinity.NodeAffinity == nil {
		return corev1.NodeAffinity{}
	}
	return *c.Affinity.NodeAffinity
}

func (j *Judge) nodeAffinity(preferred bool) *Rule {
	if preferred {
		return j.preferredNodes()
	}
	return &Rule{
		Aim: Required, needsOne: j.selects,
		concerns: func(c *cluster.Class) bool {
			return nodeAffinityOf(c).RequiredDuringSchedulingIgnoredDuringExecution != nil
		},
		Gravity: func(p Placed) int { return one(!j.Engine.Selects(p.Pod.Class, p.At)) },
		Describe: func(p Placed) string {
			return fmt.Sprintf("%s does not meet the node affinity of %s", p.Pod.Node, p.Pod.Key)
		},
		harm: func(p *cluster.Pod, on fit.NodeID) float64 { return float64(one(!j.Engine.Selects(p.Class, on))) },
	}
}

func (j *Judge) preferredNodes() *Rule {
	type choice struct {
		liking int
		node   fit.NodeID
	}
	choices := map[*cluster.Class]choice{}
	best := func(c *cluster.Class) choice {
		top, ok := choices[c]
		if !ok {
			for id := range j.Sources.All {
				if liking := j.Engine.Liking(c, id); liking > top.liking && j.selected.Has(id) &&
					j.Engine.Selects(c, id) {
					top = choice{liking, id}
				}
			}
			choices[c] = top
		}
		return top
	}
	return &Rule{
		Aim: Preference,
		concerns: func(c *cluster.Class) bool {
			return len(nodeAffinityOf(c).PreferredDuringSchedulingIgnoredDuringExecution) > 0
		},
		Gravity: func(p Placed) int { return one(j.Engine.Liking(p.Pod.Class, p.At) < best(p.Pod.Class).liking) },
		Describe: func(p Placed) string {
			return fmt.Sprintf("%s prefers %s to %s", p.Pod.Key, j.Engine.Node(best(p.Pod.Class).node).Name, p.Pod.Node)
		},
		harm: func(p *cluster.Pod, on fit.NodeID) float64 { return -float64(j.Engine.Liking(p.Class, on)) },
	}
}

func (j *Judge) antiAffinity(preferred bool) *Rule {
	verb := "must"
	if preferred {
		verb = "would rather"
	}
	return &Rule{
		Aim: aim(preferred),
		concerns: func(c *cluster.Class) bool {
			return preferred || c.Affinity != nil && c.Affinity.PodAntiAffinity != nil
		},
		Gravity: func(p Placed) int {
			if p.Pod.Affinity == nil {
				return 0
			}
			return j.Engine.Clashes(p.Pod.Class, p.At, preferred, true)
		},
		Describe: func(p Placed) string {
			return fmt.Sprintf("%s on %s is near a pod that it %s keep away from", p.Pod.Key, p.Pod.Node, verb)
		},
		harm: func(p *cluster.Pod, on fit.NodeID) float64 {
			sum := j.Engine.Clashes(p.Class, on, preferred, false)
			if preferred { // or one pod's gain could be another's loss, for ever
				sum += j.Engine.Shunned(p.Class, on)
			}
			return float64(sum)
		},
	}
}

// spread counts every pod that a constraint selects, and names only those that declare it.
func (j *Judge) spread(soft bool) *Rule {
	r, action := &Rule{Aim: HardSpread}, corev1.DoNotSchedule
	if soft {
		r.Aim, action = SoftSpread, corev1.ScheduleAnyway
	}
	known := map[*cluster.Class][]*fit.Skew{}
	r.skews = func(c *cluster.Class) []*fit.Skew {
		list, ok := known[c]
		if !ok {
			list = j.Engine.Skews(c, action)
			known[c] = list
		}
		return list
	}
	r.concerns = func(c *cluster.Class) bool { return len(c.Spread) > 0 }
	r.shared = func(p Placed) caseKey { return caseKey{skew: r.skews(p.Pod.Class)[0]} }
	r.Gravity = func(p Placed) (sum int) {
		for _, s := range r.skews(p.Pod.Class) {
			here, least, allowed := j.counts(s, p)
			sum += max(0, here-least-allowed)
		}
		return sum
	}
	r.Describe = func(p Placed) string {
		for _, s := range r.skews(p.Pod.Class) {
			if here, least, allowed := j.counts(s, p); here-least > allowed {
				return fmt.Sprintf("%s=%s has %d pods like %s against %d in the emptiest domain, and maxSkew is %d",
					s.Key, j.Engine.Node(p.At).Labels[s.Key], here, p.Pod.Key, least, allowed)
			}
		}
		return ""
	}
	return r
}

// counts is Skew.Counts for the fleet that will remain. A node that is going is no host to spread over: with hosts of
// 3, 3 and 0 pods, nothing is wrong if the empty one is about to go. A zone is worth keeping, and so are the hosts that
// minDomains asks for.
func (j *Judge) counts(s *fit.Skew, p Placed) (here, least, allowed int) {
	here, least, allowed = s.Counts(p.At)
	needsHosts := func(c corev1.TopologySpreadConstraint) bool {
		return c.TopologyKey == s.Key && c.MinDomains != nil && *c.MinDomains > 1
	}
	if here-least <= allowed || s.Key != corev1.LabelHostname || slices.ContainsFunc(p.Pod.Spread, needsHosts) {
		return here, least, allowed
	}
	remaining := here
	for id := fit.NodeID(0); int(id) < len(j.Snapshot.Nodes) && remaining > least; id++ {
		if s.Covers(id) && !j.Going(id) {
			there, _, _ := s.Counts(id)
			remaining = min(remaining, there)
		}
	}
	return here, remaining, allowed
}

// enforceSkews notes the constraints that a rule would move pods for.
func (j *Judge) enforceSkews(r *Rule) {
	if r.skews == nil {
		return
	}
	for _, pods := range j.classes {
		if p := pods[0]; !p.Pod.Finished() && r.Covers(p.Pod.Class) {
			for _, s := range r.skews(p.Pod.Class) {
				if other := j.enforced[s]; (other == nil || r.Aim < other.Aim) && r.Evictor.enforces(p.Pod) {
					j.enforced[s] = r
				}
			}
		}
	}
}
