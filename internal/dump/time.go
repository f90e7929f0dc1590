package dump

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// noteTime moves the dump's time on to any later moment at which something had already happened.
func (r *reader) noteTime(times ...time.Time) {
	for _, t := range times {
		if t.After(r.Time) {
			r.Time = t.UTC()
		}
	}
}

func (r *reader) noteCreation(t time.Time) {
	r.noteTime(t)
	if !t.IsZero() && (r.oldest.IsZero() || t.Before(r.oldest)) {
		r.oldest = t
	}
}

// checkAges warns of a file in which one timestamp was copied throughout, most likely to mean "long ago".
func (r *reader) checkAges() {
	if r.foot == nil && !r.oldest.IsZero() && r.oldest.Equal(r.Time) {
		r.warn("no timestamp in the input is later than its objects' creation, " +
			"so all count as new and no start-up time or pod's age " +
			"has run out; to say when the dump was taken, give a node's Ready condition a lastHeartbeatTime")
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
	if deadline, grace := p.DeletionTimestamp, p.DeletionGracePeriodSeconds; deadline != nil &&
		grace != nil && *grace >= 0 {
		r.noteTime(time.Unix(deadline.Unix()-*grace, 0))
	}
}

// noteTimes reads the usual timestamps of an object that has no Go type here: a Machine, a Lease, an Event.
func (r *reader) noteTimes(value jsontext.Value) {
	var o struct {
		Metadata      struct{ CreationTimestamp metav1.Time }
		LastTimestamp metav1.Time
		Spec          struct{ RenewTime metav1.Time }
		Status        struct {
			LastUpdated metav1.Time
			Conditions  []struct{ LastTransitionTime metav1.Time }
		}
	}
	_ = json.Unmarshal(value, &o, decoding) // an object of another shape has fewer to give
	r.noteTime(o.Metadata.CreationTimestamp.Time, o.LastTimestamp.Time, o.Spec.RenewTime.Time, o.Status.LastUpdated.Time)
	for _, c := range o.Status.Conditions {
		r.noteTime(c.LastTransitionTime.Time)
	}
}
