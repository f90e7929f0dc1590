package deschedule

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// addNodes finds nodes for the pods that must move and have nowhere to go: those on their way, and then new ones. None
// is added for a mere preference, nor while a removal makes the spread look worse than it is.
func (cy *cycle) addNodes() {
	needed := false
	for v, why := range cy.rejections {
		needed = needed || why.noRoom && v.rule.Aim <= policy.SoftSpread && !cy.moved[v.pod]
	}
	if !needed || cy.state.Memory.RemovalUnderWay() || cy.state.Snapshot.FleetFault != nil {
		return
	}
	catalog := scaleup.NewCatalog(cy.state)
	adder := &nodeAdder{cycle: cy, catalog: catalog, request: catalog.EmptyRequest(), groups: map[string]string{}}
	cy.among = fit.Union(cy.among, cy.sim.Starting)
	for _, o := range catalog.Options {
		for range o.Group.OnTime {
			id := cy.sim.Add(o.Group.NewNode)
			cy.among.Add(id)
			adder.groups[cy.sim.Node(id).Name] = o.Group.ID
		}
	}
	cy.judge.Targets = fit.Union(cy.judge.Targets, cy.among)
	before := len(cy.Moves)
	cy.fallback = adder.moveToNewNode
	cy.fix(rulesUpTo(cy.judge, policy.SoftSpread), cycleWork)

	// These moves wait for their nodes. One whose node has no name yet names the group.
	pods := map[string][]*cluster.Pod{}
	for i := before; i < len(cy.Moves); i++ {
		move := &cy.Moves[i]
		move.Waits = true
		move.To = cmp.Or(adder.groups[move.To], move.To)
		pods[move.To] = append(pods[move.To], move.Pod)
	}
	cy.scaleUps = adder.request.ScaleUps(plan.ForMove, func(o *scaleup.Option, nodes int) cluster.Finding {
		moving := max(1, len(pods[o.Group.ID]))
		return cluster.Findingf(plan.ReasonRoomForMove,
			"%s at %s an hour each, for %s that the descheduling policy must move",
			text.Count(nodes, "node"), plan.PriceText(o.Group.NodePrice), text.Count(moving, "pod"))
	})
	for i := range cy.scaleUps {
		cy.scaleUps[i].Pods = pods[cy.scaleUps[i].Group]
	}
}

// nodeAdder collects the new nodes that a cycle's moves need.
type nodeAdder struct {
	cycle   *cycle
	catalog *scaleup.Catalog
	request *scaleup.Request
	groups  map[string]string // of the nodes that exist only in the simulation, by node name
}

// moveToNewNode makes a rejected move with the help of the best new node that allows it. If there is none, it returns
// the rejection, with any reason why a group that would help cannot grow.
func (a *nodeAdder) moveToNewNode(r *policy.Rule, p policy.Placed, why rejection) *rejection {
	if !why.noRoom {
		return &why
	}
	c, sim := a.cycle.state, a.cycle.sim
	if next := c.Memory.Moves.Owners[p.Pod.Owner.String()].NextScaleUp; c.Before(next) {
		why.Message += "; nodes were added for its owner and no pod moved, so the next is not added before " +
			text.Clock(next)
		return &why
	}
	for _, o := range a.optionsFor(p.Pod) {
		mark := sim.Mark()
		id := sim.Add(o.Group.NewNode)
		if cannotGrow := cmp.Or(a.request.Rejection(o), a.backoff(o)); cannotGrow != nil {
			lifted := a.cycle.judge.Lift(p)
			helps := lifted.Lessens(r, id) && sim.Fits(lifted.Replacement, id)
			sim.Undo(mark)
			if helps {
				why.Message += "; a new node of " + o.Group.ID + " would do, but " + cannotGrow.Message
				why.Fix = cannotGrow.Fix
				why.Command = cannotGrow.Command
				break
			}
			continue
		}
		if a.cycle.tryWith(r, p, id) {
			a.groups[sim.Node(id).Name] = o.Group.ID
			a.request.Add(o)
			return nil
		}
		sim.Undo(mark)
	}
	return &why
}

// optionsFor returns the groups whose new node may fit a pod: first those that can grow, then by rank and price.
func (a *nodeAdder) optionsFor(p *cluster.Pod) []*scaleup.Option {
	a.catalog.Rank(a.cycle.sim, p)
	options := slices.DeleteFunc(slices.Clone(a.catalog.Options), func(o *scaleup.Option) bool {
		return o.Group.Atomic || !o.MayFit(p.Class)
	})
	canGrow := func(o *scaleup.Option) bool { return a.request.Allows(o) && a.backoff(o) == nil }
	slices.SortStableFunc(options, func(x, y *scaleup.Option) int {
		return cmp.Or(
			plan.TrueFirst(canGrow(x), canGrow(y)),
			plan.TrueFirst(a.request.Allows(x), a.request.Allows(y)),
			cmp.Compare(x.Rank, y.Rank),
			cmp.Compare(x.Group.NodePrice.Hourly, y.Group.NodePrice.Hourly))
	})
	return options
}

// backoff holds back a group whose last nodes for moves took no pod. After the wait, it may add one node at a time.
func (a *nodeAdder) backoff(o *scaleup.Option) *plan.Rejection {
	message := "the last node that was added there for a move has taken no pod"
	switch last := o.Group.Memory.ForMoves; {
	case a.cycle.state.Before(last.Until):
		message += ", so the next is not added before " + text.Clock(last.Until)
	case last.Unused > 0 && (a.request.Counts[o.Index] > 0 || o.Group.Counts.Arriving > 0):
		message += ", so one is tried at a time"
	default:
		return nil
	}
	return &plan.Rejection{Finding: cluster.Finding{Message: message}}
}
