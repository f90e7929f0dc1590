package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// The other tests pass when the rig sees no fault, so these commit the faults to show that it would.

func TestRigSeesAPodKilledByACarelessResize(t *testing.T) {
	forEach(t, bothAPIs, func(t *testing.T, c *rig.Cluster, api rig.API) {
		group := c.Machines(api).Add(rig.Group{Name: "std", Max: 5, Replicas: 2})
		c.Place(rig.Pod("web", "1", "1Gi"), group.Nodes()...)

		o := group.Object()
		c.Update(o, func() { o.Object["spec"].(map[string]any)["replicas"] = int64(1) })

		c.Eventually("a machine to go", settled(c, group, 1))
		if killed := c.TakeKilled(); len(killed) != 1 || !strings.HasPrefix(killed[0], "default/web-") {
			t.Errorf("killed = %q, want one pod of web", killed)
		}
		c.WaitRunning("web", 2)
		if got := group.Sizes(); !slices.Equal(got, []int{2, 1}) {
			t.Errorf("sizes = %v, want [2 1]", got)
		}
	})
}

func TestRigSeesAPodKilledWithItsMachine(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	c.Create(rig.Node("a", "4", "16Gi"))
	c.Place(rig.Pod("web", "1", "1Gi"), "a")

	if err := c.MachineDeleted("a"); err != nil {
		t.Fatal(err)
	}
	same(t, "killed", c.TakeKilled()[0], "default/web-0 on a")
}

func TestRigSeesForbiddenCallsAndWrites(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	id := c.Identity(rig.WorkloadRole())
	config, err := clientcmd.BuildConfigFromFlags("", id.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	nodes := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes()

	if _, err := nodes.List(t.Context(), metav1.ListOptions{}); err != nil {
		t.Errorf("listing nodes: %v", err)
	}
	if err := nodes.Delete(t.Context(), "a", metav1.DeleteOptions{}); err == nil || !strings.Contains(err.Error(), "forbidden") {
		t.Errorf("deleting a node: %v, want forbidden", err)
	}
	c.Eventually("the audit log", func() error {
		const refused = "[delete /api/v1/nodes/a (403)]"
		return rig.Equal(fmt.Sprint(len(id.Calls()), id.Forbidden(), id.Writes()), "2 "+refused+" "+refused)
	})
}
