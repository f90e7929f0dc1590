package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// TestPrometheusRunsTheAlertsAndTheDashboard brings about each alert's cause in a real bellows run, except for two
// that take hours. For those, a relay raises the counters on the real page.
func TestPrometheusRunsTheAlertsAndTheDashboard(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	o := &operated{Cluster: c, t: t}
	group := c.Machines(api).Add(rig.Group{Name: "std", Max: 3, Annotations: priced("0.20")})
	rules := o.object("%s", tool(t, c, "helm", "", "template", "b", "charts/bellows", "--namespace=ns", "--show-only=templates/monitoring.yaml",
		"--set=image.repository=registry.example/bellows,cloudProvider=clusterapi,fullnameOverride=b,prometheusRule.enabled=true"))
	groups := groupsOf(rules)
	bellows := c.Autoscale(c.Identity(api.Role()), provider(api), "--scale-down-enabled=false", "--ok-total-unready-count=0")

	var address atomic.Pointer[string]
	var raised atomic.Bool
	address.Store(&bellows.Address)
	slow := regexp.MustCompile(`(?m)^((?:cluster_autoscaler_failed_scale_ups|bellows_repeated_waste)_total\{.*\}) 0$`)
	relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		page, err := pageOf(t, "http://"+*address.Load()+"/metrics")
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
		} else if raised.Load() {
			page = slow.ReplaceAllString(page, "$1 3")
		}
		_, _ = fmt.Fprint(w, page)
	}))
	t.Cleanup(relay.Close)
	prometheus := c.Prometheus(groups, map[string]string{"namespace": "ns", "service": "b"}, relay.Listener.Addr().String())
	for _, app := range []string{"first", "second"} {
		c.Create(rig.ReplicaSet(rig.Pod(app, "3", "1Gi"), 1))
		c.WaitRunning(app, 1)
		prometheus.Wait("bellows_actions_total")
	}
	prometheus.Wait("absent(ALERTS)")

	c.Create(rig.ReplicaSet(rig.Pod("huge", "64", "1Gi"), 1))
	prometheus.Fires("BellowsPodsStuck")
	for _, query := range dashboardQueries(t) {
		prometheus.Wait(strings.NewReplacer("$namespace", "ns", "$service", "b").Replace(query))
	}
	raised.Store(true)
	home := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}}
	c.Update(home, func() { metav1.SetMetaDataAnnotation(&home.ObjectMeta, cluster.PauseAnnotation, "true") })
	t.Cleanup(func() { c.Update(home, func() { delete(home.Annotations, cluster.PauseAnnotation) }) })
	for _, node := range group.Nodes() {
		c.BreakNode(node)
	}
	prometheus.Fires("BellowsPurchasesFail", "BellowsRepeatsItself", "BellowsPausedForLong", "BellowsClusterUnhealthy")
	bellows.Stop()
	prometheus.Fires("BellowsHasNoLeader")
	config, revoke := revocableProvider(t, c)
	address.Store(&c.Autoscale(c.Identity(rig.WorkloadRole().Without("poddisruptionbudgets")),
		"--cloud-provider=externalgrpc", "--cloud-config="+config).Address)
	revoke()
	prometheus.Fires("BellowsLacksPermission", "BellowsProviderFails", "BellowsProviderDenies")

	alerts := strings.Count(fmt.Sprint(groups), "alert:")
	prometheus.Wait(fmt.Sprintf("count(count by (alertname) (count_over_time(ALERTS[1h]))) == %d", alerts))
}

// revocableProvider serves a gRPC provider that has no groups, and refuses every call once revoke is called.
func revocableProvider(t *testing.T, c *rig.Cluster) (config string, revoke func()) {
	t.Helper()
	var revoked, served atomic.Bool
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		if revoked.Load() {
			return status.Error(codes.PermissionDenied, "the credentials are revoked")
		}
		method, _ := grpc.MethodFromServerStream(stream)
		defer served.CompareAndSwap(false, strings.HasSuffix(method, "/NodeGroups"))
		return errors.Join(stream.RecvMsg(new(emptypb.Empty)), stream.SendMsg(new(emptypb.Empty)))
	}))
	address := c.FreeAddress()
	config = filepath.Join(t.TempDir(), "provider.yaml")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	if err = errors.Join(err, os.WriteFile(config, []byte("address: "+address), 0o600)); err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return config, func() {
		c.Eventually("a first list of the groups", func() error { return rig.Equal(served.Load(), true) })
		revoked.Store(true)
	}
}

func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text, err := os.ReadFile(filepath.Join(rig.Root(t), "charts/bellows/files/dashboard.json"))
	if err != nil || json.Unmarshal(text, &dashboard) != nil || len(dashboard.Panels) == 0 {
		t.Fatal("the dashboard cannot be read", err)
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	return queries
}
