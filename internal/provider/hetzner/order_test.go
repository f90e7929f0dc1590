package hetzner

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/hetzner/hetznertest"
	"github.com/bellows-autoscaler/bellows/internal/provider/providertest"
)

type fault = hetznertest.Fault

const post = "POST /servers"

func (r *rig) addNetwork() {
	r.Networks = []schema.Network{{ID: 21, Name: "net", IPRange: "10.0.0.0/16", Subnets: []schema.NetworkSubnet{{IPRange: "10.0.1.0/24"}}}}
	r.env["HCLOUD_NETWORK"] = "net"
}

func TestRequestAllowance(t *testing.T) {
	for name, subnet := range map[string]string{"plain": "", "subnet": "10.0.1.0/24"} {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, func(r *rig) {
				r.addNetwork()
				r.Latency, r.env["HCLOUD_FIREWALL"], r.env["HCLOUD_SSH_KEY"] = 300*time.Millisecond, "gone", "gone"
				var pools, configs []string
				for i := range 10 {
					name := fmt.Sprint("p", i)
					r.PlacementGroups = append(r.PlacementGroups, schema.PlacementGroup{ID: int64(i + 1), Name: name})
					pools = append(pools, "0:60:cx33:fsn1:"+name)
					configs = append(configs, fmt.Sprintf(`%q:{"placementGroup":%[1]q,"subnetIPRange":%q}`, name, subnet))
					for j := range 10 {
						r.AddServer(fmt.Sprint(name, "-", j), name)
					}
				}
				r.env.useJSON(strings.Join(configs, ","))
				r.open(pools...)
				r.pass(time.Hour)
				idle := r.Count("")

				began := time.Now()
				r.must(r.p.Resize(r.Context(), "p0", 10, 60))
				if took := time.Since(began); took > 2*time.Second {
					t.Errorf("50 creates of %s each took %s", r.Latency, took)
				}
				r.pass(2 * time.Minute)
				same(r, "running", strings.Count(r.states("p0"), "Running"), 60)
				batch := r.Count("") - idle
				t.Logf("%d requests in the idle hour, %d for 50 servers", idle, batch)
				if idle > 360 || batch > 5*50 {
					t.Error("over the budget of 360 and 250")
				}
			})
		})
	}
}

func TestLoneServerCostsFiveRequestsAtMost(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.open("0:6:cx33:fsn1:a")
		before := r.Count("")
		r.must(r.p.Resize(r.Context(), "a", 0, 1))
		time.Sleep(time.Hour)
		if n := r.Count("") - before; n > 5 || r.states("a") != "Running" {
			t.Errorf("%d requests for a server that is %s", n, r.states("a"))
		}
	})
}

func TestRateLimitIsWaitedOutAndIsNoStockOut(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.open("0:6:cx33:fsn1:a", "0:6:cx33:nbg1:b")
		exhaust := sync.OnceFunc(r.Exhaust)
		r.Before = func(q *http.Request) {
			if q.Method == http.MethodPost {
				exhaust()
			}
		}
		same(r, "purchase", r.step(pending(3, "3")...), "a+3")
		sent := r.Count("")
		r.pass(55 * time.Second)
		same(r, "another Resize", providertest.Kind(r.p.Resize(r.Context(), "b", 0, 1)), cluster.Retry)
		same(r, "meanwhile", []string{r.states("a"), r.step(pending(3, "3")...)}, []string{"Creating Creating Creating", ""})
		same(r, "requests while limited", r.Count("")-sent, 0)
		r.pass(2 * time.Minute)
		same(r, "afterwards", r.states("a"), "Running Running Running")
		if len(r.Creates()) != 3 || r.Refused() == 0 || r.Refused() > 3 {
			t.Errorf("%d creates and %d refusals, want 3 and 1 to 3", len(r.Creates()), r.Refused())
		}
	})
}

