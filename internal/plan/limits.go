package plan

import (
	"fmt"
	"maps"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// totals is the size of the cluster as its limits measure it.
type totals struct {
	nodes, milliCPU, memory int64
	gpus                    map[string]int64 // by type
}

// totals counts every node, and every machine that may yet become one.
func (c *census) totals() totals {
	var t totals
	for _, n := range c.nodes {
		t.add(n.Node, 1)
	}
	for _, g := range c.groups {
		if coming := g.unmade + len(g.absent) - g.counts.Failed; g.template != nil {
			t.add(g.template, coming)
		} else {
			t.nodes += int64(coming)
		}
	}
	return t
}

// lasting is totals without the machines that are past hope, which make up no part of a minimum.
func (c *census) lasting() totals {
	t := c.totals()
	for _, g := range c.groups {
		if late := g.hopeless - g.counts.Failed; late > 0 && g.template != nil {
			t.add(g.template, -late)
		}
	}
	return t
}

func (t *totals) add(n *cluster.Node, times int) {
	k := int64(times)
	t.nodes += k
	if n.Virtual() {
		return
	}
	size := capacityOf(n)
	t.milliCPU, t.memory = t.milliCPU+k*size.CPU, t.memory+k*size.Memory
	if n.GPUType != "" {
		put(&t.gpus, n.GPUType, t.gpus[n.GPUType]+k*size.GPUs())
	}
}

func (t totals) clone() totals {
	t.gpus = maps.Clone(t.gpus)
	return t
}

// breach is a limit that a change would cross.
type breach struct {
	resource string // as cluster-autoscaler's events name it
	flag     string
	limit    int64
}

func (b *breach) String() string { return fmt.Sprintf("%s (%d)", b.flag, b.limit) }

// above returns the maximum that so many more nodes would cross, or nil.
func (l *Limits) above(t totals, n *cluster.Node, times int) *breach {
	k, size := int64(times), capacityOf(n)
	gpus, limited := l.GPUs[n.GPUType]
	switch {
	case l.MaxNodes > 0 && t.nodes+k > int64(l.MaxNodes):
		return &breach{"nodes", "--max-nodes-total", int64(l.MaxNodes)}
	case ceil(t.milliCPU+k*size.CPU, 1000) > l.Cores.Max:
		return &breach{"cpu", "--cores-total", l.Cores.Max}
	case ceil(t.memory+k*size.Memory, 1<<30) > l.MemoryGiB.Max:
		return &breach{"memory", "--memory-total", l.MemoryGiB.Max}
	case limited && t.gpus[n.GPUType]+k*size.GPUs() > gpus.Max:
		return &breach{n.GPUType, "--gpu-total", gpus.Max}
	}
	return nil
}

// below returns the minimum that the loss of a node would cross, or nil.
func (l *Limits) below(t totals, n *cluster.Node) *breach {
	size := capacityOf(n)
	gpus, limited := l.GPUs[n.GPUType]
	switch {
	case (t.milliCPU-size.CPU)/1000 < l.Cores.Min:
		return &breach{"cpu", "--cores-total", l.Cores.Min}
	case (t.memory-size.Memory)>>30 < l.MemoryGiB.Min:
		return &breach{"memory", "--memory-total", l.MemoryGiB.Min}
	case limited && size.GPUs() > 0 && t.gpus[n.GPUType]-size.GPUs() < gpus.Min:
		return &breach{n.GPUType, "--gpu-total", gpus.Min}
	}
	return nil
}

// keep says which minimum keeps a node, or is nil.
func (l *Limits) keep(t totals, n *cluster.Node) *cluster.Finding {
	b := l.below(t, n)
	if b == nil {
		return nil
	}
	return new(fixed(finding(ReasonClusterMinimum, "without it the cluster would fall below %s", b), "lower the minimum in %s", b.flag))
}

func ceil(amount, unit int64) int64 { return (amount + unit - 1) / unit }
