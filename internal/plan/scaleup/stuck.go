package scaleup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// explainStuck says, once for each kind of pod, why every group fails it.
func (g *decision) explainStuck(m *Catalog, t *trial, pods []*cluster.Pod) {
	cart := m.NewRequest(t.counts)
	verdicts := map[plan.Equivalence]plan.PodVerdict{}
	explained := map[string]int{}
	var brief func(*cluster.Pod) plan.PodVerdict
	g.Pods = slices.Grow(g.Pods, len(pods))
	for _, p := range pods {
		v, ok := verdicts[plan.EquivalenceOf(p)]
		switch {
		case ok:
		case len(verdicts) < mostExplained || explained[p.Namespace] < explainedInANamespace || len(cart.catalog.Options) == 0:
			v = g.stuck(cart, p)
			verdicts[plan.EquivalenceOf(p)] = v
			explained[p.Namespace]++
		default:
			if brief == nil {
				brief = briefVerdicts(cart)
			}
			v = brief(p)
		}
		v.Pod = p
		g.Pods = append(g.Pods, v)
	}
}

// stuck leads with a group that would take the pod if it could grow, since that is the easiest thing to change.
func (g *decision) stuck(cart *Request, p *cluster.Pod) plan.PodVerdict {
	v := plan.PodVerdict{Outcome: plan.Stuck}
	var hopeful, unfit []plan.Rejection
	for _, o := range cart.catalog.Options {
		mark := g.sim.Mark()
		why := g.sim.Why(p, g.sim.Add(o.Group.NewNode))
		g.sim.Undo(mark)
		if why != nil {
			unfit = append(unfit, *o.Group.Reject(strings.Join(why.Reasons, ", "), cluster.Findingf(plan.ReasonDoesNotFit, "%s", why.Detail).WithFix("%s", templateFix(o, p))))
		} else if r := cart.Rejection(o); r != nil {
			hopeful = append(hopeful, *r)
		} else {
			unfit = append(unfit, *o.Group.Reject(state.NotReadyForScaleUp, cluster.Findingf(plan.ReasonDoesNotFit, "pods ahead of it in the scheduler's queue would take the room")))
		}
	}
	for _, grp := range g.state.Groups {
		if grp.NewNode == nil {
			unfit = append(unfit, *g.state.WhyNoScaleUp(grp))
		}
	}
	v.Rejections = slices.Concat(hopeful, unfit)
	switch {
	case len(v.Rejections) == 0:
		v.Finding = cluster.Findingf(plan.ReasonNoGroupFits, "no node has room for it, and there is no autoscaled group").WithFix("give a group a minimum and a maximum size")
		if fault := g.state.Snapshot.FleetFault; fault != nil {
			v.Finding = *fault
		}
	case len(hopeful) > 0:
		first := hopeful[0]
		v.Finding = cluster.Finding{Reason: first.Reason, Message: fmt.Sprintf("%s would take it, but %s", first.Group, first.Message), Fix: first.Fix}
		if more := len(hopeful) - 1; more > 0 {
			v.Message += fmt.Sprintf("; %s that would take it cannot grow either", text.Count(more, "other group"))
		}
	default:
		v.Finding = cluster.Findingf(plan.ReasonNoGroupFits, "no group's new node can take it: %s", summarize(unfit))
		v.Fix = "lower the pod's requests or relax its constraints, or add a group whose nodes meet them"
		if i := slices.IndexFunc(unfit, func(r plan.Rejection) bool { return r.Fix != "" }); i >= 0 {
			v.Fix += "; or " + unfit[i].Fix
		}
	}
	slices.SortFunc(v.Rejections, func(a, b plan.Rejection) int { return cmp.Compare(a.Group, b.Group) })
	return v
}

// templateFix is for a refusal that may rest on what we do not know of a group, and not on its nodes.
func templateFix(o *Option, p *cluster.Pod) string {
	switch {
	case o.Group.NewNode.Unschedulable:
		return fmt.Sprintf("uncordon a node of %s, or set --scale-from-unschedulable", o.Group.ID)
	case p.Requests.Ephemeral > 0 && o.Group.NewNode.Allocatable.Ephemeral == 0 && len(o.Group.Nodes) == 0:
		return fmt.Sprintf("give %s one node to learn its disk from, or annotate it with capacity.cluster-autoscaler.kubernetes.io/ephemeral-disk", o.Group.ID)
	}
	return ""
}

// summarize gives each different objection once, with the groups that it holds for.
func summarize(refusals []plan.Rejection) string {
	var messages, parts []string
	groups := map[string][]string{}
	for _, r := range refusals {
		groups[r.Message] = append(groups[r.Message], r.Group)
		if len(groups[r.Message]) == 1 {
			messages = append(messages, r.Message)
		}
	}
	for _, message := range messages {
		parts = append(parts, fmt.Sprintf("%s (%s)", message, text.Some(groups[message], ", ")))
	}
	return text.Some(parts, "; ")
}
