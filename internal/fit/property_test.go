package fit_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/fit/fittest"
)

// walk makes random what-ifs on an engine.
type walk struct {
	*rand.Rand
	engine   *fit.Engine
	snapshot *cluster.Snapshot
	pods     []*cluster.Pod // to place and to ask about
	live     []fit.NodeID
	marks    []walkMark
}

type walkMark struct {
	mark fit.Mark
	live []fit.NodeID
}

// newWalk starts from a small cluster or, for one seed in four, from one that spans several words of a Set.
func newWalk(seed uint64, o fittest.Options, config fit.Config, nominees bool) *walk {
	o.Nodes, o.Pending = 6, 30
	if seed%4 == 0 {
		o.Nodes = 62
	}
	s := *clustertest.Snapshot(nil, fittest.New(seed, o).Objects...)
	if !nominees {
		s.Pending = slices.DeleteFunc(s.Pending, func(p *cluster.Pod) bool { return p.Nominated != "" })
	}
	return &walk{
		Rand: rand.New(rand.NewPCG(seed, 1)), engine: fit.New(&s, config), snapshot: &s,
		pods: slices.Clone(s.Pending), live: slices.Collect(firstNodes(len(s.Nodes)).All),
	}
}

func (w *walk) pod() *cluster.Pod { return w.pods[w.IntN(len(w.pods))] }

// everywhere also names nodes that were dropped, were undone or never were.
var everywhere = firstNodes(300)

func (w *walk) step() {
	e, at := w.engine, w.IntN(len(w.live))
	id := w.live[at]
	template := *w.snapshot.Nodes[w.IntN(len(w.snapshot.Nodes))]
	template.Images = nil
	switch pods := e.Pods(id); w.IntN(12) {
	case 0, 1:
		template.Pods = slices.Clone(template.Pods[:min(1, len(template.Pods))])
		w.live = append(slices.Clip(w.live), e.Add(&template))
	case 2:
		e.Close(id)
	case 3:
		e.Replace(id, &template)
	case 4:
		if len(w.live) > 3 {
			e.Drop(id)
			w.live = slices.Delete(slices.Clone(w.live), at, at+1)
		}
	case 5, 6:
		if len(pods) > 0 {
			w.pods = append(w.pods, e.Evict(pods[w.IntN(len(pods))], id))
		}
	case 7:
		w.marks = append(w.marks, walkMark{e.Mark(), w.live})
	case 8:
		if last := len(w.marks) - 1; last >= 0 {
			e.Undo(w.marks[last].mark)
			w.live, w.marks = w.marks[last].live, w.marks[:last]
		}
	case 9:
		e.Place(w.pod(), id)
	default:
		p := w.pod()
		if to, ok := e.Best(p, everywhere, w.Uint64()); ok {
			e.Place(p, to)
		}
	}
}

// rebuild returns a Snapshot of the cluster as the what-ifs have left it.
func (w *walk) rebuild() *cluster.Snapshot {
	s := *w.snapshot
	s.Nodes = nil
	for _, id := range w.live {
		n := *w.engine.Node(id)
		n.Pods = slices.Clone(w.engine.Pods(id))
		n.Requested = cluster.Resources{}
		for _, p := range n.Pods {
			held := p.Requests
			if p.Node == n.Name {
				held = *p.Holds
			}
			n.Requested = n.Requested.Plus(held, 1)
		}
		s.Nodes = append(s.Nodes, &n)
	}
	return &s
}

func scoresByName(e *fit.Engine, p *cluster.Pod) map[string]int64 {
	scores := e.Scores(p, everywhere)
	named := map[string]int64{}
	for id, score := range scores {
		named[e.Node(id).Name] = score - slices.Max(slices.Collect(maps.Values(scores)))
	}
	return named
}

