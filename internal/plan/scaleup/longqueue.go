package scaleup

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

const (
	// longQueue is the number of pods from which it pays to look for hopeless ones before shopping.
	longQueue = 500
	// Each group's objection is worked out for mostExplained kinds of stuck pod, and for a few more in each namespace.
	mostExplained, explainedInANamespace = 1000, 10
)

// setAside takes out of a long queue the pods that no purchase and no node on its way can help. They then cost the
// others neither time nor a share of the search's budget.
func (g *decision) setAside(m *Catalog, pods []*cluster.Pod) (hopeful, hopeless []*cluster.Pod) {
	if len(pods) <= longQueue {
		return pods, nil
	}
	cart := m.EmptyRequest()
	usable := slices.DeleteFunc(slices.Clone(m.Options), func(o *Option) bool { return o.Group.OnTime == 0 && !cart.Allows(o) })
	room := g.mostRoom()
	hope := func(p *cluster.Pod) bool {
		if firstFitting(m, usable, p.Class) != nil || plan.DependsOnOthers(p.Class) && mayHold(room, p.Class) {
			return true
		}
		if len(g.sim.Starting) == 0 {
			return false
		}
		_, fits := g.sim.First(p, g.sim.Starting)
		return fits
	}
	judged := map[plan.Equivalence]bool{}
	for _, p := range pods {
		k := plan.EquivalenceOf(p)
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
func (g *decision) mostRoom() (most cluster.Resources) {
	for id := range fit.Union(g.sim.Ready, g.sim.Starting).All {
		free := g.sim.Free(id)
		most.CPU = max(most.CPU, free.CPU)
		most.Memory = max(most.Memory, free.Memory)
		most.Ephemeral = max(most.Ephemeral, free.Ephemeral)
		most.Pods = max(most.Pods, free.Pods)
	}
	return most
}

// firstFitting returns the first of some offers that passes the quick test for a class, or nil.
func firstFitting(m *Catalog, among []*Option, c *cluster.Class) *Option {
	n := PodSet{Class: c}
	for _, o := range among {
		if n.FitsOption(o, len(m.Options)) {
			return o
		}
	}
	return nil
}

// briefVerdicts returns a function that gives a stuck pod its verdict by the quick test alone.
func briefVerdicts(cart *Request) func(*cluster.Pod) plan.PodVerdict {
	const curt = "; too many different pods are stuck to say more of each"
	var full []*Option
	verdicts := map[*Option]plan.PodVerdict{nil: {Outcome: plan.Stuck, Finding: cluster.Findingf(plan.ReasonNoGroupFits, "no group's new node can take it"+curt).WithFix("see the verdicts of the oldest stuck pods in its namespace")}}
	for _, o := range cart.catalog.Options {
		if r := cart.Rejection(o); r != nil {
			full = append(full, o)
			verdicts[o] = plan.PodVerdict{Outcome: plan.Stuck, Rejections: []plan.Rejection{*r},
				Finding: cluster.Finding{Reason: r.Reason, Message: r.Group + " might take it, but " + r.Message + curt, Fix: r.Fix}}
		}
	}
	return func(p *cluster.Pod) plan.PodVerdict { return verdicts[firstFitting(cart.catalog, full, p.Class)] }
}
