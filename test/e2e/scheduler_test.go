package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/fit/fittest"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

const (
	comparisonsVariable = "BELLOWS_SCHEDULER_COMPARISONS"
	seedVariable        = "BELLOWS_SCHEDULER_SEED"
	defaultComparisons  = 2000
	mostDisagreements   = 5
)

func numberFromEnv(t testing.TB, name string, fallback int) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(fallback)))
	if err != nil || n < 0 {
		t.Fatalf("%s is %q, not a whole number", name, os.Getenv(name))
	}
	return n
}

// TestSchedulerAgreesWithTheFitEngine lets kube-scheduler work through the pending pods of random clusters, and
// replays its log on the engine. At each attempt both must find the same feasible nodes and give them the same
// scores, or else refuse the pod for the same reasons. Each pod then goes where the scheduler put it, so that the
// later attempts check the engine's what-ifs too.
func TestSchedulerAgreesWithTheFitEngine(t *testing.T) {
	t.Parallel()
	wanted := numberFromEnv(t, comparisonsVariable, defaultComparisons)
	c := rig.NewOwn(t, rig.Options{
		// Pods carry their own priority and overhead, and nothing runs that would take a finalizer off.
		APIServerFlags: []string{"--disable-admission-plugins=Priority,RuntimeClass,StorageObjectInUseProtection"},
		SchedulerFlags: schedulerLogFlags, Controllers: []string{}, NoKubelets: true,
	})
	server, err := c.Kube.Discovery().ServerVersion()
	mustSucceed(t, err)
	minor, err := strconv.Atoi(strings.TrimRight(server.Minor, "+"))
	mustSucceed(t, err)
	options := fittest.Options{Nodes: 14, Pending: 140, Volumes: true, Devices: minor >= 34, Resizes: minor >= 33}
	// Old schedulers score a node as if the sidecars on it had ended, which the engine does not copy.
	options.Sidecars = minor >= 32

	score := scoreboard{accepted: map[string]int{}, rejected: map[string]int{}}
	var stored []runtime.Object
	for seed := numberFromEnv(t, seedVariable, 1); score.compared < wanted && score.disagreed < mostDisagreements; seed++ {
		world := fittest.New(uint64(seed), options)
		c.RestartScheduler(world.Config, func() {
			clearWorld(t, c, stored)
			storeWorld(t, c, world.Objects)
			stored = world.Objects
		})
		r := newReplay(t, seed, world, cluster.Version(minor), &score)
		for _, a := range awaitAttempts(t, c, len(r.snapshot.Pending)) {
			r.compare(a)
		}
		if seed%20 == 0 {
			t.Logf("%d pods compared, up to seed %d", score.compared, seed)
		}
	}

	t.Logf("%d pods compared with kube-scheduler %s: %d were scored on several nodes, and %d refused", score.compared, server.GitVersion, score.scored, score.refused)
	for _, f := range schedulerFilters {
		t.Logf("%-18s accepted %7d, rejected %7d", f.name, score.accepted[f.name], score.rejected[f.name])
		untried := score.accepted[f.name] == 0 || score.rejected[f.name] == 0
		if untried && score.compared >= defaultComparisons && (options.Devices || f.name != "DynamicResources") {
			t.Errorf("%s did not both accept and reject", f.name)
		}
	}
}

// awaitAttempts returns the scheduler's attempts up to the one in which it has tried every pending pod.
func awaitAttempts(t *testing.T, c *rig.Cluster, pending int) []*attempt {
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(500 * time.Millisecond) {
		log, err := os.ReadFile(c.LogFile("kube-scheduler"))
		mustSucceed(t, err)
		attempts, tried := readAttempts(string(log)), map[string]bool{}
		for i := 0; i < len(attempts) && attempts[i].settled(); i++ {
			if tried[attempts[i].pod] = true; len(tried) == pending {
				return attempts[:i+1]
			}
		}
		if time.Now().After(deadline) {
			t.Fatalf("the scheduler settled %d of %d pods. Its log ends:\n%s", len(tried), pending, log[max(0, len(log)-3000):])
		}
	}
}

type scoreboard struct {
	compared, scored, refused, disagreed int
	accepted, rejected                   map[string]int // pairs of a pod and a node, by filter
}

