package events

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// demandKinds are the kinds of demand that get events on an object of their own.
var demandKinds = map[string]string{
	plan.SubjectBuffer: custom.CapacityBuffers, plan.SubjectRequest: custom.ProvisioningRequests,
}

// demand returns the reference to a demand's object, if it has one.
func (e *Mapper) demand(of cluster.Subject) (corev1.ObjectReference, bool) {
	o := e.snapshot.Custom[demandKinds[of.Kind]][of.Name]
	if o == nil {
		return corev1.ObjectReference{}, false
	}
	version, kind := o.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	return corev1.ObjectReference{
		APIVersion: version, Kind: kind, Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(),
	}, true
}

func (e *Mapper) demandsTriggered(r report.Record, most int) {
	for _, of := range r.Demands {
		if object, ok := e.demand(of); ok && e.podActions.AllowN(e.now, 1) {
			e.on(object, normal, "TriggeredScaleUp", "it triggered scale-up: [{%s %d->%d (max: %d)}]",
				r.Group, r.From, r.To, most)
		}
	}
}

// demandChanges tells each buffer and request once that it is short. The wait between two tries is no change.
func (e *Mapper) demandChanges(verdicts []plan.DemandVerdict) {
	next := map[corev1.ObjectReference]bool{}
	for i := range verdicts {
		v := &verdicts[i]
		object, ok := e.demand(v.Of)
		if !ok || v.State == plan.DemandMet || v.State == plan.DemandArriving {
			continue
		}
		like := eventKey{object: object, reason: "NotTriggerScaleUp"}
		next[object] = e.short[object]
		if v.State == plan.DemandShort && !next[object] && !e.sentRecently(like) && e.podVerdicts.AllowN(e.now, 1) {
			next[object] = true
			e.emit(like, normal, "it didn't trigger scale-up: "+report.Sentence(v.Finding))
		}
	}
	e.short = next
}
