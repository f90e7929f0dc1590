package waste

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// fields is part of a scenario file.
type fields = map[string]any

// busyTime is the stretch in which demand and stock change.
const busyTime = 90 * time.Minute

// generator draws an ordinary cluster: nothing breaks, and nothing lies, but the cloud may be sold out.
type generator struct {
	*rand.Rand

	nodes int // roughly, at the peak
	cores int // of the usual node
	zones []string

	groups, workloads, events []fields
	flags                     []string
	opening                   float64 // cores that are requested at the start
}

// generate returns a seed's scenario, which has no duration yet. A third of them have one of the policies.
func generate(seed uint64, policies []string) fields {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 2))}
	// From 5 to 100, and mostly small: those are as likely to show a fault, and far quicker to play and to read.
	g.nodes = int(math.Round(5 * math.Pow(20, math.Pow(g.Float64(), 2.5))))
	g.cores = pick(g, 4, 8, 8, 16)
	g.zones = pick(g, []string{"a"}, []string{"a", "b"}, []string{"a", "b", "c"}, []string{"a", "b", "c"})
	g.drawGroups()
	g.drawDaemonSets()
	share := 0.55
	if g.chance(0.4) {
		share = 0.2
		g.drawSurge()
	}
	g.drawServices(share)
	g.drawJobs()
	g.drawOpeningSizes()
	if g.chance(0.25) {
		g.drawGPUs()
	}
	if g.chance(0.6) {
		g.drawStockOut()
	}
	if g.chance(0.15) {
		g.drawGroupRollout()
	}
	g.drawFlags()
	scenario := fields{
		"version": 1, "name": fmt.Sprint("seed-", seed), "flags": g.flags,
		"groups": g.groups, "workloads": g.workloads, "events": g.events,
	}
	if g.chance(0.33) {
		scenario["policy"] = pick(g, policies...)
		if g.chance(0.75) {
			scenario["flags"] = append(g.flags, "--descheduling-interval="+pick(g, "2m", "5m", "5m"))
		}
	}
	return scenario
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) chance(p float64) bool { return g.Float64() < p }

func (g *generator) between(low, high float64) float64 { return low + (high-low)*g.Float64() }

// span is as likely to fall in any one doubling as in another.
func (g *generator) span(low, high time.Duration) time.Duration {
	return time.Duration(float64(low) * math.Pow(float64(high)/float64(low), g.Float64())).Round(time.Second)
}

// moment is a whole minute of the busy time.
func (g *generator) moment() time.Duration {
	return time.Duration(1+g.IntN(int(busyTime/time.Minute))) * time.Minute
}

func (g *generator) event(at time.Duration, e fields) {
	e["at"] = at.String()
	g.events = append(g.events, e)
}

// drawGroups makes a group in each zone for the usual machine type, and for up to two others.
func (g *generator) drawGroups() {
	type machineType struct {
		name           string
		cores, perCore int // GiB
		discount       float64
	}
	others := []machineType{
		{"spot", g.cores, 4, 0.35}, {"spot2", g.cores, 4, 0.4}, {"large", 4 * g.cores, 4, 1},
		{"small", g.cores / 2, 4, 1}, {"highmem", g.cores, 8, 1}, {"highcpu", 2 * g.cores, 2, 1},
	}
	g.Shuffle(len(others), func(a, b int) { others[a], others[b] = others[b], others[a] })
	for i, t := range append([]machineType{{"std", g.cores, 4, 1}}, others[:g.IntN(3)]...) {
		price := float64(t.cores) * (0.03 + 0.004*float64(t.perCore)) * t.discount * g.between(0.95, 1.05)
		boot, most := g.span(30*time.Second, 4*time.Minute), 100
		if i > 0 && g.chance(0.2) {
			most = 1 + g.nodes/6
		}
		for _, zone := range g.zones {
			group := fields{
				"name": t.name + "-" + zone, "zone": zone, "cpu": t.cores, "memory": fmt.Sprint(t.cores*t.perCore, "Gi"),
				"price": math.Round(price*1000) / 1000, "boot": boot.String(), "max": most, "size": 0,
				"labels": fields{"pool": t.name},
			}
			if i == 0 {
				group["min"] = pick(g, 0, 1, 1)
			}
			g.groups = append(g.groups, group)
		}
	}
}

