package dump

import (
	"fmt"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	_ "github.com/bellows-autoscaler/bellows/internal/provider/all"
)

func TestGroupsAreWorkedOutWithoutTheCloud(t *testing.T) {
	const mig = "/compute/v1/projects/p/zones/z/instanceGroups/gke-c-pool-1a-grp"
	hetzner := []*cluster.Node{
		{Name: "big-5f3a9c0d12e4b678", ProviderID: "hcloud://1"}, {Name: "big-worker1"}, {Name: "big-2-5f3a9c0d12e4b678"},
		{Name: "renamed", Labels: map[string]string{"hcloud/node-group": "big"}},
	}
	gce := []*cluster.Node{{Name: "a", ProviderID: "gce://p/z/gke-c-pool-1a-x7k2"}, {Name: "b", ProviderID: "gce://p/other/gke-c-pool-1a-x7k3"}}
	const status = "nodeGroups:\n- name: big\n  health: {cloudProviderTarget: 3, minSize: 1, maxSize: 9}\n"
	for _, c := range []struct {
		nodes        []*cluster.Node
		specs        []string
		status, want string
	}{
		{hetzner, []string{"0:5:cx22:fsn1:big"}, "", "big 0-5, 2 of 2; "},
		{hetzner, nil, status, "big 1-9, 2 of 3; "},
		{hetzner, []string{"0:5:cx22:fsn1:big"}, status, "big 0-5, 2 of 3; "},
		{hetzner, nil, "", ""},
		{gce, nil, status, ""},
		{gce, []string{"1:4:https://content.googleapis.com" + mig}, "", "https://www.googleapis.com" + mig + " 1-4, 1 of 1; "},
		{gce, nil, "NodeGroups:\n  Name:  https://x" + mig + "\n  Health:  Healthy (ready=1 cloudProviderTarget=2 (minSize=0, maxSize=3))\n", "https://www.googleapis.com" + mig + " 0-3, 1 of 2; "},
	} {
		fleet, got := InferFleet(c.nodes, c.specs, c.status), ""
		for _, g := range fleet.Groups {
			got += fmt.Sprintf("%s %d-%d, %d of %d; ", g.ID, g.Min, g.Max, len(g.Instances), g.Target)
		}
		check(t, "groups", got, c.want)
		check(t, "warnings", len(fleet.Warnings), 1)
	}
}

func TestAnEmptyPoolBorrowsATemplate(t *testing.T) {
	const snapshotz = `{"NodeList": [{"Node": {"metadata": {"name": "master", "labels": {"node.kubernetes.io/instance-type": "cx33", "role": "master"}},
		"spec": {"providerID": "hcloud://1"}, "status": {"allocatable": {"cpu": "4"}}}}],
		"TemplateNodes": {"Told": {"Node": {"status": {"allocatable": {"cpu": "16"}}}, "Pods": [{"metadata": {"name": "daemon"}}]}, "other": null}}`
	d := mustRead(t, snapshotz)
	d.Fleet = InferFleet(d.Store.Snapshot().Nodes, []string{"0:5:CX33:FSN1:alike", "0:5:cx33:fsn1:Told", "0:5:cx53:fsn1:unknown"}, "")
	d.LendTemplates()
	alike := d.Fleet.Groups[0].Template
	told := d.Fleet.Groups[1].Template
	unknown := d.Fleet.Groups[2].Template
	check(t, "by a node of its type", fmt.Sprint(alike.Allocatable.CPU, " ", alike.Labels),
		"4000 hcloud/node-group=alike,node.kubernetes.io/instance-type=cx33,topology.kubernetes.io/region=fsn1")
	check(t, "by the /snapshotz", fmt.Sprint(told.Allocatable.CPU, len(told.Pods)), "16000 0")
	check(t, "by neither", unknown, nil)
}
