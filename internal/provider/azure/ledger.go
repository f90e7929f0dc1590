package azure

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const (
	// lagTime is how long a read is given to catch up with a write that is known to be done.
	lagTime = 20 * time.Second
	// placeholderLife bounds the life of a failure that nothing has rolled back.
	placeholderLife = 10 * time.Minute
)

// ledger is what this process knows of a set beyond the last read. All of it may be lost.
type ledger struct {
	order order
	ended map[string]deletion // by VM
	// placeholders stand for the VMs of a failed order that Azure never listed.
	placeholders []cluster.Instance
	// writtenOff is how much of a capacity without VMs is no longer counted on. It is never taken off by a write.
	writtenOff int
	// countedSince is when the capacity was first seen to count VMs that are going.
	countedSince time.Time

	listing listing
	touched time.Time // a listing from before then is stale
}

// order is our latest scale-up.
type order struct {
	capacity  int
	awaited   int             // its VMs that no listing has shown yet
	known     map[string]bool // the VMs that are not among those
	at, until time.Time
	unclear   bool
	operation string           // its path, until it has ended
	failure   *cluster.Failure // of the operation
}

type deletion struct {
	until   time.Time
	unclear bool
}

// listing is a set's VMs, and what the set looked like just before.
type listing struct {
	vms   []vm
	stamp string
	at    time.Time
}

// view is a set as it is taken to be now. Its target rests on the VMs, since the capacity may lag.
//
// Say that 3 VMs stay and 2 are being deleted, and that the capacity reads 5. The target is 3. To add one, 4 would be
// right if the capacity only lags, and would let Azure delete a busy VM if it does not. So the set waits for a while,
// and then writes 6. At worst that makes two VMs too many, which go by ID.
type view struct {
	*scaleSet

	staying, going, stopped []vm
	placeholders            []cluster.Instance
	missing                 int // VMs that are counted on, and not listed yet
	counted                 int // VMs that are going or gone, and that Azure may still hold against the capacity
	mayStay                 int // VMs that are going by a deletion which may not have taken effect
	held                    bool
	unclear                 bool // a write may or may not take effect
	sinceOrder              time.Duration
}

func (v *view) target() int { return len(v.staying) + v.missing + len(v.placeholders) }

// present is how much of the capacity is spoken for without a new VM.
func (v *view) present() int { return len(v.staying) + len(v.stopped) + v.counted }

// capacityFor is the capacity that adds so many VMs. It is never below the last one read.
func (v *view) capacityFor(more int) int { return max(v.capacity, v.present()+v.missing+more) }

// view returns a read of the set with our writes laid over it, and forgets those that need no more believing.
func (l *ledger) view(s *scaleSet, vms []vm, now time.Time) *view {
	maps.DeleteFunc(l.ended, func(_ string, d deletion) bool { return now.After(d.until) })
	o := &l.order
	v := &view{scaleSet: s, sinceOrder: now.Sub(o.at)}
	mayCount := len(l.ended)
	justGrown := v.sinceOrder < kit.ChangeLife
	for _, m := range vms {
		justGrown = justGrown || now.Sub(m.created) < kit.ChangeLife
		if o.awaited > 0 && !o.known[m.id] {
			o.known[m.id] = true
			o.awaited--
		}
		switch d, ended := l.ended[m.id]; {
		case ended:
			v.going = append(v.going, m)
			if m.state != "deleting" { // its deletion may have failed, so it counts whatever the capacity says
				if d.unclear {
					v.mayStay++
				}
				v.counted++
				mayCount--
			}
		case m.state == "deleting":
			v.going = append(v.going, m)
			mayCount++
		case m.deallocated() && m.failure == nil:
			v.stopped = append(v.stopped, m)
		default:
			v.staying = append(v.staying, m)
		}
	}
	l.settleOrder(s, now)
	v.placeholders, v.unclear = slices.Clone(l.placeholders), v.mayStay > 0 || o.unclear

	spare := max(0, min(s.capacity, s.mostVMs())-v.present()-o.awaited)
	lagging := min(spare, mayCount)
	v.counted += lagging
	if justGrown || s.capacity < v.present() { // the capacity may lag a scale-up, and so hide the VMs that it still counts
		v.counted += min(mayCount, len(v.going)) - min(lagging, len(v.going))
	}
	if v.counted == 0 {
		l.countedSince = time.Time{}
	} else if l.countedSince.IsZero() {
		l.countedSince = now
	}
	v.held = v.counted > 0 && now.Sub(l.countedSince) < lagTime

	// Azure does not refill a capacity, so the rest of it is coming only while someone's write is under way.
	spare -= lagging
	l.writtenOff = min(l.writtenOff, spare)
	v.missing = o.awaited
	if s.state == "updating" || s.state == "creating" {
		v.missing += spare - l.writtenOff
	}
	return v
}

