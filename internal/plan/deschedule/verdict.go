package deschedule

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// report gives a verdict on each violation that is still there.
func (m *cycle) report(nodes []plan.NodeVerdict) {
	for _, r := range m.judge.Rules {
		var told fit.Set
		for _, pods := range m.cases(r) {
			told.Add(pods[0].At)
			if r.Shared() { // one verdict will do: that on a pod that might have moved, if there is one
				rank := func(p policy.Placed) (bool, bool) {
					why, known := m.rejections[suspect{r, p.Pod}]
					return known, why.Reason != policy.ReasonProtected
				}
				pods = []policy.Placed{slices.MinFunc(pods, func(a, b policy.Placed) int {
					knownA, freeA := rank(a)
					knownB, freeB := rank(b)
					return cmp.Or(plan.TrueFirst(knownA, knownB), plan.TrueFirst(freeA, freeB))
				})}
			}
			for _, p := range pods {
				m.leave(r, p, nodes)
			}
		}
		if r.Overload != nil {
			m.leaveOverloads(r, told)
		}
		if r.Name == policy.ReasonNodeTaints && r.Aim == policy.Required {
			m.leaveDrains(r)
		}
	}
	slices.SortStableFunc(m.Violations, func(a, b plan.Violation) int {
		if a.Pod == nil || b.Pod == nil {
			return cmp.Or(plan.TrueFirst(a.Pod == nil, b.Pod == nil), cmp.Compare(a.Node, b.Node))
		}
		return cmp.Compare(a.Pod.Key, b.Pod.Key)
	})
}

func (m *cycle) leave(r *policy.Rule, p policy.Placed, nodes []plan.NodeVerdict) {
	v := plan.Violation{Strategy: r.Name, Profile: r.Profile, Node: p.Pod.Node, Pod: p.Pod}
	switch why, known := m.rejections[suspect{r, p.Pod}]; {
	case r.Aim == policy.Pack && scalesDown(m.state, m.state.Nodes[p.At]):
		v.Finding, v.Pod = nodes[p.At].Finding, nil
		v.Message = r.Describe(p) + ", but " + v.Message
	case known:
		v.Finding = why.Finding
		v.Message = r.Describe(p) + "; " + p.Pod.Key + " stays: " + v.Message
	default:
		v.Finding = cluster.Findingf(plan.ReasonDeferred, "%s; that is for the next cycle", r.Describe(p))
	}
	m.Violations = append(m.Violations, v)
}

// leaveOverloads gives a verdict on each over-used node that has none, as no pod of it could be tried.
func (m *cycle) leaveOverloads(r *policy.Rule, told fit.Set) {
	for id := range m.sim.Ready.All {
		if told.Has(id) || !m.judge.Sees(id) {
			continue
		}
		wrong := r.Overload(id)
		if wrong == "" {
			continue
		}
		v := plan.Violation{Strategy: r.Name, Profile: r.Profile, Node: m.sim.Node(id).Name}
		named := func(p *cluster.Pod) bool {
			return !p.Terminating() && r.Covers(p.Class) && r.Gravity(policy.Placed{Pod: p, At: id}) > 0
		}
		switch {
		case r.Idle != "":
			v.Finding = cluster.Findingf(plan.ReasonNoBetterPlace, "%s, but %s", wrong, r.Idle).WithFix("add a node, or raise thresholds")
		case slices.ContainsFunc(m.sim.Pods(id), named):
			v.Finding = cluster.Findingf(plan.ReasonDeferred, "%s; that is for the next cycle", wrong)
		default:
			v.Finding = cluster.Findingf(policy.ReasonProtected, "%s, but all that loads it is DaemonSet pods, static pods or pods that the policy leaves out", wrong)
		}
		m.Violations = append(m.Violations, v)
	}
}

// leaveDrains says why the pods of a node that is closed for someone else's drain are not moved.
func (m *cycle) leaveDrains(r *policy.Rule) {
	for id := range m.sim.Ready.All {
		n := m.state.Nodes[id]
		v := plan.Violation{Strategy: r.Name, Profile: r.Profile, Node: m.state.Nodes[id].Name}
		stays := func(p *cluster.Pod) bool {
			return plan.IsWorkload(p) && r.Covers(p.Class) && r.Gravity(policy.Placed{Pod: p, At: id}) == 0
		}
		if t := policy.Draining(n.Node); t != nil && plan.InUse(n.Node) {
			v.Finding = cluster.Findingf(plan.ReasonLeftToDrain, "%s has the taint %s, so its pods are left to the autoscaler that set it", n.Name, t.Key)
		} else if n.Unschedulable && slices.ContainsFunc(n.Pods, stays) {
			v.Finding = cluster.Findingf(plan.ReasonLeftToDrain, "%s is cordoned, which is no order to drain it", n.Name).
				WithFix("kubectl drain %s, or add %s to includedTaints", n.Name, corev1.TaintNodeUnschedulable)
		} else {
			continue
		}
		m.Violations = append(m.Violations, v)
	}
}
