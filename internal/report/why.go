package report

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Why is a Finding as the commands' JSON has it, where the fix is present even when it is empty.
type Why struct {
	Reason  cluster.Reason `json:"reason"`
	Message string         `json:"message"`
	Fix     string         `json:"fix"`
	Command string         `json:"command,omitempty"`
}

// WhyOf converts a Finding.
func WhyOf(f cluster.Finding) Why {
	_, command := f.SplitFix()
	return Why{Reason: f.Reason, Message: f.Message, Fix: f.Fix, Command: command}
}

// ViolationEntry is the JSON of a violation that a descheduling policy leaves alone.
type ViolationEntry struct {
	Pod      string         `json:"pod,omitempty"`
	Node     string         `json:"node"`
	Strategy cluster.Reason `json:"strategy"`
	Profile  string         `json:"profile"`
	Why
}

// ViolationOf converts a violation.
func ViolationOf(v plan.Violation) ViolationEntry {
	return ViolationEntry{text.Either(v.Pod == nil, "", ViolationSubject(&v)), v.Node, v.Strategy, v.Profile,
		WhyOf(v.Finding)}
}
