package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bellows-autoscaler/bellows/internal/sim/floor"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

const (
	// longestRound fails a round that an autoscaler does not finish.
	longestRound = 30 * time.Minute
	appPrefix    = "app"
	// What the DaemonSet takes of each node.
	agentMilliCPU, agentMiB = 100, 128
)

// pace is how machines come: a node registers after the boot time and some jitter, and is then not ready for a while.
type pace struct{ boot, jitter, notReady time.Duration }

// shape is a machine type, offered in three zones with so many nodes in each.
type shape struct {
	cores, gib, nodes int
	markup            float64 // the share by which its price differs from the even one
}

var (
	zones        = []string{"a", "b", "c"}
	evenShapes   = []shape{{cores: 4, gib: 16}, {cores: 8, gib: 64}, {cores: 16, gib: 32}, {cores: 16, gib: 64}}
	unevenShapes = []shape{
		{cores: 4, gib: 16, markup: 0.1}, {cores: 8, gib: 64, markup: -0.1},
		{cores: 16, gib: 32, markup: 0.05}, {cores: 16, gib: 64},
	}
)

func (s shape) name() string { return fmt.Sprintf("c%dm%d", s.cores, s.gib) }

// price is linear but for the markup, so that least waste is least cost.
func (s shape) price() float64 {
	return (0.032*float64(s.cores) + 0.004*float64(s.gib)) * (1 + s.markup)
}

// round is one player's turn. It reads the cluster from caches, so that measuring takes little from the player.
type round struct {
	*rig.Cluster

	b       *testing.B
	player  player
	pace    pace
	shapes  []shape
	id      *rig.Identity
	process *rig.Process
	apps    []*appsv1.Deployment

	standIns    sync.WaitGroup
	cloudConfig string
	pods, nodes cache.Store
	// fleet returns the machines that are paid for: each from when the player adds it until it has it deleted.
	fleet func() []shape
}

// newRound returns once the first nodes are usable.
func newRound(b *testing.B, p player, c pace, shapes ...shape) *round {
	stock := rig.Options{SchedulerConfig: "podMaxBackoffSeconds: 10", Rate: 100} // the rig's own are quicker
	r := &round{Cluster: rig.NewOwn(b, stock), b: b, player: p, pace: c, shapes: shapes}
	b.Cleanup(r.standIns.Wait)
	core := r.Kube.CoreV1().RESTClient()
	r.pods = r.watch(cache.NewListWatchFromClient(core, "pods", "", fields.Everything()), &corev1.Pod{})
	r.nodes = r.watch(cache.NewListWatchFromClient(core, "nodes", "", fields.Everything()), &corev1.Node{})
	agent := rig.Pod("agent", fmt.Sprint(agentMilliCPU, "m"), fmt.Sprint(agentMiB, "Mi"))
	agent.Spec.Tolerations = []corev1.Toleration{{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists}}
	r.Create(rig.DaemonSet(agent))
	if p.definitions != "" {
		r.setUpKarpenter()
	} else {
		r.setUpNodeGroups()
	}
	first := 0
	for _, s := range shapes {
		first += s.nodes * len(zones)
	}
	r.Eventually("the first nodes", func() error { return rig.Equal(r.usableNodes(), first) })
	return r
}

// after has a stand-in act later, unless the round has ended by then.
func (r *round) after(delay time.Duration, act func(context.Context) error) {
	r.standIns.Go(func() {
		ctx := r.b.Context()
		select {
		case <-ctx.Done():
		case <-time.After(delay):
			// A node's writers can conflict more often than one call retries.
			err := retry.RetryOnConflict(retry.DefaultBackoff, func() error { return act(ctx) })
			if err != nil && ctx.Err() == nil {
				r.b.Error(err)
			}
		}
	})
}

func (r *round) watch(source cache.ListerWatcher, kind client.Object) cache.Store {
	informer := cache.NewSharedInformer(source, kind, 0)
	r.standIns.Go(func() { informer.RunWithContext(r.b.Context()) })
	return informer.GetStore()
}

// start lets the player act. It may remove a node that has been unneeded for so long. Zero is never.
func (r *round) start(unneeded time.Duration) {
	if r.player.definitions != "" {
		r.startKarpenter(unneeded)
		return
	}
	flags := []string{"--cloud-provider=externalgrpc", "--cloud-config=" + r.cloudConfig,
		"--kubeconfig=" + r.id.Kubeconfig, "--address=" + r.FreeAddress(), "--leader-elect=false",
		fmt.Sprint("--scale-down-enabled=", unneeded > 0),
		fmt.Sprint("--scale-down-unneeded-time=", unneeded), fmt.Sprint("--scale-down-delay-after-add=", unneeded),
		"--unremovable-node-recheck-timeout=10s"}
	r.process = r.Start(rig.Command{Program: r.player.program, As: r.id, Args: slices.Concat(r.player.args, flags)})
}

func (r *round) dice(stream uint64) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(numberFromEnv(r.b, "BELLOWS_SEED", 1)), stream))
}

