package aws

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider/aws/awstest"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// A comment that starts with numbers names the issues of kubernetes/autoscaler whose fault the test rules out.

// soldOut adds a group whose launches fail, asks it for so many more instances, and returns their placeholders.
func (r *rig) soldOut(g group, more int) []string {
	r.T.Helper()
	r.Add(g)
	r.Edit(g.Name, func(g *group) { g.Failure = awstest.SoldOut })
	r.Must(r.Resize(g.Name, g.Desired, g.Desired+more))
	failed := inState(r.Group(g.Name), cluster.Failed)
	want(r.T, "failed instances", len(failed), more)
	return failed
}

// restockBefore lets the group's launches succeed just before a call is served, after any read that led to it.
func (r *rig) restockBefore(action, name string) {
	r.Before = func(called string) {
		if called == action {
			r.Edit(name, func(g *group) { g.Failure = "" })
		}
	}
}

// 5829, 9182, 10147: launches succeed just as the target is lowered.
func TestAFailedScaleUpIsWrittenOff(t *testing.T) {
	inRig(t, func(r *rig) {
		failed := r.soldOut(group{Name: "a", Desired: 2}, 3)
		r.restockBefore(setCapacity, "a")
		r.Must(r.Remove("a", failed...))
		r.Must(r.Remove("a", failed...))
		r.wantCloud("a", 5)
		g := r.Group("a")
		want(t, "target", g.Target, 2)
		want(t, "instances", len(g.Instances), 2)
		want(t, "NoGrow", reasonOf(g.NoGrow), ReasonLaunchesFailing)
		r.WantFailure(r.Resize("a", 2, 3), cluster.Retry)

		// The working nodes can still go, and latecomers count and go by ID.
		r.Must(r.Remove("a", g.Instances[0].ID))
		want(t, "target after a removal", r.Group("a").Target, 1)
		r.Edit("a", func(g *group) { g.Failure = "" })
		g = r.Group("a")
		want(t, "target with the latecomers", g.Target, 4)
		want(t, "NoGrow with the latecomers", reasonOf(g.NoGrow), "")
		r.Must(r.Remove("a", inState(g, cluster.Running)[1:]...))
		r.wantCloud("a", 1)
	})
}

func TestAGapIsClosedWhereAWSCouldEndNoWorkingNode(t *testing.T) {
	for name, spec := range map[string]group{"empty": {Name: "a"}, "protected": {Name: "a", Desired: 2, Protected: true}} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				failed := r.soldOut(spec, 3)
				r.Lag(true)
				r.Must(r.Remove("a", failed[2]))
				r.Must(r.Remove("a", failed[2]))
				want(t, "target after one", r.Group("a").Target, spec.Desired+2)
				r.Must(r.Remove("a", failed...))
				want(t, "target in a stale read", r.Group("a").Target, spec.Desired)
				r.wantCloud("a", spec.Desired)
				r.Lag(false)
				want(t, "NoGrow", reasonOf(r.Group("a").NoGrow), "")
			})
		})
	}
}

func TestProtectedLatecomersGoWithoutASecondDecrement(t *testing.T) {
	inRig(t, func(r *rig) {
		failed := r.soldOut(group{Name: "a", Desired: 1, Protected: true}, 2)
		r.restockBefore(setCapacity, "a")
		r.Must(r.Remove("a", failed...))
		g := r.Group("a")
		want(t, "target", g.Target, 3)
		r.Must(r.Remove("a", inState(g, cluster.Running)[1:]...))
		r.wantCloud("a", 1)
		want(t, "instances", len(r.Get("a").Live()), 1)
	})
}

func TestAWrittenOffGapIsClosedOnceTheGroupIsEmpty(t *testing.T) {
	inRig(t, func(r *rig) {
		failed := r.soldOut(group{Name: "a", Desired: 1}, 2)
		r.Must(r.Remove("a", append(failed, r.Get("a").IDs()...)...))
		r.wantCloud("a", 2)
		time.Sleep(kit.ChangeLife + time.Second)
		r.Must(r.Remove("a", inState(r.Group("a"), cluster.Failed)...))
		r.wantCloud("a", 0)
	})
}

// 6795: machines that never come or never join take the working ones with them.
func TestTheTargetNeverFallsBelowTheWorkingNodes(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a", Desired: 2, Slow: true})
		r.Must(r.Resize("a", 2, 5))
		r.Edit("a", func(g *group) { g.Launch() })
		r.WantFailure(r.Resize("a", 5, 2), cluster.Retry)
		r.Must(r.Resize("a", 5, 3))
		r.Must(r.Remove("a", r.Get("a").IDs()[2]))
		want(t, "target", r.Group("a").Target, 2)
		r.wantCloud("a", 4)
	})
}

