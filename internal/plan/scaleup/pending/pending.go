// Package pending says which pods a scale-up is for. [Pods] and [UncreatedReplicas] are demands, and [InNeed] leaves
// out the pods that must not trigger one.
package pending

import (
	"fmt"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Pods is the demand of the pods that have no node.
func Pods(in *state.Input) []plan.Demand {
	return []plan.Demand{{Cause: plan.ReasonPendingPods, Pods: in.Snapshot.Pending}}
}

// UncreatedReplicas is the demand of --enable-proactive-scaleup: while any pod is pending, the replicas that
// controllers have yet to create.
func UncreatedReplicas(in *state.Input) []plan.Demand {
	if !in.Options.ScaleUp.Proactive || len(in.Snapshot.Pending) == 0 {
		return nil
	}
	most := in.Options.ScaleUp.PodInjectionLimit - len(in.Snapshot.Pending)
	created := map[cluster.Owner]int{}
	var samples []*cluster.Pod // one for each owner
	count := func(pods []*cluster.Pod) {
		for _, p := range pods {
			created[p.Owner]++
			if created[p.Owner] == 1 {
				samples = append(samples, p)
			}
		}
	}
	count(in.Snapshot.Pending)
	for _, n := range in.Snapshot.Nodes {
		count(n.Pods)
	}
	var pods []*cluster.Pod
	for _, p := range samples {
		// A Job near its end runs fewer pods than it may, a claim cannot be copied, and a gang gets nodes as a whole.
		mayBeEnding := p.Owner.Listed == cluster.Jobs && !p.Unschedulable
		if p.Daemon || p.Gated || in.Expendable(p.Class) || mayBeEnding || len(p.Claims) > 0 || p.Gang != "" {
			continue
		}
		class := *p.Class
		class.Disks = nil
		for i := created[p.Owner]; i < in.Snapshot.Workloads.Get(p.Owner).Replicas && len(pods) < most; i++ {
			next := plan.Placeholder(&class)
			next.Key = fmt.Sprintf("%s#%d", next.Key, i)
			next.Created = in.Now
			pods = append(pods, next)
		}
	}
	return []plan.Demand{{Cause: plan.ReasonPendingPods, Pods: pods}}
}

// InNeed splits the pods of some demands into those that need room, in order, and the rest, which get their verdicts
// here.
func InNeed(sim *place.Simulation, demands []plan.Demand) (pods []*cluster.Pod, ignored []plan.PodVerdict) {
	unschedulable := map[*cluster.Class]bool{}
	for _, p := range sim.State.Snapshot.Pending {
		if p.Unschedulable {
			unschedulable[p.Class] = true
		}
	}
	for _, d := range demands {
		// A gang's scheduler may mark only the pod at which it gave up.
		if d.Min > 0 && slices.ContainsFunc(d.Pods, func(p *cluster.Pod) bool { return p.Unschedulable }) {
			for _, p := range d.Pods {
				unschedulable[p.Class] = true
			}
		}
		for _, p := range d.Pods {
			if plan.IsPlaceholder(p) {
				pods = append(pods, p)
			} else if v := whyIgnored(sim, p, unschedulable); v != nil {
				ignored = append(ignored, *v)
			} else {
				pods = append(pods, p)
			}
		}
	}
	return pods, ignored
}

// whyIgnored says why a pending pod triggers no scale-up, or is nil. Once the scheduler has marked one pod of a class
// unschedulable, the others count as such too, without waiting for their own turn in its queue.
func whyIgnored(sim *place.Simulation, p *cluster.Pod, unschedulable map[*cluster.Class]bool) *plan.PodVerdict {
	c := sim.State
	options := &c.Options.ScaleUp
	delay := max(options.NewPodDelay, p.ScaleUpDelay)
	outcome := plan.Ignored
	var why cluster.Finding
	switch {
	case p.Daemon:
		why = cluster.Findingf(plan.ReasonDaemonPod, "it is a DaemonSet pod, which no other node can take")
	case p.Gated:
		why = cluster.Findingf(plan.ReasonGated, "it has scheduling gates").
			WithFix("see why the controller that set them, such as Kueue, has not admitted it")
	case c.Expendable(p.Class):
		why = cluster.Findingf(plan.ReasonExpendable,
			"its priority of %d is below the cutoff of %d", p.Priority, c.Options.ExpendableBelow).
			WithFix("give it a higher priority, or lower --expendable-pods-priority-cutoff")
	case len(options.AllowedSchedulers) > 0 && !slices.Contains(options.AllowedSchedulers, p.Scheduler):
		why = cluster.Findingf(plan.ReasonOtherScheduler, "its scheduler %q is not among those allowed", p.Scheduler).
			WithFix("add it to --allowed-scheduler-names")
	case p.Nominated != "" && c.Snapshot.Node(p.Nominated) != nil && !victimsLinger(c, p):
		outcome = plan.Fits
		why = cluster.Findingf(plan.ReasonNominated, "the scheduler is making room for it on %s", p.Nominated)
	case !unschedulable[p.Class] && !slices.Contains(options.BypassedSchedulers, p.Scheduler):
		why = cluster.Findingf(plan.ReasonNotYetTried, "its scheduler %q has not marked it unschedulable", p.Scheduler).
			WithFix("if this lasts, check that the scheduler runs, or name it in --bypassed-scheduler-names")
	case delay > 0 && c.Before(p.Created.Add(delay)):
		why = cluster.Findingf(plan.ReasonTooYoung,
			"it must wait %s, until %s", text.Duration(delay), text.Clock(p.Created.Add(delay))).
			WithFix("lower --new-pod-scale-up-delay or the pod's annotation " +
				"cluster-autoscaler.kubernetes.io/pod-scale-up-delay")
	default:
		unmodelled := sim.Unmodelled(p)
		if unmodelled == nil {
			return nil
		}
		outcome = plan.Stuck
		why = *unmodelled
	}
	return &plan.PodVerdict{Finding: why, Pod: p, Outcome: outcome}
}

// victimsLinger reports whether a nominated pod is better served by a new node: it has waited for a minute, and a pod
// that it preempted may take minutes more to end, or is long overdue. Most pods end well within their grace periods.
func victimsLinger(c *state.Cluster, p *cluster.Pod) bool {
	const patience, longWait = time.Minute, 2 * time.Minute
	return slices.ContainsFunc(c.Snapshot.Node(p.Nominated).Pods, func(victim *cluster.Pod) bool {
		if !victim.Terminating() || victim.Priority >= p.Priority {
			return false
		}
		waiting := state.Later(p.Created, victim.Deadline.Add(-victim.Grace))
		return !c.Before(waiting.Add(patience)) &&
			(victim.Deadline.Sub(waiting) > patience+longWait || c.LongTerminating(victim))
	})
}
