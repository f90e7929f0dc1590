package cluster

import (
	"reflect"
	"slices"
	"strings"
)

func (d FleetSeen) apply(s *Store) Change {
	fleet := s.fleet
	if d.Fleet != nil {
		fleet = d.Fleet.sorted()
	} else if d.Fault == nil {
		fleet = &Fleet{}
	}
	if fleet.equal(s.fleet) && reflect.DeepEqual(d.Fault, s.fleetFault) {
		return Unchanged
	}
	if fleet != s.fleet {
		fleet = fleet.clone()
	}
	s.fleet, s.fleetFault, s.rematch = fleet, d.Fault, true
	return Changed
}

// sorted returns the Fleet with its groups in order.
func (f *Fleet) sorted() *Fleet {
	c := *f
	c.Groups = slices.Clone(f.Groups)
	slices.SortStableFunc(c.Groups, func(a, b *Group) int { return strings.Compare(a.ID, b.ID) })
	return &c
}

// clone returns a copy, so that the provider may go on changing its own.
func (f *Fleet) clone() *Fleet {
	c := *f
	c.Groups, c.Strays, c.Warnings = nil, slices.Clone(f.Strays), slices.Clone(f.Warnings)
	for _, g := range f.Groups {
		c.Groups = append(c.Groups, g.clone())
	}
	return &c
}

func (g *Group) clone() *Group {
	c := *g
	c.Instances = slices.Clone(g.Instances)
	return &c
}

// equal is reflect.DeepEqual, which is too slow for thousands of machines at each read of the Fleet.
func (f *Fleet) equal(o *Fleet) bool {
	if f == nil || o == nil {
		return f == o
	}
	a, b := *f, *o
	a.Groups, b.Groups = nil, nil
	return slices.EqualFunc(f.Groups, o.Groups, (*Group).equal) && reflect.DeepEqual(a, b)
}

func (g *Group) equal(o *Group) bool {
	a, b := *g, *o
	a.Instances, b.Instances = nil, nil
	return reflect.DeepEqual(a, b) && slices.EqualFunc(g.Instances, o.Instances, Instance.equal)
}

func (m Instance) equal(o Instance) bool {
	return m.ID == o.ID && m.State == o.State && m.Created.Equal(o.Created) && m.Owner == o.Owner &&
		m.ProviderID == o.ProviderID && m.NodeName == o.NodeName && m.Hostname == o.Hostname &&
		slices.Equal(m.Addresses, o.Addresses) && m.UniqueHostname == o.UniqueHostname && m.Marked == o.Marked &&
		m.Outdated == o.Outdated && m.UpdatedBy == o.UpdatedBy && m.RepairedBy == o.RepairedBy &&
		sameValue(m.Failure, o.Failure) && sameValue(m.Keep, o.Keep) && sameValue(m.Held, o.Held)
}

func sameValue[T any](a, b *T) bool { return a == b || reflect.DeepEqual(a, b) }