func TestEachAnswerToACreate(t *testing.T) {
	lost := fault{Request: post, Applied: true}
	for name, test := range map[string]struct {
		faults         []fault
		state          string
		posts, servers int
		says           []string
	}{
		"reply lost":           {[]fault{lost}, "Running", 1, 1, nil},
		"request lost":         {[]fault{{Request: post}}, "Running", 2, 1, nil},
		"bare 504 afterwards":  {[]fault{{Request: post, Applied: true, Status: 504}}, "Running", 1, 1, nil},
		"500 afterwards":       {[]fault{{Request: post, Applied: true, Status: 500, Code: "server_error"}}, "Running", 1, 1, nil},
		"garbled reply":        {[]fault{{Request: post, Applied: true, Status: 201}}, "Running", 1, 1, nil},
		"lost, and not listed": {[]fault{lost, {Request: "GET /servers", Status: 200, Code: "empty"}}, "Running", 2, 1, nil},
		"bare 429":             {[]fault{{Request: post, Status: 429}}, "Running", 2, 1, nil},
		"conflict":             {[]fault{{Request: post, Status: 409, Code: "conflict"}}, "Running", 2, 1, nil},
		"name in use":          {[]fault{{Request: post, Status: 409, Code: "uniqueness_error"}}, "Failed:Other", 1, 0, []string{"in use"}},
		"maintenance":          {slices.Repeat([]fault{{Request: post, Status: 403, Code: "maintenance"}}, 9), "Failed:Other", 5, 0, []string{"maintenance"}},
		"quota": {[]fault{{Request: post, Status: 403, Code: "resource_limit_exceeded", Details: `{"limits":[{"name":"project_limit"}]}`}},
			"Failed:Quota", 1, 0, []string{"project_limit"}},
		"invalid": {[]fault{{Request: post, Status: 422, Code: "invalid_input", Details: `{"fields":[{"name":"user_data","messages":["` + joinToken + `"]},` +
			`{"name":"name","messages":["` + hetznertest.Token + `"]}]}`}}, "Failed:Configuration", 1, 0, []string{"user_data"}},
	} {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, func(r *rig) {
				r.open("0:6:cx33:fsn1:a")
				spoil := sync.OnceFunc(func() { r.Spoil(test.faults...) })
				r.Before = func(q *http.Request) {
					if q.Method == http.MethodPost {
						spoil()
					}
				}
				r.must(r.p.Resize(r.Context(), "a", 0, 1))
				same(r, "target", r.group("a").Target, 1)
				r.pass(50 * time.Second)
				if test.state == "Running" {
					r.pass(2 * time.Minute)
				}
				same(r, "state", r.states("a"), test.state)
				same(r, "posts and servers", []int{r.Count(post), len(r.Servers("a"))}, []int{test.posts, test.servers})
				says(r, r.group("a").Instances[0].Failure, test.says...)
			})
		})
	}
}

func TestServerIsMadeAsUpstreamWouldMakeIt(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.addNetwork()
		r.Firewalls = []schema.Firewall{{ID: 31, Name: "all"}, {ID: 32, Name: "web"}}
		r.SSHKeys = []schema.SSHKey{{ID: 41, Name: "ops"}}
		r.PlacementGroups = []schema.PlacementGroup{{ID: 51, Name: "spread"}}
		for i, arch := range []string{"arm", "arm", "x86"} {
			r.Images = append(r.Images, schema.Image{ID: int64(61 + i), Type: "snapshot", Status: "available", Architecture: arch, Labels: env{"os": "talos"}})
		}
		r.env["HCLOUD_FIREWALL"], r.env["HCLOUD_SSH_KEY"], r.env["HCLOUD_PUBLIC_IPV4"] = "all", "41", "false"
		name := strings.Repeat("long", 15)
		r.env.useJSON(`"` + name + `":{"cloudInit":"#cloud-config","imagesForArch":{"arm64":"os=talos"},"placementGroup":51,"firewalls":[31,"web"],
			"serverLabels":{"team":"a","hcloud/node-group":"other","bellows.io/cluster":"other"},"labels":{"tier":"batch"},"taints":[{"key":"only"}]}`)
		r.open("0:11:CAX21:NBG1:" + name)
		r.must(r.p.Resize(r.Context(), name, 0, 1))
		got := r.Creates()[0]
		same(r, "a valid name", regexp.MustCompile(`^(long)+lo-[0-9a-f]{1,16}$`).MatchString(got.Name), true)
		same(r, "request", got, schema.ServerCreateRequest{
			Name: got.Name, ServerType: schema.IDOrName{ID: 3}, Image: schema.IDOrName{ID: 62}, Location: "nbg1", UserData: "#cloud-config",
			SSHKeys: []int64{41}, Networks: []int64{21}, PlacementGroup: 51, Firewalls: []schema.ServerCreateFirewalls{{Firewall: 31}, {Firewall: 32}},
			Labels: &map[string]string{
				"team": "a", "hcloud/node-group": name, "bellows.io/cluster": ourID, "bellows.io/user-data": "v1-a1b0542e7cce032c",
			},
			PublicNet: &schema.ServerCreatePublicNet{EnableIPv6: true},
		})
		template := r.group(name).Template
		says(r, template.Labels, "tier=batch", "zone=nbg1-dc3", "csi.hetzner.cloud/location=nbg1", "instance-type=cax21")
		same(r, "taint", template.Taints[0].ToString(), "only:NoSchedule")
		says(r, r.fleet().Warnings, "PlacementGroupLimit", "spread", "11")
	})
}

