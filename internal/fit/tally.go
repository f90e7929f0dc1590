package fit

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// domain numbers one value of a topology key.
type domain int32

const noDomain domain = -1

// eachNode is the topology key under which every node is a domain of its own.
const eachNode = ""

// topology divides the nodes by the value of one label.
type topology struct {
	key      string
	domains  map[string]domain
	borrowed bool              // domains belongs to a Cache, and must be copied before a change
	of       []domain          // by node
	nodes    [denseDomains]Set // of the first domains
}

// few reports whether all the domains are among the first.
func (t *topology) few() bool { return t.key != eachNode && len(t.domains) <= denseDomains }

func (e *Engine) topology(key string) *topology {
	t := e.topologies[key]
	if t != nil {
		return t
	}
	if e.cache.holds(e) {
		t = e.cache.topology(key)
		for id := range e.nodes {
			if def := e.nodes[id].def; id >= len(e.snap.Nodes) || def != e.snap.Nodes[id] {
				t.locate(NodeID(id), def)
			}
		}
	} else {
		t = newTopology(key, e.nodes)
	}
	e.topologies[key] = t
	return t
}

func newTopology(key string, nodes []node) *topology {
	t := &topology{key: key, domains: map[string]domain{}, of: make([]domain, 0, cap(nodes))}
	if key == corev1.LabelHostname {
		t.domains = make(map[string]domain, len(nodes))
	}
	for id := range nodes {
		t.locate(NodeID(id), nodes[id].def)
	}
	return t
}

func (t *topology) locate(id NodeID, n *cluster.Node) {
	d := noDomain
	if t.key == eachNode {
		d = domain(id)
	} else if value, ok := n.Labels[t.key]; ok {
		d, ok = t.domains[value]
		if !ok {
			if t.borrowed {
				t.domains, t.borrowed = maps.Clone(t.domains), false
			}
			d = domain(len(t.domains))
			t.domains[value] = d
		}
	}
	if int(id) == len(t.of) {
		t.of = append(t.of, noDomain)
	}
	if old := t.of[id]; old != noDomain && old < denseDomains {
		t.nodes[old].Delete(id)
	}
	if d != noDomain && d < denseDomains {
		t.nodes[d].Add(id)
	}
	t.of[id] = d
}

// scopeKey says which nodes are eligible for a spread constraint.
type scopeKey struct {
	topology            *topology
	selected, tolerated *sieve
	labels              string // the keys that a node must have, joined by commas
}

// scope is the eligible nodes of a spread constraint, and their domains.
type scope struct {
	scopeKey
	needs   []*topology
	members Set
	sizes   []int32 // members by domain
	domains int     // those with a member
}

func (e *Engine) scope(key scopeKey) *scope {
	s := e.scopes[key]
	if s == nil {
		s = &scope{scopeKey: key, needs: []*topology{key.topology}}
		for label := range strings.FieldsFuncSeq(key.labels, func(r rune) bool { return r == ',' }) {
			s.needs = append(s.needs, e.topology(label))
		}
		for id := range e.live.All {
			s.join(id)
		}
		e.scopes[key] = s
		e.taintsScope = e.taintsScope || key.tolerated != nil
	}
	return s
}

func hasKeys(needs []*topology, id NodeID) bool {
	return !slices.ContainsFunc(needs, func(t *topology) bool { return t.of[id] == noDomain })
}

func (s *scope) join(id NodeID) {
	if !hasKeys(s.needs, id) || !s.selected.has(id) || !s.tolerated.has(id) {
		return
	}
	d := s.topology.of[id]
	s.members.Add(id)
	s.sizes = grown(s.sizes, int(d))
	s.sizes[d]++
	if s.sizes[d] == 1 {
		s.domains++
	}
}

func (s *scope) leave(id NodeID) {
	if !s.members.Has(id) {
		return
	}
	d := s.topology.of[id]
	s.members.Delete(id)
	s.sizes[d]--
	if s.sizes[d] == 0 {
		s.domains--
	}
}

// grown pads a slice with zeros until it has index i.
func grown[T any](list []T, i int) []T {
	if i < len(list) {
		return list
	}
	return append(list, make([]T, i+1-len(list))...)
}

// denseDomains is how many domains a tally keeps in an array: enough for zones. Thousands of tallies by host name,
// each of a few pods, must not take room for every node.
const denseDomains = 16

// tally counts pods by domain. With a scope it counts as topology spread does: on eligible nodes only, and without
// terminating pods.
type tally struct {
	topology *topology
	scope    *scope

	dense    [denseDomains]int32
	sparse   counts
	occupied Set // the domains whose count is not zero
	total    int32

	// Only with a scope: levels[n] is how many domains count n, for n > 0. None counts between 0 and floor.
	levels []int32
	floor  int32
	filled int // the domains whose count is not zero
}

// tally returns the count of the pods that a selector picks.
func (e *Engine) tally(s *selector, by *topology, within *scope) *tally {
	for _, t := range s.tallies {
		if t.topology == by && t.scope == within {
			return t
		}
	}
	t := &tally{topology: by, scope: within, floor: 1}
	for _, c := range e.picked(s) {
		e.enter(t, c, 1)
	}
	s.tallies = append(s.tallies, t)
	return t
}

// at returns the count in a node's domain, which is zero if the node lacks the key.
func (t *tally) at(id NodeID) int32 { return t.in(t.topology.of[id]) }

// anyAt is at(id) != 0, but quicker.
func (t *tally) anyAt(id NodeID) bool {
	d := t.topology.of[id]
	return d != noDomain && t.occupied.Has(NodeID(d))
}

func (t *tally) in(d domain) int32 {
	switch {
	case d == noDomain:
		return 0
	case d < denseDomains:
		return t.dense[d]
	case t.occupied.Has(NodeID(d)):
		return t.sparse.slot(d).count
	}
	return 0
}

func (t *tally) add(s spot, weight int32) {
	d := t.topology.of[s.node]
	if d == noDomain || t.scope != nil && (s.terminating || !t.scope.members.Has(NodeID(s.node))) {
		return
	}
	var count *int32
	if d < denseDomains {
		count = &t.dense[d]
	} else {
		count = t.sparse.of(d)
	}
	before := *count
	after := before + weight*int32(s.delta)
	*count = after
	t.total += after - before
	if after == 0 {
		t.occupied.Delete(NodeID(d))
	} else {
		t.occupied.Add(NodeID(d))
	}
	if t.scope != nil {
		t.level(before, -1)
		t.level(after, +1)
	}
}

func (t *tally) level(count, delta int32) {
	if count > 0 {
		t.levels = grown(t.levels, int(count))
		t.levels[count] += delta
		t.filled += int(delta)
		t.floor = min(t.floor, count)
	}
}

// least returns the lowest count among the scope's domains, or zero if there are fewer of them than minDomains.
func (t *tally) least(minDomains int) int32 {
	if t.filled < max(t.scope.domains, minDomains, 1) {
		return 0
	}
	for t.levels[t.floor] == 0 {
		t.floor++
	}
	return t.floor
}
