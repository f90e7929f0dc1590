package run

import (
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
)

// snapshotz serves the latest View, to one client at a time.
type snapshotz struct {
	latest  atomic.Pointer[report.View]
	serving sync.Mutex
}

func (s *snapshotz) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	view := s.latest.Load()
	if view == nil {
		http.Error(w, "this replica has made no decision: it is starting, or is not the leader",
			http.StatusServiceUnavailable)
		return
	}
	if !s.serving.TryLock() {
		http.Error(w, "another snapshot is being served", http.StatusTooManyRequests)
		return
	}
	defer s.serving.Unlock()
	w.Header().Set("Content-Type", "application/json")
	_ = explain.Snapshotz(w, view) // the client has gone
}
