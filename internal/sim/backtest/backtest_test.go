package backtest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/sim"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

const minute = time.Minute

// anHour has a lone replica and a job that another autoscaler evicts, and a second replica that waits for a node.
func anHour(tb testing.TB) []byte {
	w := newWorld(tb, "4", 2)
	w.replicaSet("web")
	web := w.create("ReplicaSet", "web", "3", "n1")
	w.at(5 * minute)
	job := w.create("Job", "report", "3", "n2")
	w.at(10 * minute)
	w.end(web, byEviction)
	w.create("ReplicaSet", "web", "3", "n1")
	w.at(12 * minute)
	w.end(job, byEviction)
	w.at(13 * minute)
	job = w.create("Job", "report", "3", "n2")
	w.at(20 * minute)
	second := w.create("ReplicaSet", "web", "3", "")
	w.at(23 * minute)
	w.addNode("n3", "4", 3*minute)
	w.bind(second, "n3")
	w.at(33 * minute)
	w.finish(job)
	w.at(40 * minute)
	w.end(second, "")
	w.at(50 * minute)
	w.take(cluster.Gone{Kind: cluster.Nodes, Key: "n3"})
	return w.close(time.Hour)
}

func demandOf(t *testing.T, file []byte) (steps []string) {
	t.Helper()
	h, err := read(bytes.NewReader(file))
	must(t, err)
	for _, c := range h.changes() {
		steps = append(steps, fmt.Sprintf("%v %s %+d %v", c.at, c.class.Owner.Name, c.by, c.runs))
	}
	return steps
}

func unzipped(t *testing.T, file []byte) string {
	t.Helper()
	zip, err := gzip.NewReader(bytes.NewReader(file))
	must(t, err)
	plain, err := io.ReadAll(zip)
	must(t, err)
	return string(plain)
}

func TestEvictionsLeaveNoTraceInTheDemand(t *testing.T) {
	want := []string{"5m0s report +0 20m0s", "20m0s web +1 0s", "40m0s web -1 0s"}
	if diff := cmp.Diff(want, demandOf(t, anHour(t))); diff != "" {
		t.Error(diff)
	}
}

func TestAPodThatIsNotReplacedTakesItsDemandWithIt(t *testing.T) {
	w := newWorld(t, "4", 1)
	web := w.create("ReplicaSet", "web", "1", "n1")
	w.at(minute)
	w.end(web, byEviction)
	w.at(5 * minute)
	w.create("ReplicaSet", "web", "1", "n1")
	if diff := cmp.Diff([]string{"1m0s web -1 0s", "5m0s web +1 0s"}, demandOf(t, w.close(time.Hour))); diff != "" {
		t.Error(diff)
	}
}

func TestWhatHappenedStandsBesideTheReplay(t *testing.T) {
	c := replay(t, anHour(t))
	want := Column{
		Recorded: true, Cost: 2.5, NodesAdded: 1, Waited: 1, WaitSeconds: 180, MedianWaitSeconds: 180,
		LongestWaitSeconds: 180, Evictions: 2, LoneReplicas: 1, LostJobSeconds: 7 * 60,
	}
	if diff := cmp.Diff(want, c.Columns[0]); diff != "" {
		t.Error(diff)
	}
	// The job is not evicted, so it ends at 25m and its node goes at 35m. The new one is needed from 20m to 50m.
	got := c.Columns[1]
	if got.Evictions != 0 || got.Waited != 1 || math.Abs(got.WaitSeconds-180) > 25 || math.Abs(got.Cost-2.08) > 0.1 {
		t.Errorf("replayed %+v, want no eviction, one wait of a boot of 3m, and a cost of about 2.08", got)
	}
	if !c.Start.Equal(opened) || c.Recorded[sim.SampleCount/2].CapacityCPU != 12 || c.Recorded[0].CapacityCPU != 8 {
		t.Errorf("starts at %v, with samples %+v and %+v", c.Start, c.Recorded[0], c.Recorded[sim.SampleCount/2])
	}
}

func TestMachinesBootAsUnevenlyAsTheyDid(t *testing.T) {
	w := newWorld(t, "4", 1)
	w.at(10 * minute)
	for i := range 5 {
		w.addNode(fmt.Sprint("new", i), "4", 2*minute+time.Duration(i)*30*time.Second)
	}
	h, err := read(bytes.NewReader(w.close(time.Hour)))
	must(t, err)
	settings, err := flags.Parse(nil)
	must(t, err)
	g := h.Scenario("test", &settings.Control).Groups[0]
	if g.Boot.Round(time.Second) != 3*minute || *g.Jitter != minute || *g.NotReady != 0 {
		t.Errorf("boots in %v give or take %v, the last %v as a node; want 3m, 1m and none", g.Boot, g.Jitter, g.NotReady)
	}
}

