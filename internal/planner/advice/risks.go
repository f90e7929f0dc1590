// Package advice works out what a person wants to know beside a Plan: all that keeps each node, what the evictions would
// harm, and what other machines would save. It is pure, and the controller never calls it.
package advice

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/replacefirst"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// CompleteFixes makes sure that no fix of a node promises more than it does. See [plan.NodeVerdict.Completed].
func CompleteFixes(made *plan.Plan, inquire func() plan.Inquiry) {
	var inquiry plan.Inquiry
	for i := range made.Nodes {
		v := &made.Nodes[i]
		if v.Fix == "" {
			continue
		}
		var further []plan.FurtherCause
		if v.Group != "" {
			if inquiry == nil {
				inquiry = inquire()
			}
			further = inquiry(v)
		}
		*v = v.Completed(further)
	}
}

// Risks lists the evictions of a Plan that take a workload down or restart a job. Those of a node that waits count
// too, since it goes once its wait is over.
func Risks(in state.Input, made *plan.Plan) []plan.Risk {
	a := assessor{Input: in, serving: map[cluster.Owner]int{}, evicted: map[wave]int{}}
	for _, n := range in.Snapshot.Nodes {
		for _, p := range n.Pods {
			if serves(p) {
				a.serving[plan.Editable(in.Snapshot, p)]++
			}
		}
	}
	for _, d := range made.Disruptions {
		for _, m := range d.Moves {
			a.assess(m, !d.Due)
		}
	}
	for _, m := range made.Descheduling.Moves {
		a.assess(m, false)
	}
	slices.SortFunc(a.risks, func(a, b plan.Risk) int {
		return cmp.Or(cmp.Compare(a.Workload.Namespace, b.Workload.Namespace),
			cmp.Compare(a.Workload.Name, b.Workload.Name), cmp.Compare(a.Move.Pod.Key, b.Move.Pod.Key))
	})
	return a.risks
}

func serves(p *cluster.Pod) bool {
	return p.Ready && plan.IsWorkload(p) && !p.Finite && !p.Terminating()
}

type assessor struct {
	state.Input

	serving map[cluster.Owner]int // ready pods, by workload
	evicted map[wave]int          // those of them with no replacement started first
	risks   []plan.Risk
}

// wave is the pods of a workload that may be evicted together: now, or after a wait.
type wave struct {
	workload cluster.Owner
	waits    bool
}

// assess notes the harm of a move, if there is any. Waits says that its node does not go yet.
func (a *assessor) assess(m plan.Move, waits bool) {
	r := plan.Risk{Workload: plan.Editable(a.Snapshot, m.Pod), Move: m}
	switch p := m.Pod; {
	case p.Finite && p.Owner.Kind != "":
		if waits && a.protected(p) {
			return
		}
		r.Finding = a.restart(r, waits)
	case serves(p) && m.Surge == 0 && a.serving[r.Workload] == 1:
		r.Finding = a.outage(r)
	case serves(p) && m.Surge == 0:
		w, all := wave{r.Workload, waits}, a.serving[r.Workload]
		a.evicted[w]++
		pdbs := a.Snapshot.PDBsOf(p.Class)
		if a.evicted[w] < all || slices.ContainsFunc(pdbs, func(b *cluster.PDB) bool { return b.Allowed < all }) {
			return
		}
		r.Finding = cluster.Findingf(plan.ReasonAllReplicas, "all its %d ready replicas may be evicted at once", all).
			WithFix("add a PodDisruptionBudget with maxUnavailable: 1")
		if len(pdbs) > 0 { // a second one would forbid every eviction
			r.Finding = r.WithFix("give PodDisruptionBudget %s maxUnavailable: 1", pdbs[0].Key)
		}
	default:
		return
	}
	a.risks = append(a.risks, r)
}

// protected reports whether a rule keeps a job from being evicted, so that its node waits for it or is reopened.
func (a *assessor) protected(p *cluster.Pod) bool {
	_, undisruptable := p.Undisruptable(a.Now)
	rules := a.ProtectionOf(p)
	exhausted := func(b *cluster.PDB) bool { return b.Allowed == 0 }
	return undisruptable || rules.NotSafeToEvict || rules.LocalStorage || rules.CustomController || rules.System ||
		slices.ContainsFunc(a.Snapshot.PDBsOf(p.Class), exhausted)
}

func (a *assessor) restart(r plan.Risk, waits bool) cluster.Finding {
	p := r.Move.Pod
	f := cluster.Findingf(plan.ReasonJobRestarts, "it is evicted from %s and starts again", r.Move.From)
	if waits {
		f.Message += ", unless it ends while that node waits"
	}
	if started := p.StartedAt(); !started.IsZero() && started.Before(a.Now) {
		f.Message += "; it has run for " + text.Span(a.Now.Sub(started))
	}
	const annotate = "annotate the pods of %s with cluster-autoscaler.kubernetes.io/safe-to-evict=on-completion"
	switch {
	case r.Move.Reason != plan.ReasonNodeRemoval:
		return f.WithFix("exclude the pods of %s from the descheduling profile %s", r.Workload, r.Move.Profile)
	case a.Options.ScaleDown.MaxJobWait == 0 && p.SafeToEvict != cluster.EvictAllowed:
		return f.WithFix("set --max-job-wait to give it time or, to be sure, "+annotate, r.Workload)
	}
	return f.WithFix(annotate, r.Workload)
}

func (a *assessor) outage(r plan.Risk) cluster.Finding {
	p := r.Move.Pod
	if p.Owner.Kind == "" {
		return cluster.Findingf(plan.ReasonOnlyReplica, "it is evicted from %s, and nothing replaces it", r.Move.From).
			WithFix("run it from a Deployment, or keep it in place with a PodDisruptionBudget")
	}
	f := cluster.Findingf(plan.ReasonOnlyReplica, "its only ready replica is evicted from %s", r.Move.From)
	_, listed := a.Snapshot.Workloads.Lookup(p.Owner)
	switch why := replacefirst.Obstacle(&a.Input, p); {
	case !listed && r.Workload.Kind == "Deployment" && !a.Options.MovesOnly:
		f.Message += "; its ReplicaSet was not read, which would show whether --replace-pods-first can help"
		return f.WithFix("add a replica, or keep it in place with a PodDisruptionBudget")
	case why != "":
		f.Message += ", and --replace-pods-first cannot help: " + why
		return f.WithFix("add a replica, or keep it in place with a PodDisruptionBudget")
	case p.ReplaceFirst != nil:
		return f.WithFix("annotate the pods of %s with %s=true", r.Workload, cluster.ReplaceFirstAnnotation)
	}
	return f.WithFix("set --replace-pods-first")
}
