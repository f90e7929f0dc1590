package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bellows-autoscaler/bellows/internal/document"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// checker keeps the first fault that it is shown.
type checker struct {
	err               error
	groups, workloads []string
	priorities        []string // the names of the PriorityClasses
}

func (c *checker) require(ok bool, path, format string, args ...any) {
	if !ok && c.err == nil {
		c.err = document.Faultf(path, format, args...)
	}
}

func (c *checker) count(n, most int, path string) {
	c.require(n >= 0 && n <= most, path, "want 0 to %d, not %d", most, n)
}

func (c *checker) oneOf(value, what, path string, choices ...string) {
	if !slices.Contains(choices, value) {
		c.require(false, path, "there is no %s %.60q; %s", what, value, document.Suggest(value, choices))
	}
}

func (c *checker) name(name, path string, taken ...string) {
	c.require(name != "", path, "is required")
	c.require(len(name) <= 50 && len(validation.IsDNS1123Subdomain(name)) == 0, path,
		"want up to 50 lower-case letters, digits, dots and dashes, not %.60q", name)
	c.require(!slices.Contains(taken, name), path, "%q is used twice", name)
}

func (s *Scenario) check() error {
	c := checker{priorities: s.priorityClasses()}
	c.require(s.Duration >= time.Second && s.Duration <= maxDuration, "duration", "want 1s to %s", text.Span(maxDuration))
	c.require(s.WatchLag <= time.Hour, "watchLag", "want at most 1h")
	c.count(s.Scheduler.Rate, 100_000, "scheduler.rate")
	c.flags(s.Flags)
	c.require(len(s.Groups) > 0, "groups", "want at least one group")
	nodes, pods := 0, 0
	for i := range s.Groups {
		g, path := &s.Groups[i], fmt.Sprintf("groups[%d]", i)
		c.name(g.Name, path+".name", c.groups...)
		c.group(g, path)
		c.groups = append(c.groups, g.Name)
		nodes += g.StartSize()
		c.require(nodes <= MaxNodes, path+".size", "the groups start with %d nodes, and the limit is %d", nodes, MaxNodes)
	}
	for i := range s.Workloads {
		w, path := &s.Workloads[i], fmt.Sprintf("workloads[%d]", i)
		c.name(w.Name, path+".name", c.workloads...)
		c.workload(w, path)
		c.workloads = append(c.workloads, w.Name)
		pods += s.peak(w)
		c.require(pods <= maxPods, path, "the workloads peak at %d pods, and the limit is %d", pods, maxPods)
	}
	for i, o := range s.Objects {
		c.object(o, fmt.Sprintf("objects[%d]", i))
	}
	for i := range s.Events {
		c.event(s, &s.Events[i], fmt.Sprintf("events[%d]", i))
	}
	return c.err
}

// peak is the most pods that a workload is ever asked to run.
func (s *Scenario) peak(w *Workload) int {
	if w.Kind == DaemonSet {
		nodes := 0
		for _, g := range s.Groups {
			nodes += max(g.Max, g.StartSize())
		}
		return min(nodes, MaxNodes)
	}
	most := 1
	if w.Replicas != nil {
		most = *w.Replicas
	}
	for _, n := range w.Traffic {
		most = max(most, n)
	}
	for _, e := range s.Events {
		if e.Workload == w.Name && e.Replicas != nil {
			most = max(most, *e.Replicas)
		}
	}
	return most
}

// flags blames the first flag with which the whole line's fault appears.
func (c *checker) flags(args []string) {
	const most = 200
	c.require(len(args) <= most, "flags", "has %d items, and the limit is %d", len(args), most)
	_, whole := flags.Parse(args)
	for i := 0; whole != nil && c.err == nil; i++ {
		_, err := flags.Parse(args[:i+1])
		c.require(err == nil || err.Error() != whole.Error(), fmt.Sprintf("flags[%d]", i), "%v", whole)
	}
}

