package hetzner

import (
	"slices"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/provider/hetzner/hetznertest"
)

// nameEverything gives the pool a a network, two firewalls, an SSH key and a placement group, all by name.
func (r *rig) nameEverything() {
	r.addNetwork()
	r.Firewalls = []schema.Firewall{{ID: 31, Name: "all"}, {ID: 32, Name: "web"}}
	r.SSHKeys = []schema.SSHKey{{ID: 41, Name: "ops"}}
	r.PlacementGroups = []schema.PlacementGroup{{ID: 51, Name: "spread"}}
	r.env["HCLOUD_FIREWALL"], r.env["HCLOUD_SSH_KEY"] = "all", "ops"
	r.env.useJSON(`"a":{"firewalls":["web"],"placementGroup":"spread"},"b":{}`)
}

func behind(firewall int64) func(*schema.Server) {
	return func(s *schema.Server) { s.PublicNet.Firewalls = []schema.ServerFirewall{{ID: firewall}} }
}

func TestRenamedThingsAreStillUsed(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.nameEverything()
		r.open("0:6:cx33:fsn1:a")
		r.Change(func() {
			r.Networks[0].Name = "n"
			r.SSHKeys[0].Name = "k"
			r.PlacementGroups[0].Name = "p"
			r.Firewalls = []schema.Firewall{{ID: 31, Name: "f"}, {ID: 32, Name: "w"}, {ID: 33, Name: "all"}}
		})
		r.pass(11 * time.Minute)
		r.must(r.p.Resize(r.Context(), "a", 0, 1))
		got := r.Creates()[0]
		same(r, "firewalls", got.Firewalls, []schema.ServerCreateFirewalls{{Firewall: 31}, {Firewall: 32}})
		same(r, "the rest", append(slices.Concat(got.Networks, got.SSHKeys), got.PlacementGroup), []int64{21, 41, 51})
		says(r, r.fleet().Warnings, "Renamed", `"all" is now called "f"`, "31")
	})
}

func TestWhatVanishesStopsOnlyGrowthUntilItIsBack(t *testing.T) {
	for naming, swap := range map[string]func(r, spare *hetznertest.Cloud){
		"HCLOUD_NETWORK":  func(r, spare *hetznertest.Cloud) { r.Networks, spare.Networks = spare.Networks, r.Networks },
		"HCLOUD_FIREWALL": func(r, spare *hetznertest.Cloud) { r.Firewalls, spare.Firewalls = spare.Firewalls, r.Firewalls },
		"HCLOUD_SSH_KEY":  func(r, spare *hetznertest.Cloud) { r.SSHKeys, spare.SSHKeys = spare.SSHKeys, r.SSHKeys },
		"ubuntu-24.04":    func(r, spare *hetznertest.Cloud) { r.Images, spare.Images = spare.Images, r.Images },
	} {
		t.Run(naming, func(t *testing.T) {
			inVirtualTime(t, func(r *rig) {
				r.nameEverything()
				empty := node("a-1", r.AddServer("a-1", "a"), "")
				r.open("0:6:cx33:fsn1:a")
				spare := new(hetznertest.Cloud)
				r.Change(func() { swap(r.Cloud, spare) })
				r.step(empty)
				time.Sleep(56 * time.Minute)
				says(r, r.group("a").NoGrow, "BadPool", naming)
				says(r, r.p.Resize(r.Context(), "a", 1, 2), "Configuration", naming)
				same(r, "scale-down", r.step(empty), "a-1")

				r.Change(func() { swap(r.Cloud, spare) })
				r.pass(11 * time.Minute)
				r.must(r.p.Resize(r.Context(), "a", 0, 1))
			})
		})
	}
}

func TestNameThatNeverResolvedStopsGrowthIfServersHaveSuchAThing(t *testing.T) {
	for name, test := range map[string]struct {
		pool    string // of the one server; with none it is the cluster's oldest node
		changes []func(*schema.Server)
		naming  string
	}{
		"a firewall":              {"a", []func(*schema.Server){behind(31)}, "HCLOUD_FIREWALL"},
		"a network":               {"a", []func(*schema.Server){inNetwork(21)}, "HCLOUD_NETWORK"},
		"another pool's firewall": {"b", []func(*schema.Server){behind(31)}, "HCLOUD_FIREWALL"},
		"a master's firewall":     {"", []func(*schema.Server){behind(31)}, "HCLOUD_FIREWALL"},
		"neither":                 {"a", nil, ""},
		"the pool's own firewall": {"a", []func(*schema.Server){behind(32)}, ""},
		"another cluster's":       {"a", []func(*schema.Server){behind(31), ownedBy("another")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, func(r *rig) {
				r.nameEverything()
				r.env["HCLOUD_FIREWALL"], r.env["HCLOUD_NETWORK"] = "old-name", "old-name"
				id := r.AddServer("s", test.pool, test.changes...)
				if test.pool == "" {
					r.cluster.nodes = []*corev1.Node{node("s", id, "")}
				}
				r.open("0:6:cx33:fsn1:a", "0:6:cx33:fsn1:b")
				r.DropServer(id) // the evidence outlasts the server
				r.pass(time.Minute)
				err := r.p.Resize(r.Context(), "a", 0, 1)
				if test.naming == "" {
					r.must(err)
					return
				}
				says(r, err, "Configuration", test.naming)
				says(r, r.group("a").NoGrow, "old-name", test.naming)
			})
		})
	}
}

func TestFailingLookupAtTheStartStopsOnlyGrowth(t *testing.T) {
	for _, request := range []string{"GET /server_types", "GET /images"} {
		inVirtualTime(t, func(r *rig) {
			r.AddServer("a-1", "a")
			r.Spoil(fault{Request: request, Status: 503})
			r.open("0:6:cx33:fsn1:a")
			says(r, r.group("a").NoGrow, "LookupFailed", "503")
			r.must(r.p.Remove(r.Context(), "a", []string{"a-1"}))
			r.pass(time.Minute)
			same(r, "servers", len(r.Servers("a")), 0)
			same(r, "NoGrow later", r.group("a").NoGrow, nil)
		})
	}
}

func TestTemplateHasAZoneOnlyIfRealNodesDo(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		master := node("master", r.AddServer("master", ""), "")
		master.Labels[corev1.LabelTopologyRegion] = "nbg1"
		r.cluster.nodes = []*corev1.Node{master}
		r.open("0:6:cx33:fsn1:a")
		same(r, "zone", r.group("a").Template.Labels[corev1.LabelTopologyZone], "")
		master.Labels[corev1.LabelTopologyZone] = "nbg1-dc3"
		r.pass(3 * time.Minute)
		same(r, "zone", r.group("a").Template.Labels[corev1.LabelTopologyZone], "fsn1-dc14")
	})
}
