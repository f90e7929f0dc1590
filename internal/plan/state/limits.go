package state

import (
	"fmt"
	"maps"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// Totals is the size of the cluster as its limits measure it.
type Totals struct {
	nodes, milliCPU, memory int64
	gpus                    map[string]int64 // by type
	quotas                  []quotaUse       // only in TotalsForGrowth
}

// Totals counts every node, and every machine that may yet become one.
func (c *Cluster) Totals() Totals {
	var t Totals
	for i, n := range c.Nodes {
		if sketch := c.Snapshot.Sketch(i); sketch != nil && !sketch.Virtual {
			t.nodes++
			t.addResources(n.Node, 1)
		} else {
			t.Add(n.Node, 1)
		}
	}
	for _, g := range c.Groups {
		if coming := g.coming(); g.NewNode != nil {
			t.Add(g.NewNode, coming)
		} else {
			t.nodes += int64(coming)
		}
	}
	return t
}

// coming counts the machines that have no node and may yet get one.
func (g *Group) coming() int { return g.unmade + len(g.absent) - g.Counts.Failed }

// LastingTotals is totals without the machines that are past hope or not yet made, which make up no part of a minimum.
func (c *Cluster) LastingTotals() Totals {
	t := c.Totals()
	for _, g := range c.Groups {
		doubtful := g.Unusable - g.Counts.Failed
		if !g.unmadeTimedOut(c.Now) { // after that they are Unusable
			doubtful += g.unmade
		}
		if doubtful > 0 && g.NewNode != nil {
			t.Add(g.NewNode, -doubtful)
		}
	}
	return t
}

// Add counts a node's resources so many times. A negative number takes them off.
func (t *Totals) Add(n *cluster.Node, times int) {
	t.nodes += int64(times)
	t.addToQuotas(n, int64(times))
	if !n.Virtual() {
		t.addResources(n, int64(times))
	}
}

func (t *Totals) addResources(n *cluster.Node, k int64) {
	size := plan.CapacityOf(n)
	t.milliCPU, t.memory = t.milliCPU+k*size.CPU, t.memory+k*size.Memory
	if n.GPUType != "" {
		put(&t.gpus, n.GPUType, t.gpus[n.GPUType]+k*size.GPUs())
	}
}

// Clone returns a copy that can be changed.
func (t Totals) Clone() Totals {
	t.gpus = maps.Clone(t.gpus)
	t.quotas = slices.Clone(t.quotas)
	return t
}

// LimitBreach is a limit that a change would cross.
type LimitBreach struct {
	Resource string // as cluster-autoscaler's events name it
	Flag     string
	limit    int64
	Quota    *custom.CapacityQuota // that sets the limit, if no flag does
	use      quotaUse
}

// Counts reports whether a node counts against the limit.
func (b *LimitBreach) Counts(n *cluster.Node) bool {
	if b.Quota != nil {
		return b.use.quota.covers(n) && b.use.limit.usedBy(n) > 0
	}
	return b.Flag != "--gpu-total" || n.GPUType == b.Resource
}

func (b *LimitBreach) String() string {
	if b.Quota != nil {
		return "the CapacityQuota " + b.Quota.Name
	}
	return fmt.Sprintf("%s (%d)", b.Flag, b.limit)
}

// AboveMaximum returns the maximum that so many more nodes would cross, or nil.
func (t *Totals) AboveMaximum(l *plan.Limits, n *cluster.Node, times int) *LimitBreach {
	k, size := int64(times), plan.CapacityOf(n)
	gpus, limited := l.GPUs[n.GPUType]
	switch {
	case l.MaxNodes > 0 && t.nodes+k > int64(l.MaxNodes):
		return &LimitBreach{Resource: "nodes", Flag: "--max-nodes-total", limit: int64(l.MaxNodes)}
	case ceil(t.milliCPU+k*size.CPU, 1000) > l.Cores.Max:
		return &LimitBreach{Resource: "cpu", Flag: "--cores-total", limit: l.Cores.Max}
	case ceil(t.memory+k*size.Memory, 1<<30) > l.MemoryGiB.Max:
		return &LimitBreach{Resource: "memory", Flag: "--memory-total", limit: l.MemoryGiB.Max}
	case limited && t.gpus[n.GPUType]+k*size.GPUs() > gpus.Max:
		return &LimitBreach{Resource: n.GPUType, Flag: "--gpu-total", limit: gpus.Max}
	}
	return t.aboveQuota(n, k)
}

// BelowMinimum returns the minimum that the loss of a node would cross, or nil.
func (t *Totals) BelowMinimum(l *plan.Limits, n *cluster.Node) *LimitBreach {
	size := plan.CapacityOf(n)
	gpus, limited := l.GPUs[n.GPUType]
	switch {
	case (t.milliCPU-size.CPU)/1000 < l.Cores.Min:
		return &LimitBreach{Resource: "cpu", Flag: "--cores-total", limit: l.Cores.Min}
	case (t.memory-size.Memory)>>30 < l.MemoryGiB.Min:
		return &LimitBreach{Resource: "memory", Flag: "--memory-total", limit: l.MemoryGiB.Min}
	case limited && size.GPUs() > 0 && t.gpus[n.GPUType]-size.GPUs() < gpus.Min:
		return &LimitBreach{Resource: n.GPUType, Flag: "--gpu-total", limit: gpus.Min}
	}
	return nil
}

// KeptByMinimum says which minimum keeps a node, or is nil.
func (t *Totals) KeptByMinimum(l *plan.Limits, n *cluster.Node) *cluster.Finding {
	b := t.BelowMinimum(l, n)
	if b == nil {
		return nil
	}
	return new(cluster.Findingf(plan.ReasonClusterMinimum, "without it the cluster would fall below %s", b).
		WithFix("lower the minimum in %s", b.Flag))
}

func ceil(amount, unit int64) int64 { return (amount + unit - 1) / unit }
