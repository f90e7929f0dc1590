package gce

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/gce/gcetest"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/provider/providertest"
)

// rig is a fake project, and a cluster whose nodes are the machines of some of its groups.
type rig struct {
	*gcetest.Cloud

	t        *testing.T
	config   Config
	joined   []string // groups
	cordoned []string // provider IDs
}

// newRig discovers every group whose name starts with gke-. The lines go into the cloud config.
func newRig(t *testing.T, lines ...string) *rig {
	r := &rig{Cloud: gcetest.New(), t: t, config: Config{Discovery: []string{"mig:namePrefix=gke-,max=10"}}}
	r.PageSize = 3
	r.config.MayWrite = func() error { return nil }
	host, file := r.Serve(t, lines...)
	r.config.CloudConfig = file
	t.Setenv("GCE_METADATA_HOST", host)
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "")
	for _, home := range []string{"HOME", "APPDATA"} { // where gcloud keeps real credentials
		t.Setenv(home, t.TempDir())
	}
	return r
}

// join adds a group whose machines are nodes of the cluster.
func (r *rig) join(g gcetest.Group) string {
	r.joined = append(r.joined, r.Add(g))
	return r.joined[len(r.joined)-1]
}

func (r *rig) nodes(_ context.Context, cordoned bool) (ids []string, _ error) {
	if cordoned {
		return r.cordoned, nil
	}
	for _, group := range r.joined {
		ids = append(ids, r.Machines(group)...)
	}
	return ids, nil
}

// open returns a provider for which a poll is always due.
func (r *rig) open() *Provider {
	r.t.Helper()
	p, err := New(r.t.Context(), r.config)
	r.must(err)
	p.Nodes = r.nodes
	p.pace.busy = time.Microsecond
	p.pace.idle = 0
	p.pace.nodes = 0
	return p
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// fleet also checks that the result holds no secret.
func (r *rig) fleet(p *Provider) *cluster.Fleet {
	r.t.Helper()
	fleet, err := p.Fleet(r.t.Context())
	r.must(err)
	all, err := json.Marshal(fleet)
	r.must(err)
	if strings.Contains(string(all), "secret") {
		r.t.Errorf("the Fleet has a secret: %s", all)
	}
	return fleet
}

func (r *rig) group(p *Provider, id string) *cluster.Group {
	r.t.Helper()
	fleet := r.fleet(p)
	for _, g := range fleet.Groups {
		if g.ID == id {
			return g
		}
	}
	r.t.Fatalf("no group %s; warnings: %v", id, fleet.Warnings)
	return nil
}

// sees checks a Fleet's groups by name, and its warnings by reason. Each is a list with spaces.
func (r *rig) sees(p *Provider, groups, warnings string) *cluster.Fleet {
	r.t.Helper()
	fleet := r.fleet(p)
	var names, reasons []string
	for _, g := range fleet.Groups {
		names = append(names, lastSegment(g.ID))
	}
	for _, w := range fleet.Warnings {
		reasons = append(reasons, string(w.Reason))
		if w.Fix == "" && w.Reason != ReasonGroupUnreadable {
			r.t.Errorf("%v has no fix", w)
		}
	}
	if strings.Join(names, " ") != groups || strings.Join(reasons, " ") != warnings {
		r.t.Fatalf("groups %v and warnings %v, want [%s] and [%s]", names, fleet.Warnings, groups, warnings)
	}
	return fleet
}

func wantFailure(t *testing.T, err error, kind cluster.FailureKind, inFix string) {
	t.Helper()
	if providertest.Kind(err) != kind || !strings.Contains(kit.FailureOf(err).Fix, inFix) || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %#v, want %s with %q in its fix, and no secret", err, kind, inFix)
	}
}

func (r *rig) AddGroup(name string, size int) string {
	return r.join(gcetest.Group{Name: "gke-" + name, Size: size})
}

func (r *rig) AddBrokenGroup(name string) string {
	return r.Add(gcetest.Group{Name: "gke-" + name, MachineType: "n0-retired-1"})
}

func (r *rig) Open() provider.Provider { return r.open() }

func (r *rig) LoseReply() { r.LoseReplies(1) }

// AddForeignMachine uses a group that the prefix matches too, since a group makes all of its machines itself.
func (r *rig) AddForeignMachine(group string) (id string, untouched func() bool) {
	theirs := r.Add(gcetest.Group{Name: lastSegment(group) + "2", Cluster: "prod2", Size: 1})
	made := r.Machines(theirs)
	return made[0], func() bool { return slices.Equal(r.Machines(theirs), made) }
}

func (r *rig) HoldDeletion(_, instance string) (release func()) { return r.Hold(instance) }

func (r *rig) BreakGrowth(group string) { r.DeleteTemplate(lastSegment(group)) }

func (r *rig) SpoilPrice(group string) bool {
	r.EditTemplate(lastSegment(group), withKubeEnv("NODE_LABELS: "+priceLabel+"=$0.20"))
	return true
}

func TestContract(t *testing.T) {
	providertest.Run(t, func(t *testing.T) providertest.Cloud { return newRig(t) })
}
