package state

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// daemonFor is the DaemonSet's pod as it will be on a new node. Where its pods differ in size, it is like the one on a
// node of the group or, without one, on the node whose size is nearest.
func (c *Cluster) daemonFor(d *cluster.DaemonSet, g *Group, template *cluster.Node) *cluster.Class {
	if len(d.Sizes) == 0 {
		return d.Class
	}
	distance := func(n *Node) int64 {
		return max(n.Allocatable.CPU-template.Allocatable.CPU, template.Allocatable.CPU-n.Allocatable.CPU)
	}
	for _, nodes := range [][]*Node{g.Nodes, c.Nodes} {
		var nearest *Node
		var like *cluster.Pod
		for _, n := range nodes {
			if nearest != nil && distance(n) >= distance(nearest) {
				continue
			}
			if i := slices.IndexFunc(n.Pods, func(p *cluster.Pod) bool { return p.Owner == d.Owner }); i >= 0 {
				nearest, like = n, n.Pods[i]
			}
		}
		if like != nil {
			return cmp.Or(d.Sizes[like.Hash], d.Class)
		}
	}
	return d.Class
}

// commonDaemons returns the daemons that every ready node runs. A dump without DaemonSets shows no more of what an
// empty group's nodes will run, since a daemon pod does not carry its DaemonSet's node affinity.
func (c *Cluster) commonDaemons() (common []*cluster.Class) {
	first := true
	for _, n := range c.Snapshot.Nodes {
		if n.Unready != "" || n.ControlPlane() {
			continue
		}
		for _, p := range n.Pods {
			if first && p.Daemon && !p.Terminating() {
				common = append(common, p.Class)
			}
		}
		first = false
		common = slices.DeleteFunc(common, func(class *cluster.Class) bool {
			return !slices.ContainsFunc(n.Pods, func(p *cluster.Pod) bool { return p.Daemon && p.Owner == class.Owner })
		})
	}
	return common
}
