package sim

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// trafficStep is how often replicas follow traffic, as a HorizontalPodAutoscaler would make them.
const trafficStep = 5 * time.Minute

// workload is a Workload as its controller runs it.
type workload struct {
	spec *scenario.Workload

	template corev1.PodTemplateSpec
	owners   []metav1.OwnerReference
	replicas int
	pods     []*pod // oldest first
	made     int
	spent    int   // pods that are not to be made again: a Job's that finished, and every bare one
	serial   int   // rises in the order of Simulation.workloads
	stale    bool  // it is in Simulation.stale
	pdbs     []int // the positions in Simulation.covered of those that select it

	deployment *deployment // in a replay, if it has one
	surging    int         // how many replicas a rollout adds to those of its Deployment
}

func (s *Simulation) addWorkload(spec *scenario.Workload) {
	w := &workload{spec: spec, template: spec.PodTemplate(), replicas: -1}
	if len(s.workloads) > 0 {
		w.serial = s.workloads[len(s.workloads)-1].serial + 1
	}
	s.workloads = append(s.workloads, w)
	if spec.Kind == scenario.DaemonSet {
		s.daemons = append(s.daemons, w)
	}
	if s.api.objects[cluster.Namespaces][w.spec.Namespace] == nil {
		s.api.put(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: w.spec.Namespace, Labels: map[string]string{corev1.LabelMetadataName: w.spec.Namespace},
		}})
	}
	if w.spec.PDB != nil {
		s.api.put(w.spec.NewPDB())
	}
	switch {
	case len(w.spec.Traffic) > 0:
		s.followTraffic(w, slices.Sorted(maps.Keys(w.spec.Traffic)), s.random("traffic "+w.spec.Name))
	case w.spec.Replicas != nil:
		s.scale(w, *w.spec.Replicas)
	default:
		s.scale(w, 1)
	}
}

// followTraffic sets the replicas now, and again at the next step or the next point, whichever comes first.
func (s *Simulation) followTraffic(w *workload, times []time.Duration, noise *rand.Rand) {
	at := s.elapsed
	if w.spec.Repeat > 0 {
		at %= w.spec.Repeat
	}
	next, _ := slices.BinarySearch(times, at+1)
	wait := trafficStep - s.elapsed%trafficStep
	level := float64(w.spec.Traffic[times[max(next-1, 0)]])
	if next < len(times) {
		wait = min(wait, times[next]-at)
		if next > 0 {
			from, to := times[next-1], times[next]
			level += (float64(w.spec.Traffic[to]) - level) * float64(at-from) / float64(to-from)
		}
	}
	if w.spec.Repeat > 0 {
		wait = min(wait, w.spec.Repeat-at)
	}
	s.scale(w, int(math.Round(level*(1+w.spec.Noise*(2*noise.Float64()-1)))))
	s.after(wait, func() { s.followTraffic(w, times, noise) })
}

// scale sets the replicas. For a Job or bare pods, those that have ended no longer count, so it starts a new batch.
func (s *Simulation) scale(w *workload, replicas int) {
	if w.spec.Kind == scenario.Job || w.spec.Kind == scenario.BarePod {
		w.spent = 0
		s.enqueue(w)
		if w.spec.Kind == scenario.BarePod {
			w.spent = len(w.live())
		}
		s.unsettle()
	}
	if replicas == w.replicas {
		return
	}
	w.replicas = replicas
	s.enqueue(w)
	s.touch(w)
	s.tell(Fact{Kind: WorkloadScaled, Workload: w.spec, Count: replicas})
	if w.spec.Replayed != nil {
		w.owners = w.template.OwnerReferences
	} else if controller, kind := w.controller(); controller != nil {
		s.api.put(controller)
		w.owners = []metav1.OwnerReference{*metav1.NewControllerRef(controller, kind)}
	}
}

func (w *workload) live() []*pod {
	return slices.DeleteFunc(slices.Clone(w.pods), func(p *pod) bool { return p.terminating() || p.released() })
}

// enqueue gives a workload's controller work.
func (s *Simulation) enqueue(w *workload) {
	if !w.stale {
		w.stale, s.stale = true, slices.Insert(s.stale, s.staleFrom(w.serial), w)
	}
}

// staleFrom returns the position in stale of the first workload with at least this serial.
func (s *Simulation) staleFrom(serial int) int {
	i, _ := slices.BinarySearchFunc(s.stale, serial, func(w *workload, serial int) int { return w.serial - serial })
	return i
}

// reconcileWorkloads is one pass over the stale workloads. One that turns stale behind it waits for the next.
func (s *Simulation) reconcileWorkloads() {
	for i := 0; i < len(s.stale); {
		w := s.stale[i]
		w.stale, s.stale = false, slices.Delete(s.stale, i, i+1)
		s.reconcile(w)
		i = s.staleFrom(w.serial + 1)
	}
}

func (s *Simulation) reconcile(w *workload) {
	switch live := w.live(); w.spec.Kind {
	case scenario.DaemonSet:
	case scenario.StatefulSet:
		s.reconcileSlots(w, w.ordinals(), func(name string) { s.create(w, name, name, nil) })
		s.rollStatefulSet(w)
	case scenario.BarePod:
		for ; w.spent < w.replicas; w.spent++ {
			s.create(w, w.nextName(), "", nil)
		}
		s.trim(live, w.replicas)
	case scenario.Deployment, scenario.Job:
		if w.rolling() {
			s.rollDeployment(w, live)
			return
		}
		for range w.replicas - w.spent - len(live) {
			s.create(w, w.nextName(), "", nil)
		}
		s.trim(live, max(0, w.replicas-w.spent))
	}
}

