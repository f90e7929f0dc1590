package gce

import (
	"context"
	"errors"
	"slices"
	"testing"

	"google.golang.org/api/compute/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/gce/gcetest"
)

func TestWidePrefixNeverTouchesAnotherCluster(t *testing.T) {
	const ourName, foreign, unknown = "gke-c1-pool", "OtherClustersGroups", "OwnerUnknown"
	for name, c := range map[string]struct {
		ours, theirs     int
		prepare          func(*rig)
		config           string
		groups, warnings string
	}{
		"both have machines": {ours: 1, theirs: 2, groups: ourName, warnings: foreign},
		"theirs is empty":    {ours: 1, groups: ourName, warnings: foreign},
		"ours is empty, and our node is in another pool and zone": {theirs: 2, groups: ourName, warnings: foreign, prepare: func(r *rig) {
			r.join(gcetest.Group{Name: "system", Zone: gcetest.Zones[1], Cluster: "c1", Size: 1})
		}},
		"no node, and the config names us":  {theirs: 2, config: "cluster-name = c1", groups: ourName, warnings: foreign},
		"our nodes outrank a wrong config":  {ours: 1, config: "cluster-name = c10", groups: ourName, warnings: foreign},
		"no node, and we run in ours":       {prepare: func(r *rig) { r.HostCluster = "c1" }, groups: ourName, warnings: unknown},
		"no node, and we run in theirs":     {theirs: 2, prepare: func(r *rig) { r.HostCluster = "c10" }, warnings: unknown},
		"no node, and both are empty":       {warnings: unknown},
		"no node, and only theirs has some": {theirs: 2, warnings: unknown},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.config)
			r.config.Discovery = []string{"mig:namePrefix=gke-c1,max=10"}
			r.join(gcetest.Group{Name: ourName, Cluster: "c1", Size: c.ours})
			theirs := r.Add(gcetest.Group{Name: "gke-c10-pool", Cluster: "c10", Size: c.theirs})
			if c.prepare != nil {
				c.prepare(r)
			}
			p := r.open()
			r.sees(p, c.groups, c.warnings)
			wantFailure(t, p.Resize(t.Context(), theirs, c.theirs, 5), cluster.Configuration, "")
			wantFailure(t, p.Remove(t.Context(), theirs, r.Machines(theirs)), cluster.Configuration, "")
			if r.Writes() != 0 {
				t.Errorf("%d writes, want none", r.Writes())
			}
		})
	}
}

func TestClustersOfOneNameAreToldApart(t *testing.T) {
	r := newRig(t)
	r.config.Regional = true
	in := func(zone string) func(*compute.InstanceTemplate) {
		return func(t *compute.InstanceTemplate) {
			t.Properties.Metadata.Items = append(t.Properties.Metadata.Items, &compute.MetadataItems{Key: "cluster-location", Value: &zone})
		}
	}
	r.Add(gcetest.Group{Name: "gke-twin", Edit: in(gcetest.Zone)})
	r.join(gcetest.Group{Name: "gke-ours", Zone: gcetest.Zones[1], Size: 1, Edit: in(gcetest.Zones[1])})
	r.sees(r.open(), "gke-ours", "OtherClustersGroups")
}

func TestWithoutANodeOnlyMachinesThatWeAddedAreOurs(t *testing.T) {
	for _, name := range []string{"prod", "-"} {
		r := newRig(t)
		id := r.Add(gcetest.Group{Name: "gke-a", Cluster: name})
		buyer, other := r.open(), r.open()
		r.sees(other, "gke-a", "")
		r.must(buyer.Resize(t.Context(), id, 0, 1))
		r.sees(buyer, "gke-a", "")
		r.sees(buyer, "gke-a", "")
		r.sees(other, "", "OwnerUnknown")
		r.joined = []string{id}
		r.sees(other, "gke-a", "")
	}
}

