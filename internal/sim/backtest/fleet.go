package backtest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/recording"
	"github.com/bellows-autoscaler/bellows/internal/sim"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// node is a recorded one. A time that has not come is sim.Never.
type node struct {
	group       string
	estimate    float64 // of its price
	cpu, memory int64

	paid, joined, ready, deleting, gone time.Duration
	// added is unset for those of the snapshot. timed says that paid is when the machine was created.
	added, timed bool
}

// fleet follows the recorded nodes.
type fleet struct {
	nodes   []*node
	present map[string]*node
}

func newFleet(s *cluster.Snapshot) fleet {
	f := fleet{present: map[string]*node{}}
	for _, o := range s.Nodes {
		n := f.add(o.Name, 0, plan.PriceOf(cluster.Price{}, o).Hourly)
		if n.cpu, n.memory = o.Allocatable.CPU, o.Allocatable.Memory; o.Unready == "" {
			n.ready = 0
		}
		if g := s.Member(o.Name).Group; g != nil {
			n.group = g.ID
		}
	}
	return f
}

func (f *fleet) add(name string, at time.Duration, estimate float64) *node {
	n := &node{
		estimate: estimate, paid: at, joined: at, ready: scenario.Never, deleting: scenario.Never, gone: scenario.Never,
	}
	f.nodes, f.present[name] = append(f.nodes, n), n
	return n
}

func (f *fleet) take(e *recording.Entry, start time.Time) error {
	n, at := f.present[e.Name], e.At()
	switch {
	case e.Price < 0 || e.Price > 1e6 || e.CPU < 0 || e.Memory < 0:
		return errors.New("a node's size or price is out of range")
	case e.Is == recording.NodeJoined && (n != nil || e.Name == ""):
		return fmt.Errorf("node %q cannot join: it has no name, or is there already", e.Name)
	case e.Is == recording.NodeJoined:
		f.add(e.Name, at, e.Price).added = true
	case n == nil:
		return fmt.Errorf("there is no node %q", e.Name)
	case e.Is == recording.NodeReady:
		n.ready, n.estimate, n.cpu, n.memory = min(n.ready, at), e.Price, e.CPU, e.Memory
	case e.Is == recording.NodeMatched:
		n.group = e.Group
		if n.added && !e.Created.IsZero() {
			created := e.Created.Sub(start)
			if e.Created.Nanosecond() == 0 { // it was cut to the second
				created += time.Second / 2
			}
			n.paid, n.timed = min(max(0, created), n.joined), created >= 0
		}
	case e.Is == recording.NodeDeleting:
		n.deleting = at
	default:
		n.gone = at
		delete(f.present, e.Name)
	}
	return nil
}

// boot is how long the node took from its order until it could take pods, if that is known.
func (n *node) boot() (time.Duration, bool) {
	return n.ready - n.paid, n.timed && n.ready != scenario.Never
}

// deletion is how long its machine took to go. One that was never seen on its way went between two reads.
func (n *node) deletion() (time.Duration, bool) {
	return max(0, n.gone-n.deleting),
		n.group != "" && n.gone != scenario.Never && (n.timed || n.deleting != scenario.Never)
}

// starting is how long it was in the cluster before it could take pods.
func (n *node) starting() (time.Duration, bool) {
	return n.ready - n.joined, n.added && n.ready != scenario.Never
}

// measured returns a measure of each group's nodes, least first, and under "" that of all.
func (f *fleet) measured(measure func(*node) (time.Duration, bool)) map[string][]time.Duration {
	seen := map[string][]time.Duration{}
	for _, n := range f.nodes {
		if d, known := measure(n); known {
			seen[""] = append(seen[""], d)
			if n.group != "" {
				seen[n.group] = append(seen[n.group], d)
			}
		}
	}
	for _, all := range seen {
		slices.Sort(all)
	}
	return seen
}

// teach gives the simulated cloud the pace of the real one.
func (f *fleet) teach(groups []scenario.Group) {
	boots, starts, deletions := f.measured((*node).boot), f.measured((*node).starting), f.measured((*node).deletion)
	for i := range groups {
		g := &groups[i]
		for _, name := range []string{"", g.Name} {
			if all := boots[name]; all != nil {
				g.Boot = all[len(all)/2]
				// The simulator's boots are spread evenly, so their quartiles are one jitter apart.
				g.Jitter = new(min(g.Boot/2, all[len(all)*3/4]-all[len(all)/4]))
			}
			if all := starts[name]; all != nil {
				g.NotReady = &all[len(all)/2]
			}
			if all := deletions[name]; all != nil {
				g.Deletion = &all[len(all)/2]
			}
		}
	}
}

// bill prices the recorded nodes as the simulator does its own, and samples them at the same times.
func (f *fleet) bill(sc *scenario.Scenario, start time.Time, into *Column) (samples []sim.Sample) {
	groups := map[string]*scenario.Group{}
	for i := range sc.Groups {
		groups[sc.Groups[i].Name] = &sc.Groups[i]
	}
	step := sc.Duration / sim.SampleCount
	for i := range sim.SampleCount {
		samples = append(samples, sim.Sample{Time: start.Add(time.Duration(i) * step)})
	}
	between := func(from, to time.Duration) []sim.Sample {
		index := func(at time.Duration) int { return int(min((at+step-1)/step, sim.SampleCount)) }
		return samples[min(index(from), index(to)):index(to)]
	}
	for _, n := range f.nodes {
		price, used := n.estimate, min(n.gone, sc.Duration)-n.paid
		if g := groups[n.group]; g != nil {
			if g.Price > 0 {
				price = g.Price
			}
			if g.Billing > 0 {
				used = (used + g.Billing - 1).Truncate(g.Billing)
			}
		}
		into.Cost += price * used.Hours()
		if n.added {
			into.NodesAdded++
		}
		for paid, i := between(n.paid, n.gone), 0; i < len(paid); i++ {
			paid[i].HourlyCost += price
		}
		for joined, i := between(n.joined, n.gone), 0; i < len(joined); i++ {
			joined[i].Nodes++
		}
		for ready, i := between(n.ready, n.gone), 0; i < len(ready); i++ {
			ready[i].CapacityCPU += float64(n.cpu) / 1000
			ready[i].CapacityMemory += n.memory
		}
	}
	return samples
}
