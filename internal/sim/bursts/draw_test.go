package bursts

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/sim/floor"
)

// What the DaemonSet takes of each node.
const daemonMilliCPU, daemonMiB = 100, 128

// cloud is how the machines of a burst come, in the fields of a scenario's group.
type cloud struct {
	boot, jitter, notReady time.Duration
	smallPrice             float64 // unless zero, in place of the price of its capacity
}

var (
	// together has nodes that take pods all at once, and as soon as they register.
	together = cloud{boot: 21 * time.Second, jitter: 200 * time.Millisecond, notReady: 500 * time.Millisecond}
	// staggered has nodes that come one by one, and exist for a while before they take pods.
	staggered = cloud{boot: 23 * time.Second, jitter: 5 * time.Second, notReady: 8 * time.Second}
	// slow is staggered at the pace of a real cloud.
	slow = cloud{boot: 90 * time.Second, jitter: 20 * time.Second, notReady: 30 * time.Second}
)

type machineType struct {
	name             string
	cores, gib, size int
}

var machineTypes = []machineType{{"small", 4, 16, 1}, {"compute", 16, 32, 0}, {"general", 16, 64, 0}, {"memory", 8, 64, 0}}

func (m machineType) price() float64 { return 0.032*float64(m.cores) + 0.004*float64(m.gib) }

// draw returns some 600 pods of 40 Deployments that are created at 100 a second, and four machine types in three zones.
// It returns their floor too.
func (c cloud) draw(seed uint64) (scenario string, least float64) {
	var b, events strings.Builder
	fmt.Fprintf(&b, "version: 1\nduration: %s\ngroups:\n", 4*c.boot)
	for _, m := range machineTypes {
		price := m.price()
		if m.name == "small" {
			price = cmp.Or(c.smallPrice, price)
		}
		for _, zone := range []string{"a", "b", "c"} {
			fmt.Fprintf(&b, "  - {name: %s-%s, zone: %[2]s, size: %d, max: 100, cpu: %d, memory: %dGi, price: %g, "+
				"boot: %s, jitter: %s, notReady: %s}\n",
				m.name, zone, m.size, m.cores, m.gib, price, c.boot, c.jitter, c.notReady)
		}
	}
	fmt.Fprintf(&b, "workloads:\n  - {name: agent, kind: DaemonSet, cpu: %dm, memory: %dMi}\n", daemonMilliCPU, daemonMiB)
	dice := rand.New(rand.NewPCG(seed, 0))
	var allCPU, allMemory float64
	at := time.Second
	for i := range 40 {
		replicas := 1 + dice.IntN(30)
		milliCPU := []int{100, 250, 250, 500, 500, 1000, 1500, 2000, 3000}[dice.IntN(9)]
		mib, rule := milliCPU*[]int{1, 2, 2, 4, 4, 8}[dice.IntN(6)], ""
		if roll := dice.IntN(10); roll < 2 {
			rule = ", spread: zone"
		} else if roll < 3 {
			replicas = min(replicas, 7)
			rule = ", onePerNode: true"
		}
		fmt.Fprintf(&b, "  - {name: app%02d, replicas: 0, cpu: %dm, memory: %dMi%s}\n", i, milliCPU, mib, rule)
		fmt.Fprintf(&events, "  - {at: %s, workload: app%02d, replicas: %d}\n", at, i, replicas)
		at += time.Duration(replicas) * 10 * time.Millisecond
		allCPU += float64(replicas * milliCPU)
		allMemory += float64(replicas * mib)
	}
	return b.String() + "events:\n" + events.String(), floorOf(allCPU, allMemory)
}

func floorOf(milliCPU, mib float64) float64 {
	var types []floor.Machine
	for _, m := range machineTypes {
		types = append(types, floor.Machine{
			Price: m.price(), MilliCPU: float64(1000*m.cores - daemonMilliCPU), MiB: float64(1024*m.gib - daemonMiB),
		})
	}
	return floor.Cost(types, milliCPU, mib)
}
