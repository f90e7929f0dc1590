package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
)

func TestHandler(t *testing.T) {
	node := &cluster.Node{Name: "worker-1"}
	decided := &report.View{Options: &plan.Options{},
		Snapshot: &cluster.Snapshot{Nodes: []*cluster.Node{node}},
		Plan:     &plan.Plan{ScaleDownPlan: plan.ScaleDownPlan{Nodes: []plan.NodeVerdict{{Node: node}}}},
	}
	const local = "http://localhost:8087"
	for _, c := range []struct {
		method, url string
		open, early bool
		status      int
		body        string
	}{
		{method: "GET", url: local + "/", status: http.StatusOK, body: "worker-1"},
		{method: "GET", url: "http://[::1]:9000/", status: http.StatusOK, body: "worker-1"},
		{method: "GET", url: local + ExplainPath(explain.Subject{Kind: "node", Name: "worker-1"}), status: http.StatusOK, body: `"source":"controller"`},
		{method: "GET", url: local + "/api/v1/explain?subject=node/worker-2", status: http.StatusNotFound, body: `"nearest":["worker-1"]`},
		{method: "GET", url: local + "/api/v1/explain", status: http.StatusBadRequest, body: "want node/NAME"},
		{method: "POST", url: local + "/", status: http.StatusMethodNotAllowed},
		{method: "GET", url: local + "/", early: true, status: http.StatusServiceUnavailable, body: "not the leader"},
		{method: "GET", url: "http://localhost.example:8087/", status: http.StatusForbidden, body: "--web-address"},
		{method: "GET", url: "http://bellows.example/", open: true, status: http.StatusOK, body: "worker-1"},
	} {
		content := Content{View: decided}
		if c.early {
			content.View = nil
		}
		w := httptest.NewRecorder()
		Handler(!c.open, func() Content { return content }).ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), c.method, c.url, nil))
		if w.Code != c.status || !strings.Contains(w.Body.String(), c.body) || !strings.Contains(w.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%+v: got %d, %v, %.200s", c, w.Code, w.Header(), w.Body)
		}
	}
}
