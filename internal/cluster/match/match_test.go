package match

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The rules themselves are tested through the Store, in package cluster.

// draw gives identities from so few values that they often collide.
type draw struct{ *rand.Rand }

func (d draw) maybe(prefixes ...string) string {
	if d.IntN(3) == 0 {
		return ""
	}
	return prefixes[d.IntN(len(prefixes))] + string(rune('a'+d.IntN(8)))
}

func (d draw) providerID() string { return d.maybe("x://", "x://", "x://zone/", "y://") }

func (d draw) machine() Machine {
	return Machine{
		ID: d.maybe("m"), ProviderID: d.providerID(), NodeName: d.maybe("n"), Hostname: d.maybe("n", "N"),
		Addresses: []string{d.maybe("ip")}, UniqueHostname: d.IntN(4) == 0,
	}
}

func (d draw) node() Node {
	return Node{Name: d.maybe("n"), ProviderID: d.providerID(), Machine: d.maybe("m"), Addresses: []string{d.maybe("ip")}}
}

// change adds, removes, moves or alters one item, or none. To alter is to mix in a part of a new item.
func change[T any](d draw, list []T, fresh T, mix func(*T, T)) []T {
	if len(list) < 2 {
		return append(list, fresh)
	}
	i, k := d.IntN(len(list)), d.IntN(len(list))
	switch d.IntN(6) {
	case 0:
		return slices.Insert(list, i, fresh)
	case 1:
		return slices.Delete(list, i, i+1)
	case 2:
		list[i], list[k] = list[k], list[i]
	case 3:
		mix(&list[i], fresh)
	}
	return list
}

func TestAMatcherThatIsUsedAgainAgreesWithANewOne(t *testing.T) {
	outcomes := map[Outcome]int{}
	for seed := range uint64(200) {
		d := draw{rand.New(rand.NewPCG(seed, 0))}
		var used Matcher
		var nodes []Node
		var machines []Machine
		for round := range 60 {
			machines = change(d, machines, d.machine(), func(m *Machine, o Machine) {
				[]func(){
					func() { m.ID = o.ID }, func() { m.ProviderID = o.ProviderID }, func() { m.NodeName = o.NodeName },
					func() { m.Hostname = o.Hostname }, func() { m.Addresses = o.Addresses },
					func() { m.UniqueHostname = !m.UniqueHostname },
				}[d.IntN(6)]()
			})
			if d.IntN(3) > 0 {
				nodes = change(d, nodes, d.node(), func(n *Node, o Node) {
					[]func(){
						func() { n.ProviderID = o.ProviderID }, func() { n.Machine = o.Machine },
						func() { n.Addresses = o.Addresses },
					}[d.IntN(3)]()
				})
				slices.SortStableFunc(nodes, func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
				used.SetNodes(slices.Values(nodes))
			}
			var fresh Matcher
			fresh.SetNodes(slices.Values(nodes))
			want := maps.Collect(fresh.Match(slices.Values(machines)))
			got := maps.Collect(used.Match(slices.Values(machines)))
			if !cmp.Equal(want, got) {
				t.Fatalf("seed %d, round %d (-new +used):\n%s", seed, round, cmp.Diff(want, got))
			}
			for _, v := range got {
				outcomes[v.Outcome]++
			}
		}
		used.Match(slices.Values([]Machine{}))
		if left := len(used.machines.index); left > 0 {
			t.Fatalf("seed %d: %d keys outlast their machines", seed, left)
		}
	}
	if len(outcomes) != int(Resembles)+1 {
		t.Errorf("not every outcome came up: %v", outcomes)
	}
}
