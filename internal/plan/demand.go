package plan

import (
	"fmt"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// ignore says why a pending pod is no reason to grow. The set holds the classes that the scheduler has refused:
// their other pods need not wait for their own turn.
func (b *board) ignore(p *cluster.Pod, refused map[*cluster.Class]bool) *PodVerdict {
	o := &b.Options.Grow
	verdict := func(outcome PodOutcome, f cluster.Finding) *PodVerdict {
		return &PodVerdict{Finding: f, Pod: p, Outcome: outcome}
	}
	switch {
	case p.Daemon:
		return verdict(Ignored, finding(ReasonDaemonPod, "it is a DaemonSet pod, which no other node can take"))
	case p.Gated:
		return verdict(Ignored, fixed(finding(ReasonGated, "it has scheduling gates"), "remove spec.schedulingGates from the pod"))
	case b.expendable(p.Class):
		return verdict(Ignored, fixed(finding(ReasonExpendable, "its priority of %d is below the cutoff of %d", p.Priority, b.Options.ExpendableBelow),
			"give it a higher priority, or lower --expendable-pods-priority-cutoff"))
	case len(o.AllowedSchedulers) > 0 && !slices.Contains(o.AllowedSchedulers, p.Scheduler):
		return verdict(Ignored, fixed(finding(ReasonOtherScheduler, "its scheduler %q is not among those allowed", p.Scheduler),
			"add it to --allowed-scheduler-names"))
	case p.Nominated != "" && b.Snapshot.Node(p.Nominated) != nil:
		return verdict(Fits, finding(ReasonNominated, "the scheduler is making room for it on %s", p.Nominated))
	case !refused[p.Class] && !slices.Contains(o.BypassedSchedulers, p.Scheduler):
		return verdict(Ignored, fixed(finding(ReasonNotYetTried, "its scheduler %q has not marked it unschedulable", p.Scheduler),
			"if this lasts, check that the scheduler runs, or name it in --bypassed-scheduler-names"))
	}
	if delay := max(o.NewPodDelay, p.ScaleUpDelay); delay > 0 && b.before(p.Created.Add(delay)) {
		return verdict(Ignored, fixed(finding(ReasonTooYoung, "it must wait %s, until %s", span(delay), clock(p.Created.Add(delay))),
			"lower --new-pod-scale-up-delay or the pod's annotation cluster-autoscaler.kubernetes.io/pod-scale-up-delay"))
	}
	if why := b.Unmodelled(p); why != nil {
		return verdict(Stuck, *why)
	}
	return nil
}

// demand splits the pending pods into those that need room, in the scheduler's order, and the rest.
func (b *board) demand() (pods []*cluster.Pod, others []PodVerdict) {
	refused := map[*cluster.Class]bool{}
	for _, p := range b.Snapshot.Pending {
		if p.Refused {
			refused[p.Class] = true
		}
	}
	for _, p := range b.Snapshot.Pending {
		if v := b.ignore(p, refused); v != nil {
			others = append(others, *v)
		} else {
			pods = append(pods, p)
		}
	}
	if b.Options.Grow.Proactive {
		pods = append(pods, b.unborn(b.Options.Grow.PodInjectionLimit-len(b.Snapshot.Pending))...)
	}
	return pods, others
}

// unbornPhase marks a pod that takes room in a plan and gets no verdict.
const unbornPhase = "Unborn"

// unborn returns stand-ins for replicas that their controllers have yet to create.
func (b *board) unborn(most int) []*cluster.Pod {
	have := map[cluster.Owner]int{}
	var models []*cluster.Pod
	see := func(pods []*cluster.Pod) {
		for _, p := range pods {
			if have[p.Owner]++; have[p.Owner] == 1 {
				models = append(models, p)
			}
		}
	}
	see(b.Snapshot.Pending)
	for _, n := range b.nodes {
		see(n.Pods)
	}
	var pods []*cluster.Pod
	for _, p := range models {
		// A Job near its end runs fewer pods than it may, and claims belong to one pod.
		if p.Daemon || p.Gated || b.expendable(p.Class) || (p.Owner.Listed == cluster.Jobs && !p.Refused) || len(p.Claims) > 0 {
			continue
		}
		class := *p.Class
		class.Disks = nil
		for i := have[p.Owner]; i < b.Snapshot.Workloads[p.Owner].Replicas && len(pods) < most; i++ {
			next := standIn(&class)
			next.Key, next.Created, next.Phase = fmt.Sprintf("%s#%d", next.Key, i), b.Now, unbornPhase
			pods = append(pods, next)
		}
	}
	return pods
}
