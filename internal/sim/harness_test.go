package sim

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// run is a Simulation with a transcript of all that has happened in it.
type run struct {
	*Simulation

	t          testing.TB
	transcript []entry
}

type entry struct {
	at   time.Duration
	text string
}

const minimal = "version: 1\ngroups:\n  - name: a\n    cpu: 4\n    memory: 16Gi\n"

func mustParse(t testing.TB, sc string) *scenario.Scenario {
	t.Helper()
	s, err := scenario.Parse("test.yaml", strings.NewReader(sc))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// begin sets a scenario up. A test that fails prints the transcript.
func begin(t testing.TB, sc *scenario.Scenario, seed uint64) *run {
	t.Helper()
	settings, err := flags.Parse(sc.Flags)
	if err != nil {
		t.Fatal(err)
	}
	r := &run{Simulation: New(sc, &settings.Control, seed), t: t}
	r.trace = func(line string) { r.transcript = append(r.transcript, entry{r.elapsed, line}) }
	t.Cleanup(func() {
		if t.Failed() {
			var b strings.Builder
			for _, e := range r.transcript[:min(len(r.transcript), 200)] {
				fmt.Fprintf(&b, "\n%12s  %s", e.at, e.text)
			}
			t.Logf("seed %d:%s", seed, &b)
		}
	})
	return r
}

func (r *run) until(at time.Duration) {
	r.t.Helper()
	if err := r.RunUntil(r.t.Context(), at); err != nil {
		r.t.Fatal(err)
	}
}

// finish runs to the end and checks what must hold in every scenario.
func (r *run) finish() *Result {
	r.t.Helper()
	r.until(r.scenario.Duration)
	result := r.summarize()
	if result.Totals.Killed > 0 {
		r.t.Errorf("%d pods were killed without an eviction", result.Totals.Killed)
	}
	for _, g := range r.groups {
		if g.totals.Peak > max(g.spec.Max, g.spec.StartSize()) {
			r.t.Errorf("group %s reached %d machines, past its max of %d", g.spec.Name, g.totals.Peak, g.spec.Max)
		}
	}
	for _, v := range append(result.Nodes, result.Pending...) {
		if v.Reason == "" || v.Message == "" {
			r.t.Errorf("%s has no reason: %+v", v.Name, v.Finding)
		}
	}
	return result
}

// seen returns the transcript's lines that start with a pattern, between two times.
func (r *run) seen(pattern string, from, by time.Duration) (lines []string) {
	for _, e := range r.transcript {
		if e.at >= from && e.at <= by {
			lines = append(lines, e.text)
		}
	}
	return matching(pattern, lines)
}

func matching(pattern string, lines []string) (found []string) {
	re := regexp.MustCompile("^(?:" + pattern + ")")
	for _, line := range lines {
		if re.MatchString(line) {
			found = append(found, line)
		}
	}
	return found
}

// state describes the world as it is now, with the controller's latest verdicts.
func (r *run) state() []string {
	say := func(f cluster.Finding) string {
		return string(f.Reason) + ": " + f.Message + prefixed("; fix: ", f.Fix)
	}
	result := r.summarize()
	lines := []string{fmt.Sprintf("totals pending %d evictions %d", result.Totals.Pending, result.Totals.Evictions)}
	for _, g := range result.Groups {
		lines = append(lines, fmt.Sprintf("billed %s %g hours", g.Name, g.BilledHours))
	}
	if r.view == nil {
		return lines
	}
	for _, v := range r.view.Plan.Groups {
		g := cmp.Or(r.group(v.Group.ID), r.group(path.Base(v.Group.ID)))
		if g == nil { // another cluster's
			continue
		}
		lines = append(lines, fmt.Sprintf("group %s target %d nodes %d %s", g.spec.Name, g.target(), g.made(), say(v.Finding)))
		for _, w := range v.Warnings {
			lines = append(lines, fmt.Sprintf("warning %s %s", g.spec.Name, say(w)))
		}
	}
	for _, v := range r.view.Plan.Nodes {
		if n, err := r.getNode(v.Node.Name); err == nil {
			verdict := map[bool]string{false: "keep", true: "remove"}[v.Remove]
			lines = append(lines, fmt.Sprintf("node %s %s %s %s", n.Name, verdict, marks(n), say(v.Finding)))
		}
	}
	for _, v := range r.view.Plan.Descheduling.Violations {
		lines = append(lines, fmt.Sprintf("violation %s %s", v.Node, say(v.Finding)))
	}
	for _, v := range r.view.Plan.Demands {
		lines = append(lines, fmt.Sprintf("demand %s %s %s", v.Of, v.State, say(v.Finding)))
	}
	for _, v := range r.view.Plan.Pods {
		lines = append(lines, fmt.Sprintf("pod %s %s %s", v.Pod.Key, v.Outcome, say(v.Finding)))
	}
	return lines
}

func prefixed(prefix, s string) string {
	if s == "" {
		return ""
	}
	return prefix + s
}

func read(t testing.TB, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
