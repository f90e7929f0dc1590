package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// replay turns a Snapshot into a Scenario, with its time moved to the scenario's start.
type replay struct {
	*scenario.Scenario
	snap    *cluster.Snapshot
	now     time.Time
	options *plan.Options
	jobs    map[string]time.Duration
}

// Replay returns a scenario that starts as a real cluster was at some moment, on that cluster's calendar. Demand stays
// as it is, unless a Driver changes it. Jobs has the whole running time of each pod that finishes, by key.
func Replay(
	name string, snap *cluster.Snapshot, now time.Time, options *control.Options, jobs map[string]time.Duration,
) *scenario.Scenario {
	r := replay{&scenario.Scenario{Name: name, Version: scenario.Version, Replayed: true}, snap, now, &options.Plan, jobs}
	r.SetDefaults()
	r.Description = "The cluster as of " + now.UTC().Format("2006-01-02 15:04 UTC") + ", with demand held as it was."
	if offset := now.Sub(Epoch); Epoch.Add(offset).Equal(now) { // a dump may have no time, or one that is centuries off
		r.Offset = offset
	}
	r.addGroups()
	r.addObjects(options.Namespace)
	r.addPods()
	return r.Scenario
}

func (r replay) shift(t time.Time) time.Time {
	if t.IsZero() {
		return Epoch.Add(r.Offset - openingAge)
	}
	return Epoch.Add(r.Offset + min(0, t.Sub(r.now)))
}

func (r replay) addGroups() {
	newGroup := func(name string, provided *cluster.Group) scenario.Group {
		g := scenario.Group{Name: name, Size: new(0), Replayed: &scenario.ReplayedGroup{Provided: provided}}
		g.SetDefaults()
		g.Managed = provided != nil
		return g
	}
	index := map[string]int{}
	in := state.Input{Snapshot: r.snap, Memory: new(state.Memory), Options: r.options, Now: r.now, Eventually: true}
	verdicts := planner.Default().ScaleUp(in).Groups
	for _, v := range verdicts {
		g := newGroup(v.Group.ID, v.Group)
		g.Min = v.Group.Min
		g.Max = v.Group.Max
		g.Price = v.Price.Hourly
		g.Billing = v.Group.BillingPeriod
		if v.Template != nil {
			takeShape(&g, v.Template)
		}
		index[g.Name] = len(r.Groups)
		r.Groups = append(r.Groups, g)
	}
	others := newGroup("(no group)", nil)
	for _, n := range r.snap.Nodes {
		g := &others
		if of := r.snap.Member(n.Name).Group; of != nil {
			g = &r.Groups[index[of.ID]]
		} else {
			g.Replayed.Strays = append(g.Replayed.Strays, cluster.Stray{
				Instance: cluster.Instance{ID: n.Name, ProviderID: idPrefix + n.Name}, Why: r.snap.Member(n.Name).Why,
			})
		}
		g.Replayed.Nodes = append(g.Replayed.Nodes, r.node(n))
		g.Replayed.Prices = append(g.Replayed.Prices, plan.PriceOf(cluster.Price{Hourly: g.Price}, n).Hourly)
	}
	others.Max, others.Replayed.Warnings = len(others.Replayed.Nodes), r.snap.FleetWarnings
	if others.Max > 0 {
		r.Groups = append(r.Groups, others)
	}
}

func takeShape(g *scenario.Group, template *cluster.Node) {
	o := template.Object()
	g.Resources = o.Status.Allocatable
	g.Labels = maps.Clone(o.Labels)
	delete(g.Labels, corev1.LabelHostname)
	g.Zone = g.Labels[corev1.LabelTopologyZone]
	for _, t := range o.Spec.Taints {
		g.Taints = append(g.Taints, scenario.Taint(t))
	}
	if template.CSI != nil {
		g.Joins.VolumeLimits = map[string]int32{}
		for _, d := range template.CSI.Drivers {
			g.Joins.VolumeLimits[d.Name] = *cmp.Or(d.Limit, new(int32(scenario.Unlimited)))
		}
	}
}

// node drops the marks of the autoscaler that was running, whose removals and timers the replay decides afresh.
func (r replay) node(n *cluster.Node) *corev1.Node {
	o := n.Object().DeepCopy()
	o.Spec.ProviderID = idPrefix + n.Name
	o.CreationTimestamp = metav1.NewTime(r.shift(n.Created))
	o.Status.Conditions[0].LastTransitionTime = metav1.NewTime(r.shift(n.ReadySince))
	o.Spec.Unschedulable = n.Unschedulable && n.Taint(cluster.HardTaint) == nil
	dropTaint(o, cluster.HardTaint)
	dropTaint(o, cluster.SoftTaint)
	dropTaint(o, cluster.MoveTaint)
	if n.DisposableStorage {
		metav1.SetMetaDataAnnotation(&o.ObjectMeta, cluster.DisposableAnnotation, "true")
	}
	return o
}

