// Package plan holds the types of a decision: the user's Options, and the Plan with its actions and a verdict on every
// node, pending pod and group. The package planner makes a Plan, with the packages below this one. All of them are pure.
package plan

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// Plan is what should happen, and why everything else should not. Its halves are worked out apart, so that the
// slow one never holds up the urgent one.
type Plan struct {
	ScaleUpPlan
	ScaleDownPlan

	// Saving is nil unless the caller has it weighed.
	Saving *Saving
	// Advice is empty unless the caller asks for it.
	Advice Advice
}

// ScaleUpPlan is the urgent half of a Plan. Every list is sorted by name.
type ScaleUpPlan struct {
	ScaleUps  []ScaleUp
	Rollbacks []Rollback
	// Question, unless nil, needs an answer through Memory.Advised before any node is added for pods.
	ExpanderRequest ExpanderRequest
	// Cancel names nodes that are tainted for removal but not yet draining, or closed for their jobs, and that
	// pending pods now need.
	Cancel []string
	// Promised holds, by name, the ready nodes that will take a pending pod once new nodes have taken others.
	Promised map[string]*cluster.Pod
	Pods     []PodVerdict
	Groups   []GroupVerdict
	Demands  []DemandVerdict // one for each Demand that has a Subject
	Quotas   []QuotaVerdict
	// Statuses bring requests, buffers and quotas up to date with this plan. They are in the order in which to write them.
	Statuses []StatusWrite
	// Steer says that a burst of pods waits for new nodes, and should be steered onto them.
	Steer bool
	// Halted, if set, says why no node is added or removed at all.
	Halted *cluster.Finding
	// Warnings say what the input lacks, and how that bends the answer.
	Warnings []string
	// NextScaleUp is when a timer could change this half with no change in the cluster. Zero is never.
	NextScaleUp time.Time
}

// ScaleUp raises a group's target. Like every size in a Plan, From and To leave out Memory.Foreign machines.
type ScaleUp struct {
	cluster.Finding

	Group    string
	From, To int
	Price    cluster.Price // of one node
	Pods     []*cluster.Pod
	Demands  []cluster.Subject // that its nodes are for, beside Pods
	For      Purpose
	// ForGrowth says that cheaper nodes would have done for the pods, and that these suit those expected to follow.
	ForGrowth bool
}

// Purpose is what nodes are added for. Each has its own brake on scale-ups that turn out to be of no use.
type Purpose int

// The purposes.
const (
	ForDemand      Purpose = iota // pending pods and other demand, or a group's minimum
	ForMove                       // running pods that a descheduling policy must move
	ForReplacement                // the pods of nodes that are to go
)

// Rollback gives up on machines that failed or never came.
type Rollback struct {
	cluster.Finding

	Group     string
	Instances []string // to Remove
	// From and To, if they differ, withdraw machines that were asked for and never made. Instances is then empty.
	From, To int
	// WithNodes says that the group scales down only as a whole, so the Instances go in the call that deletes its nodes.
	WithNodes bool
	// Early says that the provision time has not passed, so the group is yet to be backed off.
	Early bool
}

// TimeoutCode is the Failure.Code of a back-off for machines that did not come in time.
const TimeoutCode = "timeout"

// Timeout is the failure of a group whose machines did not come in time.
func Timeout(message string) cluster.Failure {
	return cluster.Failure{Kind: cluster.Other, Code: TimeoutCode, Message: message}
}

// PodOutcome is what becomes of a pending pod.
type PodOutcome string

// The outcomes for a pending pod.
const (
	Fits      PodOutcome = "fits" // on a node that exists or is on its way
	NeedsNode PodOutcome = "scale-up"
	Stuck     PodOutcome = "stuck"
	Ignored   PodOutcome = "ignored"
)

// PodVerdict is the word on one pending pod.
type PodVerdict struct {
	cluster.Finding

	Pod     *cluster.Pod
	Outcome PodOutcome
	Group   string // that it waits for, if any
	// Rejections says, for a stuck pod, why each group fails. Pods of a class share it.
	Rejections []Rejection
}