func TestGroupThatNamesNoClusterNeedsANodeOrAFlag(t *testing.T) {
	r := newRig(t)
	r.AddGroup("a", 1)
	r.join(gcetest.Group{Name: "gke-plain", Cluster: "-", Size: 1})
	web := r.Add(gcetest.Group{Name: "gke-web", Cluster: "-"})
	r.sees(r.open(), "gke-a gke-plain", "OwnerUnknown")
	r.config.Nodes = []string{"0:3:" + web}
	r.sees(r.open(), "gke-a gke-plain gke-web", "")
}

func TestNothingIsPresumedInDoubt(t *testing.T) {
	r := newRig(t)
	r.Add(gcetest.Group{Name: "gke-theirs", Cluster: "other"})
	p := r.open()
	p.Nodes = func(context.Context, bool) ([]string, error) { return nil, errors.New("forbidden") }
	r.sees(p, "", "OwnerUnknown")

	r.join(gcetest.Group{Name: "system", Size: 1})
	r.Refuse("instanceTemplates/system", gcetest.Refusal{Status: 503})
	p = r.open()
	r.sees(p, "", "OwnerUnknown")
	r.Refuse("instanceTemplates/system", gcetest.Refusal{})
	r.sees(p, "", "OtherClustersGroups")
}

func TestOwnerIsSetOnlyWhereATemplateOrANodeShowsIt(t *testing.T) {
	r := newRig(t)
	a := r.AddGroup("a", 2)
	b := r.Add(gcetest.Group{Name: "gke-b", Size: 1})
	gke := r.Add(gcetest.Group{Name: "gke-c", Size: 2, Edit: madeByGKE})
	vouched := r.join(gcetest.Group{Name: "gke-plain", Cluster: "-", Size: 1})
	unknown := r.Add(gcetest.Group{Name: "plain", Cluster: "-", Size: 1})
	r.config.Nodes = []string{"0:5:" + unknown}
	for _, id := range []string{a, gke} {
		r.Edit(id, func(_ *manager, vms []*compute.ManagedInstance) { vms[1].Version.InstanceTemplate += "-earlier" })
	}
	patched := r.Add(gcetest.Group{Name: "gke-patched", Size: 1})
	r.Edit(patched, func(m *manager, _ []*compute.ManagedInstance) {
		m.AllInstancesConfig = &compute.InstanceGroupManagerAllInstancesConfig{
			Properties: &compute.InstancePropertiesPatch{Metadata: map[string]string{"kube-env": "CLUSTER_NAME: other"}}}
	})
	p := r.open()
	r.must(p.Resize(t.Context(), b, 1, 2))
	const prod, withUID = "demo/prod", "demo/prod//0f3a"
	// The group's owner comes first, and then its machines'.
	for id, want := range map[string][]string{
		a: {"", prod, ""}, b: {"", prod, prod}, gke: {withUID, withUID, withUID}, vouched: {"", prod},
		unknown: {"", ""}, patched: {"", ""},
	} {
		g := r.group(p, id)
		got := []string{g.Owner}
		for _, in := range g.Instances {
			got = append(got, in.Owner)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s has the owners %q, want %q", lastSegment(id), got, want)
		}
	}
	if got := r.fleet(p).Owner; got != "" {
		t.Errorf("the Fleet has the owner %q, which would make the cloud's word alone a proof", got)
	}
}

