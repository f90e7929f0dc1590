package report

import (
	"strings"
	"testing"
)

// A stored journal is shown on a terminal, added to and stored again.
func FuzzJournal(f *testing.F) {
	f.Add(`{"version":1,"entries":[{"time":"2026-03-02T12:00:00Z","action":"remove","outcome":"failed","node":"a","message":"\u001b[2J","pods":["a/b"],"podCount":-1}]}`)
	f.Add(`{"version":1,"entries":[null,{"action":"scale-up","outcome":"done","group":"g","from":1,"to":2,"hourlyCost":1e308,"repeats":9223372036854775807}]}`)
	f.Add(`{"version":2}`)
	f.Fuzz(func(t *testing.T, stored string) {
		j, err := ParseJournal(stored)
		if err != nil {
			return
		}
		var shown strings.Builder
		if err := j.Text(&shown, Layout{Width: 80}); err != nil || strings.Contains(shown.String(), "\x1b") {
			t.Errorf("shown as %q: %v", shown.String(), err)
		}
		again, err := ParseJournal(j.With(Entry{Action: ScaleUp, Group: "newest"}).Encode())
		if err != nil || len(again) == 0 || len(again) > journalEntries || again[len(again)-1].Group != "newest" {
			t.Errorf("with one more entry it reads back as %+v: %v", again, err)
		}
	})
}

func FuzzStatus(f *testing.F) {
	view := smallView()
	text, _, err := new(Status).Render(view.View, nil, view.Time)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(text)
	f.Add("time: 2026-03-02 12:00:00.5 +0000 UTC\nautoscalerStatus: Running\nnodeGroups: [null, {name: a}]\n")
	f.Add("Cluster-autoscaler status at 2026-03-02:")
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := ReadStatus(text); (r == nil) == (err == nil) || err != nil && strings.ContainsAny(err.Error(), "\n\x1b") {
			t.Errorf("got %+v and %q, want a status or one safe line", r, err)
		}
	})
}

func FuzzSubject(f *testing.F) {
	for _, text := range []string{"no/a", "Pods/shop/web", "group/https://a/b", "node/", "\x1b"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := ParseSubject(text)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\n\x1b") {
				t.Errorf("%q is not one safe line", err)
			}
		} else if again, err := ParseSubject(s.String()); err != nil || again != s {
			t.Errorf("%v reads back as %v: %v", s, again, err)
		}
	})
}
