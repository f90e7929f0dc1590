package report

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

func TestEverNewNamesMakeBoundedSeries(t *testing.T) {
	m := NewMoveMetrics("v1")
	evict := func(namespace, node string) {
		m.Record(Record{Time: ct.Now, Action: Evict, Outcome: Done, Strategy: policy.ReasonDuplicates, Profile: "p", Node: node,
			Pods: []*cluster.Pod{cluster.NewPod(ct.Pod(namespace+"/web", node, "1", "1Gi"), 0)}})
	}
	seriesAfter := func(d time.Duration) (series []string) {
		m.View(&View{Time: ct.Now.Add(d), Snapshot: ct.Snapshot(nil, ct.Node("stays", "4", "16Gi")), Plan: &plan.Plan{}})
		for _, family := range gather(t, m) {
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
