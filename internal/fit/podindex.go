package fit

import (
	"cmp"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// class is what the Engine has worked out about a cluster.Class.
type class struct {
	*cluster.Class

	// Where its pods are: the Snapshot's, as a chain through podIndex.spots, then the what-ifs in force.
	last   int32
	moves  []spot
	pods   int32 // how many that makes
	survey int   // the one that found the Snapshot's, or 0

	pickers       []*selector
	selectorsSeen int
	carries       []carried
	minded        bool // the pods whose terms may pick it are in the pod index

	rules *rules // nil until a pod of the class is judged
	// ownerSelector is its controller's, as of so many resumes of the Engine.
	ownerSelector labels.Selector
	resumes       int
}

// spot is a pod's arrival on a node, or its departure.
type spot struct {
	node        int32
	before      int32 // in podIndex.spots; 0 ends the chain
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

// podIndex finds the pods of a class, and the classes with a label, without a walk over the cluster. It covers the
// Snapshot's classes as they are needed. Before a tally is made, every class that may count in it is surveyed, so the
// classes that are surveyed later change no tally.
type podIndex struct {
	classes  map[*cluster.Class]*class
	all      []*class
	spots    []spot
	surveys  int
	looks    int // at sketches and pods, in all surveys
	complete bool
	masks    [][]uint64 // of each pod, by node; nil until a survey looks at the node's pods

	searches int
	byAnchor map[anchor][]*class // of all[:indexed]
	indexed  int
}

func (e *Engine) class(of *cluster.Class) *class {
	c := e.podIndex.classes[of]
	if c == nil {
		c = &class{Class: of}
		e.podIndex.classes[of] = c
		e.podIndex.all = append(e.podIndex.all, c)
		if of.Affinity != nil {
			e.registerTerms(c)
		}
	}
	return c
}

// looksForAll is about how many looks at a sketch or a pod's traits cost as much as indexing one node's pods.
const looksForAll = 500

// survey adds to the pod index the classes that have a trait from each list. Once that has cost as much as adding all
// would, it adds all. The lists are made only if needed.
func (e *Engine) survey(traits func() [][]cluster.Trait) {
	x := &e.podIndex
	if x.complete {
		return
	}
	var lists [][]cluster.Trait
	if x.looks < looksForAll*len(e.snap.Nodes) {
		lists = traits()
	}
	x.surveys++
	x.complete = len(lists) == 0
	x.spots = grown(x.spots, 0)
	if !x.complete && e.cache.holds(e) {
		e.cache.survey(e, lists)
		return
	}
	x.looks += len(e.snap.Nodes)
	wanted := uint64(math.MaxUint64)
	if !x.complete {
		wanted = maskOf(lists[0])
	}
	for i, n := range e.snap.Nodes {
		sketch := e.snap.Sketch(i)
		if sketch != nil && !mayHold(sketch, lists) {
			continue
		}
		x.looks += len(n.Pods)
		masks := e.masks(i)
		for k, p := range n.Pods {
			if masks != nil && masks[k]&wanted == 0 || !mayHave(p.Class, lists) {
				continue
			}
			if c := e.class(p.Class); c.survey == 0 || c.survey == x.surveys {
				x.add(c, spotOf(NodeID(i), p, +1))
			}
		}
	}
}

// add notes one of the Snapshot's pods, which the survey under way has found.
func (x *podIndex) add(c *class, s spot) {
	s.before, c.last = c.last, int32(len(x.spots))
	x.spots = append(x.spots, s)
	c.survey = x.surveys
	c.pods++
}

// maskOf sets one bit for each trait. Lists whose masks share no bit share no trait.
func maskOf(traits []cluster.Trait) (mask uint64) {
	for _, t := range traits {
		mask |= 1 << (t >> 26)
	}
	return mask
}

// masksAfter is how many surveys an Engine makes before it is likely to come back to the same nodes.
const masksAfter = 4

// masks returns the mask of each of a node's pods, or nil if that would not pay. They lie side by side in memory, so a
// survey can pass over most pods without fetching them.
func (e *Engine) masks(node int) []uint64 {
	x := &e.podIndex
	if x.complete || x.surveys <= masksAfter {
		return nil
	}
	x.masks = grown(x.masks, len(e.snap.Nodes)-1)
	if x.masks[node] == nil {
		pods := e.snap.Nodes[node].Pods
		x.masks[node] = make([]uint64, len(pods))
		for k, p := range pods {
			x.masks[node][k] = cmp.Or(maskOf(p.Traits), math.MaxUint64) // traits that are not worked out may be any
		}
	}
	return x.masks[node]
}

// mayHold reports whether a node may have a pod with a trait from each list.
func mayHold(sketch *cluster.Sketch, lists [][]cluster.Trait) bool {
	for _, list := range lists {
		if !sketch.MayHave(list) {
			return false
		}
	}
	return true
}

// mayHave reports whether a class has a trait from each list, or has not had its traits worked out.
func mayHave(c *cluster.Class, lists [][]cluster.Trait) bool {
	for _, list := range lists {
		if !hasAny(c.Traits, list) {
			return len(c.Traits) == 0
		}
	}
	return true
}

func hasAny(traits, wanted []cluster.Trait) bool {
	for _, t := range wanted {
		if slices.Contains(traits, t) {
			return true
		}
	}
	return false
}

// traits lists what a pod must have for the selector to pick it: one trait from each list.
func (s *selector) traits() (lists [][]cluster.Trait) {
	for _, cl := range s.clauses {
		var namespaces []cluster.Trait
		for _, name := range cl.namespaces {
			namespaces = append(namespaces, cluster.InNamespace(name))
		}
		for _, r := range cl.labels {
			var values []cluster.Trait
			for _, value := range r.Values {
				values = append(values, cluster.Labelled(r.Key, value))
			}
			if r.Operator == metav1.LabelSelectorOpIn {
				lists = append(lists, values)
			}
		}
		if !cl.wide { // last, since it rules out the fewest pods
			lists = append(lists, namespaces)
		}
	}
	return lists
}

// minders lists the traits of the pods whose terms may pick the class.
func (c *class) minders() [][]cluster.Trait {
	list := []cluster.Trait{cluster.Minding("", "")}
	for key, value := range c.Labels {
		list = append(list, cluster.Minding(key, value))
	}
	return [][]cluster.Trait{list}
}

// enter adds the pods of a class to a new tally, each with the given weight.
func (e *Engine) enter(t *tally, c *class, weight int32) {
	for i := c.last; i != 0; i = e.podIndex.spots[i].before {
		t.add(e.podIndex.spots[i], weight)
	}
	for _, s := range c.moves {
		t.add(s, weight)
	}
}

// walksBeforeAnchors is about how many walks over all classes cost as much as indexing them by their anchors.
const walksBeforeAnchors = 64

// picked returns the classes that a selector picks.
func (e *Engine) picked(s *selector) (found []*class) {
	e.survey(s.traits)
	x := &e.podIndex
	search := func(list []*class) {
		for _, c := range list {
			if e.picks(s, c.Class) {
				found = append(found, c)
			}
		}
	}
	x.searches++
	if x.searches <= walksBeforeAnchors {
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
	if e.podIndex.surveys == 0 {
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
