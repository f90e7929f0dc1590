// Package fittest makes small random clusters that use every rule of the scheduler. The same seed gives the same
// cluster, and every object is one that an API server accepts.
package fittest

import (
	"fmt"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
)

// Options say how large a World is and what it may use.
type Options struct {
	Nodes    int // about three bound pods come with each
	Pending  int
	Volumes  bool
	Devices  bool
	Resizes  bool
	Sidecars bool
}

// World is a cluster with pending pods.
type World struct {
	// Config is the scheduler's KubeSchedulerConfiguration.
	Config string
	// Objects are in an order in which they can be created: each after those whose UID it holds.
	Objects []runtime.Object
}

type generator struct {
	*rand.Rand
	Options
	objects []runtime.Object
	nodes   []*corev1.Node
	serial  int

	sharedClaims       map[string][]string // by namespace
	sharedDeviceClaims map[string][]string
	freeDevices        map[string][]string // by node
}

const (
	zone = corev1.LabelTopologyZone
	host = corev1.LabelHostname
	rack = "example.com/rack"
	gpu  = "example.com/gpu"
)

var (
	namespaces = []string{"red", "red", "red", "green", "blue"} // most pods can meet
	apps       = []string{"web", "db", "cache", "batch"}
	tiers      = []string{"front", "back"}
	zones      = []string{"a", "b", "c"}
)

// New returns the World of a seed.
func New(seed uint64, o Options) World {
	g := &generator{
		Rand: rand.New(rand.NewPCG(seed, 0)), Options: o,
		sharedClaims: map[string][]string{}, sharedDeviceClaims: map[string][]string{},
		freeDevices: map[string][]string{},
	}
	g.addNamespaces()
	for i := range o.Nodes {
		g.nodes = append(g.nodes, g.node(fmt.Sprintf("node-%03d", i)))
		g.add(g.nodes[i])
	}
	if o.Volumes {
		g.addStorage()
	}
	if o.Devices {
		g.addDevices()
	}
	for range 3 * o.Nodes {
		g.addPod(pick(g, g.nodes).Name)
	}
	for range o.Nodes / 3 {
		g.addNominee()
	}
	for range o.Pending {
		g.addPod("")
	}
	return World{Config: configHeader + profiles[seed%uint64(len(profiles))], Objects: g.objects}
}

func (g *generator) add(objects ...runtime.Object) { g.objects = append(g.objects, objects...) }

// chance is true so many times in a hundred.
func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) name(prefix string) string {
	g.serial++
	return fmt.Sprintf("%s-%d", prefix, g.serial)
}

func pick[T any](g *generator, from []T) T { return from[g.IntN(len(from))] }

func oneOf[T any](g *generator, from ...T) T { return pick(g, from) }

func (g *generator) addNamespaces() {
	for _, name := range []string{"red", "green", "blue"} {
		ns := &corev1.Namespace{ObjectMeta: clustertest.Meta(name)}
		ns.Labels = map[string]string{"warm": fmt.Sprint(name == "red")}
		g.add(ns, &corev1.Service{ObjectMeta: clustertest.Meta(name + "/service"), Spec: corev1.ServiceSpec{
			ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{"tier": pick(g, tiers)},
		}})
		for _, app := range apps[:2] {
			set := clustertest.ReplicaSet(name+"/"+app, 0)
			set.Spec.Template = template(set)
			g.add(set)
		}
	}
}

func template(set *appsv1.ReplicaSet) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: set.Spec.Selector.MatchLabels}, Spec: clustertest.Pod("", "", "", "").Spec,
	}
}

func (g *generator) node(name string) *corev1.Node {
	n := clustertest.Node(name, oneOf(g, "4", "7900m", "16"), oneOf(g, "8Gi", "15000Mi", "32Gi"))
	size := n.Status.Allocatable
	size[corev1.ResourcePods] = resource.MustParse(oneOf(g, "8", "30", "110", "110", "110", "110"))
	size[corev1.ResourceEphemeralStorage] = resource.MustParse("10Gi")
	if g.chance(40) {
		size[gpu], size["hugepages-2Mi"] = resource.MustParse("3"), resource.MustParse("64Mi")
	}
	n.Status.Capacity = size.DeepCopy()
	n.Labels["generation"] = fmt.Sprint(g.IntN(4))
	if g.chance(90) {
		n.Labels[zone] = pick(g, zones)
	}
	if g.chance(75) {
		n.Labels[rack] = fmt.Sprint("r", g.IntN(max(4, g.Nodes/3)))
	}
	if g.chance(50) {
		n.Labels["disk"] = oneOf(g, "ssd", "hdd")
	}
	if g.chance(5) {
		n.Labels[host] = "node-000"
	}
	n.Spec.Unschedulable = g.chance(8)
	for _, key := range []string{"dedicated", "spot"} {
		if g.chance(20) {
			effect := oneOf(g, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute,
				corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectPreferNoSchedule)
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Value: oneOf(g, "x", "y"), Effect: effect})
		}
	}
	for i, app := range apps {
		if g.chance(40) {
			n.Status.Images = append(n.Status.Images, corev1.ContainerImage{
				Names: []string{app + ":latest"}, SizeBytes: int64(i+1) * 400 << 20,
			})
		}
	}
	return n
}

const configHeader = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
percentageOfNodesToScore: 100
profiles:
- schedulerName: default-scheduler
`

var profiles = []string{"", `  pluginConfig:
  - name: NodeResourcesFit
    args:
      ignoredResourceGroups: [example.com]
      scoringStrategy: {type: MostAllocated, resources: [{name: cpu, weight: 3}, {name: memory, weight: 1}]}
  - name: InterPodAffinity
    args: {hardPodAffinityWeight: 20}
`, "", `  plugins:
    score: {enabled: [{name: NodeResourcesFit, weight: 5}], disabled: [{name: ImageLocality}]}
  pluginConfig:
  - name: NodeResourcesFit
    args:
      scoringStrategy:
        type: RequestedToCapacityRatio
        resources: [{name: cpu, weight: 1}, {name: memory, weight: 2}, {name: example.com/gpu, weight: 4}]
        requestedToCapacityRatio: {shape: [{utilization: 10, score: 0}, {utilization: 70, score: 10}, {utilization: 95, score: 3}]}
  - name: NodeResourcesBalancedAllocation
    args: {resources: [{name: cpu, weight: 1}, {name: memory, weight: 1}, {name: example.com/gpu, weight: 1}]}
`, "", `  pluginConfig:
  - name: PodTopologySpread
    args:
      defaultingType: List
      defaultConstraints:
      - {maxSkew: 3, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}
      - {maxSkew: 1, topologyKey: example.com/rack, whenUnsatisfiable: ScheduleAnyway}
  - name: NodeAffinity
    args:
      addedAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{matchExpressions: [{key: generation, operator: Gt, values: ["0"]}]}]
        preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 7, preference: {matchExpressions: [{key: disk, operator: Exists}]}}
`}
