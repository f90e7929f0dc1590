package cluster_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
)

func put(o runtime.Object) cluster.Delta { return cluster.Put{Object: o} }

func with[T any](o *T, change func(*T)) *T {
	change(o)
	return o
}

func keys(pods []*cluster.Pod) (all []string) {
	for _, p := range pods {
		all = append(all, p.Key)
	}
	return all
}

func TestOnlyWhatTheModelReadsIsAChange(t *testing.T) {
	node := func() *corev1.Node { return clustertest.Node("a", "4", "8Gi") }
	pod := func(node string) *corev1.Pod { return clustertest.Pod("ns/p", node, "1", "1Gi") }
	fleet := func() cluster.Delta {
		return cluster.FleetSeen{Fleet: &cluster.Fleet{Groups: []*cluster.Group{clustertest.Group("g", 0, 3, "4", "8Gi", node())}}}
	}
	s := clustertest.Store(nil, node())
	for _, step := range []struct {
		name  string
		delta cluster.Delta
		want  cluster.Change
	}{
		{"a heartbeat", put(with(node(), func(n *corev1.Node) { n.Status.Conditions[0].LastHeartbeatTime.Time = clustertest.Now })), cluster.Unchanged},
		{"a cordon", put(with(node(), func(n *corev1.Node) { n.Spec.Unschedulable = true })), cluster.Changed},
		{"a new pod", put(with(pod(""), func(p *corev1.Pod) { p.Status.Conditions = nil })), cluster.Demand},
		{"its refusal", put(pod("")), cluster.Demand},
		{"another refusal", put(with(pod(""), func(p *corev1.Pod) { p.Status.Conditions[0].Message = "0/1 nodes" })), cluster.Unchanged},
		{"its binding", put(pod("a")), cluster.Served},
		{"a restart", put(with(pod("a"), func(p *corev1.Pod) {
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", RestartCount: 3, AllocatedResources: clustertest.Resources("1000m", "1024Mi")}}
		})), cluster.Quiet},
		{"an address and a probe", put(with(pod("a"), func(p *corev1.Pod) {
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", RestartCount: 3, ContainerID: "new"}}
			p.Status.PodIP, p.Status.Conditions[0].LastProbeTime.Time = "10.0.0.1", clustertest.Now
		})), cluster.Unchanged},
		{"its end", put(with(pod("a"), func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded })), cluster.Changed},
		{"its deletion", cluster.Gone{Kind: cluster.Pods, Key: "ns/p"}, cluster.Quiet},
		{"a ReplicaSet", put(clustertest.ReplicaSet("ns/r", 2)), cluster.Changed},
		{"its status", put(with(clustertest.ReplicaSet("ns/r", 2), func(r *appsv1.ReplicaSet) { r.Status.ReadyReplicas = 1 })), cluster.Unchanged},
		{"another's ConfigMap", put(&corev1.ConfigMap{ObjectMeta: clustertest.Meta("ns/" + cluster.PriorityConfigMap)}), cluster.Unchanged},
		{"groups", fleet(), cluster.Changed},
		{"the same groups", fleet(), cluster.Unchanged},
	} {
		before := s.Snapshot()
		check(t, step.name, s.Apply(step.delta), step.want)
		check(t, step.name+" keeps the Snapshot", s.Snapshot() == before, step.want == cluster.Unchanged)
	}
}

func TestSnapshotsShareWhatHasNotChanged(t *testing.T) {
	s := clustertest.Store(nil, clustertest.Node("a", "4", "8Gi"), clustertest.Node("b", "4", "8Gi"), clustertest.Pod("ns/p", "a", "1", ""))
	old := s.Snapshot()
	s.Apply(put(clustertest.Pod("ns/q", "b", "1", "")))
	now := s.Snapshot()
	check(t, "the untouched node is shared", old.Node("a") == now.Node("a"), true)
	check(t, "the class is shared", now.Node("a").Pods[0].Class == now.Node("b").Pods[0].Class, true)
	check(t, "requested", []int64{old.Node("b").Requested.CPU, now.Node("b").Requested.CPU}, []int64{0, 1000})
}

