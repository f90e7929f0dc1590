package azure

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/azure/azuretest"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// A comment that starts with numbers names the issues of kubernetes/autoscaler whose fault the test rules out.

// 3240: a throttled read gives a size of -1, which is then written from.
func TestNoWriteWithoutAFreshRead(t *testing.T) {
	for _, read := range []string{azuretest.GetSet, azuretest.ListVMs} {
		inRig(t, func(r *rig) {
			id := r.Add(set{Name: "a", Capacity: 9})
			want(t, "target", r.Group(id).Target, 9)
			r.Refuse(read, 429, "OperationNotAllowed", "The server rejected the request: too many have been received.")
			r.WantFailure(r.Resize(id, 9, 10), cluster.Retry)
			r.WantFailure(r.Remove(id, r.Get(id).IDs()[0]), cluster.Retry)
			r.Reply(read, "")
			calls := r.Calls(read)
			r.WantFailure(r.Resize(id, 9, 10), cluster.Retry)
			want(t, "calls before Retry-After has passed", r.Calls(read), calls)
			r.wantCloud(id, 9)
			time.Sleep(30 * time.Second)
			r.Fleet()
			r.Must(r.Resize(id, 9, 10))
		})
	}
}

// 7432: the cached size drifts after failed deletions, and a scale-up cuts the set.
func TestFailedDeletionsDoNotLowerTheNextCapacity(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.Add(set{Name: "a", Capacity: 8})
		r.Refuse(azuretest.DeleteVMs, 500, "InternalExecutionError", "")
		r.WantFailure(r.Remove(id, r.Get(id).IDs()[:5]...), cluster.Unclear)
		wantWords(t, r.Group(id).NoShrink, "no clear answer")
		time.Sleep(lagTime)
		r.Must(r.Resize(id, 3, 4))
		r.wantCloud(id, 9)
		time.Sleep(kit.ChangeLife)
		want(t, "target once the deletions are given up", r.Group(id).Target, 9)
	})
}

// Azure may take a deletion, lower the capacity, and then leave the VMs running.
func TestVMsThatOutliveTheirDeletionStillCount(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.Add(set{Name: "a", Capacity: 5})
		r.Edit(id, func(s *set) { s.VMs[0].Held, s.VMs[1].Held = true, true })
		r.Must(r.Remove(id, r.Get(id).IDs()[:2]...))
		r.Edit(id, func(s *set) { s.VMs[0].State, s.VMs[1].State = "Failed", "Failed" })
		r.Follow(time.Minute, id, nil)
		r.Must(r.Resize(id, 3, 4))
		r.wantCloud(id, 6)
	})
}

func TestAnUnclearDeletionIsSentAgain(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.Add(set{Name: "a", Capacity: 2})
		first := r.Get(id).IDs()[0]
		r.Refuse(azuretest.DeleteVMs, 503, "ServiceUnavailable", "")
		r.WantFailure(r.Remove(id, first), cluster.Unclear)
		want(t, "tries", r.Calls(azuretest.DeleteVMs), 1)
		r.Reply(azuretest.DeleteVMs, "")
		r.Must(r.Remove(id, first))
		r.wantCloud(id, 1)
	})
}

func TestAVMWhoseDeletionIsUnclearCountsAgainstTheMaximum(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.Add(set{Name: "a", Capacity: 2})
		r.Refuse(azuretest.DeleteVMs, 503, "ServiceUnavailable", "")
		r.WantFailure(r.Remove(id, r.Get(id).IDs()[0]), cluster.Unclear)
		r.Group(id)
		time.Sleep(lagTime)
		most := r.Group(id).Max
		r.WantFailure(r.Resize(id, 1, most), cluster.Retry)
		r.Must(r.Resize(id, 1, most-1))
		r.wantCloud(id, most)
	})
}

// 2581, 9783: concurrent writers overwrite each other.
func TestAnotherWriterIsNeverOverwritten(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.Add(set{Name: "a", Capacity: 2})
		r.Before = func(action string) {
			if action == azuretest.Update {
				r.Before = nil
				r.Scale(id, 6)
			}
		}
		r.WantFailure(r.Resize(id, 2, 3), cluster.Retry)
		r.wantCloud(id, 6)
		r.Must(r.Resize(id, r.Group(id).Target, 7))
		r.wantCloud(id, 7)
	})
}

