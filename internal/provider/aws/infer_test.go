package aws

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/dump"
)

func TestGroupsAreWorkedOutFromADump(t *testing.T) {
	node := func(name, label, group string) *cluster.Node {
		return &cluster.Node{Name: name, ProviderID: "aws:///us-east-1a/i-" + name, Labels: labels.Set{label: group}}
	}
	nodes := []*cluster.Node{
		node("1", nodegroupLabel, "web"), node("2", nodegroupLabel, "web-big"), node("3", eksctlGroupLabel, "GPU"),
		node("4", "kops.k8s.io/instancegroup", "nodes"), node("5", nodegroupLabel, "unknown"),
	}
	const uuid = "-b4bcf913-32c7-2459-26d9-66ee6025e572"
	status := []string{"nodeGroups:"}
	for _, name := range []string{"eks-web" + uuid, "eks-web-big" + uuid, "eksctl-prod-nodegroup-GPU-NodeGroup-1A2b3C"} {
		status = append(status, "- {name: "+name+", health: {cloudProviderTarget: 1, maxSize: 5}}")
	}
	members := map[string]string{}
	for _, g := range dump.InferFleet(nodes, []string{"2:3:nodes.example.com"}, strings.Join(status, "\n")).Groups {
		for _, in := range g.Instances {
			members[in.ID] = fmt.Sprint(g.ID, " ", g.Max)
		}
	}
	want(t, "members", fmt.Sprint(members), fmt.Sprint(map[string]string{
		"1": "eks-web" + uuid + " 5", "2": "eks-web-big" + uuid + " 5", "3": "eksctl-prod-nodegroup-GPU-NodeGroup-1A2b3C 5",
		"4": "nodes.example.com 3",
	}))
}
