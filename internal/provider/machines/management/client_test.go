package management

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// A write that timed out may have taken effect. Sent again, it would end in a conflict, which says that it has not.
func TestAWriteIsNotRepeatedAfterRetryAfter(t *testing.T) {
	const set = `{"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachineSet", "metadata": {"name": "s"}}`
	for _, via := range Routes {
		var sent atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if sent.Add(1) > 1 {
				w.WriteHeader(http.StatusConflict)
				return
			}
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusGatewayTimeout)
		}))
		t.Cleanup(server.Close)
		c, err := NewClient(&rest.Config{Host: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		col := Collection{API: "cluster.x-k8s.io", version: "v1beta2", Plural: "machinesets", Namespace: "fleet"}
		_, err = c.Scale(t.Context(), col, via, []byte(set), 2)
		if failure := Failure(err, "update", col); failure.Kind != cluster.Unclear || sent.Load() != 1 {
			t.Errorf("%v: %s after %d requests, want Unclear after 1", via, failure.Kind, sent.Load())
		}
	}
}
