package fit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

const (
	zone = corev1.LabelTopologyZone
	host = corev1.LabelHostname
)

func firstNodes(count int) (all fit.Set) {
	for id := range fit.NodeID(count) {
		all.Add(id)
	}
	return all
}

func node(name string) *corev1.Node { return clustertest.Node(name, "4", "16Gi") }

func inZone(n *corev1.Node, name string) *corev1.Node {
	n.Labels[zone] = name
	return n
}

// web returns a small pod with the label app=web.
func web(name, node string) *corev1.Pod {
	return clustertest.Owned(clustertest.Pod("shop/"+name, node, "500m", "1Gi"), "ReplicaSet", "web")
}

func spreadBy(p *corev1.Pod, key string) *corev1.Pod {
	p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: p.Labels},
	}}
	return p
}

func apartBy(p *corev1.Pod, key string) *corev1.Pod {
	p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: p.Labels}}},
	}}
	return p
}

func start(objects ...runtime.Object) (*fit.Engine, *cluster.Snapshot) { return startAt(0, objects...) }

func startAt(v cluster.Version, objects ...runtime.Object) (*fit.Engine, *cluster.Snapshot) {
	store := clustertest.Store(nil, objects...)
	store.Apply(cluster.VersionSeen{Version: v})
	return fit.New(store.Snapshot(), fit.Config{}), store.Snapshot()
}

// expect checks the engine's detail on a pod and a node, where "" means that it fits.
func expect(t *testing.T, e *fit.Engine, p *cluster.Pod, id fit.NodeID, want string) {
	t.Helper()
	got := ""
	if why := e.Why(p, id); why != nil {
		got = why.Detail
	}
	if got != want || e.Fits(p, id) != (want == "") {
		t.Errorf("%s on %s:\n got %q\nwant %q", p.Key, e.Node(id).Name, got, want)
	}
}

func TestWhyNamesTheObjectsAndFigures(t *testing.T) {
	for want, change := range map[string]func(n *corev1.Node, running, p *corev1.Pod){
		"":                     func(*corev1.Node, *corev1.Pod, *corev1.Pod) {},
		"the node is cordoned": func(n *corev1.Node, _, _ *corev1.Pod) { n.Spec.Unschedulable = true },
		"does not tolerate the taint gpu=yes:NoSchedule": func(n *corev1.Node, _, _ *corev1.Pod) {
			n.Spec.Taints = []corev1.Taint{{Key: "gpu", Value: "yes", Effect: corev1.TaintEffectNoSchedule}}
		},
		"needs the label " + zone + "=b and the node has " + zone + "=a": func(_ *corev1.Node, _, p *corev1.Pod) {
			p.Spec.NodeSelector = map[string]string{zone: "b"}
		},
		"needs 6 cpu and 3500m is free; needs 20Gi memory and 15Gi is free": func(_ *corev1.Node, _, p *corev1.Pod) {
			p.Spec.Containers[0].Resources.Requests = clustertest.Resources("6", "20Gi")
		},
		"needs host port 80/TCP, which shop/old holds": func(_ *corev1.Node, running, p *corev1.Pod) {
			p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}}
			running.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80, HostIP: "10.0.0.1"}}
		},
		"its pod anti-affinity keeps it from shop/old on the node":               func(_ *corev1.Node, _, p *corev1.Pod) { apartBy(p, host) },
		"the pod anti-affinity of shop/old in " + zone + "=a keeps it away":      func(_ *corev1.Node, running, _ *corev1.Pod) { apartBy(running, zone) },
		"its topology spread constraint needs the label x, which the node lacks": func(_ *corev1.Node, _, p *corev1.Pod) { spreadBy(p, "x") },
	} {
		n := inZone(node("a"), "a")
		running := web("old", "a")
		p := web("new", "")
		change(n, running, p)
		e, s := start(n, running, p)
		expect(t, e, s.Pending[0], 0, want)
	}
}

