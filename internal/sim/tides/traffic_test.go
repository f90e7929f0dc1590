package tides

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/sim/floor"
)

const (
	// trough is the share of each app's peak that is left at night, and rollouts how many it has in a period.
	trough, rollouts = 0.33, 0.5
	// What the DaemonSet takes of each node.
	daemonMilliCPU, daemonMiB = 100, 128
)

// tide is 30 Deployments whose replicas swing, on four machine types in three zones.
type tide struct {
	period, length, boot time.Duration
	// timers is the unneeded time and the delay after a scale-up.
	timers time.Duration
	// uneven moves each type's price by up to a fifth from that of its capacity.
	uneven bool
	prices []float64     // if given, of the four types
	step   time.Duration // between changes of replicas; zero is 5 s
}

// warmUp is for the nodes of the first pods to come. The bill counts from its end.
func (t tide) warmUp() time.Duration { return 4 * t.boot }

type machineType struct {
	name       string
	cores, gib int
	price      float64
}

type app struct {
	peak, milliCPU, mib int
	rule                string
	phase               float64
}

func (t tide) machineTypes(seed uint64) []machineType {
	types := []machineType{{"small", 4, 16, 0}, {"compute", 16, 32, 0}, {"general", 16, 64, 0}, {"memory", 8, 64, 0}}
	dice := rand.New(rand.NewPCG(seed, 1))
	for i, m := range types {
		types[i].price = 0.032*float64(m.cores) + 0.004*float64(m.gib)
		if t.prices != nil {
			types[i].price = t.prices[i]
		} else if t.uneven {
			types[i].price *= 0.8 + 0.4*dice.Float64()
		}
	}
	return types
}

func drawApps(dice *rand.Rand) []app {
	apps := make([]app, 30)
	for i := range apps {
		a := &apps[i]
		a.peak = 1 + dice.IntN(24)
		a.milliCPU = []int{100, 250, 250, 500, 500, 1000, 1500, 2000, 3000}[dice.IntN(9)]
		a.mib = a.milliCPU * []int{1, 2, 2, 4, 4, 8}[dice.IntN(6)]
		if roll := dice.IntN(10); roll < 2 {
			a.rule = ", spread: zone"
		} else if roll < 3 {
			a.rule = ", onePerNode: true"
			a.peak = min(a.peak, 6)
		}
	}
	for i := range apps {
		apps[i].phase = 0.2*dice.Float64() - 0.1
	}
	return apps
}

func (t tide) replicas(a app, at time.Duration) int {
	swing := 0.5 - 0.5*math.Cos(2*math.Pi*(at.Seconds()/t.period.Seconds()+a.phase))
	return max(1, int(math.Round(float64(a.peak)*(trough+(1-trough)*swing))))
}

// draw returns a seed's scenario, and the mean of its floor after the warm-up.
func (t tide) draw(seed uint64) (scenario string, meanFloor float64) {
	var b strings.Builder
	step := cmp.Or(t.step, 5*time.Second)
	fmt.Fprintf(&b, "version: 1\nduration: %s\n", t.warmUp()+t.length)
	fmt.Fprintf(&b, "flags: [--scale-down-unneeded-time=%s, --scale-down-delay-after-add=%[1]s]\ngroups:\n", t.timers)
	types := t.machineTypes(seed)
	for _, m := range types {
		for _, zone := range []string{"a", "b", "c"} {
			fmt.Fprintf(&b, "  - {name: %s-%s, zone: %[2]s, max: 100, cpu: %d, memory: %dGi, price: %g, boot: %s, "+
				"deletion: 0s}\n", m.name, zone, m.cores, m.gib, m.price, t.boot)
		}
	}
	fmt.Fprintf(&b, "workloads:\n  - {name: agent, kind: DaemonSet, cpu: %dm, memory: %dMi, startup: 2s, shutdown: 1s}\n",
		daemonMilliCPU, daemonMiB)
	dice := rand.New(rand.NewPCG(seed, 0))
	apps := drawApps(dice)
	for i, a := range apps {
		fmt.Fprintf(&b, "  - {name: app%d, replicas: %d, cpu: %dm, memory: %dMi, startup: 2s, shutdown: 1s, "+
			"budget: {maxUnavailable: 2}%s}\n", i, t.replicas(a, 0), a.milliCPU, a.mib, a.rule)
	}
	b.WriteString("events:\n")
	for at := time.Duration(0); at < t.length; at += step {
		var milliCPU, mib int
		for i, a := range apps {
			want := t.replicas(a, at)
			milliCPU += want * a.milliCPU
			mib += want * a.mib
			if at == 0 {
				continue
			}
			if want != t.replicas(a, at-step) {
				fmt.Fprintf(&b, "  - {at: %s, workload: app%d, replicas: %d}\n", t.warmUp()+at, i, want)
			}
			if dice.Float64() < rollouts*step.Seconds()/t.period.Seconds() {
				fmt.Fprintf(&b, "  - {at: %s, workload: app%d, rollout: true}\n", t.warmUp()+at, i)
			}
		}
		meanFloor += floorOf(types, float64(milliCPU), float64(mib)) * step.Seconds() / t.length.Seconds()
	}
	return b.String(), meanFloor
}

func floorOf(types []machineType, milliCPU, mib float64) float64 {
	var machines []floor.Machine
	for _, m := range types {
		machines = append(machines, floor.Machine{
			Price: m.price, MilliCPU: float64(1000*m.cores - daemonMilliCPU), MiB: float64(1024*m.gib - daemonMiB),
		})
	}
	return floor.Cost(machines, milliCPU, mib)
}
