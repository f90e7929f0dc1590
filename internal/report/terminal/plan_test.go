package terminal

import (
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

func asText(t *testing.T, s reporttest.Fixture, l Layout) string {
	t.Helper()
	var b strings.Builder
	if err := WritePlan(&b, s.View, nil, l); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestTextFitsEightyColumnsAtAnySize(t *testing.T) {
	for name, s := range map[string]reporttest.Fixture{"empty": reporttest.EmptyView(), "small": reporttest.SmallView(), "large": reporttest.LargeView()} {
		got := asText(t, s, Layout{Width: 80})
		reporttest.Golden(t, "testdata/"+name+".txt", got)
		if long := regexp.MustCompile(`.{81,}`).FindString(got); long != "" || strings.Count(got, "\n") > 100 {
			t.Errorf("%s has %d lines, with the overlong line %q", name, strings.Count(got, "\n"), long)
		}
	}
}

func TestWideTextLeavesNothingOut(t *testing.T) {
	reporttest.Golden(t, "testdata/wide.txt", asText(t, reporttest.SmallView(), Layout{Width: 80, Wide: true}))
	got := asText(t, reporttest.LargeView(), Layout{Width: 80, Wide: true})
	for start, want := range map[string]int{"\n  node-": 5000, "\n  data/": 50_000, "\n  MachineDeployment/": 2000, "\n  - remove ": 1000} {
		if n := strings.Count(got, start); n != want {
			t.Errorf("%d lines start with %q, want %d", n, start, want)
		}
	}
}

func TestColorChangesNothingElse(t *testing.T) {
	colored := asText(t, reporttest.SmallView(), Layout{Width: 80, Color: true})
	stripped := regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(colored, "")
	if want := asText(t, reporttest.SmallView(), Layout{Width: 80}); colored == want || stripped != want {
		t.Errorf("got:\n%s", colored)
	}
}

func TestTextFromTheClusterCannotSteerTheTerminal(t *testing.T) {
	const evil = "x\x1b[2J\r\u009b\u202ey"
	s := reporttest.EmptyView()
	s.Group(evil, 1).Finding = reporttest.Because(evil, evil, evil)
	s.Node("a"+evil, reporttest.Because(evil, evil, "").WithCommand("kubectl %s", strings.Repeat(evil+" ", 20))).Group = evil
	s.Node("b"+evil, reporttest.Unneeded)
	s.Stuck(evil, 1, evil)
	s.Plan.ScaleUps = []plan.ScaleUp{{Group: evil, To: 1}}
	s.Plan.Warnings, s.Plan.Halted = []string{evil}, new(reporttest.Because(evil, evil, evil))
	for _, wide := range []bool{false, true} {
		got := asText(t, s, Layout{Width: 80, Wide: wide})
		if strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("got %q", got)
		}
	}
}
