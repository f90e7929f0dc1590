package aws

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// inference works out the groups without calling AWS.
var inference = &provider.Inference{
	Cloud: "AWS", Runs: runsOnEC2, Holds: holds,
	Reported: func(_ *cluster.Group, runs bool) bool { return runs },
	Named: func(name string, nodes []*cluster.Node) *cluster.Group {
		if !slices.ContainsFunc(nodes, runsOnEC2) || strings.Contains(name, ":") {
			return nil
		}
		return &cluster.Group{ID: name}
	},
}

func runsOnEC2(n *cluster.Node) bool { return isEC2(n.ProviderID) }

// generatedName is that of a group which EKS or eksctl has made. One of its submatches is the node group's name.
var generatedName = regexp.MustCompile(
	`^(?:eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|eksctl-.+?-nodegroup-(.+)-NodeGroup-\w+)$`)

// holds goes by the label in which EKS, eksctl or kOps names a node's group.
func holds(group string, n *cluster.Node) bool {
	if !runsOnEC2(n) {
		return false
	}
	if name := n.Labels[kOpsGroupLabel]; name != "" {
		return group == name || strings.HasPrefix(group, name+".") // the cluster's name follows
	}
	for _, name := range []string{n.Labels[nodegroupLabel], n.Labels[eksctlGroupLabel]} {
		if name != "" && strings.Contains(group, name) &&
			(group == name || slices.Contains(generatedName.FindStringSubmatch(group), name)) {
			return true
		}
	}
	return false
}
