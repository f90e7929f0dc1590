package plan

import (
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// This file turns blends into numbers of nodes. The result is only where a replay starts from.

// estimate counts the nodes for the needs, with the blend that is the given choice. If that leaves out a domain that
// pods must spread over, as when no type is sold in every zone, each domain may get a blend of its own.
func (s *shopper) estimate(needs []*need, choice int, margin float64) []int {
	s.Undo(s.start)
	count := func(parts ...[]*need) []int {
		k := &packer{board: s.board, cart: s.market.cart(s.market.empty().counts)}
		for _, part := range parts {
			k.pourAll(part, choice, margin)
		}
		return k.cart.counts
	}
	pooled := count(needs)
	domains, spreading := s.domains(needs)
	missed := 0
	for _, d := range domains {
		if !slices.ContainsFunc(d, func(o *offer) bool { return o.onTime+pooled[o.index] > 0 }) {
			missed++
		}
	}
	if missed == 0 {
		return pooled
	}
	leftOut := spreading * float64(missed) / float64(len(domains))
	if apart := count(s.divide(needs, domains)...); s.market.cost(apart) < s.market.cost(pooled)*(1+leavingOut*leftOut) {
		return apart
	}
	return pooled
}

// domains sorts what can be bought by the first key, other than the host, that pods must spread over. It also returns
// those pods' share of the needs' worth.
func (s *shopper) domains(needs []*need) (domains [][]*offer, share float64) {
	key, all := "", 0.0
	for _, n := range needs {
		all += float64(len(n.pods)) * n.value
		for _, c := range n.Spread {
			if c.WhenUnsatisfiable == corev1.DoNotSchedule && c.TopologyKey != corev1.LabelHostname && (key == "" || key == c.TopologyKey) {
				key, share = c.TopologyKey, share+float64(len(n.pods))*n.value
			}
		}
	}
	if key == "" {
		return nil, 0
	}
	byValue := map[string][]*offer{}
	for _, o := range slices.Concat(s.market.cart(s.market.empty().counts).types(needs)...) {
		if value, ok := o.template.Labels[key]; ok {
			byValue[value] = append(byValue[value], o)
		}
	}
	for _, value := range slices.Sorted(maps.Keys(byValue)) {
		domains = append(domains, byValue[value])
	}
	return domains, share / all
}

// divide deals each need's pods out to the domains that can take them. Each part takes only its domain's offers.
func (s *shopper) divide(needs []*need, domains [][]*offer) [][]*need {
	parts, offers, dealt := make([][]*need, len(domains)), len(s.market.offers), 0
	for _, n := range needs {
		var hands []*need
		for i, d := range domains {
			hand := *n
			hand.takers = slices.Repeat([]int8{-1}, offers)
			for _, o := range d {
				if n.takenBy(o, offers) {
					hand.takers[o.index] = 1
				}
			}
			if slices.Contains(hand.takers, 1) {
				hands, parts[i] = append(hands, &hand), append(parts[i], &hand)
			}
		}
		for i, hand := range hands {
			hand.pods = n.pods[:(len(n.pods)+(dealt+i)%len(hands))/len(hands)]
		}
		dealt++
	}
	return parts
}

// pourAll buys the chosen blend. What that leaves, because of labels, sizes or limits, gets the cheapest blend for
// it, and so on.
func (k *packer) pourAll(needs []*need, choice int, margin float64) {
	const mostPours = 16
	k.needs = nil
	for _, n := range needs {
		n.prepare(len(k.cart.offers))
		k.needs = append(k.needs, new(*n))
	}
	for range mostPours {
		blends := k.cart.blends(k.needs, margin)
		if len(blends) == 0 {
			return
		}
		k.pour(blends[min(choice, len(blends)-1)], margin)
		k.needs, choice = slices.DeleteFunc(k.needs, func(n *need) bool { return len(n.pods) == 0 }), 0
	}
}

// pour buys a blend, and takes the pods that it is meant for off the needs.
func (k *packer) pour(b blend, margin float64) {
	mainShares, served := k.shares(b.main, k.needs)
	l := k.cart.loadOn(b.main, served)
	nodes := int(math.Round(l.blend(b.main, b.other, b.share, margin).nodes))
	otherShares, _ := k.shares(b.other, served)
	got := k.apportion(b.other, otherShares, int(math.Round(float64(nodes)*b.share)), served)
	got += k.apportion(b.main, mainShares, nodes-got, served)
	for _, n := range served {
		n.pods = n.pods[:len(n.pods)*(nodes-got)/max(1, nodes)]
	}
}

// shares divides the worth of each need evenly among the groups of a type that take it and that it likes best.
func (k *packer) shares(t machineType, needs []*need) (shares []float64, served []*need) {
	shares = make([]float64, len(t))
	var takers []int
	for _, n := range needs {
		best := 0
		takers = takers[:0]
		for i, o := range t {
			switch liking := k.liking(n, o); {
			case liking > best:
				best, takers = liking, append(takers[:0], i)
			case liking == best:
				takers = append(takers, i)
			}
		}
		for _, i := range takers {
			shares[i] += float64(len(n.pods)) * n.value / float64(len(takers))
		}
		if len(takers) > 0 {
			served = append(served, n)
		}
	}
	return shares, served
}

// apportion buys nodes from the groups of a type in step with their shares, and returns how many the limits allowed.
func (k *packer) apportion(t machineType, shares []float64, nodes int, needs []*need) (got int) {
	given, skip := make([]int, len(t)), k.cart.added
	for ; got < nodes; got++ {
		next, claim := -1, 0.0
		for j := range t {
			i := (j + skip) % len(t) // so that the odd node of each type goes to another zone
			if c := shares[i] / (float64(given[i]) + 0.5); c > claim*(1+1e-9) && k.cart.allows(t[i]) {
				next, claim = i, c
			}
		}
		if next < 0 {
			break
		}
		given[next]++
		k.cart.add(k.balance(t[next], needs))
	}
	return got
}
