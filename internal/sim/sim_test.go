package sim

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/bellows-autoscaler/bellows/internal/report"
)

func asJSON(t *testing.T, r *Result) string {
	t.Helper()
	content, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// asText also holds the text to its width.
func asText(t *testing.T, r *Result) string {
	t.Helper()
	var b strings.Builder
	if err := r.WriteText(&b); err != nil {
		t.Fatal(err)
	}
	for line := range strings.SplitSeq(b.String(), "\n") {
		if utf8.RuneCountInString(line) > width {
			t.Errorf("too wide: %s", line)
		}
	}
	return b.String()
}

func TestSameSeedGivesSameRun(t *testing.T) {
	for _, content := range []string{string(dayYAML), read(t, "../../examples/zones.yaml")} {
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
	day, err := Day()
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
	text := asText(t, result)
	for _, want := range []string{"DECISIONS", "sold out", "█", "^", "Cost ", "Waiting ", "Evictions "} {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
	if lines := strings.Count(text, "\n"); lines > 70 {
		t.Errorf("the report is %d lines long", lines)
	}
}

// TestExamples plays the first day and a half of each.
func TestExamples(t *testing.T) {
	files, err := filepath.Glob("../../examples/*.yaml")
	if err != nil {
		t.Fatal(err)
	}
	files = slices.DeleteFunc(files, func(file string) bool { return !strings.HasPrefix(read(t, file), "# bellows simulate") })
	if len(files) == 0 {
		t.Fatal("no examples")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			s := mustParse(t, read(t, file))
			s.Duration = min(s.Duration, 36*time.Hour)
			result := begin(t, s, 1).finish()
			asText(t, result)
			if len(result.Decisions) == 0 {
				t.Error("nothing was decided")
			}
		})
	}
}

func TestUsersTextStaysText(t *testing.T) {
	s := mustParse(t, minimal+`name: "a\e[2Jb"`+"\n"+`events: [{note: "c\e]0;d\a"}]`)
	if text := asText(t, begin(t, s, 1).finish()); strings.ContainsAny(text, "\x1b\a") || !strings.Contains(text, `c\x1b]0;d\a`) {
		t.Errorf("got %q", text)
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

func TestSpan(t *testing.T) {
	for d, want := range map[time.Duration]string{0: "0s", 90 * time.Second: "1m30s", day: "24h", 60 * time.Hour: "2d12h"} {
		if got := span(d); got != want {
			t.Errorf("span(%s) = %s, want %s", d, got, want)
		}
	}
}
