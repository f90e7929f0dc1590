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
	r.t.Helper()
	r.Add(g)
	r.Edit(g.Name, func(g *group) { g.Failure = awstest.SoldOut })
	r.must(r.resize(g.Name, g.Desired, g.Desired+more))
	failed := inState(r.group(g.Name), cluster.Failed)
	want(r.t, "failed instances", len(failed), more)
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
		r.must(r.remove("a", failed...))
		r.must(r.remove("a", failed...))
		r.wantCloud("a", 5)
		g := r.group("a")
		want(t, "target", g.Target, 2)
		want(t, "instances", len(g.Instances), 2)
		want(t, "NoGrow", reasonOf(g.NoGrow), ReasonLaunchesFailing)
		r.refused(r.resize("a", 2, 3), cluster.Retry)

		// The working nodes can still go, and latecomers count and go by ID.
		r.must(r.remove("a", g.Instances[0].ID))
		want(t, "target after a removal", r.group("a").Target, 1)
		r.Edit("a", func(g *group) { g.Failure = "" })
		g = r.group("a")
		want(t, "target with the latecomers", g.Target, 4)
		want(t, "NoGrow with the latecomers", reasonOf(g.NoGrow), "")
		r.must(r.remove("a", inState(g, cluster.Running)[1:]...))
		r.wantCloud("a", 1)
	})
}

func TestAGapIsClosedWhereAWSCouldEndNoWorkingNode(t *testing.T) {
	for name, spec := range map[string]group{"empty": {Name: "a"}, "protected": {Name: "a", Desired: 2, Protected: true}} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				failed := r.soldOut(spec, 3)
				r.Lag(true)
				r.must(r.remove("a", failed[:1]...))
				r.must(r.remove("a", failed[:1]...))
				want(t, "target after one", r.group("a").Target, spec.Desired+2)
				r.must(r.remove("a", failed...))
				want(t, "target in a stale read", r.group("a").Target, spec.Desired)
				r.wantCloud("a", spec.Desired)
				r.Lag(false)
				want(t, "NoGrow", reasonOf(r.group("a").NoGrow), "")
			})
		})
	}
}

func TestProtectedLatecomersGoWithoutASecondDecrement(t *testing.T) {
	inRig(t, func(r *rig) {
		failed := r.soldOut(group{Name: "a", Desired: 1, Protected: true}, 2)
		r.restockBefore(setCapacity, "a")
		r.must(r.remove("a", failed...))
		g := r.group("a")
		want(t, "target", g.Target, 3)
		r.must(r.remove("a", inState(g, cluster.Running)[1:]...))
		r.wantCloud("a", 1)
		want(t, "instances", len(r.Get("a").Live()), 1)
	})
}

func TestAWrittenOffGapIsClosedOnceTheGroupIsEmpty(t *testing.T) {
	inRig(t, func(r *rig) {
		failed := r.soldOut(group{Name: "a", Desired: 1}, 2)
		r.must(r.remove("a", append(failed, r.Get("a").IDs()...)...))
		r.wantCloud("a", 2)
		time.Sleep(changeLife + time.Second)
		r.must(r.remove("a", inState(r.group("a"), cluster.Failed)...))
		r.wantCloud("a", 0)
	})
}

// 6795: machines that never come or never join take the working ones with them.
func TestTheTargetNeverFallsBelowTheWorkingNodes(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a", Desired: 2, Slow: true})
		r.must(r.resize("a", 2, 5))
		r.Edit("a", func(g *group) { g.Launch() })
		r.refused(r.resize("a", 5, 2), cluster.Retry)
		r.must(r.resize("a", 5, 3))
		r.must(r.remove("a", r.Get("a").IDs()[2]))
		want(t, "target", r.group("a").Target, 2)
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
			want(t, "an unclear reply", kit.KindOf(r.remove("a", doomed)) == cluster.Unclear, lost)
			time.Sleep(time.Minute)
			r.must(r.remove("a", doomed))
			want(t, "target", r.group("a").Target, 2)
			r.Lag(false)
			r.restart()
			r.must(r.remove("a", doomed))
			r.wantCloud("a", 2)
			want(t, "Held", reasonOf(kit.FindInstance(r.group("a").Instances, doomed).Held), ReasonDeletionHeld)
		})
	}
}

func TestNoWriteIsMadeFromAStaleSize(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a", Desired: 1})
		r.fleet()
		r.Edit("a", func(g *group) { g.Desired = 4 }) // as an update of a managed node group does
		r.refused(r.resize("a", 1, 2), cluster.Retry)
		r.Lag(true)
		r.must(r.resize("a", 4, 8))
		time.Sleep(time.Minute)
		r.refused(r.resize("a", 4, 5), cluster.Retry)
		r.must(r.resize("a", 8, 9))
		r.wantCloud("a", 9)
	})
}

