package report_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/events"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/logs"
	"github.com/bellows-autoscaler/bellows/internal/report/metrics"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
	"github.com/bellows-autoscaler/bellows/internal/report/status"
	"github.com/bellows-autoscaler/bellows/internal/report/terminal"
)

func TestMovesInEveryForm(t *testing.T) {
	var b strings.Builder
	view := reporttest.MovesView(2)
	status, _, err := new(status.Renderer).Render(view, nil, view.Time)
	if err := errors.Join(err, terminal.WritePlan(&b, view, nil, terminal.Layout{Width: 80}), explain.WritePlanJSON(&b, view, nil)); err != nil {
		t.Fatal(err)
	}
	b.WriteString(status)
	log := funcr.New(func(_, line string) { b.WriteString(line + "\n") }, funcr.Options{})
	mapper := events.NewMapper(corev1.ObjectReference{}, false)
	show := func(sent []events.Event) {
		for _, e := range sent {
			fmt.Fprintln(&b, "event:", e.Object.Name, e.Type, e.Reason, e.Action, e.Message)
		}
	}
	for _, r := range reporttest.MoveRecords() {
		logs.Record(log, r)
		show(mapper.Record(r))
		show(mapper.Move(r, reporttest.MovesPolicy()))
	}
	var leftovers logs.Leftovers
	for _, v := range []*report.View{view, view, reporttest.MovesView(3)} {
		show(mapper.Violations(v, leftovers.Log(log, v)))
	}
	counters := metrics.NewDescheduler("v1")
	for _, r := range reporttest.MoveRecords() {
		counters.Record(r)
	}
	for _, f := range reporttest.Gather(t, counters) {
		for _, m := range f.GetMetric() {
			if f.GetName() == "descheduler_pods_evicted_total" {
				fmt.Fprintln(&b, "evicted:", m.GetLabel()[3].GetValue(), m.GetCounter().GetValue())
			}
		}
	}
	reporttest.Golden(t, "testdata/moves.txt", b.String())
}

func TestManyViolationsStayShort(t *testing.T) {
	var b strings.Builder
	view := reporttest.MovesView(5000)
	if err := terminal.WritePlan(&b, view, nil, terminal.Layout{Width: 80}); err != nil {
		t.Fatal(err)
	}
	new(logs.Leftovers).Log(funcr.New(func(_, line string) { b.WriteString(line + "\n") }, funcr.Options{}), view)
	if lines := strings.Count(b.String(), "\n"); lines > 60 {
		t.Errorf("the text and the log have %d lines", lines)
	}
}
