package operator

import (
	"net/http"
	"strings"
	"testing"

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
