package report

import (
	"slices"
	"time"

	"github.com/go-logr/logr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// The kinds of trouble, each of which is the message of its log line.
const (
	providerFault = "The provider reports a fault"
	scalingHalted = "scaling is halted"
	planWarning   = "plan warning"
	groupDisabled = "group is disabled"
	cannotGrow    = "group cannot grow"
	cannotShrink  = "group cannot shrink"
	groupWarning  = "group warning"
	podsStuck     = "pods are stuck"
	nodeUngrouped = "node is in no group"
	nodeUnready   = "node is not ready, and stays"
)

// loggedTroubles is the most lines about pods or nodes that one View adds for one reason, short of verbosity 4.
const loggedTroubles = 20

// trouble is a state that lasts, and that a person may have to fix.
type trouble struct {
	cluster.Finding

	kind string
	// subject is a group, a node or a workload, under the key noun. Both are empty for the whole cluster.
	noun, subject string
	pods          []*cluster.Pod
}

// troubleKey leaves the message out, which may hold a count, a time or the ID of a request.
type troubleKey struct {
	kind, noun, subject, fix string
	reason                   cluster.Reason
}

// logged is what the log has said of the troubles with one key.
type logged struct {
	messages []string
	at       time.Time
}

// Troubles logs each trouble when it begins and when it changes, and the end of those of groups and of the cluster.
// The zero value is ready. It belongs to one goroutine.
type Troubles struct {
	order  []troubleKey
	logged map[troubleKey]logged
}

// Log writes what a View has that the last one did not. A message that only changes its wording is written again at
// most once in quietTime, so the caller should show the last View again now and then.
func (t *Troubles) Log(log logr.Logger, v *View, now time.Time) {
	var order []troubleKey
	var fresh []trouble
	next := map[troubleKey]logged{}
	for _, alike := range groupBy(troublesOf(v), trouble.key) {
		key := alike[0].key()
		before := t.logged[key]
		order, next[key] = append(order, key), before
		messages := mapped(alike, func(t trouble) string { return t.Message })
		quiet := len(messages) <= len(before.messages) && now.Sub(before.at) < quietTime
		if quiet || slices.Equal(messages, before.messages) {
			continue
		}
		next[key] = logged{messages, now}
		fresh = append(fresh, slices.DeleteFunc(alike, func(t trouble) bool { return slices.Contains(before.messages, t.Message) })...)
	}
	logEnds(log, t.order, order)
	logTroubles(log, fresh)
	t.order, t.logged = order, next
}

func (t trouble) key() troubleKey { return troubleKey{t.kind, t.noun, t.subject, t.Fix, t.Reason} }

// numerous reports whether a cluster may have thousands of this kind.
func numerous(kind string) bool {
	return kind == podsStuck || kind == nodeUngrouped || kind == nodeUnready
}

func logTroubles(log logr.Logger, fresh []trouble) {
	for _, same := range groupBy(fresh, func(t trouble) string { return t.kind + string(t.Reason) }) {
		shown := len(same)
		if numerous(same[0].kind) && !log.V(4).Enabled() {
			shown = min(shown, loggedTroubles)
		}
		for _, t := range same[:shown] {
			t.log(log)
		}
		if shown < len(same) {
			log.Info("more of the same; --v=4 lists them", "what", same[0].kind, "reason", string(same[0].Reason), "count", len(same)-shown)
		}
	}
}

func (t trouble) log(log logr.Logger) {
	var pairs []any
	if t.subject != "" {
		pairs = append(pairs, t.noun, t.subject)
	}
	if len(t.pods) > 0 {
		pairs = append(pairs, "podCount", len(t.pods), "pods", firstFew(t.pods, loggedNames, podKey))
	}
	switch t.kind {
	case providerFault, scalingHalted, groupDisabled:
		log.Error(nil, t.kind, withFinding(t.Finding, pairs...)...)
	case planWarning:
		log.Info(t.kind, "why", t.Message)
	default:
		log.Info(t.kind, withFinding(t.Finding, pairs...)...)
	}
}

// logEnds says which reasons no longer hold. One whose fix has changed still does.
func logEnds(log logr.Logger, before, now []troubleKey) {
	known := map[troubleKey]bool{}
	for _, key := range now {
		key.fix = ""
		known[key] = true
	}
	for _, key := range before {
		key.fix = ""
		if known[key] || numerous(key.kind) || key.kind == planWarning {
			continue
		}
		known[key] = true
		pairs := []any{"what", key.kind, "reason", string(key.reason)}
		if key.subject != "" {
			pairs = append(pairs, key.noun, key.subject)
		}
		log.Info("no longer so", pairs...)
	}
}

func troublesOf(v *View) []trouble {
	var all []trouble
	faults := slices.Clip(v.Snapshot.FleetWarnings)
	if f := v.Snapshot.FleetFault; f != nil {
		faults = append(faults, *f)
	}
	for _, f := range faults {
		all = append(all, trouble{Finding: f, kind: providerFault})
	}
	if f := v.Plan.Halted; f != nil {
		all = append(all, trouble{Finding: *f, kind: scalingHalted})
	}
	for _, w := range v.Plan.Warnings {
		all = append(all, trouble{Finding: cluster.Finding{Message: w}, kind: planWarning})
	}
	for _, g := range v.Plan.Groups {
		for _, t := range groupTroubles(g) {
			if v.Plan.Halted == nil || t.Finding != *v.Plan.Halted {
				all = append(all, t)
			}
		}
	}
	for _, n := range pick(v.Plan.Nodes, func(n *plan.NodeVerdict) bool { return n.State == plan.NodeUnready }) {
		if n.Group != "" && !n.Remove {
			all = append(all, trouble{Finding: n.Finding, kind: nodeUnready, noun: "node", subject: n.Node.Name})
		}
	}
	return slices.Concat(all, stuckWorkloads(v.Plan), ungroupedNodes(v))
}

// groupTroubles has all that is wrong with a group, of which its verdict has only the first.
func groupTroubles(g plan.GroupVerdict) []trouble {
	var all []trouble
	add := func(kind string, f *cluster.Finding) {
		if f != nil {
			all = append(all, trouble{Finding: *f, kind: kind, noun: "group", subject: g.Group.ID})
		}
	}
	add(groupDisabled, g.Group.Fault)
	add(cannotGrow, g.Group.NoGrow)
	add(cannotShrink, g.Group.NoShrink)
	said := slices.ContainsFunc(all, func(t trouble) bool { return t.Reason == g.Reason })
	if !said && g.Reason != plan.ReasonHealthy {
		add(choose(g.Reason == plan.ReasonBelowMinimum, groupWarning, cannotGrow), &g.Finding)
	}
	for _, w := range g.Warnings {
		add(groupWarning, &w)
	}
	return all
}

// groupWarnings are a group's troubles other than its verdict.
func groupWarnings(g plan.GroupVerdict) []cluster.Finding {
	var warnings []cluster.Finding
	for _, t := range groupTroubles(g) {
		if t.Finding != g.Finding && !slices.Contains(warnings, t.Finding) {
			warnings = append(warnings, t.Finding)
		}
	}
	return warnings
}

// groupWarningTexts has a sentence for each warning of each group.
func groupWarningTexts(p *plan.Plan) []string {
	var texts []string
	for _, g := range p.Groups {
		for _, w := range groupWarnings(g) {
			texts = append(texts, g.Group.ID+": "+string(w.Reason)+": "+sentence(w))
		}
	}
	return texts
}

// stuckWorkloads has one trouble for the pods of a controller that share a reason, so that replicas add no lines.
func stuckWorkloads(p *plan.Plan) []trouble {
	workload := func(p *plan.PodVerdict) string {
		if p.Pod.Owner.Kind == "" {
			return "Pod " + p.Pod.Key
		}
		return p.Pod.Owner.Kind + " " + p.Pod.Namespace + "/" + p.Pod.Owner.Name
	}
	type alike struct {
		owner  cluster.Owner
		bare   string
		reason cluster.Reason
	}
	stuck := pick(p.Pods, func(p *plan.PodVerdict) bool { return p.Outcome == plan.Stuck })
	parts := groupBy(stuck, func(p *plan.PodVerdict) alike {
		return alike{p.Pod.Owner, choose(p.Pod.Owner.Kind == "", p.Pod.Key, ""), p.Reason}
	})
	return mapped(parts, func(part []*plan.PodVerdict) trouble {
		pods := mapped(part, func(p *plan.PodVerdict) *cluster.Pod { return p.Pod })
		return trouble{Finding: part[0].Finding, kind: podsStuck, noun: "workload", subject: workload(part[0]), pods: pods}
	})
}

// ungroupedNodes leaves out those for which there is no fix, and those whose machine has gone because we removed it.
func ungroupedNodes(v *View) []trouble {
	var all []trouble
	for _, n := range Ungrouped(v.Snapshot) {
		if n.Fix != "" && v.Snapshot.Node(n.Name).Taint(cluster.HardTaint) == nil {
			all = append(all, trouble{Finding: n.Finding, kind: nodeUngrouped, noun: "node", subject: n.Name})
		}
	}
	return all
}