func TestNoCapacityIsWrittenWithoutAnETag(t *testing.T) {
	inRig(t, func(r *rig) {
		r.config.Nodes = []string{"0:5:a"}
		r.restart()
		id := r.Add(set{Name: "a"})
		r.Reply(azuretest.GetSet, `{"name": "a", "sku": {"capacity": 0}}`)
		wantWords(t, r.Resize(id, 0, 1), "no ETag")
		want(t, "writes", r.Calls(azuretest.Update), 0)
	})
}

func TestOnlyTheLeaderWrites(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.Add(set{Name: "a", Capacity: 1})
		r.config.MayWrite = func() error { return errors.New("not the leader") }
		r.restart()
		r.WantFailure(r.Resize(id, 1, 2), cluster.Retry)
		r.WantFailure(r.Remove(id, r.Get(id).IDs()...), cluster.Retry)
		want(t, "writes", r.Calls(azuretest.Update)+r.Calls(azuretest.DeleteVMs), 0)
	})
}

// 8323, 5548: a failed allocation waits out the provision time.
func TestAStockOutShowsWithinSeconds(t *testing.T) {
	for _, left := range []azuretest.StockOut{azuretest.FailedVMs, azuretest.CapacityFallsBack, azuretest.CapacityStays} {
		inRig(t, func(r *rig) {
			id := r.Add(set{Name: "a", Capacity: 1, Stock: left, Slow: true})
			r.Must(r.Resize(id, 1, 3))
			r.Follow(21*time.Second, id, nil)
			want(t, "target meanwhile", r.Group(id).Target, 3)
			r.Edit(id, func(s *set) { s.Slow = false })
			if took := r.Follow(time.Hour, id, func(g *cluster.Group) bool { return len(failedIn(g)) == 2 }); took > 3*time.Second {
				t.Errorf("stock-out %d shows after %s", left, took)
			}
			g := r.Group(id)
			want(t, "failure", *g.Instances[2].Failure, cluster.Failure{
				Kind: cluster.StockOut, Code: "ZonalAllocationFailed", Message: azuretest.SoldOut, Fix: classes[0].Fix,
			})
			r.Must(r.Remove(id, failedIn(g)...))
			want(t, "target", r.Group(id).Target, 1)
			want(t, "writes of the capacity", r.Calls(azuretest.Update), 1)

			r.Edit(id, func(s *set) { s.Stock = azuretest.InStock })
			r.Must(r.Resize(id, 1, 3))
			r.wantCloud(id, 3)
		})
	}
}

func TestAFailureShowsWithoutItsOperation(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.Add(set{Name: "a", Stock: azuretest.CapacityFallsBack})
		r.Refuse(azuretest.GetOperation, 403, "AuthorizationFailed", "")
		r.Must(r.Resize(id, 0, 1))
		r.WantWarning("locations/operations/read")
		took := r.Follow(time.Hour, id, func(g *cluster.Group) bool { return len(failedIn(g)) == 1 })
		want(t, "it shows in time", took < lagTime+3*time.Second, true)
	})
}

func TestAnOverdueScaleUpIsWithdrawnWithoutAWrite(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.Add(set{Name: "a", Capacity: 1, Slow: true})
		r.Must(r.Resize(id, 1, 4))
		r.Follow(15*time.Minute, id, nil)
		r.Must(r.Resize(id, 4, 1))
		want(t, "target", r.Group(id).Target, 1)
		r.Must(r.Resize(id, 1, 2))
		want(t, "capacity, after a smaller scale-up too", r.Get(id).Capacity, 4)
		r.Edit(id, func(s *set) { s.Slow = false })
		want(t, "target with the latecomers", r.Group(id).Target, 4)
	})
}

