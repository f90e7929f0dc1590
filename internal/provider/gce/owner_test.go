package gce

import (
	"context"
	"errors"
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

func TestWithoutANodeOnlyMachinesThatWeBoughtAreOurs(t *testing.T) {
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