// Whatever the flags claim, a machine added here would join the other cluster and then be deleted as overdue.
func TestWrongKubeContextAddsNoMachine(t *testing.T) {
	for name, c := range map[string]struct {
		config  string
		named   bool
		running int
		edit    func(*compute.InstanceTemplate)
		prepare func(*rig) []string // returns the context's nodes
	}{
		"cluster-name, and its machines are no nodes here": {config: "cluster-name = prod", running: 2},
		"--nodes, and its machines are no nodes here":      {named: true, running: 2},
		"another cloud":   {config: "cluster-name = prod", edit: madeByGKE, prepare: func(*rig) []string { return []string{"kind://docker/a/b"} }},
		"another project": {named: true, edit: madeByGKE, prepare: func(*rig) []string { return []string{"gce://test/us-central1-a/n-1"} }},
		"another cluster of the project, in a zone that --nodes does not name": {named: true, prepare: func(r *rig) []string {
			return r.Machines(r.Add(gcetest.Group{Name: "system", Zone: gcetest.Zones[1], Cluster: "test", Size: 1}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.config)
			busy := r.Add(gcetest.Group{Name: "gke-a", Size: c.running, Edit: c.edit})
			empty := r.Add(gcetest.Group{Name: "gke-b", Edit: c.edit})
			if c.named {
				r.config.Nodes = []string{"0:5:" + busy, "0:5:" + empty}
				r.config.Discovery = nil
			}
			var nodes []string
			if c.prepare != nil {
				nodes = c.prepare(r)
			}
			p := r.open()
			p.Nodes = func(context.Context, bool) ([]string, error) { return nodes, nil }
			for _, g := range r.fleet(p).Groups {
				if g.NoGrow == nil || g.NoGrow.Reason != ReasonOwnerUnknown {
					t.Errorf("%s has the NoGrow %v", g.ID, g.NoGrow)
				}
			}
			wantFailure(t, p.Resize(t.Context(), busy, c.running, 3), cluster.Configuration, "")
			wantFailure(t, p.Resize(t.Context(), empty, 0, 1), cluster.Configuration, "")
			if r.Writes() != 0 {
				t.Errorf("%d writes, want none", r.Writes())
			}
		})
	}
}

func TestClaimedGroupGrowsOnceOneOfItsMachinesJoins(t *testing.T) {
	r := newRig(t)
	r.AddGroup("system", 1)
	plain := r.Add(gcetest.Group{Name: "plain", Cluster: "-", Size: 1})
	r.config.Nodes = []string{"0:5:" + plain}
	p := r.open()
	if r.group(p, plain).NoGrow == nil {
		t.Error("it may grow before any of its machines is a node")
	}
	r.joined = append(r.joined, plain)
	if why := r.group(p, plain).NoGrow; why != nil {
		t.Errorf("once its machine is a node: %v", why)
	}
}

func TestGroupGivenAnotherClustersTemplateOnlyShrinks(t *testing.T) {
	r := newRig(t)
	id := r.AddGroup("a", 1)
	r.Add(gcetest.Group{Name: "next", Cluster: "other"})
	r.Retemplate(id, "next")
	if g := r.group(r.open(), id); g.Fault != nil || g.NoGrow == nil || g.Instances[0].Owner == "demo/other" {
		t.Errorf("%+v, want no growth, and a node that does not vouch for the other cluster", g)
	}
}

func TestDeletedTemplateStopsEverythingOnlyIfTheOwnerIsThenUnknown(t *testing.T) {
	r := newRig(t)
	r.AddGroup("a", 1)
	id := r.Add(gcetest.Group{Name: "gke-b", Size: 1, Edit: withKubeEnv("AUTOSCALER_ENV_VARS: autoscaling_options=scaledownunneededtime=9h")})
	p := r.open()
	p.pace.definition = 0
	before := r.group(p, id)
	r.DeleteTemplate("gke-b")
	g := r.group(p, id)
	if g.Fault != nil || g.NoGrow == nil || g.Definition != before.Definition || g.Options.UnneededTime == nil || g.Instances[0].Owner != "demo/prod" {
		t.Errorf("%+v, want no growth, and all that the template said", g)
	}
	restarted := r.open()
	if r.group(restarted, id).Fault == nil {
		t.Error("with no node and no template, it has no Fault")
	}
	wantFailure(t, restarted.Remove(t.Context(), id, r.Machines(id)), cluster.Configuration, "")
}
