package state

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// A machine that is a node here is this cluster's. One without a node may be another cluster's busy node, so it is
// deleted only on one of three proofs:
//
//  1. Its Owner is this cluster's: the one that the provider puts on new machines, or that of one of our nodes.
//  2. It has been a node here.
//  3. It appeared in answer to a scale-up that the provider accepted. This counts only where the provider puts no Owner
//     on new machines.
//
// Any other machine is foreign. It is reported, is no part of its group's size, and is never deleted. The exception is
// a young one that an earlier autoscaler may have asked for: it is waited for, and still never deleted.

// unprovenPatience is how long such a young machine is counted on, in a group whose boot time is unknown.
const unprovenPatience = 5 * time.Minute

// scaleUp follows our own scale-ups of one group, to tell which of its new machines answer them.
type scaleUp struct {
	listed   []cluster.Instance // as last seen
	unlisted int                // machines asked for and not yet listed
}

// Ordered notes that the provider has accepted a request for more machines. The group is as it was when
// the request was sent.
func (m *Memory) Ordered(g *cluster.Group, more int) {
	m.update(g.ID, func(gm *GroupMemory) {
		gm.scaleUp = scaleUp{listed: g.Instances, unlisted: gm.scaleUp.unlisted + more}
	})
}

// Foreign is how many machines the provider counts in a group's target, and a Plan leaves out of its sizes.
func (m *Memory) Foreign(group string) int { return m.groups[group].foreign }

// learnOwners keeps the owners of this cluster's nodes, so that they outlast the last such node. They are not saved: a
// copy of the saved state, restored into another cluster, would prove the wrong machines.
func (m *Memory) learnOwners(s *cluster.Snapshot) {
	if !m.owners.IsSuperset(s.Owners) {
		m.owners = m.owners.Union(s.Owners)
	}
}

// claim adds to Own the new machines that our scale-ups account for. If there are more than we asked for, someone else
// is adding machines too, and none is claimed.
func (gm *GroupMemory) claim(g *cluster.Group) {
	asked := gm.scaleUp
	if asked.unlisted == 0 && len(gm.Own) == 0 {
		gm.scaleUp = scaleUp{}
		return
	}
	before := make(map[string]cluster.InstanceState, len(asked.listed))
	for i := range asked.listed {
		before[asked.listed[i].ID] = asked.listed[i].State
	}
	var appeared []string
	unmade := g.Target
	for i := range g.Instances {
		instance := &g.Instances[i]
		_, known := before[instance.ID]
		delete(before, instance.ID)
		if instance.State == cluster.Deleting {
			continue
		}
		unmade--
		if !known {
			appeared = append(appeared, instance.ID)
		}
	}
	// Some providers list a placeholder until the real machine takes its place.
	for id, state := range before {
		if state == cluster.Creating && slices.Contains(gm.Own, id) && !gm.absent[id].blamed {
			asked.unlisted++
		}
	}
	unmade = max(0, unmade)
	if len(appeared)+unmade <= asked.unlisted {
		gm.Own = slices.Concat(gm.Own, appeared)
	}
	gm.scaleUp = scaleUp{listed: g.Instances, unlisted: min(asked.unlisted, unmade)}
}

// keepOwn leaves in Own the machines that still have no node and that nothing else proves.
func (gm *GroupMemory) keepOwn(g *Group, owners sets.Set[string]) {
	var own []string
	for _, a := range slices.Concat(g.absent, g.resembled) {
		if !a.unproven && !owners.Has(a.Owner) {
			own = append(own, a.ID)
		}
	}
	// A machine is taken to be going before its deletion is certain, and must not come back unproven.
	for _, m := range g.deleting {
		_, hadNode := g.Memory.joined[m.ID]
		_, hasNode := gm.joined[m.ID]
		if !hasNode && !owners.Has(m.Owner) && (hadNode || slices.Contains(gm.Own, m.ID)) {
			own = append(own, m.ID)
		}
	}
	gm.Own = own
}

func (c *Cluster) ownedBy(owner string) bool {
	return c.Snapshot.Owners.Has(owner) || c.Memory.owners.Has(owner)
}

// knowsOwner reports whether anything has shown which Owner is this cluster's.
func (c *Cluster) knowsOwner() bool { return len(c.Snapshot.Owners)+len(c.Memory.owners) > 0 }

// namesOtherCluster reports whether an Owner is known not to be this cluster's.
func (c *Cluster) namesOtherCluster(owner string) bool {
	return owner != "" && c.knowsOwner() && !c.ownedBy(owner)
}

// proven reports whether a machine without a node is shown to be this cluster's.
func (c *Cluster) proven(g *Group, m Machine) bool {
	return c.ownedBy(m.Owner) || m.lost || slices.Contains(g.Memory.Own, m.ID)
}

