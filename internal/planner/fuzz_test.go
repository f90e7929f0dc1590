package planner_test

import (
	"bytes"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

// Hints outlive a crash, so any that are taken must be safe to plan with, and to store again.
func FuzzSavedState(f *testing.F) {
	f.Add([]byte(`{"version":1,"groups":{"std":{"bootSeconds":40,"learnedAt":"2026-03-02T12:00:00Z","learned":{"labels":{"a":"b"},` +
		`"capacity":{"milliCPU":4000},"allocatable":{"milliCPU":4000,"memory":8000000000,"pods":9,"scalars":[{"name":"a/b","value":1}]},"slices":[{}]}}}}`))
	f.Add([]byte(`{"version":1,"groups":{"std":{"backoff":{"failure":{},"at":"2026-03-02T11:59:00Z","until":"2026-03-02T12:04:00Z"}}}}`))
	f.Add([]byte(`{"version":1,"groups":{"std":{"learnedAt":"2026-03-02T12:00:00Z","learned":{"allocatable":{"milliCPU":4000,"memory":8000000000,"pods":9},"slices":[null]}}}}`))
	f.Add([]byte(`{"version":1,"owners":{"ReplicaSet shop/web":{"misses":-1,"until":"2026-03-02T12:00:00Z"}}}`))
	f.Add([]byte(`{"version":2}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		w := newWorld(t)
		blank := w.memory.Save()
		if w.memory.Restore(text) != nil {
			if got := w.memory.Save(); !bytes.Equal(got, blank) {
				t.Errorf("hints that were refused left %s", got)
			}
			return
		}
		w.group("std", "4", "16Gi", 0)
		w.app("web", "3", "1Gi", pending(2))
		if p := w.decide(0); len(p.Pods) != 2 || len(p.Disruptions) > 0 || len(p.ScaleUps) > 0 && p.ScaleUps[0].To > 2 {
			t.Errorf("two pods give the plan %+v", p)
		}
		w.memory.MoveMissed(cluster.Owner{Kind: "ReplicaSet", Namespace: "shop", Name: "web"}, "it came back", w.now)
		var next state.Memory
		if stored := w.memory.Save(); next.Restore(stored) != nil {
			t.Errorf("cannot read back %s", stored)
		}
	})
}

// Priorities only choose among groups, so no text may keep a pod from its node.
func FuzzPriorities(f *testing.F) {
	f.Add("10:\n- .*spot.*\n5: [std]\n")
	f.Add("-9223372036854775808: ['(']")
	f.Add("- &a [*a]")
	f.Fuzz(func(t *testing.T, text string) {
		w := newWorld(t, "--expander=priority")
		w.group("spot", "4", "16Gi", 0)
		w.group("std", "4", "16Gi", 0)
		w.app("web", "3", "1Gi", pending(1))
		in := w.input()
		in.Snapshot.Priorities = text
		if p := planner.Default().Make(in); len(p.ScaleUps) != 1 || p.ScaleUps[0].To != 1 {
			t.Errorf("one pod causes %+v", p.ScaleUps)
		}
	})
}
