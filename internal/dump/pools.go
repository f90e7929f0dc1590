package dump

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// ReasonGroupUnknown is the verdict on a node that none of the groups which were worked out without the cloud claims.
const ReasonGroupUnknown cluster.Reason = "GroupUnknown"

var (
	groupSpec = regexp.MustCompile(`^(\d{1,9}):(\d{1,9}):(?:(https://.*)|([^:]+):([^:]+):([^:]+))$`)
	migURL    = regexp.MustCompile(`^https://\S+/projects/([^/]+)/zones/([^/]+)/instanceGroup(?:Manager)?s/([^/]+)/?$`)
	// Both clouds name a machine for its group, with a random ending.
	gceMember     = regexp.MustCompile(`^(gce://.+)-[a-z0-9]{4}$`)
	hetznerMember = regexp.MustCompile(`^(.+)-[0-9a-f]{12,16}$`)
	// proseStatus is a group in the status of cluster-autoscaler before 1.30.
	proseStatus = regexp.MustCompile(`Name:\s+(\S+)\s+Health:.*cloudProviderTarget=(\d{1,9}) \(minSize=(\d{1,9}), maxSize=(\d{1,9})\)`)
)

const hetznerLabel = "hcloud/node-group"

// InferFleet works out Hetzner's and GCE's groups without asking either: their limits from --nodes or else from the
// text of the status ConfigMap, and their members from the nodes' labels and names. Other clouds' groups are left out.
func InferFleet(nodes []*cluster.Node, specs []string, status string) *cluster.Fleet {
	groups, hetzner := map[string]*cluster.Group{}, slices.ContainsFunc(nodes, onHetzner)
	for _, g := range statusGroups(status) {
		if key := identify(g); strings.HasPrefix(key, "gce://") || hetzner && g.Max > 0 {
			groups[key] = g
		}
	}
	for _, spec := range specs {
		if m := groupSpec.FindStringSubmatch(spec); m != nil {
			g := &cluster.Group{ID: m[3] + m[6], Min: number(m[1]), Max: number(m[2])}
			g.Template = sameServerType(nodes, m[4], m[5], m[6])
			key := identify(g)
			if reported := groups[key]; reported != nil {
				g.Target = reported.Target
			}
			groups[key] = g
		}
	}
	for _, n := range nodes {
		if g := groups[groupKeyOf(n)]; g != nil {
			g.Instances = append(g.Instances, cluster.Instance{ID: n.Name, NodeName: n.Name, ProviderID: n.ProviderID, Created: n.Created})
			g.Target, g.Template = max(g.Target, len(g.Instances)), nil
		}
	}
	fleet := &cluster.Fleet{}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		fleet.Groups = append(fleet.Groups, groups[key])
	}
	const fix = "give --cloud-provider to ask the cloud"
	switch onGCE := func(n *cluster.Node) bool { return strings.HasPrefix(n.ProviderID, "gce://") }; {
	case len(groups) > 0:
		fleet.Unmatched = &cluster.Finding{Reason: ReasonGroupUnknown, Message: "neither its name nor its labels put it in a known group", Fix: fix}
		fleet.Warnings = []cluster.Finding{{Reason: ReasonGroupUnknown, Fix: fix, Message: "the groups were worked out from --nodes, the status ConfigMap " +
			"and the nodes' names, so prices are estimates and little is known of a group with no nodes"}}
	case hetzner || len(specs) > 0 || slices.ContainsFunc(nodes, onGCE):
		fleet.Warnings = []cluster.Finding{{
			Reason: ReasonGroupUnknown, Message: "the node groups are unknown, and no cloud was asked",
			Fix: "name Hetzner's or GCE's with --nodes, or " + fix,
		}}
	}
	return fleet
}

func onHetzner(n *cluster.Node) bool {
	return strings.HasPrefix(n.ProviderID, "hcloud://") || n.Labels.Has(hetznerLabel)
}

// identify gives a group the ID that its provider would, and returns what groupKeyOf gives for its nodes.
func identify(g *cluster.Group) (key string) {
	m := migURL.FindStringSubmatch(g.ID)
	if m == nil {
		return strings.ToLower(g.ID)
	}
	g.ID = fmt.Sprintf("https://www.googleapis.com/compute/v1/projects/%s/zones/%s/instanceGroups/%s", m[1], m[2], m[3])
	return fmt.Sprintf("gce://%s/%s/%s", m[1], m[2], strings.TrimSuffix(m[3], "-grp")) // GKE's ending is not in its nodes' names
}

func groupKeyOf(n *cluster.Node) string {
	if pool := n.Labels[hetznerLabel]; pool != "" {
		return strings.ToLower(pool)
	} else if m := gceMember.FindStringSubmatch(n.ProviderID); m != nil {
		return m[1]
	} else if m := hetznerMember.FindStringSubmatch(n.Name); m != nil {
		return m[1]
	}
	return ""
}

func statusGroups(status string) (groups []*cluster.Group) {
	for _, m := range proseStatus.FindAllStringSubmatch(status, -1) {
		groups = append(groups, &cluster.Group{ID: m[1], Target: number(m[2]), Min: number(m[3]), Max: number(m[4])})
	}
	var document struct {
		NodeGroups []struct {
			Name   string
			Health struct{ CloudProviderTarget, MinSize, MaxSize uint16 }
		}
	}
	if len(groups) == 0 && yaml.Unmarshal([]byte(status), &document) == nil {
		for _, g := range document.NodeGroups {
			if h := g.Health; g.Name != "" {
				groups = append(groups, &cluster.Group{ID: g.Name, Target: int(h.CloudProviderTarget), Min: int(h.MinSize), Max: int(h.MaxSize)})
			}
		}
	}
	return groups
}

// number reads what a pattern has matched as a few digits.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