// mayHaveJoined reports whether a machine of ours that has timed out may be a node without a provider ID. Where a
// provider gives neither names nor addresses, only the time at which such a node registered can rule it out.
func (c *Cluster) mayHaveJoined(g *Group, m Machine) bool {
	if m.unproven || m.lost || m.Hostname != "" || len(m.Addresses) > 0 || !g.timedOut(m, c.Now) {
		return false
	}
	askedAt := m.askedAt().Truncate(time.Second)
	if m.inherited && m.Created.IsZero() { // it was asked for at some time before we started
		askedAt = time.Time{}
	}
	return slices.ContainsFunc(c.Nodes, func(n *Node) bool {
		return n.Group == nil && n.ProviderID == "" && !n.ControlPlane() && !n.Created.Before(askedAt)
	})
}

// mayBeComing reports whether an unproven machine is young enough to be waited for, and could be this cluster's.
func (c *Cluster) mayBeComing(g *Group, m Machine) bool {
	switch {
	case m.State == cluster.Failed, c.namesOtherCluster(m.Owner):
		return false
	case c.Snapshot.MarksOwner && !m.inherited: // any that we made would say so
		return false
	}
	return c.Before(m.askedAt().Add(g.provisionTime))
}

// withoutForeign returns the group as the planner sees it. Where the group's size is the cloud's own figure, foreign
// machines still take up part of its maximum.
func (c *Cluster) withoutForeign(g *Group) *cluster.Group {
	if len(g.foreign) == 0 {
		return g.Group
	}
	own := *g.Group
	own.Target -= min(own.Target, len(g.foreign))
	if !c.Snapshot.MarksOwner {
		own.Max -= min(own.Max, len(g.foreign))
	}
	if own.Atomic && own.NoShrink == nil {
		own.NoShrink = c.foreignMachines(g)
	}
	return &own
}

// foreignMachines reports a group's foreign machines, or is nil.
func (c *Cluster) foreignMachines(g *Group) *cluster.Finding {
	if len(g.foreign) == 0 {
		return nil
	}
	var ids []string
	var failure string
	for _, m := range g.foreign {
		ids = append(ids, m.ID)
		if m.Failure != nil && failure == "" {
			failure = "; " + m.ID + " failed: " + m.Failure.Message
		}
	}
	slices.Sort(ids)
	return new(cluster.Findingf(plan.ReasonForeignMachines,
		"%s lists %s with no node here and no proof of being this cluster's, left alone: %s%s",
		g.ID, text.Count(len(ids), "machine"), text.Some(ids, ", "), failure).
		WithFix("check the kube context; delete by hand any that is this cluster's and will never join"))
}

// otherCluster says why a whole group seems to be another cluster's, or is nil. It is then neither grown nor shrunk.
func (c *Cluster) otherCluster(g *Group) *cluster.Finding {
	const fix = "check the kube context, and narrow --node-group-auto-discovery to this cluster"
	running := func(m Machine) bool { return m.State == cluster.Running }
	switch {
	case len(g.Nodes) > 0, c.ownedBy(g.Owner):
		return nil
	case c.namesOtherCluster(g.Owner):
		return new(cluster.Findingf(plan.ReasonOtherCluster,
			"it belongs to cluster %s, and this cluster's nodes to another", g.Owner).WithFix(fix))
	case g.Memory.Learned != nil: // the saved state shows that it has had a node here
		return nil
	case g.Counts.Elsewhere > 0, !c.Snapshot.MarksOwner && !c.served && slices.ContainsFunc(g.foreign, running):
		return new(cluster.Findingf(plan.ReasonOtherCluster,
			"none of its machines' nodes is in this cluster, so it may belong to another").
			WithFix(fix + ", or delete the machines whose nodes are gone"))
	case c.clusters[g.Owner]:
		return new(cluster.Findingf(plan.ReasonOtherCluster, "it belongs to cluster %s, whose nodes are not here",
			g.Owner).WithFix(fix))
	}
	candidates := slices.DeleteFunc(slices.Sorted(maps.Keys(c.clusters)), func(owner string) bool {
		return c.clusters[owner]
	})
	if g.Owner != "" && len(candidates) > 1 {
		return new(cluster.Findingf(plan.ReasonOtherCluster, "no node shows which of the clusters %s this is",
			text.Some(candidates, ", ")).WithFix(fix))
	}
	return nil
}

// surveyClusters lists the groups' owners, each with whether its machines have nodes that this cluster does not show.
func (c *Cluster) surveyClusters() {
	for _, g := range c.Groups {
		c.managed += len(g.Nodes)
		c.served = c.served || len(g.Nodes) > 0 || g.Memory.Learned != nil
		if g.Owner != "" {
			put(&c.clusters, g.Owner, c.clusters[g.Owner] || g.Counts.Elsewhere > 0)
		}
	}
}
