package fit

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// rules is what a class asks of a node.
type rules struct {
	class   *class
	profile *profile

	wants               cluster.Resources // the requests that the profile does not ignore, other than backed ones
	backed              []backed
	roomy, open         *sieve
	enforced            *sieve // the profile's addedAffinity
	selected, tolerated *sieve
	sieves              []*sieve // those that every feasible node passes

	company *company // nil until a node gets that far
	tastes  *tastes  // nil until nodes are scored

	aversions []aversion // nil until Clashes is asked
}

func (e *Engine) rules(of *cluster.Class) *rules {
	if last := e.scratch.rules; last != nil && last.class.Class == of {
		return last
	}
	c := e.class(of)
	if e.cache != nil && (c.rules == nil || c.resumes != e.resumes) {
		e.recompile(c)
	}
	if c.rules == nil {
		r := &rules{class: c, profile: e.config.profile(c.Scheduler)}
		r.wants, r.backed = e.splitBacked(r.profile.counted(c.Requests))
		r.roomy = e.roomy(&r.wants)
		r.tolerated, r.open = e.tolerated(of)
		r.selected = e.selected(c.NodeSelector, requiredNodes(of))
		r.enforced = e.selected(nil, r.profile.addedAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
		r.sieves = slices.DeleteFunc([]*sieve{r.roomy, r.open, r.selected, r.enforced}, func(s *sieve) bool {
			return s == nil
		})
		c.rules = r
	}
	e.scratch.rules = c.rules
	return c.rules
}

// query is one pod being tried on nodes. It is good until the next what-if.
type query struct {
	*rules
	pod      *cluster.Pod
	disks    *disks        // nil without volumes
	claims   *deviceClaims // nil without devices
	rejected *Rejection    // set if no node will do
	// simple is set if the sieves and the pod's company are all that matters.
	simple bool
	among  Set // holds the nodes that are scored
}

func (e *Engine) query(p *cluster.Pod) query {
	q := query{rules: e.rules(p.Class), pod: p}
	if len(p.Disks) > 0 {
		q.disks, q.rejected = e.disks(p)
	}
	if len(p.Claims)+len(q.backed) > 0 {
		claims, rejected := e.deviceClaims(p)
		q.claims, q.rejected = claims, cmp.Or(q.rejected, rejected)
	}
	q.simple = q.disks == nil && q.claims == nil && len(p.Ports)+len(p.Features) == 0
	return q
}

// objection names the check that a node fails.
type objection uint8

const (
	none objection = iota
	rejectedEverywhere
	notOpen
	notEnforced
	notSelected
	portTaken
	noRoom
	diskTaken
	claimTaken
	noDriver
	tooManyVolumes
	unbindable
	otherZone
	skewed
	lonely
	crowded
	repelled
	devicesElsewhere
	noDevices
	featureLacking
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

// MayFit reports whether a node of the set has room for a pod of the class, and the labels that it asks for. If none
// has, no change of taints and no further pod can make it fit there.
func (e *Engine) MayFit(c *cluster.Class, among Set) bool {
	for i := range min(len(among), len(e.live)) {
		if r := e.rules(c); among[i]&e.live[i] != 0 && among[i]&e.live[i]&r.roomy.word(i)&r.selected.word(i) != 0 {
			return true
		}
	}
	return false
}

// candidates returns one word of the nodes that pass every sieve, and every spread over a few domains, such as zones.
func (e *Engine) candidates(q *query, among Set, i int) uint64 {
	word := among[i] & e.live[i]
	for _, s := range q.sieves {
		if word == 0 {
			break
		}
		word &= s.word(i)
	}
	if word == 0 || q.rejected != nil {
		return 0
	}
	spreads := e.company(q.rules).spreads
	for k := range spreads {
		if s := &spreads[k]; s.topology.few() {
			word &= s.word(i)
		}
	}
	return word
}

// unconditional reports whether every candidate is known to fit.
func (e *Engine) unconditional(q *query) bool {
	k := e.company(q.rules)
	for i := range k.spreads {
		if !k.spreads[i].topology.few() {
			return false
		}
	}
	return q.simple && len(e.nominees) == 0 && k.indifferent()
}

// accepts is Fits for a candidate.
func (e *Engine) accepts(q *query, id NodeID) bool {
	if !q.simple || len(e.nominees) > 0 && len(e.nominees[id]) > 0 {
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
			if p.Priority < q.class.Priority || samePod(p, q.pod) {
				continue
			}
			e.put(p, id)
			if p.Namespace == q.class.Namespace {
				e.countNominee(q.company, p, id)
			}
		}
		o := e.objection(q, id, indifferent)
		e.explain(q, id, o, why)
		e.Undo(mark)
		if o != none {
			return o
		}
	}
	o := e.objection(q, id, false)
	e.explain(q, id, o, why)
	return o
}

// objection runs the filters in the scheduler's order. If indifferent is set, other pods' anti-affinity is passed over.
func (e *Engine) objection(q *query, id NodeID, indifferent bool) objection {
	n := &e.nodes[id]
	switch {
	case q.rejected != nil:
		return rejectedEverywhere
	case !q.open.has(id):
		return notOpen
	case !q.enforced.has(id):
		return notEnforced
	case !q.selected.has(id):
		return notSelected
	}
	if holder, _ := portClash(q.class.Ports, n); holder != nil {
		return portTaken
	}
	if !hasRoom(n, q.wantsOf(n)) {
		return noRoom
	}
	o := none
	if q.disks != nil {
		o = e.diskObjection(q, id)
	}
	if o == none {
		o = e.companyObjection(q, id)
	}
	if o == repelled && indifferent {
		o = none
	}
	if o == none && q.claims != nil {
		o = e.deviceObjection(q, id)
	}
	if o == none && e.enabled(declaredFeatures) && undeclared(q.class.Class, n.def) != "" {
		o = featureLacking
	}
	return o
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
