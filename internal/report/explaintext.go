package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// passage is part of an Explanation in words, as both the terminal and the web page show it.
type passage struct {
	Title  string  `json:"title,omitempty"`
	Points []point `json:"points"`
}

type point struct {
	Reason cluster.Reason `json:"reason,omitempty"`
	// About is the object that the point is about, if that is not the Explanation's own.
	About   string `json:"about,omitempty"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	Command string `json:"-"`
}

func (w why) about(name string) point { return point{w.Reason, name, w.Message, w.Fix, w.Command} }

// Stamp writes a time for a person.
func Stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// headline says the verdict in words.
func (e *Explanation) headline() string {
	words := map[string]string{
		"keep": choose(e.Kind == groupKind, "keeps its size", "stays"), "remove": "goes", "gone": "is gone", "grow": "grows", "shrink": "shrinks",
		"fits": "has a place", "scale-up": "gets a new node", "stuck": "is stuck", "ignored": "is not bought for",
		"block": "keeps its node from going", "move": "moves", "leave": "goes with its node", "stay": "stays",
		"ended": "has ended", "unmanaged": "is not autoscaled",
	}[e.Verdict]
	return choose(words == "", e.Verdict, words)
}

func (e *Explanation) facts() string {
	var facts []string
	add := func(wanted bool, fact string) {
		if wanted {
			facts = append(facts, fact)
		}
	}
	add(e.Node != "", "on "+e.Node)
	add(e.Group != "", choose(e.Kind == podKind && e.Node == "", "waits for ", "in ")+e.Group)
	add(e.State != "", string(e.State))
	if e.Utilization != nil {
		add(true, percent(*e.Utilization)+" used")
	}
	if s := e.Size; s != nil {
		add(true, fmt.Sprintf("size %d (%d to %d), %d ready, %d arriving", s.Target, s.Min, s.Max, s.Ready, s.Arriving))
	}
	add(e.HourlyPrice > 0, monthly(e.HourlyPrice, e.Estimated)+" a month"+choose(e.Size == nil, "", " for each node"))
	add(!e.UnneededSince.IsZero(), "unneeded since "+Stamp(e.UnneededSince))
	return strings.Join(facts, ", ")
}

func (e *Explanation) passages() []passage {
	several := func(a bunch) point { return a.about(nameAndOthers(a.Name, a.Count)) }
	return slices.DeleteFunc([]passage{
		{"Why", []point{e.about("")}},
		{"Also", mapped(e.Also, func(w why) point { return w.about("") })},
		refusalsPassage(e.Refusals),
		{choose(e.Verdict == "keep" || e.Verdict == "stay", "Would move", "Moves"), mapped(e.Moves, func(m eviction) point {
			return point{Message: choose(m.To == "", "evict "+m.Pod, m.Pod+" to "+m.To) + choose(m.Message == "", "", ": "+m.Message)}
		})},
		{"Violations that are left alone", mapped(e.Violations, func(v violationEntry) point { return v.about(strings.TrimSpace(string(v.Strategy) + " " + v.Pod)) })},
		{"Its nodes", mapped(e.Nodes, several)},
		{"Stuck pods that it cannot take", mapped(e.Refused, several)},
		{"History", mapped(e.History, func(h Entry) point {
			return point{About: Stamp(h.Time) + "  " + h.title(), Message: h.detail(), Fix: h.Fix, Command: h.Command}
		})},
	}, func(p passage) bool { return len(p.Points) == 0 })
}

func refusalsPassage(refusals []refusal) passage {
	return passage{"Why each group fails", mapped(refusals, func(r refusal) point { return r.about(r.Group) })}
}

// Text writes an Answer for a person.
func (a *Answer) Text(w io.Writer, l Layout) error {
	p := page{bufio.NewWriter(w), l}
	p.say(0, bold, a.String()+" "+a.headline(), "")
	if facts := a.facts(); facts != "" {
		p.say(0, plain, "", facts)
	}
	for _, part := range a.passages() {
		p.heading(part.Title)
		for _, pt := range part.Points {
			if pt.Reason == "" && pt.About == "" {
				p.say(2, plain, "", pt.Message)
				continue
			}
			p.say(2, yellow, choose(pt.Reason == "", "", string(pt.Reason)+"  "), pt.About)
			p.explain(cluster.Finding{Message: pt.Message, Fix: pt.Fix, Command: pt.Command})
		}
	}
	if len(a.Warnings) > 0 {
		p.heading("Warnings")
	}
	for _, warning := range a.Warnings {
		p.say(2, yellow, "! ", warning)
	}
	p.line("")
	if a.Source == FromController {
		p.say(0, plain, "", "The running controller decided this at "+Stamp(a.Time)+".")
	} else {
		p.say(0, plain, "", "Planned here from the "+a.Source+" as of "+Stamp(a.Time)+", with unneeded times and scale-down delays taken as served.")
	}
	return p.out.Flush()
}
