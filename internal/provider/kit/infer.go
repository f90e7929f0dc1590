package kit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// InferByName completes the Inference of a cloud whose groups have bare names, and whose nodes' provider IDs have this
// scheme. No name has any of the reserved characters.
func InferByName(i provider.Inference, scheme, reserved string) *provider.Inference {
	i.Runs = func(n *cluster.Node) bool { return strings.HasPrefix(n.ProviderID, scheme) }
	i.Reported = func(_ *cluster.Group, runs bool) bool { return runs }
	i.Named = func(name string, nodes []*cluster.Node) *cluster.Group {
		if !slices.ContainsFunc(nodes, i.Runs) || strings.ContainsAny(name, reserved) {
			return nil
		}
		return &cluster.Group{ID: name}
	}
	return &i
}

// DescribeByNodes is an Inference's Describe, for a cloud with a dated table of on-demand prices by instance type. A
// group's price is the mean over those of its nodes that have one.
func DescribeByNodes(resourceTag string, dated func(instanceType string) float64) func(*cluster.Group, []*cluster.Node) {
	unread := func() float64 { return 0 }
	return func(g *cluster.Group, members []*cluster.Node) {
		g.ResourceTag = resourceTag
		var sum, count float64
		for _, n := range members {
			var spotShare float64
			if n.Spot() {
				g.Spot, spotShare = true, 1
			}
			listed := BlendPrice(spotShare, dated(n.Labels[corev1.LabelInstanceTypeStable]), unread, unread)
			if hourly := cmp.Or(ParsePrice(n.Labels[PriceKey]), listed.Hourly); hourly > 0 {
				sum += hourly
				count++
			}
		}
		if count > 0 {
			g.Price = cluster.Price{Hourly: sum / count, Estimated: true}
		}
	}
}

// FromNodes returns the distinct values, other than the zero one, that the nodes of a dump or a live cluster have for a
// setting such as their region.
func FromNodes[V comparable](ctx context.Context, env provider.Env, read func(*cluster.Node) V) (_ []V, err error) {
	values := map[V]bool{}
	if env.Snapshot != nil {
		for _, n := range env.Snapshot.Nodes {
			values[read(n)] = true
		}
	} else if env.Client != nil {
		err = ClusterOf(env.Client).EachNode(ctx, func(n *corev1.Node) { values[read(cluster.NewNode(n))] = true })
	}
	if err != nil {
		return nil, err
	}
	var zero V
	delete(values, zero)
	return slices.Collect(maps.Keys(values)), nil
}