// rolledOut has a Deployment of four replicas on two nodes with room for five pods. Its rollout starts at 1m, and the
// recorded autoscaler leaves each new pod waiting for so long. At 2m it is scaled to five.
func rolledOut(t *testing.T, wait time.Duration) []byte {
	w := newWorld(t, "5", 1)
	w.deployed("web-old", 4)
	var old []*corev1.Pod
	for range 4 {
		old = append(old, w.create("ReplicaSet", "web-old", "1", "n1"))
	}
	w.at(minute)
	w.deployed("web-new", 4)
	for i, p := range old {
		next := w.create("ReplicaSet", "web-new", "1", "")
		if i == 0 {
			w.at(2 * minute)
			w.deployed("web-new", 5)
			w.create("ReplicaSet", "web-new", "1", "n1")
		}
		w.at(w.now + wait)
		w.bind(next, "n1")
		w.end(p, "")
	}
	return w.close(2 * time.Hour)
}

func TestARolloutGoesAtTheReplaysPace(t *testing.T) {
	c := replay(t, rolledOut(t, 5*minute))
	if got := c.Columns[1]; got.NodesAdded != 0 || got.Pending != 0 || c.Totals.Pods != 9 {
		t.Errorf("got %+v with %d pods, want the rollout to be over before the fifth replica needs its room", got, c.Totals.Pods)
	}
	if at3m := c.Samples[sim.SampleCount/40]; at3m.DemandCPU != 5 {
		t.Errorf("at 3m: %+v, want five pods", at3m)
	}
}

func TestARolloutThatStoodStillIsReplayedAsItWent(t *testing.T) {
	if got := replay(t, rolledOut(t, 15*minute)).Columns[1]; got.NodesAdded != 1 {
		t.Errorf("got %+v, want a node for the sixth pod", got)
	}
}

func TestAJobOfTheSnapshotRunsOnlyItsRest(t *testing.T) {
	w := newWorld(t, "4", 1)
	w.now = -time.Hour
	job := w.create("Job", "train", "3", "n1")
	w.now = 0
	w.at(20 * minute)
	w.finish(job)
	if got := replay(t, w.close(3*time.Hour)).Columns[1].Cost; math.Abs(got-0.5) > 0.05 {
		t.Errorf("costs %v, want the 20m of the job and the 10m until its node goes", got)
	}
}

func TestAJobOfASnapshotKeepsItsAge(t *testing.T) {
	w := newWorld(t, "4", 2)
	w.now = -6 * time.Hour
	w.replicaSet("web")
	w.create("ReplicaSet", "web", "3", "n1")
	w.put(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "etl"}})
	w.create("Job", "etl", "500m", "n2")
	w.now = 0
	w.at(0)
	settings, err := flags.Parse([]string{"--max-job-wait=24h"})
	must(t, err)
	// Its node is due after 10m, and then waits for as long again as the job has run.
	for length, want := range map[time.Duration]float64{time.Hour: 0, 7 * time.Hour: 2 * (6*60 + 10)} {
		sc := sim.Replay("test", w.store.Snapshot(), opened, &settings.Control, nil)
		sc.Duration = length
		c, err := Compare(t.Context(), nil, []Trial{{Scenario: sc, Options: &settings.Control}}, 1, nil)
		must(t, err)
		if got := c.Totals; math.Abs(got.LostJobSeconds/60-want) > 2 || (got.Evictions > 0) != (want > 0) {
			t.Errorf("in %v: %+v, want %v minutes lost", length, got, want)
		}
	}
}

func TestAPDBFollowsTheReplicas(t *testing.T) {
	for unavailable, want := range []int{0, 1} {
		w := newWorld(t, "4", 2)
		w.replicaSet("web")
		w.put(&policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
			Spec: policyv1.PodDisruptionBudgetSpec{
				Selector:       &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
				MaxUnavailable: new(intstr.FromInt(unavailable)),
			},
		})
		w.at(minute)
		w.create("ReplicaSet", "web", "1", "n1")
		w.create("ReplicaSet", "web", "1", "n2")
		if got := replay(t, w.close(time.Hour)).Columns[1]; got.Evictions != want || got.LoneReplicas != 0 {
			t.Errorf("with maxUnavailable %d: %+v, want %d evictions", unavailable, got, want)
		}
	}
}

