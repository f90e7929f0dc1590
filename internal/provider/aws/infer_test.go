package aws

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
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

func TestADumpIsPricedByTypeAndCapacityType(t *testing.T) {
	node := func(group, instanceType, capacity string) *cluster.Node {
		return &cluster.Node{ProviderID: "aws:///us-east-1a/i-1", Labels: labels.Set{
			nodegroupLabel: group, corev1.LabelInstanceTypeStable: instanceType, "eks.amazonaws.com/capacityType": capacity,
		}}
	}
	nodes := []*cluster.Node{
		node("od", "m5.xlarge", "ON_DEMAND"), node("spot", "m5.xlarge", "SPOT"), node("inf", "inf2.xlarge", ""),
		node("mix", "m5.xlarge", "SPOT"), node("mix", "m5.xlarge", ""), node("mix", "z9.new", ""), node("new", "z9.new", ""),
	}
	var got []string
	for _, g := range dump.InferFleet(nodes, strings.Fields("0:5:od 0:5:spot 0:5:inf 0:5:mix 0:5:new 0:5:empty"), "").Groups {
		got = append(got, fmt.Sprintf("%s %.3f %t", g.ID, g.Price.Hourly, g.Spot))
		want(t, "the tag for a resource", g.ResourceTag, "k8s.io/cluster-autoscaler/node-template/resources/")
	}
	want(t, "prices", strings.Join(got, ", "),
		"empty 0.000 false, inf 0.758 false, mix 0.144 true, new 0.000 false, od 0.192 false, spot 0.096 true")
}

func TestADumpWithNoGroupsAsksForNodesUnlessItHasMachines(t *testing.T) {
	nodes := []*cluster.Node{{ProviderID: "aws:///us-east-1a/i-1"}}
	want(t, "reason", reasonOf(dump.InferFleet(nodes, nil, "").Unmatched), cluster.ReasonNoGroups)
	nodes[0].Machine = "ns/m"
	want(t, "with a Machine", dump.InferFleet(nodes, nil, "").Unmatched, nil)
}
