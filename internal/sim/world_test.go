package sim

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// These tests play the controller's part themselves, to show that the world would catch one that did wrong.

func withoutController(t *testing.T, body string) *run {
	t.Helper()
	r := begin(t, mustParse(t, "version: 1\nduration: 3h\n"+body), 1)
	r.restart(scenario.Never)
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const twoNodes = `
groups: [{name: a, size: 2, cpu: 4, memory: 16Gi, price: 1, deletion: 30s}]
workloads:
  - {name: logs, kind: DaemonSet}
  - {name: web, replicas: 2, cpu: 3, nodes: [a-1, a-2], budget: {maxUnavailable: 1}}
`

func TestDeletingAnUndrainedMachineCountsItsPods(t *testing.T) {
	r := withoutController(t, twoNodes)
	must(t, r.remove("a", []string{"a-1"}))
	must(t, r.remove("a", []string{"a-1"}))
	r.until(time.Hour)
	result := r.summarize()
	if got := result.Totals; got.Killed != 1 || got.Pending != 1 || math.Abs(got.LongestWaitSeconds-3570) > 1 || r.group("a").target() != 1 {
		t.Errorf("want one pod killed, its successor waiting since, and one machine left, got %+v", got)
	}
}

func TestEvictionKeepsToThePDB(t *testing.T) {
	r := withoutController(t, twoNodes)
	evict := func(name string) error {
		return r.evict(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}})
	}
	must(t, evict("web-1"))
	if err := evict("web-2"); !apierrors.IsTooManyRequests(err) {
		t.Errorf("with the budget spent, got %v", err)
	}
	r.until(time.Minute)
	if err := evict("web-1"); !apierrors.IsNotFound(err) {
		t.Errorf("for a pod that is gone, got %v", err)
	}
	must(t, evict("web-2"))
}

func TestStaleNodeUpdateConflicts(t *testing.T) {
	r := withoutController(t, twoNodes)
	n, err := r.getNode("a-1")
	must(t, err)
	_, err = r.updateNode(n)
	must(t, err)
	if _, err = r.updateNode(n); !apierrors.IsConflict(err) {
		t.Errorf("got %v", err)
	}
}

func TestResizeFromAnotherTargetIsRefused(t *testing.T) {
	r := withoutController(t, twoNodes)
	for _, sizes := range [][2]int{{1, 3}, {2, 1}} {
		if f, ok := errors.AsType[*cluster.Failure](r.resize("a", sizes[0], sizes[1])); !ok || f.Kind != cluster.Retry {
			t.Errorf("from %d to %d: got %v", sizes[0], sizes[1], f)
		}
	}
}

func TestBilling(t *testing.T) {
	r := withoutController(t, `
groups:
  - {name: exact, cpu: 4, memory: 16Gi, price: 2, deletion: 30s}
  - {name: hourly, cpu: 4, memory: 16Gi, price: 2, billing: 1h, deletion: 30s}
  - {name: none, cpu: 4, memory: 16Gi, price: 2, stock: 0, soldOut: hang}
`)
	for _, g := range r.groups {
		must(t, r.resize(g.spec.Name, 0, 1))
	}
	r.until(90*time.Minute - 30*time.Second)
	for _, g := range r.groups {
		must(t, r.remove(g.spec.Name, []string{g.spec.Name + "-1"}))
	}
	groups := r.finish().Groups
	if groups[0].Cost != 3 || groups[1].Cost != 4 || groups[2].Cost != 0 {
		t.Errorf("want costs of 3, 4 and 0, got %+v", groups)
	}
}

func TestOrdersAreFilledWhenStockReturns(t *testing.T) {
	r := withoutController(t, `
groups: [{name: a, cpu: 4, memory: 16Gi, stock: 1, soldOut: silent}]
events: [{at: 1h, group: a, set: {stock: unlimited}}]
`)
	must(t, r.resize("a", 0, 3))
	for _, step := range []struct{ minutes, listed int }{{59, 1}, {62, 3}} {
		r.until(time.Duration(step.minutes) * time.Minute)
		g := r.fleet().Groups[0]
		if nodes := all[*corev1.Node](r.api, cluster.Nodes); g.Target != 3 || len(g.Instances) != step.listed || len(nodes) != step.listed {
			t.Errorf("at minute %d: target %d, %d machines and %d nodes", step.minutes, g.Target, len(g.Instances), len(nodes))
		}
	}
}

func TestTrafficIsInterpolatedAndRepeats(t *testing.T) {
	r := withoutController(t, `
groups: [{name: a, size: 1, cpu: 4, memory: 16Gi}]
workloads: [{name: web, traffic: {10m: 2, 30m: 10, 31m: 0}, repeat: 1h}]
`)
	for _, step := range []struct{ minutes, pods int }{{0, 2}, {20, 6}, {30, 10}, {31, 0}, {60, 2}, {85, 8}} {
		r.until(time.Duration(step.minutes)*time.Minute + 10*time.Second)
		if len(r.pods) != step.pods {
			t.Errorf("at minute %d there are %d pods, want %d", step.minutes, len(r.pods), step.pods)
		}
	}
}

