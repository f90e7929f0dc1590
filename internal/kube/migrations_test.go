package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

func TestMigrationsAreCountedOnceAndForgottenAfterTheWindow(t *testing.T) {
	states := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"items": [{"metadata": {"namespace": "a", "name": "vm", "uid": "1"}, "status": {"migrationState": %s}}]}`, <-states)
	}))
	defer server.Close()
	meter, err := NewMeter(&rest.Config{Host: server.URL, QPS: -1})
	if err != nil {
		t.Fatal(err)
	}
	at := func(hour int) time.Time { return time.Date(2026, 1, 1, hour, 0, 0, 0, time.UTC) }
	for _, step := range []struct{ now, start, end, earlier int }{{2, 1, 2, 0}, {3, 1, 2, 0}, {4, 3, 0, 1}, {5, 3, 5, 1}, {6, 3, 5, 1}, {13, 3, 5, 0}} {
		end, active := "null", at(step.now)
		if step.end > 0 {
			active = at(step.end)
			end = fmt.Sprintf("%q", active.Format(time.RFC3339))
		}
		states <- fmt.Sprintf(`{"startTimestamp": %q, "endTimestamp": %s, "sourceNode": "n"}`, at(step.start).Format(time.RFC3339), end)
		read, err := meter.migrations(t.Context(), 10*time.Hour, at(step.now))
		if err != nil {
			t.Fatal(err)
		}
		if m := read.Latest["a/vm"]; len(m.Earlier) != step.earlier || m.End.IsZero() != (step.end == 0) || !read.Nodes["n"].Equal(active) {
			t.Errorf("%+v: read %+v", step, read)
		}
	}
}
