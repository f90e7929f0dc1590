package machines

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

const drainHook = "pre-drain.delete.hook.machine.cluster.x-k8s.io/backup"

func (o obj) deleting() obj { return o.with("metadata.deletionTimestamp", "'2026-01-01T00:00:00Z'") }

func TestTargetLeavesOutPlacesThatDeletingMachinesFill(t *testing.T) {
	set := func(apiVersion string, replicas int) []obj {
		s := sized(apiVersion, kindSet, "s", replicas)
		return []obj{s, s.machine("a"), s.machine("b").deleting()}
	}
	// The last Machine of the old set is held, and the new set has one of the two that it should.
	afterRollout := func(apiVersion, path, strategy string) []obj {
		d := sized(apiVersion, kindDeployment, "d", 2).with(path, strategy)
		old := d.set("old", 1, 0).with("status.replicas", "1")
		current := d.set("new", 2, 1)
		return []obj{d, old, current, old.machine("a").deleting(), current.machine("b")}
	}
	for name, tc := range map[string]struct {
		objects  []obj
		target   int
		noShrink cluster.Reason
	}{
		"removed":                      {set(capi, 1), 1, ""},
		"its replacement has to wait":  {set(capi, 2), 1, ""},
		"and one more is asked for":    {set(capi, 3), 2, ReasonReplicasUnsettled},
		"the Machine API ignores it":   {set(mapi, 2), 2, ReasonReplicasUnsettled},
		"an old set's, within surge":   {afterRollout(capi, "spec.rollout", "{}"), 2, ReasonReplicasUnsettled},
		"an old set's, with no surge":  {afterRollout(capi, "spec.rollout.strategy", "{rollingUpdate: {maxSurge: 0%}}"), 1, ""},
		"an old set's, under OnDelete": {afterRollout(capiOld, "spec.strategy", "{type: OnDelete}"), 1, ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := onlyGroup(t, tc.objects...)
			if g.Target != tc.target {
				t.Errorf("got the target %d, want %d", g.Target, tc.target)
			}
			wantFinding(t, g.NoShrink, tc.noShrink)
			wantFinding(t, g.NoGrow, "")
		})
	}
}

func TestHeldMachinesAtTheMaximumAreNamed(t *testing.T) {
	s := sized(capi, kindSet, "s", 1).limits("0", "2")
	wantFinding(t, onlyGroup(t, s, s.machine("a"), s.machine("b").deleting()).NoGrow, ReasonDeletionHeld, "fleet/b", "maximum of 2")
}

func TestHeldSaysWhatADeletionWaitsFor(t *testing.T) {
	c, o := sized(capi, kindSet, "s", 0), sized(mapi, kindSet, "s", 0)
	for words, objects := range map[string][]obj{
		drainHook:          {c, c.machine("m").deleting().note(drainHook, "")},
		"example.com/hold": {c, c.machine("m").deleting().with("metadata.finalizers", "[example.com/hold]")},
		"a pause":          {c, c.machine("m").deleting().note(pausedAnnotation, "")},
		"Drain not completed yet: Pod a/b": {c, c.machine("m").deleting().
			with("status.conditions", `[{type: Deleting, status: 'True', message: "Drain not completed yet:\n* Pod a/b"}]`)},
		"the hooks etcd": {o, o.machine("m").deleting().with("spec.lifecycleHooks", "{preTerminate: [{name: etcd}]}")},
	} {
		wantFinding(t, onlyGroup(t, objects...).Instances[0].Held, ReasonDeletionHeld, "/m", words)
	}
}

// playSet stands in for Cluster API's MachineSet controller, as far as it makes Machines.
func (s *still) playSet(until func() bool) {
	s.t.Helper()
	made := 3
	s.Eventually("the scale-up to return", func() error {
		s.refresh(s.set)
		for ; made < s.set.replicas(); made++ {
			s.create(s.set.machine(fmt.Sprint("new", made)))
		}
		return rig.Equal(until(), true)
	})
}

func TestScaleUpGetsItsMachinePastAHeldDeletion(t *testing.T) {
	for name, tc := range map[string]struct {
		removed      bool // by us; otherwise by a health check, which leaves replicas at 3
		maximum      string
		to, replicas int
		noGrow       cluster.Reason
	}{
		"after a removal":   {true, "10", 4, 4, ""},
		"after remediation": {false, "10", 3, 3, ""},
		"up to the maximum": {true, "4", 4, 3, ReasonDeletionHeld},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStill(t, rig.ClusterAPI)
			s.edit(s.set, func(o obj) obj { return o.limits("0", tc.maximum) })
			s.edit(s.a, func(o obj) obj { return o.with("metadata.finalizers", "[example.com/hold]") })
			if tc.removed {
				s.scaleTo(2)
			}
			s.must(s.Client.Delete(t.Context(), s.a.DeepCopy()))
			p := s.open()
			done := make(chan error, 1)
			go func() { done <- p.Resize(t.Context(), s.id, 2, tc.to) }()
			s.playSet(func() bool { return len(done) > 0 })
			s.must(<-done)

			// Replicas is the number of Machines that stay, so nothing is made when the held one goes.
			s.want(int64(tc.replicas))
			g := s.fleet(p).Groups[0]
			s.must(rig.Equal([2]int{g.Target, len(g.Instances)}, [2]int{tc.replicas, tc.replicas + 1}))
			wantFinding(t, g.NoGrow, tc.noGrow)
			wantFinding(t, g.NoShrink, "")
		})
	}
}

func TestRemovalBesideAHeldDeletionTakesItsOwnMachine(t *testing.T) {
	s := newStill(t, rig.ClusterAPI)
	s.edit(s.a, func(o obj) obj { return o.with("metadata.finalizers", "[example.com/hold]") })
	s.must(s.Client.Delete(t.Context(), s.a.DeepCopy()))
	s.must(s.open().Remove(t.Context(), s.id, names(s.b)))
	s.want(1, "b") // at 2, the held Machine would be the one too many
}

func TestStoppedControllerHoldsTheRemovalAndIsNamed(t *testing.T) {
	s := newStill(t, rig.ClusterAPI)
	p := s.open()
	s.must(p.Remove(t.Context(), s.id, names(s.a)))
	g := s.fleet(p).Groups[0]
	s.must(rig.Equal(g.Instances[0].State, cluster.Deleting))
	wantFinding(t, g.Instances[0].Held, cluster.ReasonAwaitingController, "fleet/a", "has not begun")
	wantFinding(t, g.NoGrow, "")

	// With no event to prompt it, the group closes once the controller is overdue.
	p.change(func() bool {
		p.leavingSince[key{ClusterAPIGroup, kindMachine, "fleet", "a"}] = time.Now().Add(time.Second - stallTime)
		return true
	})
	ctx, cancel := context.WithTimeout(t.Context(), stallTime/2)
	defer cancel()
	for s.fleet(p).Groups[0].NoGrow == nil && ctx.Err() == nil {
		p.Wait(ctx)
	}
	g = s.fleet(p).Groups[0]
	wantFinding(t, g.NoGrow, cluster.ReasonAwaitingController, "fleet/a")
	wantFinding(t, g.NoShrink, cluster.ReasonAwaitingController, "fleet/a")

	s.Delete(s.a.Unstructured)
	s.Eventually("the group to open", func() error {
		g := s.fleet(p).Groups[0]
		return rig.Equal(g.NoGrow == nil && g.NoShrink == nil, true)
	})
}
