//go:build unix

package e2e

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestLeaderThatWakesFromAFreezeWritesNothing(t *testing.T) {
	t.Parallel()
	const deadline = 6 * time.Second
	c := rig.New(t)
	c.Machines(rig.ClusterAPI).Add(rig.Group{Name: "std", Max: 5})
	id := c.Identity(rig.ClusterAPI.Role())
	p := c.Autoscale(id, "--cloud-provider=clusterapi", "--leader-elect", "--leader-elect-renew-deadline="+deadline.String())
	c.Eventually("the first decision", func() error { return statusHas(t, c, "autoscalerStatus: Running") })

	p.Signal(syscall.SIGSTOP)
	thaw := time.After(deadline)
	c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 1))
	c.WaitUnschedulable("web", 1)
	<-thaw
	before := len(changes(id))
	p.Signal(syscall.SIGCONT)
	if code := p.Wait(); code == 0 || !strings.Contains(p.Log(), "lost the lease") {
		t.Errorf("exit code %d, want the Lease lost", code)
	}
	if late := changes(id)[before:]; len(late) > 0 {
		t.Errorf("wrote after the deadline: %v", late)
	}
}