func TestWhatIfsAgreeWithTheNaiveTwinAndWithARebuild(t *testing.T) {
	// The share of nodes that hold an image is the one thing that does not follow what-ifs.
	config := parse(t, header+"percentageOfNodesToScore: 100\nprofiles: [{plugins: {score: {disabled: [{name: ImageLocality}]}}}]")
	for seed := range uint64(40) {
		w := newWalk(seed, fittest.Options{Resizes: true, Sidecars: true}, config, false)
		for step := range 100 {
			w.step()
			if step < int(seed) { // so that some structures are first built late
				continue
			}
			e, p, rebuilt := w.engine, w.pod(), w.rebuild()
			want, scores := twin{rebuilt}.feasible(p), scoresByName(e, p)
			if got := slices.Sorted(maps.Keys(scores)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
				t.Fatalf("seed %d, step %d: %s fits %v, and by the twin %v", seed, step, p.Key, got, want)
			}
			if fresh := scoresByName(fit.New(rebuilt, config), p); !maps.Equal(scores, fresh) {
				t.Fatalf("seed %d, step %d: %s scores %v, and after a rebuild %v", seed, step, p.Key, scores, fresh)
			}
			first, found := e.First(p, everywhere)
			if found && !e.MayFit(p.Class, everywhere) {
				t.Fatalf("seed %d, step %d: %s fits, and MayFit denies it", seed, step, p.Key)
			}
			best, chose := e.Best(p, everywhere, seed)
			if found != (len(want) > 0) || chose != found || found && (e.Node(first).Name != want[0] || !e.Fits(p, best) || scores[e.Node(best).Name] != 0) {
				t.Fatalf("seed %d, step %d: the first node for %s is %d and the best %d, of %v", seed, step, p.Key, first, best, scores)
			}
		}
	}
}

// answers is all that an engine says about some pods and the nodes.
type answers struct {
	Pods   [][]string
	Free   []cluster.Resources
	Why    []*fit.Rejection
	Scores []map[fit.NodeID]int64
}

func (w *walk) answers(pods []*cluster.Pod) (a answers) {
	for _, id := range w.live {
		var keys []string
		for _, p := range w.engine.Pods(id) {
			keys = append(keys, p.Key)
		}
		a.Pods = append(a.Pods, keys)
		a.Free = append(a.Free, w.engine.Free(id))
		for _, p := range pods {
			a.Why = append(a.Why, w.engine.Why(p, id))
		}
	}
	for _, p := range pods {
		a.Scores = append(a.Scores, w.engine.Scores(p, everywhere))
	}
	return a
}

func TestUndoRestoresEveryAnswer(t *testing.T) {
	for seed := range uint64(24) {
		options := fittest.Options{Volumes: true, Devices: true}
		w := newWalk(seed, options, fit.Config{}, true)
		untouched := newWalk(seed, options, fit.Config{}, true)
		for range 20 {
			w.step()
			untouched.step()
		}
		mark, live := w.engine.Mark(), w.live
		w.marks = nil
		for range 100 {
			w.step()
		}
		w.engine.Undo(mark)
		w.live = live
		if diff := cmp.Diff(untouched.answers(untouched.pods), w.answers(w.pods[:len(untouched.pods)])); diff != "" {
			t.Fatalf("seed %d: undone what-ifs left a trace:\n%s", seed, diff)
		}
	}
}

// With no other score plugin, a node's score follows from a plain count of the soft taints that the pod minds.
func TestSoftTaintsScoreAsAPlainCountOfThem(t *testing.T) {
	config := parse(t, header+
		"profiles: [{plugins: {score: {disabled: [{name: '*'}], enabled: [{name: TaintToleration, weight: 1}]}}}]")
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		effects := []corev1.TaintEffect{corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute, ""}
		p := clustertest.Pod("ns/p", "", "1", "")
		for range r.IntN(3) {
			p.Spec.Tolerations = append(p.Spec.Tolerations, corev1.Toleration{
				Key: fmt.Sprint("t", r.IntN(3)), Operator: corev1.TolerationOpExists, Effect: effects[r.IntN(3)],
			})
		}
		objects, minded := []runtime.Object{p}, make([]int64, 5)
		for i := range minded {
			n := clustertest.Node(fmt.Sprint("n", i), "4", "")
			for _, key := range r.Perm(3)[:r.IntN(4)] {
				taint := corev1.Taint{Key: fmt.Sprint("t", key), Effect: effects[0]}
				n.Spec.Taints = append(n.Spec.Taints, taint)
				if !fit.Tolerates(p.Spec.Tolerations, &taint) {
					minded[i]++
				}
			}
			objects = append(objects, n)
		}
		s := clustertest.Snapshot(nil, objects...)
		scores, most := fit.New(s, config).Scores(s.Pending[0], firstNodes(len(minded))), max(1, slices.Max(minded))
		for i, count := range minded {
			if got, want := scores[0]-scores[fit.NodeID(i)], 100*count/most-100*minded[0]/most; got != want {
				t.Fatalf("seed %d: nodes with %v taints that count score %v", seed, minded, scores)
			}
		}
	}
}