func TestWhichPodsComeBack(t *testing.T) {
	r := withoutController(t, `
groups: [{name: a, size: 1, cpu: 4, memory: 16Gi}]
workloads:
  - {name: bare, kind: Pod}
  - {name: db, kind: StatefulSet}
  - {name: job, kind: Job, replicas: 2, runs: 10m}
`)
	r.until(5 * time.Minute)
	for _, name := range []string{"bare-1", "db-0", "job-1"} {
		must(t, r.evict(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}))
	}
	r.until(12 * time.Minute)
	if len(r.pods) != 2 || r.pods["default/db-0"] == nil || r.pods["default/job-3"] == nil {
		t.Errorf("want db-0 again and the evicted job started over, got %v", r.pods)
	}
	r.until(time.Hour)
	if len(r.pods) != 1 {
		t.Errorf("want the job finished, got %v", r.pods)
	}
}

func TestClaimIsBoundInItsFirstPodsZone(t *testing.T) {
	r := withoutController(t, `
groups: [{name: a, zone: west, size: 1, cpu: 4, memory: 16Gi}]
workloads: [{name: db, spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}]
objects:
  - {kind: StorageClass, metadata: {name: fast}, provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer}
  - {kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: fast}}
`)
	volume := get[*corev1.PersistentVolume](r.api, cluster.Volumes, "pv-data")
	if volume == nil || volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values[0] != "west" {
		t.Errorf("got %v", volume)
	}
	if len(r.api.objects[cluster.VolumeAttachments]) != 1 {
		t.Error("the volume is not attached")
	}
}

func TestANodeIsReadyBeforeItIsUsable(t *testing.T) {
	r := withoutController(t, `
groups: [{name: a, cpu: 4, memory: 16Gi, boot: 100s, zone: east, labels: {pool: a}, resources: {example.com/fpga: 1}}]
workloads: [{name: job, nodeSelector: {pool: a}, resources: {example.com/fpga: 1}}]
`)
	must(t, r.resize("a", 0, 1))
	var states []string
	for at := time.Duration(0); r.pods["default/job-1"].machine == nil; at += time.Second {
		r.until(at)
		if n, err := r.getNode("a-1"); err == nil {
			states = append(states, fmt.Sprintf("ready:%s %s id:%s zone:%s pool:%s devices:%s", n.Status.Conditions[0].Status, marks(n),
				n.Spec.ProviderID, n.Labels[corev1.LabelTopologyZone], n.Labels["pool"], n.Status.Allocatable.Name("example.com/fpga", "")))
		}
	}
	want := []string{
		"ready:False [example.com/uninitialized node.kubernetes.io/not-ready] id: zone: pool: devices:0",
		"ready:True [example.com/uninitialized] id: zone: pool: devices:0",
		"ready:True [example.com/uninitialized] id:sim://a-1 zone:east pool: devices:0",
		"ready:True [] id:sim://a-1 zone:east pool: devices:0",
		"ready:True [] id:sim://a-1 zone:east pool:a devices:1",
	}
	if got := slices.Compact(states); !slices.Equal(got, want) {
		t.Errorf("the node went through\n%s", strings.Join(got, "\n"))
	}
	if r.elapsed < 90*time.Second || r.elapsed > 111*time.Second {
		t.Errorf("a boot of 100s gave the pod its node after %s", r.elapsed)
	}
}

func TestAMachineThatIsBeingDeletedKeepsItsPlace(t *testing.T) {
	r := withoutController(t, "groups: [{name: a, size: 1, cpu: 4, memory: 16Gi, deletion: 10m}]")
	must(t, r.remove("a", []string{"a-1"}))
	must(t, r.resize("a", 0, 1))
	r.until(9 * time.Minute)
	if g := r.fleet().Groups[0]; g.Target != 1 || len(g.Instances) != 1 || g.Instances[0].Held == nil {
		t.Errorf("want a target of 1, and only the machine that is held, got %+v", g)
	}
	r.until(12 * time.Minute)
	if got := r.seen("node a-2 is ready", 10*time.Minute, scenario.Never); len(got) != 1 {
		t.Error("the new machine did not come once the old one had gone")
	}
}

func TestSomeDeletionsAreHeld(t *testing.T) {
	r := withoutController(t, "groups: [{name: a, size: 100, max: 100, cpu: 4, memory: 16Gi}]")
	must(t, r.remove("a", slices.Sorted(maps.Keys(r.machines))))
	r.until(time.Minute)
	if held := len(r.machines); held < 3 || held > 20 {
		t.Errorf("%d of 100 deletions are held, want about 10", held)
	}
	r.until(6 * time.Minute)
	if len(r.machines) > 0 {
		t.Errorf("%d deletions never end", len(r.machines))
	}
}
