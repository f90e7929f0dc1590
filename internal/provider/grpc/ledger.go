package grpc

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const (
	// patience is how long a write is believed while the server does not show it.
	patience = time.Minute
	// rest is how long a group is passed over once a scale-up has come to nothing.
	rest = 5 * time.Minute
)

// ledger is what we have asked of one group and the server may not show yet. The protocol has no request IDs and
// no versions, so this is all that keeps a write from being made twice.
type ledger struct {
	// written is when the last write returned. A reading that began earlier settles nothing.
	written time.Time
	awaited *write
	// deleted holds the machines whose deletion the server has accepted, for as long as it lists them.
	deleted map[string]*deletion
	// lost is when a scale-up was last given up.
	lost time.Time
}

// deletion is what has been seen of a machine since it was deleted.
type deletion struct {
	// stage is the furthest in its life that it has been listed at.
	stage int
	// counted is set while the server's target still includes it.
	counted bool
}

// stages orders the states as one machine passes through them.
var stages = map[cluster.InstanceState]int{
	cluster.Creating: 0, cluster.Failed: 0, cluster.Running: 1, cluster.Deleting: 2,
}

// write is a change of target.
type write struct {
	from, to int
	deletes  []string
	unclear  bool
}

func (w *write) shownBy(target int) bool {
	return w.to > w.from && target >= w.to || w.to < w.from && target <= w.to
}

// note records a write that took effect or may have.
func (l *ledger) note(w write, now time.Time) {
	l.stopAwaiting()
	l.written, l.awaited = now, &w
	if !w.unclear {
		l.bury(w.deletes)
	}
}

func (l *ledger) bury(ids []string) {
	for _, id := range ids {
		l.deleted[id] = cmp.Or(l.deleted[id], new(deletion))
	}
}

// stopAwaiting drops a write that the target has not shown.
func (l *ledger) stopAwaiting() {
	if l.awaited == nil {
		return
	}
	for _, id := range l.awaited.deletes {
		if d := l.deleted[id]; d != nil {
			d.counted = true
		}
	}
	l.awaited = nil
}

// counted is how many deleted machines are still in the target, as with a server that counts them until they have
// gone. Left in, they would pass for machines yet to be made, and the target would be lowered for them again.
func (l *ledger) counted(read *cluster.Group) (n int) {
	for _, in := range read.Instances {
		if d := l.deleted[in.ID]; d != nil && d.counted {
			n++
		}
	}
	return min(n, max(0, -l.surplus(read)))
}

// unconfirmed is how many deleted machines have left the target, and have never been listed as going. If the cloud has
// undone such a deletion, the machine is back in the target, where it passes for one that is yet to be made.
func (l *ledger) unconfirmed() (n int) {
	for _, d := range l.deleted {
		if !d.counted && d.stage < stages[cluster.Deleting] {
			n++
		}
	}
	return n
}

// settle forgets what a reading of the server confirms, or has contradicted for too long.
func (l *ledger) settle(read *cluster.Group, began time.Time) {
	if began.Before(l.written) {
		return
	}
	switch w := l.awaited; {
	case w == nil:
	case w.shownBy(read.Target - l.counted(read)):
		l.bury(w.deletes)
		l.awaited = nil
	case began.Sub(l.written) >= patience:
		l.stopAwaiting()
		if w.to > w.from {
			l.lost = began
		}
	}
	// Servers reuse IDs. Time shows nothing, but a machine that is back at an earlier stage is a new one.
	room := l.surplus(read) < 0 // the target has room for more than the machines that are staying
	maps.DeleteFunc(l.deleted, func(id string, d *deletion) bool {
		in := kit.FindInstance(read.Instances, id)
		if in == nil {
			return true
		}
		d.stage = max(d.stage, stages[in.State])
		d.counted = d.counted && room
		return room && stages[in.State] < d.stage
	})
}

// overlay turns a reading of the server into the group as it is after our writes.
func (l *ledger) overlay(g *cluster.Group, now time.Time) {
	g.Target -= l.counted(g)
	w := l.awaited
	for i := range g.Instances {
		in := &g.Instances[i]
		if _, deleted := l.deleted[in.ID]; deleted {
			in.State, in.Failure = cluster.Deleting, nil
		} else if w != nil && w.unclear && slices.Contains(w.deletes, in.ID) {
			in.Marked = true // it is not said to be going, and its scale-down is not cancelled either
		}
		if in.State == cluster.Deleting {
			in.Held = &cluster.Finding{
				Reason: ReasonStillListed, Message: "the provider's server is to delete " + in.ID + ", and still lists it",
				Fix: "see the log of the provider's server",
			}
		}
	}
	if over := l.surplus(g); over > 0 {
		g.NoShrink = cmp.Or(g.NoShrink, &cluster.Finding{
			Reason: kit.ReasonTargetUnsettled,
			Message: fmt.Sprintf("the server lists %d machines for a target of %d, and does not say which are going",
				g.Target+over, g.Target),
			Fix: "wait for them to go, or have the server list them as instanceDeleting",
		})
	}
	if w != nil && !w.shownBy(g.Target) {
		g.Target = w.to
		if w.unclear {
			g.NoShrink = cmp.Or(g.NoShrink, &cluster.Finding{
				Reason: kit.ReasonTargetUnsettled,
				Message: fmt.Sprintf("a change of its target from %d to %d got no clear answer, and may yet take effect", w.from,
					w.to),
			})
		}
	}
	if now.Sub(l.lost) < rest {
		g.NoGrow = &cluster.Finding{
			Reason: ReasonScaleUpLost,
			Message: "its last scale-up did not show in its target, so it is passed over until " +
				l.lost.Add(rest).UTC().Format(time.TimeOnly),
			Fix: "see the log of the provider's server, and raise grpc_timeout in --cloud-config if it is slow",
		}
	}
}

// surplus is by how many the machines that seem to be staying outnumber the target. It is the only trace of a
// deletion that outlasts a restart.
func (l *ledger) surplus(g *cluster.Group) int {
	staying := 0
	for _, in := range g.Instances {
		if in.State != cluster.Deleting && l.deleted[in.ID] == nil {
			staying++
		}
	}
	return staying - g.Target
}
