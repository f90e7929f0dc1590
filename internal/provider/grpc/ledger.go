package grpc

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const (
	// patience is how long a write is believed while the server does not show it.
	patience = time.Minute
	// rest is how long a group is passed over once a purchase has come to nothing.
	rest = 5 * time.Minute
)

// ledger is what we have asked of one group and the server may not show yet. The protocol has no request IDs and
// no versions, so this is all that keeps a write from being made twice.
type ledger struct {
	// written is when the last write returned. A reading that began earlier settles nothing.
	written time.Time
	awaited *write
	// deleted holds the machines whose deletion has lowered the target, while they are still listed.
	deleted map[string]time.Time
	// lost is when a purchase was last given up.
	lost time.Time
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
	l.written, l.awaited = now, &w
	if !w.unclear {
		l.bury(w.deletes)
	}
}

func (l *ledger) bury(ids []string) {
	for _, id := range ids {
		l.deleted[id] = l.written
	}
}

// settle forgets what a reading of the server confirms, or has contradicted for too long.
func (l *ledger) settle(read *cluster.Group, began time.Time) {
	if began.Before(l.written) {
		return
	}
	switch w := l.awaited; {
	case w == nil:
	case w.shownBy(read.Target):
		l.bury(w.deletes)
		l.awaited = nil
	case began.Sub(l.written) >= patience:
		if l.awaited = nil; w.to > w.from {
			l.lost = began
		}
	}
	// Servers reuse IDs, so a machine that the target has room for is in the end taken for a new one.
	room := surplus(read) <= 0
	maps.DeleteFunc(l.deleted, func(id string, at time.Time) bool {
		return instanceIn(read, id) == nil || room && began.Sub(at) >= patience
	})
}

// overlay turns a reading of the server into the group as it is after our writes.
func (l *ledger) overlay(g *cluster.Group, now time.Time) {
	w := l.awaited
	for i := range g.Instances {
		in := &g.Instances[i]
		if _, deleted := l.deleted[in.ID]; deleted {
			in.State, in.Failure = cluster.Deleting, nil
		} else if w != nil && w.unclear && slices.Contains(w.deletes, in.ID) {
			in.Marked = true // it is not said to be going, and its node is not given back either
		}
	}
	if surplus(g) > 0 {
		g.NoShrink = cmp.Or(g.NoShrink, &cluster.Finding{
			Reason:  ReasonTargetUnsettled,
			Message: fmt.Sprintf("the server lists %d machines for a target of %d, and does not say which are going", g.Target+surplus(g), g.Target),
			Fix:     "wait for them to go, or have the server list them as instanceDeleting",
		})
	}
	if w != nil && !w.shownBy(g.Target) {
		if g.Target = w.to; w.unclear {
			g.NoShrink = cmp.Or(g.NoShrink, &cluster.Finding{
				Reason:  ReasonTargetUnsettled,
				Message: fmt.Sprintf("a change of its target from %d to %d got no clear answer, and may yet take effect", w.from, w.to),
			})
		}
	}
	if now.Sub(l.lost) < rest {
		g.NoGrow = &cluster.Finding{
			Reason:  ReasonPurchaseLost,
			Message: "its last purchase did not show in its target, so it is passed over until " + l.lost.Add(rest).UTC().Format(time.TimeOnly),
			Fix:     "see the log of the provider's server, and raise grpc_timeout in --cloud-config if it is slow",
		}
	}
}

// surplus is by how many the machines that seem to be staying outnumber the target. It is the only trace of a
// deletion that outlasts a restart.
func surplus(g *cluster.Group) int {
	return len(g.Instances) - count(g.Instances, cluster.Deleting) - g.Target
}

func instanceIn(g *cluster.Group, id string) *cluster.Instance {
	if i := slices.IndexFunc(g.Instances, func(in cluster.Instance) bool { return in.ID == id }); i >= 0 {
		return &g.Instances[i]
	}
	return nil
}
