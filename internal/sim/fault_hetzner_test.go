package sim

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/hetzner"
	"github.com/bellows-autoscaler/bellows/internal/provider/hetzner/hetznertest"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// hetznerFake is a project in which another cluster has the same pool names and the same private network. Each group
// has a server type of its own name.
type hetznerFake struct {
	*hetznertest.Cloud

	dice   *rand.Rand
	pools  []string
	config struct {
		ImagesForArch        map[string]string
		DefaultSubnetIPRange string `json:",omitempty"`
		NodeConfigs          map[string]any
	}
	foreign map[string]bool
	named   int
	master  *corev1.Node // of the control plane, which the simulation has no node for
}

const (
	hetznerNetwork      = 7
	hetznerClusterLabel = "bellows.io/cluster"
)

func newHetznerFake(t *testing.T, r *trial) fakeCloud {
	h := &hetznerFake{Cloud: hetznertest.New(t), dice: r.dice, foreign: map[string]bool{}}
	h.Types, h.ActionTime = nil, pick(r.dice, 2*time.Second, 10*time.Second)
	h.Networks = []schema.Network{{
		ID: hetznerNetwork, Name: "shared", IPRange: "10.0.0.0/16", Subnets: []schema.NetworkSubnet{{IPRange: "10.0.1.0/24"}},
	}}
	h.config.ImagesForArch = map[string]string{"amd64": "ubuntu-24.04"}
	h.config.NodeConfigs = map[string]any{}
	// With a subnet, a server takes three writes: it is created, attached and started.
	h.config.DefaultSubnetIPRange = pick(r.dice, "", "10.0.1.0/24")
	h.master = &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{UID: "master", CreationTimestamp: metav1.NewTime(Epoch.Add(-24 * time.Hour))},
		Spec:       corev1.NodeSpec{ProviderID: fmt.Sprint("hcloud://", h.AddServer("master", ""))},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	// An unneeded node is kept until its paid hour is nearly up, and its removal may free one whose hour has just begun.
	r.grace = 3 * time.Hour
	return h
}

func (h *hetznerFake) addGroup(g *scenario.Group) {
	h.Types = append(h.Types, schema.ServerType{
		ID: int64(len(h.Types) + 1), Name: g.Name, Architecture: "x86", Cores: int(g.CPU.Value()), Memory: 16, Disk: 80,
		Locations: []schema.ServerTypeLocation{{ID: 1, Name: "fsn1", Available: true}},
		Prices:    []schema.PricingServerTypePrice{{Location: "fsn1", PriceHourly: schema.Price{Net: fmt.Sprint(g.Price)}}},
	})
	h.pools = append(h.pools, fmt.Sprintf("%d:%d:%s:fsn1:%[3]s", g.Min, g.Max, g.Name))
	h.config.NodeConfigs[g.Name] = object{"cloudInit": "join", "labels": object{corev1.LabelTopologyZone: g.Zone}}
	for range g.StartSize() {
		h.addUnlabelled(g.Name, openingAge-between(h.dice, 5*time.Minute, 12*time.Minute)) // its hour ends soon
	}
}

// addUnlabelled adds a server as cluster-autoscaler would.
func (h *hetznerFake) addUnlabelled(pool string, age time.Duration) {
	h.named++
	h.AddServer(scenario.MachineName(pool, h.named), pool, func(s *schema.Server) {
		s.Created = s.Created.Add(-age)
		s.PrivateNet = []schema.ServerPrivateNet{{Network: hetznerNetwork, IP: "10.0.1.2"}}
	})
}

