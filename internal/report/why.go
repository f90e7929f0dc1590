package report

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Why is a Finding whose fix is present even when empty.
type Why struct {
	Reason  cluster.Reason `json:"reason"`
	Message string         `json:"message"`
	Fix     string         `json:"fix"`
	Command string         `json:"command,omitempty"`
}

func WhyOf(f cluster.Finding) Why {
	_, command := f.SplitFix()
	return Why{Reason: f.Reason, Message: f.Message, Fix: f.Fix, Command: command}
}

type ViolationEntry struct {
	Pod      string         `json:"pod,omitempty"`
	Node     string         `json:"node"`
	Strategy cluster.Reason `json:"strategy"`
	Profile  string         `json:"profile"`
	Why
}

func ViolationOf(v plan.Violation) ViolationEntry {
	return ViolationEntry{text.Either(v.Pod == nil, "", ViolationSubject(&v)), v.Node, v.Strategy, v.Profile, WhyOf(v.Finding)}
}
