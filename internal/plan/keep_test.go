package plan_test

import (
	"slices"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

func TestMachinesWithoutHopeMakeUpNoPartOfTheMinimum(t *testing.T) {
	for _, lost := range []cluster.Instance{{ID: "failed", State: cluster.Failed}, {ID: "late", Created: ct.Now.Add(-time.Hour)}} {
		w := newWorld(t)
		g := w.group("std", "4", "16Gi", 3)
		g.Min, g.Target, g.Instances = 2, 4, append(g.Instances, lost)
		p := w.plan()
		if got := removed(p); !slices.Equal(got, []string{"std-1"}) || len(p.Rollbacks) != 1 {
			t.Errorf("%s: removes %v and rolls back %v", lost.ID, got, p.Rollbacks)
		}
		wantFinding(t, verdictOn(t, p, "std-2").Finding, plan.ReasonAtMinimum, "1 machine that failed")
	}
}
