// Package events turns Views and Records into Kubernetes Events, in the formats of cluster-autoscaler and the
// descheduler. A [Mapper] returns them, and the caller sends them.
package events

import (
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Event is a core v1 Event to record.
type Event struct {
	Object                corev1.ObjectReference
	Type, Reason, Message string
	// Action is set on the events of a descheduling policy.
	Action string
}

const maxMessage = 1024

// Mapper turns Records and successive Views into events. It belongs to one goroutine.
//
// Events about many objects at once draw on allowances that refill with time. What exceeds one is dropped, not
// queued, so that a cluster that has stopped changing also stops being written to.
type Mapper struct {
	status     corev1.ObjectReference
	duplicates bool
	snapshot   *cluster.Snapshot
	now        time.Time
	out        []Event

	// recent holds when each likeness was last emitted, by its hash, which is a tenth of its size.
	recent map[uint64]time.Time
	seed   maphash.Seed
	swept  time.Time
	// nodes and pods hold the verdict last told, or passed over, by name.
	nodes, pods map[string]lastVerdict
	halted      cluster.Reason
	// short holds the buffers and requests that were told that they get no nodes, until they have their room.
	short map[corev1.ObjectReference]bool

	podActions, podVerdicts, nodeVerdicts *rate.Limiter
}

type eventKey struct {
	object         corev1.ObjectReference
	reason, detail string
}

type lastVerdict struct {
	uid    string
	reason cluster.Reason
}

// NewMapper returns a mapper that puts events about the whole cluster on the given status ConfigMap, or drops them
// if that is the zero value. With duplicates, a repeated action is reported each time.
func NewMapper(status corev1.ObjectReference, duplicates bool) *Mapper {
	return &Mapper{
		status: status, duplicates: duplicates, snapshot: &cluster.Snapshot{},
		recent: map[uint64]time.Time{}, seed: maphash.MakeSeed(),
		podActions: rate.NewLimiter(5, 500), podVerdicts: rate.NewLimiter(1, 200), nodeVerdicts: rate.NewLimiter(1, 100),
	}
}

// View returns an event for each node and pending pod whose verdict has a new reason. When first seen, a node gets
// one only if it is blocked or unneeded, and a pod only if there is something to fix.
func (e *Mapper) View(v *report.View) []Event {
	e.snapshot = v.Snapshot
	e.begin(v.Time)
	e.nodeChanges(v.Plan.Nodes)
	e.podChanges(v.Plan.Pods)
	e.demandChanges(v.Plan.Demands)

	before := e.halted
	e.halted = ""
	if h := v.Plan.Halted; h != nil {
		e.halted = h.Reason
		if h.Reason != before {
			e.onStatus(warning, "ClusterUnhealthy", "Cluster is unhealthy: %s", report.Sentence(*h))
		}
	}
	return e.out
}

func (e *Mapper) begin(now time.Time) {
	e.now, e.out = now, nil
	if now.Sub(e.swept) > report.QuietTime {
		maps.DeleteFunc(e.recent, func(_ uint64, at time.Time) bool { return now.Sub(at) >= report.QuietTime })
		e.swept = now
	}
}

func (e *Mapper) nodeChanges(verdicts []plan.NodeVerdict) {
	next := make(map[string]lastVerdict, len(verdicts))
	for i := range verdicts {
		n := &verdicts[i]
		name, now := n.Node.Name, lastVerdict{string(n.Node.UID), n.Reason}
		before, known := e.nodes[name]
		next[name] = now
		// The removal itself has events of its own.
		if before == now || n.State == plan.NodeLeaving || n.Remove && n.Replace != nil ||
			(!known || before.uid != now.uid) && !n.Remove && !report.Blocked(n) {
			continue
		}
		like := eventKey{object: e.node(name), reason: string(n.Reason)}
		if e.sentRecently(like) {
			next[name] = before // a verdict that flaps is told once the quiet time is over, if it still holds
		} else if e.nodeVerdicts.AllowN(e.now, 1) {
			why := report.Sentence(n.Completed(nil).Finding)
			e.emit(like, normal, text.Either(n.Remove, "node is unneeded: ", "node is kept: ")+why)
		}
	}
	e.nodes = next
}

func (e *Mapper) podChanges(verdicts []plan.PodVerdict) {
	next := map[string]lastVerdict{}
	var firsts, others []*plan.PodVerdict
	workloads := map[workload]bool{}
	for i := range verdicts {
		p := &verdicts[i]
		before, known := e.pods[p.Pod.Key]
		now := lastVerdict{string(p.Pod.UID), p.Reason}
		// Every pod is untried for a moment, which is no news.
		if !known && p.Outcome != plan.Stuck && (p.Fix == "" || p.Reason == plan.ReasonNotYetTried) {
			continue
		}
		next[p.Pod.Key] = now
		switch {
		case before == now || p.Outcome == plan.NeedsNode: // which has TriggeredScaleUp
		case e.sentRecently(podEventKey(p)):
			next[p.Pod.Key] = before
		case workloads[workloadOf(p.Pod)]:
			others = append(others, p)
		default:
			workloads[workloadOf(p.Pod)] = true
			firsts = append(firsts, p)
		}
	}
	e.pods = next
	// One pod of each workload goes first, so that a huge one does not use up the allowance of a small one.
	for _, p := range slices.Concat(firsts, others) {
		if !e.podVerdicts.AllowN(e.now, 1) {
			break
		}
		e.emit(podEventKey(p), normal, text.Either(p.Outcome == plan.Stuck, notTriggered(p), report.Sentence(p.Finding)))
		if capped(p) {
			e.onStatus(warning, "MaxNodesTotalReached", "Max total nodes in cluster reached: %d", len(e.snapshot.Nodes))
		}
	}
}

// workload is a pod's controller or, if it has none, its class.
type workload struct {
	owner cluster.Owner
	class *cluster.Class
}

func workloadOf(p *cluster.Pod) workload {
	if p.Owner.Kind == "" {
		return workload{class: p.Class}
	}
	return workload{owner: p.Owner}
}

func podEventKey(p *plan.PodVerdict) eventKey {
	if p.Outcome == plan.Stuck {
		return eventKey{podReference(p.Pod), "NotTriggerScaleUp", string(p.Reason)}
	}
	return eventKey{object: podReference(p.Pod), reason: string(p.Reason)}
}

// notTriggered is cluster-autoscaler's message, which counts the groups by their reason, and then our own.
func notTriggered(p *plan.PodVerdict) string {
	groups := map[string]int{}
	for _, r := range p.Rejections {
		groups[r.Summary]++
	}
	var parts []string
	for _, summary := range slices.Sorted(maps.Keys(groups)) {
		parts = append(parts, fmt.Sprintf("%d %s", groups[summary], summary))
	}
	if capped(p) {
		parts = []string{atNodeCap}
	}
	if len(parts) == 0 {
		return "pod didn't trigger scale-up: " + report.Sentence(p.Finding)
	}
	return fmt.Sprintf("pod didn't trigger scale-up: %s (%s: %s)",
		strings.Join(parts, ", "), p.Reason, report.Sentence(p.Finding))
}

func (e *Mapper) sentRecently(like eventKey) bool {
	at, ok := e.recent[maphash.Comparable(e.seed, like)]
	return ok && e.now.Sub(at) < report.QuietTime
}

func (e *Mapper) emit(like eventKey, kind, message string) {
	e.recent[maphash.Comparable(e.seed, like)] = e.now
	e.out = append(e.out, Event{Object: like.object, Type: kind, Reason: like.reason,
		Message: text.Cut(text.Escape(message), maxMessage)})
}

// on records an event unless the same one was recorded lately.
func (e *Mapper) on(object corev1.ObjectReference, kind, reason, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if like := (eventKey{object, reason, message}); object.Name != "" && (e.duplicates || !e.sentRecently(like)) {
		e.emit(like, kind, message)
	}
}

func (e *Mapper) onStatus(kind, reason, format string, args ...any) {
	e.on(e.status, kind, reason, format, args...)
}

func (e *Mapper) onPods(pods []*cluster.Pod, kind, reason, format string, args ...any) {
	for _, p := range pods {
		if !e.podActions.AllowN(e.now, 1) {
			return
		}
		e.on(podReference(p), kind, reason, format, args...)
	}
}

func (e *Mapper) node(name string) corev1.ObjectReference {
	ref := corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: name}
	if n := e.snapshot.Node(name); n != nil {
		ref.UID = n.UID
	}
	return ref
}

func podReference(p *cluster.Pod) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: p.Namespace, Name: p.Name(), UID: p.UID}
}

// atNodeCap is cluster-autoscaler's whole reason for a pod that --max-nodes-total leaves stuck.
const atNodeCap = "max total nodes in cluster reached"

func capped(p *plan.PodVerdict) bool {
	return slices.ContainsFunc(p.Rejections, func(r plan.Rejection) bool { return r.Summary == atNodeCap })
}