func TestADrainingNodeIsStillASpreadDomain(t *testing.T) {
	var objects []runtime.Object
	for _, name := range []string{"a", "b", "c"} {
		objects = append(objects, node(name), spreadBy(web(name, name), host))
	}
	e, s := start(objects...)
	e.Close(0)
	p := e.Evict(s.Nodes[0].Pods[0], 0)
	expect(t, e, p, 1, "its topology spread constraint on "+host+" has maxSkew 1, but app in (web) would have 2 pods on the node and the emptiest domain has 0")
	e.Drop(0)
	expect(t, e, p, 1, "")
}

func TestAddedNodesAreHostsOfTheirOwn(t *testing.T) {
	e, s := start(apartBy(web("a", ""), host), apartBy(web("b", ""), host))
	template := cluster.NewNode(node("template"))
	template.Pods = []*cluster.Pod{{Class: cluster.NewPod(clustertest.Pod("kube-system/agent", "", "1", ""), 0).Class}}
	first, second := e.Add(template), e.Add(template)
	e.Place(s.Pending[0], first)
	if id, _ := e.First(s.Pending[1], firstNodes(100)); id != second {
		t.Errorf("the second pod goes to node %d", id)
	}
	if free := e.Free(first).CPU; free != 2500 {
		t.Errorf("%dm is free beside the template's pod and ours", free)
	}
}

func TestANominatedPodHoldsItsRoomUntilItIsPlaced(t *testing.T) {
	big := clustertest.Pod("shop/big", "", "3800m", "")
	big.Status.NominatedNodeName = "b"
	urgent := web("urgent", "")
	urgent.Spec.Priority = new(int32(1))
	e, s := start(node("a"), node("b"), big, web("small", ""), urgent)
	expect(t, e, s.Pending[0], 1, "")
	expect(t, e, s.Pending[2], 1, "needs 500m cpu and 200m is free")
	for seed := range uint64(10) {
		if id, _ := e.Best(s.Pending[1], firstNodes(2), seed); id != 1 {
			t.Fatal("the pod did not take the node that it is nominated to")
		}
	}
	e.Place(s.Pending[1], 0)
	expect(t, e, s.Pending[2], 1, "")
	e.Undo(0)
	expect(t, e, s.Pending[2], 1, "needs 500m cpu and 200m is free")
}

func TestAResizingPodFreesWhatItHoldsAndMovesAtItsNewSize(t *testing.T) {
	o := web("a", "a")
	held := clustertest.Resources("3", "1Gi")
	o.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", AllocatedResources: held, Resources: &corev1.ResourceRequirements{Requests: held}}}
	e, s := start(node("a"), node("b"), o)
	before := e.Free(0).CPU
	e.Place(e.Evict(s.Nodes[0].Pods[0], 0), 1)
	if got := []int64{before, e.Free(0).CPU, e.Free(1).CPU}; !slices.Equal(got, []int64{1000, 4000, 3500}) {
		t.Errorf("free CPU before, after and at the destination: %v", got)
	}
}

func TestBestSamplesEveryPartOfALargeCluster(t *testing.T) {
	var objects []runtime.Object
	for i := range 1000 {
		objects = append(objects, clustertest.Node(fmt.Sprintf("node-%03d", i), fmt.Sprint(4+i/990*60), "16Gi"))
	}
	e, s := start(append(objects, clustertest.Pod("shop/a", "", "3", ""))...)
	chosen := map[fit.NodeID]bool{}
	for seed := range uint64(100) {
		id, _ := e.Best(s.Pending[0], firstNodes(1000), seed)
		chosen[id] = true
		if id < 990 {
			t.Fatalf("seed %d chose node %d over the ten large ones", seed, id)
		}
	}
	if len(chosen) != 10 {
		t.Errorf("ties went to only %d of the ten", len(chosen))
	}
}

func TestDeclaredFeaturesAreCheckedFrom136(t *testing.T) {
	p, able := web("a", ""), node("b")
	p.Spec.HostNetwork, p.Spec.HostUsers = true, new(false)
	able.Status.DeclaredFeatures = []string{"UserNamespacesHostNetworkSupport"}
	e, s := startAt(36, node("a"), able, p)
	expect(t, e, s.Pending[0], 0, "needs the feature UserNamespacesHostNetworkSupport, which the node does not declare")
	expect(t, e, s.Pending[0], 1, "")
	if fit.Admits(s.Pending[0].Class, s.Nodes[0]) || !fit.Admits(s.Pending[0].Class, s.Nodes[1]) {
		t.Error("Admits disagrees")
	}
	e, s = startAt(35, node("a"), p)
	expect(t, e, s.Pending[0], 0, "")
}

