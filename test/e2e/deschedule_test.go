package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

const (
	spreadStrategy       = "RemovePodsViolatingTopologySpreadConstraint"
	antiAffinityStrategy = "RemovePodsViolatingInterPodAntiAffinity"
)

// policyOf enables strategies with their defaults.
func policyOf(strategies ...string) string {
	return "apiVersion: descheduler/v1alpha1\nkind: DeschedulerPolicy\nstrategies:\n  " +
		strings.Join(strategies, ": {enabled: true}\n  ") + ": {enabled: true}\n"
}

func writePolicy(t *testing.T, dir, content string) (flag string) {
	t.Helper()
	path := filepath.Join(dir, "policy.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return "--policy-config-file=" + path
}

// zonedNodes makes one node in each zone, under the zone's name.
func zonedNodes(c *rig.Cluster, zones ...string) {
	for _, zone := range zones {
		n := rig.Node(zone, "4", "16Gi")
		n.Labels[corev1.LabelTopologyZone] = zone
		c.Create(n)
	}
}

func spreadOverZones(p *corev1.Pod) *corev1.Pod {
	p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone,
		WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: p.Labels}}}
	return p
}

func onePerNode(p *corev1.Pod) *corev1.Pod {
	p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
		{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: p.Labels}}}}}
	return p
}

// placement is the nodes of a workload's pods, sorted.
func placement(c *rig.Cluster, app string) string {
	var nodes []string
	for _, p := range c.Pods(app) {
		nodes = append(nodes, p.Spec.NodeName)
	}
	slices.Sort(nodes)
	return strings.Join(nodes, " ")
}

func evictionsBy(id *rig.Identity) int {
	return len(slices.DeleteFunc(id.Writes(), func(call rig.Call) bool { return call.Resource != "pods/eviction" }))
}

func TestDescheduleFixesSpreadAndAntiAffinityUnderTheStockRole(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	zonedNodes(c, "a", "b", "c")
	c.Place(spreadOverZones(rig.Pod("web", "100m", "100Mi")), "a", "a", "a", "a", "b", "c")
	c.Place(onePerNode(rig.Pod("db", "100m", "100Mi")), "a", "a", "b")
	id, policy := c.Identity(rig.DeschedulerRole()), writePolicy(t, t.TempDir(), policyOf(spreadStrategy, antiAffinityStrategy))
	cycle := func(flags ...string) string {
		t.Helper()
		r := c.Run(rig.Command{Name: "descheduler", As: id, Args: append([]string{policy, "--secure-port=0", "--logging-format=", "--v", "3"}, flags...)})
		if r.Code != 0 {
			t.Fatalf("exit code %d:\n%s", r.Code, r.Stderr)
		}
		return r.Stderr
	}

	same(t, "lines of a dry run", strings.Count(cycle("--dry-run"), `"Evicted pod in dry run mode" pod="default/`), 3)
	same(t, "writes of a dry run", id.Writes(), []rig.Call{})

	blind := c.Identity(rig.DeschedulerRole().Without("namespaces")) // and so to a pause
	log := c.Run(rig.Command{Name: "descheduler", As: blind, Args: []string{policy, "--secure-port=0"}}).Stderr
	same(t, "evictions without reading namespaces", evictionsBy(blind), 0)
	same(t, "mentions of the missing rule", strings.Count(log, "resources: ['namespaces']"), 1)

	cycle()
	c.WaitRunning("web", 6)
	c.WaitRunning("db", 3)
	same(t, "places", []string{placement(c, "web"), placement(c, "db")}, []string{"a a b b c c", "a b c"})
	same(t, "evictions", evictionsBy(id), 3)
	same(t, "events", []int{len(c.Events(spreadStrategy)), len(c.Events(antiAffinityStrategy))}, []int{2, 1})

	cycle()
	same(t, "evictions after a second cycle", evictionsBy(id), 3)
	for _, call := range id.Writes() {
		if call.Resource != "pods/eviction" && call.Resource != "events" && !strings.HasPrefix(call.Resource, "selfsubject") {
			t.Errorf("it wrote %s", call)
		}
	}
}

func TestDescheduleOnceFailsWithoutPods(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	r := c.Run(rig.Command{As: c.Identity(rig.DeschedulerRole().Without("pods")),
		Args: []string{"deschedule", "--secure-port=0", writePolicy(t, t.TempDir(), policyOf(spreadStrategy))}})
	if r.Code != 1 || !strings.Contains(r.Stderr, "bellows: forbidden to list or watch pods") {
		t.Errorf("got %+v", r)
	}
}

func securePageHas(t *testing.T, url, want string) error {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	page, err := io.ReadAll(response.Body)
	if !strings.Contains(string(page), want) {
		return fmt.Errorf("%s lacks %q", url, want)
	}
	return errors.Join(err, response.Body.Close())
}

