package aws

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/aws/instancetype"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// inference works out the groups without calling AWS.
var inference = kit.InferByName(provider.Inference{
	Cloud: "AWS", Holds: holds,
	Describe: kit.DescribeByNodes(resourceTag, func(name string) float64 {
		t, _ := instancetype.Lookup(name)
		return t.Hourly
	}),
}, scheme, ":")

const scheme = "aws://"

// generatedName is that of a group which EKS or eksctl has made. One of its submatches is the node group's name.
var generatedName = regexp.MustCompile(
	`^(?:eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|eksctl-.+?-nodegroup-(.+)-NodeGroup-\w+)$`)

// holds goes by the label in which EKS, eksctl or kOps names a node's group.
func holds(group string, n *cluster.Node) bool {
	if !strings.HasPrefix(n.ProviderID, scheme) {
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
