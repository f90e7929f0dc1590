package backtest

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/sim"
)

// A rollout goes only as fast as its new pods get nodes, so its recorded pace is the recorded autoscaler's. This file
// finds each rolling update among the steps of a Deployment's slots, and leaves of it only what a person asked for:
//
//	old ReplicaSet  4  4  3  3  2  1  0
//	new ReplicaSet  0  1  1  2  3  4  4
//	replayed           roll to 4 of the new
//
// Whatever else looks like a rollout is replayed as it went: one that was paused, stuck or undone, and Recreate.

// stalledAfter is a Deployment's default deadline for progress.
const stalledAfter = 10 * time.Minute

// size is what a ReplicaSet said of its Deployment at some time.
type size struct {
	at              time.Duration
	replicas, surge int
}

// deploymentOf returns the Deployment of a ReplicaSet. Its name is empty if there is none.
func (h *History) deploymentOf(set cluster.Owner) cluster.Owner {
	return cluster.Owner{Namespace: set.Namespace, Name: h.controllers[set].Deployment()}
}

func (h *History) noteSize(at time.Duration, set cluster.Owner, o *appsv1.ReplicaSet) {
	replicas, err := strconv.Atoi(o.Annotations[cluster.DesiredReplicasAnnotation])
	if d := h.deploymentOf(set); d.Name != "" && err == nil && replicas >= 0 && replicas <= maxPods {
		h.sizes[d] = append(h.sizes[d], size{at, replicas, min(maxPods, h.controllers[set].Rollout.Surge)})
	}
}

// overlap is a stretch of time in which a Deployment had pods of more than one class.
type overlap struct {
	steps   []change
	before  int      // its pods when that began
	classes []*class // the one that it had, and then each that came
	arrived []time.Duration
}

// withRollouts takes the steps of one Deployment in order of time, and the pods that it had before them.
func (h *History) withRollouts(steps []change, pods map[*class]int) (changes []change) {
	var o *overlap
	for i, step := range steps {
		if o == nil && len(pods) == 1 && pods[step.class] == 0 {
			for c, n := range pods {
				o = &overlap{before: n, classes: []*class{c}}
			}
		}
		pods[step.class] += step.by
		if pods[step.class] == 0 {
			delete(pods, step.class)
		}
		if o == nil {
			changes = append(changes, step)
			continue
		}
		o.steps = append(o.steps, step)
		if !slices.Contains(o.classes, step.class) {
			o.classes, o.arrived = append(o.classes, step.class), append(o.arrived, step.at)
		}
		// The last new pods may be created just after the last old one has gone.
		if last := i == len(steps)-1; last || len(pods) <= 1 && steps[i+1].at-step.at > grain {
			changes, o = append(changes, h.replayed(o, pods)...), nil
		}
	}
	return changes
}

// replayed returns the changes that stand for an overlap, after which the Deployment had these pods.
func (h *History) replayed(o *overlap, pods map[*class]int) (changes []change) {
	from, to, finished := o.steps[0].at, o.steps[len(o.steps)-1].at, len(pods) == 1
	if !finished {
		to = h.length
	}
	newest := o.classes[len(o.classes)-1]
	if pods[newest] == 0 || !h.isRollingUpdate(o, to) {
		return o.steps
	}
	// Nothing that is recorded has maxUnavailable. It is the default, unless no old pod went before a new one was ready.
	eager := slices.ContainsFunc(o.steps, func(s change) bool { return s.by < 0 && s.at < o.classes[1].firstReady })
	sizes := h.sizes[h.deploymentOf(newest.Owner)]
	first, _ := slices.BinarySearchFunc(sizes, from-grain, func(s size, at time.Duration) int {
		return cmp.Compare(s.at, at)
	})
	now := size{replicas: o.before, surge: h.controllers[newest.Owner].Rollout.Surge}
	times := slices.Clone(o.arrived)
	sizes = sizes[first:]
	for i := 0; i < len(sizes) && sizes[i].at < to; i++ {
		times = append(times, max(from, sizes[i].at))
	}
	times = append(times, to)
	slices.Sort(times)
	for _, at := range slices.Compact(times) {
		for ; len(sizes) > 0 && sizes[0].at <= at; sizes = sizes[1:] {
			now = sizes[0]
		}
		if at == to && finished {
			now.replicas = pods[newest]
		}
		r := &sim.Rollout{Replicas: now.replicas, Surge: max(1, now.surge)}
		if eager {
			r.Unavailable = now.replicas / 4
		}
		arrived, _ := slices.BinarySearch(o.arrived, at+1)
		changes = append(changes, change{at: at, class: o.classes[arrived], rollout: r})
	}
	return changes
}

// isRollingUpdate reports whether each class was a ReplicaSet of its own, and nothing but its pods held the rollout up.
func (h *History) isRollingUpdate(o *overlap, end time.Duration) bool {
	for i, c := range o.classes {
		r := h.controllers[c.Owner].Rollout
		sameSet := func(other *class) bool { return other.Owner == c.Owner }
		if i > 0 && (r.Surge == 0 || r.MinReadySeconds > 0 || slices.ContainsFunc(o.classes[:i], sameSet)) {
			return false
		}
	}
	for _, step := range slices.Backward(o.steps) {
		if end-step.at > stalledAfter {
			return false
		}
		end = step.at
	}
	return o.classes[len(o.classes)-1].startup.n > 0
}