// adoptNodes gives a replayed group the machines that it had.
func (s *Simulation) adoptNodes(g *group) {
	for i, n := range g.spec.Replayed.Nodes {
		m := &machine{
			name: n.Name, id: n.Spec.ProviderID, group: g, created: n.CreationTimestamp.Time, spec: g.spec,
			price: g.spec.Replayed.Prices[i],
		}
		m.down = n.Status.Conditions[0].Status != corev1.ConditionTrue
		g.machines = append(g.machines, m)
		s.machines[m.name] = m
		s.putNode(n.DeepCopy())
		s.registerDrivers(m)
	}
	g.totals.Peak = len(g.machines)
	s.result.Totals.PeakHourlyCost = s.hourlyCost()
}

// constrain gives a group's report the provider's own word on what may be done with it.
func constrain(r, p *cluster.Group) {
	r.Atomic = p.Atomic
	r.Options = p.Options
	r.Settings, r.Spot = p.Settings, p.Spot
	r.Fault = p.Fault
	r.NoGrow = p.NoGrow
	r.NoShrink = p.NoShrink
	if r.Template.Allocatable.CPU == 0 {
		r.Template = nil
	}
}

func (r replay) add(o scenario.APIObject) {
	r.Objects = append(r.Objects, scenario.Object{APIObject: o})
}

func addEach[T scenario.APIObject](r replay, objects map[string]T) {
	for _, key := range slices.Sorted(maps.Keys(objects)) {
		r.add(objects[key])
	}
}

func (r replay) addObjects(namespace string) {
	s := r.snap
	for _, name := range slices.Sorted(maps.Keys(s.Namespaces)) {
		r.add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: s.Namespaces[name]}})
	}
	if s.Priorities != "" {
		r.add(&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: cluster.PriorityConfigMap},
			Data:       map[string]string{"priorities": s.Priorities},
		})
	}
	addEach(r, s.Storage.Classes)
	addEach(r, s.Storage.Drivers)
	addEach(r, s.Storage.Capacities)
	addEach(r, s.Storage.Volumes)
	addEach(r, s.Storage.Claims)
	for _, id := range []string{custom.PodGroups, custom.CoschedulingPodGroups, custom.VolcanoPodGroups} {
		addEach(r, s.Custom[id])
	}
	for _, namespace := range slices.Sorted(maps.Keys(s.PDBs)) {
		for _, b := range s.PDBs[namespace] {
			// With demand constant, a PDB asks for as many healthy pods as it did.
			spec := policyv1.PodDisruptionBudgetSpec{
				Selector: labelSelector(b.Selector), MinAvailable: new(intstr.FromInt(b.Desired)),
			}
			if b.Allowed == 0 {
				spec.MinAvailable = new(intstr.FromInt(max(b.Desired, b.Healthy, 1)))
			}
			if b.EvictsUnready {
				spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
			}
			r.add(&policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: b.Key[len(namespace)+1:]}, Spec: spec,
			})
		}
	}
}

// labelSelector returns nil for a selector that picks nothing.
func labelSelector(s labels.Selector) *metav1.LabelSelector {
	if s == nil || s.String() == "" && !s.Empty() {
		return nil
	}
	parsed, _ := metav1.ParseToLabelSelector(s.String()) // it came from one
	return parsed
}

// addPods makes a workload of each class, with its running pods first.
func (r replay) addPods() {
	var pods []*cluster.Pod
	for _, n := range r.snap.Nodes {
		pods = append(pods, n.Pods...)
	}
	index, owners := map[*cluster.Class]int{}, map[cluster.Owner]bool{}
	for _, d := range r.snap.DaemonSets {
		owners[d.Owner] = true
		r.addDaemonSet(d.Owner, d.Class, d.NodeName)
	}
	for _, p := range append(pods, r.snap.Pending...) {
		first := !owners[p.Owner]
		owners[p.Owner] = true
		if p.Owner.Listed == cluster.DaemonSets {
			if first {
				r.addDaemonSet(p.Owner, p.Class, "")
			}
			continue
		} else if first {
			r.addController(p.Owner)
		}
		if p.Terminating() || p.Released { // its replacement is among the pods
			continue
		}
		i, known := index[p.Class]
		runs, job := r.jobs[p.Key]
		if !known || job { // each job has a length of its own
			i = len(r.Workloads)
			r.Workloads = append(r.Workloads, workloadOf(p.Class, cmp.Or(p.Owner.Name, p.Name())))
		}
		w := &r.Workloads[i]
		if job {
			w.Name = p.Name()
			finishAfter(w, runs)
		} else {
			index[p.Class] = i
		}
		*w.Replicas++
		created := r.shift(r.now) // a pending pod's wait is counted from the start
		if p.Node != "" {
			w.Nodes = append(w.Nodes, p.Node)
			created = r.shift(p.Created)
			ran := max(0, r.now.Sub(cmp.Or(p.StartedAt(), r.now)))
			if job {
				ran = min(ran, runs)
			}
			w.Replayed.Ran = append(w.Replayed.Ran, ran)
		}
		w.Replayed.Names = append(w.Replayed.Names, p.Name())
		w.Replayed.Created = append(w.Replayed.Created, created)
	}
}