func (c *checker) group(g *Group, path string) {
	c.count(g.Min, MaxNodes, path+".min")
	c.count(g.Max, MaxNodes, path+".max")
	c.count(g.StartSize(), MaxNodes, path+".size")
	c.require(g.Min <= g.Max, path+".min", "%d is above the max of %d", g.Min, g.Max)
	c.require(!g.CPU.IsZero(), path+".cpu", "is required")
	c.require(!g.Memory.IsZero(), path+".memory", "is required")
	c.require(g.Price >= 0 && g.Price <= 1e6, path+".price", "want an hourly price from 0 to 1000000")
	c.require(g.Jitter == nil || *g.Jitter <= g.Boot, path+".jitter", "want at most the boot of %s", text.Span(g.Boot))
	c.require(g.Billing <= maxDuration, path+".billing", "want at most %s", text.Span(maxDuration))
	c.require(len(validation.IsValidLabelValue(g.Zone)) == 0, path+".zone", "%.60q is not a valid label value", g.Zone)
	c.oneOf(string(g.SoldOut),
		"way to be sold out called", path+".soldOut", string(Refuse), string(Fail), string(Hang), string(Silent))
	c.amounts(&g.Amounts, path)
	c.amounts(&g.Joins.Amounts, path+".joins")
	c.labels(g.Labels, path+".labels")
	c.settings(g, path+".settings.")
	c.labels(g.Joins.Labels, path+".joins.labels")
	for _, driver := range slices.Sorted(maps.Keys(g.Joins.VolumeLimits)) {
		c.count(int(g.Joins.VolumeLimits[driver]), maxPods, path+".joins.volumeLimits."+driver)
	}
}

func (c *checker) settings(g *Group, path string) {
	for _, key := range slices.Sorted(maps.Keys(g.Settings)) {
		c.require(kit.IsSetting(key), path+key, "want a key such as %s", kit.OnlyDuringKey)
		_, warnings := kit.ReadSettings(g.Name, map[string]string{key: g.Settings[key]})
		for _, bad := range warnings {
			c.require(false, path+key, "%s", bad.Message)
		}
	}
}

func (c *checker) amounts(a *Amounts, path string) {
	c.require(a.CPU.CmpInt64(100_000) <= 0, path+".cpu", "want a number of cores, such as 500m or 4, not %s", &a.CPU)
	c.require(a.Memory.IsZero() || a.Memory.CmpInt64(1e6) >= 0, path+".memory",
		"%s counts bytes; add a unit such as Mi or Gi", &a.Memory)
	c.require(a.Disk.IsZero() || a.Disk.CmpInt64(1e6) >= 0, path+".disk",
		"%s counts bytes; add a unit such as Mi or Gi", &a.Disk)
	for _, name := range slices.Sorted(maps.Keys(a.Resources)) {
		counted := name == corev1.ResourcePods || strings.Contains(string(name), "/") ||
			strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
		c.require(counted, path+".resources."+string(name), "want pods, hugepages-SIZE or a name such as nvidia.com/gpu")
	}
}

func (c *checker) labels(set map[string]string, path string) {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		c.require(len(validation.IsQualifiedName(key)) == 0, path+"."+key, "is not a valid label key")
		c.require(len(validation.IsValidLabelValue(set[key])) == 0, path+"."+key,
			"%.60q is not a valid label value", set[key])
	}
}

