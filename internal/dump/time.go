package dump

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
)

// noteTime moves the dump's time on to any later moment at which something had already happened.
func (r *reader) noteTime(times ...time.Time) {
	for _, t := range times {
		if t.After(r.Time) {
			r.Time = t.UTC()
		}
	}
}

func (r *reader) notePodTimes(p *corev1.Pod) {
	for _, c := range p.Status.Conditions {
		r.noteTime(c.LastTransitionTime.Time)
	}
	if p.Status.StartTime != nil {
		r.noteTime(p.Status.StartTime.Time)
	}
	// A pod's deletionTimestamp is a deadline: it was deleted one grace period earlier.
	if deadline, grace := p.DeletionTimestamp, p.DeletionGracePeriodSeconds; deadline != nil && grace != nil && *grace >= 0 {
		r.noteTime(time.Unix(deadline.Unix()-*grace, 0))
	}
}

// noteTimes reads the usual timestamps of an object that has no Go type here: a Machine, a Lease, an Event.
func (r *reader) noteTimes(value jsontext.Value) {
	var o struct {
		Metadata      struct{ CreationTimestamp time.Time }
		LastTimestamp time.Time
		Spec          struct{ RenewTime time.Time }
		Status        struct {
			LastUpdated time.Time
			Conditions  []struct{ LastTransitionTime time.Time }
		}
	}
	_ = json.Unmarshal(value, &o, decoding) // an object of another shape has fewer to give
	r.noteTime(o.Metadata.CreationTimestamp, o.LastTimestamp, o.Spec.RenewTime, o.Status.LastUpdated)
	for _, c := range o.Status.Conditions {
		r.noteTime(c.LastTransitionTime)
	}
}
