package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

const (
	// longestRound ends a round that an autoscaler does not finish.
	longestRound = 10 * time.Minute
	// calm is how long nothing may change before a fleet counts as settled.
	calm = 45 * time.Second
)

// player is an autoscaler and its flags.
type player struct {
	name, program string
	args          []string
	// definitions is set for Karpenter, and is the folder of its CustomResourceDefinitions.
	definitions string
}

// BenchmarkBesideClusterAutoscaler plays the same rounds with Bellows and with each peer that is given, one after the
// other and each on a control plane of its own. cluster-autoscaler plays a burst twice: with only its client's rate
// limit lifted, and tuned for speed and packing.
func BenchmarkBesideClusterAutoscaler(b *testing.B) {
	if os.Getenv("BELLOWS_COMPARE") == "" {
		b.Skip("it takes hours; make compare runs it") //nolint:forbidigo // a benchmark, which CI does not run
	}
	run := []string{"run", "--web-address="}
	bellows := player{name: "bellows", program: rig.Binary(b), args: run}
	consolidating := player{name: "bellows-consolidate", program: bellows.program, args: append(run, "--consolidate")}
	var plain, tuned, karpenter player
	if path := os.Getenv("BELLOWS_PEER"); path != "" {
		unthrottled := []string{"--kube-client-qps=1000", "--kube-client-burst=2000"}
		plain = player{name: "peer-unthrottled", program: path, args: unthrottled}
		tuned = player{name: "peer-tuned", program: path, args: slices.Concat(unthrottled, []string{
			"--scan-interval=1s", "--salvo-scale-up", "--balance-similar-node-groups", "--max-drain-parallelism=10",
			"--scale-down-utilization-threshold=0.95", "--scale-down-delay-after-failure=10s",
		})}
	}
	if path := os.Getenv("BELLOWS_KARPENTER"); path != "" {
		requireOnlyLoopback(b)
		karpenter = player{name: "karpenter", program: path, definitions: os.Getenv("BELLOWS_KARPENTER_CRDS")}
	}
	const s = time.Second
	growers, swingers := []player{bellows, plain, tuned, karpenter}, []player{bellows, consolidating, tuned, karpenter}
	for _, c := range []struct {
		name    string
		play    func(*testing.B, player)
		players []player
	}{
		{"burst", pace{boot: 20 * s}.burstRound, growers},
		{"staggered", pace{10 * s, 10 * s, 8 * s}.burstRound, growers},
		// The default threshold would keep most of the fleet, and Karpenter starts with no nodes.
		{"shrink", shrinkRound, []player{consolidating, tuned}},
		{"tides", tides{pace{5 * s, 3 * s, 3 * s}, 240 * s, 2, evenShapes}.round, swingers},
		{"slow-tides", tides{pace{25 * s, 15 * s, 15 * s}, 1200 * s, 1, unevenShapes}.round, swingers},
	} {
		for _, p := range c.players {
			if p.program != "" {
				b.Run(c.name+"/"+p.name, func(b *testing.B) { c.play(b, p) })
			}
		}
	}
}

// pace is how machines come, in the terms of [rig.Group].
type pace struct{ boot, jitter, notReady time.Duration }

// burstRound creates some 600 pods of 40 applications at once, with three small nodes to start from.
func (c pace) burstRound(b *testing.B, p player) {
	shapes := slices.Clone(evenShapes)
	shapes[0].nodes = 1
	r := newRound(b, p, c, shapes...)
	r.start(0)
	time.Sleep(15 * time.Second) // for its caches
	began := time.Now()
	r.deploy(40, 30)
	r.awaitBound()
	b.ReportMetric(time.Since(began).Seconds(), "placed-s")
	r.finish()
}

