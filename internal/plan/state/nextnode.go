package state

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// This file applies what a provider knows of a group's next node, and no earlier node can show.

// moveToNextZone relabels a new node of a group that spans zones. The node that it was copied from may be in any of them.
func moveToNextZone(t *cluster.Node, g *cluster.Group) {
	was := t.Labels[corev1.LabelTopologyZone]
	if g.NextZone == "" || was == "" || was == g.NextZone {
		return
	}
	for key, value := range t.Labels {
		if value == was {
			t.Labels[key] = g.NextZone
		}
	}
	// The zone's ID has another spelling, which only the provider knows.
	const zoneID = "topology.k8s.aws/zone-id"
	delete(t.Labels, zoneID)
	if g.Template != nil && g.Template.Labels.Has(zoneID) {
		t.Labels[zoneID] = g.Template.Labels[zoneID]
	}
}

// expectedDrivers gives the cluster's storage drivers the group's volume limits. It is nil if none of them has one.
func (c *Cluster) expectedDrivers(g *cluster.Group) *cluster.CSINode {
	if len(g.VolumeLimits) == 0 {
		return nil
	}
	var drivers []cluster.CSIDriver
	limited := false
	for _, name := range slices.Sorted(maps.Keys(c.Snapshot.Storage.Drivers)) {
		driver := cluster.CSIDriver{Name: name}
		if limit, ok := g.VolumeLimits[name]; ok {
			driver.Limit = &limit
			limited = true
		}
		drivers = append(drivers, driver)
	}
	if !limited {
		return nil
	}
	return &cluster.CSINode{Drivers: drivers}
}
