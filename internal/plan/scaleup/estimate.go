package scaleup

import (
	"maps"
	"math"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// This file turns a mix into a number of nodes for each group. The result is only where a simulation starts from.

// estimate counts the nodes for the pods. Choice says which mix to use: 0 is the cheapest, 1 the next, and so on. If
// the result has no node in a topology domain that pods must spread over, as when no machine type exists in every
// zone, each domain may get a mix of its own.
func (s *search) estimate(sets []*PodSet, choice int, margin float64) []int {
	s.sim.Undo(s.start)
	count := func(parts ...[]*PodSet) []int {
		pk := &packer{state: s.sim.State, sim: s.sim, request: s.catalog.EmptyRequest()}
		for _, part := range parts {
			pk.addMixes(part, choice, margin)
		}
		return pk.request.Counts
	}
	together := count(sets)
	domains, spreadShare := s.catalog.Domains(sets)
	missed := 0
	for _, domain := range domains {
		if !slices.ContainsFunc(domain, func(o *Option) bool { return o.Group.OnTime+together[o.Index] > 0 }) {
			missed++
		}
	}
	if missed == 0 {
		return together
	}
	leftOut := spreadShare * float64(missed) / float64(len(domains))
	byDomain := count(s.catalog.divide(sets, domains)...)
	if s.catalog.cost(byDomain) < s.catalog.cost(together)*(1+leftOutPremium*leftOut) {
		return byDomain
	}
	return together
}

// Domains groups the usable options by the first topology key, other than the hostname, that pods must spread over. It
// also returns those pods' share of the value of all.
func (c *Catalog) Domains(sets []*PodSet) (domains [][]*Option, share float64) {
	var key string
	var all, spread float64
	for _, set := range sets {
		all += float64(len(set.Pods)) * set.value
		if own := plan.SpreadKey(set.Class); own != "" && (key == "" || key == own) {
			key = own
			spread += float64(len(set.Pods)) * set.value
		}
	}
	if key == "" {
		return nil, 0
	}
	byValue := map[string][]*Option{}
	for _, o := range slices.Concat(c.EmptyRequest().machineTypes(sets)...) {
		if value, ok := o.Group.NewNode.Labels[key]; ok {
			byValue[value] = append(byValue[value], o)
		}
	}
	for _, value := range slices.Sorted(maps.Keys(byValue)) {
		domains = append(domains, byValue[value])
	}
	return domains, spread / all
}

// divide splits each set's pods evenly among the domains that can take them, and returns the sets of each domain. Those
// fit only their own domain's options.
func (c *Catalog) divide(sets []*PodSet, domains [][]*Option) [][]*PodSet {
	byDomain := make([][]*PodSet, len(domains))
	for turn, set := range sets {
		var parts []*PodSet
		for i, domain := range domains {
			part := *set
			part.fits = slices.Repeat([]fitResult{fitsNot}, len(c.Options))
			for _, o := range domain {
				if set.FitsOption(o) {
					part.fits[o.Index] = fitsMaybe
				}
			}
			if slices.Contains(part.fits, fitsMaybe) {
				parts = append(parts, &part)
				byDomain[i] = append(byDomain[i], &part)
			}
		}
		for i, part := range parts {
			// Only the number of pods matters. The turn gives each set's remainder to another domain.
			part.Pods = set.Pods[:(len(set.Pods)+(turn+i)%len(parts))/len(parts)]
		}
	}
	return byDomain
}

// addMixes adds the nodes of the chosen mix. The pods that it leaves, because of labels, sizes or limits, get the
// cheapest mix for them, and so on.
func (pk *packer) addMixes(sets []*PodSet, choice int, margin float64) {
	const mostMixes = 16
	pk.sets = nil
	for _, set := range sets {
		if !set.empty() { // as is a domain's part of a set with fewer pods than there are domains
			set.makeCache(pk.request.catalog)
			pk.sets = append(pk.sets, new(*set))
		}
	}
	for range mostMixes {
		mixes := pk.request.mixes(pk.sets, margin)
		if len(mixes) == 0 {
			return
		}
		pk.addMix(mixes[min(choice, len(mixes)-1)], margin)
		pk.sets = slices.DeleteFunc(pk.sets, (*PodSet).empty)
		choice = 0
	}
}

// addMix adds the nodes of a mix, and takes the pods that they are meant for out of the sets.
func (pk *packer) addMix(m mix, margin float64) {
	mainShares, served := pk.shares(m.main, pk.sets)
	l := loadOn(m.main, served)
	nodes := int(math.Round(mixFor(l, m.main, m.other, m.share, margin).nodes))
	otherShares, _ := pk.shares(m.other, served)
	added := pk.apportion(m.other, otherShares, int(math.Round(float64(nodes)*m.share)), served)
	added += pk.apportion(m.main, mainShares, nodes-added, served)
	for _, set := range served {
		set.Pods = set.Pods[:len(set.Pods)*(nodes-added)/max(1, nodes)]
	}
}

// shares divides the value of each set evenly among the groups of a type that it fits and prefers most. It also
// returns the sets that fit any.
func (pk *packer) shares(t machineType, sets []*PodSet) (shares []float64, served []*PodSet) {
	shares = make([]float64, len(t))
	var preferred []int
	for _, set := range sets {
		best := 0
		preferred = preferred[:0]
		for i, o := range t {
			switch score := preference(pk.sim, set, o); {
			case score > best:
				best = score
				preferred = append(preferred[:0], i)
			case score == best:
				preferred = append(preferred, i)
			}
		}
		for _, i := range preferred {
			shares[i] += float64(len(set.Pods)) * set.value / float64(len(preferred))
		}
		if len(preferred) > 0 {
			served = append(served, set)
		}
	}
	return shares, served
}

// apportion adds nodes to the groups of a type in proportion to their shares, and returns how many the limits allowed.
func (pk *packer) apportion(t machineType, shares []float64, nodes int, sets []*PodSet) (added int) {
	given := make([]int, len(t))
	offset := pk.request.Added // so that the odd node of each type goes to another zone
	for ; added < nodes; added++ {
		next, strongest := -1, 0.0
		for j := range t {
			i := (j + offset) % len(t)
			claim := shares[i] / (float64(given[i]) + 0.5)
			if claim > strongest*(1+1e-9) && pk.request.Allows(t[i]) {
				next = i
				strongest = claim
			}
		}
		if next < 0 {
			break
		}
		given[next]++
		pk.request.Add(pk.balance(t[next], sets))
	}
	return added
}