func (c *checker) workload(w *Workload, path string) {
	c.name(w.Namespace, path+".namespace")
	c.oneOf(string(w.Kind),
		"kind", path+".kind", string(Deployment), string(StatefulSet), string(DaemonSet), string(Job), string(BarePod))
	c.amounts(&w.Amounts, path)
	c.labels(w.Labels, path+".labels")
	c.labels(w.NodeSelector, path+".nodeSelector")
	c.traffic(w, path)
	if w.Replicas != nil {
		c.count(*w.Replicas, maxPods, path+".replicas")
		c.require(w.Kind != DaemonSet, path+".replicas", "a DaemonSet has none")
	}
	c.require(w.Kind != DaemonSet || w.Nodes == nil, path+".nodes", "a DaemonSet chooses its own")
	c.require(w.Kind != Job || w.Runs > 0, path+".runs", "a Job needs to say how long each pod runs")
	c.require(w.Kind == Job || w.Runs == 0, path+".runs", "is only for a Job")
	if w.Spread != "" {
		c.oneOf(w.Spread, "spread by", path+".spread", slices.Sorted(maps.Keys(spreadKeys))...)
	}
	for i, node := range w.Nodes {
		c.node(node, fmt.Sprintf("%s.nodes[%d]", path, i))
	}
	for i, key := range w.Tolerates {
		c.require(key == "*" || len(validation.IsQualifiedName(key)) == 0, fmt.Sprintf("%s.tolerates[%d]", path, i),
			"want a taint's key alone, or \"*\", not %.60q", key)
	}
	if w.PDB != nil {
		c.pdb(w.PDB.MinAvailable, w.PDB.MaxUnavailable, path+".budget")
	}
	c.podSpec(&w.Spec, path+".spec")
}

func (c *checker) traffic(w *Workload, path string) {
	if len(w.Traffic) == 0 {
		c.require(w.Repeat == 0, path+".repeat", "needs traffic")
		c.require(w.Noise == 0, path+".noise", "needs traffic")
		return
	}
	c.require(w.Kind == Deployment || w.Kind == StatefulSet, path+".traffic", "is only for a Deployment or a StatefulSet")
	c.require(w.Replicas == nil, path+".replicas", "cannot be given with traffic")
	c.require(w.Noise >= 0 && w.Noise <= 1, path+".noise", "want a share from 0 to 1, such as 0.1")
	c.require(w.Repeat == 0 || w.Repeat >= time.Minute, path+".repeat", "want at least 1m")
	for _, at := range slices.Sorted(maps.Keys(w.Traffic)) {
		c.count(w.Traffic[at], maxPods, path+".traffic")
		c.require(w.Repeat == 0 || at <= w.Repeat, path+".traffic", "the point at %s is later than repeat", text.Span(at))
	}
}

// podSpec refuses what no controller of the simulated cluster would serve.
func (c *checker) podSpec(spec *corev1.PodSpec, path string) {
	c.require(spec.NodeName == "", path+".nodeName", "is not simulated; use the workload's nodes")
	if spec.PriorityClassName != "" && spec.Priority == nil {
		c.oneOf(spec.PriorityClassName, "PriorityClass among the objects called", path+".priorityClassName", c.priorities...)
	}
	c.require(len(spec.ResourceClaims) == 0, path+".resourceClaims", "are not simulated")
	grace := spec.TerminationGracePeriodSeconds
	c.require(grace == nil || *grace >= 0 && *grace <= int64(maxDuration.Seconds()),
		path+".terminationGracePeriodSeconds", "want 0 to %s", text.Span(maxDuration))
	for i, v := range spec.Volumes {
		c.require(v.Ephemeral == nil, fmt.Sprintf("%s.volumes[%d].ephemeral", path, i),
			"is not simulated; use the workload's volume")
	}
	for i, t := range spec.TopologySpreadConstraints {
		at := fmt.Sprintf("%s.topologySpreadConstraints[%d]", path, i)
		c.require(t.MaxSkew > 0, at+".maxSkew", "want at least 1")
		c.require(t.TopologyKey != "", at+".topologyKey", "is required")
		c.oneOf(string(t.WhenUnsatisfiable),
			"action", at+".whenUnsatisfiable", string(corev1.DoNotSchedule), string(corev1.ScheduleAnyway))
		c.selector(t.LabelSelector, at+".labelSelector")
	}
}

func (c *checker) selector(selector *metav1.LabelSelector, path string) {
	_, err := metav1.LabelSelectorAsSelector(selector)
	c.require(err == nil, path, "%v", err)
}

func (c *checker) pdb(minAvailable, maxUnavailable *intstr.IntOrString, path string) {
	c.require((minAvailable == nil) != (maxUnavailable == nil), path, "want either minAvailable or maxUnavailable")
	for _, v := range []*intstr.IntOrString{minAvailable, maxUnavailable} {
		if v != nil {
			n, err := intstr.GetScaledValueFromIntOrPercent(v, 100, true)
			c.require(err == nil && n >= 0 && (v.Type == intstr.Int || n <= 100), path,
				"want a count or a percentage, not %.60q", v)
		}
	}
}

