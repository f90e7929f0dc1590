package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// gauge measures the nodes' use of one resource, through every what-if.
type gauge struct {
	judge *Judge

	name corev1.ResourceName // the one whose allocatable amount is 100%
	// weight is what a pod adds to a node, or nil if that is its request.
	weight func(*cluster.Pod) float64
	// rest is each node's use beyond that of the pods that the Engine counts. It is NaN for a node without a sample.
	rest      []float64
	low, high float64 // percent
}

func (j *Judge) measurable(p *Profile) error {
	for _, s := range p.Strategies {
		switch a, _ := s.Args.(LowUtilization); {
		case a.Source == FromRequests:
		case j.Usage == nil:
			return fmt.Errorf("it needs usage from %s, and there is none", a.Source)
		case a.Source == FromMetricsServer && len(j.Usage.Nodes) == 0,
			a.Source == FromPrometheus && len(j.Usage.Queries[a.Query]) == 0:
			return errors.New(cmp.Or(j.Usage.Faults[a.Source], string(a.Source)+" has given no usage"))
		}
	}
	return nil
}

func (j *Judge) gauge(name corev1.ResourceName, source Source, query string) *gauge {
	g := &gauge{judge: j, name: name, rest: make([]float64, len(j.Snapshot.Nodes))}
	var sample func(*cluster.Node) (float64, bool)
	switch {
	case source == FromPrometheus:
		g.name = corev1.ResourceCPU
		g.weight = j.estimates(query)
		sample = func(n *cluster.Node) (float64, bool) {
			share, ok := j.Usage.Queries[query][n.Name]
			return share * float64(n.Allocatable.CPU), ok
		}
	case source == FromMetricsServer && name != corev1.ResourcePods:
		g.weight = func(p *cluster.Pod) float64 {
			if used, ok := j.Usage.Pods[p.Key]; ok {
				return float64(used.Get(name))
			}
			return float64(p.Requests.Get(name))
		}
		sample = func(n *cluster.Node) (float64, bool) {
			used, ok := j.Usage.Nodes[n.Name]
			return float64(used.Get(name)), ok
		}
	}
	for id, n := range j.Snapshot.Nodes {
		if sample != nil {
			var ok bool
			g.rest[id], ok = sample(n)
			if !ok {
				g.rest[id] = math.NaN()
			}
		}
		for _, p := range n.Pods {
			if sample != nil || p.Terminating() {
				g.rest[id] -= g.of(p)
			}
		}
	}
	return g
}

// estimates shares out each node's measured use by its pods' CPU requests, since a query knows nothing of pods.
func (j *Judge) estimates(query string) func(*cluster.Pod) float64 {
	weights := map[string]float64{}
	for _, n := range j.Snapshot.Nodes {
		var requested int64
		for _, p := range n.Pods {
			requested += max(1, p.Requests.CPU+p.Unsized.CPU)
		}
		for _, p := range n.Pods {
			weights[p.Key] = j.Usage.Queries[query][n.Name] * float64(n.Allocatable.CPU) * float64(max(1,
				p.Requests.CPU+p.Unsized.CPU)) / float64(requested)
		}
	}
	return func(p *cluster.Pod) float64 { return weights[p.Key] }
}

func (g *gauge) of(p *cluster.Pod) float64 {
	if g.weight != nil {
		return g.weight(p)
	}
	return float64(p.Holds.Get(g.name))
}

// percent is a node's use with an amount added. Terminating pods count as gone.
func (g *gauge) percent(id fit.NodeID, more float64) float64 {
	size := g.judge.Engine.Node(id).Allocatable.Get(g.name)
	if size == 0 {
		return 0
	}
	if int(id) < len(g.rest) {
		more += g.rest[id]
	}
	if g.weight == nil {
		return 100 * (more + float64(size-g.judge.Engine.Free(id).Get(g.name))) / float64(size)
	}
	for _, p := range g.judge.Engine.Pods(id) {
		if !p.Terminating() {
			more += g.weight(p)
		}
	}
	return 100 * more / float64(size)
}

// has reports whether a node has any of the resource. One that has none is at 0%, and yet has no room.
func (g *gauge) has(id fit.NodeID) bool { return g.judge.Engine.Node(id).Allocatable.Get(g.name) > 0 }

// over is by how many points a node would be above the target.
func (g *gauge) over(id fit.NodeID, more float64) float64 {
	if over := g.percent(id, more) - g.high; over > slack {
		return over
	}
	return 0
}