func (w *workload) nextName() string { return fmt.Sprintf("%s-%d", w.spec.Name, w.made+1) }

func (w *workload) ordinals() []string {
	names := make([]string, w.replicas)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", w.spec.Name, i)
	}
	return names
}

// reconcileSlots keeps one pod in each slot, and makes the next only once the last is gone.
func (s *Simulation) reconcileSlots(w *workload, slots []string, fill func(slot string)) {
	empty := map[string]bool{}
	for _, slot := range slots {
		empty[slot] = true
	}
	for _, p := range slices.Clone(w.pods) {
		// A taint keeps a DaemonSet's new pods off a node, and leaves the one that runs there.
		if !empty[p.slot] && (w.spec.Kind != scenario.DaemonSet || p.machine == nil) {
			s.terminate(p, nil)
		}
		delete(empty, p.slot)
	}
	for _, slot := range slots {
		if empty[slot] {
			fill(slot)
		}
	}
}

func (s *Simulation) reconcileDaemons() {
	for _, w := range s.daemons {
		if !w.stale && !s.newNodes {
			continue
		}
		snapshot := s.api.truth.Snapshot()
		d := snapshot.DaemonSets[slices.IndexFunc(snapshot.DaemonSets, func(d *cluster.DaemonSet) bool {
			return d.Owner.Name == w.spec.Name && d.Owner.Namespace == w.spec.Namespace
		})]
		var nodes []string
		for _, n := range snapshot.Nodes {
			if fit.RunsOn(d, n) {
				nodes = append(nodes, n.Name)
			}
		}
		s.reconcileSlots(w, nodes, func(node string) {
			s.create(w, w.spec.Name+"-"+node, node, func(spec *corev1.PodSpec) {
				spec.Tolerations, spec.Affinity = d.Class.Tolerations, pinnedTo(node, spec.Affinity)
			})
		})
	}
	s.newNodes = false
}

func (s *Simulation) create(w *workload, name, slot string, adjust func(*corev1.PodSpec)) {
	o := &corev1.Pod{
		ObjectMeta: w.template.ObjectMeta, Spec: w.template.Spec, Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
	o.Namespace = w.spec.Namespace
	o.Name = name
	o.OwnerReferences = w.owners
	if was := w.spec.Replayed; was != nil && w.made < len(was.Names) {
		o.Name = was.Names[w.made]
		o.CreationTimestamp = metav1.NewTime(was.Created[w.made])
		if w.made < len(was.Ran) {
			o.Status.StartTime = new(metav1.NewTime(s.now().Add(-was.Ran[w.made])))
		}
	}
	for s.pods[keyOf(o)] != nil { // another workload's name ends as this pod's does
		o.Name += "x"
	}
	if adjust != nil {
		adjust(&o.Spec)
	}
	if w.spec.Volume != nil {
		s.giveVolume(o, w.spec.Volume)
	}
	s.admit(&o.Spec)
	p := &pod{object: o, owner: w, slot: slot}
	s.pods[keyOf(o)] = p
	w.pods = append(w.pods, p)
	s.touch(w)
	s.api.put(o)
	s.tellPod(PodCreated, p)
	if w.spec.Counted() {
		s.result.Totals.Pods++
	}
	if w.spec.Replayed != nil && w.spec.Kind == scenario.DaemonSet && s.warm {
		s.bind(p, s.machines[slot]) // as it was, even if the node is overfull
	} else if w.made < len(w.spec.Nodes) && s.api.objects[cluster.Nodes][w.spec.Nodes[w.made]] != nil {
		s.bind(p, s.machines[w.spec.Nodes[w.made]])
	}
	w.made++
}

// pinnedTo is the affinity that the DaemonSet controller gives a pod.
func pinnedTo(node string, from *corev1.Affinity) *corev1.Affinity {
	a := *cmp.Or(from, &corev1.Affinity{})
	a.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
		}}},
	}}
	return &a
}

// controller returns the object that owns the workload's pods, or nil. A Deployment is just its ReplicaSet.
func (w *workload) controller() (scenario.APIObject, schema.GroupVersionKind) {
	meta := metav1.ObjectMeta{Namespace: w.spec.Namespace, Name: w.spec.Name}
	replicas := new(int32(w.replicas))
	switch w.spec.Kind {
	case scenario.Deployment:
		spec := appsv1.ReplicaSetSpec{Replicas: replicas, Selector: w.spec.Selector(), Template: w.template}
		return rollsOut(&appsv1.ReplicaSet{ObjectMeta: meta, Spec: spec}, w.spec.Name, cluster.Rollout{Surge: w.surge()}),
			appsv1.SchemeGroupVersion.WithKind("ReplicaSet")
	case scenario.StatefulSet:
		spec := appsv1.StatefulSetSpec{Replicas: replicas, Selector: w.spec.Selector(), Template: w.template}
		return &appsv1.StatefulSet{ObjectMeta: meta, Spec: spec}, appsv1.SchemeGroupVersion.WithKind("StatefulSet")
	case scenario.DaemonSet:
		spec := appsv1.DaemonSetSpec{Selector: w.spec.Selector(), Template: w.template}
		return &appsv1.DaemonSet{ObjectMeta: meta, Spec: spec}, appsv1.SchemeGroupVersion.WithKind("DaemonSet")
	case scenario.Job:
		spec := batchv1.JobSpec{Parallelism: replicas, Selector: w.spec.Selector(), Template: w.template}
		return &batchv1.Job{ObjectMeta: meta, Spec: spec}, batchv1.SchemeGroupVersion.WithKind("Job")
	default:
		return nil, schema.GroupVersionKind{}
	}
}