func TestTheEvictionOfALoneReplicaIsCounted(t *testing.T) {
	w := newWorld(t, "4", 2)
	for i, name := range []string{"web", "api"} {
		w.replicaSet(name)
		w.create("ReplicaSet", name, "1", fmt.Sprint("n", i+1))
	}
	if got := replay(t, w.close(time.Hour)).Columns[1]; got.Evictions != 1 || got.LoneReplicas != 1 {
		t.Errorf("got %+v, want one eviction, of a lone replica", got)
	}
}

func TestWhatChangedInAGapIsDatedAtItsEnd(t *testing.T) {
	w := newWorld(t, "4", 1)
	stays := w.create("ReplicaSet", "web", "1", "n1")
	w.create("ReplicaSet", "api", "1", "n1")
	w.at(minute)
	w.take(cluster.Unreadable{Kind: cluster.Pods, Access: cluster.Forbidden})
	w.at(4 * minute)
	w.put(stays)
	w.take(cluster.Listed{Kind: cluster.Pods})
	file := w.close(10 * minute)
	if diff := cmp.Diff([]string{"4m0s api -1 0s"}, demandOf(t, file)); diff != "" {
		t.Error(diff)
	}
	if said := replay(t, file).NotModelled; !strings.Contains(said[0], "for 3m, in 1 gap from Wed 4 Mar 15:01 UTC") {
		t.Errorf("the caveats are %q", said)
	}
}

func TestAWatchThatNeverStartsIsAGap(t *testing.T) {
	w := newWorld(t, "4", 1)
	w.at(0)
	w.take(cluster.Unreadable{Kind: cluster.Pods, Access: cluster.Loading})
	if said := replay(t, w.close(10*minute)).NotModelled; !strings.Contains(said[0], "for 9m25s, in 1 gap") {
		t.Errorf("the caveats are %q", said)
	}
}

func TestARecordingHoldsNoSecret(t *testing.T) {
	if plain := unzipped(t, anHour(t)); strings.Contains(plain, secret) || !strings.Contains(plain, `"is":"class"`) {
		t.Errorf("it has the secret, or no pod at all:\n%s", plain)
	}
}

func TestARecordingThatIsCutAnywhereReadsToItsLastWholeEntry(t *testing.T) {
	file := anHour(t)
	var lengths []time.Duration
	for size := 0; size < len(file)-20; size += 7 {
		h, err := read(bytes.NewReader(file[:size]))
		switch {
		case err == nil && h.cut:
			lengths = append(lengths, h.length)
		case err == nil && h.length == time.Hour:
		case err == nil || len(lengths) > 0:
			t.Fatalf("cut to %d bytes: got %v, want a recording that is marked as cut", size, err)
		}
	}
	if !slices.IsSorted(lengths) || len(slices.Compact(lengths)) < 55 {
		t.Errorf("the lengths are %v, want nearly every minute of the hour", lengths)
	}
}

