package sim

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

func pick[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

func between(dice *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(dice.Int64N(int64(most-least))).Truncate(time.Millisecond)
}

func milliCPU(n int64) resource.Quantity { return *resource.NewMilliQuantity(n, resource.DecimalSI) }

// daemonCPU is what the DaemonSet takes of each node, where there is one.
const daemonCPU = 100

// drawScenario draws a small cluster with much to do. Pods ask only for CPU, a zone and a node to themselves, so that
// the oracle can tell what fits with sums of its own.
func drawScenario(dice *rand.Rand) *scenario.Scenario {
	s := &scenario.Scenario{Duration: scenario.Never, WatchLag: time.Duration(pick(dice, 5, 50, 50, 1000, 5000)) * time.Millisecond}
	for _, name := range []string{"red", "green", "blue"}[:1+dice.IntN(3)] {
		s.Groups = append(s.Groups, drawGroup(dice, name))
	}
	s.Groups[len(s.Groups)-1].Managed = len(s.Groups) == 1 || dice.IntN(4) > 0
	for i := range 2 + dice.IntN(3) {
		w := drawWorkload(dice, fmt.Sprint("w", i), s.Groups)
		for range dice.IntN(4) {
			replicas := dice.IntN(8)
			if protected(&w) {
				replicas = dice.IntN(3)
			}
			s.Events = append(s.Events, scenario.Event{At: between(dice, 0, stormTime), Workload: w.Name, Replicas: &replicas})
		}
		s.Workloads = append(s.Workloads, w)
	}
	guest := newWorkload("guest", 100, 0) // whose pods another actor binds
	guest.SafeToEvict = pick(dice, nil, new(false))
	s.Workloads = append(s.Workloads, guest)
	if dice.IntN(2) == 0 {
		logs := newWorkload("logs", daemonCPU, 0)
		logs.Kind, logs.Replicas = scenario.DaemonSet, nil
		s.Workloads = append(s.Workloads, logs)
	}
	s.Flags = drawFlags(dice, s.Groups)
	if dice.IntN(4) == 0 {
		s.Policy.Policy = randomPolicy(dice)
	}
	return s
}

func drawGroup(dice *rand.Rand, name string) (g scenario.Group) {
	g.SetDefaults()
	g.Name, g.Zone, g.Min = name, pick(dice, "us-central1-a", "us-central1-b"), pick(dice, 0, 0, 1, 2)
	g.Size = new(g.Min + pick(dice, 0, 1, 2, 2, 3))
	g.Max = max(1, *g.Size+dice.IntN(5))
	g.CPU = milliCPU(pick[int64](dice, 2000, 4000, 4000, 8000))
	g.Memory = resource.MustParse("16Gi")
	g.Price, g.Boot = float64(g.CPU.Value())*pick(dice, 0.02, 0.03, 0.04), time.Duration(pick(dice, 30, 40, 50))*time.Second
	if dice.IntN(2) == 0 { // the label then comes after the taint has gone
		g.Labels = map[string]string{corev1.LabelTopologyZone: g.Zone}
	}
	return g
}

func newWorkload(name string, cpu int64, replicas int) (w scenario.Workload) {
	w.SetDefaults()
	w.Name, w.CPU, w.Replicas = name, milliCPU(cpu), &replicas
	return w
}

func drawWorkload(dice *rand.Rand, name string, groups []scenario.Group) scenario.Workload {
	w := newWorkload(name, pick[int64](dice, 200, 200, 400, 400, 900, 900, 1500, 3000), dice.IntN(6))
	w.Kind, w.Shutdown = pick(dice, scenario.Deployment, scenario.Deployment, scenario.StatefulSet), time.Duration(pick(dice, 1, 2, 20))*time.Second
	w.Startup = time.Duration(pick(dice, 5, 5, 5, 5, 30, 30, 30, 30, 30, 60, 180, 600)) * time.Second
	switch dice.IntN(14) {
	case 0:
		w.SafeToEvict = new(false)
	case 1:
		w.Kind = scenario.BarePod
	case 2:
		w.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	case 3:
		w.OnePerNode = true
	case 4:
		w.NodeSelector = map[string]string{corev1.LabelTopologyZone: pick(dice, groups...).Zone}
	case 5, 6, 7:
		w.PDB = &scenario.PDB{MaxUnavailable: new(intstr.FromInt32(1))}
	case 8:
		w.PDB = &scenario.PDB{MinAvailable: new(intstr.FromInt32(2))}
	}
	return w
}

// drawFlags keeps every timer short, so that a few minutes hold many whole scale-ups and removals.
func drawFlags(dice *rand.Rand, groups []scenario.Group) []string {
	var nodes, cores int64
	for _, g := range groups {
		nodes += int64(g.StartSize())
		cores += int64(g.StartSize()) * g.CPU.Value()
	}
	args := []string{
		"--scale-down-unready-time=2m", "--max-node-provision-time=3m", "--max-node-startup-time=3m",
		"--initial-node-group-backoff-duration=1m", "--max-node-group-backoff-duration=2m", "--max-pod-eviction-time=40s",
		"--scale-down-unneeded-time=" + pick(dice, "20s", "1m", "2m"),
		"--scale-down-delay-after-add=" + pick(dice, "0s", "30s", "2m"),
		"--scale-down-delay-after-failure=" + pick(dice, "20s", "90s"),
		"--scale-down-utilization-threshold=" + pick(dice, "0.5", "0.8"),
	}
	for _, sometimes := range []string{
		"--scale-down-delay-after-delete=1m", "--max-bulk-soft-taint-count=0",
		"--cordon-node-before-terminating=false", "--max-drain-parallelism=1", "--node-delete-delay-after-taint=0s",
		"--enforce-node-group-min-size", "--force-delete-unregistered-nodes", "--balance-similar-node-groups",
		"--daemonset-eviction-for-empty-nodes", "--expander=least-waste",
		fmt.Sprint("--max-nodes-total=", nodes+1+dice.Int64N(3)),
		fmt.Sprintf("--cores-total=%d:%d", dice.Int64N(cores+1), cores+2+dice.Int64N(12)),
	} {
		if dice.IntN(4) == 0 {
			args = append(args, sometimes)
		}
	}
	if dice.IntN(3) == 0 {
		args = append(args, "--consolidate", "--consolidate-min-saving="+pick(dice, "0", "0.1"), "--consolidate-max-nodes="+pick(dice, "1", "10"))
	}
	return args
}

// describe opens the story.
func (r *trial) describe() {
	fmt.Fprintf(r.story, "provider %s, flags %v\nwatch lag %s, machines are marked first: %t, have no owner: %t\n",
		r.cloudName, r.args, r.scenario.WatchLag, r.marked != nil, r.ownerless)
	if p := r.options.Policy; p != nil {
		for _, s := range p.Profiles[0].Strategies {
			fmt.Fprintf(r.story, "strategy %T %+[1]v\n", s.Args)
		}
	}
	for _, g := range r.groups {
		fmt.Fprintf(r.story, "group %s in %s: %d of %d to %d, %s cores, $%.2f, boots in %s, managed: %t\n",
			g.spec.Name, g.spec.Zone, g.spec.StartSize(), g.spec.Min, g.spec.Max, &g.spec.CPU, g.spec.Price, g.spec.Boot, g.spec.Managed)
	}
	r.story.WriteString(r.placement())
	for _, e := range r.scenario.Events {
		fmt.Fprintf(r.story, "at %.3fs %s wants %d\n", e.At.Seconds(), e.Workload, *e.Replicas)
	}
}

func (r *trial) placement() string {
	var b strings.Builder
	for _, w := range r.workloads {
		var nodes []string
		for _, p := range w.pods {
			nodes = append(nodes, p.object.Spec.NodeName)
		}
		fmt.Fprintf(&b, "%s %s: %s cores on %q, protected: %t, budget: %t, one per node: %t %v\n",
			w.spec.Kind, w.spec.Name, &w.spec.CPU, nodes, protected(w.spec), w.spec.PDB != nil, w.spec.OnePerNode, w.spec.NodeSelector)
	}
	return b.String()
}