func (r replay) addDaemonSet(o cluster.Owner, c *cluster.Class, node string) {
	w := workloadOf(c, o.Name)
	w.Kind, w.Replayed.Template.Spec.NodeName = scenario.DaemonSet, node
	r.add(&appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name},
		Spec:       appsv1.DaemonSetSpec{Template: *w.Replayed.Template.DeepCopy()},
	})
	w.Replayed.Template.Spec.NodeName = ""
	r.Workloads = append(r.Workloads, w)
}

// addController leaves out only one that is known to be gone.
func (r replay) addController(o cluster.Owner) {
	w, found := r.snap.Workloads.Lookup(o)
	if !found && r.snap.Access[o.Listed] == cluster.Known {
		return
	} else if !found {
		w.Replicas = max(1, r.options.ScaleDown.MinReplicas)
	}
	if controller := controllerOf(o, w); controller != nil {
		r.add(controller)
	}
}

// controllerOf returns nil for an owner of a kind that the model does not list.
func controllerOf(o cluster.Owner, w cluster.Workload) scenario.APIObject {
	meta := metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name}
	replicas := new(int32(w.Replicas))
	switch o.Listed {
	case cluster.ReplicaSets, cluster.ReplicationControllers:
		return rollsOut(&appsv1.ReplicaSet{
			ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: replicas, Selector: labelSelector(w.Selector)},
		}, w.Deployment(), w.Rollout)
	case cluster.StatefulSets:
		return &appsv1.StatefulSet{
			ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: replicas, Selector: labelSelector(w.Selector)},
		}
	case cluster.Jobs:
		return &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Parallelism: replicas}}
	default:
		return nil
	}
}

func workloadOf(c *cluster.Class, name string) scenario.Workload {
	o := (&cluster.Pod{Class: c, Key: c.Namespace + "/" + name}).Object().DeepCopy()
	o.Spec.TerminationGracePeriodSeconds = new(int64(c.Grace / time.Second))
	for _, volume := range c.LocalVolumes {
		o.Spec.Volumes = append(o.Spec.Volumes, corev1.Volume{
			Name: volume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
		})
	}
	// An ephemeral volume's claim is made anew with each pod, so it ties the pod to no place.
	o.Spec.Volumes = slices.DeleteFunc(o.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil })
	if c.NeverPreempts {
		o.Spec.PreemptionPolicy = new(corev1.PreemptNever)
	}
	if c.Finite {
		o.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
	if c.DoNotDisrupt > 0 {
		metav1.SetMetaDataAnnotation(&o.ObjectMeta, cluster.DoNotDisruptAnnotation, c.DoNotDisrupt.String())
	}
	if c.Gated {
		o.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "gate"}}
	}
	custom.Join(o, c.GangKind, c.Gang)
	// What the simulator cannot place is still what the planner will not move.
	for i, claim := range c.Claims {
		o.Spec.ResourceClaims = append(o.Spec.ResourceClaims, corev1.PodResourceClaim{
			Name: fmt.Sprint(i), ResourceClaimName: new(claim),
		})
	}
	if c.Daemon {
		metav1.SetMetaDataAnnotation(&o.ObjectMeta, "cluster-autoscaler.kubernetes.io/daemonset-pod", "true")
	}
	if c.Owner.Listed == cluster.ReplicationControllers {
		o.OwnerReferences[0].APIVersion, o.OwnerReferences[0].Kind = "apps/v1", "ReplicaSet"
	} else if c.Owner.Listed == "" && c.Owner.Kind != "" {
		o.OwnerReferences[0].APIVersion = strings.ToLower(c.Owner.Kind) + ".example/v1"
	}
	w := scenario.Workload{Name: name, Replicas: new(0), Replayed: &scenario.ReplayedPods{
		Class: c, Template: corev1.PodTemplateSpec{ObjectMeta: o.ObjectMeta, Spec: o.Spec}, Static: c.Mirror || c.Daemon,
	}}
	w.SetDefaults()
	w.Namespace = c.Namespace
	if c.Owner.Kind == "" || w.Replayed.Static {
		w.Kind = scenario.BarePod
	}
	return w
}
