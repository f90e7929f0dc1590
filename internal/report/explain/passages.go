package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/report/journal"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Passage is part of an Answer in words, as both the terminal and the web page show it.
type Passage struct {
	Title  string
	Points []Point
}

// Point is one reason, with its fix.
type Point struct {
	Reason cluster.Reason
	// About is the object that the Point is about, if that is not the Answer's own.
	About   string
	Message string
	Fix     string
	Command string
}

func about(w report.Why, name string) Point {
	return Point{w.Reason, name, w.Message, w.Fix, w.Command}
}

// Headline says the verdict in words.
func (e *Answer) Headline() string {
	if e.Kind == cluster.SubjectGroup && e.Verdict == "keep" {
		return "keeps its size"
	}
	if e.Kind == cluster.SubjectNode && e.Reason == plan.ReasonDeferred {
		return "is left for a later plan"
	}
	return cmp.Or(headlines[e.Verdict], e.Verdict)
}

var headlines = map[string]string{
	"keep": "stays", "remove": "goes", "gone": "is gone", "grow": "grows", "shrink": "shrinks",
	"fits": "has a place", "scale-up": "gets a new node", "stuck": "is stuck", "ignored": "triggers no scale-up",
	"block": "keeps its node from going", "move": "moves", "leave": "goes with its node", "stay": "stays",
	"ended": "has ended", "unmanaged": "is not autoscaled",
	"met": "has its room", "arriving": "has room on the way", "short": "is short of room", "idle": "holds no room",
	"within": "stops no group", "reached": "is reached", "invalid": "limits nothing",
}

// Facts says on one line where the subject is, its size and its cost.
func (e *Answer) Facts() string {
	var facts []string
	add := func(wanted bool, fact string) {
		if wanted {
			facts = append(facts, fact)
		}
	}
	add(e.Node != "", "on "+e.Node)
	add(e.Group != "", text.Either(e.Kind == cluster.SubjectPod && e.Node == "", "waits for ", "in ")+e.Group)
	add(e.State != "", string(e.State))
	if e.Utilization != nil {
		add(true, report.Percent(*e.Utilization)+" requested")
	}
	if s := e.Size; s != nil {
		add(true, fmt.Sprintf("size %d (%d to %d), %d ready, %d arriving", s.Target, s.Min, s.Max, s.Ready, s.Arriving))
	}
	if r := e.Room; r != nil && r.Wanted > 0 {
		add(true, fmt.Sprintf("room for %s wanted, %d ready, %d arriving", report.Plural(r.Wanted, "pod"), r.Ready, r.Arriving))
		add(len(r.Nodes) > 0, "on "+text.Some(r.Nodes, ", "))
	}
	price := report.Monthly(e.HourlyPrice, e.Estimated) + " a month" + text.Either(e.Size == nil, "", " for each node")
	add(e.HourlyPrice > 0, price)
	add(e.Replace != "", "to be replaced ("+string(e.Replace)+")")
	add(!e.UnneededSince.IsZero() && e.Replace == "", "unneeded since "+report.Stamp(e.UnneededSince))
	return strings.Join(facts, ", ")
}

// Passages returns the parts of the Answer that have something to say, in reading order.
func (e *Answer) Passages() []Passage {
	several := func(a nameAndCount) Point { return about(a.Why, report.NameAndOthers(a.Name, a.Count)) }
	movesTitle := text.Either(e.Verdict == "keep" || e.Verdict == "stay", "Would move", "Moves")
	return slices.DeleteFunc([]Passage{
		{"Why", []Point{about(e.Why, "")}},
		{"Also", list.Map(e.Also, func(w report.Why) Point { return about(w, "") })},
		rejectionsPassage(e.Rejections),
		{movesTitle, list.Map(e.Moves, movePoint)},
		{"Violations that are left alone", list.Map(e.Violations, func(v report.ViolationEntry) Point {
			return about(v.Why, strings.TrimSpace(string(v.Strategy)+" "+v.Pod))
		})},
		{"Its nodes", list.Map(e.Nodes, several)},
		{"Stuck pods that it cannot take", list.Map(e.Rejected, several)},
		{"History", list.Map(e.History, func(h journal.Entry) Point {
			when := report.Stamp(h.Time) + "  " + h.Title()
			return Point{About: when, Message: h.Detail(), Fix: h.Fix, Command: h.Command}
		})},
	}, func(p Passage) bool { return len(p.Points) == 0 })
}

func rejectionsPassage(rejections []rejection) Passage {
	return Passage{"Why each group fails", list.Map(rejections, func(r rejection) Point { return about(r.Why, r.Group) })}
}

func movePoint(m eviction) Point {
	message := m.Pod + " to " + m.To
	if m.To == "" {
		message = "evict " + m.Pod
	}
	if m.ReplaceFirst {
		message += ", replacement first"
	}
	if m.Message != "" {
		message += ": " + m.Message
	}
	return Point{Message: message}
}
