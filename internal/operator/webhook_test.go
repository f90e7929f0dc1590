package operator

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

func TestWebhooksAnswerWithUpstreamsCodes(t *testing.T) {
	c := &Config{Name: "default", Watched: "ns"}
	for _, tc := range []struct {
		admit    admission.HandlerFunc
		object   string
		code     int32
		message  string
		warnings int
	}{
		{c.admitClusterAutoscaler, `{"metadata":{"name":"default"}}`, http.StatusOK, "ClusterAutoscaler valid", 0},
		{c.admitClusterAutoscaler, `{"metadata":{"name":"default"},"spec":{"resourceLimits":{"gpus":[{"type":"a/b","max":1}]}}}`, http.StatusOK, "ClusterAutoscaler valid", 1},
		{c.admitClusterAutoscaler, `{"metadata":{"name":"x"}}`, http.StatusForbidden, `Name "x" is invalid`, 0},
		{c.admitClusterAutoscaler, `{"spec":[]}`, http.StatusBadRequest, "json:", 0},
		{c.admitMachineAutoscaler, `{"metadata":{"namespace":"elsewhere"}}`, http.StatusOK, "MachineAutoscaler valid", 1},
		{c.admitMachineAutoscaler, `{"spec":{"minReplicas":1}}`, http.StatusForbidden, "max replicas", 0},
		{c.admitMachineAutoscaler, `{"metadata":{"deletionTimestamp":"2026-01-01T00:00:00Z"},"spec":{"minReplicas":1}}`, http.StatusOK, "MachineAutoscaler valid", 1},
		{c.admitMachineAutoscaler, `{`, http.StatusBadRequest, "unexpected end", 0},
	} {
		var request admission.Request
		request.Object.Raw = []byte(tc.object)
		got := tc.admit(t.Context(), request)
		if got.Result.Code != tc.code || !strings.HasPrefix(got.Result.Message, tc.message) || len(got.Warnings) != tc.warnings {
			t.Errorf("%s: got %d %q with the warnings %q, want %d %q with %d", tc.object, got.Result.Code, got.Result.Message, got.Warnings, tc.code, tc.message, tc.warnings)
		}
	}
}

func TestARequestThatStallsInItsBodyIsDropped(t *testing.T) {
	for name, handler := range map[string]http.Handler{"read": &admission.Webhook{}, "unread": http.NotFoundHandler()} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(within(50*time.Millisecond, handler))
			defer server.Close()
			conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = conn.Close() }()
			_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
			if _, err := io.WriteString(conn, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{"); err != nil {
				t.Fatal(err)
			}
			if _, err := io.ReadAll(conn); err != nil {
				t.Errorf("the connection stayed open: %v", err)
			}
		})
	}
}
