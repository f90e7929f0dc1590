package scaleup

import (
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// This file turns blends into numbers of nodes. The result is only where a replay starts from.

// estimate counts the nodes for the needs, with the blend that is the given choice. If that leaves out a domain that
// pods must spread over, as when no type is sold in every zone, each domain may get a blend of its own.
func (s *search) estimate(needs []*PodSet, choice int, margin float64) []int {
	s.sim.Undo(s.start)
	count := func(parts ...[]*PodSet) []int {
		k := &packer{state: s.sim.State, sim: s.sim, request: s.catalog.EmptyRequest()}
		for _, part := range parts {
			k.addBlends(part, choice, margin)
		}
		return k.request.Counts
	}
	pooled := count(needs)
	domains, spreading := s.domains(needs)
	missed := 0
	for _, d := range domains {
		if !slices.ContainsFunc(d, func(o *Option) bool { return o.Group.OnTime+pooled[o.Index] > 0 }) {
			missed++
		}
	}
	if missed == 0 {
		return pooled
	}
	leftOut := spreading * float64(missed) / float64(len(domains))
	if apart := count(s.divide(needs, domains)...); s.catalog.cost(apart) < s.catalog.cost(pooled)*(1+leftOutPremium*leftOut) {
		return apart
	}
	return pooled
}

// domains sorts what can be bought by the first key, other than the host, that pods must spread over. It also returns
// those pods' share of the needs' worth.
func (s *search) domains(needs []*PodSet) (domains [][]*Option, share float64) {
	key, all := "", 0.0
	for _, n := range needs {
		all += float64(len(n.Pods)) * n.value
		for _, c := range n.Spread {
			if c.WhenUnsatisfiable == corev1.DoNotSchedule && c.TopologyKey != corev1.LabelHostname && (key == "" || key == c.TopologyKey) {
				key = c.TopologyKey
				share = share + float64(len(n.Pods))*n.value
			}
		}
	}
	if key == "" {
		return nil, 0
	}
	byValue := map[string][]*Option{}
	for _, o := range slices.Concat(s.catalog.EmptyRequest().types(needs)...) {
		if value, ok := o.Group.NewNode.Labels[key]; ok {
			byValue[value] = append(byValue[value], o)
		}
	}
	for _, value := range slices.Sorted(maps.Keys(byValue)) {
		domains = append(domains, byValue[value])
	}
	return domains, share / all
}

// divide deals each need's pods out to the domains that can take them. Each part takes only its domain's offers.
func (s *search) divide(needs []*PodSet, domains [][]*Option) [][]*PodSet {
	parts := make([][]*PodSet, len(domains))
	offers := len(s.catalog.Options)
	dealt := 0
	for _, n := range needs {
		var hands []*PodSet
		for i, d := range domains {
			hand := *n
			hand.fits = slices.Repeat([]int8{-1}, offers)
			for _, o := range d {
				if n.FitsOption(o, offers) {
					hand.fits[o.Index] = 1
				}
			}
			if slices.Contains(hand.fits, 1) {
				hands = append(hands, &hand)
				parts[i] = append(parts[i], &hand)
			}
		}
		for i, hand := range hands {
			hand.Pods = n.Pods[:(len(n.Pods)+(dealt+i)%len(hands))/len(hands)]
		}
		dealt++
	}
	return parts
}

// addBlends buys the chosen blend. What that leaves, because of labels, sizes or limits, gets the cheapest blend for
// it, and so on.
func (k *packer) addBlends(needs []*PodSet, choice int, margin float64) {
	const mostPours = 16
	k.sets = nil
	for _, n := range needs {
		n.prepare(len(k.request.catalog.Options))
		k.sets = append(k.sets, new(*n))
	}
	for range mostPours {
		blends := k.request.blends(k.sets, margin)
		if len(blends) == 0 {
			return
		}
		k.addBlend(blends[min(choice, len(blends)-1)], margin)
		k.sets = slices.DeleteFunc(k.sets, func(n *PodSet) bool { return len(n.Pods) == 0 })
		choice = 0
	}
}

// addBlend buys a blend, and takes the pods that it is meant for off the needs.
func (k *packer) addBlend(b blend, margin float64) {
	mainShares, served := k.shares(b.main, k.sets)
	l := k.request.catalog.loadOn(b.main, served)
	nodes := int(math.Round(l.blend(b.main, b.other, b.share, margin).nodes))
	otherShares, _ := k.shares(b.other, served)
	got := k.apportion(b.other, otherShares, int(math.Round(float64(nodes)*b.share)), served)
	got += k.apportion(b.main, mainShares, nodes-got, served)
	for _, n := range served {
		n.Pods = n.Pods[:len(n.Pods)*(nodes-got)/max(1, nodes)]
	}
}

// shares divides the worth of each need evenly among the groups of a type that take it and that it likes best.
func (k *packer) shares(t machineType, needs []*PodSet) (shares []float64, served []*PodSet) {
	shares = make([]float64, len(t))
	var takers []int
	for _, n := range needs {
		best := 0
		takers = takers[:0]
		for i, o := range t {
			switch liking := k.preference(n, o); {
			case liking > best:
				best = liking
				takers = append(takers[:0], i)
			case liking == best:
				takers = append(takers, i)
			}
		}
		for _, i := range takers {
			shares[i] += float64(len(n.Pods)) * n.value / float64(len(takers))
		}
		if len(takers) > 0 {
			served = append(served, n)
		}
	}
	return shares, served
}

// apportion buys nodes from the groups of a type in step with their shares, and returns how many the limits allowed.
func (k *packer) apportion(t machineType, shares []float64, nodes int, needs []*PodSet) (got int) {
	given, skip := make([]int, len(t)), k.request.Added
	for ; got < nodes; got++ {
		next, claim := -1, 0.0
		for j := range t {
			i := (j + skip) % len(t) // so that the odd node of each type goes to another zone
			if c := shares[i] / (float64(given[i]) + 0.5); c > claim*(1+1e-9) && k.request.Allows(t[i]) {
				next, claim = i, c
			}
		}
		if next < 0 {
			break
		}
		given[next]++
		k.request.Add(k.balance(t[next], needs))
	}
	return got
}
