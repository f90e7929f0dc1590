package match

import (
	"iter"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster/providerid"
)

// machine is a Machine with its place in the list and the nodes that claim it.
type machine struct {
	Machine

	id       providerid.ID
	position int
	listed   int // the last list that had it
	claims   []*node
}

// clue is a way to find a machine.
type clue int

const (
	byProviderID clue = iota
	byNodeName
	byID
	byTail
	byHost
	byAddress
)

type key struct {
	clue  clue
	value string
}

// machines is the latest list of machines, indexed by every clue.
type machines struct {
	all   []*machine
	lists int // how many there have been
	index map[key][]*machine
}

// replace takes another list, and reports whether it has a machine that the last one lacked.
func (x *machines) replace(list iter.Seq[Machine]) (added bool) {
	old, next := x.all, 0
	x.all = make([]*machine, 0, len(old))
	x.lists++
	for said := range list {
		unchanged := func(m *machine) bool { return !x.has(m) && m.equal(&said) }
		var m *machine
		if next < len(old) && unchanged(old[next]) {
			m, next = old[next], next+1
		} else if namesakes := x.index[key{byID, said.ID}]; slices.ContainsFunc(namesakes, unchanged) {
			m = namesakes[slices.IndexFunc(namesakes, unchanged)]
			next = m.position + 1
		} else {
			m, added = x.add(said), true
		}
		m.position, m.listed, m.claims = len(x.all), x.lists, m.claims[:0]
		x.all = append(x.all, m)
	}
	for _, m := range old {
		if !x.has(m) {
			x.remove(m)
		}
	}
	return added
}

func (x *machines) has(m *machine) bool { return m.listed == x.lists }

func (m *Machine) equal(o *Machine) bool {
	return m.ID == o.ID && m.ProviderID == o.ProviderID && m.NodeName == o.NodeName && m.Hostname == o.Hostname &&
		m.UniqueHostname == o.UniqueHostname && slices.Equal(m.Addresses, o.Addresses)
}

// keys lists what a machine is found by. An empty value finds none.
func (m *machine) keys() []key {
	keys := []key{
		{byProviderID, m.ProviderID}, {byNodeName, m.NodeName}, {byID, m.ID}, {byTail, m.id.Tail()},
		{byHost, providerid.ShortHost(m.Hostname)},
	}
	if m.UniqueHostname {
		keys = append(keys, key{byNodeName, strings.ToLower(m.Hostname)})
	}
	for _, a := range m.Addresses {
		keys = append(keys, key{byAddress, a})
	}
	return slices.DeleteFunc(keys, func(k key) bool { return k.value == "" })
}

func (x *machines) add(said Machine) *machine {
	if x.index == nil {
		x.index = map[key][]*machine{}
	}
	m := &machine{Machine: said, id: providerid.Parse(said.ProviderID)}
	for _, k := range m.keys() {
		if known := x.index[k]; len(known) == 0 || known[len(known)-1] != m {
			x.index[k] = append(known, m)
		}
	}
	return m
}

func (x *machines) remove(m *machine) {
	for _, k := range m.keys() {
		x.index[k] = slices.DeleteFunc(x.index[k], func(o *machine) bool { return o == m })
		if len(x.index[k]) == 0 {
			delete(x.index, k)
		}
	}
}

// find returns machines in the order of the list. The result is good until the next list.
func (x *machines) find(by clue, value string) []*machine {
	found := x.index[key{by, value}]
	slices.SortFunc(found, func(a, b *machine) int { return a.position - b.position })
	return found
}