// schedulerFilters says how to tell a filter's rejection, and when a node that passes was a real test of it.
var schedulerFilters = []struct {
	name    string
	rejects *regexp.Regexp
	tested  func(*cluster.Pod, *cluster.Node) bool
}{
	{"NodeUnschedulable", regexp.MustCompile(`were unschedulable`), func(_ *cluster.Pod, n *cluster.Node) bool { return n.Unschedulable }},
	{"TaintToleration", regexp.MustCompile(`untolerated`), func(_ *cluster.Pod, n *cluster.Node) bool {
		return slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
	}},
	{"NodeAffinity", regexp.MustCompile(`affinity/selector|enforced`), func(p *cluster.Pod, _ *cluster.Node) bool { return len(p.NodeSelector) > 0 }},
	{"NodePorts", regexp.MustCompile(`free ports`), func(p *cluster.Pod, _ *cluster.Node) bool { return len(p.Ports) > 0 }},
	{"NodeResourcesFit", regexp.MustCompile(`Insufficient|Too many`), func(p *cluster.Pod, _ *cluster.Node) bool { return p.Requests.CPU > 0 }},
	{"VolumeRestrictions", regexp.MustCompile(`available disk|ReadWriteOncePod`), func(p *cluster.Pod, _ *cluster.Node) bool {
		return slices.ContainsFunc(p.Disks, func(v corev1.Volume) bool { return v.GCEPersistentDisk != nil })
	}},
	{"NodeVolumeLimits", regexp.MustCompile(`max volume count`), func(p *cluster.Pod, n *cluster.Node) bool { return len(p.Disks) > 0 && n.CSI != nil }},
	{"VolumeBinding", regexp.MustCompile(`PersistentVolume's|to bind|free storage|unbound`), hasVolumeClaim},
	{"VolumeZone", regexp.MustCompile(`volume zone`), hasVolumeClaim},
	{"PodTopologySpread", regexp.MustCompile(`topology spread`), func(p *cluster.Pod, _ *cluster.Node) bool {
		return slices.ContainsFunc(p.Spread, func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.DoNotSchedule })
	}},
	{"InterPodAffinity", regexp.MustCompile(`affinity rules`), func(p *cluster.Pod, _ *cluster.Node) bool {
		return p.Affinity != nil && p.Affinity.PodAffinity != nil && len(p.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
	}},
	{"DynamicResources", regexp.MustCompile(`allocate all|resourceclaim`), func(p *cluster.Pod, _ *cluster.Node) bool { return len(p.Claims) > 0 }},
}

