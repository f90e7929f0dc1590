package state

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podstatus"
)

const (
	// ReadyTime is how long the replacement of a moved pod is given to become ready: ten minutes to start, and five to
	// be scheduled and to pull its images.
	ReadyTime = 15 * time.Minute
	// StartingTime is how long a drain waits for a pod that shows no sign of failing. It has an end only because a pod
	// that will never be ready can look the same.
	StartingTime = time.Hour
	// crashLoop is how many restarts tell a pod that keeps failing from one that is slow.
	crashLoop = 3
	// evictionMemory is how long a PDB's recovery is put down to an eviction of ours.
	evictionMemory = 2 * StartingTime
)

// RecoveringPDBs returns the keys of the PDBs that cover a pod which is starting, or which is terminating and may have
// no replacement yet. Such a PDB is likely to allow a disruption again by itself. It costs one walk over the pods.
// Before is told of the times at which the answer may change.
func RecoveringPDBs(s *cluster.Snapshot, before func(time.Time) bool) sets.Set[string] {
	keys := sets.New[string]()
	add := func(pods []*cluster.Pod) {
		for _, p := range pods {
			until := inTransitUntil(p)
			if until.IsZero() {
				continue
			}
			for _, b := range s.PDBsOf(p.Class) {
				if !keys.Has(b.Key) && before(until) {
					keys.Insert(b.Key)
				}
			}
		}
	}
	add(s.Pending)
	for _, n := range s.Nodes {
		add(n.Pods)
	}
	return keys
}

// inTransitUntil is when a pod that is starting or terminating becomes overdue. It is zero for any other pod.
func inTransitUntil(p *cluster.Pod) time.Time {
	switch {
	case p.Terminating():
		return p.Deadline.Add(TerminationSlack)
	case p.Ready, p.Unschedulable, p.Gated, FailsToStart(p):
		return time.Time{}
	}
	return p.Created.Add(StartingTime)
}

// Failing reports whether a pod is not ready, and shows that it will not be or has had its ReadyTime.
func Failing(p *cluster.Pod, before func(time.Time) bool) bool {
	return !p.Ready && (FailsToStart(p) || !before(p.Created.Add(ReadyTime)))
}

// FailsToStart reports whether a pod's status shows that waiting will not make it ready.
func FailsToStart(p *cluster.Pod) bool {
	s := &p.Status
	if s.Restarts+s.InitRestarts >= crashLoop {
		return true
	}
	return s.Unusual != nil && slices.ContainsFunc(s.Unusual.States, func(c podstatus.ContainerState) bool {
		return c.Reason == "ImagePullBackOff" || c.Reason == "InvalidImageName" ||
			c.Reason == "CreateContainerConfigError"
	})
}