func TestANamespaceSelectorThatOnlyExcludesCoversAllOnSomeVersions(t *testing.T) {
	shop := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{"open": "yes"}}}
	p := apartBy(web("new", ""), host)
	p.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].NamespaceSelector = &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "open", Operator: metav1.LabelSelectorOpDoesNotExist}},
	}
	for version, want := range map[cluster.Version]bool{29: true, 34: false, 35: true} {
		if e, s := startAt(version, shop, node("a"), web("old", "a"), p); e.Fits(s.Pending[0], 0) != want {
			t.Errorf("on 1.%d, fits is not %t", version, want)
		}
	}
}

func TestBalanceScoresTheChangeFrom136(t *testing.T) {
	// Node a goes from (50%, 0) to (50%, 25%): 75 to 87. Node b goes from (0, 0) to (0, 25%): 100 to 87.
	// By least allocation, with 100m and 200Mi assumed where nothing is asked, a scores 60 and b 86.
	objects := []runtime.Object{node("a"), node("b"), clustertest.Pod("shop/cpu", "a", "2", ""), clustertest.Pod("shop/memory", "", "", "4Gi")}
	for version, want := range map[cluster.Version]int64{35: 60 - 86, 36: 60 - 86 + 81 - 68} {
		e, s := startAt(version, objects...)
		if scores := e.Scores(s.Pending[0], firstNodes(2)); scores[0]-scores[1] != want {
			t.Errorf("on 1.%d the scores are %v, not %d apart", version, scores, want)
		}
	}
}

func TestDaemonSetsHeedTaintsAndSelectorsButNotCordons(t *testing.T) {
	set := clustertest.DaemonSet("kube-system/agent", "100", "")
	set.Spec.Template.Spec.NodeSelector = map[string]string{zone: "a"}
	cordoned := inZone(node("cordoned"), "a")
	tainted := inZone(node("tainted"), "a")
	cordoned.Spec.Unschedulable = true
	tainted.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	_, s := start(set, cordoned, tainted, inZone(node("elsewhere"), "b"))
	for _, n := range s.Nodes {
		if got := fit.RunsOn(s.DaemonSets[0], n); got != (n.Name == "cordoned") {
			t.Errorf("runs on %s: %t", n.Name, got)
		}
	}
}

func TestPodsThatCannotBeJudgedSayWhy(t *testing.T) {
	withDevices := web("a", "")
	withDevices.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("gpu")}}
	claim, pv := boundClaim("data")
	for _, c := range []struct {
		pod    *corev1.Pod
		kind   cluster.Kind
		access cluster.Access
		want   string
	}{
		{web("a", ""), cluster.VolumeClaims, cluster.Forbidden, ""},
		{using(web("a", ""), "data"), cluster.VolumeClaims, cluster.Absent, "persistentvolumeclaims, which the dump lacks"},
		{using(web("a", ""), "data"), cluster.Volumes, cluster.Forbidden, "persistentvolumes, which Bellows may not read"},
		{using(web("a", ""), "data"), cluster.CSINodes, cluster.Loading, "csinodes, which have not been listed yet"},
		{using(web("a", ""), "data"), cluster.CSINodes, cluster.Absent, ""},
		{using(web("a", ""), "data"), cluster.VolumeAttachments, cluster.Forbidden, ""},
		{using(web("a", ""), "data"), cluster.StorageClasses, cluster.Forbidden, ""},
		{withDevices, cluster.ResourceClaims, cluster.Unserved, "resourceclaims, which the server does not offer"},
	} {
		e, s := start(c.pod, claim, pv)
		s.Access[c.kind] = c.access
		if f := e.Unmodelled(s.Pending[0]); (f == nil) != (c.want == "") || f != nil && !strings.Contains(f.Message, c.want) {
			t.Errorf("with access %d to %s: got %v, want %q", c.access, c.kind, f, c.want)
		}
	}
}
