package gce

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/api/compute/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
	"github.com/bellows-autoscaler/bellows/internal/provider/gce/gcetest"
)

// planner returns a function that plans on what the provider says, a time after the first plan. It takes each
// scale-up to be requested.
func (r *rig) planner(p *Provider, objects ...runtime.Object) func(after time.Duration) *plan.Plan {
	settings, err := flags.Parse(nil)
	r.must(err)
	memory := new(state.Memory)
	return func(after time.Duration) *plan.Plan {
		store := ct.Store(nil, objects...)
		store.Apply(cluster.FleetSeen{Fleet: r.fleet(p)})
		snapshot := store.Snapshot()
		made := planner.Default().Make(state.Input{Snapshot: snapshot, Memory: memory, Options: &settings.Control.Plan, Now: ct.Now.Add(after), Eventually: true})
		for _, up := range made.ScaleUps {
			memory.Ordered(snapshot.Group(up.Group), up.To-up.From)
		}
		return made
	}
}

func wantScaleUps(t *testing.T, made *plan.Plan, want string) {
	t.Helper()
	var got []string
	for _, p := range made.ScaleUps {
		got = append(got, fmt.Sprintf("%s+%d", lastSegment(p.Group), p.To-p.From))
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("bought %v, want [%s]; pods: %v", got, want, made.Pods)
	}
}

func TestEphemeralStorageFromZero(t *testing.T) {
	r := newRig(t)
	r.AddGroup("a", 0)
	pod := ct.Pod("shop/web", "", "500m", "1Gi")
	pod.Spec.Containers[0].Resources.Requests[corev1.ResourceEphemeralStorage] = resource.MustParse("1Gi")
	wantScaleUps(t, r.planner(r.open(), pod)(0), "gke-a+1")

	pod.Spec.Containers[0].Resources.Requests[corev1.ResourceEphemeralStorage] = resource.MustParse("200Gi")
	made := r.planner(r.open(), pod)(0)
	wantScaleUps(t, made, "")
	if why := made.Pods[0].Message; !strings.Contains(why, "ephemeral-storage") || !strings.Contains(why, "200Gi") || !strings.Contains(why, "43.77Gi") {
		t.Errorf("%q, want the resource, the request and what there is", why)
	}
}

func TestVolumePicksItsZoneFromZero(t *testing.T) {
	r := newRig(t)
	r.config.Regional = true
	r.AddGroup("a", 0)
	r.Add(gcetest.Group{Name: "gke-b", Zone: gcetest.Zones[1]})
	volume := &corev1.PersistentVolume{ObjectMeta: ct.Meta("disk"), Spec: corev1.PersistentVolumeSpec{
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "topology.gke.io/zone", Operator: "In", Values: gcetest.Zones[1:2]}},
		}}}},
	}}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: ct.Meta("shop/data"), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "disk"}}
	claim.Annotations = map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
	claim.Status.Phase = corev1.ClaimBound
	pod := ct.Pod("shop/db", "", "1", "1Gi")
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	wantScaleUps(t, r.planner(r.open(), volume, claim, pod)(0), "gke-b+1")
}

func TestSoldOutGroupIsBackedOffAndEmptied(t *testing.T) {
	r := newRig(t)
	first := r.Add(gcetest.Group{Name: "gke-first", Labels: "cloud.google.com/gke-spot=true"})
	r.AddGroup("second", 0)
	r.SellOut(first)
	p := r.open()
	next := r.planner(p, ct.Pod("shop/a", "", "3", "1Gi"), ct.Pod("shop/b", "", "3", "1Gi"), ct.Pod("shop/c", "", "3", "1Gi"))
	wantScaleUps(t, next(0), "gke-first+3")
	r.must(p.Resize(t.Context(), first, 0, 3))
	wantScaleUps(t, next(time.Second), "")
	made := next(2 * time.Second)
	wantScaleUps(t, made, "gke-second+3")
	r.must(p.Remove(t.Context(), first, made.Rollbacks[0].Instances))
	if why := made.Groups[0].Message; r.Size(first) != 0 || !strings.Contains(why, gcetest.SoldOut) {
		t.Errorf("target %d and %q, want 0 and the cloud's error", r.Size(first), why)
	}
}