// shrinkRound starts from 42 large nodes that are far from full, with every application under a budget.
func shrinkRound(b *testing.B, p player) {
	r := newRound(b, p, pace{boot: 5 * time.Second}, shape{cores: 4, gib: 16}, shape{cores: 16, gib: 32}, shape{cores: 16, gib: 64, nodes: 14})
	apps := r.deploy(30, 16)
	r.awaitBound()
	for _, app := range apps {
		r.Protect(r.Pods(app.Name)[0].DeepCopy(), max(0, int(*app.Spec.Replicas)-2))
	}
	r.start(10 * time.Second)
	began, changed := time.Now(), time.Now()
	for was := r.members(); time.Since(changed) < calm && time.Since(began) < longestRound; time.Sleep(time.Second) {
		if now := r.members(); !now.Equal(was) {
			was, changed = now, time.Now()
		}
	}
	b.ReportMetric(changed.Sub(began).Seconds(), "settled-s")
	b.ReportMetric(float64(r.evictions())/float64(r.pods), "evictions/pod")
	refused := sets.New[string]()
	for _, e := range r.Events("FailedScheduling") {
		if strings.HasPrefix(e.InvolvedObject.Name, "app") {
			refused.Insert(e.InvolvedObject.Name)
		}
	}
	b.ReportMetric(float64(refused.Len()), "stranded")
	r.finish()
}

// shape is a kind of machine, offered in three zones with so many nodes in each.
type shape struct {
	cores, gib, nodes int
	markup            float64 // the share by which its price differs from the even one
}

var (
	zones        = []string{"a", "b", "c"}
	evenShapes   = []shape{{cores: 4, gib: 16}, {cores: 8, gib: 64}, {cores: 16, gib: 32}, {cores: 16, gib: 64}}
	unevenShapes = []shape{
		{cores: 4, gib: 16, markup: 0.1}, {cores: 8, gib: 64, markup: -0.1}, {cores: 16, gib: 32, markup: 0.05}, {cores: 16, gib: 64},
	}
)

func (s shape) name() string { return fmt.Sprintf("c%dm%d", s.cores, s.gib) }

// price is linear but for the markup, so that least waste is least cost.
func (s shape) price() float64 {
	return (0.032*float64(s.cores) + 0.004*float64(s.gib)) * (1 + s.markup)
}

// round is one player's turn.
type round struct {
	*rig.Cluster

	b       *testing.B
	player  player
	pace    pace
	shapes  []shape
	id      *rig.Identity
	process *rig.Process
	cost    func() float64 // of the fleet, for an hour
	pods    int
}

func newRound(b *testing.B, p player, c pace, shapes ...shape) *round {
	stock := rig.Options{SchedulerConfig: "podMaxBackoffSeconds: 10", Rate: 100} // the rig's own are quicker
	r := &round{Cluster: rig.NewOwn(b, stock), b: b, player: p, pace: c, shapes: shapes}
	agent := rig.Pod("agent", "100m", "128Mi")
	agent.Spec.Tolerations = []corev1.Toleration{{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists}}
	r.Create(rig.DaemonSet(agent))
	if p.definitions != "" {
		return r
	}
	machines, prices := r.Machines(rig.ClusterAPI), map[*rig.MachineGroup]float64{}
	for _, s := range shapes {
		for _, zone := range zones {
			prices[machines.Add(rig.Group{
				Name: s.name() + "-" + zone, Max: 200, Replicas: s.nodes, Boot: c.boot, Jitter: c.jitter, NotReady: c.notReady,
				CPU: fmt.Sprint(s.cores), Memory: fmt.Sprint(s.gib, "Gi"), Labels: map[string]string{corev1.LabelTopologyZone: zone},
				Annotations: map[string]string{"bellows.io/hourly-price": fmt.Sprintf("%.5f", s.price())},
			})] = s.price()
		}
	}
	r.cost = func() (cost float64) {
		for g, price := range prices {
			sizes := g.Sizes()
			cost += price * float64(sizes[len(sizes)-1])
		}
		return cost
	}
	r.id = r.Identity(rig.ClusterAPI.Role())
	return r
}

