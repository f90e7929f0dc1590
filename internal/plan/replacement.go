package plan

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Why a node is replaced, and why a node is added for it.
const (
	ReasonUnhealthy cluster.Reason = "Unhealthy"
	ReasonRequested cluster.Reason = "ReplacementRequested"
	ReasonOutdated  cluster.Reason = "Outdated"
	ReasonExpired   cluster.Reason = "Expired"
)

// ReasonInterrupted is the verdict on a node that has been given notice, and why nodes are added for its pods.
const ReasonInterrupted cluster.Reason = "Interrupted"

// Why a node is not replaced yet.
const (
	ReasonReplacementQueued    cluster.Reason = "ReplacementQueued"
	ReasonOnTrial              cluster.Reason = "NewNodeOnTrial"
	ReasonTrialFailed          cluster.Reason = "NewNodeFailed"
	ReasonNoNewNode            cluster.Reason = "CannotAddReplacement"
	ReasonManyUnhealthy        cluster.Reason = "TooManyUnhealthy"
	ReasonReplacedElsewhere    cluster.Reason = "ReplacedByOthers"
	ReasonReplacementWithdrawn cluster.Reason = "ReplacementWithdrawn"
)

// ReplacementCauses lists Bellows' own causes of replacement, the most pressing first.
func ReplacementCauses() []cluster.Reason {
	return []cluster.Reason{ReasonUnhealthy, ReasonRequested, ReasonOutdated, ReasonExpired}
}

// ReplaceOptions say which nodes are replaced.
type ReplaceOptions struct {
	MaxAge      time.Duration // zero is no limit
	Outdated    bool
	Repair      bool
	RepairAfter time.Duration
}

// Trial is what is remembered of the new nodes that replace a group's. It is part of the saved state.
type Trial struct {
	Definition string `json:"definition,omitempty"` // the group's; a new one starts afresh

	// A run is replacements in a row. Began is when its first node was added, and Last when it last moved on.
	Began time.Time `json:"began,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	// Added is when a node was last added, until a drain has followed.
	Added time.Time `json:"added,omitzero"`
	// First is the first node of the run to be drained, and FirstAt is when.
	First   string    `json:"first,omitempty"`
	FirstAt time.Time `json:"firstAt,omitzero"`
	// Doubted is a node of the run whose pods have yet to be ready.
	Doubted string `json:"doubted,omitempty"`

	// Excused holds the workloads whose pods were failing before they were moved, each with when that was.
	Excused map[string]time.Time `json:"excused,omitempty"`

	// Failures counts the runs in a row that a new node has ended. Failure says how the last did, at FailedAt.
	Failures int       `json:"failures,omitempty"`
	Failure  string    `json:"failure,omitempty"`
	FailedAt time.Time `json:"failedAt,omitzero"`
}
