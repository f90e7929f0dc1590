package metrics

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// scrape is what the gauges are read from.
type scrape struct {
	*report.View

	alive, succeeded time.Time
}

// adder adds to the series with these label values.
type adder func(value float64, labels ...string)

type gauge struct {
	name   string
	labels string // separated by spaces
	help   string
	read   func(adder)
}

func (g gauge) perGroup() bool { return slices.Contains(strings.Fields(g.labels), "node_group") }

func (g gauge) desc() *prometheus.Desc {
	return prometheus.NewDesc(g.name, g.help, strings.Fields(g.labels), nil)
}

func (g gauge) collect(ch chan<- prometheus.Metric) {
	vec := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: g.name, Help: g.help}, strings.Fields(g.labels))
	g.read(func(value float64, labels ...string) {
		vec.WithLabelValues(list.Map(labels, text.Escape)...).Add(value)
	})
	vec.Collect(ch)
}

func gauges(s *scrape) []gauge {
	const gib = 1 << 30
	return []gauge{
		{
			upstream + "cluster_safe_to_autoscale", "", "1 unless the cluster is too unhealthy to act on.",
			func(add adder) { add(one(s.Plan.Halted == nil)) },
		},
		{upstream + "nodes_count", "state", "Nodes and machines by state.", s.nodeStates},
		{upstream + "node_groups_count", "node_group_type", "Groups.", s.groupTypes},
		{
			upstream + "unschedulable_pods_count", "type",
			"Pending pods that are unschedulable, or that the scheduler has yet to try.",
			s.unschedulable,
		},
		{upstream + "max_nodes_count", "", "Sum of the groups' maxima, cut to --max-nodes-total.", s.maxNodes},
		{upstream + "cluster_cpu_current_cores", "", "Cores of all nodes.", s.capacity(corev1.ResourceCPU, 1000)},
		{upstream + "cluster_memory_current_bytes", "", "Memory of all nodes.", s.capacity(corev1.ResourceMemory, 1)},
		{
			upstream + "cpu_limits_cores", "direction", "--cores-total.",
			func(add adder) { addRange(add, s.Options.Limits.Cores, 1) },
		},
		{
			upstream + "memory_limits_bytes", "direction", "--memory-total.",
			func(add adder) { addRange(add, s.Options.Limits.MemoryGiB, gib) },
		},
		{
			upstream + "node_group_min_count", "node_group", "A group's minimum.",
			s.eachGroup(func(g plan.GroupVerdict) float64 { return float64(g.Group.Min) }),
		},
		{
			upstream + "node_group_max_count", "node_group", "A group's maximum.",
			s.eachGroup(func(g plan.GroupVerdict) float64 { return float64(g.Group.Max) }),
		},
		{
			upstream + "node_group_target_count", "node_group", "A group's target.",
			s.eachGroup(func(g plan.GroupVerdict) float64 { return float64(g.Group.Target) }),
		},
		{
			upstream + "node_group_healthiness", "node_group", "1 for a healthy group.",
			s.eachGroup(func(g plan.GroupVerdict) float64 { return one(g.Healthy) }),
		},
		{
			upstream + "node_group_backoff_status", "node_group reason", "1 for a group that is backed off.",
			s.backoffs,
		},
		{
			upstream + "last_activity", "activity",
			"Unix time of the loop's last turn; for mainSuccessful, the last with a working provider.",
			s.activity,
		},
		{
			upstream + "unneeded_nodes_count", "", "Nodes that can go.",
			func(add adder) { add(float64(len(s.Plan.Disruptions))) },
		},
		{
			upstream + "unremovable_nodes_count", "reason",
			"Nodes that stay, by cluster-autoscaler's number for the nearest reason.",
			s.unremovable,
		},
		{
			upstream + "scale_down_in_cooldown", "",
			"1 while a delay after a scale-up, removal or failure keeps a node.",
			s.cooldown,
		},
		{
			upstream + "pending_node_deletions", "", "Nodes that are being removed.",
			func(add adder) { add(float64(report.ClusterCounts(s.Plan).Leaving)) },
		},
		{
			upstream + "node_taints_count", "type",
			"Taints on nodes: a well-known key, startup-taint, status-taint or other.",
			s.taints,
		},
		{
			own + "nodes", "verdict reason", "Nodes by verdict and reason.",
			s.eachNode(func(*plan.NodeVerdict) float64 { return 1 }),
		},
		{
			own + "nodes_hourly_cost", "verdict reason", "What those nodes cost in an hour.",
			s.eachNode(func(n *plan.NodeVerdict) float64 { return n.Price.Hourly }),
		},
		{
			own + "nodes_to_replace", "cause reason", "Nodes that are to be replaced, by cause and by their verdict's reason.",
			s.toReplace,
		},
		{own + "pending_pods", "verdict reason", "Pending pods by verdict and reason.", s.pendingPods},
		{own + "groups", "reason", "Groups by reason.", s.groupReasons},
		{
			own + "hourly_cost", "",
			"What all nodes cost in an hour; estimated from capacity where no price is known.",
			func(add adder) { add(report.CostOf(s.Plan).Now) },
		},
		{
			own + "planned_hourly_cost", "", "The same once the plan is carried out.",
			func(add adder) { add(report.CostOf(s.Plan).Planned) },
		},
		{
			own + "paused", "", "1 while disruption is paused.",
			func(add adder) { add(one(s.Snapshot.Pause.Active(s.lastTurn()))) },
		},
		{
			own + "provider_up", "", "0 while the provider cannot list its groups.",
			func(add adder) { add(one(s.Snapshot.FleetFault == nil)) },
		},
	}
}

