// Package pdbs counts our evictions against each PodDisruptionBudget until its status shows them. Start at [Ledger].
package pdbs

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// lag is how long our evictions count against a PDB whose status has not changed since.
const lag = 5 * time.Second

// Ledger is our use of the PDBs in a Store.
type Ledger struct {
	store  *cluster.Store
	before func(time.Time) bool
	uses   map[string]*use
	// covering is the cache of the method of, and holds for one Snapshot.
	covering   map[*cluster.Class][]*cluster.PDB
	coveringIn *cluster.Snapshot
}

type use struct {
	status   cluster.PDB // against which count evictions were asked for
	count    int
	at       time.Time
	progress time.Time // of the last eviction that was granted
}

// NewLedger returns an empty Ledger. Before reports whether a time is still to come, and is told of each at which an
// answer may change.
func NewLedger(store *cluster.Store, before func(time.Time) bool) *Ledger {
	return &Ledger{store: store, before: before, uses: map[string]*use{}, covering: map[*cluster.Class][]*cluster.PDB{}}
}

// unshown is how many of our evictions the PDB's status may not show yet.
func (l *Ledger) unshown(b *cluster.PDB) int {
	u := l.uses[b.Key]
	if u == nil || u.status.Allowed != b.Allowed || u.status.Healthy != b.Healthy || !l.before(u.at.Add(lag)) {
		return 0
	}
	return u.count
}

// of returns the PDBs that cover a pod. Each step asks about the same few classes many times.
func (l *Ledger) of(p *cluster.Pod) []*cluster.PDB {
	s := l.store.Snapshot()
	if l.coveringIn != s {
		l.coveringIn = s
		clear(l.covering)
	}
	pdbs, known := l.covering[p.Class]
	if !known {
		pdbs = s.PDBsOf(p.Class)
		l.covering[p.Class] = pdbs
	}
	return pdbs
}

// Blocking returns a PDB under which the Eviction API would refuse the pod, or nil.
func (l *Ledger) Blocking(p *cluster.Pod) *cluster.PDB {
	if now := l.store.Pod(p.Key); now != nil && now.UID == p.UID {
		p = now
	}
	for _, b := range l.of(p) {
		free := p.Phase == corev1.PodPending || !p.Ready && (b.EvictsUnready || b.Desired > 0 && b.Healthy >= b.Desired)
		if !free && b.Allowed <= l.unshown(b) {
			return b
		}
	}
	return nil
}

// Exhausts reports whether evicting a pod would take a PDB's last disruption. Such evictions go one at a time. The
// API server charges the PDB and then deletes the pod, and if we die in between, the PDB stays charged for two
// minutes. Side by side they would all be slow, and one kill would hold up every PDB.
func (l *Ledger) Exhausts(p *cluster.Pod) bool {
	return slices.ContainsFunc(l.of(p), func(b *cluster.PDB) bool { return b.Allowed == l.unshown(b)+1 })
}

// Charge counts an eviction that is about to be asked for. The function that it returns is told when that is granted.
func (l *Ledger) Charge(p *cluster.Pod, now time.Time) (granted func(time.Time)) {
	var spent []*use
	for _, b := range l.of(p) {
		if l.uses[b.Key] == nil {
			l.uses[b.Key] = &use{}
		}
		u := l.uses[b.Key]
		u.count = l.unshown(b) + 1
		u.status, u.at = *b, now
		spent = append(spent, u)
	}
	return func(at time.Time) {
		for _, u := range spent {
			u.progress = at
		}
	}
}

// Progress is when an eviction was last granted under any PDB of the pod. It is zero if none was.
func (l *Ledger) Progress(p *cluster.Pod) (last time.Time) {
	for _, b := range l.of(p) {
		if u := l.uses[b.Key]; u != nil && u.progress.After(last) {
			last = u.progress
		}
	}
	return last
}

// Jams returns, by key, why each PDB that nobody can free is so.
func (l *Ledger) Jams(memory *state.Memory) map[string]*cluster.Finding {
	jams := map[string]*cluster.Finding{}
	for _, pdbs := range l.store.Snapshot().PDBs {
		for _, b := range pdbs {
			if b.Allowed > 0 || b.ChargedAt.IsZero() {
				continue
			}
			// The charge is dated by another clock, so one that may be our own is given its time by ours.
			if u := l.uses[b.Key]; u != nil && l.before(u.at.Add(state.JamTime)) {
				continue
			}
			if why := memory.Jammed(b, l.before); why != nil {
				jams[b.Key] = why
			}
		}
	}
	return jams
}
