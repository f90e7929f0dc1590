package run

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

func TestSnapshotzNeedsItsFlagADecisionAndItsTurn(t *testing.T) {
	r := &replica{Config: Config{Settings: new(flags.Settings)}, registry: newRegistry()}
	want := func(code int) {
		t.Helper()
		reply := httptest.NewRecorder()
		r.routes().ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/snapshotz", nil))
		if reply.Code != code {
			t.Errorf("got %d, want %d: %s", reply.Code, code, reply.Body)
		}
	}
	want(http.StatusNotFound)
	r.Settings.Server.Snapshot = true
	want(http.StatusServiceUnavailable)
	r.snapshotz.latest.Store(&report.View{Snapshot: new(cluster.Snapshot), Plan: new(plan.Plan)})
	want(http.StatusOK)
	r.snapshotz.serving.Lock()
	want(http.StatusTooManyRequests)
}
