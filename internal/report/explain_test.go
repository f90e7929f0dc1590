package report

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/planner"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

func storedJournal(t *testing.T, version int) Journal {
	t.Helper()
	raw, err := os.ReadFile(fmt.Sprintf("testdata/journal-version%d.json", version))
	if err != nil {
		t.Fatal(err)
	}
	j, err := ParseJournal(string(raw))
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func TestExplanations(t *testing.T) {
	s, shop := smallView(), &cluster.Class{Namespace: "shop"}
	s.Snapshot.Node("c").Pods = []*cluster.Pod{newPod(shop, "cache"), newPod(shop, "cach")}
	s.group("MachineSet/one/same", 1)
	s.group("MachineSet/two/same", 1)
	s.Inquire = planner.Default().Inquirer(s.Snapshot, s.Options, s.Time, s.Plan)
	var text, lines strings.Builder
	for _, arg := range []string{
		"node/c", "Nodes/d", "node/old-1", "node/old-2", "pod/data/train-00001", "pod/shop/cache", "pod/shop/cach", "po/web-d", "group/general", "group/spot",
		"node/old-3", "pod/shpo/cache", "pod/train", "group/same", "group/one/same", "group/\x1b[2Jnothing", "deployment/web", "node/",
	} {
		fmt.Fprintf(&text, "\n$ %q\n", arg)
		subject, err := ParseSubject(arg)
		var a *Answer
		if err == nil {
			a, err = Explain(s.View, storedJournal(t, journalVersion), subject, FromController)
		}
		if err != nil {
			fmt.Fprintln(&text, err)
			continue
		}
		// The command renders what has crossed the wire.
		raw, err := json.Marshal(a)
		var received Answer
		if err != nil || json.Unmarshal(raw, &received) != nil || received.Text(&text, Layout{Width: 80}) != nil {
			t.Fatalf("%s: cannot pass on %s: %v", arg, raw, err)
		}
		fmt.Fprintf(&lines, "%s\n", raw)
	}
	reporttest.Golden(t, "testdata/explain.txt", text.String())
	reporttest.Golden(t, "testdata/explain.jsonl", lines.String())
}

func TestAStoredJournalIsReadAndWrittenBack(t *testing.T) {
	j := storedJournal(t, journalVersion)
	var text strings.Builder
	if err := j.Text(&text, Layout{Width: 80}); err != nil {
		t.Fatal(err)
	}
	reporttest.Golden(t, "testdata/history.txt", text.String())
	again, err := ParseJournal(j.Encode())
	if diff := cmp.Diff(j, again); err != nil || diff != "" {
		t.Errorf("after a round trip: %v\n%s", err, diff)
	}
	if recent := j.Since(noon.Add(-6 * time.Hour)); len(recent) != 6 {
		t.Errorf("%d entries in the last six hours, want 6", len(recent))
	}
	for stored, want := range map[string]string{`{"version":3,"entries":{}}`: "format version 3", `{"version":1,`: "damaged", `{}`: "damaged"} {
		if _, err := ParseJournal(stored); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", stored, err, want)
		}
	}
}

func TestAJournalOfVersion1IsMigrated(t *testing.T) {
	if diff := cmp.Diff(storedJournal(t, 2), storedJournal(t, 1)); diff != "" {
		t.Errorf("-version 2 +version 1:\n%s", diff)
	}
}

func TestTheJournalIsCapped(t *testing.T) {
	j := Journal{{Action: Remove, Outcome: Done, Node: "first"}}
	for i := range 1000 {
		j = j.With(Entry{Action: Evict, Outcome: Done, Strategy: "PodLifeTime", Node: fmt.Sprint(i)}, Entry{Action: ScaleUp, Outcome: Failed, Group: "spot"})
	}
	if last := j[len(j)-1]; len(j) != 2+journalMoves || j[0].Node != "first" || last.Repeats != 999 {
		t.Errorf("a flood of moves and retries leaves %d entries, from %+v to %+v", len(j), j[0], last)
	}
	long := strings.Repeat("<", 10_000)
	for i := range 1000 {
		e, _ := EntryOf(Record{Finding: because("Long", long, long), Action: Remove, Outcome: Done, Node: fmt.Sprint(i)})
		j = j.With(e)
	}
	stored := j.Encode()
	kept, err := ParseJournal(stored)
	if err != nil || len(j) != journalEntries || len(stored) > journalBytes+100 || kept[len(kept)-1].Node != "999" {
		t.Errorf("%d entries are stored as %d in %d bytes: %v", len(j), len(kept), len(stored), err)
	}
}
