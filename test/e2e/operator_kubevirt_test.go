package e2e

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/operator/api"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// TestOperatorBalancesVirtualMachines has a real Prometheus run the operator's rules. The exporters are stand-ins, and
// so is KubeVirt: its definition, its PDBs and its webhook on evictions.
func TestOperatorBalancesVirtualMachines(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	o := installOperator(t, c, metav1.NamespaceDefault)
	c.Define(o.standIn("VirtualMachineInstance", "kubevirt.io", "Namespaced", anyObject),
		o.standIn("Route", "route.openshift.io", "Namespaced", anyObject),
		o.standIn("PrometheusRule", "monitoring.coreos.com", "Namespaced", anyObject))
	busy := map[string]float64{"hot": 0.9, "warm": 0.6, "cool": 0.1}
	for name := range busy {
		n := rig.Node(name, "4", "16Gi")
		n.Labels["kubevirt.io/schedulable"] = "true"
		c.Create(n)
	}
	ago := func(d time.Duration) string { return time.Now().Add(-d).UTC().Format(time.RFC3339) }
	// Of equals the newest pod would go first, so only its cool-down keeps the last of these.
	o.virtualMachine("fit", "hot", "")
	o.virtualMachine("tired", "hot", fmt.Sprintf("migrationState: {startTimestamp: '%s', endTimestamp: '%s'}", ago(6*time.Minute), ago(5*time.Minute)))
	o.virtualMachine("idle", "cool", "")

	var prometheusURL atomic.Pointer[url.URL]
	var evacuations sync.Map
	mux := http.NewServeMux()
	mux.Handle("/api/", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(prometheusURL.Load()) }})
	mux.HandleFunc("/evict", func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			evacuations.Store(review.Request.Name, true)
			review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID,
				Result: &metav1.Status{Code: http.StatusTooManyRequests, Message: "Eviction triggered evacuation of VMI"}}
			_ = json.NewEncoder(w).Encode(review)
		}
	})
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)
	authority, file := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), filepath.Join(t.TempDir(), "ca.crt")
	if err := os.WriteFile(file, authority, 0o600); err != nil {
		t.Fatal(err)
	}
	o.env = []string{"SSL_CERT_FILE=" + file}
	c.Create(o.object(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: virt-api}, webhooks: [{
  name: evict.kubevirt.io, sideEffects: NoneOnDryRun, admissionReviewVersions: [v1], clientConfig: {url: '%s/evict', caBundle: %s},
  rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}]}]}`, server.URL, base64.StdEncoding.EncodeToString(authority)))
	c.Namespace("openshift-monitoring")
	o.createWithStatus(o.object(`{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: prometheus-k8s, namespace: openshift-monitoring},
  status: {ingress: [{host: '%s'}]}}`, server.Listener.Addr()))

	o.start()
	kd := o.kubeDescheduler("deschedulingIntervalSeconds: 1, mode: Automatic, profiles: [KubeVirtRelieveAndMigrate]")
	c.Create(kd)
	rules := o.object("{apiVersion: monitoring.coreos.com/v1, kind: PrometheusRule, metadata: {namespace: %s, name: descheduler-load}}", deschedulerNamespace)
	o.has(rules)
	prometheus := c.Prometheus(groupsOf(rules), nil, exportLoad(t, busy))
	address, _ := url.Parse(prometheus.URL)
	prometheusURL.Store(address)
	// hot is above the workers' mean by 0.367 in CPU and 0.1 in CPU pressure, and warm by 0.067 in CPU.
	for query, want := range map[string]float64{
		`bellows:node_excess_load:avg1m{instance="hot"}`: 1, `bellows:node_excess_load:avg1m{instance="warm"}`: 0.2,
		`bellows:node_excess_load:avg1m{instance="cool"}`: 0, `bellows:node_cpu_load_or_pressure:avg1m{instance="warm"}`: 0.6,
		`bellows:node_load:avg1m{instance="hot",signal="cpu_pressure"}`: 0.2, `bellows:node_load:avg1m{instance="warm",signal="cpu_pressure"}`: 0,
		`bellows:node_load:avg1m{instance="hot",signal="memory"}`: 0.75, `bellows:node_load:avg1m{instance="hot",signal="memory_pressure"}`: 0.2,
	} {
		prometheus.Wait(fmt.Sprintf("abs(%s - %v) < 0.02", query, want))
	}
	prometheus.Fires("BellowsNodePressureMissing")
	checkNamedQueries(o, prometheus)

	taints := func(want string) {
		t.Helper()
		c.Eventually("the soft taints", func() error {
			var got []string
			for _, n := range c.Nodes() {
				for _, taint := range n.Spec.Taints {
					if policy.IsLoadTaint(taint.Key) {
						got = append(got, n.Name+":"+filepath.Base(taint.Key))
					}
				}
			}
			slices.Sort(got)
			return rig.Equal(strings.Join(got, " "), want)
		})
	}
	descheduler, id := o.run(o.operand(deschedulerNamespace, "descheduler", "--feature-gates=EvictionsInBackground=true"))
	taints("hot:appropriate hot:overutilized")
	c.Eventually("the request for a migration", func() error {
		_, asked := evacuations.Load("fit")
		return rig.Equal(asked && evictionsBy(id) > 0, true) // the audit log follows the webhook
	})
	c.Consistently("that one request", 3*time.Second, func() error { return rig.Equal(evictionsBy(id), 1) })
	same(t, "where the pod is, which is KubeVirt's to end", placement(c, "fit"), "hot")
	same(t, "whether the log has a failure", strings.Contains(descheduler.Log(), "was not evicted"), false)

	descheduler.Stop()
	o.edit(kd, "spec: {profiles: [AffinityAndTaints]}")
	taints("")
	o.gone(rules)
}

// checkNamedQueries has Prometheus answer the query of each devActualUtilizationProfile.
func checkNamedQueries(o *operated, prometheus *rig.Prometheus) {
	for _, name := range []string{"CPUPSIPressure", "MemoryPSIPressure", "IOPSIPressure", "CPUPSIPressureByUtilization", "CPUCombined"} {
		kd := &api.KubeDescheduler{ObjectMeta: metav1.ObjectMeta{Name: api.DeschedulerName}, Spec: api.KubeDeschedulerSpec{IntervalSeconds: 1,
			Profiles: []api.Profile{"LongLifecycle"}, Customizations: api.Customizations{ActualUtilization: "Prometheus" + name}}}
		wish, refusal := kd.Descheduling(api.Surroundings{PrometheusURL: prometheus.URL})
		if refusal != nil {
			o.t.Fatal(refusal)
		}
		_, queries := wish.Policy.Measures()
		prometheus.Wait(fmt.Sprintf(`((%s) > 0 <= 1) and on (instance) node_cpu_seconds_total{instance="hot"}`, queries[0]))
	}
}

// virtualMachine runs one as KubeVirt does: a pod that handles its own eviction, under a PDB that allows none.
func (o *operated) virtualMachine(name, node, status string) {
	vmi := o.object("{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, metadata: {namespace: default, name: %s}, status: {%s}}", name, status)
	o.createWithStatus(vmi)
	pod := rig.Pod(name, "1", "1Gi")
	pod.Annotations = map[string]string{"descheduler.alpha.kubernetes.io/request-evict-only": ""}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(vmi, vmi.GroupVersionKind())}
	pod.Spec.NodeName = node
	pod.Spec.Volumes = []corev1.Volume{{Name: "private"}}
	o.Create(pod)
	o.WaitRunning(name, 1)
	o.Protect(pod, 1)
}

// exportLoad stands in for node-exporter and kube-state-metrics, and returns its address. Each page holds the last
// minute, so that rates are right from the first scrape. The node cool has no pressure stall information.
func exportLoad(t *testing.T, busy map[string]float64) string {
	t.Helper()
	began := time.Now().Unix() - 600
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		var page []byte
		for node, share := range busy {
			counter := func(series string, rate float64) {
				for now, at := time.Now().Unix(), time.Now().Unix()-60; at <= now; at++ {
					page = fmt.Appendf(page, "%sinstance=%q} %v %d\n", series, node, rate*float64(at-began), at*1000)
				}
			}
			counter(`node_cpu_seconds_total{mode="idle",`, 1-share)
			for _, resource := range []string{"cpu", "memory", "io"} {
				if node != "cool" {
					counter("node_pressure_"+resource+"_waiting_seconds_total{", 0.2)
				}
			}
			page = fmt.Appendf(page, `node_memory_MemAvailable_bytes{instance=%[1]q} 250
kube_node_status_allocatable{node=%[1]q,resource="memory"} 1000
kube_node_role{node=%[1]q,role="worker"} 1
`, node)
		}
		_, _ = w.Write(page)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