// start runs the player, which may remove a node that has been unneeded for so long. Zero is never.
func (r *round) start(unneeded time.Duration) {
	if r.player.definitions != "" {
		r.startKarpenter(unneeded)
		return
	}
	flags := []string{provider(rig.ClusterAPI), "--kubeconfig=" + r.id.Kubeconfig, "--address=" + r.FreeAddress(), "--leader-elect=false",
		fmt.Sprint("--scale-down-enabled=", unneeded > 0), fmt.Sprint("--scale-down-unneeded-time=", unneeded),
		fmt.Sprint("--scale-down-delay-after-add=", unneeded), "--unremovable-node-recheck-timeout=10s"}
	r.process = r.Start(rig.Command{Program: r.player.program, As: r.id, Args: slices.Concat(r.player.args, flags)})
}

func (r *round) evictions() int {
	return len(slices.DeleteFunc(r.id.Calls(), func(c rig.Call) bool {
		return c.Resource != "pods/eviction" || c.Status >= 300 || !strings.HasPrefix(c.Name, "app")
	}))
}

func (r *round) dice(stream uint64) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(numberFromEnv(r.b, "BELLOWS_SEED", 1)), stream))
}

func (r *round) deploy(apps, mostReplicas int) []*appsv1.ReplicaSet {
	made := r.draw(apps, mostReplicas)
	for _, set := range made {
		r.pods += int(*set.Spec.Replicas)
		r.Create(set)
	}
	return made
}

// draw returns applications of random size. Every fifth must spread over the zones, and every tenth has one pod
// to a node. BELLOWS_SEED picks others.
func (r *round) draw(apps, mostReplicas int) (made []*appsv1.ReplicaSet) {
	rng := r.dice(1)
	for i := range apps {
		replicas, millis := 1+rng.IntN(mostReplicas), 100+int(2900*rng.Float64()*rng.Float64())/50*50
		p := rig.Pod(fmt.Sprint("app", i), fmt.Sprint(millis, "m"), fmt.Sprint(millis<<rng.IntN(4), "Mi"))
		own := &metav1.LabelSelector{MatchLabels: p.Labels}
		if i%5 == 0 {
			p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
				{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: own},
			}
		} else if i%10 == 1 {
			replicas = 1 + replicas/4
			p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: own}},
			}}
		}
		made = append(made, rig.ReplicaSet(p, replicas))
	}
	return made
}

func (r *round) workload(fields string) []corev1.Pod {
	list, err := r.Kube.CoreV1().Pods(metav1.NamespaceDefault).List(r.b.Context(), metav1.ListOptions{LabelSelector: "app!=agent", FieldSelector: fields})
	mustSucceed(r.b, err)
	return list.Items
}

func (r *round) awaitBound() {
	for began := time.Now(); len(r.workload("spec.nodeName!=")) < r.pods; time.Sleep(time.Second) {
		if time.Since(began) > longestRound {
			r.b.Fatalf("pods are still pending after %s", longestRound)
		}
	}
}

// members names every node and every pod of the applications.
func (r *round) members() sets.Set[string] {
	names := sets.New[string]()
	for _, n := range r.Nodes() {
		names.Insert(n.Name)
	}
	for _, p := range r.workload("") {
		names.Insert(p.Name)
	}
	return names
}

func (r *round) finish() {
	r.process.Kill()
	r.b.ReportMetric(r.cost(), "cost/h")
	if r.player.program != rig.Binary(r.b) { // which fails if it deletes a machine under a pod
		r.b.ReportMetric(float64(len(r.TakeKilled())), "killed")
	}
	r.b.ReportMetric(r.process.CPU().Seconds(), "cpu-s")
	r.b.ReportMetric(float64(len(r.id.Calls())), "requests")
	r.b.ReportMetric(0, "ns/op") // leaves it out
}
