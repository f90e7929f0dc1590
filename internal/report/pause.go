package report

import (
	"fmt"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// PauseFinding words a pause that is active. It has a fix only if the annotation may not do what was meant.
func PauseFinding(p cluster.Pause) cluster.Finding {
	f := cluster.Finding{Reason: plan.ReasonPaused, Message: "no pod is evicted and no node removed until "}
	f.Message += text.Either(p.Until.IsZero(), "bellows resume", Stamp(p.Until))
	if p.Unreadable == "" {
		return f
	}
	f.Message += fmt.Sprintf(", since %s is %.60q, which is not true, false or a time such as 2026-03-02T12:00:00Z",
		cluster.PauseAnnotation, p.Unreadable)
	f.Fix = "bellows resume, or bellows pause --for DURATION"
	length, err := text.ParseDuration(p.Unreadable)
	if err == nil && length > 0 {
		f.Fix = "a duration has no start, so for a pause that ends by itself run bellows pause --for " + p.Unreadable
	}
	return f
}

// PauseWarnings is for the formats that do not word a pause otherwise.
func PauseWarnings(v *View) []string {
	if v.Snapshot.Pause.Unreadable == "" {
		return nil
	}
	return []string{Sentence(PauseFinding(v.Snapshot.Pause))}
}
