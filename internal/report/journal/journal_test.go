package journal

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

func TestTheJournalIsCapped(t *testing.T) {
	j := Journal{{Action: report.Remove, Outcome: report.Done, Node: "first"}}
	for i := range 1000 {
		j = j.With(Entry{Action: report.Evict, Outcome: report.Done, Strategy: "PodLifeTime", Node: fmt.Sprint(i)}, Entry{Action: report.ScaleUp, Outcome: report.Failed, Group: "spot"})
	}
	if last := j[len(j)-1]; len(j) != 2+maxMoves || j[0].Node != "first" || last.Repeats != 999 {
		t.Errorf("a flood of moves and retries leaves %d entries, from %+v to %+v", len(j), j[0], last)
	}
	long := strings.Repeat("<", 10_000)
	for i := range 1000 {
		e, _ := EntryOf(report.Record{Finding: reporttest.Because("Long", long, long), Action: report.Remove, Outcome: report.Done, Node: fmt.Sprint(i)})
		j = j.With(e)
	}
	stored := j.Encode()
	kept, err := Parse(stored)
	if err != nil || len(j) != MaxEntries || len(stored) > maxBytes+100 || kept[len(kept)-1].Node != "999" {
		t.Errorf("%d entries are stored as %d in %d bytes: %v", len(j), len(kept), len(stored), err)
	}
}
