package sim

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// watch carries one kind to one replica, in order, and with no regard for the other kinds.
type watch struct {
	broken bool
	clear  time.Duration // nothing arrives before this
}

// watchedKinds are those that a trial has objects of. The first two come up most in faults.
var watchedKinds = []cluster.Kind{
	cluster.Nodes, cluster.Pods, cluster.Namespaces, cluster.PDBs, cluster.ReplicaSets, cluster.StatefulSets, cluster.DaemonSets,
}

func (r *trial) drawKind() cluster.Kind {
	return pick(r.dice, watchedKinds[:pick(r.dice, 2, 3, len(watchedKinds))]...)
}

// startWatches sends what kube.Watch would: every kind as loading, and then each list as it comes.
func (p *replica) startWatches() {
	p.post(control.Observed{Delta: cluster.VersionSeen{Version: scenario.ServerVersion}})
	slow := cluster.Kind("")
	if p.stormy() && p.slowLists && p.dice.IntN(2) == 0 {
		slow = p.drawKind()
		p.saw("fault: " + slowList)
	}
	for _, kind := range slices.Sorted(maps.Keys(p.api.objects)) {
		p.watches[kind] = &watch{broken: true}
		p.post(control.Observed{Delta: cluster.Unreadable{Kind: kind, Access: cluster.Loading}})
		delay := time.Duration(1+p.dice.IntN(3)) * 10 * time.Millisecond
		if kind == slow {
			delay = between(p.dice, time.Second, time.Minute)
			p.tell("fault: the list of %s takes %s", kind, delay)
			p.trouble(delay)
		}
		p.soon(delay, func() { p.list(kind) })
	}
	p.listeners = append(slices.DeleteFunc(p.listeners, func(o *replica) bool { return o.dead }), p)
}

func (p *replica) list(kind cluster.Kind) {
	var deltas []cluster.Delta
	keys := sets.New[string]()
	for _, o := range all[scenario.APIObject](p.api, kind) {
		deltas = append(deltas, cluster.Put{Object: o})
		keys.Insert(keyOf(o))
	}
	p.watches[kind].broken = false
	p.carry(kind, 0, append(deltas, cluster.Listed{Kind: kind, Keys: keys})...)
}

func (p *replica) carry(kind cluster.Kind, lag time.Duration, deltas ...cluster.Delta) {
	w := p.watches[kind]
	w.clear = max(w.clear, p.elapsed+lag)
	p.soon(w.clear-p.elapsed, func() {
		for _, d := range deltas {
			p.post(control.Observed{Delta: d})
		}
	})
}

// broadcast takes a change to every replica that lives.
func (r *trial) broadcast(e control.Event) {
	var kind cluster.Kind
	observed, inCluster := e.(control.Observed)
	switch d := observed.Delta.(type) {
	case cluster.Put:
		o, _ := d.Object.(scenario.APIObject)
		kind = scenario.KindOf(o)
	case cluster.Gone:
		kind = d.Kind
	}
	for _, p := range r.listeners {
		switch {
		case p.dead:
		case !inCluster && r.fake != nil: // a real provider brings its own news
		case !inCluster:
			p.soon(r.scenario.WatchLag, func() { p.post(e) })
		case !p.watches[kind].broken:
			p.carry(kind, r.scenario.WatchLag, observed.Delta)
		}
	}
}

// stallWatch holds a kind back with no sign of it, for up to the 45 seconds in which client-go's pings find a dead
// connection.
func (r *trial) stallWatch() bool {
	kind, d := r.drawKind(), between(r.dice, time.Second, 45*time.Second)
	w := r.leader.watches[kind]
	if w == nil {
		return false
	}
	r.tell("the watch of %s stalls for %s", kind, d)
	w.clear = max(w.clear, r.elapsed+d)
	r.trouble(d)
	return true
}

// dropWatch loses a kind's changes until it is listed again. The loss shows once the watch has been given up on.
func (r *trial) dropWatch(unseen, relist time.Duration) bool {
	p, kind := r.leader, r.drawKind()
	if w := p.watches[kind]; w == nil || w.broken {
		return false
	}
	r.tell("the watch of %s breaks, which shows after %s, and it is listed %s later", kind, unseen, relist)
	p.watches[kind].broken = true
	p.carry(kind, unseen, cluster.Unreadable{Kind: kind, Access: cluster.Loading})
	p.soon(unseen+relist, func() { p.list(kind) })
	r.trouble(unseen + relist)
	return true
}
