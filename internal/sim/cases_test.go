package sim

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// TestCases plays each scenario in testdata/cases on several seeds, and holds it to the comments at its end:
//
//	# expect 1 from 10m by 11m: call remove a-1    lines of the transcript; either bound may be left out
//	# expect some at 5m: node a-1 keep .*budget    lines of the state at that time
//	# expect in order: call evict -> call remove   the first line that matches each
//
// A pattern matches from the start of a line. A case that fails prints its transcript.
func TestCases(t *testing.T) {
	files, err := filepath.Glob("testdata/cases/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".yaml"), func(t *testing.T) {
			content := read(t, file)
			scenario, wanted := mustParse(t, content), expectations(t, content)
			for seed := uint64(1); seed <= 3 && !t.Failed(); seed++ {
				t.Run("seed"+strconv.FormatUint(seed, 10), func(t *testing.T) { play(begin(t, scenario, seed), wanted) })
			}
		})
	}
}

type expectation struct {
	text         string
	count        string // a number, "some" or "in order"
	at, from, by time.Duration
	pattern      string
}

var expectationPattern = regexp.MustCompile(`^# expect (\d+|some|in order)(?: at (\w+)|(?: from (\w+))?(?: by (\w+))?): (.+)$`)

// expectations returns those of the state first, in order of time.
func expectations(t *testing.T, content string) (found []expectation) {
	t.Helper()
	for line := range strings.SplitSeq(content, "\n") {
		if !strings.HasPrefix(line, "# expect") {
			continue
		}
		m := expectationPattern.FindStringSubmatch(line)
		if m == nil {
			t.Fatalf("cannot read %q", line)
		}
		when := func(given, otherwise string) time.Duration {
			d, err := scenario.ParseDuration(cmp.Or(given, otherwise))
			if err != nil {
				t.Fatalf("%q: want %v", line, err)
			}
			return d
		}
		found = append(found, expectation{line, m[1], when(m[2], "never"), when(m[3], "0"), when(m[4], "never"), m[5]})
	}
	if len(found) == 0 {
		t.Fatal("the case expects nothing")
	}
	slices.SortStableFunc(found, func(a, b expectation) int { return cmp.Compare(a.at, b.at) })
	return found
}

func play(r *run, wanted []expectation) {
	for _, e := range wanted {
		r.until(min(e.at, r.scenario.Duration))
		switch {
		case e.count == "in order":
			e.checkOrder(r)
		case e.at == scenario.Never:
			e.checkCount(r, r.seen(e.pattern, e.from, e.by), nil)
		default:
			state := r.state()
			e.checkCount(r, matching(e.pattern, state), state)
		}
	}
	r.finish()
}

func (e expectation) checkCount(r *run, found, state []string) {
	if e.count != strconv.Itoa(len(found)) && (e.count != "some" || len(found) == 0) {
		r.t.Errorf("%s\nbut %d match%s", e.text, len(found), prefixed(" in:\n", strings.Join(state, "\n")))
	}
}

func (e expectation) checkOrder(r *run) {
	last := -1
	for pattern := range strings.SplitSeq(e.pattern, " -> ") {
		next := slices.IndexFunc(r.transcript, func(line entry) bool { return matching(pattern, []string{line.text}) != nil })
		if next <= last {
			r.t.Errorf("%s\nbut %q is missing or early", e.text, pattern)
		}
		last = next
	}
}
