package providertest

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// Rig drives one provider through a test of its own cloud's traps. Its methods fail the test themselves.
type Rig struct {
	T *testing.T
	// Provider is replaced to play a restart. Invalidate must make its next Fleet read the cloud.
	Provider   provider.Provider
	Invalidate func()
}

// Must ends the test on an error.
func (r *Rig) Must(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatal(err)
	}
}

// WantFailure ends the test unless the error is of this kind.
func (r *Rig) WantFailure(err error, kind cluster.FailureKind) {
	r.T.Helper()
	if Kind(err) != kind {
		r.T.Fatalf("got %v of the kind %q, want %s", err, Kind(err), kind)
	}
}

// Fleet reads afresh.
func (r *Rig) Fleet() *cluster.Fleet {
	r.T.Helper()
	r.Invalidate()
	fleet, err := r.Provider.Fleet(r.T.Context())
	r.Must(err)
	return fleet
}

// Group reads afresh.
func (r *Rig) Group(id string) *cluster.Group {
	r.T.Helper()
	return groupOf(r.T, r.Fleet(), id)
}

// Warning returns the Fleet's first warning that has these words in "MESSAGE; FIX", or nil.
func (r *Rig) Warning(words string) *cluster.Finding {
	r.T.Helper()
	all := r.Fleet().Warnings
	i := slices.IndexFunc(all, func(f cluster.Finding) bool { return strings.Contains(f.Message+"; "+f.Fix, words) })
	if i < 0 {
		return nil
	}
	return &all[i]
}

// WantWarning checks that there is such a Warning.
func (r *Rig) WantWarning(words string) {
	r.T.Helper()
	if r.Warning(words) == nil {
		r.T.Errorf("no warning says %q: %v", words, r.Fleet().Warnings)
	}
}

// Follow polls as the controller does, for a time or until a group meets a condition, which may be nil. It returns how
// long that took.
func (r *Rig) Follow(most time.Duration, id string, until func(*cluster.Group) bool) time.Duration {
	r.T.Helper()
	began := time.Now()
	ctx, cancel := context.WithTimeout(r.T.Context(), most)
	defer cancel()
	for ; ctx.Err() == nil; r.Provider.Wait(ctx) {
		if fleet, err := r.Provider.Fleet(r.T.Context()); err == nil && until != nil && until(groupOf(r.T, fleet, id)) {
			break
		}
	}
	return time.Since(began)
}

// Resize is the provider's.
func (r *Rig) Resize(id string, from, to int) error {
	return r.Provider.Resize(r.T.Context(), id, from, to)
}

// Remove is the provider's.
func (r *Rig) Remove(id string, instances ...string) error {
	return r.Provider.Remove(r.T.Context(), id, instances)
}

func groupOf(t *testing.T, fleet *cluster.Fleet, id string) *cluster.Group {
	t.Helper()
	i := slices.IndexFunc(fleet.Groups, func(g *cluster.Group) bool { return g.ID == id })
	if i < 0 {
		t.Fatalf("the Fleet has no group %s; its warnings: %v", id, fleet.Warnings)
	}
	return fleet.Groups[i]
}

// InState returns the sorted IDs of a group's machines in one state.
func InState(g *cluster.Group, state cluster.InstanceState) (ids []string) {
	for _, in := range g.Instances {
		if in.State == state {
			ids = append(ids, in.ID)
		}
	}
	slices.Sort(ids)
	return ids
}
