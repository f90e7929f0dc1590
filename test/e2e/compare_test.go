package e2e

import (
	"cmp"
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
}

// BenchmarkBesideClusterAutoscaler plays the same rounds with Bellows and with cluster-autoscaler, each on a control
// plane of its own. The peer plays twice: with only its client's rate limit lifted, and tuned for speed and packing.
func BenchmarkBesideClusterAutoscaler(b *testing.B) {
	peer := rig.Program(b, cmp.Or(os.Getenv("BELLOWS_PEER"), "cluster-autoscaler"))
	unthrottled := []string{"--kube-client-qps=1000", "--kube-client-burst=2000"}
	bellows := player{"bellows", rig.Binary(b), []string{"run", "--web-address=", "--consolidate"}}
	plain := player{"peer-unthrottled", peer, unthrottled}
	tuned := player{"peer-tuned", peer, slices.Concat(unthrottled, []string{
		"--scan-interval=1s", "--salvo-scale-up", "--balance-similar-node-groups", "--max-drain-parallelism=10",
		"--scale-down-utilization-threshold=0.95", "--scale-down-delay-after-failure=10s",
	})}
	for _, p := range []player{bellows, plain, tuned} {
		b.Run("burst/"+p.name, func(b *testing.B) { burstRound(b, p) })
	}
	for _, p := range []player{bellows, tuned} { // the default threshold would keep most of the fleet
		b.Run("shrink/"+p.name, func(b *testing.B) { shrinkRound(b, p) })
	}
}

// burstRound creates some 600 pods of 40 applications at once, with three small nodes to start from.
func burstRound(b *testing.B, p player) {
	r := newRound(b, 20*time.Second, shape{cores: 4, gib: 16, nodes: 1}, shape{cores: 8, gib: 64}, shape{cores: 16, gib: 32}, shape{cores: 16, gib: 64})
	r.start(p, "--scale-down-enabled=false")
	time.Sleep(15 * time.Second) // for its caches
	began := time.Now()
	r.deploy(40, 30)
	r.awaitBound()
	b.ReportMetric(time.Since(began).Seconds(), "placed-s")
	r.finish()
}

// shrinkRound starts from 42 large nodes that are far from full, with every application under a budget.
func shrinkRound(b *testing.B, p player) {
	r := newRound(b, 5*time.Second, shape{cores: 4, gib: 16}, shape{cores: 16, gib: 32}, shape{cores: 16, gib: 64, nodes: 14})
	apps := r.deploy(30, 16)
	r.awaitBound()
	for _, app := range apps {
		r.Protect(r.Pods(app.Name)[0].DeepCopy(), max(0, int(*app.Spec.Replicas)-2))
	}
	r.start(p, "--scale-down-unneeded-time=10s", "--scale-down-delay-after-add=10s", "--unremovable-node-recheck-timeout=10s")
	began, changed := time.Now(), time.Now()
	for was := r.members(); time.Since(changed) < calm && time.Since(began) < longestRound; time.Sleep(time.Second) {
		if now := r.members(); !now.Equal(was) {
			was, changed = now, time.Now()
		}
	}
	b.ReportMetric(changed.Sub(began).Seconds(), "settled-s")
	evictions := slices.DeleteFunc(r.id.Calls(), func(c rig.Call) bool {
		return c.Resource != "pods/eviction" || c.Status >= 300 || !strings.HasPrefix(c.Name, "app")
	})
	b.ReportMetric(float64(len(evictions))/float64(r.pods), "evictions/pod")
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
type shape struct{ cores, gib, nodes int }

// round is one player's turn.
type round struct {
	*rig.Cluster

	b       *testing.B
	id      *rig.Identity
	process *rig.Process
	prices  map[*rig.MachineGroup]float64
	pods    int
}

func newRound(b *testing.B, boot time.Duration, shapes ...shape) *round {
	stock := rig.Options{SchedulerConfig: "podMaxBackoffSeconds: 10"} // the default, which the rig shortens
	r := &round{Cluster: rig.NewOwn(b, stock), b: b, prices: map[*rig.MachineGroup]float64{}}
	machines := r.Machines(rig.ClusterAPI)
	for _, s := range shapes {
		for _, zone := range []string{"a", "b", "c"} {
			g := machines.Add(rig.Group{
				Name: fmt.Sprintf("c%dm%d-%s", s.cores, s.gib, zone), Max: 200, Replicas: s.nodes, Boot: boot,
				CPU: fmt.Sprint(s.cores), Memory: fmt.Sprint(s.gib, "Gi"), Labels: map[string]string{corev1.LabelTopologyZone: zone},
			})
			r.prices[g] = 0.032*float64(s.cores) + 0.004*float64(s.gib) // linear, so that least waste is least cost
		}
	}
	r.Create(rig.DaemonSet(rig.Pod("agent", "100m", "128Mi")))
	r.id = r.Identity(rig.ClusterAPI.Role())
	return r
}

func (r *round) start(p player, flags ...string) {
	common := []string{provider(rig.ClusterAPI), "--kubeconfig=" + r.id.Kubeconfig, "--address=" + r.FreeAddress(), "--leader-elect=false"}
	r.process = r.Start(rig.Command{Program: p.program, As: r.id, Args: slices.Concat(p.args, common, flags)})
}

// deploy creates applications of random size. Every fifth must spread over the zones, and every tenth has one pod
// to a node. BELLOWS_SEED picks others.
func (r *round) deploy(apps, mostReplicas int) (made []*appsv1.ReplicaSet) {
	rng := rand.New(rand.NewPCG(uint64(numberFromEnv(r.b, "BELLOWS_SEED", 1)), 1))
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
		made, r.pods = append(made, rig.ReplicaSet(p, replicas)), r.pods+replicas
		r.Create(made[i])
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
	cost := 0.0
	for g, price := range r.prices {
		cost += price * float64(g.Replicas())
	}
	r.b.ReportMetric(cost, "cost/h")
	r.b.ReportMetric(r.process.CPU().Seconds(), "cpu-s")
	r.b.ReportMetric(float64(len(r.id.Calls())), "requests")
	r.b.ReportMetric(0, "ns/op") // leaves it out
}