func TestPendingPodsAreInTheSchedulersOrder(t *testing.T) {
	pod := func(name string, change func(*corev1.Pod)) *corev1.Pod {
		return with(clustertest.Pod("ns/"+name, "", "1", ""), change)
	}
	s := clustertest.Snapshot(nil,
		pod("young", func(p *corev1.Pod) { p.CreationTimestamp.Time = clustertest.Now }),
		pod("z", func(*corev1.Pod) {}), pod("b", func(*corev1.Pod) {}),
		pod("vip", func(p *corev1.Pod) { p.Spec.Priority, p.CreationTimestamp.Time = ptr.To[int32](5), clustertest.Now }),
		pod("deleted", func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{Time: clustertest.Now} }),
		clustertest.Pod("ns/orphan", "missing", "1", ""))
	check(t, "pending", keys(s.Pending), []string{"ns/vip", "ns/b", "ns/z", "ns/young"})
	check(t, "orphans", s.Orphans, 1)
}

func TestOurOwnWritesOutlastALaggingWatch(t *testing.T) {
	node := func(version string, cordoned bool) cluster.Delta {
		return put(with(clustertest.Node("a", "4", "8Gi"), func(n *corev1.Node) { n.ResourceVersion, n.Spec.Unschedulable = version, cordoned }))
	}
	pod := clustertest.Pod("ns/p", "a", "1", "")
	s := clustertest.Store(nil, pod)
	s.Apply(node("10", true))
	check(t, "an older node", s.Apply(node("9", false)), cluster.Unchanged)

	check(t, "the eviction of a namesake", s.Apply(cluster.Evicted{Key: "ns/p", UID: "other", Deadline: clustertest.Now}), cluster.Unchanged)
	s.Apply(cluster.Evicted{Key: "ns/p", UID: pod.UID, Deadline: clustertest.Now})
	s.Apply(put(pod))
	check(t, "deadline", s.Snapshot().Node("a").Pods[0].Deadline, clustertest.Now)
	s.Apply(put(with(pod, func(p *corev1.Pod) { p.UID = "successor" })))
	check(t, "the successor is terminating", s.Snapshot().Node("a").Pods[0].Terminating(), false)

	s.Apply(cluster.Gone{Kind: cluster.Nodes, Key: "a"})
	check(t, "a reply that comes after the deletion", s.Apply(node("10", true)), cluster.Unchanged)
}

func TestNodeReadiness(t *testing.T) {
	for text, want := range map[string]string{
		`{spec: {unschedulable: true}, status: {conditions: [{type: Ready, status: "True"}, {type: MemoryPressure, status: "True"}]}}`: "",
		`{}`: "",
		`{status: {conditions: [{type: DiskPressure, status: "True"}, {type: Ready, status: Unknown}]}}`:      "its Ready condition is Unknown",
		`{status: {conditions: [{type: NetworkUnavailable, status: "True"}, {type: Ready, status: "True"}]}}`: "it reports NetworkUnavailable",
		`{spec: {taints: [{key: node.kubernetes.io/not-ready}]}}`:                                             "it has the taint node.kubernetes.io/not-ready",
	} {
		check(t, text, cluster.NewNode(parse[corev1.Node](t, text)).Unready, want)
	}
}

func TestNodeAnnotations(t *testing.T) {
	n := cluster.NewNode(parse[corev1.Node](t, `{metadata: {labels: {cluster-api/accelerator: a100}, annotations: {
	  cluster.x-k8s.io/machine: m, cluster.x-k8s.io/cluster-namespace: ns, bellows.io/disposable-storage: "true",
	  cluster-autoscaler.kubernetes.io/scale-down-disabled: "true", delay-deletion.cluster-autoscaler.kubernetes.io/logs: ""}},
	  status: {capacity: {cpu: 2}, addresses: [{type: Hostname, address: h}, {type: InternalIP, address: 10.0.0.1}]}}`))
	check(t, "texts", append(n.Addresses, n.Machine, n.GPUType), []string{"10.0.0.1", "ns/m", "a100"})
	check(t, "flags", n.ScaleDownDisabled && n.DeletionDelayed && n.DisposableStorage, true)
	check(t, "allocatable", n.Allocatable.CPU, 2000)
}

func attachment(name, node, volume string) *storagev1.VolumeAttachment {
	return &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: storagev1.VolumeAttachmentSpec{
		Attacher: "csi", NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume},
	}}
}

