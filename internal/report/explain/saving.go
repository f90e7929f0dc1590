package explain

import (
	"fmt"

	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Saving is what --consolidate takes off the planned cost.
type Saving struct {
	Enabled   bool    `json:"enabled"`
	Hourly    float64 `json:"hourlySaving"`
	Monthly   float64 `json:"monthlySaving"`
	Estimated bool    `json:"costEstimated"`
	Remove    int     `json:"remove"`
	Add       int     `json:"add"`
	Evict     int     `json:"evict"`
	Partial   bool    `json:"partial"`

	noGroups bool
}

// partialSaving stands beside a saving if either of the two plans is partial. The whole saving may be more or less.
const partialSaving = "partial: a later plan may change this"

// SavingOf is nil unless the Plan has been weighed.
func SavingOf(v *report.View) *Saving {
	s := v.Plan.Saving
	if s == nil {
		return nil
	}
	return &Saving{
		Enabled: v.Options.Consolidate.Enabled,
		Hourly:  report.Round(s.Hourly), Monthly: report.Round(s.Hourly * report.HoursAMonth), Estimated: s.Estimated,
		Remove: s.Removed, Add: s.Added, Evict: s.Moved, Partial: s.Partial, noGroups: len(v.Snapshot.Groups) == 0,
	}
}

// Sentence says the saving on one line.
func (s *Saving) Sentence() string {
	caveat := text.Either(s.Partial, " ("+partialSaving+")", "")
	if s.Hourly == 0 {
		return s.label() + " nothing" + caveat + text.Either(s.noGroups, ": "+s.whyNothing(), "")
	}
	return s.label() + " " + report.Monthly(s.Hourly, s.Estimated) + " a month" + caveat + ": " + s.changes()
}

func (s *Saving) label() string {
	return "--consolidate " + text.Either(s.Enabled, "saves", "would save")
}

func (s *Saving) whyNothing() string {
	return text.Either(s.noGroups, "no node groups are known", "no cheaper fleet was found")
}

func (s *Saving) changes() string {
	said := report.Plural(s.Remove, "more node") + " removed"
	if s.Add > 0 {
		said += fmt.Sprintf(", %s added", report.Thousands(s.Add))
	}
	return said + ", " + report.Plural(s.Evict, "more pod") + " moved"
}

func (s *Saving) figure() figure {
	f := figure{Label: s.label(), Value: "0", Note: s.whyNothing(), Caveat: text.Either(s.Partial, partialSaving, "")}
	if s.Hourly != 0 {
		f.Value = report.Monthly(s.Hourly, s.Estimated)
		f.Note = "a month: " + s.changes()
	}
	return f
}