// 5411, 3255: each repeated termination lowers the size.
func TestARemovalCountsOnceWhileReadsLag(t *testing.T) {
	for _, lost := range []bool{false, true} {
		inRig(t, func(r *rig) {
			r.Add(group{Name: "a", Desired: 3})
			r.Edit("a", func(g *group) { g.Instances[0].Hooked = true })
			doomed := r.Get("a").IDs()[0]
			r.Lag(true)
			if lost {
				r.LoseReply()
			}
			want(t, "an unclear reply", kit.KindOf(r.Remove("a", doomed)) == cluster.Unclear, lost)
			time.Sleep(time.Minute)
			r.Must(r.Remove("a", doomed))
			want(t, "target", r.Group("a").Target, 2)
			r.Lag(false)
			r.restart()
			r.Must(r.Remove("a", doomed))
			r.wantCloud("a", 2)
			want(t, "Held", reasonOf(kit.FindInstance(r.Group("a").Instances, doomed).Held), ReasonDeletionHeld)
		})
	}
}

func TestNoWriteIsMadeFromAStaleSize(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a", Desired: 1})
		r.Fleet()
		r.Edit("a", func(g *group) { g.Desired = 4 }) // as an update of a managed node group does
		r.WantFailure(r.Resize("a", 1, 2), cluster.Retry)
		r.Lag(true)
		r.Must(r.Resize("a", 4, 8))
		time.Sleep(time.Minute)
		r.WantFailure(r.Resize("a", 4, 5), cluster.Retry)
		r.Must(r.Resize("a", 8, 9))
		r.wantCloud("a", 9)
	})
}

func TestAWriteThatMayLandLateHoldsBackTheNext(t *testing.T) {
	inRig(t, func(r *rig) {
		r.config.SDK.RetryMaxAttempts = 3
		r.restart()
		r.Add(group{Name: "a", Desired: 1})
		r.Refuse(setCapacity, "InternalFailure")
		r.WantFailure(r.Resize("a", 1, 2), cluster.Unclear)
		want(t, "tries", r.Calls()[setCapacity], 1)
		r.Refuse(setCapacity, "")
		g := r.Group("a")
		want(t, "target", g.Target, 2)
		want(t, "NoShrink", reasonOf(g.NoShrink), kit.ReasonTargetUnsettled)
		r.WantFailure(r.Resize("a", 2, 4), cluster.Retry)
		r.Edit("a", func(g *group) { g.Desired = 2 })
		r.Must(r.Resize("a", 2, 4))
		r.wantCloud("a", 4)
	})
}

// If the terminations were never made, the size is higher than it seems, and a write from it would lower it.
func TestUnclearTerminationsHoldBackAWriteOfTheSize(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a", Desired: 3})
		failed := r.soldOut(group{Name: "b", Desired: 1}, 1)
		r.Refuse(terminate, "InternalFailure")
		r.WantFailure(r.Remove("a", "i-a-001"), cluster.Unclear)
		r.WantFailure(r.Remove("a", "i-a-002"), cluster.Unclear)
		r.WantFailure(r.Resize("a", 1, 2), cluster.Retry)
		r.wantCloud("a", 3)

		r.WantFailure(r.Remove("b", "i-b-001"), cluster.Unclear)
		r.WantFailure(r.Resize("b", len(failed), 0), cluster.Retry)
		r.wantCloud("b", 2)
	})
}

func TestRefusedWritesAreTyped(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a", Desired: 1})
		for code, kind := range map[string]cluster.FailureKind{
			"Throttling": cluster.Retry, "ScalingActivityInProgress": cluster.Retry, "AccessDenied": cluster.Denied,
			"ValidationError": cluster.Configuration,
		} {
			r.Refuse(setCapacity, code)
			err := r.Resize("a", 1, 2)
			r.WantFailure(err, kind)
			want(t, code+" names the credentials", strings.Contains(err.Error(), "StaticCredentials"), kind == cluster.Denied)
			want(t, "target after "+code, r.Group("a").Target, 1)
		}
		r.p.config.MayWrite = func() error { return errors.New("not the leader") }
		r.WantFailure(r.Remove("a", r.Get("a").IDs()...), cluster.Retry)
		want(t, "terminations", r.Calls()[terminate], 0)
	})
}

