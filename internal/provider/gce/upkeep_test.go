package gce

import (
	"testing"

	"google.golang.org/api/compute/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

func TestAMachineOfNoneOfItsGroupsTemplatesIsOutdated(t *testing.T) {
	const outdated = "its instance template is v1, not v2"
	for name, c := range map[string]struct {
		manager        manager
		template, pool string
		want           cluster.Instance
	}{
		"current":  {template: "v2"},
		"not said": {},
		"older":    {template: "v1", want: cluster.Instance{Outdated: outdated}},
		"a canary": {template: "v1", manager: manager{Versions: []*compute.InstanceGroupManagerVersion{
			{InstanceTemplate: "global/v1", TargetSize: &compute.FixedOrPercent{Fixed: 1}}, {InstanceTemplate: "global/v2"},
		}}},
		"proactive": {
			template: "v1", manager: manager{UpdatePolicy: &compute.InstanceGroupManagerUpdatePolicy{Type: "PROACTIVE"}},
			want: cluster.Instance{Outdated: outdated, UpdatedBy: "its instance group's updater"},
		},
		"autohealed": {
			manager: manager{AutoHealingPolicies: []*compute.InstanceGroupManagerAutoHealingPolicy{{HealthCheck: "h"}}},
			want:    cluster.Instance{RepairedBy: "its instance group's autohealing"},
		},
		"GKE": {pool: "p", want: cluster.Instance{UpdatedBy: "GKE's upgrades", RepairedBy: "GKE's auto-repair"}},
	} {
		c.manager.InstanceTemplate = "global/v2"
		m := &mig{manager: &c.manager, template: &template{}, members: []member{{template: c.template}}}
		m.template.labels = map[string]string{poolLabel: c.pool}
		got := m.withUpkeep()[0]
		if got.Outdated != c.want.Outdated || got.UpdatedBy != c.want.UpdatedBy || got.RepairedBy != c.want.RepairedBy {
			t.Errorf("%s: got %+v", name, got.Instance)
		}
	}
}
