// Package match finds the machine of each node. A wrong match deletes the wrong machine, so any doubt leaves the node
// without one. Start at [Matcher].
package match

import (
	"iter"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster/providerid"
)

// Machine is what a provider says of a machine's identity. The fields are those of a cluster.Instance.
type Machine struct {
	ID, ProviderID, NodeName, Hostname string
	Addresses                          []string
	UniqueHostname                     bool
}

// Node is what a node says of its own. Machine is the ID in its annotation.
type Node struct {
	Name, ProviderID, Machine string
	Addresses                 []string
}

// Outcome is how a node's search ended.
type Outcome int

// The outcomes.
const (
	None      Outcome = iota // no machine is like it
	Matched                  // it is the one machine
	Contested                // another node matches its machine too
	Ambiguous                // it matches more than one
	Resembles                // it shares only a name, an address or the end of an ID with machines that have no node
)

// Verdict is the result for one node. Machines are given by their positions.
type Verdict struct {
	Outcome  Outcome
	Machine  int    // if Matched
	Suspects []int  // otherwise, those that it may be
	Rival    string // the other node, if Contested
}

// Matcher matches nodes to machines. It keeps its indexes from call to call, so a call does little for the nodes and
// machines that are as they were. The zero value is ready.
type Matcher struct {
	machines machines
	nodes    []*node
	tails    map[string]int // how many nodes have each; nil until a call needs it
}

type node struct {
	Node

	id     providerid.ID
	named  []*machine // the cache of Matcher.named
	stale  bool       // named has yet to be worked out
	unlike bool       // no machine is like it in any way
	// candidates are named or, failing that, the machine that byLastSegment finds.
	candidates []*machine
}

// Match gives each node its Verdict, with its position. No slice of a Node or a Machine may change later.
func (x *Matcher) Match(machines iter.Seq[Machine]) iter.Seq2[int, Verdict] {
	added := x.machines.replace(machines)
	for _, n := range x.nodes {
		// The loss of other machines leaves a node with the one or none that it had.
		if n.stale || added || len(n.named) > 1 || len(n.named) == 1 && !x.machines.has(n.named[0]) {
			n.named, n.stale = x.named(n), false
			n.unlike = len(n.named) == 0 && len(x.like(n)) == 0
		}
		if n.candidates = n.named; len(n.named) == 1 {
			n.named[0].claims = append(n.named[0].claims, n)
		}
	}
	for _, n := range x.nodes {
		if len(n.candidates) == 0 && !n.unlike {
			n.candidates = x.byLastSegment(n)
		}
	}
	return func(yield func(int, Verdict) bool) {
		for i, n := range x.nodes {
			if !yield(i, x.verdict(n)) {
				return
			}
		}
	}
}

// SetNodes replaces the nodes. They should be in the order of their names.
func (x *Matcher) SetNodes(nodes iter.Seq[Node]) {
	old := x.nodes
	x.nodes, x.tails = make([]*node, 0, len(old)), nil
	for n := range nodes {
		for len(old) > 0 && old[0].Name != n.Name && old[0].Name < n.Name {
			old = old[1:]
		}
		if len(old) > 0 && old[0].Equal(n) {
			x.nodes, old = append(x.nodes, old[0]), old[1:]
		} else {
			x.nodes = append(x.nodes, &node{Node: n, id: providerid.Parse(n.ProviderID), stale: true})
		}
	}
}

// Equal reports whether two nodes would be matched alike.
func (n Node) Equal(o Node) bool {
	return n.Name == o.Name && n.ProviderID == o.ProviderID && n.Machine == o.Machine &&
		slices.Equal(n.Addresses, o.Addresses)
}

