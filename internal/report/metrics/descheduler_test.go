package metrics

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

func TestEverNewNamesMakeBoundedSeries(t *testing.T) {
	m := NewDescheduler("v1")
	evict := func(namespace, node string) {
		m.Record(report.Record{Time: ct.Now, Action: report.Evict, Outcome: report.Done, Strategy: policy.ReasonDuplicates, Profile: "p", Node: node,
			Pods: []*cluster.Pod{cluster.NewPod(ct.Pod(namespace+"/web", node, "1", "1Gi"), 0)}})
	}
	seriesAfter := func(d time.Duration) (series []string) {
		m.View(&report.View{Time: ct.Now.Add(d), Snapshot: ct.Snapshot(nil, ct.Node("stays", "4", "16Gi")), Plan: &plan.Plan{}})
		for _, family := range reporttest.Gather(t, m) {
			for _, s := range family.GetMetric() {
				if labels := s.GetLabel(); family.GetName() == "descheduler_pods_evicted_total" {
					series = append(series, fmt.Sprint(labels[0].GetValue(), "/", labels[1].GetValue(), "=", s.GetCounter().GetValue()))
				}
			}
		}
		return series
	}
	evict("shop", "stays")
	for i := range maxEvictionSeries + 6 {
		evict(fmt.Sprint("tenant-", i), "goes")
	}
	evict("shop", "stays")

	if got := len(seriesAfter(lastScrape)); got != maxEvictionSeries+1 {
		t.Errorf("%d series, want %d and one for the rest", got, maxEvictionSeries)
	}
	if got, want := seriesAfter(lastScrape+time.Second), []string{"/=7", "shop/stays=2"}; !slices.Equal(got, want) {
		t.Errorf("once the node has gone, the first series are %q, want only %q", got[:min(5, len(got))], want)
	}
}

func exercisedMoves() *Descheduler {
	m := NewDescheduler("v1")
	m.View(reporttest.MovesView(2))
	m.Cycle(report.Cycle{Took: time.Second}, reporttest.MovesPolicy())
	for _, r := range reporttest.MoveRecords() {
		m.Record(r)
	}
	return m
}
