package report

import (
	"cmp"
	"fmt"
)

// saving is what --consolidate takes off the planned cost.
type saving struct {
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

// savingOf is nil unless the Plan has been weighed.
func savingOf(v *View) *saving {
	s := v.Plan.Saving
	if s == nil {
		return nil
	}
	caveat := choose(s.Partial, "the search met a work or cluster limit", "")
	if len(v.Snapshot.Groups) == 0 {
		caveat = "no node groups are known"
	}
	return &saving{v.Options.Consolidate.Enabled, round(s.Hourly), round(s.Hourly * hoursAMonth), s.Estimated, s.Removed, s.Added, s.Moved, s.Partial, caveat}
}

func (s *saving) sentence() string {
	text := "--consolidate " + choose(s.Enabled, "saves ", "would save ")
	if s.Hourly == 0 {
		return text + "nothing" + choose(s.caveat != "", ": "+s.caveat, "")
	}
	return text + monthly(s.Hourly, s.Estimated) + " a month: " + s.changes()
}

func (s *saving) changes() string {
	text := plural(s.Remove, "more node") + " removed"
	if s.Add > 0 {
		text += fmt.Sprintf(", %s added", thousands(s.Add))
	}
	return text + ", " + plural(s.Evict, "more pod") + " moved" + choose(s.Partial, " (roughly: it takes more than one round)", "")
}

func (s *saving) figure() figure {
	label := "--consolidate " + choose(s.Enabled, "saves", "would save")
	if s.Hourly == 0 {
		return figure{label, "0", cmp.Or(s.caveat, "no cheaper fleet was found")}
	}
	return figure{label, monthly(s.Hourly, s.Estimated), "a month: " + s.changes()}
}