// named returns the machines that the node's provider ID, its name and its annotation all point to or, if these
// contradict each other, every machine that any of them points to.
func (x *Matcher) named(n *node) []*machine {
	// Names are reused, so a machine's word alone does not outweigh a provider ID that differs from its own.
	byName := slices.DeleteFunc(slices.Clone(x.machines.find(byNodeName, n.Name)), func(m *machine) bool {
		return m.ID != n.Machine && m.ProviderID != n.ProviderID && m.id.Contradicts(n.id)
	})
	clues := [][]*machine{x.machines.find(byProviderID, n.ProviderID), byName, x.machines.find(byID, n.Machine)}
	clues = slices.DeleteFunc(clues, func(c []*machine) bool { return len(c) == 0 })
	if len(clues) == 0 {
		return nil
	}
	agreed := slices.DeleteFunc(slices.Clone(clues[0]), func(m *machine) bool {
		return slices.ContainsFunc(clues[1:], func(c []*machine) bool { return !slices.Contains(c, m) })
	})
	if len(agreed) == 0 {
		return distinct(slices.Concat(clues...))
	}
	return agreed
}

// byLastSegment matches provider IDs that are spelt differently, where nothing else could be meant.
func (x *Matcher) byLastSegment(n *node) []*machine {
	found := x.machines.find(byTail, n.id.Tail())
	if len(found) != 1 {
		return nil
	}
	m := found[0]
	if len(m.claims) > 0 || m.NodeName != "" && m.NodeName != n.Name || n.id.Contradicts(m.id) || x.sharesTail(n) {
		return nil
	}
	m.claims = append(m.claims, n)
	return found
}

func (x *Matcher) sharesTail(n *node) bool {
	if x.tails == nil {
		x.tails = make(map[string]int, len(x.nodes))
		for _, other := range x.nodes {
			x.tails[other.id.Tail()]++
		}
	}
	return x.tails[n.id.Tail()] > 1
}

func (x *Matcher) verdict(n *node) Verdict {
	if n.unlike {
		return Verdict{Outcome: None}
	}
	if len(n.candidates) > 1 {
		return Verdict{Outcome: Ambiguous, Suspects: positions(n.candidates)}
	}
	if len(n.candidates) == 0 {
		if free := slices.DeleteFunc(x.like(n), func(m *machine) bool { return len(m.claims) > 0 }); len(free) > 0 {
			return Verdict{Outcome: Resembles, Suspects: positions(distinct(free))}
		}
		return Verdict{Outcome: None}
	}
	m := n.candidates[0]
	if m.belongsTo(n) {
		return Verdict{Outcome: Matched, Machine: m.position}
	}
	rival := m.claims[slices.IndexFunc(m.claims, func(o *node) bool { return o != n })]
	return Verdict{Outcome: Contested, Suspects: positions(n.candidates), Rival: rival.Name}
}

// belongsTo reports whether a node's claim is the only one, or the only one with the machine's very provider ID.
func (m *machine) belongsTo(n *node) bool {
	exact := func(n *node) bool { return n.ProviderID != "" && n.ProviderID == m.ProviderID }
	return len(m.claims) == 1 || exact(n) && !slices.ContainsFunc(m.claims, func(o *node) bool {
		return o != n && exact(o)
	})
}

// like returns the machines that share a name, an address or the end of an ID with a node, some more than once.
func (x *Matcher) like(n *node) []*machine {
	found := slices.Concat(x.machines.find(byNodeName, n.Name), x.machines.find(byHost, providerid.ShortHost(n.Name)),
		x.machines.find(byTail, n.id.Tail()))
	for _, a := range n.Addresses {
		found = append(found, x.machines.find(byAddress, a)...)
	}
	return found
}

// distinct drops repeats and keeps the order.
func distinct(machines []*machine) []*machine {
	seen := map[*machine]bool{}
	return slices.DeleteFunc(machines, func(m *machine) bool {
		repeated := seen[m]
		seen[m] = true
		return repeated
	})
}

func positions(machines []*machine) []int {
	all := make([]int, len(machines))
	for i, m := range machines {
		all[i] = m.position
	}
	return all
}
