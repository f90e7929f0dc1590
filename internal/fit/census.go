package fit

import "github.com/bellows-autoscaler/bellows/internal/cluster"

// class is what the Engine has worked out about a cluster.Class.
type class struct {
	*cluster.Class

	// Where its pods are: the Snapshot's, as a chain through census.spots, then the what-ifs in force.
	last  int32
	moves []spot
	pods  int32 // how many that makes

	pickers       []*selector
	selectorsSeen int
	carries       []carried

	rules *rules // nil until a pod of the class is judged
}

// spot is a pod's arrival on a node, or its departure.
type spot struct {
	node        int32
	before      int32 // in census.spots; 0 ends the chain
	delta       int8
	terminating bool
}

func spotOf(id NodeID, p *cluster.Pod, delta int32) spot {
	return spot{node: int32(id), delta: int8(delta), terminating: p.Terminating()}
}

func (c *class) note(id NodeID, p *cluster.Pod, delta int32) {
	c.moves = append(c.moves, spotOf(id, p, delta))
}

func (c *class) forget() { c.moves = c.moves[:len(c.moves)-1] }

// census finds the pods of a class, and the classes with a label, without a walk over the cluster.
type census struct {
	classes map[*cluster.Class]*class
	all     []*class
	taken   bool // the Snapshot's pods are in spots. No tally exists until then
	spots   []spot

	searches int
	byAnchor map[anchor][]*class // of all[:indexed]
	indexed  int
}

func (e *Engine) class(of *cluster.Class) *class {
	c := e.census.classes[of]
	if c == nil {
		c = &class{Class: of}
		e.census.classes[of] = c
		e.census.all = append(e.census.all, c)
		if of.Affinity != nil {
			e.registerTerms(c)
		}
	}
	return c
}

func (e *Engine) takeCensus() {
	x := &e.census
	if x.taken {
		return
	}
	x.taken = true
	total := 1
	for _, n := range e.snap.Nodes {
		total += len(n.Pods)
	}
	x.spots = make([]spot, 1, total)
	for id, n := range e.snap.Nodes {
		for _, p := range n.Pods {
			c, s := e.class(p.Class), spotOf(NodeID(id), p, +1)
			s.before, c.last = c.last, int32(len(x.spots))
			x.spots = append(x.spots, s)
			c.pods++
		}
	}
}

// enter adds the pods of a class to a new tally, each with the given weight.
func (e *Engine) enter(t *tally, c *class, weight int32) {
	for i := c.last; i != 0; i = e.census.spots[i].before {
		t.add(e.census.spots[i], weight)
	}
	for _, s := range c.moves {
		t.add(s, weight)
	}
}

// searchesBeforeIndex is about how many walks over all classes cost as much as indexing them.
const searchesBeforeIndex = 16

// picked returns the classes that a selector picks.
func (e *Engine) picked(s *selector) (found []*class) {
	e.takeCensus()
	x := &e.census
	search := func(list []*class) {
		for _, c := range list {
			if e.picks(s, c.Class) {
				found = append(found, c)
			}
		}
	}
	if x.searches++; x.searches <= searchesBeforeIndex {
		search(x.all)
		return found
	}
	if x.byAnchor == nil {
		x.byAnchor = map[anchor][]*class{}
	}
	for ; x.indexed < len(x.all); x.indexed++ {
		for a := range anchors(x.all[x.indexed].Class) {
			x.byAnchor[a] = append(x.byAnchor[a], x.all[x.indexed])
		}
	}
	for _, a := range s.anchors(func(a anchor) int { return len(x.byAnchor[a]) }) {
		search(x.byAnchor[a])
	}
	return found
}

// count passes a pod's arrival or departure to every tally that it bears on.
func (e *Engine) count(c *class, s spot) {
	if !e.census.taken {
		return
	}
	for _, picker := range e.pickers(c) {
		for _, t := range picker.tallies {
			t.add(s, 1)
		}
	}
	for _, k := range c.carries {
		if k.term.tally != nil {
			k.term.tally.add(s, k.weight)
		}
	}
}
