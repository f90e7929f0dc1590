package state

import (
	"slices"
	"sync"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Input is all that a decision rests on.
type Input struct {
	Snapshot *cluster.Snapshot
	Memory   *Memory
	Options  *plan.Options
	Now      time.Time
	// Policy, unless nil, adds descheduling. Usage is nil where no metrics source is asked.
	Policy *policy.Policy
	Usage  *policy.Usage
	// Eventually treats unneeded times and scale-down delays as served, to show where the cluster is heading.
	Eventually bool
	// Asks says that the caller puts a plan's Question to the gRPC expander. Without it, every group passes.
	Asks bool
	// WritesStatus says that the caller writes a plan's Statuses. Without it, a plan has none.
	WritesStatus bool
	// Promised is that of the latest scale-up decision, for scale-down to respect.
	Promised map[string]*cluster.Pod
	// Verdicts are that decision's too. Scale-down keeps no room for an all-or-nothing demand that cannot be met.
	Verdicts []plan.DemandVerdict
	// Cache, unless nil, carries work over from earlier Inputs. It ties the Input to the goroutine that owns it.
	Cache *Cache
	// Shared, unless nil, spares a plan the simulations that another has made. They may be made side by side, and must
	// have the same nodes, pods and time, and the same Options but for Consolidate and MaxJobWait.
	Shared *sync.Map
	// Steered holds, by key, the node that each pod of a burst is being steered to. It never changes.
	Steered map[string]string
	// Unsteerable says that nominations have lately been of no use.
	Unsteerable bool

	// Demands are filled in by the planner, the most pressing first.
	Demands []plan.Demand
}

// EnforcesPolicy reports whether scaling must heed the policy.
func (in *Input) EnforcesPolicy() bool {
	return in.Policy != nil && !in.Policy.Predictive && !in.Options.MovesOnly
}

// Consolidates reports whether a group's nodes are consolidated, by its own setting or by the flag.
func (in *Input) Consolidates(g *cluster.Group) bool {
	return plan.Override(g.Settings.Consolidate, in.Options.Consolidate.Enabled)
}

// Consolidating reports whether any group's nodes are.
func (in *Input) Consolidating() bool {
	return slices.ContainsFunc(in.Snapshot.Groups, in.Consolidates)
}

// Expendable reports whether pods of a class neither cause a scale-up nor keep a node.
func (in *Input) Expendable(class *cluster.Class) bool {
	return int(class.Priority) < in.Options.ExpendableBelow
}

// Stopped says why no pod may be evicted and no node removed, for any cause, or is nil. It is the one place that asks
// about the pause and the cluster's health: for the planner, for descheduling and for the controller. Unhealthy is the
// caller's latest word on that.
func (in *Input) Stopped(unhealthy *cluster.Finding) *cluster.Finding {
	s := in.Snapshot
	if s.Pause.Active(in.Now) {
		f := cluster.Findingf(plan.ReasonPaused, "all disruption is paused").WithFix("bellows resume")
		if !s.Pause.Until.IsZero() {
			f.Message += " until " + text.Clock(s.Pause.Until)
		}
		return &f
	}
	for _, kind := range []cluster.Kind{cluster.Nodes, cluster.Pods, cluster.Namespaces} { // a Namespace holds the pause
		if s.Access[kind].Blind() {
			return plan.Unreadable(kind)
		}
	}
	if in.Options.MovesOnly { // the descheduler has no health check
		return nil
	}
	return unhealthy
}

// KeepsRoom reports whether scale-down must heed a demand. It need not if the latest scale-up decision has found that
// the demand waits for something else, or that it is all-or-nothing and cannot be met.
func (in *Input) KeepsRoom(d plan.Demand) bool {
	if d.Idle != nil {
		return false
	}
	v := plan.VerdictOn(in.Verdicts, d.Subject)
	return d.Min == 0 || v == nil || v.State == plan.DemandMet || v.State == plan.DemandArriving
}
