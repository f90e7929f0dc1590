package logs

import (
	"slices"
	"time"

	"github.com/go-logr/logr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
)

// loggedTroubles is the most lines about pods or nodes that one View adds for one reason, short of verbosity 4.
const loggedTroubles = 20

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
func (t *Troubles) Log(log logr.Logger, v *report.View, now time.Time) {
	var order []troubleKey
	var fresh []report.Trouble
	next := map[troubleKey]logged{}
	for _, alike := range list.GroupBy(report.TroublesOf(v), keyOf) {
		key := keyOf(alike[0])
		before, begun := t.logged[key]
		if alike[0].Expected && !begun {
			continue
		}
		order = append(order, key)
		next[key] = before
		messages := list.Map(alike, func(t report.Trouble) string { return t.Message })
		quiet := len(messages) <= len(before.messages) && now.Sub(before.at) < report.QuietTime
		if quiet || slices.Equal(messages, before.messages) {
			continue
		}
		next[key] = logged{messages, now}
		fresh = append(fresh, slices.DeleteFunc(alike,
			func(t report.Trouble) bool { return slices.Contains(before.messages, t.Message) })...)
	}
	logEnds(log, t.order, order)
	logTroubles(log, fresh)
	t.order, t.logged = order, next
}

func keyOf(t report.Trouble) troubleKey { return troubleKey{t.Kind, t.Noun, t.Name, t.Fix, t.Reason} }

// numerous reports whether a cluster may have thousands of this kind.
func numerous(kind string) bool {
	return kind == report.PodsStuck || kind == report.NodeUngrouped || kind == report.NodeUnready
}

func logTroubles(log logr.Logger, fresh []report.Trouble) {
	for _, same := range list.GroupBy(fresh, func(t report.Trouble) string { return t.Kind + string(t.Reason) }) {
		shown := len(same)
		if numerous(same[0].Kind) && !log.V(4).Enabled() {
			shown = min(shown, loggedTroubles)
		}
		for _, t := range same[:shown] {
			logTrouble(log, t)
		}
		if shown < len(same) {
			log.Info("more of the same; --v=4 lists them", "what", same[0].Kind, "reason", string(same[0].Reason),
				"count", len(same)-shown)
		}
	}
}

func logTrouble(log logr.Logger, t report.Trouble) {
	var pairs []any
	if t.Name != "" {
		pairs = append(pairs, t.Noun, t.Name)
	}
	if len(t.Pods) > 0 {
		pairs = append(pairs, "podCount", len(t.Pods), "pods", list.FirstFew(t.Pods, report.LoggedNames, report.PodKey))
	}
	switch t.Kind {
	case report.ProviderFault, report.ScalingHalted, report.GroupDisabled:
		log.Error(nil, t.Kind, withFinding(t.Finding, pairs...)...)
	case report.PlanWarning:
		log.Info(t.Kind, "why", t.Message)
	default:
		log.Info(t.Kind, withFinding(t.Finding, pairs...)...)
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
		if known[key] || numerous(key.kind) || key.kind == report.PlanWarning {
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
