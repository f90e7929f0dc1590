// Package plan decides what to buy and what to remove, and gives a verdict on every node, pending pod and group.
// It is pure: no I/O, no clock, and the same Plan for the same Input.
package plan

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// Input is all that a decision rests on.
type Input struct {
	Snapshot *cluster.Snapshot
	Memory   *Memory
	Options  *Options
	Now      time.Time
	// Policy, unless nil, adds descheduling. Usage is nil where no metrics source is asked.
	Policy *policy.Policy
	Usage  *policy.Usage
	// Eventually treats unneeded times and scale-down pauses as served, to show where the cluster is heading.
	Eventually bool
	// Asks says that the caller answers a Growth's Question. Without it the gRPC expander lets every group pass.
	Asks bool
}

// Plan is what should happen, and why everything else should not. Its halves are worked out apart, so that the
// slow one never holds up the urgent one.
type Plan struct {
	Growth
	Shrinkage

	// Saving is nil unless the caller has it weighed.
	Saving *Saving
}

// Make works out both halves for a cluster that is seen once. It updates the Input's Memory.
func Make(in Input) *Plan {
	in.Memory.Observe(in.Snapshot, in.Options, in.Now)
	p := &Plan{Growth: Grow(in), Shrinkage: Shrink(in)}
	p.Purchases = withWanted(in, p.Purchases, p.Orders())
	return p
}

// Growth is the urgent half of a Plan. Every list is sorted by name.
type Growth struct {
	Purchases []Purchase
	Rollbacks []Rollback
	// Question, unless nil, needs an answer through Memory.Advised before anything is bought for pods.
	Question Question
	// Reopen names nodes that are closed for removal but not yet draining, and that pending pods now need.
	Reopen []string
	Pods   []PodVerdict
	Groups []GroupVerdict
	// Halted, if set, says why nothing is bought or removed at all.
	Halted *cluster.Finding
	// Warnings say what the input lacks, and how that bends the answer.
	Warnings []string
	// GrowAgain is when a timer could change this half with no change in the cluster. Zero is never.
	GrowAgain time.Time
}

// Purchase raises a group's target. Like every size in a Plan, From and To leave out Memory.Foreign machines.
type Purchase struct {
	cluster.Finding

	Group    string
	From, To int
	Price    cluster.Price // of one node
	Pods     []*cluster.Pod
}

// Rollback gives up on machines that failed or never came.
type Rollback struct {
	cluster.Finding

	Group     string
	Instances []string // to Remove
	// From and To, if they differ, withdraw machines that were asked for and never made. Instances is then empty.
	From, To int
}

// PodOutcome is what becomes of a pending pod.
type PodOutcome string

// The outcomes for a pending pod.
const (
	Fits    PodOutcome = "fits" // on a node that exists or is on its way
	ScaleUp PodOutcome = "scale-up"
	Stuck   PodOutcome = "stuck"
	Ignored PodOutcome = "ignored"
)

// PodVerdict is the word on one pending pod.
type PodVerdict struct {
	cluster.Finding

	Pod     *cluster.Pod
	Outcome PodOutcome
	Group   string // that it waits for, if any
	// Refusals says, for a stuck pod, why each group fails. Pods of a class share it.
	Refusals []Refusal
}

// Refusal is why one group cannot help a pod.
type Refusal struct {
	cluster.Finding

	Group string
	// Summary is the reason in cluster-autoscaler's words, for its events: "max node group size reached".
	Summary string
}

// GroupVerdict is the word on one group.
type GroupVerdict struct {
	cluster.Finding

	Group    *cluster.Group
	Price    cluster.Price // of one node, estimated from capacity if the group has none
	Template *cluster.Node // what a new node is expected to be; nil if unknown
	Counts   Counts
	Healthy  bool
	Backoff  *Backoff // nil unless in force
	// Warnings are what needs a person's attention, whatever the verdict: foreign machines, stuck deletions, and
	// labels that its nodes did not get.
	Warnings []cluster.Finding
}

// Counts sorts a group's machines by state.
type Counts struct {
	Ready, Starting, Unready, Suspended, Leaving int // with a node
	Unregistered, LongUnregistered, Failed       int // without
	Elsewhere                                    int // said to have a node, which this cluster does not show
	Arriving                                     int // counted on to take pods: starting, unregistered or not yet made
}

// Shrinkage is the slow half of a Plan.
type Shrinkage struct {
	Descheduling
	Consolidation

	// Removals are the nodes that can all go together, the most worthwhile first.
	Removals []Removal
	Nodes    []NodeVerdict // by name
	// ShrinkAgain is when a timer could change this half with no change in the cluster. Zero is never.
	ShrinkAgain time.Time

	capped bool                 // nodes were deferred for the work budget
	closed map[string]time.Time // the timers of the nodes that we have closed
}

// Orders are the nodes to buy for pods that are running. A policy's come first, and consolidation then waits.
func (s *Shrinkage) Orders() []Purchase {
	if len(s.Wanted) > 0 {
		return s.Wanted
	}
	return s.Replacements
}

// Removal is an unneeded node.
type Removal struct {
	cluster.Finding // why it can go: Empty, Underutilized, Consolidation or Unready

	Node, Group, Instance string
	Since                 time.Time // unneeded since
	// Due is set once every timer and pause is served. Until then the node only gets the soft taint.
	Due   bool
	Moves []Move // hardest to place first
}

// Move is one eviction, and where the pod's successor is expected to land.
type Move struct {
	Pod      *cluster.Pod
	From, To string         // To is empty for a pod that needs no place, and names the group for a node on its way
	Reason   cluster.Reason // NodeRemoval, or the name of a strategy
	// Profile and Message are set for a strategy's move. Message says what is wrong where the pod is.
	Profile, Message string
	// Rule is the policy.Rule's ID.
	Rule int
	// Waits says that the move is not to be made until a node that is on its way, or Wanted, is ready.
	Waits bool
}

// Descheduling is what a policy adds to a Plan. Without one it is empty.
type Descheduling struct {
	// Moves are one cycle's, in the order in which to make them. Those of a node that goes are in its Removal.
	Moves []Move
	// Wanted are the nodes to buy because only they can mend a violation. Make adds them to the Purchases.
	Wanted []Purchase
	// Violations are the ones that are left alone: those of nodes, and then those of pods, by name.
	Violations []Violation
	// Skipped are warnings, one for each profile or strategy that cannot run.
	Skipped []string
}

// Violation is something that a strategy objects to and that no move mends.
type Violation struct {
	cluster.Finding // what is wrong, and why it is left

	Strategy policy.Name
	Profile  string
	Node     string
	Pod      *cluster.Pod // the one that would have to move; nil if it is about the node as a whole
}

// NodeState is where a node is in its life.
type NodeState string

// The states of a node.
const (
	NodeReady     NodeState = "ready"
	NodeStarting  NodeState = "starting"
	NodeUnready   NodeState = "unready"
	NodeSuspended NodeState = "suspended"
	NodeLeaving   NodeState = "leaving"
)

// NodeVerdict is the word on one node.
type NodeVerdict struct {
	cluster.Finding // the first reason

	Node        *cluster.Node
	Group       string // empty if it is in none
	State       NodeState
	Remove      bool
	Utilization float64
	Price       cluster.Price
	// Also holds every further reason that would keep the node if the first were gone.
	Also []cluster.Finding
}
