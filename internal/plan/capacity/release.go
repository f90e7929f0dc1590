package capacity

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// scaleUpDetail is the key, in a request's status.provisioningClassDetails, of its scaleUp.
const scaleUpDetail = "bellows.io/scale-up"

const scaleUpVersion = 1

// scaleUp says which nodes came for a request: those of its groups that are no older than it. The zero value is none.
type scaleUp struct {
	Version   int       `json:"version"`
	Groups    []string  `json:"groups"`
	Since     time.Time `json:"since"`
	Abandoned time.Time `json:"abandoned,omitzero"`
}

// scaleUpOf takes a record that it cannot read for none, which leaves the nodes to ordinary scale-down.
func scaleUpOf(o *custom.ProvisioningRequest) scaleUp {
	var s scaleUp
	stored := o.Status.Details[scaleUpDetail]
	if stored == "" || json.Unmarshal([]byte(stored), &s) != nil || s.Version != scaleUpVersion {
		return scaleUp{}
	}
	return s
}

// storedIn returns a copy of a request's details with this record.
func (s *scaleUp) storedIn(details map[string]string) map[string]string {
	next := map[string]string{}
	maps.Copy(next, details)
	delete(next, scaleUpDetail)
	if stored, err := json.Marshal(s); err == nil && len(s.Groups) > 0 {
		next[scaleUpDetail] = string(stored)
	}
	return next
}

// extend notes that the request waits for nodes of some groups. It takes over those of an attempt that has just ended.
func (s *scaleUp) extend(c *state.Cluster, groups []string, now time.Time) {
	if s.Version == 0 || !s.Abandoned.IsZero() && !s.releasing(c) {
		*s = scaleUp{Version: scaleUpVersion, Since: now.UTC()}
	}
	s.Abandoned = time.Time{}
	s.Groups = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Groups, groups))))
}

func (s *scaleUp) abandon(now time.Time) {
	if s.Abandoned.IsZero() {
		s.Abandoned = now.UTC()
	}
}

// releasing reports whether the scale-up was abandoned so lately that its nodes may still be arriving.
func (s *scaleUp) releasing(c *state.Cluster) bool {
	return !s.Abandoned.IsZero() && c.Now.Before(s.Abandoned.Add(c.Options.Health.ProvisionTime))
}

// unrecorded reports whether a scale-up is only for requests whose status has yet to name its group. It then waits for
// that write, so that a crash leaves no node that cannot be rolled back.
func unrecorded(c *state.Cluster, up plan.ScaleUp) bool {
	return up.Reason == ReasonRequest && !slices.ContainsFunc(up.Demands, func(of cluster.Subject) bool {
		if of.Kind != plan.SubjectRequest {
			return true
		}
		o := custom.Get[*custom.ProvisioningRequest](c.Snapshot.Custom, of.Name)
		stage, _ := stageOf(o)
		added := scaleUpOf(o)
		return stage == stageBooked || added.Abandoned.IsZero() && slices.Contains(added.Groups, up.Group)
	})
}

// Release returns a Source for each request that has given up. It proposes the nodes that came for the request, run
// no workload and hold no other demand's room. They go without waiting for scale-down's timers.
func Release(c *state.Cluster) (sources []disrupt.Source) {
	if !c.Options.Capacity.Kinds.Requests {
		return nil
	}
	held := map[string]bool{}
	for i := range c.Verdicts {
		for _, name := range c.Verdicts[i].Nodes {
			held[name] = true
		}
	}
	for _, o := range custom.All[*custom.ProvisioningRequest](c.Snapshot.Custom) {
		added := scaleUpOf(o)
		if !added.releasing(c) {
			continue
		}
		cause := cluster.Findingf(ReasonRolledBack,
			"it came for the ProvisioningRequest %s, which cannot be met in full", keyOf(o))
		sources = append(sources, func(_ *state.Cluster, n *disrupt.Candidate) *plan.Disruption {
			if n.Node.Created.Before(added.Since) || !slices.Contains(added.Groups, n.Node.Group.ID) ||
				held[n.Node.Name] || plan.InUse(n.Node.Node) {
				return nil
			}
			return &plan.Disruption{Finding: cause, Deadline: added.Abandoned}
		})
	}
	return sources
}
