// Package grace says in which order a drain takes pods by their priority, and how long each is given to end.
package grace

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Band caps the grace period of pods from one priority up. A cap of zero is none.
type Band struct {
	Priority int32
	Cap      time.Duration
}

// Bands are in rising order of priority.
type Bands []Band

// Index is that of the highest Band at or below the pod's priority, or else of the lowest.
func (all Bands) Index(p *cluster.Pod) (index int) {
	for i, b := range all {
		if b.Priority <= p.Priority {
			index = i
		}
	}
	return index
}

// Period is the grace period that an eviction gives the pod.
func (all Bands) Period(p *cluster.Pod) time.Duration {
	if len(all) > 0 {
		if limit := all[all.Index(p)].Cap; limit > 0 {
			return min(p.Grace, limit)
		}
	}
	return p.Grace
}
