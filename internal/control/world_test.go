package control

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/grace"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

var epoch = time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)

// world drives a Controller by hand, in virtual time. It is the API and the provider too; fake_test.go has those.
type world struct {
	t    testing.TB
	opts Options
	c    *Controller
	now  time.Time
	wake time.Time

	nodes    map[string]*corev1.Node
	pods     map[string]*corev1.Pod
	others   []runtime.Object
	groups   []*cluster.Group
	revision int

	events []Event
	timers []timer
	// lagging keeps the watch's news from the Controller.
	lagging bool
	// hook runs before each call takes effect, and fails it with any error. after runs once it has taken effect.
	hook, after func(call string) error
	// slow delays the result of an effect by what it says of each of its calls.
	slow func(call string) time.Duration
	// shrinkTakes delays the result of an effect that makes no call.
	shrinkTakes time.Duration
	// marksOnly makes Remove mark the machine and lower the target, and leaves the rest to the test.
	marksOnly  bool
	podsLinger bool
	// anonymous makes the provider one that cannot tell whose a machine is.
	anonymous bool

	calls     []string
	at        map[string]time.Duration // when each call was first made
	evictions []*policyv1.Eviction
	records   []report.Record
	views     []*report.View
	decided   bool // there has been a View
	// longestStep and allSteps are by the stopwatch, for benchmarks. They leave out the first list.
	longestStep, allSteps time.Duration
	stopwatch             func() time.Duration
}

type timer struct {
	at time.Time
	do func()
}

// newWorld has the empty groups "cheap" and "dear", and the ReplicaSets and DaemonSet that pods belong to.
func newWorld(t testing.TB) *world {
	w := &world{
		t: t, now: epoch, nodes: map[string]*corev1.Node{}, pods: map[string]*corev1.Pod{}, at: map[string]time.Duration{},
		stopwatch: func() time.Duration { return time.Since(epoch) },
	}
	w.opts = Options{
		Namespace: "bellows", ScanInterval: 10 * time.Second, MaxRemovals: 10, MaxDrains: 10, Cordon: true,
		DelayAfterTaint: 5 * time.Second, EvictionTime: 2 * time.Minute, DeletionDelay: 2 * time.Minute,
		DetachTime: 2 * time.Minute, Grace: grace.Bands{{Cap: 10 * time.Minute}}, EvictDaemonsOccupied: true,
		Plan: plan.Options{
			ExpendableBelow: -10,
			Limits:          plan.Limits{Cores: plan.Range{Max: 1e6}, MemoryGiB: plan.Range{Max: 1e6}},
			Health: plan.Health{
				MaxUnreadyPercent: 45, OKUnreadyCount: 3, ProvisionTime: 15 * time.Minute, StartupTime: 15 * time.Minute,
				InitialBackoff: 5 * time.Minute, MaxBackoff: 30 * time.Minute, BackoffReset: 3 * time.Hour,
			},
			ScaleUp: plan.ScaleUpOptions{FromEmptyCluster: true, MaxNodesPerScaleUp: 1000, TemplateLifetime: 24 * time.Hour},
			ScaleDown: plan.ScaleDownOptions{
				Enabled: true, Threshold: 0.5, GPUThreshold: 0.5, DelayAfterAdd: time.Hour, DelayAfterFailure: time.Hour,
			},
		},
	}
	for i, id := range []string{"cheap", "dear"} {
		w.groups = append(w.groups, &cluster.Group{
			ID: id, Max: 50, Price: cluster.Price{Hourly: float64(i + 1)}, Template: cluster.NewNode(newNode(id, "4")),
		})
	}
	for _, name := range []string{"web", "db"} {
		w.put(&appsv1.ReplicaSet{ObjectMeta: meta(name), Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(3))}})
	}
	w.put(&appsv1.DaemonSet{ObjectMeta: meta("csi")})
	return w
}

// newFleet adds the unmanaged node "base", which has room for every pod, and the named nodes of the group "cheap".
func newFleet(t testing.TB, names ...string) *world {
	w := newWorld(t)
	w.putNode(newNode("base", "64"))
	g := w.groups[0]
	for _, name := range names {
		w.putNode(newNode(name, "4"))
		g.Instances = append(g.Instances, cluster.Instance{ID: name, ProviderID: "fake://" + name})
		g.Target++
	}
	return w
}

