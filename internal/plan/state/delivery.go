package state

import (
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// This file says how far a group can be counted on for the machines that it is asked for.
//
// A machine is made once the provider lists it with a provider ID. One that is late and not made points to a stock-out,
// and costs nothing. One that is late and made is paid for and may only be slow, so to replace it is to pay twice.

// leastPatience keeps a group that boots in seconds from being given up on for a hiccup.
const leastPatience = 20 * time.Second

// Delivery sums up a group's machines that have no node yet. Each time is when a machine was asked for, or zero.
type Delivery struct {
	OverdueSince time.Time // the first of the overdue machines
	OverdueMade  bool      // some overdue machine is made
	UnmadeSince  time.Time // the first of those that are on time and not made
	Lagging      bool      // that one has taken half of the time that it is given
	LastMade     time.Time // the last that was made, whether or not it has a node by now
	overtaken    bool      // see cutPatience
	unmade       int       // how many are on time and not made
}

func (m Machine) made() bool { return m.ProviderID != "" || m.State == cluster.Running }

func (d *Delivery) made(askedAt time.Time) {
	if askedAt.After(d.LastMade) {
		d.LastMade = askedAt
	}
}

// expect counts so many machines without a node as on time or overdue.
func (g *Group) expect(n int, askedAt time.Time, made, onTime bool) {
	first := func(t *time.Time) {
		if t.IsZero() || askedAt.Before(*t) {
			*t = askedAt
		}
	}
	d := &g.Delivery
	if made {
		d.made(askedAt)
	}
	if !onTime {
		g.Overdue += n
		d.OverdueMade = d.OverdueMade || made
		first(&d.OverdueSince)
		return
	}
	g.OnTime += n
	if !made {
		first(&d.UnmadeSince)
		d.unmade += n
	}
}

// hasGPUs reports whether the group's nodes have GPUs. Those take minutes longer to boot than others do.
func (g *Group) hasGPUs() bool {
	return g.NewNode != nil && (g.NewNode.GPUType != "" || g.NewNode.Allocatable.GPUs() > 0)
}

// findSlowestBoots gives each group the usual boot time of the slowest one. A group with GPUs stands in for one without
// only if there is no other.
func (c *Cluster) findSlowestBoots() {
	var all, withoutGPUs int
	for _, g := range c.Groups {
		all = max(all, g.Memory.BootSeconds)
		if !g.hasGPUs() {
			withoutGPUs = max(withoutGPUs, g.Memory.BootSeconds)
		}
	}
	for _, g := range c.Groups {
		seconds := all
		if !g.hasGPUs() && withoutGPUs > 0 {
			seconds = withoutGPUs
		}
		g.slowestBoot = time.Duration(seconds) * time.Second
	}
}

// patience is how long a machine may take before it is overdue: twice the usual boot time. For a group that has never
// been seen to boot, it is a guess from the slowest group that has. Pods that did not need such a group
// wait for it only a little longer than that one takes.
func (g *Group) patience(made bool) time.Duration {
	var patience time.Duration
	switch {
	case g.Memory.BootSeconds > 0:
		patience = 2 * g.BootTime()
	case g.slowestBoot == 0 && made:
		patience = g.provisionTime
	case g.slowestBoot == 0:
		patience = g.provisionTime / 3
	case g.Memory.forGrowth:
		patience = g.slowestBoot * 5 / 4
	case g.hasGPUs() && made:
		patience = max(4*g.slowestBoot, g.provisionTime*2/3)
	case made:
		patience = 4 * g.slowestBoot
	case g.hasGPUs():
		patience = min(4*g.slowestBoot, g.provisionTime/3)
	default:
		patience = min(2*g.slowestBoot, g.provisionTime/3)
	}
	return max(patience, leastPatience)
}

// onSchedule is false once machines have run out of patience, and the group has stopped delivering. A node that has
// registered since, and is in no group yet, may be such a delivery.
func (c *Cluster) onSchedule(g *Group, askedAt time.Time, made bool) bool {
	if !c.unidentified.Before(askedAt.Truncate(time.Second)) {
		return true
	}
	patience := g.patience(made)
	return c.Before(askedAt.Add(patience)) || c.Before(g.Memory.LastArrival.Add(patience/2))
}

// SeveralSilent is the number of silent groups that makes a shortage, in which other groups are in doubt too.
const SeveralSilent = 2

// cutPatience halves the wait for machines that are not made, while several groups are silent and another has turned a
// request that is no older into a node. To give each group in a shortage its full time would add up to many boots.
func (c *Cluster) cutPatience() {
	for _, g := range c.Groups {
		asked := g.Delivery.UnmadeSince
		if g.OnTime == 0 || asked.IsZero() || !c.overtakenInShortage(g, asked) || c.Before(asked.Add(g.patience(false)/2)) {
			continue
		}
		late := min(g.Delivery.unmade, g.OnTime)
		g.OnTime -= late
		g.Counts.Arriving -= late
		g.Delivery.UnmadeSince, g.Delivery.unmade = time.Time{}, 0
		g.Delivery.overtaken = g.Overdue == 0
		g.expect(late, asked, false, false)
	}
}

// sameRound is how far apart the requests of one decision may be dated.
const sameRound = 5 * time.Second

func (c *Cluster) overtakenInShortage(g *Group, asked time.Time) bool {
	if c.Now.Sub(g.Memory.LastArrival) < g.patience(false)/2 { // it is delivering
		return false
	}
	silent, overtaken := 0, false
	for _, other := range c.Groups {
		if other != g && !other.Delivery.OverdueMade && !other.SilentSince(asked).IsZero() {
			silent++
		}
		overtaken = overtaken || other != g && other.Memory.Delivered.After(asked.Add(-sameRound))
	}
	return overtaken && silent >= SeveralSilent
}

// HedgeAt is when a group's overdue machines may be replaced by others that cost so many times as much. The likelier
// it is that they will still come, the more the price counts.
//
// Say that the others cost four times as much, and that the slowest known boot takes a minute. Machines that are not
// made are replaced after two minutes, as soon as they are overdue. Those that are made get four minutes if that boot
// is their own group's. If their group has never been seen to boot, they get 16, which is past the provision time.
func (g *Group) HedgeAt(priceRatio float64) time.Time {
	made := g.Delivery.OverdueMade
	known := g.Memory.BootSeconds > 0
	weight := 1.0
	switch {
	case known && made:
		weight = priceRatio / 2
	case !known && (made || g.hasGPUs() || g.slowestBoot == 0):
		weight = priceRatio
	}
	wait := min(max(1, weight)*float64(g.patience(made)), float64(g.provisionTime))
	return g.Delivery.OverdueSince.Add(time.Duration(wait))
}

// overdue is the finding on a group whose machines are overdue.
func (g *Group) overdue() cluster.Finding {
	machines := text.Count(g.Overdue, "machine")
	if g.Delivery.overtaken {
		return cluster.Findingf(plan.ReasonOverdue,
			"no node yet from %s, while several groups are silent and another has delivered since", machines)
	}
	if g.Memory.BootSeconds == 0 {
		return cluster.Findingf(plan.ReasonOverdue, "no node yet from %s after %s, and it has never been seen to boot",
			machines, text.Duration(g.patience(g.Delivery.OverdueMade)))
	}
	return cluster.Findingf(plan.ReasonOverdue, "no node yet from %s after twice the usual boot time of %s",
		machines, text.Duration(g.BootTime()))
}

// Short reports whether the group has failed, and no machine that was asked for since has become a node.
func (g *Group) Short() bool {
	b := g.Memory.Backoff
	return b != nil && !g.Memory.Delivered.After(b.At)
}

// SilentSince is when the group was asked for machines that it has neither delivered nor refused: they are overdue, or
// it was backed off for them after the given time. It is zero if there are none.
func (g *Group) SilentSince(after time.Time) time.Time {
	if g.Overdue > 0 {
		return g.Delivery.OverdueSince
	}
	if b := g.Memory.Backoff; g.Short() && b.Failure.Code == plan.TimeoutCode && b.At.After(after) {
		return b.At.Add(-g.provisionTime)
	}
	return time.Time{}
}

// refusal is a scale-up that the cloud refused as a whole, for lack of stock or quota.
type refusal struct {
	asked   int
	granted int // in smaller scale-ups since
	// until is the end of the time for smaller scale-ups. A further refusal within it does not put it off.
	until time.Time
}

// smallerTime is how long smaller scale-ups may follow a refusal. The group is then left alone for its back-off.
const smallerTime = 10 * time.Second

// ScaleUpRefused notes that a cloud had too little for a scale-up. It follows ScaleUpFailed.
func (m *Memory) ScaleUpRefused(p plan.ScaleUp, now time.Time) {
	m.update(p.Group, func(g *GroupMemory) {
		g.refusal.asked = p.To - p.From
		if now.Sub(g.refusal.until) > smallerTime { // it is no late reply to a smaller one
			g.refusal.until = now.Add(smallerTime)
		}
	})
}

// Refused is how many nodes the group was asked for at its last failure, if it had too few for all. Otherwise it is zero.
func (g *Group) Refused() int {
	if g.Memory.Backoff == nil {
		return 0
	}
	return g.Memory.refusal.asked
}

// SmallerScaleUp is how many nodes a group may be asked for in spite of its back-off, or zero. A cloud that refuses six
// machines may have three. It is asked for one, and then for as many as it has granted, until it refuses a single one.
func (c *Cluster) SmallerScaleUp(g *Group) int {
	r := g.Memory.refusal
	if r.asked < 2 || g.Atomic || c.backoff(g) == nil || !c.Before(r.until) {
		return 0
	}
	otherwise := *g
	otherwise.Memory.Backoff = nil
	if c.WhyNoScaleUp(&otherwise) != nil {
		return 0
	}
	return max(1, r.granted)
}

// bootTimeOnRecord is the median time from a machine's creation to its node's. Gaps too short for a boot, or past
// the provision time, are those of machines that were adopted or that registered again.
func (g *Group) bootTimeOnRecord() time.Duration {
	var took []time.Duration
	for _, n := range g.Nodes {
		if n.Instance.Created.IsZero() {
			continue
		}
		if d := n.Created.Sub(n.Instance.Created); d >= leastPatience && d < g.provisionTime {
			took = append(took, d)
		}
	}
	if len(took) == 0 {
		return 0
	}
	slices.Sort(took)
	return took[len(took)/2]
}
