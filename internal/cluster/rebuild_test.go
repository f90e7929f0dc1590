package cluster_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
)

// TestMain seeds the property tests; -rapid.seed on the command line still wins.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// render writes out all that a Snapshot reaches, with empty and nil alike.
func render(t rapid.TB, s *cluster.Snapshot) string {
	rest := struct {
		*cluster.Snapshot
		Workloads string
		Pending   []*cluster.Pod `json:",omitempty"`
		Access    string
		Rows      []any
		// These hide the fields of the same name.
		PDBs, Services, Namespaces, Storage, Devices, Templates, ResourceQuotas struct{}
	}{Snapshot: s, Workloads: fmt.Sprint(maps.Collect(s.Workloads.All())), Pending: s.Pending, Access: fmt.Sprint(s.Access)}
	templates := map[string]cluster.Template{}
	for key, template := range s.Templates {
		templates[fmt.Sprint(key)] = template
	}
	var members []cluster.Member
	for _, n := range s.Nodes {
		members = append(members, s.Member(n.Name))
	}
	rest.Rows = []any{
		members,
		templates, rows(s.ResourceQuotas),
		rows(s.PDBs), rows(s.Services), rows(s.Namespaces), rows(s.Storage.Claims), rows(s.Storage.Volumes), rows(s.Storage.Classes),
		rows(s.Storage.Drivers), rows(s.Storage.Capacities), rows(s.Devices.Claims), rows(s.Devices.Classes), rows(s.Devices.Slices),
	}
	out, err := json.Marshal(rest)
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func rows[V any](m map[string]V) map[string]V {
	if len(m) == 0 {
		return nil
	}
	return m
}

type objectKey struct {
	kind cluster.Kind
	key  string
}

func pick[T any](t *rapid.T, values ...T) T { return rapid.SampledFrom(values).Draw(t, "") }

// drawObject draws from so few names that objects often meet.
func drawObject(t *rapid.T, kind cluster.Kind, resizing *corev1.Pod) (string, runtime.Object) {
	name, node, cpu := pick(t, "a", "b", "c"), pick(t, "a", "b", "c", ""), pick(t, "1", "2")
	key := "ns/" + name
	meta, global := clustertest.Meta(key), clustertest.Meta(name)
	meta.Annotations, global.Annotations = map[string]string{"bellows.io/x": cpu}, map[string]string{cluster.PauseAnnotation: pick(t, "true", "false")}
	switch kind {
	case cluster.Nodes:
		n := identity{name: name, id: "test:///" + node, role: pick(t, "worker", "master")}.node()
		n.Status.VolumesAttached = pick(t, nil, []corev1.AttachedVolume{{Name: "kubernetes.io/csi/csi^h"}})
		return name, n
	case cluster.Pods:
		key += pick(t, "", "-2")
		p := clustertest.Owned(clustertest.Pod(key, node, cpu, ""), pick(t, "DaemonSet", "ReplicaSet"), pick(t, "a", "b"))
		p.Spec.Containers[0].Resources.Limits = pick(t, nil, corev1.ResourceList{"a.io/b": clustertest.Resources(cpu, "")["cpu"]})
		p.Spec.Priority, p.Status.Phase = new(pick[int32](t, 0, 1)), pick(t, corev1.PodRunning, corev1.PodPending, corev1.PodFailed)
		if pick(t, false, false, true) {
			p.Spec.Containers, p.Status = resizing.DeepCopy().Spec.Containers, resizing.DeepCopy().Status
		}
		return key, p
	case cluster.Namespaces:
		return name, &corev1.Namespace{ObjectMeta: global}
	case cluster.Services:
		return key, &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: pick(t, nil, map[string]string{"app": cpu})}}
	case cluster.ConfigMaps:
		key = name + "/" + cluster.PriorityConfigMap
		return key, &corev1.ConfigMap{ObjectMeta: clustertest.Meta(key), Data: map[string]string{"priorities": cpu}}
	case cluster.ReplicaSets:
		return key, clustertest.ReplicaSet(key, pick[int32](t, 1, 2))
	case cluster.StatefulSets:
		set := &appsv1.StatefulSet{ObjectMeta: meta, Status: appsv1.StatefulSetStatus{Replicas: pick[int32](t, 0, 1)}}
		set.Spec.Template.Spec = clustertest.Pod(key, "", cpu, "").Spec
		return key, set
	case cluster.PodTemplates:
		return key, &corev1.PodTemplate{ObjectMeta: meta, Template: corev1.PodTemplateSpec{Spec: clustertest.Pod(key, "", cpu, "").Spec}}
	case cluster.ResourceQuotas:
		return key, &corev1.ResourceQuota{ObjectMeta: meta, Spec: corev1.ResourceQuotaSpec{Hard: clustertest.Resources(cpu, "")}}
	case custom.CapacityBuffers:
		return key, &custom.CapacityBuffer{ObjectMeta: meta, Spec: custom.BufferSpec{Strategy: cpu}}
	case cluster.DaemonSets:
		return key, clustertest.DaemonSet(key, cpu, "")
	case cluster.PDBs:
		return key, clustertest.PDB(key, pick[int32](t, 0, 1))
	case cluster.Volumes:
		return name, volume(name, cpu)
	case cluster.VolumeClaims:
		return key, &corev1.PersistentVolumeClaim{ObjectMeta: meta}
	case cluster.CSINodes:
		return name, &storagev1.CSINode{ObjectMeta: global, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: cpu}}}}
	case cluster.VolumeAttachments:
		return name, attachment(name, node, pick(t, "a", "b"))
	default:
		return name, &resourcev1.ResourceSlice{ObjectMeta: global, Spec: resourcev1.ResourceSliceSpec{Driver: cpu, NodeName: &node}}
	}
}

