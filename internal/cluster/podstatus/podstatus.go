// Package podstatus keeps what descheduling strategies read of a pod: its status and a few annotations, in little
// memory. Start at [Of].
package podstatus

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Status is what descheduling strategies read of a bound pod's status. A healthy pod's allocates nothing.
type Status struct {
	Started                Stamp
	Restarts, InitRestarts int32
	QoS                    QoS
	// Met holds when each of usualConditions became true.
	Met     [len(usualConditions)]Stamp
	Unusual *Unusual // nil if there is nothing of the kind
}

// Unusual is the part of a Status that a healthy pod lacks.
type Unusual struct {
	Reason     string
	States     []ContainerState
	Conditions []Condition
}

// ContainerState is a container that is waiting or has ended.
type ContainerState struct {
	Init, Ephemeral, Ended bool
	ExitCode               int32
	Reason                 string
}

// Condition is a pod condition.
type Condition struct {
	Type, Status, Reason string
	Since                Stamp
}

var usualConditions = [...]corev1.PodConditionType{
	corev1.PodScheduled, corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady,
}

// Stamp is a time in Unix seconds. Zero is absent, and Undated is present with no time.
type Stamp uint32

// Undated stands for a time that is present and zero.
const Undated Stamp = 1

func stampOf(t metav1.Time) Stamp {
	return Stamp(min(max(t.Unix(), int64(Undated)), math.MaxUint32)) //nolint:gosec // clamped
}

// OlderThan reports whether the time is known, and at least so long ago.
func (s Stamp) OlderThan(age time.Duration, now time.Time) bool {
	return s > Undated && now.Sub(time.Unix(int64(s), 0)) >= age
}

// QoS is a quality of service class, the least protected first.
type QoS uint8

// The classes.
const (
	BestEffort QoS = iota
	Burstable
	Guaranteed
)

// Conditions yields the pod's conditions.
func (s *Status) Conditions(yield func(Condition) bool) {
	for i, since := range s.Met {
		if since != 0 && !yield(Condition{Type: string(usualConditions[i]), Status: string(corev1.ConditionTrue),
			Since: since}) {
			return
		}
	}
	if s.Unusual != nil {
		slices.Values(s.Unusual.Conditions)(yield)
	}
}

// ReadySince is when a ready pod became so. It is zero if that is not known.
func (s *Status) ReadySince() time.Time {
	since := s.Met[slices.Index(usualConditions[:], corev1.PodReady)]
	if since <= Undated {
		return time.Time{}
	}
	return time.Unix(int64(since), 0)
}

// Of reads a pod's status.
func Of(o *corev1.Pod) Status {
	s, u := Status{QoS: qosOf(o)}, Unusual{Reason: o.Status.Reason}
	if o.Status.StartTime != nil {
		s.Started = stampOf(*o.Status.StartTime)
	}
	read := func(statuses []corev1.ContainerStatus, kind ContainerState) (restarts int32) {
		for i := range statuses {
			c, state := &statuses[i], kind
			restarts += c.RestartCount
			if ended := c.State.Terminated; ended != nil {
				state.Ended, state.Reason, state.ExitCode = true, ended.Reason, ended.ExitCode
			} else if c.State.Waiting != nil {
				state.Reason = c.State.Waiting.Reason
			}
			if state != kind && !slices.Contains(u.States, state) {
				u.States = append(u.States, state)
			}
		}
		return restarts
	}
	s.Restarts = read(o.Status.ContainerStatuses, ContainerState{})
	s.InitRestarts = read(o.Status.InitContainerStatuses, ContainerState{Init: true})
	read(o.Status.EphemeralContainerStatuses, ContainerState{Ephemeral: true})
	for i := range o.Status.Conditions {
		c := &o.Status.Conditions[i]
		if k := slices.Index(usualConditions[:], c.Type); k >= 0 && c.Status == corev1.ConditionTrue && c.Reason == "" {
			s.Met[k] = stampOf(c.LastTransitionTime)
		} else {
			u.Conditions = append(u.Conditions,
				Condition{string(c.Type), string(c.Status), c.Reason, stampOf(c.LastTransitionTime)})
		}
	}
	if u.Reason != "" || len(u.States)+len(u.Conditions) > 0 {
		s.Unusual = new(u)
	}
	return s
}

// Equal reports whether two statuses say the same.
func (s Status) Equal(o Status) bool {
	a, b := s.Unusual, o.Unusual
	s.Unusual, o.Unusual = nil, nil
	return s == o && (a == b || a != nil && b != nil &&
		a.Reason == b.Reason && slices.Equal(a.States, b.States) && slices.Equal(a.Conditions, b.Conditions))
}

// qosOf works the class out from the containers where no API server has.
func qosOf(o *corev1.Pod) QoS {
	switch o.Status.QOSClass {
	case corev1.PodQOSBestEffort:
		return BestEffort
	case corev1.PodQOSBurstable:
		return Burstable
	case corev1.PodQOSGuaranteed:
		return Guaranteed
	}
	sized, guaranteed := false, true
	for _, containers := range [][]corev1.Container{o.Spec.InitContainers, o.Spec.Containers} {
		for i := range containers {
			for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
				request, limit := containers[i].Resources.Requests[name], containers[i].Resources.Limits[name]
				sized = sized || !request.IsZero() || !limit.IsZero()
				guaranteed = guaranteed && !limit.IsZero() && (request.IsZero() || request.Equal(limit))
			}
		}
	}
	switch {
	case !sized:
		return BestEffort
	case guaranteed:
		return Guaranteed
	}
	return Burstable
}

// Marks are the facts about a class that only descheduling reads.
type Marks uint8

// The marks.
const (
	Evictable        Marks = 1 << iota // annotated descheduler.alpha.kubernetes.io/evict
	PrefersToStay                      // annotated descheduler.alpha.kubernetes.io/prefer-no-eviction
	EvictsItself                       // annotated descheduler.alpha.kubernetes.io/request-evict-only
	EvictionUnderWay                   // annotated descheduler.alpha.kubernetes.io/eviction-in-progress
	Static                             // its source is not the API server
	Scratch                            // it has an emptyDir of any medium, or a hostPath
)

// Has reports whether all of these marks are set.
func (m Marks) Has(these Marks) bool { return m&these == these }

// MarksOf reads a pod's marks.
func MarksOf(o *corev1.Pod) (m Marks) {
	const prefix = "descheduler.alpha.kubernetes.io/"
	for key, value := range o.Annotations {
		switch {
		case key == prefix+"evict":
			m |= Evictable
		case key == prefix+"prefer-no-eviction":
			m |= PrefersToStay
		case key == prefix+"request-evict-only":
			m |= EvictsItself
		case key == prefix+"eviction-in-progress":
			m |= EvictionUnderWay
		case key == "kubernetes.io/config.source" && value != "api":
			m |= Static
		}
	}
	for i := range o.Spec.Volumes {
		if v := &o.Spec.Volumes[i]; v.EmptyDir != nil || v.HostPath != nil {
			m |= Scratch
		}
	}
	return m
}
