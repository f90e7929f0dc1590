package hetzner

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

var (
	poolSpec = regexp.MustCompile(`^([^:]+):([^:/][^:]*):([^:]+)$`) // TYPE:LOCATION:NAME, and not a URL
	// generatedName is a pool's name with a random ending.
	generatedName = regexp.MustCompile(`^(.+)-[0-9a-f]{12,16}$`)
)

// inference works out the pools without calling Hetzner.
var inference = &provider.Inference{
	Cloud: "Hetzner", KeyOf: poolOfNode, Named: namedPool,
	Runs: func(n *cluster.Node) bool {
		return strings.HasPrefix(n.ProviderID, "hcloud://") || n.Labels.Has(poolLabel)
	},
	Reported: func(g *cluster.Group, runs bool) bool { return runs && g.Max > 0 },
}

func poolOfNode(n *cluster.Node) string {
	if pool := n.Labels[poolLabel]; pool != "" {
		return strings.ToLower(pool)
	}
	if m := generatedName.FindStringSubmatch(n.Name); m != nil {
		return m[1]
	}
	return ""
}

func namedPool(spec string, nodes []*cluster.Node) *cluster.Group {
	m := poolSpec.FindStringSubmatch(spec)
	if m == nil {
		return nil
	}
	return &cluster.Group{ID: m[3], Template: sameServerType(nodes, m[1], m[2], m[3])}
}

// sameServerType makes a template for a pool from any node of its server type, or returns nil. The pool's own
// labels and taints are in a Secret, and so are unknown.
func sameServerType(nodes []*cluster.Node, serverType, location, pool string) *cluster.Node {
	i := slices.IndexFunc(nodes, func(n *cluster.Node) bool {
		return strings.EqualFold(n.Labels[corev1.LabelInstanceTypeStable], serverType)
	})
	if i < 0 {
		return nil
	}
	known := labels.Set{poolLabel: pool, corev1.LabelTopologyRegion: strings.ToLower(location)}
	for _, key := range []string{corev1.LabelInstanceTypeStable, corev1.LabelOSStable, corev1.LabelArchStable} {
		if value, ok := nodes[i].Labels[key]; ok {
			known[key] = value
		}
	}
	for _, n := range nodes {
		zone, ok := n.Labels[corev1.LabelTopologyZone]
		if ok && strings.EqualFold(n.Labels[corev1.LabelTopologyRegion], location) {
			known[corev1.LabelTopologyZone] = zone
		}
	}
	return &cluster.Node{
		Name: pool + "-template", Labels: known, Capacity: nodes[i].Capacity, Allocatable: nodes[i].Allocatable,
	}
}
