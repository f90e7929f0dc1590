package aws

import (
	"maps"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// lagTime is how long after a write a read may fall behind it again, once one has shown it.
const lagTime = 10 * time.Second

// ledger is what this process knows of a group beyond the last read. All of it may be lost.
//
// Wherever it must guess the desired capacity, it guesses high: a write from too high a figure adds an instance, and
// one from too low a figure lets AWS end a node.
type ledger struct {
	// floor is the desired capacity that our last write left. It holds until floorUntil.
	floor             int
	wrote, floorUntil time.Time
	// unclear says that the floor was set by a SetDesiredCapacity that may yet land, and would then undo any later one.
	unclear bool
	lowered bool                   // it was set by lowering the capacity, so that a higher one is stale
	ended   map[string]termination // by instance

	// The gap is the part of the desired capacity that has no instance. These fields are void once it has closed.

	gapSince time.Time        // launches from before then say nothing about it
	failure  *cluster.Failure // of its latest launch
	// writtenOff is how much of it has been rolled back without a write, since AWS might have chosen a victim.
	writtenOff int
}

type termination struct {
	until              time.Time
	decrement, unclear bool
}

// noteWrite records the desired capacity that a write has left, or may have.
func (l *ledger) noteWrite(desired int, now time.Time) {
	l.floor, l.wrote, l.floorUntil = desired, now, now.Add(kit.ChangeLife)
	l.unclear, l.lowered = false, false
}

// noteTermination records one that has been made, or may have been, at this desired capacity.
func (l *ledger) noteTermination(id string, desired int, decrement, unclear bool) {
	now := time.Now()
	if l.ended == nil {
		l.ended = map[string]termination{}
	}
	l.ended[id] = termination{until: now.Add(kit.ChangeLife), decrement: decrement, unclear: unclear}
	if decrement {
		l.noteWrite(desired-1, now)
	}
}

// view returns a read of the group with our writes laid over it, and forgets those that need no more believing.
// An unseen gap may have opened at any time since lastRead.
func (l *ledger) view(g *asg, now, lastRead time.Time) *view {
	maps.DeleteFunc(l.ended, func(_ string, t termination) bool { return now.After(t.until) })
	v := &view{asg: g, size: g.desired}
	for _, m := range g.members {
		t, ended := l.ended[m.id]
		switch {
		case m.going():
			v.leaving = append(v.leaving, m)
		case m.aside():
			v.outside = append(v.outside, m)
		case ended:
			v.leaving = append(v.leaving, m)
			v.unsettled = v.unsettled || t.unclear
			if t.decrement {
				v.size--
			}
		default:
			v.live = append(v.live, m)
		}
	}
	withdrawn := 0
	switch {
	case !now.Before(l.floorUntil):
	case v.size == l.floor, v.size > l.floor && !l.unclear && !l.lowered:
		l.unclear, l.floorUntil = false, l.wrote.Add(lagTime)
	default:
		v.size, v.targetUnclear = max(v.size, l.floor), l.unclear
		if l.lowered {
			withdrawn = v.size - l.floor
		}
	}

	gap := max(0, v.size-len(v.live))
	l.writtenOff = min(l.writtenOff, gap)
	if v.mayLower() && now.Sub(l.wrote) > kit.ChangeLife {
		l.writtenOff = 0 // so that it is rolled back again, and this time withdrawn
	}
	if gap == 0 {
		l.gapSince, l.failure = time.Time{}, nil
	} else if l.gapSince.IsZero() {
		l.gapSince = lastRead
	}
	v.writtenOff = min(gap, l.writtenOff+withdrawn)
	v.failure, v.gapSince = l.failure, l.gapSince
	return v
}
