package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// report gives a verdict on each violation that is still there.
func (m *mover) report(s *shrinkage) {
	for _, r := range m.judge.Rules {
		var told fit.Set
		for _, pods := range m.cases(r) {
			told.Add(pods[0].At)
			if r.Shared() { // one verdict will do: that on a pod that might have moved, if there is one
				rank := func(p policy.Placed) (bool, bool) {
					why, known := m.refusals[suspect{r, p.Pod}]
					return known, why.Reason != policy.ReasonProtected
				}
				pods = []policy.Placed{slices.MinFunc(pods, func(a, b policy.Placed) int {
					knownA, freeA := rank(a)
					knownB, freeB := rank(b)
					return cmp.Or(trueFirst(knownA, knownB), trueFirst(freeA, freeB))
				})}
			}
			for _, p := range pods {
				m.leave(r, p, s)
			}
		}
		if r.Overload != nil {
			m.leaveOverloads(r, told)
		}
		if r.Name == policy.ReasonNodeTaints && r.Aim == policy.Required {
			m.leaveDrains(r)
		}
	}
	slices.SortStableFunc(m.Violations, func(a, b Violation) int {
		if a.Pod == nil || b.Pod == nil {
			return cmp.Or(trueFirst(a.Pod == nil, b.Pod == nil), cmp.Compare(a.Node, b.Node))
		}
		return cmp.Compare(a.Pod.Key, b.Pod.Key)
	})
}

func (m *mover) leave(r *policy.Rule, p policy.Placed, s *shrinkage) {
	v := Violation{Strategy: r.Name, Profile: r.Profile, Node: p.Node, Pod: p.Pod}
	switch why, known := m.refusals[suspect{r, p.Pod}]; {
	case r.Aim == policy.Pack && m.scalesDown(m.nodes[p.At]):
		v.Finding, v.Pod = s.Nodes[p.At].Finding, nil
		v.Message = r.Describe(p) + ", but " + v.Message
	case known:
		v.Finding = why.Finding
		v.Message = r.Describe(p) + "; " + p.Key + " stays: " + v.Message
	default:
		v.Finding = finding(ReasonDeferred, "%s; that is for the next cycle", r.Describe(p))
	}
	m.Violations = append(m.Violations, v)
}

// leaveOverloads gives a verdict on each over-used node that has none, as no pod of it could be tried.
func (m *mover) leaveOverloads(r *policy.Rule, told fit.Set) {
	for id := range m.open.All {
		if told.Has(id) || !m.judge.Sees(id) {
			continue
		}
		wrong := r.Overload(id)
		if wrong == "" {
			continue
		}
		v := Violation{Strategy: r.Name, Profile: r.Profile, Node: m.Node(id).Name}
		named := func(p *cluster.Pod) bool {
			return !p.Terminating() && r.Covers(p.Class) && r.Gravity(policy.Placed{Pod: p, At: id}) > 0
		}
		switch {
		case r.Idle != "":
			v.Finding = fixed(finding(ReasonNoBetterPlace, "%s, but %s", wrong, r.Idle), "add a node, or raise thresholds")
		case slices.ContainsFunc(m.Pods(id), named):
			v.Finding = finding(ReasonDeferred, "%s; that is for the next cycle", wrong)
		default:
			v.Finding = finding(policy.ReasonProtected, "%s, but all that loads it is DaemonSet pods, static pods or pods that the policy leaves out", wrong)
		}
		m.Violations = append(m.Violations, v)
	}
}

// leaveDrains says why the pods of a node that is closed for someone else's drain are not moved.
func (m *mover) leaveDrains(r *policy.Rule) {
	for id := range m.open.All {
		n, v := m.nodes[id], Violation{Strategy: r.Name, Profile: r.Profile, Node: m.nodes[id].Name}
		stays := func(p *cluster.Pod) bool {
			return isWorkload(p) && r.Covers(p.Class) && r.Gravity(policy.Placed{Pod: p, At: id}) == 0
		}
		if t := policy.Draining(n.Node); t != nil && inUse(n.Node) {
			v.Finding = finding(ReasonLeftToDrain, "%s has the taint %s, so its pods are left to the autoscaler that set it", n.Name, t.Key)
		} else if n.Unschedulable && slices.ContainsFunc(n.Pods, stays) {
			v.Finding = fixed(finding(ReasonLeftToDrain, "%s is cordoned, which is no order to drain it", n.Name),
				"kubectl drain %s, or add %s to includedTaints", n.Name, corev1.TaintNodeUnschedulable)
		} else {
			continue
		}
		m.Violations = append(m.Violations, v)
	}
}