// draw chooses applications of random size. Every fifth must spread over the zones, and every tenth has one pod
// to a node. BELLOWS_SEED picks others.
func (r *round) draw(apps, mostReplicas int) {
	rng := r.dice(1)
	for i := range apps {
		replicas, millis := 1+rng.IntN(mostReplicas), 100+int(2900*rng.Float64()*rng.Float64())/50*50
		p := rig.Pod(fmt.Sprint(appPrefix, i), fmt.Sprint(millis, "m"), fmt.Sprint(millis<<rng.IntN(4), "Mi"))
		own := &metav1.LabelSelector{MatchLabels: p.Labels}
		if i%5 == 0 {
			p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: own,
			}}
		} else if i%10 == 1 {
			replicas = 1 + replicas/4
			p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
					{TopologyKey: corev1.LabelHostname, LabelSelector: own},
				},
			}}
		}
		set := rig.ReplicaSet(p, replicas)
		r.apps = append(r.apps, &appsv1.Deployment{ObjectMeta: set.ObjectMeta, Spec: appsv1.DeploymentSpec{
			Replicas: set.Spec.Replicas, Selector: set.Spec.Selector, Template: set.Spec.Template,
		}})
	}
}

func (r *round) deploy() {
	for _, app := range r.apps {
		r.Create(app)
	}
}

// protect gives each application a PDB of two disruptions.
func (r *round) protect() {
	for _, app := range r.apps {
		r.Create(&policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Name: app.Name, Namespace: app.Namespace},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: app.Spec.Selector, MaxUnavailable: new(intstr.FromInt32(2))},
		})
	}
}

// sample calls measure four times a second, with the time since its last call, until it is done.
func (r *round) sample(measure func(span time.Duration) (done bool)) {
	began := time.Now()
	for last := began; time.Since(began) < longestRound; {
		time.Sleep(time.Second / 4)
		mustSucceed(r.b, r.Health())
		span := time.Since(last)
		last = last.Add(span)
		if measure(span) {
			return
		}
	}
	r.b.Fatalf("the round has not ended after %s", longestRound)
}

func (r *round) awaitBound() {
	r.sample(func(time.Duration) bool { return r.bound() == r.wanted() && r.pending() == 0 })
}

// workload returns the applications' pods that are not being deleted.
func (r *round) workload() (pods []*corev1.Pod) {
	for _, o := range r.pods.List() {
		if p := o.(*corev1.Pod); strings.HasPrefix(p.Name, appPrefix) && p.DeletionTimestamp == nil {
			pods = append(pods, p)
		}
	}
	return pods
}

func hasNode(p *corev1.Pod) bool { return p.Spec.NodeName != "" }

func (r *round) bound() int {
	return len(slices.DeleteFunc(r.workload(), func(p *corev1.Pod) bool { return !hasNode(p) }))
}

func (r *round) pending() int { return len(slices.DeleteFunc(r.workload(), hasNode)) }

func (r *round) wanted() (replicas int) {
	for _, app := range r.apps {
		replicas += int(*app.Spec.Replicas)
	}
	return replicas
}

// usableNodes counts the nodes that have no taint which keeps pods out.
func (r *round) usableNodes() (count int) {
	hard := func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	for _, o := range r.nodes.List() {
		if !slices.ContainsFunc(o.(*corev1.Node).Spec.Taints, hard) {
			count++
		}
	}
	return count
}

// members names every node and every pod of the applications.
func (r *round) members() sets.Set[string] {
	names := sets.New(r.nodes.ListKeys()...)
	for _, p := range r.workload() {
		names.Insert(p.Name)
	}
	return names
}

// cost is the fleet's hourly price.
func (r *round) cost() (cost float64) {
	for _, s := range r.fleet() {
		cost += s.price()
	}
	return cost
}

// floor is the least that a fleet could cost, for the replicas that are wanted now.
func (r *round) floor() float64 {
	var types []floor.Machine
	for _, s := range r.shapes {
		types = append(types, floor.Machine{
			Price: s.price(), MilliCPU: float64(1000*s.cores - agentMilliCPU), MiB: float64(1024*s.gib - agentMiB),
		})
	}
	var milliCPU, mib int64
	for _, app := range r.apps {
		requests := app.Spec.Template.Spec.Containers[0].Resources.Requests
		milliCPU += int64(*app.Spec.Replicas) * requests.Cpu().MilliValue()
		mib += int64(*app.Spec.Replicas) * (requests.Memory().Value() >> 20)
	}
	return floor.Cost(types, float64(milliCPU), float64(mib))
}

// evictions counts the applications' pods that the player has evicted.
func (r *round) evictions() int {
	evicted := sets.New[string]()
	for _, c := range r.id.Calls() {
		if c.Resource == "pods/eviction" && c.Status < 300 && strings.HasPrefix(c.Name, appPrefix) {
			evicted.Insert(c.Name)
		}
	}
	return evicted.Len()
}

// finish stops the player, and reports what it took to run.
func (r *round) finish() {
	if mib, known := r.process.PeakMiB(); known {
		r.b.ReportMetric(mib, "peak-MiB")
	}
	r.process.Kill()
	if r.player.program != rig.Binary(r.b) { // which fails if it deletes a machine under a pod
		r.b.ReportMetric(float64(len(r.TakeKilled())), "killed")
	}
	if refused := r.id.Forbidden(); len(refused) > 0 {
		r.b.Logf("its role refused %d requests, such as %s", len(refused), refused[0])
	}
	r.b.ReportMetric(r.process.CPU().Seconds(), "cpu-s")
	r.b.ReportMetric(float64(len(r.id.Calls())), "requests")
	r.b.ReportMetric(0, "ns/op") // leaves it out
}