// 2607: the quota has room for some of the VMs, and none is added.
// The planner answers Quota with smaller scale-ups, so the refusal must leave nothing behind.
func TestWhatFitsInTheQuotaCanBeAddedAtOnce(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.Add(set{Name: "a", Capacity: 1, Quota: 3})
		err := r.Resize(id, 1, 6)
		r.WantFailure(err, cluster.Quota)
		wantWords(t, err, "standardDSv3Family Cores quota")
		r.Must(r.Resize(id, 1, 3))
		r.wantCloud(id, 3)
	})
}

func TestRefusalsAreTyped(t *testing.T) {
	for _, c := range []struct {
		status             int
		code, message, fix string
		kind               cluster.FailureKind
	}{
		{409, "OperationNotAllowed", "exceeding approved LowPriorityCores quota", "quota", cluster.Quota},
		{409, "OperationNotAllowed", "the set is being reimaged", "", cluster.Other},
		{409, "Conflict", "another operation is in progress", "", cluster.Retry},
		{409, "SkuNotAvailable", "not available in location", "another size", cluster.StockOut},
		{400, "SubnetIsFull", "no addresses", "subnet", cluster.Quota},
		{403, "AuthorizationFailed", "no", "the test, a role with Microsoft.Compute/virtualMachineScaleSets/write", cluster.Denied},
		{403, "AuthorizationFailed", "denied because of the deny assignment", "lockdown", cluster.Denied},
		{403, "LinkedAuthorizationFailed", strings.Repeat("scope ", 120) + "subnets/join/action", "the message names", cluster.Denied},
		{500, "AllocationFailed", "perhaps", "", cluster.Unclear},
	} {
		inRig(t, func(r *rig) {
			r.Refuse(azuretest.Update, c.status, c.code, c.message)
			err := r.Resize(r.Add(set{Name: "a"}), 0, 1)
			r.WantFailure(err, c.kind)
			wantWords(t, err, c.message)
			wantWords(t, kit.FailureOf(err).Fix, c.fix)
		})
	}
}

// 4051: a stuck deletion blocks scale-up for an hour.
func TestAStuckDeletionHoldsUpGrowthOnlyBriefly(t *testing.T) {
	for name, c := range map[string]struct {
		set  set
		lag  int
		live int
	}{
		"the capacity leaves it out": {live: 4},
		"the capacity counts it":     {set: set{CountsDeleting: true}, live: 4},
		"the capacity only lags":     {lag: 2, live: 6},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				c.set.Name, c.set.Capacity = "a", 5
				id := r.Add(c.set)
				time.Sleep(kit.ChangeLife) // so that no scale-up can be lagging
				r.Edit(id, func(s *set) { s.VMs[0].Held, s.VMs[1].Held = true, true })
				r.Must(r.Remove(id, r.Get(id).IDs()[:2]...))
				r.Edit(id, func(s *set) { s.CapacityLag = c.lag })
				r.restart()
				want(t, "target", r.Group(id).Target, 3)
				took := r.Follow(time.Hour, id, func(g *cluster.Group) bool { return g.NoGrow == nil })
				want(t, "it is held briefly, and only in doubt", took > 0 && took <= lagTime+3*time.Second, c.lag > 0 || c.set.CountsDeleting)
				r.Must(r.Resize(id, 3, 4))
				r.wantCloud(id, c.live)
			})
		})
	}
}

func TestAReusedInstanceIDIsAnotherVM(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.Add(set{Name: "a", Capacity: 1, ReusesIDs: true})
		old := r.Get(id).VMs[0]
		r.Must(r.Remove(id, old.ID))
		r.Must(r.Resize(id, 0, 1))
		want(t, "provider ID", r.Group(id).Instances[0].ProviderID, old.ProviderID)
		want(t, "state", r.Group(id).Instances[0].State, cluster.Running)
		r.restart()
		r.Must(r.Remove(id, old.ID))
		r.wantCloud(id, 1)
	})
}

func TestDeletionSurvivesAGoneVMAndARefusalOfForce(t *testing.T) {
	inRig(t, func(r *rig) {
		r.config.ForceDelete = true
		r.restart()
		id := r.Add(set{Name: "a", Capacity: 4, RefusesForce: true})
		doomed := r.Get(id).IDs()[:3]
		r.Edit(id, func(s *set) { s.VMs[1].Inactive = true })
		r.Must(r.Remove(id, doomed...))
		r.wantCloud(id, 1)
	})
}

