package scaleup

import (
	"fmt"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// ignore says why a pending pod is no reason to grow. The set holds the classes that the scheduler has refused:
// their other pods need not wait for their own turn.
func ignore(b *place.Simulation, p *cluster.Pod, refused map[*cluster.Class]bool) *plan.PodVerdict {
	o := &b.State.Options.ScaleUp
	verdict := func(outcome plan.PodOutcome, f cluster.Finding) *plan.PodVerdict {
		return &plan.PodVerdict{Finding: f, Pod: p, Outcome: outcome}
	}
	switch {
	case p.Daemon:
		return verdict(plan.Ignored, cluster.Findingf(plan.ReasonDaemonPod, "it is a DaemonSet pod, which no other node can take"))
	case p.Gated:
		return verdict(plan.Ignored, cluster.Findingf(plan.ReasonGated, "it has scheduling gates").WithFix("remove spec.schedulingGates from the pod"))
	case b.State.Expendable(p.Class):
		return verdict(plan.Ignored, cluster.Findingf(plan.ReasonExpendable, "its priority of %d is below the cutoff of %d", p.Priority, b.State.Options.ExpendableBelow).
			WithFix("give it a higher priority, or lower --expendable-pods-priority-cutoff"))
	case len(o.AllowedSchedulers) > 0 && !slices.Contains(o.AllowedSchedulers, p.Scheduler):
		return verdict(plan.Ignored, cluster.Findingf(plan.ReasonOtherScheduler, "its scheduler %q is not among those allowed", p.Scheduler).
			WithFix("add it to --allowed-scheduler-names"))
	case p.Nominated != "" && b.State.Snapshot.Node(p.Nominated) != nil:
		return verdict(plan.Fits, cluster.Findingf(plan.ReasonNominated, "the scheduler is making room for it on %s", p.Nominated))
	case !refused[p.Class] && !slices.Contains(o.BypassedSchedulers, p.Scheduler):
		return verdict(plan.Ignored, cluster.Findingf(plan.ReasonNotYetTried, "its scheduler %q has not marked it unschedulable", p.Scheduler).
			WithFix("if this lasts, check that the scheduler runs, or name it in --bypassed-scheduler-names"))
	}
	if delay := max(o.NewPodDelay, p.ScaleUpDelay); delay > 0 && b.State.Before(p.Created.Add(delay)) {
		return verdict(plan.Ignored, cluster.Findingf(plan.ReasonTooYoung, "it must wait %s, until %s", text.Duration(delay), text.Clock(p.Created.Add(delay))).
			WithFix("lower --new-pod-scale-up-delay or the pod's annotation cluster-autoscaler.kubernetes.io/pod-scale-up-delay"))
	}
	if why := b.Unmodelled(p); why != nil {
		return verdict(plan.Stuck, *why)
	}
	return nil
}

// demand splits the pods of all demands into those that need room, in the scheduler's order, and the rest.
func demand(b *place.Simulation) (pods []*cluster.Pod, others []plan.PodVerdict) {
	refused := map[*cluster.Class]bool{}
	for _, p := range b.State.Snapshot.Pending {
		if p.Unschedulable {
			refused[p.Class] = true
		}
	}
	for _, d := range b.State.Demands {
		for _, p := range d.Pods {
			if plan.IsPlaceholder(p) {
				pods = append(pods, p)
			} else if v := ignore(b, p, refused); v != nil {
				others = append(others, *v)
			} else {
				pods = append(pods, p)
			}
		}
	}
	return pods, others
}

// PendingPods is the demand of the pods that have no node.
func PendingPods(in *state.Input) plan.Demand {
	return plan.Demand{Cause: plan.ReasonPendingPods, Pods: in.Snapshot.Pending}
}

// UncreatedReplicas is the demand of --enable-proactive-scaleup: while any pod is pending, the replicas that controllers
// have yet to create.
func UncreatedReplicas(in *state.Input) plan.Demand {
	if !in.Options.ScaleUp.Proactive || len(in.Snapshot.Pending) == 0 {
		return plan.Demand{}
	}
	most := in.Options.ScaleUp.PodInjectionLimit - len(in.Snapshot.Pending)
	have := map[cluster.Owner]int{}
	var models []*cluster.Pod
	see := func(pods []*cluster.Pod) {
		for _, p := range pods {
			have[p.Owner]++
			if have[p.Owner] == 1 {
				models = append(models, p)
			}
		}
	}
	see(in.Snapshot.Pending)
	for _, n := range in.Snapshot.Nodes {
		see(n.Pods)
	}
	var pods []*cluster.Pod
	for _, p := range models {
		// A Job near its end runs fewer pods than it may, and claims belong to one pod.
		if p.Daemon || p.Gated || in.Expendable(p.Class) || (p.Owner.Listed == cluster.Jobs && !p.Unschedulable) || len(p.Claims) > 0 {
			continue
		}
		class := *p.Class
		class.Disks = nil
		for i := have[p.Owner]; i < in.Snapshot.Workloads[p.Owner].Replicas && len(pods) < most; i++ {
			next := plan.Placeholder(&class)
			next.Key = fmt.Sprintf("%s#%d", next.Key, i)
			next.Created = in.Now
			pods = append(pods, next)
		}
	}
	return plan.Demand{Cause: plan.ReasonPendingPods, Pods: pods}
}