// drawOpeningSizes starts with anything from too few nodes to twice too many.
func (g *generator) drawOpeningSizes() {
	used := g.groups
	if g.chance(0.5) {
		used = used[:len(g.zones)]
	}
	cores := g.opening * g.between(1, 2.5)
	for i := 0; (cores > 0 || i < max(5, len(g.zones))) && i < 100; i++ {
		group := used[i%len(used)]
		if size := number(group["size"]); size < number(group["max"]) {
			group["size"] = size + 1
			cores -= float64(number(group["cpu"]))
		}
	}
}

func number(v any) int {
	n, _ := v.(int)
	return n
}

func (g *generator) drawDaemonSets() {
	for i := range g.IntN(4) {
		g.workloads = append(g.workloads, fields{
			"name": fmt.Sprint("agent", i), "kind": "DaemonSet", "tolerates": []string{"*"},
			"cpu": pick(g, "50m", "100m", "250m"), "memory": pick(g, "128Mi", "256Mi", "512Mi"),
			"startup": g.span(2*time.Second, time.Minute).String(),
		})
	}
}

// workload adds one whose pods each request so many cores, and start and end in seconds or in up to ten minutes.
func (g *generator) workload(name string, cores float64) fields {
	slowest := pick(g, time.Minute, time.Minute, 10*time.Minute)
	shutdown := g.span(time.Second, slowest)
	spec := fields{"terminationGracePeriodSeconds": max(30, int(shutdown.Seconds()))}
	if g.chance(0.25) {
		spec["priority"] = pick(g, -5, 100, 1000, 100000)
	}
	w := fields{
		"name": name, "cpu": fmt.Sprint(int(cores*1000), "m"),
		"memory":  fmt.Sprint(int(cores*1024)*pick(g, 1, 2, 2, 3, 4, 5), "Mi"),
		"startup": g.span(3*time.Second, slowest).String(), "shutdown": shutdown.String(), "spec": spec,
	}
	g.workloads = append(g.workloads, w)
	return w
}

// drawSurge adds a service that grows at once from next to nothing to over half of the nodes' cores.
func (g *generator) drawSurge() {
	share := pick(g, 0.125, 0.2, 0.3)
	w := g.workload("front", float64(g.cores)*share)
	w["replicas"] = len(g.zones)
	if g.chance(0.6) {
		w["spread"] = "zone"
	}
	if g.chance(0.5) {
		w["budget"] = fields{"maxUnavailable": "10%"}
	}
	at := g.moment()
	g.event(at, fields{"workload": "front", "replicas": int(float64(g.nodes) * g.between(0.5, 0.8) / share)})
	if g.chance(0.3) {
		g.event(at+g.moment(), fields{"workload": "front", "replicas": 2 * len(g.zones)})
	}
}

// drawServices divides a share of the nodes' cores among Deployments and StatefulSets.
func (g *generator) drawServices(share float64) {
	count := 2 + g.IntN(4+g.nodes/4)
	for i := range count {
		cores := float64(g.cores) * pick(g, 0.03, 0.0625, 0.0625, 0.125, 0.125, 0.2, 0.25, 0.4)
		total := float64(g.nodes*g.cores) * share / float64(count) * g.between(0.4, 1.6)
		peak := min(max(1, int(total/cores)), 20+g.nodes)
		w := g.workload(fmt.Sprint("app", i), cores)
		if g.chance(0.2) {
			peak = min(peak, 9)
			g.drawState(w)
		}
		peak = g.drawPlacement(w, i, peak)
		switch {
		case g.chance(0.5):
			w["budget"] = pick(g, fields{"maxUnavailable": 1}, fields{"maxUnavailable": 1},
				fields{"maxUnavailable": "25%"}, fields{"minAvailable": "50%"}, fields{"minAvailable": 1})
		case peak <= 3 && g.chance(0.2):
			w["safeToEvict"] = false
		}
		g.opening += cores * float64(g.drawDemand(w, peak))
	}
}