func TestOnlyWhatAGroupFailsToDeliverIsAddedElsewhere(t *testing.T) {
	r := newRig(t)
	first := r.Add(gcetest.Group{Name: "gke-first", Labels: "cloud.google.com/gke-spot=true"})
	r.AddGroup("second", 0)
	r.SellOut(first)
	p := r.open()
	next := r.planner(p, ct.Pod("shop/a", "", "3", "1Gi"), ct.Pod("shop/b", "", "3", "1Gi"), ct.Pod("shop/c", "", "3", "1Gi"))
	wantScaleUps(t, next(0), "gke-first+3")
	r.must(p.Resize(t.Context(), first, 0, 3))
	r.Edit(first, func(_ *manager, vms []*compute.ManagedInstance) {
		vms[0].CurrentAction, vms[0].InstanceStatus = "NONE", "RUNNING"
	})
	delivered := r.Machines(first)[:1]
	wantScaleUps(t, next(time.Second), "")
	made := next(2 * time.Second)
	wantScaleUps(t, made, "gke-second+2")
	r.must(p.Remove(t.Context(), first, made.Rollbacks[0].Instances))
	if r.Size(first) != 1 || !slices.Equal(r.Machines(first), delivered) {
		t.Errorf("target %d with %v, want only %v", r.Size(first), r.Machines(first), delivered)
	}
}

func TestRetiredMachineTypeStopsOnlyItsGroupsGrowth(t *testing.T) {
	r := newRig(t)
	r.AddGroup("new", 0)
	old := r.join(gcetest.Group{Name: "gke-old", MachineType: "n0-retired-1", Size: 1})
	node := ct.Node("gke-old-0000", "1", "4Gi")
	node.Spec.ProviderID = r.Machines(old)[0]
	made := r.planner(r.open(), node, ct.Pod("shop/web", "", "3", "1Gi"))(0)
	wantScaleUps(t, made, "gke-new+1")
	if why := made.Groups[1].Message; !strings.Contains(why, "n0-retired-1") || len(made.Disruptions) != 1 {
		t.Errorf("%q with %v and %v, want the type named and its empty node removed", why, made.Disruptions, made.Rollbacks)
	}
}

func TestMachineWithANodeOfItsNameIsNotReaped(t *testing.T) {
	r := newRig(t)
	machines := r.Machines(r.AddGroup("a", 3))
	joined := ct.Node(lastSegment(machines[2]), "4", "16Gi")
	joined.Spec.ProviderID = machines[2]
	node := ct.Node(lastSegment(machines[0]), "4", "16Gi")
	node.Spec.ProviderID = "k3s://" + node.Name
	next := r.planner(r.open(), node, joined)
	next(0)
	if made := next(20 * time.Minute); len(made.Rollbacks) != 1 || !slices.Equal(made.Rollbacks[0].Instances, machines[1:2]) {
		t.Errorf("rollbacks %v, want only the machine that no node resembles", made.Rollbacks)
	}
}

func TestWrongKubeContextDeletesNoMachine(t *testing.T) {
	r := newRig(t, "cluster-name = prod")
	r.Add(gcetest.Group{Name: "gke-a", Size: 3})
	next := r.planner(r.open(), ct.Node("laptop", "1", "1Gi"), ct.Pod("shop/web", "", "3", "1Gi"))
	for _, after := range []time.Duration{0, time.Hour, 2 * time.Hour} {
		if made := next(after); len(made.Rollbacks)+len(made.ScaleUps) > 0 {
			t.Errorf("after %s: %v and %v", after, made.Rollbacks, made.ScaleUps)
		}
	}
}
