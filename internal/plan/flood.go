package plan

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const (
	// longQueue is the number of pods from which it pays to look for hopeless ones before shopping.
	longQueue = 500
	// Each group's objection is worked out for mostExplained kinds of stuck pod, and for a few more in each namespace.
	mostExplained, explainedInANamespace = 1000, 10
)

// setAside takes out of a long queue the pods that no purchase and no node on its way can help. They then cost the
// others neither time nor a share of the search's budget.
func (g *growth) setAside(m *market, pods []*cluster.Pod) (hopeful, hopeless []*cluster.Pod) {
	if len(pods) <= longQueue {
		return pods, nil
	}
	cart := m.cart(m.empty().counts)
	usable := slices.DeleteFunc(slices.Clone(m.offers), func(o *offer) bool { return o.onTime == 0 && !cart.allows(o) })
	room := g.mostRoom()
	hope := func(p *cluster.Pod) bool {
		if firstTaker(m, usable, p.Class) != nil || coupled(p.Class) && mayHold(room, p.Class) {
			return true
		}
		if len(g.starting) == 0 {
			return false
		}
		_, fits := g.First(p, g.starting)
		return fits
	}
	judged := map[kin]bool{}
	for _, p := range pods {
		k := kinOf(p)
		has, known := judged[k]
		if !known {
			has = hope(p)
			judged[k] = has
		}
		if has {
			hopeful = append(hopeful, p)
		} else {
			hopeless = append(hopeless, p)
		}
	}
	return hopeful, hopeless
}

// mostRoom is the most that any open or starting node has free, for each resource by itself.
func (g *growth) mostRoom() (most cluster.Resources) {
	for id := range union(g.open, g.starting).All {
		free := g.Free(id)
		most.CPU, most.Memory = max(most.CPU, free.CPU), max(most.Memory, free.Memory)
		most.Ephemeral, most.Pods = max(most.Ephemeral, free.Ephemeral), max(most.Pods, free.Pods)
	}
	return most
}

// firstTaker returns the first of some offers that passes the quick test for a class, or nil.
func firstTaker(m *market, among []*offer, c *cluster.Class) *offer {
	n := need{Class: c}
	for _, o := range among {
		if n.takenBy(o, len(m.offers)) {
			return o
		}
	}
	return nil
}

// briefly returns a function that gives a stuck pod its verdict by the quick test alone.
func briefly(cart *cart) func(*cluster.Pod) PodVerdict {
	const curt = "; too many different pods are stuck to say more of each"
	var full []*offer
	verdicts := map[*offer]PodVerdict{nil: {Outcome: Stuck, Finding: fixed(
		finding(ReasonNoGroupFits, "no group's new node can take it"+curt), "see the verdicts of the oldest stuck pods in its namespace")}}
	for _, o := range cart.offers {
		if r := cart.refusal(o); r != nil {
			full = append(full, o)
			verdicts[o] = PodVerdict{Outcome: Stuck, Refusals: []Refusal{*r},
				Finding: cluster.Finding{Reason: r.Reason, Message: r.Group + " might take it, but " + r.Message + curt, Fix: r.Fix}}
		}
	}
	return func(p *cluster.Pod) PodVerdict { return verdicts[firstTaker(cart.market, full, p.Class)] }
}