func TestAWriteThatMayLandLateHoldsBackTheNext(t *testing.T) {
	inRig(t, func(r *rig) {
		r.config.SDK.RetryMaxAttempts = 3
		r.restart()
		r.Add(group{Name: "a", Desired: 1})
		r.Refuse(setCapacity, "InternalFailure")
		r.refused(r.resize("a", 1, 2), cluster.Unclear)
		want(t, "tries", r.Calls()[setCapacity], 1)
		r.Refuse(setCapacity, "")
		g := r.group("a")
		want(t, "target", g.Target, 2)
		want(t, "NoShrink", reasonOf(g.NoShrink), kit.ReasonTargetUnsettled)
		r.refused(r.resize("a", 2, 4), cluster.Retry)
		r.Edit("a", func(g *group) { g.Desired = 2 })
		r.must(r.resize("a", 2, 4))
		r.wantCloud("a", 4)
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
			err := r.resize("a", 1, 2)
			r.refused(err, kind)
			want(t, code+" names the credentials", strings.Contains(err.Error(), "StaticCredentials"), kind == cluster.Denied)
			want(t, "target after "+code, r.group("a").Target, 1)
		}
		r.p.mayWrite = func() error { return errors.New("not the leader") }
		r.refused(r.remove("a", r.Get("a").IDs()...), cluster.Retry)
		want(t, "terminations", r.Calls()[terminate], 0)
	})
}

// 3241, 4731, 5038: a slow fallback from Spot, and none while the minimum is unmet. 1263, 1402: no reason is shown.
func TestAStockOutShowsWithinSeconds(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a", Min: 2, Desired: 2, Slow: true})
		r.Edit("a", func(g *group) { g.Instances, g.Failure = nil, awstest.SoldOut })
		r.must(r.resize("a", 2, 3))
		time.AfterFunc(21*time.Second, func() { r.Edit("a", func(g *group) { g.Slow = false }) })
		took := r.follow(time.Minute, func(f *cluster.Fleet) bool { return kit.Count(f.Groups[0].Instances, cluster.Failed) == 3 })
		if took < 21*time.Second || took > 24*time.Second {
			t.Errorf("a failure at 21s showed at %s", took)
		}
		f := r.group("a").Instances[0].Failure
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
				r.must(r.resize("a", 0, 2))
				r.Edit("a", func(g *group) {
					for _, l := range c.launches {
						at := time.Now().Add(time.Duration(l.second) * time.Second)
						g.Activities = append(g.Activities, awstest.Activity{Start: at, Status: l.status, Zone: l.zone})
					}
				})
				time.Sleep(30 * time.Second)
				want(t, "failed", len(inState(r.group("a"), cluster.Failed)), c.failed)
				r.restart()
				want(t, "failed after a restart", len(inState(r.group("a"), cluster.Failed)), c.failed)
			})
		})
	}
}

// 1744, 3693: scale-down sets off AZRebalance.
func TestNoRemovalSetsOffRebalancing(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a", Desired: 9, Zones: threeZones})
		ids := r.Get("a").IDs() // their zones are a, b, c, a, ...
		want(t, "OnePerZone", r.group("a").OnePerZone, true)
		r.refused(r.remove("a", ids[0], ids[3], ids[6]), cluster.Retry)
		r.wantCloud("a", 8)
		g := r.group("a")
		want(t, "Keep in the thin zone", reasonOf(kit.FindInstance(g.Instances, ids[3]).Keep), plan.ReasonZoneBalance)
		want(t, "Keep in a full zone", reasonOf(kit.FindInstance(g.Instances, ids[1]).Keep), "")
		r.must(r.remove("a", ids[3], ids[4], ids[5]))
		r.wantCloud("a", 5)
		want(t, "warning", reasonOf(r.warning("AZRebalance")), ReasonZonesRebalanced)

		r.Edit("a", func(g *group) { g.Suspended = []string{"AZRebalance"} })
		r.must(r.remove("a", ids[6]))
		r.wantCloud("a", 4)
		want(t, "warning once it is suspended", reasonOf(r.warning("AZRebalance")), "")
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
				g := r.group("a")
				in := g.Instances[0]
				want(t, "reason", reasonOf(g.NoShrink)+reasonOf(in.Keep), c.reason)
				want(t, "UpdatedBy", in.UpdatedBy, c.updatedBy)
				r.refused(r.remove("a", in.ID), cluster.Retry)
				want(t, "terminations", r.Calls()[terminate], 0)
			})
		})
	}
}

func TestAtTheMinimumAnInstanceGoesWithoutADecrement(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a", Min: 1, Desired: 1})
		dead := r.Get("a").IDs()[0]
		r.must(r.remove("a", dead))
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
			r.refused(r.remove("a", "i-a-001"), cluster.Retry)
			r.wantCloud("a", 1)
		})
	}
}

func TestAnUpdateThatBeganSinceTheLastPollStopsARemoval(t *testing.T) {
	inRig(t, func(r *rig) {
		r.group(r.Add(group{Name: "a", Desired: 2, Nodegroup: "{}"}))
		r.Edit("a", func(g *group) { g.Nodegroup, g.Max = `{"status": "UPDATING"}`, g.Max+2 })
		r.refused(r.remove("a", "i-a-001"), cluster.Retry)
		r.wantCloud("a", 2)
	})
}

func TestOnlyASelectedGroupsInstancesAreTouched(t *testing.T) {
	inRig(t, func(r *rig) {
		r.config.Discovery = []string{"asg:tag=" + awstest.ClusterTag + "prod"}
		r.restart()
		r.Add(group{Name: "a", Desired: 1})
		r.Add(group{Name: "theirs", Cluster: "other", Desired: 1})
		r.must(r.remove("a", "i-theirs-001"))
		r.refused(r.remove("theirs", "i-theirs-001"), cluster.Configuration)
		r.refused(r.resize("theirs", 1, 2), cluster.Configuration)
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
		want(t, "groups", len(r.fleet().Groups), 50)
		want(t, "a template", r.group("a").Template != nil, true)
		want(t, "time", time.Since(began), kit.OptionalTimeout)
	})
}
