package deschedule

import (
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/replacefirst"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

const (
	// mostRounds is how often the rules are gone through, since one move can make room for another.
	mostRounds = 4
	// cycleWork is the work limit of a cycle, in nodes looked at. The rules that object to some pod share it equally.
	cycleWork = 12_000_000
	// roundWork is the least work that must be left for another round to begin.
	roundWork = cycleWork / 8
)

// fix goes through the rules and makes moves, until none has a move left or the work is used up.
func (cy *cycle) fix(rules []*policy.Rule, work int) {
	for _, r := range rules {
		if _, known := cy.violators[r]; !known {
			cy.violators[r] = slices.Collect(r.Named)
			for _, p := range cy.violators[r] {
				cy.objections[p.Pod]++
			}
		}
	}
	for round := 0; round < mostRounds && work >= roundWork; round++ {
		before := len(cy.Moves)
		rules = slices.DeleteFunc(slices.Clone(rules), func(r *policy.Rule) bool { return len(cy.violators[r]) == 0 })
		cy.judge.Refresh()
		for i, r := range rules {
			cy.workLeft = work / (len(rules) - i)
			work -= cy.workLeft
			cy.fixRule(r)
			work += cy.workLeft // what it has not used goes to the others
		}
		if len(cy.Moves) <= before {
			break
		}
	}
}

func (cy *cycle) fixRule(r *policy.Rule) {
	for _, pods := range cy.cases(r) {
		switch {
		case r.Aim == policy.Pack:
			cy.emptyNode(r, pods)
		case r.Needless != nil:
			cy.relieveNode(r, pods)
		default:
			cy.fixCase(r, pods)
		}
	}
}

// cases returns the pods that still violate a rule, sorted into cases as by policy.Rule.Cases.
func (cy *cycle) cases(r *policy.Rule) [][]policy.Placed {
	fixed := func(p policy.Placed) bool { return cy.moved[p.Pod] || r.Gravity(p) == 0 }
	cy.violators[r] = slices.DeleteFunc(cy.violators[r], fixed)
	return r.Cases(cy.violators[r], func(p policy.Placed) int { return cy.objections[p.Pod] })
}

// fixCase moves the pods with the worst violation first. Take zones with 4, 2 and 0 pods and a maxSkew of 1: two moves
// from the first zone fix it, while starting with the second takes three.
func (cy *cycle) fixCase(r *policy.Rule, pods []policy.Placed) {
	rejected := map[podKind]*rejection{}
	for level := math.MaxInt; level > 0; {
		next := 0
		pods = slices.DeleteFunc(pods, func(p policy.Placed) bool {
			if gravity := r.Gravity(p); gravity < level {
				next = max(next, gravity)
				return false
			}
			why := cy.forbidden(r, p)
			if why == nil {
				why = cy.tryUnlessRejected(r, p, rejected)
			}
			cy.record(r, p, why)
			return true
		})
		level = next
	}
}

// podKind is equal for equivalent pods on the same node.
type podKind struct {
	equivalence plan.Equivalence
	node        fit.NodeID
}

// tryUnlessRejected tries a move, with the fallback, unless a pod of the same kind has been rejected already.
func (cy *cycle) tryUnlessRejected(r *policy.Rule, p policy.Placed, rejected map[podKind]*rejection) *rejection {
	kind := podKind{plan.EquivalenceOf(p.Pod), p.At}
	if why := rejected[kind]; why != nil {
		return why
	}
	why := cy.try(r, p)
	if why != nil && why.badDestination && cy.fallback != nil {
		why = cy.fallback(r, p, *why)
	}
	// Equivalent pods differ in their measured usage, and a message that names this pod does not hold for the next.
	if why != nil && !r.Measured && !why.IsAboutPod(p.Pod.Key) {
		rejected[kind] = why
	}
	return why
}

// try makes a move in the simulation if it helps, and otherwise says why not.
func (cy *cycle) try(r *policy.Rule, p policy.Placed) *rejection {
	if cy.workLeft <= 0 && (!p.Pod.Finished() || r.Evictor.NodeFit) {
		return &rejection{Finding: outOfWork()}
	}
	move := plan.Move{
		Pod: p.Pod, From: p.Pod.Node, Reason: r.Name, Profile: r.Profile, Message: r.Describe(p), Rule: r.ID,
		Surge: replacefirst.Surge(cy.state, p.Pod),
	}
	likely, avoid, why := cy.simulateSteered(r, p)
	if why != nil {
		return why
	}
	if len(avoid) > 0 {
		move.Avoid = cy.sim.NodeNames(avoid)
	}
	if len(likely) > 0 {
		move.To = cy.sim.Node(likely[0]).Name
	}
	cy.Moves = append(cy.Moves, move)
	cy.moved[p.Pod] = true
	cy.quota.count(r, p.Pod, 1)
	return nil
}

// tryWith tries a move with one more node to choose from. If the move is made, later moves may use that node too.
func (cy *cycle) tryWith(r *policy.Rule, p policy.Placed, id fit.NodeID) bool {
	cy.among.Add(id)
	cy.judge.Targets.Add(id)
	if cy.try(r, p) == nil {
		return true
	}
	cy.among.Delete(id)
	cy.judge.Targets.Delete(id)
	return false
}

// record keeps a rejection, if there is one. Reaching the work limit does not replace a reason from an earlier round.
func (cy *cycle) record(r *policy.Rule, p policy.Placed, why *rejection) {
	key := violator{r, p.Pod}
	if _, known := cy.rejections[key]; why != nil && (!known || why.Reason != plan.ReasonDeferred) {
		cy.rejections[key] = *why
	}
}

func outOfWork() cluster.Finding {
	return cluster.Findingf(plan.ReasonDeferred, "the cycle had no time left to look for a destination")
}