// aroundMean turns the bounds from deviations into percentages.
func (g *gauge) aroundMean() {
	sum, n := 0.0, 0.0
	for id := range g.judge.Targets.All {
		if used := g.percent(id, 0); g.judge.selected.Has(id) && g.has(id) && !math.IsNaN(used) {
			sum, n = sum+used, n+1
		}
	}
	mean := sum / max(1, n)
	g.low = max(0, mean-g.low)
	g.high = min(100, mean+g.high)
}

type gauges []*gauge

func (j *Judge) gauges(low, high Thresholds, source Source, query string) (all gauges) {
	for _, name := range slices.Sorted(maps.Keys(low)) {
		g := j.gauge(name, source, query)
		g.low, g.high = low[name], high[name]
		all = append(all, g)
	}
	return all
}

// underused returns the nodes of a set that are at or below every lower bound, and their number. The bounds say
// nothing of a node that has none of their resources.
func (gs gauges) underused(among, selected fit.Set) (set fit.Set, n int) {
	for id := range among.All {
		above := func(g *gauge) bool {
			used := g.percent(id, 0)
			return used > g.low+slack || math.IsNaN(used)
		}
		judged := slices.ContainsFunc(gs, func(g *gauge) bool { return g.has(id) })
		if selected.Has(id) && judged && !slices.ContainsFunc(gs, above) {
			set.Add(id)
			n++
		}
	}
	return set, n
}

// takes reports whether a node is known to stay within every target with a pod added.
func (gs gauges) takes(p *cluster.Pod, id fit.NodeID) bool {
	return !slices.ContainsFunc(gs, func(g *gauge) bool {
		used := g.percent(id, g.of(p))
		return used > g.high+slack || math.IsNaN(used)
	})
}

// anyTakes returns a test of whether some node of a set takes a replacement pod. It keeps its last answer, since one
// pod is asked about for many destinations in a row.
func (gs gauges) anyTakes(among fit.Set) func(*cluster.Pod) bool {
	var last *cluster.Pod
	var found bool
	return func(p *cluster.Pod) bool {
		if p != last {
			last, found = p, false
			for id := range among.All {
				if found = gs.takes(p, id); found {
					break
				}
			}
		}
		return found
	}
}

// relief is by how many points a pod's leaving would bring its node towards the target, were there no floor.
func (gs gauges) relief(p Placed) (sum float64) {
	for _, g := range gs {
		if g.over(p.At, 0) > 0 {
			sum += 100 * g.of(p.Pod) / float64(g.judge.Engine.Node(p.At).Allocatable.Get(g.name))
		}
	}
	return sum
}

// excess is by how many points a node would be above the target with these pods back on it.
func (gs gauges) excess(id fit.NodeID, back ...Placed) (sum float64) {
	for _, g := range gs {
		more := 0.0
		for _, p := range back {
			more += g.of(p.Pod)
		}
		sum += g.over(id, more)
	}
	return sum
}

// smallGain, in points of a node, is too little for an eviction that leaves the node above the target.
const smallGain = 5

// needless picks, of the pods that have left a node, those that it can keep and be no further above the target. If
// it is still above, the small pods stay too, unless between them they make a real difference. With a target of 50:
//
//	from 85, a pod of 10 and then one of 40 have left: the first is needless
//	from 85, ten pods of 1 have left: all are needless
//	from 85, thirty pods of 1 have left: none is
func (gs gauges) needless(moved []Placed) (stay []Placed) {
	if len(moved) == 0 {
		return nil
	}
	at := moved[0].At
	left := gs.excess(at)
	var small []Placed
	for _, p := range slices.SortedStableFunc(slices.Values(moved), func(a, b Placed) int {
		return cmp.Compare(gs.excess(at, a), gs.excess(at, b))
	}) {
		if with := append(slices.Clip(stay), p); gs.excess(at, with...) <= left+slack {
			stay = with
		} else if gs.excess(at, p)-left <= smallGain+slack {
			small = append(small, p)
		}
	}
	if left > 0 && gs.excess(at, small...)-left < max(2*smallGain, left) {
		stay = append(stay, small...)
	}
	return stay
}

