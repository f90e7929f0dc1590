package sim

import (
	"slices"
	"testing"
	"time"
)

func TestARolloutReplacesEveryPodWithinItsLimits(t *testing.T) {
	for kind, want := range map[string]struct{ leastReady, mostLive int }{"Deployment": {6, 10}, "StatefulSet": {7, 8}} {
		r := begin(t, mustParse(t, minimal+`    min: 1
workloads: [{name: web, kind: `+kind+`, cpu: 100m, replicas: 8}]
events: [{at: 1m, workload: web, rollout: true}]`), 1)
		w := r.workloads[0]
		before := slices.Clone(w.pods)
		leastReady, mostLive, ready := 8, 8, 0
		for at := time.Second; at < 10*time.Minute; at += time.Second {
			r.until(at)
			ready = len(slices.DeleteFunc(w.live(), func(p *pod) bool { return !p.ready }))
			leastReady, mostLive = min(leastReady, ready), max(mostLive, len(w.live()))
		}
		if leastReady != want.leastReady || mostLive != want.mostLive {
			t.Errorf("%s: at least %d were ready and at most %d live, want %+v", kind, leastReady, mostLive, want)
		}
		if ready != 8 || len(w.pods) != 8 || slices.ContainsFunc(before, func(p *pod) bool { return !p.gone }) {
			t.Errorf("%s: %d of %d pods are ready, and want 8 new ones", kind, ready, len(w.pods))
		}
	}
}