// settleOrder stops waiting for the VMs of an order that has failed or expired.
func (l *ledger) settleOrder(s *scaleSet, now time.Time) {
	o := &l.order
	if o.failure == nil && !o.unclear && s.state == "failed" && o.operation == "" && now.Sub(o.at) >= lagTime {
		o.failure = kit.Fail(cluster.Other, "the scale set's provisioning state is Failed: see its activity log")
	}
	if o.failure != nil {
		for i := range o.awaited {
			l.placeholders = append(l.placeholders, cluster.Instance{
				ID:    fmt.Sprintf("%s-placeholder-%d-%d", s.name, o.at.UnixMilli(), i),
				State: cluster.Failed, Failure: o.failure, Created: o.at,
			})
		}
		l.writtenOff += o.awaited
	}
	if o.failure != nil || now.After(o.until) {
		o.awaited = 0
	}
	o.unclear = o.unclear && o.awaited > 0 && s.capacity < o.capacity
	l.placeholders = slices.DeleteFunc(l.placeholders, func(in cluster.Instance) bool {
		return now.Sub(in.Created) > placeholderLife
	})
}

// noteOrder records a capacity that has been written, or may have been.
func (l *ledger) noteOrder(v *view, capacity int, operation string, unclear bool) {
	now := time.Now()
	l.writtenOff, l.touched = 0, now
	l.order = order{
		capacity: capacity, awaited: capacity - v.present(), known: map[string]bool{},
		at: now, until: now.Add(kit.ChangeLife), unclear: unclear, operation: operation,
	}
	for _, m := range slices.Concat(v.staying, v.going, v.stopped) {
		l.order.known[m.id] = true
	}
}

// noteDeletion records VMs that have been deleted, or may have been.
func (l *ledger) noteDeletion(vms []vm, unclear bool) {
	l.touched = time.Now()
	if l.ended == nil {
		l.ended = map[string]deletion{}
	}
	for _, m := range vms {
		l.ended[m.id] = deletion{until: l.touched.Add(kit.ChangeLife), unclear: unclear}
	}
}

// withdraw stops counting on so many VMs that do not exist. Any that come after all are used, or removed by ID.
func (l *ledger) withdraw(n int) {
	placeholders := min(n, len(l.placeholders))
	l.placeholders = l.placeholders[placeholders:]
	l.order.awaited = max(0, l.order.awaited-(n-placeholders))
	l.writtenOff += n - placeholders
}

func (v *view) noGrow() *cluster.Finding {
	if v.held {
		return kit.Finding(kit.ReasonTargetUnsettled, "", "its capacity does not show its latest deletions yet")
	}
	return nil
}

func (v *view) noShrink() *cluster.Finding {
	if v.unclear {
		return kit.UnclearWrite()
	}
	return nil
}

func (m *vm) keep() *cluster.Finding {
	if !m.protected {
		return nil
	}
	return kit.Finding(ReasonDeleteProtected, "lift it with az vmss update --instance-id", "VM %s has instance protection", m.id)
}

func (v *view) instance(m vm) cluster.Instance {
	return cluster.Instance{ID: m.id, ProviderID: m.providerID, Hostname: m.hostname, Created: m.created, Owner: v.owner}
}

// instances lists the VMs that stay first, in their order.
func (v *view) instances() (all []cluster.Instance) {
	for _, m := range v.staying {
		in := v.instance(m)
		in.Keep = m.keep()
		if m.failure != nil {
			in.State, in.Failure = cluster.Failed, m.failure
		} else if m.state == "creating" {
			in.State = cluster.Creating
		}
		all = append(all, in)
	}
	for _, m := range v.going {
		in := v.instance(m)
		in.State = cluster.Deleting
		all = append(all, in)
	}
	for _, in := range v.placeholders {
		in.Owner = v.owner
		all = append(all, in)
	}
	return all
}
