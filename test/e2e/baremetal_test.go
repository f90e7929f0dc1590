package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// These follow a report from OpenShift on bare metal: three idle workers with a minimum of one never went down, and
// nothing said why.

// bareMetal adds the three workers and a control plane node. As on a cluster that has been upgraded, some provider
// IDs end in the host's name and some in its UID.
func bareMetal(c *rig.Cluster, api rig.API) *rig.MachineGroup {
	master := rig.Node("master-0", "8", "32Gi")
	master.Labels["node-role.kubernetes.io/master"] = ""
	master.Spec.ProviderID = "baremetalhost:///openshift-machine-api/master-0"
	master.Spec.Taints = []corev1.Taint{{Key: "node-role.kubernetes.io/master", Effect: corev1.TaintEffectNoSchedule}}
	c.Create(master)
	made := 0
	return c.Machines(api).Add(rig.Group{Name: "worker", Kind: rig.MachineSet, Min: 1, Max: 5, Replicas: 3,
		ProviderID: func(machine string) string {
			id := "baremetalhost:///openshift-machine-api/ostest-" + machine
			made++
			if made == 3 {
				id += "/5f0c2a4e-8f0b-4c57-9a52-0d1e6b7c3a19"
			}
			return id
		}})
}

func TestIdleBareMetalWorkersGoDownToTheMinimum(t *testing.T) {
	forEach(t, bothAPIs, func(t *testing.T, c *rig.Cluster, api rig.API) {
		workers := bareMetal(c, api)
		plan := livePlan(t, c, api)
		same(t, "planned removals", len(plan.Remove), 2)

		autoscale(t, c, api)
		settles(t, c, workers, 1)

		plan = livePlan(t, c, api)
		last := plan.Nodes.Of(workers.Nodes()[0])
		kept(t, last, "GroupAtMinimum", workers.ID, "minimum", "1")
		same(t, "its group", last.Group, workers.ID)
		same(t, "why the master stays", plan.Nodes.Of("master-0").Reason, "ControlPlane")
	})
}

func TestEachBlockedBareMetalWorkerNamesItsBlocker(t *testing.T) {
	forEach(t, bothAPIs, func(t *testing.T, c *rig.Cluster, api rig.API) {
		workers := bareMetal(c, api)
		nodes := workers.Nodes()
		router := rig.Pod("router", "100m", "256Mi")
		router.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 443, HostPort: 443}}
		metrics := rig.Pod("metrics", "100m", "256Mi")
		metrics.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		registry := rig.Pod("registry", "100m", "256Mi")
		c.Place(router, nodes...)
		c.Place(metrics, nodes[1])
		c.Place(registry, nodes[2])
		c.Protect(registry, 1)

		autoscale(t, c, api).WaitEntries("found group", 1)
		settles(t, c, workers, 3)

		plan := livePlan(t, c, api)
		kept(t, plan.Nodes.Of(nodes[0]), "NoPlaceToMovePods", "default/router-0", "port")
		kept(t, plan.Nodes.Of(nodes[1]), "LocalStorageRequested", "default/metrics-0", "emptyDir")
		kept(t, plan.Nodes.Of(nodes[2]), "BlockedByBudget", "default/registry-0", "PodDisruptionBudget default/registry")
	})
}

func TestWorkersThatMatchNoMachineStayAndNameTheirID(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.MachineAPI
	workers := bareMetal(c, api)
	nodes := workers.Nodes()
	strayID := func(node string) string { return fmt.Sprint("baremetalhost:///elsewhere/host-of-", node) }
	for _, name := range nodes {
		// A provider ID cannot be changed, so the node registers anew.
		node := rig.Node(name, "4", "16Gi")
		c.Delete(node)
		node.Spec.ProviderID = strayID(name)
		c.Create(node)
	}

	autoscale(t, c, api).WaitEntries("found group", 1)
	settles(t, c, workers, 3)

	plan := livePlan(t, c, api)
	for _, name := range nodes {
		kept(t, plan.Nodes.Of(name), "ProviderIDMismatch", strayID(name))
	}
}