func (j *Judge) lowUtilization(a LowUtilization) *Rule {
	gs := j.gauges(a.Thresholds, a.Target, a.Source, a.Query)
	chosen := func(id fit.NodeID) bool { return matches(a.Nodes, j.Engine.Node(id).Labels) }
	gs.leaveOut(chosen)
	if a.Deviation {
		for _, g := range gs {
			g.aroundMean()
		}
	}
	open := slices.Clone(j.Targets)
	for id := range j.Targets.All {
		if j.Engine.Node(id).Unschedulable {
			open.Delete(id)
		}
	}
	underused, n := gs.underused(open, j.selected)
	r := &Rule{Aim: Balance, PerNode: a.PerNode, Needless: gs.needless, floating: a.Deviation}
	if n == 0 {
		r.Idle = "no node that is open and stays is at or below every threshold"
	} else if n <= a.NumberOfNodes {
		r.Idle = fmt.Sprintf("the underutilized nodes number %d, which is not above numberOfNodes", n)
	}
	if a.SoftTaints {
		r.load = func(id fit.NodeID) Load { return gs.load(id, n > 0) }
	}
	r.Measured = a.Source != FromRequests
	// How full of requests a node may get is for scale-down to say. Of measured load it knows nothing.
	r.perFleet = !r.Measured
	if a.Source == FromPrometheus && a.PerNode == nil {
		r.PerNode = new(1)
	}
	r.concerns = func(c *cluster.Class) bool { return (r.Idle == "" || j.Underway) && !c.Daemon && !c.Mirror }
	r.shared = func(p Placed) caseKey { return caseKey{node: p.At} }
	r.Gravity = func(p Placed) int { return one(gs.relief(p) > 0) }
	r.order = func(x, y Placed) int { return cmp.Or(leastMissed(x, y), cmp.Compare(gs.relief(y), gs.relief(x))) }
	r.Describe = func(p Placed) string { return r.Overload(p.At) }
	r.Overload = func(id fit.NodeID) string {
		g := slices.MaxFunc(gs, func(x, y *gauge) int { return cmp.Compare(x.over(id, 0), y.over(id, 0)) })
		if g.over(id, 0) == 0 {
			return ""
		}
		of := "its " + string(g.name)
		if a.Source == FromPrometheus {
			of = "what the query measures"
		}
		return fmt.Sprintf("%s is at %.0f%% of %s, above the target of %.0f%%", j.Engine.Node(id).Name,
			g.percent(id, 0), of, g.high)
	}
	r.harm = func(p *cluster.Pod, on fit.NodeID) (sum float64) {
		if j.selects(on) {
			for _, g := range gs {
				sum += g.over(on, g.of(p)) - g.over(on, 0)
			}
		}
		return sum
	}
	// The underutilized nodes' room is what justifies a move, but a node between the bounds does as well for the pod.
	justified := gs.anyTakes(underused)
	r.wants = func(p *cluster.Pod, on fit.NodeID) bool {
		if j.selected.Has(on) && chosen(on) && gs.takes(p, on) && justified(p) {
			return true
		}
		// KubeVirt's query gives the excess over the mean, which hides how much room a node has. There it is enough
		// that the harm gets less; the cool-down keeps a wrong guess from being repeated.
		migrates := r.Evictor.Cooldown != nil && p.Owner.Kind == VirtualMachine
		return (underused.Has(on) || j.Underway && j.selected.Has(on) && chosen(on)) &&
			(migrates || !slices.ContainsFunc(gs, func(g *gauge) bool { return g.over(on, g.of(p)) > 0 }))
	}
	return r
}

func (j *Judge) highUtilization(a HighUtilization) *Rule {
	gs := j.gauges(a.Thresholds, nil, FromRequests, "")
	underused, n := gs.underused(j.Sources, j.selected)
	if n <= a.NumberOfNodes && !j.Underway {
		underused = nil
	}
	r := &Rule{Aim: Pack}
	r.concerns = func(c *cluster.Class) bool {
		requested := func(g *gauge) bool { return g.name != corev1.ResourcePods && containersRequest(c, g.name) }
		return !c.Daemon && !c.Mirror && (!a.OnlyThresholding || slices.ContainsFunc(gs, requested))
	}
	r.shared = func(p Placed) caseKey { return caseKey{node: p.At} }
	r.Gravity = func(p Placed) int { return one(underused.Has(p.At)) }
	r.Describe = func(p Placed) string { return p.Pod.Node + " is at or below every threshold" }
	// To fill an empty node in order to empty another gains nothing.
	r.wants = func(_ *cluster.Pod, on fit.NodeID) bool {
		return slices.ContainsFunc(j.Engine.Pods(on), func(p *cluster.Pod) bool {
			return !p.Terminating() && r.concerns(p.Class)
		})
	}
	return r
}

// containersRequest reports whether a container requests the resource. Pod-level requests and overhead do not count.
func containersRequest(c *cluster.Class, name corev1.ResourceName) bool {
	requests := c.Requests
	if c.Containers != nil {
		requests = c.Containers.Requests
	}
	return requests.Get(name) > c.Overhead.Get(name)
}
