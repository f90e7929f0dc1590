package recording

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// pod is what has been said of one.
type pod struct {
	uid    types.UID
	number int    // zero for one of the snapshot, until it is mentioned
	class  *class // nil for one of the snapshot
	cause  string

	ignored, unschedulable, bound, ready, ending bool
}

type class struct {
	hash         uint64
	number, pods int
}

// Follows reports whether pods of this class have entries. The others come and go with their nodes, or ask for nothing
// as yet.
func Follows(c *cluster.Class) bool { return !c.Daemon && !c.Mirror && !c.Gated }

func (r *Recorder) putPod(key string, o *corev1.Pod) {
	if p := r.pods[key]; p != nil && p.uid != o.UID {
		r.removePod(key)
	}
	// As in the model, a pod that is deleted before it has a node is gone at once.
	over := o.Status.Phase == corev1.PodSucceeded || o.Status.Phase == corev1.PodFailed ||
		o.DeletionTimestamp != nil && o.Spec.NodeName == ""
	p := r.pods[key]
	if p == nil && (over || len(o.Spec.SchedulingGates) > 0) {
		return
	} else if p == nil {
		p = r.addPod(key, o)
	}
	if p.ignored {
		return
	}
	var unschedulable, ready bool
	p.cause = ""
	for _, c := range o.Status.Conditions {
		switch holds := c.Status == corev1.ConditionTrue; {
		case c.Type == corev1.PodScheduled:
			unschedulable = !holds && c.Reason == corev1.PodReasonUnschedulable
		case c.Type == corev1.PodReady:
			ready = holds
		case c.Type == corev1.DisruptionTarget && holds:
			p.cause = c.Reason
		}
	}
	if over {
		r.removePod(key)
		return
	}
	reach := func(said *bool, holds bool, e Entry) {
		if holds && !*said {
			*said = true
			r.tell(key, p, e)
		}
	}
	reach(&p.unschedulable, unschedulable && o.Spec.NodeName == "", Entry{Is: PodUnschedulable})
	reach(&p.bound, o.Spec.NodeName != "", Entry{Is: PodBound})
	reach(&p.ready, ready && p.bound, Entry{Is: PodReady})
	reach(&p.ending, o.DeletionTimestamp != nil, Entry{Is: PodEnding, Cause: p.cause})
}

func (r *Recorder) addPod(key string, o *corev1.Pod) *pod {
	compact := cluster.NewPod(o, 0)
	p := &pod{uid: o.UID, ignored: !Follows(compact.Class)}
	r.pods[key] = p
	if p.ignored || r.out == nil {
		return p
	}
	if p.class = r.classes[compact.Hash]; p.class == nil {
		r.lastClass++
		p.class = &class{hash: compact.Hash, number: r.lastClass}
		r.classes[compact.Hash] = p.class
		sample := &corev1.Pod{Spec: o.Spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: o.Namespace, Name: o.Name, Labels: o.Labels, Annotations: o.Annotations,
			OwnerReferences: o.OwnerReferences,
		}}
		sample.Spec.NodeName = ""
		r.write(Entry{Is: ClassDefined, Class: p.class.number, Object: r.allowed(sample)})
	}
	p.class.pods++
	r.lastPod++
	p.number = r.lastPod
	r.write(Entry{Is: PodCreated, Pod: p.number, Class: p.class.number})
	return p
}

func (r *Recorder) tell(key string, p *pod, e Entry) {
	if r.out == nil {
		return
	}
	if p.number == 0 {
		r.lastPod++
		p.number, e.Name = r.lastPod, key
	}
	e.Pod = p.number
	r.write(e)
}

func (r *Recorder) removePod(key string) {
	p := r.pods[key]
	delete(r.pods, key)
	if p == nil || p.ignored {
		return
	}
	if p.ending {
		p.cause = ""
	}
	r.tell(key, p, Entry{Is: PodGone, Cause: p.cause})
	if p.class != nil {
		if p.class.pods--; p.class.pods == 0 {
			delete(r.classes, p.class.hash)
		}
	}
}
