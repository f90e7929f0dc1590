package scaleup

import (
	"cmp"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// A hedge is a scale-up for pods whose machines are overdue. The first goes to the next best group, once the wait is
// worth that group's price. If that is silent too, to go on one group at a time would cost two boots for each. So each
// further hedge also probes several groups with one node each, and the next goes to those that delivered.
//
// Say that twenty groups are silently sold out, and a boot takes a minute. The first is asked at minute 0 and the
// second at 2. At 4, five or six more are probed, and at 6 all the rest. A probe's node is there at 7. The pods that
// were left to silent groups then turn to its group, and have their nodes at 8.

const (
	// leastSilent is the number of silent groups from which others are probed.
	leastSilent = state.SeveralSilent
	// probesPerSilent bounds the probes that may go unused. For each silent group there may be so many, which may cost
	// as much as so many nodes of the best group.
	probesPerSilent = 3
	// dearestProbe is the most that one probe may cost, in nodes of the best group.
	dearestProbe = 4
)

// shortage is a set of pods, and the groups that could take them and are silent.
type shortage struct {
	*PodSet

	silent []*Option
	since  time.Time // when the first of those was asked
}

// shortages returns one for each set of the pods that some silent group could take.
func (c *Catalog) shortages(pods []*cluster.Pod) (all []shortage) {
	if !slices.ContainsFunc(c.Options, func(o *Option) bool { return o.Group.Overdue > 0 || o.Group.Short() }) {
		return nil
	}
	for _, set := range PodSetsOf(pods) {
		short := shortage{PodSet: set}
		for _, o := range c.Options {
			since := o.Group.SilentSince(set.Pods[0].Created)
			if since.IsZero() || !set.FitsOption(o) {
				continue
			}
			short.silent = append(short.silent, o)
			if short.since.IsZero() || since.Before(short.since) {
				short.since = since
			}
		}
		if len(short.silent) > 0 {
			all = append(all, short)
		}
	}
	return all
}

// podsPerNode is how many of the pods a new node takes, going by resources.
func (short shortage) podsPerNode(o *Option) int { return max(1, int(short.perNode(o.Free))) }

// podPrice is what each of the pods costs an hour in a group.
func (short shortage) podPrice(o *Option) float64 {
	return max(o.price(), 1e-9) / float64(short.podsPerNode(o))
}

// priceOfAll is what the nodes for all the pods cost an hour in a group.
func (short shortage) priceOfAll(o *Option) float64 {
	return max(o.price(), 1e-9) * float64(1+(len(short.Pods)-1)/short.podsPerNode(o))
}

// hedgeAt is when the pods will have waited long enough to be worth a group's price. It is zero if no machine is still
// awaited. Once several groups have made no machine, they are taken to be sold out, and only a far higher price counts.
// Nor does any price count once the group has made a machine for a later request, and the silent one still none.
func (short shortage) hedgeAt(o *Option) (first time.Time) {
	soldOut := len(short.silent)-short.made() >= leastSilent
	for _, late := range short.silent {
		if late.Group.Overdue == 0 {
			continue
		}
		ratio := min(short.podPrice(o)/short.podPrice(late), short.priceOfAll(o)/short.priceOfAll(late))
		d := &late.Group.Delivery
		if !d.OverdueMade && (soldOut && ratio <= dearestProbe || o.Group.Delivery.LastMade.After(d.OverdueSince)) {
			ratio = 1
		}
		at := late.Group.HedgeAt(ratio)
		if first.IsZero() || at.Before(first) {
			first = at
		}
	}
	return first
}

// probeAt is when a group may be asked for one node, to learn whether machines that are not made are sold out. With some
// providers a machine seems so until it has booted, and then the probe's will too. It is no later than hedgeAt.
func (short shortage) probeAt(o *Option) time.Time {
	first := short.hedgeAt(o)
	for _, late := range short.silent {
		if g := late.Group; g.Overdue > 0 && !g.Delivery.OverdueMade && !o.Group.Atomic {
			first = state.NotAfter(first, g.HedgeAt(o.price()/max(late.price(), 1e-9)/dearestProbe))
		}
	}
	return first
}

// delivered reports whether a group has shown, during the shortage, that it has stock.
func (short shortage) delivered(o *Option) bool {
	return o.Blocked == nil && short.FitsOption(o) && o.Group.Target < o.Group.Max && !o.Group.Delivery.Lagging &&
		!o.Group.Memory.Delivered.Before(short.since)
}

// neverJoin reports whether several groups have made machines that do not join. The cause may then be the cluster's,
// and more machines would only be paid for in vain.
func (short shortage) neverJoin() bool { return short.made() >= leastSilent }

// made counts the silent groups whose overdue machines are made.
func (short shortage) made() (groups int) {
	for _, o := range short.silent {
		if o.Group.Delivery.OverdueMade {
			groups++
		}
	}
	return groups
}

// mayBeNoFaster reports whether neither a group nor one whose overdue machines are made has been seen to boot. Both may
// just be slow, and then the machines that were asked for first come first.
func (short shortage) mayBeNoFaster(o *Option) bool {
	return o.Group.BootTime() == 0 && slices.ContainsFunc(short.silent, func(late *Option) bool {
		return late.Group.Delivery.OverdueMade && late.Group.BootTime() == 0
	})
}

// holdForOverdue lets those pods wait for overdue machines for which no hedge is worthwhile yet. It returns the others.
func (d *decision) holdForOverdue(pods []*cluster.Pod, shortages []shortage) []*cluster.Pod {
	defer d.sim.Undo(d.sim.Mark())
	var held []place.Placement
	late := map[*Option]fit.Set{}
	for _, short := range shortages {
		hedged, why := d.worthHedging(short)
		held = append(held, d.onOverdueNodes(short.Pods[hedged:], why, late)...)
		if len(short.silent) < leastSilent {
			continue
		}
		anyDelivered := slices.ContainsFunc(d.catalog.Options, short.delivered)
		for _, o := range d.catalog.Options {
			if short.FitsOption(o) && (o.Group.Delivery.Lagging || anyDelivered && !short.delivered(o)) {
				o.unproven = true
			}
		}
	}
	if len(held) == 0 {
		return pods
	}
	return place.Without(pods, held)
}

// worthHedging returns how many of the pods should get room in other groups now, and why the rest should not.
func (d *decision) worthHedging(short shortage) (pods int, why string) {
	if short.neverJoin() && !slices.ContainsFunc(d.catalog.Options, short.delivered) {
		return 1, "; the machines of several groups do not join, so other groups are only probed"
	}
	var next time.Time
	probe := false
	for _, o := range d.catalog.Options {
		if !short.FitsOption(o) {
			continue
		}
		g := o.Group
		pods += d.roomOnTheWay(short, o)
		if o.Blocked != nil || g.Target >= g.Max {
			continue
		}
		due, at := !d.state.Before(short.hedgeAt(o)), short.probeAt(o)
		switch {
		case due && short.mayBeNoFaster(o), !due && !d.state.Before(at):
			probe = true
		case due:
			pods += min(g.Max-g.Target, len(short.Pods)) * short.podsPerNode(o)
		case next.IsZero() || at.Before(next):
			next = at
			why = "; " + g.ID + " costs more, at " + plan.PriceText(g.NodePrice) + " an hour, and is not tried before " +
				text.Clock(at)
		}
	}
	if probe {
		why = "; it may only be slow, so a group that may be no faster is only probed"
		return min(max(pods, 1), len(short.Pods)), why
	}
	if next.IsZero() {
		return len(short.Pods), ""
	}
	return min(pods, len(short.Pods)), why
}

// roomOnTheWay is how many of the pods a group's arriving nodes take. Steered pods may have filled those that are starting.
func (d *decision) roomOnTheWay(short shortage, o *Option) int {
	pods := o.Group.Counts.Arriving * short.podsPerNode(o)
	for id := range d.sim.Starting.All {
		if int(id) < len(d.state.Nodes) && d.groupOf(id) == o.Group.ID {
			pods -= short.podsPerNode(o) - int(short.perNode(d.sim.Free(id)))
		}
	}
	return max(0, pods)
}

// heldByLimit is added to the verdicts of pods that wait for overdue machines, if a cluster-wide limit keeps another
// group from taking the first of them. To hedge would pass the limit if both came, so it withdraws what it can.
func (d *decision) heldByLimit(t *trial, shortages []shortage) (why string) {
	if len(t.left) == 0 || !slices.ContainsFunc(d.catalog.Options, func(o *Option) bool { return o.Group.Overdue > 0 }) {
		return ""
	}
	request := d.catalog.newRequest(t.counts)
	for _, o := range d.catalog.Options {
		limit := request.clusterLimit(o)
		if limit == nil || o.Blocked != nil || request.atGroupMaximum(o) {
			continue
		}
		i := slices.IndexFunc(t.left, func(p *cluster.Pod) bool { return o.MayFit(p.Class) })
		if i == 0 && why == "" {
			why = "; " + o.Group.ID + " is not tried, since overdue machines count against " + limit.String() +
				" until they are rolled back"
		}
		// All groups may only be slow, so none is given up for one that has failed, nor for ever.
		if i < 0 || o.Group.Short() || d.state.Now.Sub(t.left[i].Created) >= d.state.Options.Health.ProvisionTime {
			continue
		}
		if all := d.withdrawals(o, t, shortages); len(all) > 0 && fitsNewNode(d.sim, t.left[i], o) {
			d.Rollbacks = all
			break
		}
	}
	return why
}

// withdrawals takes overdue machines that are not even listed off their groups' targets, if a group can then grow. It
// leaves those for whose pods that group is no use, or not yet worth its price.
func (d *decision) withdrawals(o *Option, t *trial, shortages []shortage) (all []plan.Rollback) {
	request := d.catalog.newRequest(t.counts)
	for _, late := range d.catalog.Options {
		g, limit := late.Group, request.clusterLimit(o)
		awaited := func(short shortage) bool {
			return slices.Contains(short.silent, late) && (!short.FitsOption(o) || d.state.Before(short.hedgeAt(o)))
		}
		n := d.state.Withdrawable(g)
		if limit == nil || n <= 0 || n > g.Overdue || g.OnTime > 0 || g.Atomic || !limit.Counts(g.NewNode) ||
			len(d.state.Rollbacks(g)) > 0 || slices.ContainsFunc(shortages, awaited) {
			continue
		}
		request.Size.Add(g.NewNode, -n)
		why := cluster.Findingf(plan.ReasonOverdue, "%s overdue and not created, and %s cannot grow within %s",
			text.Count(n, "machine"), o.Group.ID, limit)
		all = append(all, plan.Rollback{Finding: why, Group: g.ID, From: g.Target, To: g.Target - n, Early: true})
	}
	if request.clusterLimit(o) != nil {
		return nil
	}
	return all
}

// onOverdueNodes has pods wait for machines that are late, as far as they fit there. Why is added to their verdicts.
// Late keeps those machines' simulated nodes from one call to the next.
func (d *decision) onOverdueNodes(pods []*cluster.Pod, why string, late map[*Option]fit.Set) []place.Placement {
	var waiting []place.Placement
	for _, o := range d.catalog.Options {
		if len(pods) == 0 || o.Group.Overdue == 0 {
			continue
		}
		if late[o] == nil {
			var nodes fit.Set
			for range o.Group.Overdue {
				nodes.Add(d.sim.Add(o.Group.NewNode))
			}
			late[o] = nodes
		}
		var placed []place.Placement
		placed, pods = d.sim.ScheduleFirstFit(pods, late[o])
		for _, at := range placed {
			d.verdict(at.Pod, plan.Fits, o.Group.ID, cluster.Findingf(plan.ReasonOverdue,
				"it waits for a node of %s that is overdue%s", o.Group.ID, why))
		}
		waiting = append(waiting, placed...)
	}
	return waiting
}

// probeOthers spreads a trial over further groups, if it adds nodes for pods that several groups are silent about.
func (d *decision) probeOthers(s *search, t *trial) *trial {
	probes := d.catalog.EmptyRequest()
	for _, short := range d.catalog.shortages(t.onAddedNodes()) {
		probed := func(o *Option) bool { return probes.Counts[o.Index] > 0 && short.FitsOption(o) }
		if len(short.silent) < leastSilent || slices.ContainsFunc(d.catalog.Options, probed) {
			continue
		}
		var names []string
		for _, o := range short.silent {
			names = append(names, o.Group.ID)
		}
		for _, o := range s.toProbe(short) {
			if probes.Allows(o) {
				probes.Add(o)
				d.probes[o] = text.Some(names, ", ") + " gave no node in time"
			}
		}
	}
	if probes.Added == 0 {
		return t
	}
	counts := slices.Clone(s.complete(probes.Counts, nil, false).counts)
	for i, n := range probes.Counts {
		counts[i] = max(counts[i], n) // a probe stays though the pods need fewer nodes
	}
	if spread := s.simulate(counts, false); len(spread.left) <= len(t.left) {
		return spread
	}
	clear(d.probes)
	return t
}

// toProbe returns the groups that get one node each, the best first.
func (s *search) toProbe(short shortage) []*Option {
	s.sim.Undo(s.start)
	request := s.catalog.EmptyRequest()
	options := slices.DeleteFunc(slices.Clone(s.catalog.Options), func(o *Option) bool {
		return o.unproven || o.ration > 0 || o.Group.Atomic || !short.FitsOption(o) || !request.Allows(o) ||
			s.state.Before(short.hedgeAt(o)) || !fitsNewNode(s.sim, short.Pods[0], o)
	})
	if len(options) < 2 {
		return nil
	}
	slices.SortStableFunc(options, func(a, b *Option) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(short.podPrice(a), short.podPrice(b)))
	})
	best := options[0]
	asked := func(o *Option) bool { return o.Group.Counts.Arriving > 0 }
	most := probesPerSilent * len(short.silent)
	for _, o := range s.catalog.Options {
		if o.Group.Delivery.Lagging && short.FitsOption(o) && !slices.Contains(short.silent, o) {
			most += probesPerSilent // it is about to be silent too
		}
	}
	allowance := float64(most) * best.price()
	switch {
	case short.delivered(best):
		// Each may have had only that one machine. They share the order, so that all such are found out at once.
		options = slices.DeleteFunc(options, asked)
		most = 1 + (len(short.Pods)-1)/short.podsPerNode(best)
	case slices.ContainsFunc(options, asked):
		return nil // the last probes have yet to show anything
	}
	var probes []*Option
	for _, o := range options {
		if len(probes) < most && o.price() <= min(allowance, dearestProbe*best.price()) {
			probes = append(probes, o)
			allowance -= o.price()
		}
	}
	return probes
}
