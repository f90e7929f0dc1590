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

// reportViolations gives a verdict on each violation that the cycle's moves leave. Nodes are scale-down's verdicts.
func (cy *cycle) reportViolations(nodes []plan.NodeVerdict) {
	for _, r := range cy.judge.Rules {
		var reported fit.Set
		for _, pods := range cy.cases(r) {
			reported.Add(pods[0].At)
			if r.Shared() {
				cy.reportPod(r, cy.representative(r, pods), nodes)
				continue
			}
			for _, p := range pods {
				cy.reportPod(r, p, nodes)
			}
		}
		if r.Overload != nil {
			cy.reportOverloads(r, reported)
		}
		if r.Name == policy.ReasonNodeTaints && r.Aim == policy.Required {
			cy.reportOthersDrains(r)
		}
	}
	slices.SortStableFunc(cy.Violations, func(a, b plan.Violation) int {
		if a.Pod == nil || b.Pod == nil {
			return cmp.Or(plan.TrueFirst(a.Pod == nil, b.Pod == nil), cmp.Compare(a.Node, b.Node))
		}
		return cmp.Compare(a.Pod.Key, b.Pod.Key)
	})
}

// representative picks the pod to report for a violation that several make up together. It prefers one that was tried,
// and of those one that is not protected.
func (cy *cycle) representative(r *policy.Rule, pods []policy.Placed) policy.Placed {
	return slices.MinFunc(pods, func(a, b policy.Placed) int {
		whyA, triedA := cy.rejections[violator{r, a.Pod}]
		whyB, triedB := cy.rejections[violator{r, b.Pod}]
		return cmp.Or(
			plan.TrueFirst(triedA, triedB),
			plan.TrueFirst(whyA.Reason != policy.ReasonProtected, whyB.Reason != policy.ReasonProtected))
	})
}

func (cy *cycle) reportPod(r *policy.Rule, p policy.Placed, nodes []plan.NodeVerdict) {
	v := plan.Violation{Strategy: r.Name, Profile: r.Profile, Node: p.Pod.Node, Pod: p.Pod}
	switch why, tried := cy.rejections[violator{r, p.Pod}]; {
	case r.Aim == policy.Pack && leftToScaleDown(cy.state, cy.state.Nodes[p.At]):
		v.Pod = nil
		v.Finding = nodes[p.At].Finding
		v.Message = r.Describe(p) + ", but " + v.Message
	case tried:
		v.Finding = why.Finding
		v.Message = r.Describe(p) + "; " + p.Pod.Key + " stays: " + v.Message
	default:
		v.Finding = cluster.Findingf(plan.ReasonDeferred, "%s; that is for the next cycle", r.Describe(p))
	}
	cy.Violations = append(cy.Violations, v)
}

// reportOverloads gives a verdict on each overutilized node that has none yet, because no pod of it could be tried.
func (cy *cycle) reportOverloads(r *policy.Rule, reported fit.Set) {
	for id := range cy.sim.Ready.All {
		if reported.Has(id) || !cy.judge.Sees(id) {
			continue
		}
		overload := r.Overload(id)
		if overload == "" {
			continue
		}
		v := plan.Violation{Strategy: r.Name, Profile: r.Profile, Node: cy.sim.Node(id).Name}
		violates := func(p *cluster.Pod) bool {
			return !p.Terminating() && r.Covers(p.Class) && r.Gravity(policy.Placed{Pod: p, At: id}) > 0
		}
		switch {
		case r.Idle != "":
			v.Finding = cluster.Findingf(plan.ReasonNoBetterPlace, "%s, but %s", overload, r.Idle).
				WithFix("add a node, or raise thresholds")
		case slices.ContainsFunc(cy.sim.Pods(id), violates):
			v.Finding = cluster.Findingf(plan.ReasonDeferred, "%s; that is for the next cycle", overload)
		default:
			v.Finding = cluster.Findingf(policy.ReasonProtected,
				"%s, but all that loads it is DaemonSet pods, static pods or pods that the policy leaves out", overload)
		}
		cy.Violations = append(cy.Violations, v)
	}
}

// reportOthersDrains says why no pod is moved off a node that someone else has cordoned, or tainted for a drain.
func (cy *cycle) reportOthersDrains(r *policy.Rule) {
	for id := range cy.sim.Ready.All {
		n := cy.state.Nodes[id]
		v := plan.Violation{Strategy: r.Name, Profile: r.Profile, Node: n.Name}
		stays := func(p *cluster.Pod) bool {
			return plan.IsWorkload(p) && r.Covers(p.Class) && r.Gravity(policy.Placed{Pod: p, At: id}) == 0
		}
		switch taint := policy.Draining(n.Node); {
		case taint != nil && plan.InUse(n.Node):
			v.Finding = cluster.Findingf(plan.ReasonLeftToDrain,
				"%s has the taint %s, so its pods are left to the autoscaler that set it", n.Name, taint.Key)
		case n.Unschedulable && slices.ContainsFunc(n.Pods, stays):
			v.Finding = cluster.Findingf(plan.ReasonLeftToDrain,
				"%s is cordoned, which alone does not ask for a drain", n.Name).
				WithFix("kubectl drain %s, or add %s to includedTaints", n.Name, corev1.TaintNodeUnschedulable)
		default:
			continue
		}
		cy.Violations = append(cy.Violations, v)
	}
}
