package fit

import (
	"math/bits"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// rules is what a class asks of a node.
type rules struct {
	*class
	profile *profile

	wants               cluster.Resources // the requests that the profile does not ignore
	roomy, open         *sieve
	enforced            *sieve // the profile's addedAffinity
	selected, tolerated *sieve

	company *company // nil until a node gets that far
	tastes  *tastes  // nil until nodes are scored
}

func (e *Engine) rules(of *cluster.Class) *rules {
	c := e.class(of)
	if c.rules == nil {
		r := &rules{class: c, profile: e.config.profile(c.Scheduler)}
		r.wants = r.profile.counted(c.Requests)
		r.roomy = e.roomy(&r.wants)
		r.tolerated, r.open = e.tolerated(of)
		r.selected = e.selected(c.NodeSelector, requiredNodes(of))
		r.enforced = e.selected(nil, r.profile.addedAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
		c.rules = r
	}
	return c.rules
}

// query is one pod being tried on nodes. It is good until the next what-if.
type query struct {
	*rules
	pod *cluster.Pod
}

func (e *Engine) query(p *cluster.Pod) query { return query{rules: e.rules(p.Class), pod: p} }

// objection names the check that a node fails.
type objection uint8

const (
	none objection = iota
	notOpen
	notEnforced
	notSelected
	portTaken
	noRoom
	skewed
	lonely
	crowded
	repelled
)

// Fits reports whether every filter passes.
func (e *Engine) Fits(p *cluster.Pod, id NodeID) bool {
	if !e.live.Has(id) {
		return false
	}
	q := e.query(p)
	return hasRoom(&e.nodes[id], &q.wants) && e.judge(&q, id, nil) == none
}

// First returns the feasible node with the lowest ID in the set.
func (e *Engine) First(p *cluster.Pod, among Set) (NodeID, bool) {
	q := e.query(p)
	for i := range min(len(among), len(e.live)) {
		for word := e.candidates(&q, among, i); word != 0; word &= word - 1 {
			if id := NodeID(i<<6 + bits.TrailingZeros64(word)); e.accepts(&q, id) {
				return id, true
			}
		}
	}
	return 0, false
}

// candidates returns one word of the nodes that pass every sieve.
func (e *Engine) candidates(q *query, among Set, i int) uint64 {
	word := among[i] & e.live[i]
	for _, s := range [...]*sieve{q.roomy, q.open, q.selected, q.enforced} {
		if word == 0 {
			break
		}
		word &= s.word(i)
	}
	return word
}

// accepts is Fits for a candidate.
func (e *Engine) accepts(q *query, id NodeID) bool {
	if len(q.Ports) > 0 || len(e.nominees) > 0 && len(e.nominees[id]) > 0 {
		return e.judge(q, id, nil) == none
	}
	return e.companyObjection(q, id) == none
}

// judge runs the filters as the scheduler does: first with the pods that are nominated to the node and rank no lower,
// then without. If why is not nil, it is filled in for an objection.
func (e *Engine) judge(q *query, id NodeID, why *Rejection) objection {
	if nominees := e.nominees[id]; len(nominees) > 0 {
		// The scheduler drops the affinity filter before it looks at nominated pods, if nothing else needs it.
		indifferent := e.company(q.rules).indifferent()
		mark := e.Mark()
		for _, p := range nominees {
			if p.Priority >= q.Priority && !samePod(p, q.pod) {
				e.put(p, id)
			}
		}
		o := e.objection(q, id)
		if o == repelled && indifferent {
			o = none
		}
		e.explain(q, id, o, why)
		e.Undo(mark)
		if o != none {
			return o
		}
	}
	o := e.objection(q, id)
	e.explain(q, id, o, why)
	return o
}

// objection runs the filters in the scheduler's order.
func (e *Engine) objection(q *query, id NodeID) objection {
	n := &e.nodes[id]
	switch {
	case !q.open.has(id):
		return notOpen
	case !q.enforced.has(id):
		return notEnforced
	case !q.selected.has(id):
		return notSelected
	}
	if holder, _ := portClash(q.Ports, n); holder != nil {
		return portTaken
	}
	if !hasRoom(n, &q.wants) {
		return noRoom
	}
	return e.companyObjection(q, id)
}

func (e *Engine) companyObjection(q *query, id NodeID) objection {
	k := q.company
	if k == nil || k.termsSeen != e.selectors.terms {
		k = e.company(q.rules)
	}
	for i := range k.spreads {
		if !k.spreads[i].allows(id) {
			return skewed
		}
	}
	if len(k.near) > 0 && k.lonely(id) != nil {
		return lonely
	}
	for _, a := range k.avoids {
		if a.anyAt(id) {
			return crowded
		}
	}
	for _, t := range k.repelled {
		if t.tally.anyAt(id) {
			return repelled
		}
	}
	return none
}

// Unmodelled says why the engine cannot judge a pod, such as claims that we may not read or a gang. Nil means it can.
func (e *Engine) Unmodelled(p *cluster.Pod) *cluster.Finding {
	if len(p.Disks)+len(p.Claims) == 0 {
		return nil
	}
	return &cluster.Finding{Reason: "NotModelled", Message: "it has volume or device claims"}
}
