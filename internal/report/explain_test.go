package report_test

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
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/journal"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
	"github.com/bellows-autoscaler/bellows/internal/report/terminal"
)

func storedJournal(t *testing.T, version int) journal.Journal {
	t.Helper()
	raw, err := os.ReadFile(fmt.Sprintf("testdata/journal-version%d.json", version))
	if err != nil {
		t.Fatal(err)
	}
	j, err := journal.Parse(string(raw))
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func TestExplanations(t *testing.T) {
	s, shop := reporttest.SmallView(), &cluster.Class{Namespace: "shop"}
	s.Snapshot.Node("c").Pods = []*cluster.Pod{reporttest.NewPod(shop, "cache"), reporttest.NewPod(shop, "cach")}
	s.Group("MachineSet/one/same", 1)
	s.Group("MachineSet/two/same", 1)
	s.Inquire = planner.Default().Inquirer(s.Snapshot, s.Options, s.Time, s.Plan)
	var text, lines strings.Builder
	for _, arg := range []string{
		"node/c", "Nodes/d", "node/old-1", "node/old-2", "pod/data/train-00001", "pod/shop/cache", "pod/shop/cach", "po/web-d", "group/general", "group/spot",
		"node/old-3", "pod/shpo/cache", "pod/train", "group/same", "group/one/same", "group/\x1b[2Jnothing", "deployment/web", "node/",
	} {
		fmt.Fprintf(&text, "\n$ %q\n", arg)
		subject, err := explain.ParseSubject(arg)
		var a *explain.Answer
		if err == nil {
			a, err = explain.Ask(s.View, storedJournal(t, journal.FormatVersion), subject, explain.FromController)
		}
		if err != nil {
			fmt.Fprintln(&text, err)
			continue
		}
		// The command renders what has crossed the wire.
		raw, err := json.Marshal(a)
		var received explain.Answer
		if err != nil || json.Unmarshal(raw, &received) != nil || terminal.WriteAnswer(&text, &received, terminal.Layout{Width: 80}) != nil {
			t.Fatalf("%s: cannot pass on %s: %v", arg, raw, err)
		}
		fmt.Fprintf(&lines, "%s\n", raw)
	}
	reporttest.Golden(t, "testdata/explain.txt", text.String())
	reporttest.Golden(t, "testdata/explain.jsonl", lines.String())
}

func TestAStoredJournalIsReadAndWrittenBack(t *testing.T) {
	j := storedJournal(t, journal.FormatVersion)
	var text strings.Builder
	if err := terminal.WriteJournal(&text, j, terminal.Layout{Width: 80}); err != nil {
		t.Fatal(err)
	}
	reporttest.Golden(t, "testdata/history.txt", text.String())
	again, err := journal.Parse(j.Encode())
	if diff := cmp.Diff(j, again); err != nil || diff != "" {
		t.Errorf("after a round trip: %v\n%s", err, diff)
	}
	if recent := j.Since(reporttest.Noon.Add(-6 * time.Hour)); len(recent) != 6 {
		t.Errorf("%d entries in the last six hours, want 6", len(recent))
	}
	for stored, want := range map[string]string{`{"version":3,"entries":{}}`: "format version 3", `{"version":1,`: "damaged", `{}`: "damaged"} {
		if _, err := journal.Parse(stored); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", stored, err, want)
		}
	}
}

func TestAJournalOfVersion1IsMigrated(t *testing.T) {
	if diff := cmp.Diff(storedJournal(t, 2), storedJournal(t, 1)); diff != "" {
		t.Errorf("-version 2 +version 1:\n%s", diff)
	}
}
