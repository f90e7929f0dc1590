package sim

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

func asJSON(t *testing.T, r *Result) string {
	t.Helper()
	content, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestSameSeedGivesSameRun(t *testing.T) {
	for _, content := range []string{read(t, "scenario/day.yaml"), read(t, "../../examples/zones.yaml")} {
		s := mustParse(t, content)
		first, again, other := begin(t, s, 1), begin(t, s, 1), begin(t, s, 2)
		if diff := cmp.Diff(asJSON(t, first.finish()), asJSON(t, again.finish())); diff != "" {
			t.Errorf("%s differs between runs:\n%s", s.Name, diff)
		}
		other.finish()
		if !slices.Equal(first.transcript, again.transcript) || slices.Equal(first.transcript, other.transcript) {
			t.Errorf("%s: want the transcript to follow from the seed", s.Name)
		}
	}
}

func TestFlagsDoNotChangeTheTraffic(t *testing.T) {
	const noisy = minimal + "workloads: [{name: web, cpu: 1, traffic: {0h: 20}, noise: 0.5}]\n"
	a := begin(t, mustParse(t, noisy), 1)
	b := begin(t, mustParse(t, noisy+"flags: [--max-nodes-total=2]\n"), 1)
	levels := map[int]bool{}
	for at := time.Minute; at < time.Hour; at += trafficStep {
		a.until(at)
		b.until(at)
		levels[a.workloads[0].replicas] = true
		if a.workloads[0].replicas != b.workloads[0].replicas {
			t.Fatalf("at %s one run has %d replicas and the other %d", at, a.workloads[0].replicas, b.workloads[0].replicas)
		}
	}
	if len(levels) < 3 {
		t.Errorf("the traffic has no noise: %v", levels)
	}
}

func TestBuiltInDay(t *testing.T) {
	day, err := scenario.Day()
	if err != nil {
		t.Fatal(err)
	}
	result := begin(t, day, 1).finish()
	standard, spot := result.Groups[0], result.Groups[1]
	if spot.Added == 0 || spot.Size != 0 || standard.Added == 0 || standard.Size > 4 {
		t.Errorf("want both groups to grow by day and shrink by night, got %+v", result.Groups)
	}
	if !slices.ContainsFunc(result.Decisions, func(d report.Record) bool { return d.Action == report.RollBack }) {
		t.Error("no group was sold out")
	}
	if totals := result.Totals; totals.Pending > 0 || totals.LongestWaitSeconds > 90 {
		t.Errorf("want no pod to wait much longer than one boot, got %+v", totals)
	}
}

func TestNoListIsNull(t *testing.T) {
	if got := asJSON(t, begin(t, mustParse(t, minimal), 1).finish()); strings.Contains(got, "null") {
		t.Errorf("got %.600s", got)
	}
}

func TestRunStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := begin(t, mustParse(t, minimal), 1).Run(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestVersionOneStillPlays(t *testing.T) {
	s := mustParse(t, read(t, "scenario/testdata/version1.yaml"))
	if totals := begin(t, s, 1).finish().Totals; totals.Pods < 12 || totals.Pending != 0 {
		t.Errorf("want the traffic's pods made and placed, got %+v", totals)
	}
}

// FuzzScenario holds that whatever Parse accepts can be set up and played.
func FuzzScenario(f *testing.F) {
	f.Add(minimal)
	f.Add(read(f, "scenario/day.yaml"))
	f.Add(read(f, "scenario/testdata/version1.yaml"))
	f.Fuzz(func(t *testing.T, content string) {
		if strings.Contains(content, "file") {
			return // a flag may name one
		}
		s, err := scenario.Parse("s.yaml", strings.NewReader(content))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "s.yaml:") || strings.Contains(err.Error(), "\n") {
				t.Errorf("want one line that names the file, got %q", err)
			}
			return
		}
		begin(t, s, 1).until(min(s.Duration, time.Minute))
	})
}
