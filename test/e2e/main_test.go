// Package e2e tests the built binary against a real control plane. See package rig for how.
package e2e

import (
	"testing"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// forEach runs a test once for each machine API, on an empty cluster.
func forEach(t *testing.T, apis []rig.API, test func(t *testing.T, c *rig.Cluster, api rig.API)) {
	t.Parallel()
	for _, api := range apis {
		t.Run(api.Name, func(t *testing.T) {
			t.Parallel()
			test(t, rig.New(t), api)
		})
	}
}

var (
	bothAPIs    = []rig.API{rig.ClusterAPI, rig.MachineAPI}
	allVersions = []rig.API{rig.ClusterAPI, rig.ClusterAPIV1beta1, rig.MachineAPI}
)
