package report

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// Record is one action or outcome of the controller. It becomes one log line, and any events and counters.
type Record struct {
	cluster.Finding

	Time    time.Time `json:"time"`
	Action  Action    `json:"action"`
	Outcome Outcome   `json:"outcome"`
	Group   string    `json:"group,omitempty"`
	Node    string    `json:"node,omitempty"`
	// From and To are the group's target before and after.
	From      int      `json:"from,omitempty"`
	To        int      `json:"to,omitempty"`
	Instances []string `json:"instances,omitempty"`
	// HourlyCost is the change in the bill.
	HourlyCost float64          `json:"hourlyCost,omitempty"`
	Failure    *cluster.Failure `json:"failure,omitempty"`
	// Strategy and Profile are set on all that a descheduling policy causes. Node is then where the pod was, and
	// Destination where its replacement pod is expected or, for ScheduleReplacement, where it is.
	Strategy    cluster.Reason `json:"strategy,omitempty"`
	Profile     string         `json:"profile,omitempty"`
	Destination string         `json:"destination,omitempty"`
	// Pods are those that the action is for, or that it disturbs.
	Pods Pods `json:"pods,omitempty"`
	// Demands are those that a scale-up is for. The message names them.
	Demands []cluster.Subject `json:"-"`
}

// Pods is a list that JSON shows by name.
type Pods []*cluster.Pod

// MarshalJSON writes each pod as NAMESPACE/NAME.
func (pods Pods) MarshalJSON() ([]byte, error) {
	names := make([]string, len(pods))
	for i, p := range pods {
		names[i] = p.Key
	}
	return json.Marshal(names)
}

// Cycle is one round of descheduling.
type Cycle struct {
	Began time.Time
	// Planning is the part of Took that went on deciding. The rest is evictions and waiting for replacements.
	Took, Planning time.Duration
	// Evicted counts would-be evictions too. Requested counts those that go on in the background.
	Evicted, Requested int
}

// Action is something that the controller does.
type Action string

// The actions.
const (
	ScaleUp         Action = "scale-up"
	RollBack        Action = "roll-back"
	Remove          Action = "remove"
	Evict           Action = "evict"
	CancelScaleDown Action = "cancel-scale-down"
	// Release takes a pod out of its ReplicaSet, so that its replacement starts first. Restore puts it back.
	Release Action = "release"
	Restore Action = "restore"
	// Close keeps new pods off a node while its jobs finish, and Reopen undoes that.
	Close  Action = "close"
	Reopen Action = "reopen"
	// ScheduleReplacement is the scheduling of a moved pod's replacement. It is Done if the move has helped, and
	// Warned if not.
	ScheduleReplacement Action = "schedule-replacement"
	// Pause is Warned if its annotation cannot be read, and Failed if it names a time that has passed.
	Pause  Action = "pause"
	Resume Action = "resume"
	// Steer is the end of a burst whose pods were nominated to their nodes.
	Steer Action = "steer"
	// BackOff is always Warned, and has one of the Repeats as its reason.
	BackOff Action = "back-off"
)

// The actions that are backed off because they keep failing to pay.
const (
	ReasonRepeatedUnusedNodes cluster.Reason = "RepeatedUnusedNodes"
	ReasonRepeatedFailedDrain cluster.Reason = "RepeatedFailedDrain"
	ReasonRepeatedMoves       cluster.Reason = "RepeatedMoves"
	ReasonNominationsIgnored  cluster.Reason = "NominationsIgnored"
)

// Repeats lists those reasons, and that of a new node on which pods do not start.
var Repeats = []cluster.Reason{
	ReasonRepeatedUnusedNodes, ReasonRepeatedFailedDrain, ReasonRepeatedMoves, ReasonNominationsIgnored,
	plan.ReasonTrialFailed,
}

// Outcome is how an action stands.
type Outcome string

// The outcomes.
const (
	Started Outcome = "started"
	Done    Outcome = "done"
	Failed  Outcome = "failed"
	Unclear Outcome = "unclear"
	// Warned means that the action goes on in spite of something, such as a volume that never detached.
	Warned Outcome = "warned"
	DryRun Outcome = "dry-run"
	// Skipped is a move that was not asked for after all, or that a limit of the policy held back.
	Skipped Outcome = "skipped"
)

// Cause is why an action went wrong, with the fix if there is one.
func (r Record) Cause() string {
	f := cluster.Finding{Message: r.Message, Fix: r.Advice()}
	if r.Failure != nil {
		f.Message = cmp.Or(r.Failure.Message, r.Message)
	}
	return Sentence(f)
}

// AddsNodes reports whether the Record is a scale-up that counts as made, as an unclear one does.
func (r Record) AddsNodes() bool {
	return r.Action == ScaleUp && (r.Outcome == Done || r.Outcome == Unclear)
}

// MachineCount is how many machines the action adds or takes away.
func (r Record) MachineCount() int { return max(len(r.Instances), r.To-r.From, r.From-r.To) }

// Advice is the Record's fix or, failing that, the provider's.
func (r Record) Advice() string {
	if r.Fix == "" && r.Failure != nil {
		return r.Failure.Fix
	}
	return r.Fix
}

// EvictionLimits holds the descheduler's words for a limit of the policy: in an event, and as the result in a metric.
var EvictionLimits = map[cluster.Reason]struct{ Event, result string }{
	plan.ReasonTotalLimit:     {"total", "maximum number of evicted pods per a descheduling cycle reached"},
	plan.ReasonNodeLimit:      {"node", "maximum number of evicted pods per node reached"},
	plan.ReasonNamespaceLimit: {"namespace", "maximum number of evicted pods per namespace reached"},
}

// DeschedulerResult is the descheduler's name for how an eviction went. It is empty for any other Record.
func (r Record) DeschedulerResult() string {
	switch {
	case r.Strategy == "" || r.Action != Evict:
		return ""
	case r.Outcome == Done, r.Outcome == DryRun:
		return "success"
	case r.Outcome == Started:
		return "background"
	case r.Outcome == Skipped:
		return EvictionLimits[r.Reason].result
	}
	return cmp.Or(EvictionLimits[r.Reason].result, "error")
}