func one(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}

func addRange(add adder, r plan.Range, unit float64) {
	add(float64(r.Min)*unit, "minimum")
	add(float64(r.Max)*unit, "maximum")
}

func (s *scrape) lastTurn() time.Time {
	if s.alive.After(s.Time) {
		return s.alive
	}
	return s.Time
}

func (s *scrape) nodeStates(add adder) {
	c := report.ClusterCounts(s.Plan)
	for state, n := range map[string]int{
		"ready": c.Ready, "unready": c.Unready, "notStarted": c.Starting, "suspended": c.Suspended,
		"unregistered": c.Unregistered, "longUnregistered": c.LongUnregistered,
	} {
		add(float64(n), state)
	}
}

func (s *scrape) unschedulable(add adder) {
	var unschedulable, untried float64
	for _, p := range s.Snapshot.Pending {
		if !p.Gated && !p.Terminating() {
			unschedulable += one(p.Unschedulable)
			untried += one(!p.Unschedulable)
		}
	}
	add(unschedulable, "unschedulable")
	add(untried, "scheduler_unprocessed")
}

func (s *scrape) maxNodes(add adder) {
	most := 0
	for _, g := range s.Plan.Groups {
		most += g.Group.Max
	}
	if limit := s.Options.Limits.MaxNodes; limit > 0 {
		most = min(most, limit)
	}
	add(float64(most))
}

func (s *scrape) capacity(name corev1.ResourceName, unit float64) func(adder) {
	return func(add adder) {
		var sum int64
		for _, n := range s.Snapshot.Nodes {
			sum += n.Capacity.Get(name)
		}
		add(float64(sum) / unit)
	}
}

func (s *scrape) eachGroup(value func(plan.GroupVerdict) float64) func(adder) {
	return func(add adder) {
		for _, g := range s.Plan.Groups {
			add(value(g), g.Group.ID)
		}
	}
}

func (s *scrape) backoffs(add adder) {
	for _, g := range s.Plan.Groups {
		if g.Backoff == nil {
			add(0, g.Group.ID, "")
		} else {
			add(1, g.Group.ID, text.Cut(report.FailureCode(g.Backoff.Failure), 64))
		}
	}
}

func (s *scrape) activity(add adder) {
	for _, activity := range []string{"main", "autoscaling", "scaleUp", "scaleDown"} {
		add(float64(s.lastTurn().Unix()), activity)
	}
	add(float64(max(0, s.succeeded.Unix())), "mainSuccessful")
}

func (s *scrape) unremovable(add adder) {
	for i := range s.Plan.Nodes {
		if number := unremovableNumber(&s.Plan.Nodes[i]); number != 0 {
			add(1, strconv.Itoa(number))
		}
	}
}

func (s *scrape) cooldown(add adder) {
	add(one(slices.ContainsFunc(s.Plan.Nodes, func(n plan.NodeVerdict) bool { return n.Reason == plan.ReasonCoolingDown })))
}

func (s *scrape) taints(add adder) {
	for _, n := range s.Snapshot.Nodes {
		for _, t := range n.Taints {
			add(1, taintType(t.Key, &s.Options.Health))
		}
	}
}

func taintType(key string, h *plan.Health) string {
	domain, _, _ := strings.Cut(key, "/")
	const suffix = ".cluster-autoscaler.kubernetes.io"
	switch {
	case key == cluster.HardTaint, key == cluster.SoftTaint,
		domain == "node.kubernetes.io", domain == "node.cloudprovider.kubernetes.io":
		return key
	case domain == "startup-taint"+suffix, domain == "ignore-taint"+suffix, slices.Contains(h.StartupTaints, key),
		slices.ContainsFunc(h.StartupTaintPrefixes, func(p string) bool { return strings.HasPrefix(key, p) }):
		return "startup-taint"
	case domain == "status-taint"+suffix, slices.Contains(h.StatusTaints, key):
		return "status-taint"
	}
	return "other"
}

func (s *scrape) eachNode(value func(*plan.NodeVerdict) float64) func(adder) {
	return func(add adder) {
		for i := range s.Plan.Nodes {
			n := &s.Plan.Nodes[i]
			add(value(n), report.VerdictWord(n.Remove), string(n.Reason))
		}
	}
}

func (s *scrape) pendingPods(add adder) {
	for i := range s.Plan.Pods {
		add(1, string(s.Plan.Pods[i].Outcome), string(s.Plan.Pods[i].Reason))
	}
}

func (s *scrape) groupReasons(add adder) {
	for _, g := range s.Plan.Groups {
		add(1, string(g.Reason))
	}
}

func (s *scrape) groupTypes(add adder) {
	add(float64(len(s.Plan.Groups)), "autoscaled")
	add(0, "autoprovisioned")
}

func (s *scrape) toReplace(add adder) {
	for i := range s.Plan.Nodes {
		if n := &s.Plan.Nodes[i]; n.Replace != nil {
			add(1, string(n.Replace.Reason), string(n.Reason))
		}
	}
}
