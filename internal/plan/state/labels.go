package state

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

// cloneLabels returns a copy that can be written to.
func cloneLabels(set labels.Set) labels.Set {
	if set == nil {
		return labels.Set{}
	}
	return maps.Clone(set)
}

// promisedLabels are the labels that the next node will have once it has started.
func (s *shape) promisedLabels() labels.Set {
	if s.complete {
		return s.Labels
	}
	return labels.Merge(DriverLabels(s.Labels), s.Labels)
}

// commonArchitecture is the one that all nodes share or, failing that, all workers, and else amd64.
func (c *Cluster) commonArchitecture() string {
	if c.architecture != "" {
		return c.architecture
	}
	all, workers := sets.New[string](), sets.New[string]()
	var worker string // the architecture of the last worker, which most nodes share
	for i, n := range c.Snapshot.Nodes {
		var arch string
		var controlPlane bool
		if sketch := c.Snapshot.Sketch(i); sketch != nil {
			arch, controlPlane = sketch.Architecture, sketch.ControlPlane
		} else {
			arch, controlPlane = n.Labels[corev1.LabelArchStable], n.ControlPlane()
		}
		if arch == "" || arch == worker {
			continue
		}
		all.Insert(arch)
		if !controlPlane {
			workers.Insert(arch)
			worker = arch
		}
	}
	c.architecture = "amd64"
	for _, found := range []sets.Set[string]{all, workers} {
		if len(found) == 1 {
			c.architecture, _ = found.PopAny()
		}
	}
	return c.architecture
}

// addDefinedLabels gives a shape the labels of the group's definition, which may be newer than its nodes. It leaves out
// those that nodes are known not to get. The newest node that has had time for its labels, unless nil, shows that of
// any label if it was made in our time, and always of the topology labels, which no definition can set. In case the
// cause was a passing one, the lesson fades as a failure does.
func (c *Cluster) addDefinedLabels(s *shape, g *Group, newest *Node) {
	if g.Template == nil {
		return
	}
	var known []string
	if was := g.Memory.Learned; was != nil && len(was.Missing) > 0 &&
		c.Before(NotAfter(was.MissedAt, c.Now).Add(c.Options.Health.BackoffReset)) {
		known, s.MissedAt = was.Missing, was.MissedAt
	}
	s.Labels = cloneLabels(s.Labels)
	s.Missing = nil
	for key, value := range g.Template.Labels {
		switch {
		case key == corev1.LabelHostname || s.Labels.Has(key):
		case newest != nil && newest.Labels.Has(key):
			s.Labels[key] = newest.Labels[key]
		case newest != nil && (strings.HasPrefix(key, "topology.kubernetes.io/") || newest.Created.After(c.Memory.since)):
			s.Missing = append(s.Missing, key)
			s.MissedAt = c.Now.Truncate(10 * time.Minute)
		case slices.Contains(known, key):
			s.Missing = append(s.Missing, key)
		default:
			s.Labels[key] = value
		}
	}
	slices.Sort(s.Missing)
}

// DriverLabels are the labels that common storage drivers, and kubelets of old, copy from a node's zone or region
// after it boots. A volume's node affinity asks for them, and no group's definition has them.
func DriverLabels(defined labels.Set) labels.Set {
	copied := labels.Set{}
	for from, keys := range map[string][]string{
		corev1.LabelTopologyZone: {
			corev1.LabelFailureDomainBetaZone, "topology.ebs.csi.aws.com/zone", "topology.gke.io/zone",
			"topology.disk.csi.azure.com/zone", "topology.cinder.csi.openstack.org/zone",
			"topology.csi.vmware.com/k8s-zone",
		},
		corev1.LabelTopologyRegion: {corev1.LabelFailureDomainBetaRegion, "csi.hetzner.cloud/location",
			"topology.csi.vmware.com/k8s-region"},
		corev1.LabelInstanceTypeStable: {corev1.LabelInstanceType},
	} {
		for _, key := range keys {
			if defined.Has(from) {
				copied[key] = defined[from]
			}
		}
	}
	return copied
}