func TestADamagedRecordingIsRefusedWithItsLine(t *testing.T) {
	plain := unzipped(t, anHour(t))
	for _, c := range []struct{ from, to, want string }{
		{`"Recording","version":1`, `"Recording","version":2`, "of version 2, and this release reads version 1"},
		{`"kind":"Recording"`, `"kind":"Pod"`, "not a recording"},
		{`"is":"bound","pod":1`, `"is":"bound","pod":9`, "there is no pod 9"},
		{`"is":"bound"`, `"is":"placed"`, `there is no entry that is "placed"`},
		{`"is":"bound","pod"`, `"is":"bound","pods"`, `the field "pods" is unknown`},
		{`"name":"shop/web-1"`, `"name":"shop/web-0"`, `the snapshot has no pod "shop/web-0"`},
		{`{"ms":120000,"is":"tick"}` + "\n", "", "it was written with"},
		{`{"ms":120000,`, `{"ms":1,`, "before that of the line above"},
		{`{"ms":120000,`, `{"ms":9000000000000000000,`, "past the limit"},
		{`"is":"node-gone","name":"n3"`, `"is":"node-gone","name":"n4"`, `there is no node "n4"`},
		{`"is":"tick"`, `"is":"` + strings.Repeat("x", 17<<20), "larger than the limit of 16 MiB"},
	} {
		_, err := read(strings.NewReader(strings.Replace(plain, c.from, c.to, 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %.40s for %s: got %v, want %s", c.to, c.from, err, c.want)
		}
	}
}

func TestTheFixedFleetDependsOnDemandAlone(t *testing.T) {
	sc, err := scenario.Parse("test", strings.NewReader(`
version: 1
duration: 2h
groups:
  - {name: small, max: 50, cpu: 2, memory: 8Gi, price: 0.3}
  - {name: large, max: 50, cpu: 9, memory: 32Gi, price: 1}
  - {name: huge, cpu: 65, memory: 256Gi, price: 4} # the cheapest for a core, and too large for the peak
  - {name: idle, min: 1, cpu: 1, memory: 1Gi, price: 0.1}
  - {name: gpu, cpu: 8, memory: 32Gi, price: 0.5, taints: ["gpu=yes:NoSchedule"]}
workloads:
  - {name: logs, kind: DaemonSet, cpu: 1}
  - {name: web, cpu: 1, traffic: {0m: 2, 30m: 20, 60m: 2}}
`))
	must(t, err)
	for _, args := range [][]string{nil, {"--expander=least-nodes"}, {"--max-nodes-total=1"}} {
		settings, err := flags.Parse(args)
		must(t, err)
		c, err := Compare(t.Context(), nil, []Trial{{Scenario: sc, Options: &settings.Control}}, 1, nil)
		if must(t, err); c.Totals.FixedFleetCost != 6 {
			t.Errorf("with %v it costs %v, want 3 large nodes for 2 hours", args, c.Totals.FixedFleetCost)
		}
	}
}

// generated is a cluster of 16-core nodes with about 20 pods each. For every node there is a ReplicaSet, which follows
// the day between 14 and 26 replicas, checked every five minutes, and is rolled out once a day; and a job an hour.
func generated(tb testing.TB, nodes int, length time.Duration) []byte {
	w := newWorld(tb, "16", nodes)
	const cpu = "600m"
	names, pods, jobs := make([]string, nodes), make([][]*corev1.Pod, nodes), make([]*corev1.Pod, nodes)
	scale := func(i, to int) {
		for len(pods[i]) < to {
			pods[i] = append(pods[i], w.create("ReplicaSet", names[i], cpu, fmt.Sprint("n", (i+len(pods[i]))%nodes+1)))
		}
		for ; len(pods[i]) > to; pods[i] = pods[i][1:] {
			w.end(pods[i][0], "")
		}
	}
	for step := 0; time.Duration(step)*5*minute < length; step++ {
		for i := range nodes {
			if step > 0 {
				w.at(time.Duration(step)*5*minute + time.Duration(i)*5*minute/time.Duration(nodes))
			}
			if step == 0 || (step+i*37)%288 == 0 {
				scale(i, 0)
				names[i] = fmt.Sprintf("app%d-%x", i, step*7919)
				w.replicaSet(names[i])
			}
			scale(i, int(math.Round(20+6*math.Sin(2*math.Pi*float64(step+i%24)/288))))
			if phase := (step + i) % 12; phase == 0 && step > 0 {
				jobs[i] = w.create("Job", fmt.Sprintf("job%d-%d", i, step), "1", fmt.Sprint("n", i+1))
			} else if phase == 3 && jobs[i] != nil {
				w.finish(jobs[i])
			}
		}
	}
	return w.close(length + 5*minute)
}

var benchmarks = []struct{ nodes, hours int }{{100, 2}, {100, 20}, {100, 168}, {1000, 3}, {1000, 168}}

// BenchmarkRecord gives the size of the file.
func BenchmarkRecord(b *testing.B) {
	for _, c := range benchmarks {
		b.Run(fmt.Sprintf("%dnodes/%dh", c.nodes, c.hours), func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(len(generated(b, c.nodes, time.Duration(c.hours)*time.Hour)))/1e6, "MB")
			}
		})
	}
}

func BenchmarkReplay(b *testing.B) {
	for _, c := range benchmarks {
		b.Run(fmt.Sprintf("%dnodes/%dh", c.nodes, c.hours), func(b *testing.B) {
			file := generated(b, c.nodes, time.Duration(c.hours)*time.Hour)
			for b.Loop() {
				b.ReportMetric(float64(replay(b, file).Totals.Pods), "pods")
			}
		})
	}
}
