package scaleup

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// Request is a set of nodes to add. A caller that asks Allows before each Add keeps it within every limit.
type Request struct {
	Counts []int        // of new nodes, by Option.Index
	Added  int          // the sum of Counts
	Size   state.Totals // of the cluster with those nodes

	catalog *Catalog
}

// EmptyRequest returns a request for no nodes.
func (c *Catalog) EmptyRequest() *Request { return c.newRequest(c.noNodes()) }

func (c *Catalog) newRequest(counts []int) *Request {
	r := &Request{catalog: c, Counts: slices.Clone(counts), Size: c.size.Clone()}
	for i, n := range counts {
		if n > 0 {
			r.Size.Add(c.Options[i].Group.NewNode, n)
			r.Added += n
		}
	}
	return r
}

// Add adds one node of the group, or all nodes of an atomic group. It checks no limit.
func (r *Request) Add(o *Option) {
	n := r.step(o)
	r.Counts[o.Index] += n
	r.Added += n
	r.Size.Add(o.Group.NewNode, n)
}

// step is how many nodes the next Add adds.
func (r *Request) step(o *Option) int {
	if o.Group.Atomic {
		return max(1, o.Group.Max-o.Group.Target-r.Counts[o.Index])
	}
	return 1
}

// Allows reports whether Rejection is nil, without building a message.
func (r *Request) Allows(o *Option) bool {
	return o.Blocked == nil && !r.atGroupMaximum(o) && !r.atMaxNodesPerScaleUp(o) && r.clusterLimit(o) == nil
}

// Rejection says why the group cannot add to the request, or is nil.
func (r *Request) Rejection(o *Option) *plan.Rejection {
	switch limit := r.clusterLimit(o); {
	case o.Blocked != nil:
		return o.Blocked
	case r.atGroupMaximum(o):
		return state.AtMaximum(o.Group)
	case limit != nil && limit.Quota != nil:
		return state.AboveQuota(o.Group, limit)
	case limit != nil:
		summary := `exceeded quota: "cluster-wide", resources: ` + limit.Resource
		if limit.Resource == "nodes" {
			summary = "max total nodes in cluster reached"
		}
		why := cluster.Findingf(plan.ReasonClusterLimit, "one more node would pass %s", limit)
		why = why.WithFix("raise %s", limit.Flag)
		if g := r.catalog.state.HoldsInVain(limit); g != nil {
			why.Message += ", which counts the machines that " + g.ID + " never got and keeps for its minimum"
			why.Fix += ", or lower the minimum of " + g.ID
		}
		return o.Group.Reject(summary, why)
	case r.atMaxNodesPerScaleUp(o):
		return o.Group.Reject(state.NotReadyForScaleUp, cluster.Findingf(plan.ReasonClusterLimit,
			"it grows by --max-nodes-per-scaleup (%d) now, and further in the next decision", r.Counts[o.Index]))
	}
	return nil
}

func (r *Request) atGroupMaximum(o *Option) bool {
	return o.Group.Target+r.Counts[o.Index] >= o.Group.Max
}

func (r *Request) atMaxNodesPerScaleUp(o *Option) bool {
	most := r.catalog.state.Options.ScaleUp.MaxNodesPerScaleUp
	return most > 0 && !r.catalog.unpaced && r.Counts[o.Index] >= most
}

// clusterLimit returns the cluster-wide limit that the next Add would pass, or nil.
func (r *Request) clusterLimit(o *Option) *state.LimitBreach {
	return r.Size.AboveMaximum(&r.catalog.state.Options.Limits, o.Group.NewNode, r.step(o))
}

// ScaleUps turns a request into one scale-up for each group that it adds to. Consolidation, descheduling and Replace
// all add nodes for running pods this way.
func (r *Request) ScaleUps(purpose plan.Purpose, why func(o *Option, nodes int) cluster.Finding) (all []plan.ScaleUp) {
	for _, o := range r.catalog.Options {
		if n := r.Counts[o.Index]; n > 0 {
			g := o.Group
			all = append(all, plan.ScaleUp{
				Finding: why(o, n), For: purpose, Group: g.ID, From: g.Target, To: g.Target + n, Price: g.NodePrice,
			})
		}
	}
	return all
}
