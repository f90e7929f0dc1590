package hetzner

import (
	"fmt"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider/hetzner/hetznertest"
)

func TestDiskCountsAsEphemeralStorageFromZero(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.open("0:6:CX33:FSN1:a")
		pod := ct.Pod("default/p", "", "500m", "")
		pod.Spec.Containers[0].Resources.Requests[corev1.ResourceEphemeralStorage] = resource.MustParse("200Gi")
		says(r, r.plan(pod).Pods[0].Finding, "ephemeral-storage", "200Gi", "80Gi")
		same(r, "for 200Gi", r.step(pod), "")
		pod.Spec.Containers[0].Resources.Requests[corev1.ResourceEphemeralStorage] = resource.MustParse("1Gi")
		same(r, "for 1Gi", r.step(pod), "a+1")
	})
}

func TestPodWithAVolumeGrowsThePoolOfItsLocation(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.open("0:6:cx33:fsn1:fsn", "0:6:cx33:nbg1:nbg")
		volume := &corev1.PersistentVolume{ObjectMeta: ct.Meta("pv")}
		volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "csi.hetzner.cloud", VolumeHandle: "7"}
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "csi.hetzner.cloud/location", Operator: "In", Values: []string{"nbg1"}}},
		}}}}
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: ct.Meta("default/data")}
		claim.Annotations = map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
		claim.Spec.VolumeName, claim.Status.Phase = "pv", corev1.ClaimBound
		pod := ct.Pod("default/p", "", "1", "1Gi")
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
		same(r, "purchase", r.step(volume, claim, pod), "nbg+1")
	})
}

func TestPriceAndArchitectureChooseThePool(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.open("0:6:cax21:fsn1:arm", "0:6:cx33:nbg1:dear", "0:6:cx33:fsn1:thrifty")
		same(r, "price", r.group("dear").Price, cluster.Price{Hourly: 0.009})
		pod := ct.Pod("default/arm", "", "3", "1Gi")
		pod.Spec.NodeSelector = map[string]string{corev1.LabelArchStable: "arm64", corev1.LabelOSStable: "linux"}
		same(r, "purchase", r.step(append(pending(2, "3"), pod)...), "arm+1 thrifty+2")
	})
}

func TestSoldOutPoolFallsBackForWhatItDidNotDeliver(t *testing.T) {
	for _, late := range []bool{false, true} {
		for delivered := range 2 {
			t.Run(fmt.Sprintf("late=%t,delivered=%d", late, delivered), func(t *testing.T) {
				inVirtualTime(t, func(r *rig) {
					r.Stock["cx33/fsn1"] = delivered
					r.FailLate = late
					r.args = []string{"--expander=priority"}
					r.open("0:6:cx33:fsn1:first", "0:6:cx33:nbg1:second")
					objects := append(pending(3, "3"), &corev1.ConfigMap{
						ObjectMeta: ct.Meta("kube-system/cluster-autoscaler-priority-expander"), Data: map[string]string{"priorities": "20: [first]\n10: [second]"},
					})
					same(r, "first step", r.step(objects...), "first+3")
					code := "resource_unavailable"
					if late {
						code = "placement_error"
						r.pass(17 * time.Second)
					}
					same(r, "second step", r.step(objects...), fmt.Sprintf("second+%d first-%[1]d", 3-delivered))
					same(r, "third step", r.step(objects...), "")
					says(r, r.plan(objects...).Groups[0].Finding, "Backoff", code)
					same(r, "target and servers", []int{r.group("first").Target, len(r.Servers("first"))}, []int{delivered, delivered})
				})
			})
		}
	}
}

