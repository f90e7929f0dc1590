package run

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

func TestProbes(t *testing.T) {
	limits := flags.Server{MaxInactivity: 10 * time.Minute, MaxFailing: 15 * time.Minute, MaxStartup: 20 * time.Minute}
	minute := func(n int) time.Time { return time.Unix(int64(n)*60, 0) }
	good := &report.View{Snapshot: &cluster.Snapshot{}}
	blind := &report.View{Snapshot: &cluster.Snapshot{Access: map[cluster.Kind]cluster.Access{cluster.Pods: cluster.Loading}}}
	type step struct {
		minute int
		view   *report.View
	}
	for _, c := range []struct {
		name         string
		steps        []step // none in a standby
		at           int
		alive, ready bool
	}{
		{"standby", nil, 600, true, true},
		{"starting", []step{{0, nil}}, 19, true, false},
		{"never started", []step{{21, nil}}, 21, false, false},
		{"idle", []step{{0, good}, {600, nil}}, 600, true, true},
		{"stuck", []step{{0, good}}, 11, false, true},
		{"failing", []step{{0, good}, {14, blind}}, 14, true, false},
		{"failing for long", []step{{0, good}, {1, blind}, {16, nil}}, 16, false, false},
		{"recovered", []step{{0, good}, {1, blind}, {16, good}}, 16, true, true},
	} {
		h := newHealth(limits, prometheus.NewRegistry(), nothingMissing)
		if c.steps != nil {
			h.lead(minute(0))
		}
		for _, s := range c.steps {
			h.stepped(minute(s.minute), s.view)
		}
		if alive, ready := h.alive(minute(c.at)), h.ready(minute(c.at)); (alive == nil) != c.alive || (ready == nil) != c.ready {
			t.Errorf("%s: alive: %v; ready: %v", c.name, alive, ready)
		}
	}
}

func TestProfilesAreServedOnlyWhenAskedFor(t *testing.T) {
	for profiling, want := range map[bool]int{false: http.StatusNotFound, true: http.StatusOK} {
		r := &replica{Config: Config{Settings: &flags.Settings{Server: flags.Server{Profiling: profiling}}}, registry: newRegistry()}
		w := httptest.NewRecorder()
		r.routes().ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/debug/pprof/heap", nil))
		if w.Code != want {
			t.Errorf("--profiling=%t: status %d, want %d", profiling, w.Code, want)
		}
	}
}
