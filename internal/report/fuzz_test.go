package report_test

import (
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/journal"
	"github.com/bellows-autoscaler/bellows/internal/report/terminal"
)

// A stored journal is shown on a terminal, added to and stored again.
func FuzzJournal(f *testing.F) {
	f.Add(`{"version":1,"entries":[{"time":"2026-03-02T12:00:00Z","action":"remove","outcome":"failed","node":"a","message":"\u001b[2J","pods":["a/b"],"podCount":-1}]}`)
	f.Add(`{"version":1,"entries":[null,{"action":"scale-up","outcome":"done","group":"g","from":1,"to":2,"hourlyCost":1e308,"repeats":9223372036854775807}]}`)
	f.Add(`{"version":2}`)
	f.Fuzz(func(t *testing.T, stored string) {
		j, err := journal.Parse(stored)
		if err != nil {
			return
		}
		var shown strings.Builder
		if err := terminal.WriteJournal(&shown, j, terminal.Layout{Width: 80}); err != nil || strings.Contains(shown.String(), "\x1b") {
			t.Errorf("shown as %q: %v", shown.String(), err)
		}
		again, err := journal.Parse(j.With(journal.Entry{Action: report.ScaleUp, Group: "newest"}).Encode())
		if err != nil || len(again) == 0 || len(again) > journal.MaxEntries || again[len(again)-1].Group != "newest" {
			t.Errorf("with one more entry it reads back as %+v: %v", again, err)
		}
	})
}

func FuzzSubject(f *testing.F) {
	for _, text := range []string{"no/a", "Pods/shop/web", "group/https://a/b", "node/", "\x1b"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := explain.ParseSubject(text)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\n\x1b") {
				t.Errorf("%q is not one safe line", err)
			}
		} else if again, err := explain.ParseSubject(s.String()); err != nil || again != s {
			t.Errorf("%v reads back as %v: %v", s, again, err)
		}
	})
}