func TestDescheduleOnAnIntervalFollowsItsPolicyAndObeysAPause(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	zonedNodes(c, "a", "b")
	c.Place(onePerNode(rig.Pod("db", "100m", "100Mi")), "a", "a")
	id, operator := c.Identity(rig.DeschedulerRole()), c.Identity(rig.Allow("", []string{"patch"}, "namespaces"))
	same(t, "pause", c.Run(rig.Command{As: operator, Args: []string{"pause"}}).Code, 0)

	dir, address := t.TempDir(), c.FreeAddress()
	host, port, _ := net.SplitHostPort(address)
	p := c.Start(rig.Command{Name: "descheduler", As: id, Args: []string{writePolicy(t, dir, policyOf(spreadStrategy)),
		"--descheduling-interval=500ms", "--leader-elect", "--bind-address=" + host, "--secure-port=" + port, "--logging-format=json"}})
	p.WaitEntries("Acquired the lease", 1)
	c.Eventually("health", func() error { return securePageHas(t, "https://"+address+"/healthz", "OK") })

	writePolicy(t, dir, policyOf(antiAffinityStrategy))
	p.WaitEntries("Loaded the policy", 2)
	writePolicy(t, dir, policyOf("RemoveEverything"))
	c.Eventually("the refusal", func() error { return securePageHas(t, "https://"+address+"/metrics", "\nbellows_policy_valid 0") })
	same(t, "evictions in a pause", evictionsBy(id), 0)

	same(t, "resume", c.Run(rig.Command{As: operator, Args: []string{"resume"}}).Code, 0)
	c.Eventually("the move", func() error { return rig.Equal(placement(c, "db"), "a b") })
	c.Eventually("its metric", func() error {
		return securePageHas(t, "https://"+address+"/metrics", `result="success",strategy="`+antiAffinityStrategy+`"} 1`)
	})
	same(t, "exit code", p.Stop(), 0)
	same(t, "releases of the Lease", len(p.Entries("Released the lease")), 1)
}

func TestDescheduleByPrometheusKeepsTheTokenOutOfTheLog(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	zonedNodes(c, "a", "b")
	c.Place(rig.Pod("web", "500m", "1Gi"), "a", "a", "a")
	token := strings.Repeat("z", 48) // so that a part of it shows too, in a hex dump or as base64
	c.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "reader"}, StringData: map[string]string{"prometheusAuthToken": token}})
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+token {
			fmt.Fprint(w, `{"data": {"resultType": "vector", "result": [
				{"metric": {"instance": "a"}, "value": [1, "0.9"]}, {"metric": {"instance": "b"}, "value": [1, "0.05"]}]}}`)
		}
	}))
	defer prometheus.Close()
	policy := writePolicy(t, t.TempDir(), `
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
metricsProviders:
  - {source: Prometheus, prometheus: {url: "`+prometheus.URL+`", authToken: {secretReference: {namespace: default, name: reader}}}}
profiles:
  - name: load
    pluginConfig:
      - name: LowNodeUtilization
        args:
          thresholds: {MetricResource: 20}
          targetThresholds: {MetricResource: 70}
          metricsUtilization: {source: Prometheus, prometheus: {query: load}}
    plugins: {balance: {enabled: [LowNodeUtilization]}}
`)
	id := c.Identity(slices.Concat(rig.DeschedulerRole(), rig.Allow("", []string{"get"}, "secrets")))
	r := c.Run(rig.Command{As: id, Args: []string{"deschedule", policy, "--secure-port=0", "--v=10"}})
	if r.Code != 0 || strings.Contains(r.Stderr, token[:12]) || strings.Contains(r.Stderr, "enp6enp6") {
		t.Errorf("exit code %d, and a log that may hold the token:\n%.4000s", r.Code, r.Stderr)
	}
	c.Eventually("one pod to move", func() error { return rig.Equal(placement(c, "web"), "a a b") })
}

func TestDescheduleWithScalingSettles(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	group := c.Machines(rig.ClusterAPI).Add(rig.Group{Name: "std", Max: 5, Replicas: 2})
	first := group.Nodes()
	c.Place(onePerNode(rig.Pod("db", "100m", "100Mi")), first[0], first[0], first[1])
	id := c.Identity(rig.ClusterAPI.Role())
	p := c.Autoscale(id, "--cloud-provider=clusterapi", writePolicy(t, t.TempDir(), policyOf(antiAffinityStrategy, "RemoveDuplicates")))

	c.Eventually("a third node, with a pod on each", func() error {
		nodes := group.Nodes()
		slices.Sort(nodes)
		return rig.Equal(placement(c, "db"), strings.Join(nodes, " "))
	})
	c.Consistently("rest", 5*time.Second, func() error { return rig.Equal(fmt.Sprint(group.Sizes(), evictionsBy(id)), "[2 3] 1") })
	same(t, "pods that had to wait for a node", len(c.Events("FailedScheduling")), 0)
	same(t, "moves in the log", len(p.Entries("Evicted pod")), 1)
	same(t, "events", len(c.Events(antiAffinityStrategy)), 1)
}