// 3241, 4731, 5038: a slow fallback from Spot, and none while the minimum is unmet. 1263, 1402: no reason is shown.
func TestAStockOutShowsWithinSeconds(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a", Min: 2, Desired: 2, Slow: true})
		r.Edit("a", func(g *group) { g.Instances, g.Failure = nil, awstest.SoldOut })
		r.Must(r.Resize("a", 2, 3))
		time.AfterFunc(21*time.Second, func() { r.Edit("a", func(g *group) { g.Slow = false }) })
		took := r.Follow(time.Minute, "a", func(g *cluster.Group) bool { return kit.Count(g.Instances, cluster.Failed) == 3 })
		if took < 21*time.Second || took > 24*time.Second {
			t.Errorf("a failure at 21s showed at %s", took)
		}
		f := r.Group("a").Instances[0].Failure
		want(t, "failure", *f, cluster.Failure{
			Kind: cluster.StockOut, Code: "InsufficientInstanceCapacity", Message: awstest.SoldOut, Fix: f.Fix,
		})
	})
}

func TestLaunchFailuresAreClassed(t *testing.T) {
	for message, kind := range map[string]cluster.FailureKind{
		"Could not launch Spot Instances. UnfulfillableCapacity - Unable to fulfill capacity": cluster.StockOut,
		"Your Spot request price of 0.001 is lower than the minimum required":                 cluster.StockOut,
		"Could not launch On-Demand Instances. VcpuLimitExceeded":                             cluster.Quota,
		"InsufficientFreeAddressesInSubnet":                                                   cluster.Quota,
		"The image id 'ami-4edb0327' does not exist. Launching EC2 instance failed.":          cluster.Configuration,
		"": cluster.Other,
	} {
		want(t, message, classifyLaunch(message).Kind, kind)
	}
}

func TestOnlyTheLatestLaunchCondemnsTheMissingInstances(t *testing.T) {
	type launch struct {
		second       int // after the scale-up
		status, zone string
	}
	for name, c := range map[string]struct {
		zones    []string
		launches []launch
		failed   int
	}{
		"an old failure":               {nil, []launch{{-600, "Failed", "a"}}, 0},
		"a success after a failure":    {nil, []launch{{1, "Failed", "a"}, {2, "PreInService", "a"}}, 0},
		"behind an old unfinished one": {nil, []launch{{1, "MidLifecycleAction", "a"}, {2, "Failed", "a"}}, 2},
		"cancelled":                    {nil, []launch{{1, "Cancelled", "a"}}, 2},
		"other zones are yet to try":   {threeZones, []launch{{29, "Failed", "a"}}, 0},
		"every zone":                   {threeZones, []launch{{27, "Failed", "a"}, {28, "Failed", "b"}, {29, "Failed", "c"}}, 2},
		"other zones are not tried":    {threeZones, []launch{{1, "Failed", "a"}}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.Add(group{Name: "a", Zones: c.zones, Slow: true})
				r.Must(r.Resize("a", 0, 2))
				r.Edit("a", func(g *group) {
					for _, l := range c.launches {
						at := time.Now().Add(time.Duration(l.second) * time.Second)
						g.Activities = append(g.Activities, awstest.Activity{Start: at, Status: l.status, Zone: l.zone})
					}
				})
				time.Sleep(30 * time.Second)
				want(t, "failed", len(inState(r.Group("a"), cluster.Failed)), c.failed)
				r.restart()
				want(t, "failed after a restart", len(inState(r.Group("a"), cluster.Failed)), c.failed)
			})
		})
	}
}

// 1744, 3693: scale-down sets off AZRebalance.
func TestNoRemovalSetsOffRebalancing(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a", Desired: 9, Zones: threeZones})
		ids := r.Get("a").IDs() // their zones are a, b, c, a, ...
		want(t, "OnePerZone", r.Group("a").OnePerZone, true)
		r.WantFailure(r.Remove("a", ids[0], ids[3], ids[6]), cluster.Retry)
		r.wantCloud("a", 8)
		g := r.Group("a")
		want(t, "Keep in the thin zone", reasonOf(kit.FindInstance(g.Instances, ids[3]).Keep), plan.ReasonZoneBalance)
		want(t, "Keep in a full zone", reasonOf(kit.FindInstance(g.Instances, ids[1]).Keep), "")
		r.Must(r.Remove("a", ids[3], ids[4], ids[5]))
		r.wantCloud("a", 5)
		want(t, "warning", reasonOf(r.Warning("AZRebalance")), ReasonZonesRebalanced)

		r.Edit("a", func(g *group) { g.Suspended = []string{"AZRebalance"} })
		r.Must(r.Remove("a", ids[6]))
		r.wantCloud("a", 4)
		want(t, "warning once it is suspended", reasonOf(r.Warning("AZRebalance")), "")
	})
}

