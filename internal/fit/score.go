package fit

import (
	"math"
	"math/bits"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const maxScore = 100

// scorer is one of the scheduler's score plugins.
type scorer int

const (
	byTaints scorer = iota
	byNodeAffinity
	bySpread
	byPodAffinity
	byDevices
	byResources
	byBalance
	byImages
	scorers
)

// scratch is memory that Best uses again on each call.
type scratch struct {
	words       []uint64
	nodes       []NodeID
	raw, totals []int64
	sums        []float64
	seen        []bool
	rules       *rules // of the class that was last asked about
}

// Best returns the node in the set that the scheduler would choose. As the scheduler does, it scores only a sample
// of a large cluster. The seed picks the sample and breaks ties.
func (e *Engine) Best(p *cluster.Pod, among Set, seed uint64) (NodeID, bool) {
	return e.BestOf(p, among, seed, math.MaxInt)
}

// BestOf is Best with a sample of at most so many nodes, for a caller that places thousands of pods.
func (e *Engine) BestOf(p *cluster.Pod, among Set, seed uint64, most int) (NodeID, bool) {
	if id, ok := e.nominated(p); ok && among.Has(id) && e.Fits(p, id) {
		return id, true
	}
	q := e.query(p)
	nodes := e.sample(&q, among, mix(seed), most)
	switch len(nodes) {
	case 0:
		return 0, false
	case 1:
		return nodes[0], true
	}
	totals := e.score(&q, nodes)
	top := slices.Max(totals)
	var best NodeID
	var luckiest uint64
	for i, id := range nodes {
		if totals[i] == top {
			if luck := mix(mix(seed) + uint64(id)); luck >= luckiest {
				best, luckiest = id, luck
			}
		}
	}
	return best, true
}

// Scores returns the scheduler's total for each feasible node in the set, less an amount that is the same for all.
func (e *Engine) Scores(p *cluster.Pod, among Set) map[NodeID]int64 {
	var nodes []NodeID
	for id := range among.All {
		if e.Fits(p, id) {
			nodes = append(nodes, id)
		}
	}
	scores := make(map[NodeID]int64, len(nodes))
	if len(nodes) > 0 {
		q := e.query(p)
		q.among = among
		for i, total := range e.score(&q, nodes) {
			scores[nodes[i]] = total
		}
	}
	return scores
}

// mix is the finaliser of SplitMix64.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// sample returns as many feasible nodes as the scheduler looks for. The scheduler takes nodes from each zone in turn.
// Ours are in order of name, so to cover all groups evenly it leaps from word to word of the set, and takes every
// eighth node of each.
func (e *Engine) sample(q *query, among Set, seed uint64, most int) []NodeID {
	q.among = among
	size, percentage := e.size(), q.profile.percentage
	if percentage == 0 {
		percentage = max(5, 50-size/125)
	}
	enough := min(most, max(LeastSample, size*percentage/100))
	count := min(len(among), len(e.live))
	if count == 0 {
		return nil
	}
	passes, mask := uint64(8), uint64(0x0101010101010101)
	if size <= enough {
		passes, mask = 1, math.MaxUint64
	}
	words, nodes := grown(e.scratch.words[:0], count-1), e.scratch.nodes[:0]
	i, leap := int(seed>>3%uint64(count)), leapOver(count)
	var seen uint64 // all words together, after the first pass
	for pass := uint64(0); pass < passes && len(nodes) < enough && (pass == 0 || seen != 0); pass++ {
		for left := count; left > 0 && len(nodes) < enough; left-- {
			if pass == 0 {
				words[i] = e.candidates(q, among, i)
				seen |= words[i]
			}
			word := words[i] & bits.RotateLeft64(mask, int((seed+pass)&7))
			sure := word != 0 && e.unconditional(q)
			for ; word != 0 && len(nodes) < enough; word &= word - 1 {
				if id := NodeID(i<<6 + bits.TrailingZeros64(word)); sure || e.accepts(q, id) {
					nodes = append(nodes, id)
				}
			}
			i += leap
			if i >= count {
				i -= count
			}
		}
	}
	e.scratch.words, e.scratch.nodes = words, nodes
	return nodes
}

// LeastSample is how many feasible nodes the scheduler scores at least, if there are so many.
const LeastSample = 100

// leapOver returns a step that visits each of n places once, with any few in a row far apart: the first from the golden
// section of n that has no factor in common with it.
func leapOver(n int) int {
	for step := max(1, n*618/1000); ; step++ {
		a, b := n, step
		for b > 0 {
			a, b = b, a%b
		}
		if a == 1 {
			return step
		}
	}
}

// tastes is what a class prefers in a node.
type tastes struct {
	usage        *usageScores
	likes        []like
	spreads      []spread
	systemSpread bool
	pulls        []pull
	termsSeen    int // how many terms existed when pulls was worked out
}

// like is a preferred node affinity term.
type like struct {
	nodes  *sieve
	weight int64
}

func (e *Engine) tastes(r *rules) *tastes {
	t := r.tastes
	if t == nil {
		t = &tastes{termsSeen: -1, usage: e.usageScores(r)}
		r.tastes = t
		t.spreads, t.systemSpread = e.spreads(r, corev1.ScheduleAnyway)
		preferred := r.profile.addedAffinity.PreferredDuringSchedulingIgnoredDuringExecution
		if r.class.Affinity != nil && r.class.Affinity.NodeAffinity != nil {
			preferred = slices.Concat(preferred,
				r.class.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
		}
		for _, term := range preferred {
			nodes := e.selected(nil, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term.Preference}})
			t.likes = append(t.likes, like{nodes, int64(term.Weight)})
		}
	}
	if t.termsSeen != e.selectors.terms {
		t.pulls = e.pulls(r)
		t.termsSeen = e.selectors.terms
	}
	return t
}