func (g *generator) drawState(w fields) {
	volume := fields{"csi": fields{"driver": "disk.example.com"}}
	if g.chance(0.4) {
		rule := fields{"key": zoneLabel, "operator": "In", "values": []string{pick(g, g.zones...)}}
		volume["nodeAffinity"] = fields{"required": fields{"nodeSelectorTerms": []fields{{"matchExpressions": []fields{rule}}}}}
	}
	w["kind"], w["volume"] = "StatefulSet", volume
}

const (
	zoneLabel = "topology.kubernetes.io/zone"
	hostLabel = "kubernetes.io/hostname"
)

// drawPlacement gives the i-th service a rule or none, and returns the most replicas that go with it.
func (g *generator) drawPlacement(w fields, i, peak int) int {
	spec, _ := w["spec"].(fields)
	own := fields{"matchLabels": fields{"app": w["name"]}}
	volume, _ := w["volume"].(fields)
	switch rule := g.IntN(12); {
	case volume["nodeAffinity"] != nil:
	case rule < 3:
		w["spread"] = "zone"
	case rule == 3:
		w["onePerNode"] = true
		return min(peak, 2+g.nodes/3)
	case rule == 4:
		spec["topologySpreadConstraints"] = []fields{{
			"maxSkew": 1, "topologyKey": pick(g, zoneLabel, hostLabel), "whenUnsatisfiable": "ScheduleAnyway",
			"labelSelector": own,
		}}
	case rule == 5:
		term := fields{"weight": 100, "podAffinityTerm": fields{"topologyKey": hostLabel, "labelSelector": own}}
		spec["affinity"] = fields{"podAntiAffinity": fields{"preferredDuringSchedulingIgnoredDuringExecution": []fields{term}}}
	case rule == 6 && i > 0:
		term := fields{"topologyKey": zoneLabel, "labelSelector": fields{"matchLabels": fields{"app": "app0"}}}
		spec["affinity"] = fields{"podAffinity": fields{"requiredDuringSchedulingIgnoredDuringExecution": []fields{term}}}
	case rule == 7:
		w["nodeSelector"] = pick(g, fields{"pool": "std"}, fields{zoneLabel: pick(g, g.zones...)})
	case rule == 8 && g.chance(0.3):
		w["spread"] = "node"
		return min(peak, 2+g.nodes/3)
	}
	return peak
}

// drawDemand keeps a service level, or steps or ramps it, and returns its replicas at the start.
func (g *generator) drawDemand(w fields, peak int) int {
	low := max(1, int(float64(peak)*g.between(0.1, 0.5)))
	from, to := peak, peak
	switch g.IntN(5) {
	case 0, 1:
		from = low
	case 2:
		to = low
	}
	at := g.moment()
	switch {
	case g.chance(0.2):
		w["traffic"] = fields{"0s": from, (at / 2).String(): peak, at.String(): to}
	case from != to:
		w["replicas"] = from
		g.event(at, fields{"workload": w["name"], "replicas": to})
	default:
		w["replicas"] = from
	}
	if g.chance(0.15) {
		g.event(g.moment(), fields{"workload": w["name"], "rollout": true})
	}
	return from
}

// drawJobs adds batches that take up to half of the nodes, and leave the services scattered when they end.
func (g *generator) drawJobs() {
	for i := range pick(g, 0, 1, 1, 2) {
		share := pick(g, 0.125, 0.25, 0.55)
		w := g.job(fmt.Sprint("batch", i), float64(g.cores)*share)
		pods := max(1, int(float64(g.nodes)*g.between(0.1, 0.3)/share))
		g.event(g.moment(), fields{"workload": w["name"], "replicas": pods})
	}
}

