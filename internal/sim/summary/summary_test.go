package summary

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/sim"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// tell plays at most the first day and a half of a scenario, and holds its text to the width.
func tell(t *testing.T, sc string) (*sim.Result, string) {
	t.Helper()
	s, err := scenario.Parse("test.yaml", strings.NewReader(sc))
	must(t, err)
	s.Duration = min(s.Duration, 36*time.Hour)
	settings, err := flags.Parse(s.Flags)
	must(t, err)
	result, err := sim.New(s, &settings.Control, 1).Run(t.Context())
	must(t, err)
	var b strings.Builder
	must(t, Write(&b, result))
	for line := range strings.SplitSeq(b.String(), "\n") {
		if utf8.RuneCountInString(line) > width {
			t.Errorf("too wide: %s", line)
		}
	}
	return result, b.String()
}

func read(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	must(t, err)
	return string(content)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheBuiltInDayIsToldOnAPage(t *testing.T) {
	_, text := tell(t, read(t, "../scenario/day.yaml"))
	for _, want := range []string{"DECISIONS", "sold out", "█", "^", "Cost ", "Waiting ", "Evictions "} {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
	if lines := strings.Count(text, "\n"); lines > 70 {
		t.Errorf("the report is %d lines long", lines)
	}
}

func TestExamplesFitTheWidth(t *testing.T) {
	files, err := filepath.Glob("../../../examples/*.yaml")
	must(t, err)
	files = slices.DeleteFunc(files, func(file string) bool {
		return !strings.HasPrefix(read(t, file), "# bellows simulate")
	})
	if len(files) == 0 {
		t.Fatal("no examples")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			result, _ := tell(t, read(t, file))
			if len(result.Decisions) == 0 || result.Totals.Killed > 0 {
				t.Errorf("%d decisions, and %d pods killed", len(result.Decisions), result.Totals.Killed)
			}
		})
	}
}

func TestUsersTextStaysText(t *testing.T) {
	_, text := tell(t, `
version: 1
name: "a\e[2Jb"
groups: [{name: a, cpu: 4, memory: 16Gi}]
events: [{note: "c\e]0;d\a"}]`)
	if strings.ContainsAny(text, "\x1b\a") || !strings.Contains(text, `c\x1b]0;d\a`) {
		t.Errorf("got %q", text)
	}
}

func TestAFleetThatLeavesPodsPendingIsNotSaidToSave(t *testing.T) {
	for pending, said := range []bool{true, false} {
		r := &sim.Result{}
		r.Totals.Cost, r.Totals.FixedFleetCost, r.Totals.Pending = 5, 10, pending
		if got := fmt.Sprint(Totals(r)); strings.Contains(got, "50% less") != said {
			t.Errorf("with %d pending: %s", pending, got)
		}
	}
}

func TestAWarningTakesNoEvictionFromItsRemoval(t *testing.T) {
	r := run{&sim.Result{Decisions: []report.Record{
		{Action: report.Evict, Outcome: report.Done, Node: "a-1", Pods: []*cluster.Pod{{Class: &cluster.Class{}}}},
		{Action: report.Remove, Outcome: report.Warned, Group: "a", Node: "a-1"},
		{Action: report.Remove, Outcome: report.Done, Group: "a", Node: "a-1"},
	}}}
	if _, got := r.story(time.Minute)[1].headline(); got != "remove 1 node from a, moving 1 pod" {
		t.Errorf("got %q", got)
	}
}

func TestTheStoryTellsMovesByStrategy(t *testing.T) {
	move := func(action report.Action, outcome report.Outcome, strategy cluster.Reason) report.Record {
		return report.Record{Action: action, Outcome: outcome, Strategy: strategy, Node: "a-1", Pods: []*cluster.Pod{{Class: &cluster.Class{}}}}
	}
	r := run{&sim.Result{Decisions: []report.Record{
		move(report.Evict, report.Done, policy.ReasonDuplicates), move(report.ScheduleReplacement, report.Done, policy.ReasonDuplicates),
		move(report.Evict, report.Skipped, policy.ReasonDuplicates),
		move(report.Evict, report.Done, policy.ReasonDuplicates), move(report.ScheduleReplacement, report.Warned, policy.ReasonDuplicates),
		move(report.Evict, report.DryRun, policy.ReasonNodeTaints), move(report.Evict, report.Done, policy.ReasonNodeTaints),
		{Action: report.Remove, Outcome: report.Done, Group: "a", Node: "a-1"},
	}}}
	var got []string
	for _, p := range r.story(time.Minute) {
		mark, text := p.headline()
		got = append(got, mark+" "+text)
	}
	want := []string{
		"> evict 2 pods for RemoveDuplicates", "! 1 pod missed the predicted node",
		"> would evict 1 pod for RemovePodsViolatingNodeTaints", "> evict 1 pod for RemovePodsViolatingNodeTaints",
		"- remove 1 node from a",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
