package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// HasPreferences reports whether a user has asked for the class's pods to prefer some nodes: by preferred affinity or
// anti-affinity, or by a soft spread of its own or of its profile's. The system's default spread does not count.
func (e *Engine) HasPreferences(c *cluster.Class) bool {
	found := c.Affinity != nil && c.Affinity.NodeAffinity != nil &&
		len(c.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
	eachTerm(c, func(_ *corev1.PodAffinityTerm, kind termKind, _ int32) { found = found || kind == prefers })
	profile := e.config.profile(c.Scheduler)
	spread := c.Spread
	if len(spread) == 0 {
		spread = profile.spread
	}
	soft := func(s corev1.TopologySpreadConstraint) bool { return s.WhenUnsatisfiable == corev1.ScheduleAnyway }
	return found || slices.ContainsFunc(spread, soft) ||
		len(profile.addedAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
}

// Favourites returns the feasible nodes of a set that score highest on those preferences alone.
func (e *Engine) Favourites(p *cluster.Pod, among Set) (best []NodeID) {
	var nodes []NodeID
	for id := range among.All {
		if e.Fits(p, id) {
			nodes = append(nodes, id)
		}
	}
	if len(nodes) == 0 {
		return nil
	}
	r := e.rules(p.Class)
	t := e.tastes(r)
	raw, totals := make([]int64, len(nodes)), make([]int64, len(nodes))
	add := func(by scorer, scored bool) {
		for i := 0; scored && i < len(raw); i++ {
			totals[i] += r.profile.weights[by] * raw[i]
		}
	}
	add(byNodeAffinity, scoreLikes(t.likes, nodes, raw))
	add(bySpread, !t.systemSpread && e.scoreSpread(t, nodes, raw))
	add(byPodAffinity, scorePulls(t.pulls, nodes, raw))
	top := slices.Max(totals)
	for i, id := range nodes {
		if totals[i] == top {
			best = append(best, id)
		}
	}
	return best
}
