package explain

import (
	"cmp"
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

	caveat string // why a saving of nothing may not be the last word
}

// SavingOf is nil unless the Plan has been weighed.
func SavingOf(v *report.View) *Saving {
	s := v.Plan.Saving
	if s == nil {
		return nil
	}
	caveat := text.Either(s.Partial, "the search met a work or cluster limit", "")
	if len(v.Snapshot.Groups) == 0 {
		caveat = "no node groups are known"
	}
	return &Saving{
		Enabled: v.Options.Consolidate.Enabled,
		Hourly:  report.Round(s.Hourly), Monthly: report.Round(s.Hourly * report.HoursAMonth), Estimated: s.Estimated,
		Remove: s.Removed, Add: s.Added, Evict: s.Moved, Partial: s.Partial, caveat: caveat,
	}
}

// Sentence says the saving on one line.
func (s *Saving) Sentence() string {
	said := "--consolidate " + text.Either(s.Enabled, "saves ", "would save ")
	if s.Hourly == 0 {
		return said + "nothing" + text.Either(s.caveat != "", ": "+s.caveat, "")
	}
	return said + report.Monthly(s.Hourly, s.Estimated) + " a month: " + s.changes()
}

func (s *Saving) changes() string {
	said := report.Plural(s.Remove, "more node") + " removed"
	if s.Add > 0 {
		said += fmt.Sprintf(", %s added", report.Thousands(s.Add))
	}
	said += ", " + report.Plural(s.Evict, "more pod") + " moved"
	if s.Partial {
		said += " (roughly: it takes more than one round)"
	}
	return said
}

func (s *Saving) figure() figure {
	label := "--consolidate " + text.Either(s.Enabled, "saves", "would save")
	if s.Hourly == 0 {
		return figure{label, "0", cmp.Or(s.caveat, "no cheaper fleet was found")}
	}
	return figure{label, report.Monthly(s.Hourly, s.Estimated), "a month: " + s.changes()}
}
