package e2e

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// sizedCloud is the way to a loopback cloud that stores a size for each group.
type sizedCloud struct{ flags, env []string }

func (s sizedCloud) run(c *rig.Cluster, as *rig.Identity, flags ...string) {
	c.Start(rig.Command{As: as, Env: s.env, Args: slices.Concat(
		[]string{"run", "--kubeconfig=" + as.Kubeconfig, "--address=" + c.FreeAddress(), "--web-address=", "--leader-elect=false"},
		flags, s.flags)})
}

func (s sizedCloud) runQuickly(t *testing.T, c *rig.Cluster) {
	s.run(c, upstreamIdentity(t, c, rig.WorkloadRole()), rig.QuickFlags()...)
}

// install runs Bellows with default intervals, beside a Deployment in which a laptop can find its flags.
func (s sizedCloud) install(t *testing.T, c *rig.Cluster) (laptop *rig.Identity) {
	w := newWard(t, c)
	command := slices.Concat([]string{"./cluster-autoscaler", "--leader-elect=false"}, s.flags)
	s.run(c, w.install("kube-system", rig.WorkloadRole(), command...))
	return w.laptop.As
}

// waitSaid waits for a command's output to have these words.
func (s sizedCloud) waitSaid(c *rig.Cluster, as *rig.Identity, words string, args ...string) {
	c.Eventually(args[0]+" to say "+words, func() error {
		said := c.Run(rig.Command{As: as, Args: args, Env: s.env}).Stdout
		if !strings.Contains(strings.Join(strings.Fields(said), " "), words) {
			return errors.New(said)
		}
		return nil
	})
}

// growsAndShrinksByID plays the life of an empty group "workers", whose nodes get the label team=shop and take one pod
// each. The group "another-clusters" is like it, and is not to be discovered. Read returns a group's size and machines.
// Boot makes nodes of the three workers, and returns their names in the order of the machines.
func (s sizedCloud) growsAndShrinksByID(
	t *testing.T, c *rig.Cluster, read func(group string) (int, []string), boot func() []string,
) {
	wantSize := func(group string, want int) {
		t.Helper()
		size, _ := read(group)
		same(t, "the size of "+group, size, want)
	}
	pod := rig.Pod("web", "1500m", "1Gi")
	pod.Spec.NodeSelector = map[string]string{"team": "shop"}
	web := rig.ReplicaSet(pod, 3)
	c.Create(web)
	c.WaitUnschedulable("web", 3)

	var plan rig.Plan
	result := c.Run(rig.Command{
		As: c.Identity(rig.WorkloadRole()), Env: s.env, Args: append([]string{"plan", "-o", "json"}, s.flags...),
	})
	err := json.Unmarshal([]byte(result.Stdout), &plan)
	if err != nil || len(plan.ScaleUp) != 1 || plan.ScaleUp[0].Group != "workers" || plan.ScaleUp[0].Add != 3 {
		t.Fatalf("plan: %+v, want three workers", result)
	}
	wantSize("workers", 0)

	s.runQuickly(t, c)
	nodes := boot()
	c.WaitRunning("web", 3)

	// The middle machine stays busy, which neither end of the group's list would be if a lower size chose.
	_, machines := read("workers")
	busy := rig.Pod("busy", "300m", "128Mi")
	busy.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
	c.Place(busy, nodes[1])
	c.WaitRunning("busy", 1)
	c.Scale(web, 0)
	c.Eventually("two machines to go", func() error {
		_, left := read("workers")
		return rig.Equal(strings.Join(left, " "), machines[1])
	})
	wantSize("workers", 1)
	wantSize("another-clusters", 0)
}
