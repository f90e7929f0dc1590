package replace

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// mostUnhealthy is the percentage of nodes, rounded up, above which a common cause is likelier than so many faults. A
// partition looks like many bad nodes.
const mostUnhealthy = 20

// scope is a group, a zone or, with neither, the cluster.
type scope struct{ group, zone string }

func scopesOf(n *state.Node) []scope {
	scopes := []scope{{group: n.Group.ID}}
	if zone := n.Labels[corev1.LabelTopologyZone]; zone != "" {
		scopes = append(scopes, scope{zone: zone})
	}
	return append(scopes, scope{})
}

func (s scope) String() string {
	switch {
	case s.group != "":
		return s.group
	case s.zone != "":
		return "zone " + s.zone
	}
	return "the cluster"
}

// health counts the autoscaled nodes of each scope, and those that are unhealthy, for however short a time.
type health map[scope]struct{ nodes, unhealthy int }

func surveyHealth(c *state.Cluster) health {
	h := health{}
	for _, g := range c.Groups {
		for _, n := range g.Nodes {
			for _, s := range scopesOf(n) {
				count := h[s]
				count.nodes++
				if isUnhealthy(n) {
					count.unhealthy++
				}
				h[s] = count
			}
		}
	}
	return h
}

// tooManyUnhealthy says why no node is replaced where this one is, or is nil. A user's word counts for one of
// the unhealthy nodes, or they might never go.
func (h health) tooManyUnhealthy(n *state.Node) *cluster.Finding {
	if _, asked := requestedAt(n); asked && isUnhealthy(n) {
		return nil
	}
	for _, s := range scopesOf(n) {
		if count := h[s]; count.unhealthy > (count.nodes*mostUnhealthy+99)/100 {
			return new(cluster.Findingf(plan.ReasonManyUnhealthy,
				"%d of the %d nodes of %s are unhealthy, so none is replaced", count.unhealthy, count.nodes, s).
				WithFix("look for a common cause, such as the network, or name each unhealthy node to bellows replace"))
		}
	}
	return nil
}
