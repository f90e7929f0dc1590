package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// aWhile is long enough, under rig.QuickFlags, for a removal or a scale-up that should not happen to begin.
const aWhile = 3 * time.Second

func provider(api rig.API) string { return "--cloud-provider=" + api.Provider }

// upstreamIdentity has cluster-autoscaler's role, and fails the test if it asks for more.
func upstreamIdentity(t *testing.T, c *rig.Cluster, role rig.Role) *rig.Identity {
	t.Helper()
	id := c.Identity(role)
	t.Cleanup(func() {
		if calls := id.Forbidden(); len(calls) > 0 {
			t.Errorf("calls that cluster-autoscaler's role forbids: %v", calls)
		}
	})
	return id
}

// autoscale starts bellows run under cluster-autoscaler's role.
func autoscale(t *testing.T, c *rig.Cluster, api rig.API, flags ...string) *rig.Process {
	t.Helper()
	return c.Autoscale(upstreamIdentity(t, c, api.Role()), append([]string{provider(api)}, flags...)...)
}

// livePlan runs bellows plan under cluster-autoscaler's role, and fails the test if it writes.
func livePlan(t *testing.T, c *rig.Cluster, api rig.API) rig.Plan {
	t.Helper()
	id := c.Identity(api.Role()) // its look for an installed autoscaler's Deployment is refused, which does no harm
	plan := c.Plan(id, provider(api))
	if calls := id.Writes(); len(calls) > 0 {
		t.Errorf("bellows plan wrote: %v", calls)
	}
	return plan
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// kept checks that a node stays for a reason, with a fix and a message that names each of some things.
func kept(t *testing.T, v rig.Verdict, reason string, named ...string) {
	t.Helper()
	unnamed := slices.ContainsFunc(named, func(s string) bool { return !strings.Contains(v.Message, s) })
	if v.Verdict != "keep" || v.Reason != reason || v.Fix == "" || unnamed {
		t.Errorf("verdict = %+v\nwant keep for %s, naming %q, with a fix", v, reason, named)
	}
}

// settled is a check that a group has n machines, each with a node that takes pods, and none marked for deletion.
func settled(c *rig.Cluster, g *rig.MachineGroup, n int) func() error {
	return func() error {
		machines := g.Machines()
		errs := []error{rig.Equal(g.Replicas(), n), rig.Equal(len(machines), n)}
		for _, m := range machines {
			if m.Node == "" || m.Marked || m.Deleting {
				errs = append(errs, fmt.Errorf("machine %+v", m))
			}
		}
		for _, node := range c.Nodes() {
			if node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, closing) {
				errs = append(errs, fmt.Errorf("node %s has %v", node.Name, rig.Marks(&node)))
			}
		}
		return errors.Join(errs...)
	}
}

func closing(taint corev1.Taint) bool { return taint.Key == "ToBeDeletedByClusterAutoscaler" }

// settles waits until a group is settled at n machines, and checks that it stays so.
func settles(t *testing.T, c *rig.Cluster, g *rig.MachineGroup, n int) {
	t.Helper()
	c.Eventually(fmt.Sprint(g.ID, " to settle at ", n), settled(c, g, n))
	c.Consistently(fmt.Sprint(g.ID, " to stay at ", n), aWhile, settled(c, g, n))
}
