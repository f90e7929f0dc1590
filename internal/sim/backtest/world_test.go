package backtest

import (
	"bytes"
	"fmt"
	"io"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	_ "github.com/bellows-autoscaler/bellows/internal/provider/all"
	"github.com/bellows-autoscaler/bellows/internal/recording"
)

// opened is a Wednesday afternoon, far from the simulator's own calendar.
var opened = time.Date(2026, time.March, 4, 15, 0, 0, 0, time.UTC)

// secret is in every pod's environment, command and annotations.
const secret = "hunter2"

// world shows a real Recorder a cluster with one group, whose nodes cost 1 an hour.
type world struct {
	tb       testing.TB
	file     bytes.Buffer
	snapshot *dump.Writer // nil once it is written
	store    *cluster.Store
	recorder *recording.Recorder
	group    cluster.Group
	now      time.Duration
	made     int
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func newWorld(tb testing.TB, cpu string, nodes int) *world {
	w := &world{tb: tb, store: cluster.NewStore("kube-system"), recorder: recording.NewRecorder()}
	must(tb, recording.WriteHead(&w.file))
	w.snapshot = dump.NewWriter(&w.file)
	w.group = cluster.Group{
		ID: "std", Max: 5000, Price: cluster.Price{Hourly: 1}, Template: cluster.NewNode(nodeOf("template", cpu)),
	}
	for i := range nodes {
		w.addNode(fmt.Sprint("n", i+1), cpu, 0)
	}
	return w
}

func nodeOf(name, cpu string) *corev1.Node {
	size := corev1.ResourceList{
		"cpu": resource.MustParse(cpu), "memory": resource.MustParse("64Gi"), "pods": resource.MustParse("110"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Spec:       corev1.NodeSpec{ProviderID: "test://" + name},
		Status: corev1.NodeStatus{
			Capacity: size, Allocatable: size,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

func (w *world) take(d cluster.Delta) {
	if w.snapshot != nil {
		w.snapshot.Add(d)
		w.store.Apply(d)
	}
	w.recorder.Take(d)
}

func (w *world) put(o runtime.Object) { w.take(cluster.Put{Object: o}) }

func (w *world) fleet() *cluster.Fleet { return &cluster.Fleet{Groups: []*cluster.Group{&w.group}} }

// addNode makes a node ready, whose machine was created so long ago.
func (w *world) addNode(name, cpu string, boot time.Duration) {
	w.put(nodeOf(name, cpu))
	w.group.Target++
	w.group.Instances = append(w.group.Instances, cluster.Instance{
		ID: name, ProviderID: "test://" + name, Created: opened.Add(w.now - boot + 1),
	})
	if w.snapshot == nil {
		w.take(cluster.FleetSeen{Fleet: w.fleet()})
	}
}

// at moves time on. The first call ends the snapshot.
func (w *world) at(to time.Duration) {
	if w.snapshot != nil {
		for _, kind := range append(recording.Kinds[:len(recording.Kinds):len(recording.Kinds)], cluster.Jobs) {
			w.take(cluster.Listed{Kind: kind})
		}
		w.take(cluster.FleetSeen{Fleet: w.fleet()})
		must(w.tb, w.snapshot.Close(&dump.Dump{Store: w.store, Fleet: w.fleet(), Time: opened}, "kube-system"))
		w.snapshot = nil
		w.recorder.Begin(recording.NewWriter(&w.file), opened)
	}
	for w.now < to {
		w.now = min(to, w.now.Truncate(5*time.Second)+5*time.Second)
		w.recorder.Advance(opened.Add(w.now))
		if w.now%(5*time.Second) == 0 {
			must(w.tb, w.recorder.Flush())
		}
	}
}

func (w *world) replicaSet(name string) {
	w.put(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: new(int32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}},
		},
	})
}

// deployed puts a ReplicaSet of the Deployment web, which has so many replicas and a surge of one.
func (w *world) deployed(name string, replicas int) {
	w.put(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: "web", Controller: new(true)}},
			Annotations: map[string]string{
				cluster.DesiredReplicasAnnotation: fmt.Sprint(replicas), cluster.MaxReplicasAnnotation: fmt.Sprint(replicas + 1),
			},
		},
		Spec: appsv1.ReplicaSetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}},
	})
}

// create makes a pod of a ReplicaSet or a Job. It runs on the node at once or, with none, is unschedulable.
func (w *world) create(kind, owner, cpu, node string) *corev1.Pod {
	w.made++
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: fmt.Sprint(owner, "-", w.made), UID: types.UID(fmt.Sprint(w.made)),
			Labels: map[string]string{"app": owner}, Annotations: map[string]string{"token": secret},
			CreationTimestamp: metav1.NewTime(opened.Add(w.now)),
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: map[string]string{"Job": "batch/v1", "ReplicaSet": "apps/v1"}[kind], Kind: kind, Name: owner,
				Controller: new(true),
			}},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Image: "registry.example/" + owner, Args: []string{secret},
			Env:       []corev1.EnvVar{{Name: "TOKEN", Value: secret}},
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}},
		}}},
		Status: corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
		}},
	}
	if node == "" {
		w.put(p.DeepCopy())
	} else {
		w.bind(p, node)
	}
	return p
}

func (w *world) bind(p *corev1.Pod, node string) {
	p.Spec.NodeName, p.Status.Phase = node, corev1.PodRunning
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	w.put(p.DeepCopy())
}

// finish is a pod's leaving the watch, as one that has succeeded does.
func (w *world) finish(p *corev1.Pod) {
	w.take(cluster.Gone{Kind: cluster.Pods, Key: "shop/" + p.Name})
}

// end deletes a pod, for a cause if it was disrupted.
func (w *world) end(p *corev1.Pod, cause string) {
	p.DeletionTimestamp = new(metav1.NewTime(opened.Add(w.now)))
	if cause != "" {
		p.Status.Conditions = append(p.Status.Conditions,
			corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: cause})
	}
	w.put(p.DeepCopy())
	w.finish(p)
}

func (w *world) close(at time.Duration) []byte {
	w.at(at)
	must(w.tb, w.recorder.Close())
	return w.file.Bytes()
}

// read does with a recording what bellows simulate does.
func read(file io.Reader) (*History, error) {
	r, err := recording.NewReader(file)
	if err != nil {
		return nil, err
	}
	var opening Opening
	d, err := dump.Options{Namespace: "kube-system", Tap: opening.Tap}.Read([]string{"-"}, r.Snapshot())
	if fault := r.SnapshotFault(); fault != nil {
		return nil, fault
	} else if err != nil {
		return nil, err
	}
	d.Store.Apply(cluster.FleetSeen{Fleet: d.Fleet})
	opening.Snapshot, opening.Time = d.Store.Snapshot(), d.Time
	return Read(r, opening)
}

func replay(tb testing.TB, file []byte) *Comparison {
	tb.Helper()
	h, err := read(bytes.NewReader(file))
	must(tb, err)
	settings, err := flags.Parse(nil)
	must(tb, err)
	trial := Trial{Scenario: h.Scenario("test", &settings.Control), Options: &settings.Control}
	c, err := Compare(tb.Context(), h, []Trial{trial}, 1, nil)
	must(tb, err)
	return c
}