func TestServerStartsInItsSubnetDespiteLostRepliesAndARestart(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.addNetwork()
		r.env.useJSON(`"a":{"subnetIPRange":"10.0.1.0/24"}`)
		r.open("0:6:cx33:fsn1:a")
		r.must(r.p.Resize(r.Context(), "a", 0, 1))

		r.fenced = errors.New("only reading")
		r.open("0:6:cx33:fsn1:a")
		r.pass(time.Minute)
		same(r, "writes behind the fence", r.Count("POST"), 1)

		r.fenced = nil
		path := fmt.Sprint("POST /servers/", r.Servers("a")[0].ID, "/actions/")
		r.Spoil(fault{Request: path + "attach", Applied: true}, fault{Request: path + "poweron"})
		r.pass(2 * time.Minute)
		s := r.Servers("a")[0]
		same(r, "server", []string{s.Status, s.PrivateNet[0].IP, r.states("a")}, []string{"running", "10.0.1.2", "Running"})
	})
}

func TestFenceStopsWritesThatWereAlreadyOrdered(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.fenced = errors.New("not the leader")
		r.AddServer("a-1", "a")
		r.open("0:6:cx33:fsn1:a")
		r.must(r.p.Resize(r.Context(), "a", 1, 2))
		r.pass(10 * time.Minute)
		same(r, "Remove", providertest.Kind(r.p.Remove(r.Context(), "a", []string{"a-1"})), cluster.Retry)
		same(r, "writes", r.Count("POST")+r.Count("DELETE"), 0)
	})
}

func TestSlowServerFailsOnlyIfATimeoutIsSet(t *testing.T) {
	for timeout, want := range map[string]string{"": "Creating", "5": "Failed:Other"} {
		inVirtualTime(t, func(r *rig) {
			r.ActionTime = 4 * time.Minute
			r.env["HCLOUD_SERVER_CREATION_TIMEOUT"] = timeout
			r.open("0:6:cx33:fsn1:a")
			r.must(r.p.Resize(r.Context(), "a", 0, 1))
			r.pass(7 * time.Minute)
			same(r, "after 7 minutes", r.states("a"), want)
			r.pass(2 * time.Minute)
			same(r, "once it runs", r.states("a"), "Running")
		})
	}
}

func TestRemovingAnOrderLeavesNoServerBehind(t *testing.T) {
	for _, applied := range []bool{false, true} {
		inVirtualTime(t, func(r *rig) {
			r.ActionTime = time.Millisecond
			r.open("0:6:cx33:fsn1:a")
			r.Spoil(fault{Request: post, Applied: applied})
			r.must(r.p.Resize(r.Context(), "a", 0, 1))
			time.Sleep(10 * time.Millisecond)
			r.must(r.p.Remove(r.Context(), "a", []string{r.group("a").Instances[0].ID}))
			r.pass(time.Minute)
			same(r, "servers and machines", []int{len(r.Servers("a")), len(r.group("a").Instances)}, []int{0, 0})
		})
	}
}

func TestRemoveTakesOnlyServersOfThePool(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		var moved *schema.Server
		r.AddServer("a-1", "a", func(s *schema.Server) { moved = s })
		r.AddServer("b-1", "b")
		r.open("0:6:cx33:fsn1:a", "0:6:cx33:fsn1:b")
		r.Change(func() { moved.Labels = nil })
		r.must(r.p.Remove(r.Context(), "a", []string{"a-1", "b-1"}))
		same(r, "deletes", r.Count("DELETE"), 0)
	})
}

func TestDeleteBetweenPagesHidesNoServer(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		first := r.AddServer("other-1", "other")
		for i := range 60 {
			r.AddServer(fmt.Sprint("a-", i), "a")
		}
		r.open("0:99:cx33:fsn1:a")
		r.Before = func(q *http.Request) {
			if q.URL.Query().Get("page") == "2" {
				r.DropServer(first)
			}
		}
		time.Sleep(2 * time.Minute)
		same(r, "target", r.group("a").Target, 60)
		same(r, "servers read one by one", r.Count("GET /servers/"), 1)
	})
}

func TestOutageIsBriefFromTheCacheAndThenReported(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.open("0:6:cx33:fsn1:a")
		r.Spoil(slices.Repeat([]fault{{Request: "GET /servers", Status: 502}}, 7)...)
		r.pass(staleAfter)
		time.Sleep(time.Minute)
		_, err := r.p.Fleet(r.Context())
		says(r, err, "Retry", "502")
		same(r, "Resize", providertest.Kind(r.p.Resize(r.Context(), "a", 0, 1)), cluster.Retry)
		time.Sleep(time.Minute)
		same(r, "target", r.group("a").Target, 0)
	})
}

func TestReadOnlyTokenPlansAndIsDeniedAScaleUp(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.env["HCLOUD_TOKEN"] = hetznertest.ReadOnlyToken
		r.open("0:6:cx33:fsn1:a")
		says(r, r.p.Resize(r.Context(), "a", 0, 2), "Denied", "HCLOUD_TOKEN")
		same(r, "target", r.group("a").Target, 0)
	})
}