// 1711, 3392: IDs differ in case or are missing, and working nodes look unregistered.
func TestAWorkingNodeIsNeverDeletedHoweverItIsSpelt(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.Add(set{Name: "a", Capacity: 4})
		r.Edit(id, func(s *set) { s.VMs[0].NoResourceID, s.VMs[1].Hostname, s.VMs[2].Protected = true, "A000001", true })
		vms := r.Get(id).VMs
		for i, in := range r.Group(id).Instances {
			want(t, "provider ID", in.ProviderID, vms[i].ProviderID)
		}
		r.nodes = []*corev1.Node{{Spec: corev1.NodeSpec{ProviderID: strings.ToUpper(vms[0].ProviderID)}}, {}}
		r.nodes[0].Name, r.nodes[1].Name = "shouts", "a000001"
		wantWords(t, r.Remove(id, vms[0].ID), "shouts, which has not been drained")
		wantWords(t, r.Remove(id, vms[1].ID), "a000001, which has no provider ID")
		wantWords(t, r.Remove(id, vms[2].ID), "instance protection")
		r.wantCloud(id, 4)
		r.nodes[0].Spec.Taints = []corev1.Taint{{Key: cluster.HardTaint}}
		r.Must(r.Remove(id, vms[0].ID, vms[3].ID))
		r.wantCloud(id, 2)
	})
}

// lag has reads of the capacity be out by so much. One that is too low has yet to show someone's scale-up.
func (r *rig) lag(id string, by int) {
	if by < 0 {
		r.Scale(id, r.Get(id).Capacity-by)
	}
	r.Edit(id, func(s *set) { s.CapacityLag = by })
}

func TestACapacityThatLagsAScaleUpHidesNoDeletion(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.Add(set{Name: "a", Capacity: 5, CountsDeleting: true})
		r.Edit(id, func(s *set) { s.VMs[0].Held, s.VMs[1].Held = true, true })
		r.Must(r.Remove(id, r.Get(id).IDs()[:2]...))
		r.lag(id, -2)
		r.restart()
		r.Follow(time.Hour, id, func(g *cluster.Group) bool { return g.NoGrow == nil })
		r.Must(r.Resize(id, 5, 6))
		r.wantCloud(id, 6)
	})
}

// TestMain seeds the property test; -rapid.seed on the command line still wins.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestAzureNeverChoosesAVictim(t *testing.T) {
	rapid.Check(t, func(draws *rapid.T) {
		like := set{Name: "a", Capacity: 5, CountsDeleting: rapid.Bool().Draw(draws, "counts"), Flexible: rapid.Bool().Draw(draws, "flexible")}
		steps := rapid.SliceOfN(rapid.IntRange(0, 47), 8, 24).Draw(draws, "steps")
		var victims []string
		inRig(t, func(r *rig) {
			id := r.Add(like)
			for _, step := range steps {
				n, g := step/12, r.Group(id)
				switch step % 12 {
				case 0, 1, 2:
					_ = r.Resize(id, g.Target, g.Target+n)
				case 3:
					_ = r.Resize(id, g.Target, max(0, g.Target-n))
				case 4, 5:
					for _, in := range g.Instances[:min(n, len(g.Instances))] {
						_ = r.Remove(id, in.ID)
					}
				case 6:
					r.lag(id, (n-2)*2)
				case 7:
					r.Edit(id, func(s *set) { s.Stock, s.Slow = azuretest.StockOut(n), !s.Slow })
				case 8:
					r.Edit(id, func(s *set) {
						for _, m := range s.VMs {
							m.Held = n > 0
						}
					})
				case 9:
					r.LoseReply()
				case 10:
					r.restart()
				default:
					r.Edit(id, func(s *set) { s.CapacityLag = max(0, s.CapacityLag) })
					time.Sleep(time.Duration(n) * time.Minute)
				}
			}
			victims = r.Get(id).Victims
		})
		if len(victims) > 0 {
			draws.Fatal(fmt.Sprint("Azure has deleted ", victims))
		}
	})
}
