package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/report/journal"
	"github.com/bellows-autoscaler/bellows/internal/text"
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

func about(w report.Why, name string) point {
	return point{w.Reason, name, w.Message, w.Fix, w.Command}
}

// Headline says the verdict in words.
func (e *Explanation) Headline() string {
	words := map[string]string{
		"keep": text.Either(e.Kind == GroupKind, "keeps its size", "stays"), "remove": "goes", "gone": "is gone", "grow": "grows", "shrink": "shrinks",
		"fits": "has a place", "scale-up": "gets a new node", "stuck": "is stuck", "ignored": "is not bought for",
		"block": "keeps its node from going", "move": "moves", "leave": "goes with its node", "stay": "stays",
		"ended": "has ended", "unmanaged": "is not autoscaled",
	}[e.Verdict]
	return text.Either(words == "", e.Verdict, words)
}

func (e *Explanation) Facts() string {
	var facts []string
	add := func(wanted bool, fact string) {
		if wanted {
			facts = append(facts, fact)
		}
	}
	add(e.Node != "", "on "+e.Node)
	add(e.Group != "", text.Either(e.Kind == podKind && e.Node == "", "waits for ", "in ")+e.Group)
	add(e.State != "", string(e.State))
	if e.Utilization != nil {
		add(true, report.Percent(*e.Utilization)+" used")
	}
	if s := e.Size; s != nil {
		add(true, fmt.Sprintf("size %d (%d to %d), %d ready, %d arriving", s.Target, s.Min, s.Max, s.Ready, s.Arriving))
	}
	add(e.HourlyPrice > 0, report.Monthly(e.HourlyPrice, e.Estimated)+" a month"+text.Either(e.Size == nil, "", " for each node"))
	add(!e.UnneededSince.IsZero(), "unneeded since "+report.Stamp(e.UnneededSince))
	return strings.Join(facts, ", ")
}

func (e *Explanation) Passages() []passage {
	several := func(a nameAndCount) point { return about(a.Why, report.NameAndOthers(a.Name, a.Count)) }
	return slices.DeleteFunc([]passage{
		{"Why", []point{about(e.Why, "")}},
		{"Also", list.Map(e.Also, func(w report.Why) point { return about(w, "") })},
		rejectionsPassage(e.Rejections),
		{text.Either(e.Verdict == "keep" || e.Verdict == "stay", "Would move", "Moves"), list.Map(e.Moves, func(m eviction) point {
			return point{Message: text.Either(m.To == "", "evict "+m.Pod, m.Pod+" to "+m.To) + text.Either(m.Message == "", "", ": "+m.Message)}
		})},
		{"Violations that are left alone", list.Map(e.Violations, func(v report.ViolationEntry) point {
			return about(v.Why, strings.TrimSpace(string(v.Strategy)+" "+v.Pod))
		})},
		{"Its nodes", list.Map(e.Nodes, several)},
		{"Stuck pods that it cannot take", list.Map(e.Rejected, several)},
		{"History", list.Map(e.History, func(h journal.Entry) point {
			return point{About: report.Stamp(h.Time) + "  " + h.Title(), Message: h.Detail(), Fix: h.Fix, Command: h.Command}
		})},
	}, func(p passage) bool { return len(p.Points) == 0 })
}

func rejectionsPassage(refusals []rejection) passage {
	return passage{"Why each group fails", list.Map(refusals, func(r rejection) point { return about(r.Why, r.Group) })}
}
