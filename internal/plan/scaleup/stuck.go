package scaleup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/scaleup/misfit"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Each group's objection is worked out for mostExplained kinds of stuck pod, and beyond those for a few in each
// namespace. The rest get a brief verdict.
const mostExplained, explainedPerNamespace = 1000, 10

// mostObjections lowers mostExplained for a controller with many groups, which explains again at every decision.
const mostObjections = 40_000

// explainStuck gives their verdicts to the pods that get no node. Equivalent pods share one.
func (d *decision) explainStuck(t *trial, pods []*cluster.Pod) {
	request := d.catalog.newRequest(t.counts)
	verdicts := map[plan.Equivalence]plan.PodVerdict{}
	explained := map[string]int{}
	most := mostExplained
	if !d.state.Eventually {
		most = min(most, mostObjections/max(1, len(d.catalog.Options)))
	}
	var brief func(*cluster.Pod) plan.PodVerdict
	d.Pods = slices.Grow(d.Pods, len(pods))
	for _, p := range pods {
		v, known := verdicts[plan.EquivalenceOf(p)]
		switch {
		case known:
		case len(verdicts) < most, explained[p.Namespace] < explainedPerNamespace, len(d.catalog.Options) == 0:
			v = whyStuck(d.sim, request, p)
			verdicts[plan.EquivalenceOf(p)] = v
			explained[p.Namespace]++
		default:
			if brief == nil {
				brief = briefVerdicts(request)
			}
			v = brief(p)
		}
		v.Pod = p
		d.Pods = append(d.Pods, v)
	}
}

// whyStuck says why no group adds a node for a pod. It leads with a group that would take the pod if it could grow,
// since that is the easiest thing to change.
func whyStuck(sim *place.Simulation, request *Request, p *cluster.Pod) plan.PodVerdict {
	cannotGrow, unfit := rejections(sim, request, p)
	v := plan.PodVerdict{Outcome: plan.Stuck, Rejections: slices.Concat(cannotGrow, unfit)}
	switch {
	case len(v.Rejections) == 0:
		v.Finding = cluster.Findingf(plan.ReasonNoGroupFits,
			"no node has room for it, and there is no autoscaled group").
			WithFix("give a group a minimum and a maximum size")
		if fault := sim.State.Snapshot.FleetFault; fault != nil {
			v.Finding = *fault
		}
	case len(cannotGrow) > 0:
		first := cannotGrow[0]
		v.Finding = cluster.Findingf(first.Reason, "%s would take it, but %s", first.Group, first.Message)
		v.Fix, v.Command = first.Fix, first.Command
		if more := len(cannotGrow) - 1; more > 0 {
			v.Message += fmt.Sprintf("; %s that would take it cannot grow either", text.Count(more, "other group"))
		}
	default:
		v.Finding = cluster.Findingf(plan.ReasonNoGroupFits, "no group's new node can take it: %s", misfit.Summary(unfit))
		v.Fix = "lower the pod's requests or relax its constraints, or add a group whose nodes meet them"
		if i := slices.IndexFunc(unfit, func(r plan.Rejection) bool { return r.Fix != "" }); i >= 0 {
			v.Fix += "; or " + unfit[i].Fix
		}
	}
	slices.SortFunc(v.Rejections, func(a, b plan.Rejection) int { return cmp.Compare(a.Group, b.Group) })
	return v
}

// rejections returns every group's objection to a pod: of those that it would fit if they could grow, and of the rest.
func rejections(sim *place.Simulation, request *Request, p *cluster.Pod) (cannotGrow, unfit []plan.Rejection) {
	unfit = make([]plan.Rejection, 0, len(sim.State.Groups))
	for _, o := range request.catalog.Options {
		mark := sim.Mark()
		why := sim.Why(p, sim.Add(o.Group.NewNode))
		sim.Undo(mark)
		if why != nil {
			f := cluster.Finding{Reason: plan.ReasonDoesNotFit, Message: why.Detail, Fix: misfit.TemplateFix(o.Group, p)}
			unfit = append(unfit, *o.Group.Reject(strings.Join(why.Reasons, ", "), f))
		} else if r := request.Rejection(o); r != nil {
			cannotGrow = append(cannotGrow, *r)
		} else {
			f := cluster.Findingf(plan.ReasonDoesNotFit, "pods ahead of it in the scheduler's queue would take the room")
			unfit = append(unfit, *o.Group.Reject(state.NotReadyForScaleUp, f))
		}
	}
	for _, g := range sim.State.Groups {
		if g.NewNode == nil {
			unfit = append(unfit, *sim.State.WhyNoScaleUp(g))
		}
	}
	return cannotGrow, unfit
}

// briefVerdicts returns a function that gives a stuck pod its verdict by the quick test alone.
func briefVerdicts(request *Request) func(*cluster.Pod) plan.PodVerdict {
	const note = "; too many different pods are stuck to say more of each"
	noGroup := cluster.Findingf(plan.ReasonNoGroupFits, "no group's new node can take it"+note).
		WithFix("see the verdicts of the oldest stuck pods in its namespace")
	verdicts := map[*Option]plan.PodVerdict{nil: {Outcome: plan.Stuck, Finding: noGroup}}
	var cannotGrow []*Option
	for _, o := range request.catalog.Options {
		r := request.Rejection(o)
		if r == nil {
			continue
		}
		cannotGrow = append(cannotGrow, o)
		why := cluster.Findingf(r.Reason, "%s might take it, but %s"+note, r.Group, r.Message)
		why.Fix, why.Command = r.Fix, r.Command
		verdicts[o] = plan.PodVerdict{Outcome: plan.Stuck, Finding: why, Rejections: []plan.Rejection{*r}}
	}
	return func(p *cluster.Pod) plan.PodVerdict { return verdicts[firstFitting(cannotGrow, p.Class)] }
}

// schedulerDisagrees is the finding on a disputed pod that must wait before another node is added for it.
func schedulerDisagrees(next time.Time) cluster.Finding {
	return cluster.Findingf(plan.ReasonSchedulerDisagrees,
		"it stays unschedulable though it seems to fit, and a node has been added for it; "+
			"if that does not help, one more is tried at %s", text.Clock(next)).
		WithFix("see the pod's FailedScheduling event; if the scheduler has its own profile, " +
			"give it with --scheduler-config-file")
}