func TestStockListSteersButCannotBlockForEver(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.Types[1].Locations[0].Available = false
		r.open("0:6:cx33:fsn1:cheap", "0:1:cx33:nbg1:dear")
		same(r, "at first", r.step(pending(2, "3")...), "dear+1")
		says(r, r.group("cheap").NoGrow, "cx33", "fsn1")
		r.pass(trialCycle - trialTime)
		same(r, "at the trial", r.step(pending(2, "3")...), "cheap+1")
		r.pass(trialCycle / 2)
		same(r, "once a create has worked", r.group("cheap").NoGrow, nil)

		r.Change(func() { r.Stock["cx33/fsn1"] = 0 })
		r.must(r.p.Resize(r.Context(), "cheap", 1, 2))
		says(r, r.group("cheap").NoGrow, "SoldOut")
		r.Change(func() { r.Types[1].Locations[0].Available = true })
		r.pass(typesEvery * time.Second)
		same(r, "once it is listed again", r.group("cheap").NoGrow, nil)
	})
}

func TestListWithNoStockAtAllIsNotBelieved(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		for _, t := range r.Types {
			t.Locations[0].Available, t.Locations[1].Available = false, false
		}
		r.open("0:6:cx33:fsn1:a")
		same(r, "purchase", r.step(pending(1, "3")...), "a+1")
	})
}

func TestPoolAtItsMinimumIsTriedAgainAfterAFailure(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.Stock["cx33/fsn1"] = 0
		r.args = []string{"--enforce-node-group-min-size"}
		r.open("1:6:cx33:fsn1:a")
		same(r, "steps", []string{r.step(), r.step()}, []string{"a+1", ""})
		r.Change(func() { clear(r.Stock) })
		r.pass(6 * time.Minute)
		same(r, "after the back-off", r.step(), "a+1")
	})
}

func TestHalfMadeServerIsDeletedEvenAtTheMinimum(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.addNetwork()
		r.env.useJSON(`"a":{"subnetIPRange":"10.0.1.0/24"}`)
		r.args = []string{"--cloud-provider=hetzner", "--enforce-node-group-min-size"}
		r.open("1:6:cx33:fsn1:a")
		r.Spoil(hetznertest.Fault{Request: "POST /servers/", Status: 422, Code: "ip_not_available"})
		same(r, "purchase", r.step(), "a+1")
		r.pass(time.Minute)
		same(r, "steps", []string{r.step(), r.step()}, []string{"a-1", ""})
		same(r, "servers", len(r.Servers("a")), 0)
		r.pass(6 * time.Minute)
		same(r, "after the back-off", r.step(), "a+1")
	})
}

func TestServerInAnotherNetworkIsNeitherCountedNorDeleted(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.addNetwork()
		r.AddServer("ours", "a", inNetwork(98), ownedBy(ourID))
		r.AddServer("theirs", "a", inNetwork(99))
		r.open("0:6:cx33:fsn1:a")
		same(r, "target", r.group("a").Target, 1)
		says(r, r.fleet().Warnings, "OtherNetwork", "pool a")
		r.step()
		r.pass(20 * time.Minute)
		same(r, "rollback", r.step(), "a-1")
		r.must(r.p.Remove(r.Context(), "a", []string{"theirs"}))
		if left := r.Servers("a"); len(left) != 1 || left[0].Name != "theirs" {
			r.Errorf("%v are left, want only the other network's", left)
		}
	})
}

func TestRetiredTypeStopsOnlyItsPoolsGrowth(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.Types[0].Locations[0].Deprecation = &schema.DeprecationInfo{UnavailableAfter: ct.Now.Add(-time.Hour)}
		r.Types[1].Locations[0].Deprecation = &schema.DeprecationInfo{UnavailableAfter: ct.Now.Add(24 * time.Hour)}
		old := node("old-1", r.AddServer("old-1", "old"), "")
		old.Spec.Taints = []corev1.Taint{{Key: "old", Effect: corev1.TaintEffectNoSchedule}}
		r.open("0:6:cx11:fsn1:old", "0:6:cx23:fsn1:ended", "0:6:cx23:ash:far", "0:6:cx33:fsn1:new")
		same(r, "purchase", r.step(append(pending(1, "1"), old)...), "new+1")
		says(r, r.group("old").NoGrow, "cx11")
		says(r, r.group("ended").NoGrow, "cx23", "fsn1", "2026-03-02")
		says(r, r.group("far").NoGrow, "cx23", "ash")
		time.Sleep(57 * time.Minute)
		r.step(old)
		same(r, "old servers", len(r.Servers("old")), 0)
	})
}