// newClosedFleet has web-1 on n1, under a budget. Its nodes have served a timer of ten minutes, and have just been closed.
func newClosedFleet(t testing.TB, softTaints int, names ...string) *world {
	w := newFleet(t, names...)
	w.opts.Plan.ScaleDown.UnneededTime = 10 * time.Minute
	w.opts.SoftTaints = softTaints
	w.opts.DelayAfterTaint = 30 * time.Second
	w.pod("web-1", "n1", "1")
	w.budget(1)
	w.run(10*time.Minute + 15*time.Second)
	w.wantRecords(len(names), "remove started")
	return w
}

func meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID("uid-" + name)}
}

func newNode(name, cpu string) *corev1.Node {
	size := corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse("16Gi"), "pods": resource.MustParse("110")}
	born := metav1.NewTime(epoch.Add(-time.Hour))
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID("uid-" + name), CreationTimestamp: born, Labels: map[string]string{corev1.LabelHostname: name},
		},
		Spec: corev1.NodeSpec{ProviderID: "fake://" + name},
		Status: corev1.NodeStatus{
			Capacity: size, Allocatable: size,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: born}},
		},
	}
}

// pod adds a pod of the workload that its name starts with. Without a node it is one that the scheduler has refused.
func (w *world) pod(name, node, cpu string, edits ...func(*corev1.Pod)) {
	owner, _, _ := strings.Cut(name, "-")
	p := &corev1.Pod{ObjectMeta: meta(name)}
	p.CreationTimestamp = metav1.NewTime(w.now)
	p.Labels = map[string]string{"app": owner}
	p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: owner, Controller: new(true)}}
	if owner == "csi" {
		p.OwnerReferences[0].Kind = "DaemonSet"
	}
	p.Spec = corev1.PodSpec{NodeName: node, TerminationGracePeriodSeconds: new(int64(30)), Containers: []corev1.Container{
		{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}}},
	}}
	p.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	if node == "" {
		p.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
		}}
	}
	for _, edit := range edits {
		edit(p)
	}
	w.pods[name] = p
	w.observe(cluster.Put{Object: p})
}

func (w *world) endPod(name string) {
	delete(w.pods, name)
	w.observe(cluster.Gone{Kind: cluster.Pods, Key: "shop/" + name})
}

// budget sets the status of the budget of the "web" pods.
func (w *world) budget(allowed int32) {
	w.budgetStatus(policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed, CurrentHealthy: 2 + allowed, DesiredHealthy: 2})
}

func (w *world) budgetStatus(status policyv1.PodDisruptionBudgetStatus) {
	w.put(&policyv1.PodDisruptionBudget{
		ObjectMeta: meta("web"),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}},
		Status:     status,
	})
}

func (w *world) pause() {
	w.put(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "bellows", Annotations: map[string]string{cluster.PauseAnnotation: "true"}}})
}

func (w *world) unpause() { w.put(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "bellows"}}) }

func (w *world) put(o runtime.Object) {
	w.others = append(w.others, o)
	w.observe(cluster.Put{Object: o})
}

func (w *world) putNode(n *corev1.Node) {
	w.revision++
	n.ResourceVersion = strconv.Itoa(w.revision)
	w.nodes[n.Name] = n
	w.observe(cluster.Put{Object: n})
}

func (w *world) editNode(name string, edit func(*corev1.Node)) {
	n := w.nodes[name].DeepCopy()
	edit(n)
	w.putNode(n)
}

func (w *world) observe(d cluster.Delta) {
	if !w.lagging {
		w.events = append(w.events, Observed{d})
	}
}

func (w *world) in(d time.Duration, do func()) {
	w.timers = append(w.timers, timer{w.now.Add(d), do})
	slices.SortStableFunc(w.timers, func(a, b timer) int { return a.at.Compare(b.at) })
}

// restart replaces the Controller with a new one, which lists everything.
func (w *world) restart() {
	w.c = New(&w.opts, nil)
	w.events = nil
	objects := slices.Clone(w.others)
	for _, name := range slices.Sorted(maps.Keys(w.nodes)) {
		objects = append(objects, w.nodes[name])
	}
	for _, name := range slices.Sorted(maps.Keys(w.pods)) {
		objects = append(objects, w.pods[name])
	}
	for _, o := range objects {
		w.observe(cluster.Put{Object: o})
	}
	for _, kind := range []cluster.Kind{
		cluster.Nodes, cluster.Pods, cluster.PDBs, cluster.ReplicaSets, cluster.DaemonSets, cluster.VolumeAttachments,
	} {
		w.observe(cluster.Listed{Kind: kind})
	}
}

