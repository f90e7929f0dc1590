package report

import (
	"io"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

func asText(t *testing.T, s sample, l Layout) string {
	t.Helper()
	var b strings.Builder
	if err := Text(&b, s.View, nil, l); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestTextFitsEightyColumnsAtAnySize(t *testing.T) {
	for name, s := range map[string]sample{"empty": emptyView(), "small": smallView(), "large": largeView()} {
		got := asText(t, s, Layout{Width: 80})
		reporttest.Golden(t, "testdata/"+name+".txt", got)
		if long := regexp.MustCompile(`.{81,}`).FindString(got); long != "" || strings.Count(got, "\n") > 100 {
			t.Errorf("%s has %d lines, with the overlong line %q", name, strings.Count(got, "\n"), long)
		}
	}
}

func TestWideTextLeavesNothingOut(t *testing.T) {
	reporttest.Golden(t, "testdata/wide.txt", asText(t, smallView(), Layout{Width: 80, Wide: true}))
	got := asText(t, largeView(), Layout{Width: 80, Wide: true})
	for start, want := range map[string]int{"\n  node-": 5000, "\n  data/": 50_000, "\n  MachineDeployment/": 2000, "\n  - remove ": 1000} {
		if n := strings.Count(got, start); n != want {
			t.Errorf("%d lines start with %q, want %d", n, start, want)
		}
	}
}

func TestColorChangesNothingElse(t *testing.T) {
	colored := asText(t, smallView(), Layout{Width: 80, Color: true})
	stripped := regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(colored, "")
	if want := asText(t, smallView(), Layout{Width: 80}); colored == want || stripped != want {
		t.Errorf("got:\n%s", colored)
	}
}

func TestTextFromTheClusterCannotSteerTheTerminal(t *testing.T) {
	const evil = "x\x1b[2J\r\u009b\u202ey"
	s := emptyView()
	s.group(evil, 1).Finding = because(evil, evil, evil)
	s.node("a"+evil, because(evil, evil, "").WithCommand("kubectl %s", strings.Repeat(evil+" ", 20))).Group = evil
	s.node("b"+evil, unneeded)
	s.stuck(evil, 1, evil)
	s.Plan.ScaleUps = []plan.ScaleUp{{Group: evil, To: 1}}
	s.Plan.Warnings, s.Plan.Halted = []string{evil}, new(because(evil, evil, evil))
	for _, wide := range []bool{false, true} {
		got := asText(t, s, Layout{Width: 80, Wide: wide})
		if strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("got %q", got)
		}
	}
}

func TestJSON(t *testing.T) {
	for name, s := range map[string]sample{"empty": emptyView(), "small": smallView()} {
		var b strings.Builder
		if err := JSON(&b, s.View, nil); err != nil {
			t.Fatal(err)
		}
		reporttest.Golden(t, "testdata/"+name+".json", b.String())
		if strings.Contains(b.String(), "null") {
			t.Errorf("%s has a null", name)
		}
	}
}

func BenchmarkRenderLargeCluster(b *testing.B) {
	v := largeView().View
	var status Status
	for name, render := range map[string]func() error{
		"text":   func() error { return Text(io.Discard, v, nil, Layout{Width: 80}) },
		"json":   func() error { return JSON(io.Discard, v, nil) },
		"status": func() error { _, _, err := status.Render(v, nil, noon); return err },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := render(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkEventsOfLargeCluster(b *testing.B) {
	v, events := largeView().View, NewEvents(statusMap, false)
	for b.Loop() {
		events.View(v)
	}
}