func TestServerThatANodeResemblesIsNeverRemovedAsUnregistered(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		byName := node("pool1-a", r.AddServer("pool1-a", "pool1"), "k3s://pool1-a")
		byIPv4 := node("renamed", r.AddServer("pool1-b", "pool1"), "external://elsewhere")
		byIPv4.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: r.Servers("pool1")[1].PublicNet.IPv4.IP}}
		byIPv6 := node("other", r.AddServer("pool1-c", "pool1", func(s *schema.Server) { s.PublicNet.IPv6.IP = "2001:db8:7::/64" }), "k3s://other")
		byIPv6.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: "2001:db8:7::1"}}
		r.AddServer("pool1-lost", "pool1", ownedBy(ourID))
		r.open("0:6:cx33:fsn1:pool1")
		objects := []runtime.Object{byName, byIPv4, byIPv6}
		r.pass(20 * time.Minute)
		same(r, "at first sight", r.step(objects...), "")
		r.pass(time.Minute)
		same(r, "at the second look", r.step(objects...), "pool1-1")
		same(r, "gone", r.group("pool1").Instances[3].State, cluster.Deleting)
		says(r, r.plan(objects...).Nodes[1].Finding, "ProviderIDMismatch", "k3s://pool1-a", "hcloud://")
	})
}

func TestNodeWithNoProviderIDIsMatchedByName(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.AddServer("Pool-1", "Pool")
		n := node("pool-1", 0, "")
		n.Spec.ProviderID = ""
		r.open("0:6:cx33:fsn1:Pool")
		r.step(n)
		time.Sleep(56 * time.Minute)
		same(r, "once it is unneeded", r.step(n), "Pool-1")
	})
}

func TestNodesOutsideThePoolsAreExplainedAndLeftAlone(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		id := r.AddServer("a-1", "a", func(s *schema.Server) { s.Protection.Delete = true })
		objects := []runtime.Object{
			node("a-1", id, ""), node("b-1", r.AddServer("b-1", "b"), ""), node("legacy-robot", 0, fmt.Sprint("hcloud://bm-", id)),
			node("robot", 0, fmt.Sprint("hrobot://", id)), node("static", r.AddServer("static", ""), ""),
		}
		r.open("0:6:cx33:fsn1:a")
		var reasons []cluster.Reason
		for _, v := range r.plan(objects...).Nodes {
			reasons = append(reasons, v.Reason)
		}
		same(r, "reasons", reasons, []cluster.Reason{ReasonProtected, ReasonNotInPool, ReasonNotInPool, ReasonNotInPool, ReasonNotInPool})
		same(r, "purchase", r.step(append(pending(6, "3"), objects...)...), "a+1")
	})
}

func TestEmptyNodeStaysUntilNearTheEndOfItsPaidHour(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		n := node("a-1", r.AddServer("a-1", "a"), "")
		r.open("0:6:cx33:fsn1:a")
		var did []string
		for minute := 0; len(r.Servers("a")) > 0 && minute < 70; minute++ {
			objects := []runtime.Object{n}
			if minute == 40 {
				objects = append(objects, pending(1, "3")...)
			} else if minute < 20 || minute > 40 && minute < 45 {
				objects = append(objects, ct.Pod("default/p0", "a-1", "3", "1Gi"))
			}
			if minute == 35 {
				same(r, "verdict", r.plan(objects...).Nodes[0].Reason, plan.ReasonPaidFor)
			}
			if s := r.step(objects...); s != "" {
				did = append(did, fmt.Sprint(minute, ": ", s))
			}
			time.Sleep(time.Minute)
		}
		same(r, "what was done", did, []string{"55: a-1"})
	})
}