// score returns the weighted sum for each node. A scorer that cannot tell the nodes apart may be left out.
func (e *Engine) score(q *query, nodes []NodeID) []int64 {
	t := e.tastes(q.rules)
	e.scratch.raw = grown(e.scratch.raw[:0], len(nodes)-1)
	e.scratch.totals = grown(e.scratch.totals[:0], len(nodes)-1)
	raw, totals := e.scratch.raw, e.scratch.totals
	e.addUsage(t.usage, nodes, totals)
	for by, weight := range q.profile.weights {
		if weight == 0 {
			continue
		}
		var scored bool
		switch scorer(by) {
		case byTaints:
			scored = e.scoreTaints(q, nodes, raw)
		case byNodeAffinity:
			scored = scoreLikes(t.likes, nodes, raw)
		case bySpread:
			scored = e.scoreSpread(t, nodes, raw)
		case byPodAffinity:
			scored = scorePulls(t.pulls, nodes, raw)
		case byDevices:
			scored = e.scoreDevices(q, nodes, raw)
		case byImages:
			scored = e.scoreImages(q, nodes, raw)
		default: // addUsage has them
		}
		if scored {
			for i, score := range raw {
				totals[i] += weight * score
			}
		}
	}
	return totals
}

// scale stretches scores so that the highest is maxScore. It reports false if all are zero.
func scale(raw []int64) bool {
	highest := slices.Max(raw)
	if highest == 0 {
		return false
	}
	for i := range raw {
		raw[i] = maxScore * raw[i] / highest
	}
	return true
}

func (e *Engine) scoreTaints(q *query, nodes []NodeID, raw []int64) bool {
	if e.discouraged[0] == nil {
		for n := range e.discouraged {
			e.discouraged[n] = e.sieve(append([]byte("discouraged"), byte(n)), &e.defined, func() func(*node) bool {
				return func(on *node) bool { return discouragements(on.def, nil) > int64(n) }
			})
		}
	}
	tainted, several := e.discouraged[0], e.discouraged[1]
	if !tainted.anyOf(q.among) {
		return false
	}
	// Half of a shrinking cluster has one soft taint, which few pods tolerate.
	tolerant := slices.ContainsFunc(q.class.Tolerations, func(t corev1.Toleration) bool {
		return t.Effect == "" || t.Effect == corev1.TaintEffectPreferNoSchedule
	})
	for i, id := range nodes {
		switch {
		case !tainted.has(id):
			raw[i] = 0
		case tolerant || several.has(id):
			raw[i] = discouragements(e.nodes[id].def, q.class.Tolerations)
		default:
			raw[i] = 1
		}
	}
	if !scale(raw) {
		return false
	}
	for i := range raw {
		raw[i] = maxScore - raw[i]
	}
	return true
}

// discouragements counts a node's PreferNoSchedule taints that are not tolerated.
func discouragements(n *cluster.Node, tolerations []corev1.Toleration) (count int64) {
	for i := range n.Taints {
		if t := &n.Taints[i]; t.Effect == corev1.TaintEffectPreferNoSchedule && !Tolerates(tolerations, t) {
			count++
		}
	}
	return count
}

func scoreLikes(likes []like, nodes []NodeID, raw []int64) bool {
	if len(likes) == 0 {
		return false
	}
	clear(raw)
	for _, l := range likes {
		for i, id := range nodes {
			if l.nodes.has(id) {
				raw[i] += l.weight
			}
		}
	}
	return scale(raw)
}