func (h *hetznerFake) open(ctx context.Context, a access) (provider.Provider, error) {
	text, err := json.Marshal(h.config)
	if err != nil {
		return nil, err
	}
	env := map[string]string{
		"HCLOUD_TOKEN": hetznertest.Token, "HCLOUD_ENDPOINT": "http://127.0.0.1:1/v1", "HCLOUD_NETWORK": "shared",
		"HCLOUD_CLUSTER_CONFIG": base64.StdEncoding.EncodeToString(text),
	}
	config, err := hetzner.ReadConfig(h.pools, func(name string) string { return env[name] })
	if err != nil {
		return nil, err
	}
	config.Random, config.Cluster = a.random.Int64, hetznerCluster{a, h.master}
	config.Transport = httpLine{line: a.line, sort: sortHetzner, serve: h.RoundTrip, refusals: map[mishap]refusal{
		throttled: {http.StatusTooManyRequests, `{"error": {"code": "rate_limit_exceeded", "message": "slow down"}}`},
		conflict:  {http.StatusConflict, `{"error": {"code": "conflict", "message": "try again"}}`},
	}}
	return hetzner.New(ctx, config, "test", a.fence.Check)
}

type hetznerCluster struct {
	access

	master *corev1.Node
}

func (c hetznerCluster) ID(ctx context.Context) (string, error) {
	return "this-cluster", c.line(ctx, request{readNodes, "the cluster's identity", func() {}})
}

// EachNode adds the heartbeats, which the simulation's kubelets do not send.
func (c hetznerCluster) EachNode(ctx context.Context, visit func(*corev1.Node)) error {
	visit(c.master)
	return c.eachNode(ctx, func(n *corev1.Node) {
		ready := &n.Status.Conditions[0]
		ready.LastHeartbeatTime = ready.LastTransitionTime
		if ready.Status != corev1.ConditionUnknown {
			ready.LastHeartbeatTime = metav1.Now()
		}
		visit(n)
	})
}

func sortHetzner(r *http.Request, body []byte) (verb, string) {
	what := r.Method + " " + strings.TrimPrefix(r.URL.RequestURI(), "/v1")
	switch {
	case r.Method == http.MethodGet:
		return readFleet, what
	case r.Method == http.MethodDelete:
		return removeMachines, what
	case r.URL.Path == "/v1/servers":
		var server struct{ Name string }
		_ = json.Unmarshal(body, &server) // the fake refuses what is not JSON
		return resizeGroup, what + " " + server.Name
	}
	return alterMachine, what
}

func (h *hetznerFake) vms(pool string) (vms []vm) {
	for _, s := range h.Servers(pool) {
		v := vm{name: s.Name, providerID: fmt.Sprint("hcloud://", s.ID), foreign: h.foreign[s.Name]}
		v.anonymous = s.Labels[hetznerClusterLabel] == ""
		if s.Status != "running" {
			v.stage = starting
		}
		if v.foreign {
			v.settings = fmt.Sprint(s.Status, s.Labels, s.PrivateNet, s.Locked)
		}
		vms = append(vms, v)
	}
	return vms
}

func (h *hetznerFake) grow(pool string) { h.addUnlabelled(pool, 0) }

// addForeign leaves a server that has failed off and outside the network, as one of ours is when a restart catches it.
func (h *hetznerFake) addForeign(pool string, f foreigner) {
	h.foreign[f.name] = true
	h.AddServer(f.name, pool, func(s *schema.Server) {
		s.Created = s.Created.Add(-f.age)
		s.Status = map[stage]string{booted: "running", starting: "initializing", failed: "off"}[f.stage]
		if f.stage != failed {
			s.PrivateNet = []schema.ServerPrivateNet{{Network: hetznerNetwork, IP: "10.0.1.3"}}
		}
		if !f.anonymous {
			s.Labels[hetznerClusterLabel] = "another-cluster"
		}
	})
}

func (h *hetznerFake) delete(pool string, v vm) {
	for _, s := range h.Servers(pool) {
		if s.Name == v.name {
			h.DropServer(s.ID)
		}
	}
}

func (h *hetznerFake) setStock(pool string, left scenario.Stock, how scenario.SoldOut) {
	h.Change(func() { h.Stock[pool+"/fsn1"], h.FailLate = int(left), how != scenario.Refuse })
}