// Rejection is why one group cannot help a pod.
type Rejection struct {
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

// Backoff keeps a group that failed out of scale-ups for a while.
type Backoff struct {
	Failure cluster.Failure `json:"failure"`
	At      time.Time       `json:"at"`
	Until   time.Time       `json:"until"`
}

// Counts sorts a group's machines by state.
type Counts struct {
	Ready, Starting, Unready, Suspended, Leaving int // with a node
	Unregistered, LongUnregistered, Failed       int // without
	Elsewhere                                    int // said to have a node, which this cluster does not show
	Arriving                                     int // counted on to take pods: starting, unregistered or not yet made
}

// ScaleDownPlan is the slow half of a Plan.
type ScaleDownPlan struct {
	Descheduling Descheduling

	// Disruptions are the nodes that can all go together, the most worthwhile first.
	Disruptions []Disruption
	Nodes       []NodeVerdict // by name
	// Surplus names the nodes that stay for now, and that new pods should keep away from. The first can be spared soonest.
	Surplus []string
	// ForRunningPods are the nodes to add so that pods can move or other nodes can go. Make adds them to the ScaleUps.
	ForRunningPods []ScaleUp
	// UsesNewNodes says that this half should be decided again as soon as the nodes on their way are ready.
	UsesNewNodes bool
	// NextScaleDown is when a timer could change this half with no change in the cluster. Zero is never.
	NextScaleDown time.Time
	// Partial says that consolidation reached its work limit or a limit on new nodes, so that a later plan may save more.
	Partial bool

	// These are for the Memory: the unneeded timers of the nodes that we have tainted, and consolidation's target.
	TaintedSince map[string]time.Time
	TargetFleet  *TargetFleet
	Trials       map[string]Trial // by group
}

// TargetFleet is the fleet that consolidation chose last. Until it is reached, it keeps the next plan from choosing another
// that is merely as good, which would start the timers again or leave new nodes unused. Once it is reached, it keeps
// the pods that have just moved from being moved again for whatever chance has left over.
type TargetFleet struct {
	Sizes     map[string]int `json:"sizes"`            // of the groups, without the nodes that are leaving
	Situation uint64         `json:"situation,string"` // that it was chosen for
	Since     time.Time      `json:"since"`            // when a fleet was first chosen for that situation
	Final     bool           `json:"final"`            // nothing cut the search short
	Trend     Trend          `json:"-"`                // learned again after a restart
}

// Trend is how the requests of all workloads have moved lately, in steps.
type Trend struct {
	Size  float64   // their estimated cost at the last step
	At    time.Time // of that step
	Steps int       // in a row; negative if they fell
}

// Move is one eviction, and where the pod's replacement is expected to be scheduled.
type Move struct {
	Pod      *cluster.Pod
	From, To string         // To is empty for a pod that needs no place, and names the group for a node on its way
	Reason   cluster.Reason // NodeRemoval, or the name of a strategy
	// Profile and Message are set for a strategy's move. Message says what is wrong where the pod is.
	Profile, Message string
	// Rule is the policy.Rule's ID.
	Rule int
	// Waits says that the move is not to be made until a node that is on its way, or in ForRunningPods, is ready.
	Waits bool
	// Avoid are the nodes that must have cluster.MoveTaint until the replacement is scheduled, or it may go there.
	Avoid []string
	// Surge, unless zero, says that the replacement starts first, and for how many of the owner's pods it may at once.
	Surge int
}

// Descheduling is what a policy adds to a Plan. Without one it is empty.
type Descheduling struct {
	// Moves are one cycle's, in the order in which to make them. Those of a node that goes are in its Removal.
	Moves []Move
	// Violations are the ones that are left alone: those of nodes, and then those of pods, by name.
	Violations []Violation
	// Skipped are warnings, one for each profile or strategy that cannot run.
	Skipped []string
	// Loads are the nodes whose soft taints must change before the moves are made.
	Loads []NodeLoad
}

// NodeLoad is a node, and the load that its soft taints are to show.
type NodeLoad struct {
	Node *cluster.Node
	Load policy.Load
}

// Violation is something that a strategy objects to and that no move fixes.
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
	// Complete marks a verdict that has been Completed.
	Complete bool
	// Replace, if set, says why the node is to be replaced, whether or not it can be yet.
	Replace *cluster.Finding
}