// run lets time pass. It starts the Controller if there is none.
func (w *world) run(d time.Duration) {
	w.t.Helper()
	if w.c == nil {
		w.restart()
	}
	end := w.now.Add(d)
	for steps := 0; ; steps++ {
		if steps > 5000 {
			w.t.Fatalf("the loop spins at %s; the last calls were %q", w.now.Sub(epoch), w.calls[max(0, len(w.calls)-10):])
		}
		if len(w.events) == 0 {
			next := w.wake
			if len(w.timers) > 0 {
				next = state.NotAfter(next, w.timers[0].at)
			}
			if next.After(end) {
				w.now = end
				return
			}
			w.now = state.Later(w.now, next)
		}
		for len(w.timers) > 0 && !w.timers[0].at.After(w.now) {
			do := w.timers[0].do
			w.timers = w.timers[1:]
			do()
		}
		w.step()
	}
}

func (w *world) step() {
	c, events := w.c, w.events
	w.events = nil
	began := w.stopwatch()
	out := c.Step(w.now, events)
	if w.decided || out.View != nil {
		w.decided = true
		took := w.stopwatch() - began
		w.longestStep = max(w.longestStep, took)
		w.allSteps += took
	}
	w.wake = out.Wake
	w.records = append(w.records, out.Records...)
	if out.View != nil {
		w.views = append(w.views, out.View)
	}
	for _, e := range out.Effects {
		if w.c != c {
			return // a hook has restarted it
		}
		first := len(w.calls)
		event := e.Do(context.Background(), w, w)
		var delay time.Duration
		if len(w.calls) == first {
			delay = w.shrinkTakes
		}
		for _, call := range w.calls[first:] {
			if w.slow != nil {
				delay += w.slow(call)
			}
		}
		w.in(delay+time.Millisecond, func() {
			if w.c == c {
				w.events = append(w.events, event)
			}
		})
	}
}

// want checks the calls that start with any of the verbs, which are separated by spaces.
func (w *world) want(verbs string, want ...string) {
	w.t.Helper()
	if diff := cmp.Diff(want, w.called(verbs), cmpopts.EquateEmpty()); diff != "" {
		w.t.Fatalf("calls at %s (-want +got):\n%s\nrecords:\n%s", w.now.Sub(epoch), diff, w.journal())
	}
}

func (w *world) called(verbs string) []string {
	return slices.DeleteFunc(slices.Clone(w.calls), func(call string) bool {
		return !slices.Contains(strings.Fields(verbs), strings.Fields(call)[0])
	})
}

func (w *world) journal() string {
	var b strings.Builder
	for _, r := range w.records {
		fmt.Fprintf(&b, "%s %s %s %s: %s\n", r.Action, r.Outcome, r.Node, r.Reason, r.Message)
	}
	return b.String()
}

// wantRecords checks how many lines of the journal hold the text.
func (w *world) wantRecords(n int, text string) {
	w.t.Helper()
	if got := strings.Count(w.journal(), text); got != n {
		w.t.Fatalf("%d records hold %q, want %d:\n%s", got, text, n, w.journal())
	}
}

// wantOpen checks that a node is there, with no mark of a removal and no cordon.
func (w *world) wantOpen(name string) {
	w.t.Helper()
	if n := w.nodes[name]; n == nil || nodeState(n) != "open" {
		w.t.Fatalf("%s is not open after %q:\n%s", name, w.calls, w.journal())
	}
}

// on returns a hook that does something at the first times calls that start with the prefix.
func on(prefix string, times int, do func() error) func(string) error {
	return func(call string) error {
		if !strings.HasPrefix(call, prefix) || times == 0 {
			return nil
		}
		times--
		return do()
	}
}

func failing(prefix string, times int, err error) func(string) error {
	return on(prefix, times, func() error { return err })
}

func taking(prefix string, d time.Duration) func(string) time.Duration {
	return func(call string) time.Duration {
		if strings.HasPrefix(call, prefix) {
			return d
		}
		return 0
	}
}