func volume(name, handle string) *corev1.PersistentVolume {
	v := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}}
	v.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "csi", VolumeHandle: handle}
	return v
}

func TestAttachments(t *testing.T) {
	s := cluster.NewStore("")
	attached := func(deltas ...cluster.Delta) []cluster.Attachment {
		for _, d := range deltas {
			s.Apply(d)
		}
		return s.Snapshot().Node("a").Attached
	}
	node := clustertest.Node("a", "4", "8Gi")
	node.Status.VolumesAttached = []corev1.AttachedVolume{{Name: "kubernetes.io/csi/csi^from-status"}}
	check(t, "forbidden", attached(put(node), cluster.Unreadable{Kind: cluster.VolumeAttachments, Access: cluster.Forbidden}),
		[]cluster.Attachment{{Driver: "csi", Handle: "from-status"}})
	check(t, "listed", attached(cluster.Listed{Kind: cluster.VolumeAttachments}), nil)
	check(t, "before its volume", attached(put(attachment("x", "a", "pv"))), []cluster.Attachment{{Volume: "pv", Driver: "csi"}})
	check(t, "with its volume", attached(put(volume("pv", "h"))), []cluster.Attachment{{Volume: "pv", Driver: "csi", Handle: "h"}})
}

func TestDaemonSets(t *testing.T) {
	set := clustertest.DaemonSet("ns/agent", "100m", "")
	set.Annotations = map[string]string{appsv1.DeprecatedTemplateGeneration: "2"}
	set.Spec.Template.Spec.HostNetwork = true
	pod := func(node, generation, cpu string) *corev1.Pod {
		return with(clustertest.DaemonPod(set, node), func(p *corev1.Pod) {
			p.Labels["pod-template-generation"], p.Spec.Containers[0].Resources.Requests = generation, clustertest.Resources(cpu, "1Mi")
		})
	}
	s := clustertest.Store(nil, set, clustertest.Node("a", "4", "8Gi"), clustertest.Node("b", "4", "8Gi"))
	requests := func(o runtime.Object) cluster.Resources {
		s.Apply(put(o))
		return s.Snapshot().DaemonSets[0].Class.Requests
	}
	check(t, "from the template", requests(set), cluster.Resources{CPU: 100, Pods: 1})
	check(t, "with an outdated pod", requests(pod("a", "1", "50m")), cluster.Resources{CPU: 100, Memory: mi, Pods: 1})
	check(t, "with a current pod", requests(pod("b", "2", "20m")), cluster.Resources{CPU: 20, Memory: mi, Pods: 1})

	var tolerated []string
	for _, toleration := range s.Snapshot().DaemonSets[0].Class.Tolerations {
		tolerated = append(tolerated, strings.TrimPrefix(toleration.Key, "node.kubernetes.io/")+":"+string(toleration.Effect))
	}
	check(t, "tolerations", tolerated, []string{
		"not-ready:NoExecute", "unreachable:NoExecute", "disk-pressure:NoSchedule", "memory-pressure:NoSchedule",
		"pid-pressure:NoSchedule", "unschedulable:NoSchedule", "network-unavailable:NoSchedule",
	})

	s.Apply(put(pod("a", "2", "20m")))
	s.Apply(put(with(pod("c", "2", "20m"), func(p *corev1.Pod) { p.Spec.NodeName = "" })))
	now := s.Snapshot()
	check(t, "bound pods share a class", now.Node("a").Pods[0].Class == now.Node("b").Pods[0].Class, true)
	check(t, "a pending pod stays pinned", now.Pending[0].Affinity != nil, true)
}

func TestPDBs(t *testing.T) {
	for text, want := range map[string]string{
		`{spec: {selector: {}}, status: {disruptionsAllowed: 2}}`:                                                   "true 2",
		`{status: {disruptionsAllowed: 2}}`:                                                                         "false 2",
		`{metadata: {generation: 3}, spec: {selector: {}}, status: {observedGeneration: 2, disruptionsAllowed: 2}}`: "true 0",
	} {
		b := clustertest.Snapshot(nil, parse[policyv1.PodDisruptionBudget](t, text)).PDBs["default"][0]
		check(t, text, fmt.Sprint(b.Selector.Matches(labels.Set{"app": "x"}), b.Allowed), want)
	}
}