func hasVolumeClaim(p *cluster.Pod, _ *cluster.Node) bool {
	return slices.ContainsFunc(p.Disks, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

// replay follows the scheduler through one world.
type replay struct {
	t        *testing.T
	seed     int
	world    fittest.World
	snapshot *cluster.Snapshot
	engine   *fit.Engine
	all      fit.Set
	tried    map[string]bool
	score    *scoreboard
	failed   bool // later disagreements in the same world may only follow from the first
}

func newReplay(t *testing.T, seed int, world fittest.World, version cluster.Version, score *scoreboard) *replay {
	store := clustertest.Store(nil, world.Objects...)
	store.Apply(cluster.VersionSeen{Version: version})
	config, err := fit.ParseConfig([]byte(world.Config))
	mustSucceed(t, err)
	r := &replay{t: t, seed: seed, world: world, snapshot: store.Snapshot(), tried: map[string]bool{}, score: score}
	r.engine = fit.New(r.snapshot, config)
	for i := range r.snapshot.Nodes {
		r.all.Add(fit.NodeID(i))
	}
	return r
}

func (r *replay) compare(a *attempt) {
	p := r.snapshot.Pending[slices.IndexFunc(r.snapshot.Pending, func(p *cluster.Pod) bool { return p.Key == a.pod })]
	scores, reasons := r.engine.Scores(p, r.all), map[string]int{}
	for id := range r.all.All {
		if why := r.engine.Why(p, id); why != nil {
			for _, reason := range why.Reasons {
				reasons[reason]++
			}
		}
	}
	if !r.tried[p.Key] {
		r.tried[p.Key] = true
		r.count(p, scores, reasons)
	}
	if problem := r.disagreement(p, a, scores, reasons); problem != "" && !r.failed {
		r.failed = true
		r.score.disagreed++
		r.t.Errorf("%s: %s\n%s", p.Key, problem, r.describe(p, a, scores))
	}
	if i, ok := r.snapshot.NodeIndex(a.chosen); ok {
		r.engine.Place(p, fit.NodeID(i))
	}
}

func (r *replay) count(p *cluster.Pod, scores map[fit.NodeID]int64, reasons map[string]int) {
	r.score.compared++
	if len(scores) == 0 {
		r.score.refused++
	} else if len(scores) > 1 {
		r.score.scored++
	}
	for _, f := range schedulerFilters {
		for reason, nodes := range reasons {
			if f.rejects.MatchString(reason) {
				r.score.rejected[f.name] += nodes
			}
		}
		for id := range scores {
			if f.tested(p, r.engine.Node(id)) {
				r.score.accepted[f.name]++
			}
		}
	}
}

func (r *replay) disagreement(p *cluster.Pod, a *attempt, scores map[fit.NodeID]int64, reasons map[string]int) string {
	if a.chosen == "" {
		if len(scores) > 0 || !sameReasons(a.refusal, reasons, r.snapshot.Version) {
			return "the scheduler says " + a.refusal
		}
		return ""
	}
	i, _ := r.snapshot.NodeIndex(a.chosen)
	chosen, theirs := fit.NodeID(i), maps.Clone(a.scores)
	if len(theirs) == 0 {
		theirs[a.chosen] = 0
	}
	for id := range r.all.All {
		name := r.engine.Node(id).Name
		_, feasible := theirs[name]
		if _, fits := scores[id]; fits != feasible {
			return "the feasible nodes differ, first at " + name
		}
	}
	for id, score := range scores {
		if name := r.engine.Node(id).Name; score-scores[chosen] != theirs[name]-theirs[a.chosen] || score > scores[chosen] {
			return "the scores differ, between " + name + " and the chosen " + a.chosen
		}
	}
	if best, _ := r.engine.Best(p, r.all, uint64(r.seed)); scores[best] != scores[chosen] {
		return "the engine's best node is not a top scorer: " + r.engine.Node(best).Name
	}
	return ""
}

var (
	countedReason = regexp.MustCompile(`^(\d+) (.*)`)
	namedTaint    = regexp.MustCompile(`untolerated taint \{.*?\}`)
	olderWording  = strings.NewReplacer(
		"node(s) had volume node affinity conflict", "node(s) didn't match PersistentVolume's node affinity",
		"node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode",
		"node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod",
	)
)

// sameReasons compares how many nodes were rejected for each reason. A pod that the scheduler refused outright, or
// tried on only some nodes, has no such counts.
func sameReasons(message string, ours map[string]int, version cluster.Version) bool {
	_, list, ok := strings.Cut(message, "nodes are available: ")
	list, _, _ = strings.Cut(list, ". ")
	list = namedTaint.ReplaceAllString(olderWording.Replace(list), "untolerated taint(s)")
	theirs := map[string]int{}
	for entry := range strings.SplitSeq(strings.TrimSuffix(list, "."), ", ") {
		m := countedReason.FindStringSubmatch(entry)
		if m == nil || strings.Contains(entry, "didn't satisfy plugin(s)") || strings.Contains(entry, "prefilter") {
			return ok
		}
		count, _ := strconv.Atoi(m[1])
		theirs[m[2]] += count
	}
	if version >= 31 {
		return maps.Equal(theirs, ours)
	}
	// Older schedulers leave the nodes that they did not try out of the message.
	for reason, count := range theirs {
		if count > ours[reason] {
			return false
		}
	}
	return true
}

// describe prints a disagreement: the pod, both answers for each node, and how to see it again.
func (r *replay) describe(p *cluster.Pod, a *attempt, scores map[fit.NodeID]int64) string {
	var b strings.Builder
	fmt.Fprintf(&b, "to replay this cluster alone: %s=%d %s=1 go test ./test/e2e -run %s\n", seedVariable, r.seed, comparisonsVariable, r.t.Name())
	for id := range r.all.All {
		name, ours, theirs := r.engine.Node(id).Name, fmt.Sprint(scores[id]), "no"
		if why := r.engine.Why(p, id); why != nil {
			ours = fmt.Sprint(why.Reasons, " ", why.Detail)
		}
		if score, ok := a.scores[name]; ok || name == a.chosen {
			theirs = fmt.Sprint(score)
		}
		fmt.Fprintf(&b, "%s  scheduler: %-4s engine: %s %s\n", name, theirs, ours, a.parts[name])
	}
	for _, other := range r.snapshot.Pending {
		if other.Nominated != "" {
			fmt.Fprintf(&b, "%s is nominated to %s\n", other.Key, other.Nominated)
		}
	}
	for _, o := range r.world.Objects {
		if pod, ok := o.(*corev1.Pod); ok && pod.UID == p.UID {
			text, err := yaml.Marshal(&corev1.PodTemplateSpec{Spec: pod.Spec})
			mustSucceed(r.t, err)
			fmt.Fprintf(&b, "labels: %v\n%s", pod.Labels, text)
		}
	}
	return b.String()
}
