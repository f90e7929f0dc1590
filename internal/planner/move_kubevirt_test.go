package planner_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/planner"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

func virtualMachine(p *corev1.Pod) {
	p.OwnerReferences[0].APIVersion, p.OwnerReferences[0].Kind = "kubevirt.io/v1", policy.VirtualMachine
	note("descheduler.alpha.kubernetes.io/request-evict-only")(p)
}

func TestAVirtualMachineRestsAfterAMigration(t *testing.T) {
	const minute = time.Minute
	for _, c := range []struct {
		name string
		// start, end and earlier are how long ago; an end of zero is a migration under way.
		start, end time.Duration
		earlier    []time.Duration
		left       cluster.Reason
	}{
		{"under way", minute, 0, nil, policy.ReasonMigrating},
		{"lately", 15 * minute, 14 * minute, nil, policy.ReasonMigrationCooldown},
		{"long enough ago", 17 * minute, 16 * minute, nil, ""},
		{"for as long as a slow one took", 40 * minute, 16 * minute, nil, policy.ReasonMigrationCooldown},
		{"twice as long after a second", 30 * minute, 29 * minute, []time.Duration{time.Hour}, policy.ReasonMigrationCooldown},
		{"one before the window", 30 * minute, 29 * minute, []time.Duration{49 * time.Hour}, ""},
		{"no longer than the most", 47 * minute, 46 * minute, []time.Duration{time.Hour, 2 * time.Hour}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := zones(t)
			w.bare("a", taintedWith("maintenance"))
			w.bare("b")
			w.app("vm", "1", "", on("a"), virtualMachine)
			rule := policyOf(policy.NodeTaints{})
			rule.Profiles[0].Evictor.Cooldown = &policy.Cooldown{Base: 15 * minute, Max: 45 * minute, Window: 48 * time.Hour}
			in := w.under(rule)
			wantLeft(t, planner.Default().Make(in), policy.ReasonProtected, "cannot be read")

			m := policy.Migration{Start: in.Now.Add(-c.start)}
			if c.end > 0 {
				m.End = in.Now.Add(-c.end)
			}
			for _, ago := range c.earlier {
				m.Earlier = append(m.Earlier, in.Now.Add(-ago))
			}
			in.Usage = &policy.Usage{Migrations: &policy.Migrations{Read: in.Now, Latest: map[string]policy.Migration{"shop/vm": m}}}
			if p := planner.Default().Make(in); c.left == "" {
				wantMoves(t, p, "vm-1 to b")
			} else {
				wantLeft(t, p, c.left)
			}
		})
	}
}

func TestVirtualMachinesLeaveALoadedNodeForOneThatTheSoftTaintsFavor(t *testing.T) {
	w := zones(t)
	usable := func(n *corev1.Node) { n.Labels["kubevirt"] = "true" }
	load := map[string]float64{"hot": 0.9, "warm": 0.25, "cool1": 0, "cool2": 0, "cool3": 0, "master": 1}
	for _, name := range []string{"hot", "warm", "cool1", "cool2", "cool3"} {
		w.bare(name, usable)
		if name != "warm" { // so that the scheduler would choose warm
			w.app("vm-"+name, "1", "", on(name), virtualMachine)
		}
	}
	w.bare("master", taintedWith("master"))
	w.app("vm-second", "1", "", on("hot"), virtualMachine)
	args := between(policy.MetricResource, 0, 10)
	args.Source, args.Query, args.Deviation, args.SoftTaints = policy.FromPrometheus, "q", true, true
	args.Nodes = labels.SelectorFromSet(labels.Set{"kubevirt": "true"})
	rule := policyOf(args)
	rule.Profiles[0].Evictor.Cooldown = &policy.Cooldown{Base: time.Minute, Max: time.Minute, Window: time.Minute}
	in := w.under(rule)
	in.Options = new(*in.Options)
	in.Options.MovesOnly, in.Options.BackgroundEvictions = true, true
	migrations := &policy.Migrations{Read: in.Now}
	in.Usage = &policy.Usage{Queries: map[string]map[string]float64{"q": load}, Migrations: migrations}

	p := &plan.Plan{ScaleDownPlan: planner.Default().ScaleDown(in)}
	wantMoves(t, p, "vm-hot-1 to cool")
	got := map[string]policy.Load{}
	for _, l := range p.Descheduling.Loads {
		got[l.Node.Name] = l.Load
	}
	if want := map[string]policy.Load{"hot": policy.Overused, "warm": policy.Appropriate}; fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("loads are %v, want %v", got, want)
	}

	migrations.Nodes = map[string]time.Time{"hot": in.Now.Add(-time.Minute)}
	wantLeft(t, &plan.Plan{ScaleDownPlan: planner.Default().ScaleDown(in)}, plan.ReasonSettling)
}