func (g *generator) job(name string, cores float64) fields {
	w := g.workload(name, cores)
	w["kind"], w["replicas"] = "Job", 0
	w["runs"] = g.span(5*time.Minute, time.Hour).String()
	if g.chance(0.3) {
		w["safeToEvict"] = false
	}
	return w
}

// drawGPUs adds a cheap and a dear GPU group, which boot slowly, and work for them.
func (g *generator) drawGPUs() {
	boot := g.span(3*time.Minute, 10*time.Minute).String()
	for _, group := range []fields{
		{"name": "l4", "cpu": 8, "memory": "32Gi", "price": 0.85, "resources": fields{string(gpuResource): 1}},
		pick(g,
			fields{"name": "a100", "cpu": 12, "memory": "85Gi", "price": 3.67, "resources": fields{string(gpuResource): 1}},
			fields{"name": "l4x4", "cpu": 48, "memory": "192Gi", "price": 4.0, "resources": fields{string(gpuResource): 4}}),
	} {
		group["zone"], group["boot"] = g.zones[0], boot
		group["max"], group["size"] = 30, 0
		group["taints"] = []string{string(gpuResource) + "=present:NoSchedule"}
		g.groups = append(g.groups, group)
	}
	var w fields
	if g.chance(0.7) {
		w = g.job("train", 4)
	} else {
		w = g.workload("infer", 2)
		w["replicas"] = 0
	}
	w["resources"], w["tolerates"] = fields{string(gpuResource): 1}, []string{string(gpuResource)}
	g.event(g.moment(), fields{"workload": w["name"], "replicas": 1 + g.IntN(8+g.nodes/5)})
}

// drawStockOut sells out a zone, all but the usual machine type, or any groups at all. Some get stock again.
func (g *generator) drawStockOut() {
	zone := pick(g, g.zones...)
	hit := pick(g,
		func(i int) bool { return g.groups[i]["zone"] == zone },
		func(i int) bool { return i >= len(g.zones) },
		func(int) bool { return g.chance(0.4) })
	modes := []string{"refuse", "fail", "hang", "silent"}
	if g.chance(0.6) {
		modes = []string{pick(g, modes...)}
	}
	from := pick(g, 0, g.moment()/2)
	until := pick(g, 0, 0, from+g.moment())
	for i, group := range g.groups {
		if !hit(i) {
			continue
		}
		group["soldOut"] = pick(g, modes...)
		stock := number(group["size"]) + pick(g, 0, 0, 0, 1, 3)
		if from == 0 {
			group["stock"] = stock
		} else {
			g.event(from, fields{"group": group["name"], "set": fields{"stock": stock}})
		}
		if until > 0 {
			g.event(until, fields{"group": group["name"], "set": fields{"stock": "unlimited"}})
		}
	}
}

// drawGroupRollout keeps a group from shrinking for a while.
func (g *generator) drawGroupRollout() {
	name, from := pick(g, g.groups...)["name"], g.moment()
	g.event(from, fields{"group": name, "set": fields{"rollout": true}})
	g.event(from+g.moment()/2, fields{"group": name, "set": fields{"rollout": false}})
}

func (g *generator) drawFlags() {
	if g.chance(0.4) {
		g.flags = append(g.flags, "--consolidate")
	}
	if g.chance(0.25) {
		g.flags = append(g.flags, "--balance-similar-node-groups")
	}
	if g.chance(0.2) {
		g.flags = append(g.flags, "--scale-down-utilization-threshold="+pick(g, "0.4", "0.65", "0.8"))
	}
	switch g.IntN(8) {
	case 0:
		g.flags = append(g.flags, "--expander=least-waste")
	case 1:
		g.flags = append(g.flags, "--expander=priority")
		for row := range slices.Chunk(g.groups, len(g.zones)) {
			priority := 10 * (1 + g.IntN(3))
			for _, group := range row {
				group["priority"] = priority
			}
		}
	}
}