func TestPauseAndPriorities(t *testing.T) {
	for value, want := range map[string]cluster.Pause{
		"true": {Set: true}, "2h": {Set: true, Unreadable: "2h"}, "Yes": {Set: true}, "": {Set: true}, "false": {},
		"2026-03-02T13:00:00+01:00": {Set: true, Until: clustertest.Now},
	} {
		namespace := func(name string) runtime.Object {
			return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{cluster.PauseAnnotation: value}}}
		}
		check(t, value, clustertest.Snapshot(nil, namespace("kube-system")).Pause, want)
		check(t, value+" elsewhere", clustertest.Snapshot(nil, namespace("shop")).Pause.Active(clustertest.Now.Add(-time.Hour)), false)
	}
	priorities := &corev1.ConfigMap{ObjectMeta: clustertest.Meta("kube-system/" + cluster.PriorityConfigMap), Data: map[string]string{"priorities": "1: [a]"}}
	check(t, "priorities", clustertest.Snapshot(nil, priorities).Priorities, "1: [a]")
}

func TestDriversSettingsAreNotKept(t *testing.T) {
	const meta = `metadata: {name: x, annotations: {kubectl.kubernetes.io/last-applied-configuration: SECRET, volume.kubernetes.io/selected-node: KEPT}}`
	const config = `config: [{opaque: {driver: d, parameters: {key: SECRET}}}]`
	s := clustertest.Snapshot(nil,
		parse[corev1.PersistentVolumeClaim](t, `{`+meta+`}`),
		parse[corev1.PersistentVolume](t, `{`+meta+`, spec: {mountOptions: [SECRET], csi: {volumeAttributes: {key: SECRET}}}}`),
		parse[storagev1.StorageClass](t, `{`+meta+`, parameters: {key: SECRET}}`),
		parse[resourcev1.DeviceClass](t, `{`+meta+`, spec: {`+config+`}}`),
		parse[resourcev1.ResourceClaim](t, `{`+meta+`, spec: {devices: {`+config+`}}, status: {allocation: {devices: {`+config+`}}}}`))
	held := render(t, s)
	check(t, "secrets", strings.Count(held, "SECRET"), 0)
	check(t, "annotations", strings.Count(held, "KEPT"), 5)
}

func TestGroupsOutlastAFaultOfTheProvider(t *testing.T) {
	node := clustertest.Node("a", "4", "8Gi")
	s := clustertest.Store([]*cluster.Group{clustertest.Group("g", 0, 3, "4", "8Gi", node)}, node)
	s.Apply(cluster.FleetSeen{Fault: &cluster.Finding{Message: "down"}})
	check(t, "fault", s.Snapshot().FleetFault.Message, "down")
	check(t, "group", s.Snapshot().Member("a").Group.ID, "g")
}

// Machines are compared field by field, so a new field must fail this test until it is compared too.
func TestAChangeToAnyFieldOfAFleetIsAChange(t *testing.T) {
	parts := map[string]func(*cluster.Fleet) any{
		"Fleet":    func(f *cluster.Fleet) any { return f },
		"Group":    func(f *cluster.Fleet) any { return f.Groups[0] },
		"Instance": func(f *cluster.Fleet) any { return &f.Groups[0].Instances[0] },
	}
	for name, part := range parts {
		for field := range reflect.TypeOf(part(fleetOf(cluster.Instance{}))).Elem().Fields() {
			s, changed := cluster.NewStore(""), fleetOf(cluster.Instance{})
			alter(reflect.ValueOf(part(changed)).Elem().FieldByIndex(field.Index))
			s.Apply(cluster.FleetSeen{Fleet: fleetOf(cluster.Instance{})})
			seen := cluster.FleetSeen{Fleet: changed}
			if first, again := s.Apply(seen), s.Apply(seen); first != cluster.Changed || again != cluster.Unchanged {
				t.Errorf("another %s.%s gave %v, and then %v", name, field.Name, first, again)
			}
		}
	}
}

// alter gives a value another one.
func alter(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(1, 0)))
	case kind == reflect.Struct:
		alter(v.Field(0))
	case !v.IsZero():
		v.SetZero()
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString("x")
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}
