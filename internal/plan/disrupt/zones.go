package disrupt

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// KeepZonesLevel lets one node of each zone go at a time, in the groups that ask for that. Their providers keep the
// machines outside the fullest zones, so the zones stay within one of each other in whatever order the drains end.
func (r *Round) KeepZonesLevel() {
	type zone struct{ group, name string }
	zoneOf := func(n *state.Node) zone { return zone{n.Group.ID, n.Labels[corev1.LabelTopologyZone]} }
	first := map[zone]string{} // the node whose turn it is
	for _, g := range r.State.Groups {
		if !g.OnePerZone {
			continue
		}
		for _, n := range g.Nodes {
			if n.State == plan.NodeLeaving && n.Instance.State != cluster.Deleting {
				first[zoneOf(n)] = n.Name
			}
		}
	}
	for i := range r.Plan.Disruptions {
		d := &r.Plan.Disruptions[i]
		if !d.Due || !r.State.Snapshot.Group(d.Group).OnePerZone {
			continue
		}
		at, _ := r.State.Snapshot.NodeIndex(d.Node)
		z := zoneOf(r.State.Nodes[at])
		if first[z] == "" {
			first[z] = d.Node
			continue
		}
		d.Due = false
		r.Plan.Nodes[at].Remove = false
		r.Plan.Nodes[at].Finding = cluster.Findingf(plan.ReasonZoneBalance,
			"it waits for %s, since %s loses one node of a zone at a time", first[z], d.Group)
	}
}