var drawnKinds = []cluster.Kind{
	cluster.Pods, cluster.Nodes, cluster.Pods, cluster.VolumeAttachments, cluster.Volumes, cluster.ResourceSlices, cluster.CSINodes,
	cluster.DaemonSets, cluster.Namespaces, cluster.Services, cluster.ConfigMaps, cluster.ReplicaSets, cluster.StatefulSets,
	cluster.PDBs, cluster.VolumeClaims, cluster.PodTemplates, cluster.ResourceQuotas, custom.CapacityBuffers,
}

// history is the naive twin of a Store: the last word on each object.
type history map[objectKey]cluster.Delta

func (h history) draw(t *rapid.T, resizing *corev1.Pod) cluster.Delta {
	kind := pick(t, drawnKinds...)
	key, object := drawObject(t, kind, resizing)
	record := func(key objectKey, d cluster.Delta) cluster.Delta {
		h[key] = d
		return d
	}
	switch pick(t, "put", "put", "put", "put", "gone", "put", "list", "access", "fleet", "version") {
	case "gone":
		delete(h, objectKey{kind, key})
		return cluster.Gone{Kind: kind, Key: key}
	case "list":
		maps.DeleteFunc(h, func(k objectKey, _ cluster.Delta) bool { return k.kind == kind && k.key != key })
		record(objectKey{"access", string(kind)}, cluster.Listed{Kind: kind})
		return cluster.Listed{Kind: kind, Keys: sets.New(key)}
	case "access":
		return record(objectKey{"access", string(kind)}, cluster.Unreadable{Kind: kind, Access: cluster.Forbidden})
	case "fleet":
		node := func() *corev1.Node { return clustertest.Node(pick(t, "a", "b", "c"), "1", "") }
		return record(objectKey{kind: "fleet"}, cluster.FleetSeen{Fleet: &cluster.Fleet{Groups: []*cluster.Group{
			clustertest.Group("g2", 0, 3, "1", "", node()), clustertest.Group("g1", 0, 3, "1", "", node()),
		}}})
	case "version":
		return record(objectKey{kind: "version"}, cluster.VersionSeen{Version: pick[cluster.Version](t, 36, 37)})
	}
	record(objectKey{kind, key}, put(object.DeepCopyObject()))
	return put(object)
}

func (h history) rebuild(t *rapid.T) *cluster.Store {
	order := slices.SortedFunc(maps.Keys(h), func(a, b objectKey) int {
		return slices.Compare([]string{string(a.kind), a.key}, []string{string(b.kind), b.key})
	})
	s := cluster.NewStore("a")
	for _, key := range rapid.Permutation(order).Draw(t, "order") {
		s.Apply(h[key])
	}
	return s
}

func TestDeltasEqualARebuildAndOldSnapshotsNeverChange(t *testing.T) {
	resizing := parse[corev1.Pod](t, swapping)
	rapid.Check(t, func(t *rapid.T) {
		s, h := cluster.NewStore("a"), history{}
		taken := map[*cluster.Snapshot]string{}
		for range rapid.IntRange(5, 15).Draw(t, "snapshots") {
			for range rapid.IntRange(1, 12).Draw(t, "deltas") {
				d := h.draw(t, resizing)
				s.Apply(d)
				if p, ok := d.(cluster.Put); ok {
					scribble(p.Object.(metav1.Object))
				}
			}
			rebuilt := h.rebuild(t)
			got, want := render(t, s.Snapshot()), render(t, rebuilt.Snapshot())
			if got != want || s.Held() != rebuilt.Held() {
				t.Fatalf("after deltas, with %d entries:\n%s\nrebuilt, with %d:\n%s", s.Held(), got, rebuilt.Held(), want)
			}
			for _, name := range []string{"a", "b", "c"} {
				if n, m := s.Member(name); n != s.Snapshot().Node(name) || m != s.Snapshot().Member(name) {
					t.Fatalf("the Store has %v and %v for %s, unlike its Snapshot", n, m, name)
				}
			}
			taken[s.Snapshot()] = got
		}
		for snapshot, was := range taken {
			if now := render(t, snapshot); now != was {
				t.Fatalf("a Snapshot changed from\n%s\nto\n%s", was, now)
			}
		}
	})
}

// scribble changes an object in place, as its owner may once the Store has seen it.
func scribble(o metav1.Object) {
	clear(o.GetLabels())
	clear(o.GetAnnotations())
}

func TestMembershipChangesWithEveryNodeAndMember(t *testing.T) {
	resizing := parse[corev1.Pod](t, swapping)
	rapid.Check(t, func(t *rapid.T) {
		s, h := cluster.NewStore("a"), history{}
		seen := map[int]string{}
		apply := func(d cluster.Delta) {
			s.Apply(d)
			now := renderMembers(s.Snapshot())
			if was, known := seen[s.Membership()]; known && was != now || s.Membership() <= 0 {
				t.Fatalf("Membership %d stands for both\n%s\nand\n%s", s.Membership(), was, now)
			}
			seen[s.Membership()] = now
		}
		for range 60 {
			d := h.draw(t, resizing)
			apply(d)
			if p, ok := d.(cluster.Put); ok && pick(t, false, true) { // the same again under another UID
				p.Object.(metav1.Object).SetUID("other")
				apply(p)
			}
		}
	})
}

func renderMembers(s *cluster.Snapshot) string {
	var all []any
	for _, n := range s.Nodes {
		m := s.Member(n.Name)
		all = append(all, n.Name, n.UID, m.Group, m.Instance, m.Why)
	}
	return fmt.Sprintln(all...)
}