// If the termination was never made, its zone is fuller than it seems, and two more removals could tip the balance.
func TestAnUnclearTerminationHoldsAGroupThatRebalances(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a", Desired: 6, Zones: threeZones[:2]})
		ids := r.Get("a").IDs() // their zones are a, b, a, ...
		r.Refuse(terminate, "InternalFailure")
		r.WantFailure(r.Remove("a", ids[0]), cluster.Unclear)
		r.Refuse(terminate, "")
		err := r.Remove("a", ids[1], ids[3])
		r.wantCloud("a", 6)
		r.WantFailure(err, cluster.Retry)
		time.Sleep(kit.ChangeLife + time.Second)
		r.Must(r.Remove("a", ids[0], ids[1], ids[3]))
		r.wantCloud("a", 3)
	})
}

func TestNothingIsTerminatedWhileAWSReplacesInstances(t *testing.T) {
	outdate := func(g *group) { g.Version++ }
	for name, c := range map[string]struct {
		nodegroup string
		change    func(*group)
		reason    cluster.Reason
		updatedBy string
	}{
		"a surge":   {"", func(g *group) { g.Refreshing = g.Launch() }, ReasonBeingReplaced, ""},
		"a refresh": {"", func(g *group) { g.Version, g.Refreshing = 2, true }, ReasonBeingReplaced, "an instance refresh"},
		"an update": {`{"status": "UPDATING"}`, outdate, kit.ReasonPoolUpgrading, "EKS's managed node group"},
		"unhealthy": {"", func(g *group) { g.Instances[0].Unhealthy = true }, ReasonBeingReplaced, ""},
		"suspended": {"", func(g *group) { g.Suspended = []string{"Terminate"} }, ReasonProcessSuspended, ""},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.Add(group{Name: "a", Desired: 2, Nodegroup: c.nodegroup})
				r.Edit("a", c.change)
				g := r.Group("a")
				in := g.Instances[0]
				want(t, "reason", reasonOf(g.NoShrink)+reasonOf(in.Keep), c.reason)
				want(t, "UpdatedBy", in.UpdatedBy, c.updatedBy)
				r.WantFailure(r.Remove("a", in.ID), cluster.Retry)
				want(t, "terminations", r.Calls()[terminate], 0)
			})
		})
	}
}

func TestAtTheMinimumAnInstanceGoesWithoutADecrement(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a", Min: 1, Desired: 1})
		dead := r.Get("a").IDs()[0]
		r.Must(r.Remove("a", dead))
		r.wantCloud("a", 1)
		want(t, "it is still there", slices.Contains(r.Get("a").IDs(), dead), false)
	})
}

func TestAnUndrainedNodeIsNeverTerminated(t *testing.T) {
	for _, providerID := range []string{"aws:///us-east-1a/i-a-001", "aws:////i-a-001", ""} {
		inRig(t, func(r *rig) {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}, Spec: corev1.NodeSpec{ProviderID: providerID}}
			r.config.Cluster = kit.ClusterOf(fake.NewClientset(node).CoreV1())
			r.restart()
			r.Add(group{Name: "a", Desired: 1})
			r.WantFailure(r.Remove("a", "i-a-001"), cluster.Retry)
			r.wantCloud("a", 1)
		})
	}
}

func TestAnUpdateThatBeganSinceTheLastPollStopsARemoval(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Group(r.Add(group{Name: "a", Desired: 2, Nodegroup: "{}"}))
		r.Edit("a", func(g *group) { g.Nodegroup, g.Max = `{"status": "UPDATING"}`, g.Max+2 })
		r.WantFailure(r.Remove("a", "i-a-001"), cluster.Retry)
		r.wantCloud("a", 2)
	})
}

func TestOnlyASelectedGroupsInstancesAreTouched(t *testing.T) {
	inRig(t, func(r *rig) {
		r.config.Discovery = []string{"asg:tag=" + awstest.ClusterTag + "prod"}
		r.restart()
		r.Add(group{Name: "a", Desired: 1})
		r.Add(group{Name: "theirs", Cluster: "other", Desired: 1})
		r.Must(r.Remove("a", "i-theirs-001"))
		r.WantFailure(r.Remove("theirs", "i-theirs-001"), cluster.Configuration)
		r.WantFailure(r.Resize("theirs", 1, 2), cluster.Configuration)
		r.wantCloud("theirs", 1)
	})
}

func TestAServiceWithNoRouteDelaysOneRefresh(t *testing.T) {
	inRig(t, func(r *rig) {
		for i := range 50 {
			r.Add(group{Name: strings.Repeat("a", i+1), Nodegroup: "{}"})
		}
		r.intercept = func(request *http.Request) error {
			if request.Method == http.MethodGet {
				<-request.Context().Done()
			}
			return request.Context().Err()
		}
		began := time.Now()
		want(t, "groups", len(r.Fleet().Groups), 50)
		want(t, "a template", r.Group("a").Template != nil, true)
		want(t, "time", time.Since(began), kit.OptionalTimeout)
	})
}
