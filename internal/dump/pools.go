package dump

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// ReasonGroupUnknown is the verdict on a node that none of the groups which were worked out without the cloud claims.
const ReasonGroupUnknown cluster.Reason = "GroupUnknown"

var (
	groupSpec = regexp.MustCompile(`^(\d{1,9}):(\d{1,9}):(.+)$`)
	// proseStatus is a group in the status of cluster-autoscaler before 1.30.
	proseStatus = regexp.MustCompile(`Name:\s+(\S+)\s+Health:.*cloudProviderTarget=(\d{1,9}) \(minSize=(\d{1,9}), maxSize=(\d{1,9})\)`)
)

// InferFleet works out groups without asking any cloud: their limits from --nodes or else from the text of the status
// ConfigMap, and their members from the nodes' labels and names. It knows the clouds that register an Inference.
func InferFleet(nodes []*cluster.Node, specs []string, status string) *cluster.Fleet {
	clouds := inferences()
	groups := map[string]*cluster.Group{} // by key
	var names []string
	var runsAnyNode bool
	for _, cloud := range clouds {
		runs := slices.ContainsFunc(nodes, cloud.Runs)
		runsAnyNode = runsAnyNode || runs
		names = append(names, cloud.Cloud+"'s")
		for _, g := range statusGroups(status) {
			if cloud.Reported(g, runs) {
				groups[identify(g)] = g
			}
		}
	}
	for _, spec := range specs {
		g := namedGroup(clouds, spec, nodes)
		if g == nil {
			continue
		}
		key := identify(g)
		if reported := groups[key]; reported != nil {
			g.Target = reported.Target
		}
		groups[key] = g
	}
	keys := slices.Sorted(maps.Keys(groups))
	members := map[*cluster.Group][]*cluster.Node{}
	for _, n := range nodes {
		if g := groupOf(clouds, groups, keys, n); g != nil {
			members[g] = append(members[g], n)
			g.Instances = append(g.Instances,
				cluster.Instance{ID: n.Name, NodeName: n.Name, ProviderID: n.ProviderID, Created: n.Created})
			g.Target, g.Template = max(g.Target, len(g.Instances)), nil
		}
	}
	fleet := &cluster.Fleet{}
	for _, key := range keys {
		g := groups[key]
		fleet.Groups = append(fleet.Groups, g)
		witnesses := members[g] // of which cloud the group is
		if len(witnesses) == 0 {
			witnesses = nodes
		}
		for _, cloud := range clouds {
			if cloud.Describe != nil && slices.ContainsFunc(witnesses, cloud.Runs) {
				cloud.Describe(g, members[g])
			}
		}
	}
	const fix = "give --cloud-provider to ask the cloud"
	switch {
	case len(groups) > 0:
		fleet.Unmatched = &cluster.Finding{
			Reason: ReasonGroupUnknown, Message: "neither its name nor its labels put it in a known group", Fix: fix,
		}
		fleet.Warnings = []cluster.Finding{{Reason: ReasonGroupUnknown, Fix: fix,
			Message: "the groups were worked out from --nodes, the status ConfigMap " +
				"and the nodes' names, so prices are estimates and little is known of a group with no nodes"}}
	case runsAnyNode || len(specs) > 0:
		fleet.Warnings = []cluster.Finding{{
			Reason: ReasonGroupUnknown, Message: "the node groups are unknown, and no cloud was asked",
			Fix: "name " + strings.Join(names, " or ") + " with --nodes, or " + fix,
		}}
		// Where a node names a Machine, it is the machine objects that are missing.
		if runsAnyNode && !slices.ContainsFunc(nodes, func(n *cluster.Node) bool { return n.Machine != "" }) {
			fleet.Unmatched = &cluster.Finding{
				Reason: cluster.ReasonNoGroups, Message: "no node groups are known", Fix: "name them with --nodes, or " + fix,
			}
		}
	}
	return fleet
}

func inferences() (all []*provider.Inference) {
	for _, r := range provider.Registered() {
		if r.Inference != nil {
			all = append(all, r.Inference)
		}
	}
	return all
}

// namedGroup reads one --nodes, and returns nil if it is of no cloud's form.
func namedGroup(clouds []*provider.Inference, spec string, nodes []*cluster.Node) *cluster.Group {
	m := groupSpec.FindStringSubmatch(spec)
	if m == nil {
		return nil
	}
	for _, cloud := range clouds {
		if g := cloud.Named(m[3], nodes); g != nil {
			g.Min, g.Max = number(m[1]), number(m[2])
			return g
		}
	}
	return nil
}

// identify gives a group the ID that its provider would, and returns what KeyOf gives for its nodes.
func identify(g *cluster.Group) (key string) {
	for _, cloud := range inferences() {
		if cloud.Identify == nil {
			continue
		}
		if id, key := cloud.Identify(g.ID); key != "" {
			g.ID = id
			return key
		}
	}
	return strings.ToLower(g.ID)
}

// groupOf returns nil for a node that seems to be in none of the groups. The keys are theirs, in order.
func groupOf(clouds []*provider.Inference, groups map[string]*cluster.Group, keys []string, n *cluster.Node) *cluster.Group {
	for _, cloud := range clouds {
		if cloud.KeyOf != nil {
			if g := groups[cloud.KeyOf(n)]; g != nil {
				return g
			}
		} else if i := slices.IndexFunc(keys, func(key string) bool { return cloud.Holds(groups[key].ID, n) }); i >= 0 {
			return groups[keys[i]]
		}
	}
	return nil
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
				groups = append(groups, &cluster.Group{
					ID: g.Name, Target: int(h.CloudProviderTarget), Min: int(h.MinSize), Max: int(h.MaxSize),
				})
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
