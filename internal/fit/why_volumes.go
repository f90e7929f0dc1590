package fit

import (
	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

func (e *Engine) whyDisks(q *query, id NodeID, o objection) *Rejection {
	n, d := &e.nodes[id], q.disks
	switch o {
	case diskTaken:
		holder, name := diskClash(q.class.Disks, n)
		return rejection("node(s) had no available disk", "%s uses the disk of its volume %s", podName(holder), name)
	case claimTaken:
		return rejection("node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already "+
			"in-use by another pod",
			"PersistentVolumeClaim %s is ReadWriteOncePod and another pod uses it", e.inUse(d.exclusive))
	case noDriver:
		driver := e.missingDriver(d.attaches, id)
		return rejection(driver+" CSI driver is not installed on the node",
			"needs the CSI driver %s, which the node lacks", driver)
	case tooManyVolumes:
		x, _ := e.overLimit(d.attaches, id)
		return rejection("node(s) exceed max volume count",
			"needs %d more of the node's %d attachments for %s and %d are in use", x.added, x.limit, x.driver, x.used)
	case otherZone:
		c := d.outOfZone(id)
		key := wrongZone(c.volume.PersistentVolume, n.def)
		return rejection("node(s) had no available volume zone", "the volume of %s is in %s=%s and %s", c, key,
			c.volume.Labels[key], labelOf(n.def, key))
	}
	bound := whyOutOfReach(d.outOfReach(id, n.def), n.def)
	delayed := whyUnbindable(e.bind(d, id, nil))
	if bound == nil {
		return delayed
	}
	if delayed != nil {
		bound.Reasons = append(bound.Reasons, delayed.Reasons...)
		bound.Detail += "; " + delayed.Detail
	}
	return bound
}

func whyOutOfReach(c *boundClaim, n *cluster.Node) *Rejection {
	const reason = "node(s) didn't match PersistentVolume's node affinity"
	switch {
	case c == nil:
		return nil
	case c.volume == nil:
		return rejection("node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)",
			"%s is bound to %s, which does not exist", c, c.pvc.Spec.VolumeName)
	}
	pv := c.volume.PersistentVolume
	if c.volume.migratedOn(n) {
		pv, _ = asCSI(pv)
	}
	return rejection(reason, "the volume of %s %s", c, unmetTerms(pv.Spec.NodeAffinity.Required, n))
}

func whyUnbindable(f bindFault) *Rejection {
	const reason = "node(s) didn't find available persistent volumes to bind"
	switch c := f.claim; {
	case c == nil:
		return nil
	case f.full:
		return rejection("node(s) did not have enough free storage", "%s needs %s and StorageClass %s has %s there", c,
			cluster.Amount(corev1.ResourceEphemeralStorage,
				c.size()), c.class.Name, cluster.Amount(corev1.ResourceEphemeralStorage, f.room))
	case c.node != "":
		return rejection(reason, "%s is being provisioned for the node %s", c, c.node)
	case c.class.Provisioner == volumehelpers.NotSupportedProvisioner:
		return rejection(reason, "no free volume there suits %s, and StorageClass %s makes none", c, c.class.Name)
	default:
		return rejection(reason,
			"%s needs a new volume, and the allowedTopologies of StorageClass %s leave the node out", c, c.class.Name)
	}
}
