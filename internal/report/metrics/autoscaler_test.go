package metrics

import (
	"fmt"
	"strings"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

// exercised has a series in every family.
func exercised(perGroup bool) *Autoscaler {
	m, s := NewAutoscaler(perGroup), reporttest.SmallView()
	s.Plan.Groups[1].Template = &cluster.Node{GPUType: "l4", Allocatable: cluster.Resources{Scalars: []cluster.Scalar{{Name: "nvidia.com/gpu", Value: 1}}}}
	s.Snapshot.Nodes[0].Taints = []corev1.Taint{{Key: cluster.SoftTaint}, {Key: "team"}}
	s.Options.Limits.Cores.Max = 24
	s.Plan.Nodes[0].Replace = &cluster.Finding{Reason: "Outdated"}
	s.Stuck("wide", 1, `exceeded quota: "cluster-wide", resources: cpu`)
	m.View(s.View)
	for _, r := range append(reporttest.EveryAction(), report.Record{Action: report.ScaleUp, Outcome: report.Done, Group: "spot", To: 1}) {
		m.Record(r)
	}
	m.Took(StepScaleUp, time.Millisecond)
	m.Alive(reporttest.Noon.Add(time.Minute))
	return m
}

func TestMetricValues(t *testing.T) {
	var b strings.Builder
	for _, family := range reporttest.Gather(t, exercised(true)) {
		for _, m := range family.GetMetric() {
			b.WriteString(family.GetName())
			for _, l := range m.GetLabel() {
				fmt.Fprintf(&b, " %s=%s", l.GetName(), l.GetValue())
			}
			observations := m.GetHistogram().GetSampleCount() + m.GetSummary().GetSampleCount()
			fmt.Fprintf(&b, " %.10g\n", m.GetGauge().GetValue()+m.GetCounter().GetValue()+float64(observations))
		}
	}
	reporttest.Golden(t, "testdata/metrics.txt", b.String())
}

func TestReferenceIsCurrent(t *testing.T) {
	m := exercised(true)
	moves := exercisedMoves()
	families := append(reporttest.Gather(t, m), reporttest.Gather(t, moves)...)
	if want := len(m.vectors) + len(gauges(&scrape{})) + len(moves.vectors) + len(moveGauges(nil)); len(families) != want {
		t.Fatalf("only %d of %d families have a series, so the page would lack the rest", len(families), want)
	}
	var b strings.Builder
	for _, prefix := range []string{own, upstream, descheduler} {
		fmt.Fprintf(&b, "\n## `%s*`\n\n| Name | Type | Labels | Meaning |\n| --- | --- | --- | --- |\n", prefix)
		for _, f := range families {
			if strings.HasPrefix(f.GetName(), prefix) {
				labels := list.Map(f.GetMetric()[0].GetLabel(), func(l *dto.LabelPair) string { return "`" + l.GetName() + "`" })
				fmt.Fprintf(&b, "| `%s` | %s | %s | %s |\n", f.GetName(), strings.ToLower(f.GetType().String()), strings.Join(labels, ", "), f.GetHelp())
			}
		}
	}
	reporttest.Generated(t, "../../../docs/reference/metrics.md", b.String())
}

func TestAStandbyHasNoSeries(t *testing.T) {
	if got := reporttest.Gather(t, NewAutoscaler(true)); len(got) > 0 {
		t.Errorf("got %d families", len(got))
	}
}

func TestSeriesDoNotGrowWithTheCluster(t *testing.T) {
	m := NewAutoscaler(false)
	m.View(reporttest.LargeView().View)
	for i := range 1000 {
		m.Record(report.Record{Action: report.ScaleUp, Outcome: report.Failed, Finding: cluster.Finding{Reason: plan.ReasonPendingPods}, Failure: &cluster.Failure{Code: fmt.Sprint("\xff", i)}})
	}
	series := 0
	for _, f := range reporttest.Gather(t, m) {
		series += len(f.GetMetric())
	}
	if series > 200 {
		t.Errorf("%d series", series)
	}
}
