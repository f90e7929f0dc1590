package hetzner

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

func TestEachFixEndsItsFinding(t *testing.T) {
	const pool = "0:6:cx33:fsn1:a"
	// Each row returns the pools, in a project and an environment that have the fault unless it is fixed.
	for _, row := range []struct {
		reason cluster.Reason
		advice string
		build  func(r *rig, either func(before, after string) string) string
	}{
		{ReasonNoPools, "give --nodes", func(_ *rig, either func(_, _ string) string) string { return either("", pool) }},
		{ReasonBadPool, "rename it in --nodes", func(_ *rig, either func(_, _ string) string) string { return pool + either("_b", "-b") }},
		{ReasonTypeUnavailable, "another type", func(_ *rig, either func(_, _ string) string) string { return either("0:6:cx11:fsn1:a", pool) }},
		{ReasonNotInPool, "add the pool to --nodes", func(r *rig, either func(_, _ string) string) string {
			r.AddServer("b-1", "b")
			return pool + either("", " 0:6:cx33:fsn1:b")
		}},
		{ReasonProtected, "disable-protection a-1", func(r *rig, either func(_, _ string) string) string {
			r.AddServer("a-1", "a", func(s *schema.Server) { s.Protection.Delete = either("on", "off") == "on" })
			return pool
		}},
		{ReasonSettingIgnored, "HCLOUD_SSH_KEY", func(r *rig, either func(_, _ string) string) string {
			r.env["HCLOUD_SSH_KEY"] = either("missing", "")
			return pool
		}},
		{ReasonOtherNetwork, "correct HCLOUD_NETWORK", func(r *rig, either func(_, _ string) string) string {
			r.Networks = []schema.Network{{ID: 1, Name: "ours", IPRange: "10.0.0.0/16"}, {ID: 2, Name: "theirs", IPRange: "10.1.0.0/16"}}
			r.AddServer("a-1", "a", func(s *schema.Server) { s.PrivateNet = []schema.ServerPrivateNet{{Network: 1, IP: "10.0.0.2"}} })
			r.env["HCLOUD_NETWORK"] = either("theirs", "ours")
			return pool
		}},
		{ReasonPlacementGroupLimit, "lower the maximums", func(r *rig, either func(_, _ string) string) string {
			r.PlacementGroups = []schema.PlacementGroup{{ID: 1, Name: "spread"}}
			r.env.useJSON(`"a":{"cloudInit":"x","placementGroup":"spread"}`)
			return either("0:11:cx33:fsn1:a", "0:10:cx33:fsn1:a")
		}},
	} {
		for i, fixed := range []bool{false, true} {
			t.Run(fmt.Sprint(row.reason, "/fixed=", fixed), func(t *testing.T) {
				inVirtualTime(t, func(r *rig) {
					r.open(strings.Fields(row.build(r, func(before, after string) string { return []string{before, after}[i] }))...)
					all := findingsIn(r.fleet())
					if found := slices.ContainsFunc(all, func(f cluster.Finding) bool {
						return f.Reason == row.reason && strings.Contains(f.Fix, row.advice)
					}); found == fixed || fixed && len(all) > 0 {
						r.Errorf("the findings are %+v", all)
					}
				})
			})
		}
	}
}

func findingsIn(fleet *cluster.Fleet) []cluster.Finding {
	all, some := slices.Clone(fleet.Warnings), []*cluster.Finding(nil)
	for _, s := range fleet.Strays {
		all = append(all, s.Why)
	}
	for _, g := range fleet.Groups {
		some = append(some, g.Fault, g.NoGrow, g.NoShrink)
		for _, in := range g.Instances {
			some = append(some, in.Keep)
		}
	}
	for _, f := range some {
		if f != nil {
			all = append(all, *f)
		}
	}
	return all
}