func (c *checker) object(o Object, path string) {
	c.require(o.GetName() != "", path+".metadata.name", "is required")
	if b, ok := o.APIObject.(*policyv1.PodDisruptionBudget); ok {
		c.pdb(b.Spec.MinAvailable, b.Spec.MaxUnavailable, path+".spec")
		c.selector(b.Spec.Selector, path+".spec.selector")
	}
}

func (c *checker) node(name, path string) {
	dash := strings.LastIndex(name, "-")
	n, err := strconv.Atoi(name[dash+1:])
	c.require(err == nil && n > 0 && slices.Contains(c.groups, name[:max(dash, 0)]), path,
		"no node can be called %.60q; a node is named for its group and numbered from 1", name)
}

func (c *checker) event(s *Scenario, e *Event, path string) {
	c.require(e.At <= s.Duration, path+".at", "%s is after the scenario's duration of %s", text.Span(e.At), text.Span(s.Duration))
	c.require(e.Every == 0 || s.Duration/e.Every <= maxRepeats, path+".every",
		"an event may happen at most %d times", maxRepeats)
	subjects := 0
	for _, given := range []bool{e.Group != "", e.Workload != "", e.Node != "", e.Apply != nil, e.Delete != nil,
		e.Restart != nil} {
		if given {
			subjects++
		}
	}
	c.require(subjects == 1 || subjects == 0 && e.Note != "", path,
		"want exactly one of group, workload, node, apply, delete and restart")
	c.require((e.Group != "") == !e.Set.IsZero() || e.Group != "" && e.Replace != nil, path, "group and set go together")
	c.require((e.Workload != "") == (e.Replicas != nil || e.Rollout), path,
		"workload goes together with replicas or rollout")
	c.require(e.Replicas == nil || !e.Rollout, path, "want either replicas or rollout")
	ofNode := e.Cordon != nil || e.Ready != nil || e.Condition != nil || e.Interrupt != nil ||
		e.Replace != nil && e.Group == ""
	c.require((e.Node != "") == ofNode, path, "node goes together with cordon or ready, condition, interrupt or replace")
	switch {
	case c.err != nil:
	case e.Group != "":
		c.oneOf(e.Group, "group", path+".group", c.groups...)
		c.require(e.Every == 0, path+".every", "a change to a group cannot repeat")
	case e.Rollout:
		c.oneOf(e.Workload, "workload", path+".workload", c.workloads...)
		if i := slices.Index(c.workloads, e.Workload); i >= 0 {
			kind := s.Workloads[i].Kind
			c.require(kind == Deployment || kind == StatefulSet, path+".rollout", "is only for a Deployment or a StatefulSet")
		}
	case e.Workload != "":
		c.oneOf(e.Workload, "workload", path+".workload", c.workloads...)
		c.count(*e.Replicas, maxPods, path+".replicas")
		if i := slices.Index(c.workloads, e.Workload); i >= 0 {
			c.require(s.Workloads[i].Kind != DaemonSet, path+".replicas", "a DaemonSet has none")
			c.require(len(s.Workloads[i].Traffic) == 0, path+".replicas",
				"%s follows its traffic; add a point there", e.Workload)
		}
	case e.Node != "":
		c.node(e.Node, path+".node")
	case e.Apply != nil:
		c.object(*e.Apply, path+".apply")
	case e.Delete != nil:
		c.require(e.Delete.GetName() != "", path+".delete.metadata.name", "is required")
	}
}

// priorityClasses names those that every cluster has, and those among the objects.
func (s *Scenario) priorityClasses() []string {
	names := []string{"system-cluster-critical", "system-node-critical"}
	for _, o := range s.Objects {
		if class, ok := o.APIObject.(*schedulingv1.PriorityClass); ok {
			names = append(names, class.Name)
		}
	}
	return names
}
