package run

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/journal"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

func TestAPauseHasOneBeginningAndOneEndAcrossLeaders(t *testing.T) {
	began := report.Record{Action: report.Pause, Outcome: report.Done}
	entry, _ := journal.EntryOf(began)
	stored := journal.Journal{entry}.Encode()
	for _, paused := range []bool{true, false} {
		for _, storedFirst := range []bool{true, false} {
			var p past
			view, want := viewWith(""), "[pause resume]"
			view.Time = entry.Time.AddDate(2000, 0, 0)
			var records []report.Record
			if paused {
				view.Snapshot.Pause.Set = true
				records = []report.Record{began}
				want = "[pause]"
			}
			if storedFirst {
				p.store(klog.Logger{}, stored)
			}
			p.add(view, records)
			p.add(view, nil)
			journal, err := journal.Parse(p.store(klog.Logger{}, stored))
			var actions []report.Action
			for _, e := range journal {
				actions = append(actions, e.Action)
			}
			if err != nil || fmt.Sprint(actions) != want {
				t.Errorf("paused %t, stored first %t: got %v (%v), want %s", paused, storedFirst, actions, err, want)
			}
		}
	}
}

func TestTheChartKeepsAShortWaitAndTheCalmAfterIt(t *testing.T) {
	var p past
	for _, at := range []struct {
		after   time.Duration
		pending int
	}{{0, 0}, {10 * time.Second, 19}, {30 * time.Second, 0}, {5 * time.Hour, 2}} {
		v := reporttest.EmptyView()
		v.Time = v.Time.Add(at.after)
		v.Stuck("web", at.pending, "")
		p.add(v.View, nil)
	}
	var got []string
	for _, s := range p.samples {
		got = append(got, fmt.Sprint(s.Time.Sub(reporttest.Noon), " ", s.Pending))
	}
	if want := []string{"0s 19", "30s 0", "5h0m0s 2"}; !slices.Equal(got, want) {
		t.Errorf("the samples are %q, want %q", got, want)
	}
}
