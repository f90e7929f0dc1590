package gce

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/gce/gcetest"
)

func TestDiscoverySaysWhatItMisses(t *testing.T) {
	r := newRig(t)
	a := r.AddGroup("a", 1)
	r.Add(gcetest.Group{Name: "gke-b", Zone: gcetest.Zones[1]})
	if w := r.sees(r.open(), "gke-a", "GroupsOutOfView").Warnings[0]; !strings.Contains(w.Message, "gke-b") || w.Fix != "give --regional" {
		t.Errorf("warning %v, want the group and the flag", w)
	}
	r.config.Regional = true
	r.sees(r.open(), "gke-a gke-b", "")

	r.config.Discovery = append(r.config.Discovery, "mig:namePrefix=gke-a,max=1")
	r.config.Nodes = []string{"1:2:" + strings.Replace(a, "www.", "compute.", 1), "0:1:" + a + "-typo"}
	if g := r.sees(r.open(), "gke-a gke-b", "GroupNotFound PrefixMatchesNothing").Groups[0]; g.ID != a || g.Min != 1 || g.Max != 2 {
		t.Errorf("%s has limits %d and %d, want those of --nodes", g.ID, g.Min, g.Max)
	}
}

func TestRegionalGroupsAndOtherAutoscalersAreReported(t *testing.T) {
	r := newRig(t)
	r.Edit(r.AddGroup("a", 1), func(m *manager, _ []*compute.ManagedInstance) { m.Status.Autoscaler = "autoscalers/a" })
	r.Edit(r.AddGroup("wide", 0), func(m *manager, _ []*compute.ManagedInstance) { m.Zone, m.Region = "", "regions/"+gcetest.Region })
	r.sees(r.open(), "gke-a", "GroupsOutOfView SecondAutoscaler")
}

func TestFaultStaysWithItsGroupAndPasses(t *testing.T) {
	denied := gcetest.Refusal{Status: 403, Reason: "forbidden", Message: "Required permission is missing."}
	for call, permission := range map[string]string{
		"instanceTemplates/gke-b":    "compute.instanceTemplates.get",
		"gke-b/listManagedInstances": "compute.instanceGroupManagers.get",
		"us-central1-b/machineTypes": "compute.machineTypes.get",
	} {
		r := newRig(t)
		r.config.Regional = true
		a := r.AddGroup("a", 1)
		b := r.join(gcetest.Group{Name: "gke-b", Zone: gcetest.Zones[1], Size: 1})
		r.Refuse(call, denied)
		p := r.open()
		g := r.group(p, b)
		if unknown := strings.Contains(call, "listManagedInstances"); (g.Fault != nil) != unknown {
			t.Errorf("with %s refused the Fault is %v, want one only if the machines are unknown", call, g.Fault)
		}
		if f := cmp.Or(g.Fault, g.NoGrow); f == nil || !strings.Contains(f.Fix, permission) || r.group(p, a).Fault != nil {
			t.Errorf("with %s refused the fault is %v, want one that names %s, and none for the other group", call, f, permission)
		}
		r.Refuse(call, gcetest.Refusal{})
		if g := r.group(p, b); g.Fault != nil || g.NoGrow != nil || len(g.Instances) != 1 {
			t.Errorf("after %s works again: %+v", call, g)
		}
		r.Refuse("list zones/us-central1-b", gcetest.Refusal{Status: 503})
		if g := r.sees(p, "gke-a gke-b", "GroupUnreadable").Groups; g[0].Fault != nil || g[1].Fault == nil || len(g[1].Instances) != 1 {
			t.Errorf("with a zone down: %+v and %+v, want only its group at fault, with its machine", g[0], g[1])
		}
	}
}

func TestRefusalsAreTypedAndNameTheirFix(t *testing.T) {
	const list, token = "instanceGroupManagers.list ", "instance/service-accounts/default/token"
	for _, c := range []struct {
		call            string
		status          int
		reason, message string
		kind            cluster.FailureKind
		fix             string
	}{
		{list, 401, "authError", "Invalid Credentials", cluster.Denied, "GOOGLE_APPLICATION_CREDENTIALS"},
		{list, 403, "forbidden", "Required permission", cluster.Denied, "compute.instanceGroupManagers.list"},
		{list, 403, "insufficientPermissions", "Request had insufficient authentication scopes.", cluster.Denied, "GKE_METADATA"},
		{list, 403, "accessNotConfigured", "API is disabled", cluster.Denied, "compute.googleapis.com"},
		{list, 403, "rateLimitExceeded", "Quota exceeded for quota metric", cluster.Retry, ""},
		{list, 404, "notFound", "No such project", cluster.Configuration, "--cloud-config"},
		{list, 503, "backendError", "Try again", cluster.Retry, ""},
		{token, 403, "", gcetest.Token, cluster.Denied, "workloadIdentityUser"},
		{token, 404, "", "", cluster.Denied, "iam.gke.io/gcp-service-account"},
		{"instance/zone", 404, "", "", cluster.Retry, "local-zone"},
	} {
		r := newRig(t)
		r.AddGroup("a", 0)
		r.Refuse(c.call, gcetest.Refusal{Status: c.status, Reason: c.reason, Message: c.message})
		p := r.open()
		_, err := p.Fleet(t.Context())
		wantFailure(t, err, c.kind, c.fix)
		r.Refuse(c.call, gcetest.Refusal{})
		r.sees(p, "gke-a", "")
	}
}

