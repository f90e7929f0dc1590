package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// ReasonDoesNotFit is why one group cannot help a pod: a new node of it would not take the pod.
const ReasonDoesNotFit cluster.Reason = "DoesNotFit"

// explainStuck says, once for each kind of pod, why every group fails it.
func (g *growth) explainStuck(m *market, t *trial, pods []*cluster.Pod) {
	cart := m.cart(t.counts)
	verdicts, explained := map[kin]PodVerdict{}, map[string]int{}
	var brief func(*cluster.Pod) PodVerdict
	g.Pods = slices.Grow(g.Pods, len(pods))
	for _, p := range pods {
		v, ok := verdicts[kinOf(p)]
		switch {
		case ok:
		case len(verdicts) < mostExplained || explained[p.Namespace] < explainedInANamespace || len(cart.offers) == 0:
			v = g.stuck(cart, p)
			verdicts[kinOf(p)] = v
			explained[p.Namespace]++
		default:
			if brief == nil {
				brief = briefly(cart)
			}
			v = brief(p)
		}
		v.Pod = p
		g.Pods = append(g.Pods, v)
	}
}

// stuck leads with a group that would take the pod if it could grow, since that is the easiest thing to change.
func (g *growth) stuck(cart *cart, p *cluster.Pod) PodVerdict {
	v := PodVerdict{Outcome: Stuck}
	var hopeful, unfit []Refusal
	for _, o := range cart.offers {
		mark := g.Mark()
		why := g.Why(p, g.Add(o.template))
		g.Undo(mark)
		if why != nil {
			unfit = append(unfit, *o.refuse(strings.Join(why.Reasons, ", "), fixed(finding(ReasonDoesNotFit, "%s", why.Detail), "%s", templateFix(o, p))))
		} else if r := cart.refusal(o); r != nil {
			hopeful = append(hopeful, *r)
		} else {
			unfit = append(unfit, *o.refuse(notReady, finding(ReasonDoesNotFit, "pods ahead of it in the scheduler's queue would take the room")))
		}
	}
	for _, grp := range g.groups {
		if grp.template == nil {
			unfit = append(unfit, *g.closed(grp))
		}
	}
	v.Refusals = slices.Concat(hopeful, unfit)
	switch {
	case len(v.Refusals) == 0:
		v.Finding = fixed(finding(ReasonNoGroupFits, "no node has room for it, and there is no autoscaled group"), "give a group a minimum and a maximum size")
		if fault := g.Snapshot.FleetFault; fault != nil {
			v.Finding = *fault
		}
	case len(hopeful) > 0:
		first := hopeful[0]
		v.Finding = cluster.Finding{Reason: first.Reason, Message: fmt.Sprintf("%s would take it, but %s", first.Group, first.Message), Fix: first.Fix}
		if more := len(hopeful) - 1; more > 0 {
			v.Message += fmt.Sprintf("; %s that would take it cannot grow either", count(more, "other group"))
		}
	default:
		v.Finding = finding(ReasonNoGroupFits, "no group's new node can take it: %s", summarize(unfit))
		v.Fix = "lower the pod's requests or relax its constraints, or add a group whose nodes meet them"
		if i := slices.IndexFunc(unfit, func(r Refusal) bool { return r.Fix != "" }); i >= 0 {
			v.Fix += "; or " + unfit[i].Fix
		}
	}
	slices.SortFunc(v.Refusals, func(a, b Refusal) int { return cmp.Compare(a.Group, b.Group) })
	return v
}

// templateFix is for a refusal that may rest on what we do not know of a group, and not on its nodes.
func templateFix(o *offer, p *cluster.Pod) string {
	switch {
	case o.template.Unschedulable:
		return fmt.Sprintf("uncordon a node of %s, or set --scale-from-unschedulable", o.ID)
	case p.Requests.Ephemeral > 0 && o.template.Allocatable.Ephemeral == 0 && len(o.nodes) == 0:
		return fmt.Sprintf("give %s one node to learn its disk from, or annotate it with capacity.cluster-autoscaler.kubernetes.io/ephemeral-disk", o.ID)
	}
	return ""
}

// summarize gives each different objection once, with the groups that it holds for.
func summarize(refusals []Refusal) string {
	var messages, parts []string
	groups := map[string][]string{}
	for _, r := range refusals {
		if groups[r.Message] = append(groups[r.Message], r.Group); len(groups[r.Message]) == 1 {
			messages = append(messages, r.Message)
		}
	}
	for _, message := range messages {
		parts = append(parts, fmt.Sprintf("%s (%s)", message, some(groups[message], ", ")))
	}
	return some(parts, "; ")
}
