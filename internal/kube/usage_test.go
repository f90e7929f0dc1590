package kube

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// meterOn serves both the API server and Prometheus from one mux, under the cluster's authority.
func meterOn(t *testing.T, mux *http.ServeMux, low policy.LowUtilization) (*Meter, *policy.Policy) {
	t.Helper()
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	meter, err := NewMeter(&rest.Config{Host: server.URL, QPS: -1, BearerToken: "the-users-own", TLSClientConfig: rest.TLSClientConfig{CAData: authority}})
	if err != nil {
		t.Fatal(err)
	}
	return meter, &policy.Policy{
		Prometheus: &policy.Prometheus{URL: server.URL + "/prometheus/"},
		Profiles:   []policy.Profile{{Strategies: []policy.Strategy{{Args: low}}}},
	}
}

func TestMetricsServerIsPagedSummedAndSmoothed(t *testing.T) {
	mux, cpu := http.NewServeMux(), make(chan string, 3)
	mux.HandleFunc("/apis/metrics.k8s.io/v1beta1/nodes", func(w http.ResponseWriter, r *http.Request) {
		if used := <-cpu; used != "" {
			fmt.Fprintf(w, `{"items": [{"metadata": {"name": "a"}, "usage": {"cpu": %q, "memory": "1Ki"}}]}`, used)
		} else {
			http.NotFound(w, r)
		}
	})
	mux.HandleFunc("/apis/metrics.k8s.io/v1beta1/pods", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("continue") == "" {
			fmt.Fprint(w, `{"metadata": {"continue": "more"}}`)
			return
		}
		fmt.Fprint(w, `{"items": [{"metadata": {"namespace": "shop", "name": "web"}, "containers": [{"usage": {"cpu": "5000000n"}}, {"usage": {"cpu": "2m"}}]}]}`)
	})
	meter, p := meterOn(t, mux, policy.LowUtilization{Source: policy.FromMetricsServer})
	now := time.Now()
	for _, step := range []struct {
		cpu  string
		want int64
	}{{"1", 1000}, {"2", 1100}} {
		cpu <- step.cpu
		now = now.Add(5 * time.Second)
		usage := meter.Measure(t.Context(), p, now)
		got := []cluster.Resources{usage.Nodes["a"], usage.Pods["shop/web"]}
		want := []cluster.Resources{{CPU: step.want, Memory: 1024}, {CPU: 7}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("faults %v:\n%s", usage.Faults, diff)
		}
	}
	cpu <- ""
	if usage := meter.Measure(t.Context(), p, now); usage.Nodes != nil || !strings.Contains(usage.Faults[policy.FromMetricsServer], "install metrics-server") {
		t.Errorf("with no metrics API: %+v", usage)
	}
}

func TestPrometheus(t *testing.T) {
	const query, token = `avg by (instance) (load{a="b&c"})`, "s3cret"
	vector := func(values ...string) string {
		var series []string
		for _, v := range values {
			node, value, _ := strings.Cut(v, "=")
			series = append(series, fmt.Sprintf(`{"metric": {"instance": %q}, "value": [1, %q]}`, node, value))
		}
		return `{"status": "success", "data": {"resultType": "vector", "result": [` + strings.Join(series, ",") + `]}}`
	}
	for _, c := range []struct{ secret, answer, want string }{
		{"reader", vector("a=0.25", "b=NaN"), "map[a:0.25]"},
		{"", vector("a=1"), "map[a:1]"},
		{"absent", "", "reading the token"},
		{"reader", vector("a=0.5", "b=37"), "share from 0 to 1"},
		{"reader", vector("a=0.5", "a=0.6"), "several series"},
		{"reader", vector(), "no series"},
		{"reader", `{"status": "success", "data": {"resultType": "scalar", "result": [1, "1"]}}`, "must give a vector"},
		{"reader", `{"status": "error", "error": "Bearer ` + token + ` has expired"}`, "Bearer [token] has expired"},
		{"reader", "<html>", "bad_response"},
		{"reader", vector("a=1") + strings.Repeat(" ", maxAnswer), "larger than 16 MiB"},
	} {
		mux := http.NewServeMux()
		mux.HandleFunc("/api/v1/namespaces/watch/secrets/reader", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"kind": "Secret", "apiVersion": "v1", "data": {"prometheusAuthToken": "czNjcmV0Cg=="}}`)
		})
		mux.HandleFunc("/prometheus/api/v1/query", func(w http.ResponseWriter, r *http.Request) {
			if got, want := r.Header.Get("Authorization"), map[string]string{"reader": "Bearer " + token}[c.secret]; got != want || r.FormValue("query") != query {
				t.Errorf("asked %q with %q, want %q", r.FormValue("query"), got, want)
			}
			fmt.Fprint(w, c.answer)
		})
		meter, p := meterOn(t, mux, policy.LowUtilization{Source: policy.FromPrometheus, Query: query})
		p.Prometheus.SecretNamespace = "watch"
		p.Prometheus.SecretName = c.secret
		usage := meter.Measure(t.Context(), p, time.Now())
		if got := fmt.Sprint(usage.Queries[query], usage.Faults); !strings.Contains(got, c.want) || strings.Contains(got, token) {
			t.Errorf("%.200s: got %s, want %q", c.answer, got, c.want)
		}
	}
}