func TestTokenURL(t *testing.T) {
	r := newRig(t, "token-url = $URL/token", `token-body = "{\"projectNumber\":1234}"`)
	r.AddGroup("a", 1)
	r.sees(r.open(), "gke-a", "")
	if r.Calls("token-url") != 1 {
		t.Errorf("%d calls of token-url, want 1", r.Calls("token-url"))
	}
}

func TestUpgradesAreLeftToGKE(t *testing.T) {
	r := newRig(t)
	blue := r.join(gcetest.Group{Name: "gke-blue", Pool: "web", Size: 2})
	p := r.open()
	before := r.group(p, blue).Definition
	r.cordoned = r.Machines(blue)
	if g := r.group(p, blue); g.NoGrow != nil || g.NoShrink != nil {
		t.Errorf("cordons alone gave %v and %v", g.NoGrow, g.NoShrink)
	}
	green := r.join(gcetest.Group{Name: "gke-green", Pool: "web", Size: 2})
	if b, g := r.group(p, blue), r.group(p, green); b.NoGrow == nil || g.NoGrow != nil || g.NoShrink == nil {
		t.Errorf("blue-green: %+v and %+v, want only the new group to grow, and not to shrink", b, g)
	}
	r.Delete(green)
	r.joined = r.joined[:1]
	r.must(p.Remove(t.Context(), green, []string{"gce://demo/us-central1-a/gke-green-0000"}))
	r.sees(p, "gke-blue", "")

	r.Retemplate(blue, "next")
	if g := r.group(p, blue); g.NoGrow != nil || g.NoShrink == nil || g.Definition == before {
		t.Errorf("surge: %+v, want a new definition and no shrinking", g)
	}
}

func TestStandbyMachinesAreNeverReaped(t *testing.T) {
	r := newRig(t)
	r.Edit(r.AddGroup("a", 3), func(m *manager, in []*compute.ManagedInstance) {
		m.TargetSize, m.TargetSuspendedSize, m.TargetStoppedSize = 1, 1, 1
		in[1].TargetStatus, in[2].TargetStatus = "SUSPENDED", "STOPPED"
	})
	fleet := r.fleet(r.open())
	if g := fleet.Groups[0]; g.Target != 2 || len(g.Instances) != 2 || g.Instances[1].Keep == nil || len(fleet.Strays) != 1 {
		t.Errorf("group %+v and strays %v, want the suspended machine kept and the stopped one outside", g, fleet.Strays)
	}
}

// slowLink hands requests to the fake after a delay, without a socket, so that it works in virtual time.
type slowLink struct{ cloud http.Handler }

func (l slowLink) RoundTrip(r *http.Request) (*http.Response, error) {
	time.Sleep(200 * time.Millisecond)
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+gcetest.Token)
	reply := httptest.NewRecorder()
	l.cloud.ServeHTTP(reply, r)
	return reply.Result(), nil
}

func TestStartsQuicklyWithManyGroups(t *testing.T) {
	r := newRig(t, "project-id = demo", "local-zone = us-central1")
	r.PageSize, r.config.Regional = 500, true
	var last string
	for i := range 1500 {
		g := gcetest.Group{Name: fmt.Sprint("gke-", i), Zone: gcetest.Zones[i%3], Template: fmt.Sprint("t", i%20)}
		if i < 50 {
			g.Size = 2
		}
		last = r.join(g)
	}
	r.config.Client = &http.Client{Transport: slowLink{r.Cloud}}
	synctest.Test(t, func(t *testing.T) {
		r.t = t
		p, err := New(t.Context(), r.config)
		r.must(err)
		p.Nodes = r.nodes
		start := time.Now()
		groups := len(r.fleet(p).Groups)
		templates := r.Calls("instanceTemplates.get")
		lists := r.Calls("listManagedInstances ")
		all := r.Calls("")
		// One list more than there are groups with machines, to learn which cluster this is.
		if groups != 1500 || templates != 20 || lists != 51 || all != 81 {
			t.Errorf("%d groups in %d calls, %d for templates and %d for machines; want 1500, 81, 20 and 51", groups, all, templates, lists)
		}
		p.Wait(t.Context())
		r.fleet(p)
		if r.Calls("")-all != 3 || time.Since(start) < usualPace.idle {
			t.Errorf("the next poll made %d calls after %s, want one for each zone after %s", r.Calls("")-all, time.Since(start), usualPace.idle)
		}

		p, err = New(t.Context(), r.config)
		r.must(err)
		p.Nodes = r.nodes
		start = time.Now()
		r.must(p.Resize(t.Context(), last, 0, 1))
		if took := time.Since(start); took > 4*time.Second {
			t.Errorf("the first scale-up took %s of virtual time, want at most 4s", took)
		} else {
			t.Log("the first scale-up took", took)
		}
	})
}
