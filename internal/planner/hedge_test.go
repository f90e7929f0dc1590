package planner_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// fullGroups has a full group at each price, g0, g1 and so on, whose nodes took a minute to boot, and three pending
// pods that each need a node.
func fullGroups(t *testing.T, prices ...float64) *world {
	t.Helper()
	w := newWorld(t)
	for i, price := range prices {
		id := fmt.Sprint("g", i)
		g := w.group(id, "4", "16Gi", 1)
		g.Price.Hourly = price
		g.Instances[0].Created = w.node(id + "-1").CreationTimestamp.Add(-time.Minute)
		w.app("base-"+id, "3", "1Gi", on(id+"-1"))
	}
	w.app("web", "3", "1Gi", pending(3))
	return w
}

// makeMachines has the cloud make all that the targets ask for. None gets a node.
func (w *world) makeMachines() {
	for _, g := range w.groups {
		for i := len(g.Instances); i < g.Target; i++ {
			id := fmt.Sprintf("%s-new-%d", g.ID, i)
			g.Instances = append(g.Instances, cluster.Instance{
				ID: id, ProviderID: "test://" + id, State: cluster.Running, Created: w.now, Owner: g.Instances[0].Owner,
			})
		}
	}
}

func TestOverdueMachinesAreHedged(t *testing.T) {
	type step struct {
		after time.Duration
		want  nodesAdded
	}
	for _, c := range []struct {
		name   string
		prices []float64
		made   bool
		steps  []step
	}{
		{"those not made, at any price", []float64{1, 6}, false, []step{
			{119 * time.Second, nil}, {2 * time.Second, nodesAdded{"g1": 3}}, {0, nil},
		}},
		{"those that are paid for, after a boot for each multiple of the price", []float64{1, 6}, true, []step{
			{359 * time.Second, nil}, {2 * time.Second, nodesAdded{"g1": 3}}, {0, nil},
		}},
		{"by probes once two groups are silent, but for a dear group", []float64{1, 1.1, 1.2, 1.3, 9}, false, []step{
			{121 * time.Second, nodesAdded{"g1": 3}}, {121 * time.Second, nodesAdded{"g2": 2, "g3": 1}}, {0, nil},
			{121 * time.Second, nodesAdded{"g4": 3}},
		}},
		{"by probes alone if two groups' machines never join", []float64{1, 1.1, 1.2, 1.3}, true, []step{
			{121 * time.Second, nodesAdded{"g1": 3}}, {121 * time.Second, nodesAdded{"g2": 1, "g3": 1}}, {0, nil},
			{5 * time.Minute, nil},
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := fullGroups(t, c.prices...)
			for _, step := range append([]step{{0, nodesAdded{"g0": 3}}, {0, nil}}, c.steps...) {
				p := w.decide(step.after)
				wantScaleUps(t, p, step.want)
				w.carryOut(p)
				if c.made {
					w.makeMachines()
				}
				w.decide(0)
			}
		})
	}
}

func TestAHedgeThatIsTooDearYetSaysWhenItIsDue(t *testing.T) {
	w := fullGroups(t, 1, 6)
	w.carryOut(w.decide(0))
	w.makeMachines()
	due := w.now.Add(6 * time.Minute)
	p := w.decide(3 * time.Minute)
	wantFinding(t, p.Pods[0].Finding, plan.ReasonOverdue, "g1 costs more", due.UTC().Format(time.TimeOnly))
	if p.NextScaleUp.IsZero() || p.NextScaleUp.After(due) {
		t.Errorf("the next decision is at %s, want it by %s", p.NextScaleUp, due)
	}
}
