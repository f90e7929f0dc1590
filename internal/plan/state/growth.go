package state

import (
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// This file tells steady growth from a burst and from churn. What pods request is sampled at each scale-up for new
// pods, which is when the cluster is full. Pods that replace others, or that move, leave the samples level.

const (
	// mostSamples and sampleLife bound the history. Scale-ups within sampleGap of each other are one sample, or within
	// leastSampleGap if a node has come between them.
	mostSamples    = 16
	sampleLife     = 14 * 24 * time.Hour
	sampleGap      = time.Minute
	leastSampleGap = 5 * time.Second
	// leastRises is how many times demand must have risen from one sample to the next to be growing.
	leastRises = 3
)

// Load is what the workloads on some nodes request.
type Load struct {
	CPU    int64 `json:"milliCPU"`
	Memory int64 `json:"memory"`
}

// demandSample is each group's load at a scale-up.
type demandSample struct {
	At    time.Time       `json:"at"`
	Loads map[string]Load `json:"loads,omitempty"`
}

// Growth is a rise in the requests of running pods that has come step by step, and is still going on.
type Growth struct {
	Load // without the largest step

	Whole Load // with it
	Since time.Time
	Pace  float64 // the Size by which it has lately risen each second
}

// load leaves out the DaemonSet pods, which are taken to be those of the template.
func (g *Group) load() (sum Load) {
	if g.NewNode == nil {
		return sum
	}
	for _, n := range g.Nodes {
		sum.CPU += max(0, n.Requested.CPU-g.NewNode.Requested.CPU)
		sum.Memory += max(0, n.Requested.Memory-g.NewNode.Requested.Memory)
	}
	return sum
}

// sampleDemand takes a sample, unless all the pods were already waiting at the last.
func (m *Memory) sampleDemand(pods []*cluster.Pod, now time.Time) {
	samples := slices.DeleteFunc(slices.Clone(m.growth), func(s demandSample) bool {
		return s.At.After(now) || now.Sub(s.At) > sampleLife
	})
	var last time.Time
	if len(samples) > 0 {
		last = samples[len(samples)-1].At
	}
	gap := sampleGap
	for _, g := range m.groups {
		if g.LastArrival.After(last) {
			gap = leastSampleGap
		}
	}
	if now.Sub(last) < gap || !slices.ContainsFunc(pods, func(p *cluster.Pod) bool { return p.Created.After(last) }) {
		return
	}
	sample := demandSample{At: now}
	for id, g := range m.groups {
		if g.requested != (Load{}) {
			put(&sample.Loads, id, g.requested)
		}
	}
	m.growth = thinned(append(samples, sample))
}

// thinned keeps to mostSamples. It drops the sample that leaves the smallest gap for its age, so that the recent past
// keeps the most detail.
func thinned(samples []demandSample) []demandSample {
	if len(samples) <= mostSamples {
		return samples
	}
	newest := samples[len(samples)-1].At
	gap := func(i int) float64 {
		return samples[i+1].At.Sub(samples[i-1].At).Seconds() / newest.Sub(samples[i-1].At).Seconds()
	}
	least := 1
	for i := 2; i < len(samples)-1; i++ {
		if gap(i) < gap(least) {
			least = i
		}
	}
	return slices.Delete(samples, least, least+1)
}

// Growth returns how far the load of some groups has grown, or nil if it is not growing.
//
// It is the largest rise from any sample until now, less its largest step, which may have been a burst. Say that the
// samples are 40, 10, 11, 31, 32 and 33 cores, and that 34 are requested now. The rise is from 10, and without the step
// of 20 it is 4 cores.
func (c *Cluster) Growth(groups []*Group) *Growth {
	type point struct {
		Load

		at time.Time
	}
	samples := c.Memory.growth
	if len(samples) < leastRises {
		return nil
	}
	points := make([]point, len(samples)+1)
	for i := range points {
		p := &points[i]
		p.at = c.Now
		if i < len(samples) {
			p.at = samples[i].At
		}
		for _, g := range groups {
			load := g.Memory.requested
			if i < len(samples) {
				load = samples[i].Loads[g.ID]
			}
			p.Load = p.plus(load, 1)
		}
	}
	now, last := points[len(samples)], points[len(samples)-1]
	var best Growth
	var first point
	var largest Load
	rises := 0
	for i := range slices.Backward(samples) {
		step := points[i+1].plus(points[i].Load, -1)
		if step.Size() > 0 {
			rises++
		}
		if step.Size() > largest.Size() {
			largest = step
		}
		rise := now.plus(points[i].Load, -1).plus(largest, -1)
		if rises >= leastRises && rise.Size() > best.Size() {
			first = points[i]
			best = Growth{Load: rise, Whole: now.plus(first.Load, -1), Since: first.at}
		}
	}
	if best.Since.IsZero() {
		return nil
	}
	// Growth has ended if the last sample is old, and the load has since risen at under a third of its pace before.
	pause := c.Now.Sub(last.at).Seconds() / last.at.Sub(first.at).Seconds()
	before := last.plus(first.Load, -1).Size()
	if pause > 0.25 && now.plus(last.Load, -1).Size() < pause*before/3 {
		return nil
	}
	pace := func(from, to point) float64 {
		return to.plus(from.Load, -1).Size() / max(1, to.at.Sub(from.at).Seconds())
	}
	lately := points[len(samples)-leastRises:]
	best.Pace = max(0, min(pace(lately[0], lately[1]), pace(lately[1], now))) // either may hold a burst
	return &best
}

func (l Load) plus(other Load, times int64) Load {
	return Load{CPU: l.CPU + times*other.CPU, Memory: l.Memory + times*other.Memory}
}

// Size is one figure for CPU and memory together: their estimated cost.
func (l Load) Size() float64 {
	return plan.EstimatedCost(cluster.Resources{CPU: l.CPU, Memory: l.Memory})
}
