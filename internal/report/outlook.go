package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
)

// Outlook is the planner's word on whether the pods of a node in no group would fit elsewhere.
type Outlook struct {
	cluster.Finding

	Node *plan.NodeVerdict
	Fits bool
	// KeptBy names the first rule that would keep the node if it were in a group, and counts the other kinds.
	KeptBy string
}

// OutlookCaveat stands beside more than one Outlook.
const OutlookCaveat = "Each is taken alone, so they may not all be able to go together."

// OutlookOf returns a node's Outlook, if it has one.
func OutlookOf(n *plan.NodeVerdict) (o Outlook, found bool) {
	i := slices.IndexFunc(n.Also, func(f cluster.Finding) bool {
		return f.Reason == plan.ReasonFitsElsewhere || f.Reason == plan.ReasonNoPlace
	})
	if i < 0 || n.Group != "" {
		return o, false
	}
	o = Outlook{Finding: n.Also[i], Node: n, Fits: n.Also[i].Reason != plan.ReasonNoPlace}
	others := slices.Delete(slices.Clone(n.Also), i, i+1)
	if rules := list.GroupBy(others, func(f cluster.Finding) cluster.Reason { return f.Reason }); len(rules) > 0 {
		o.KeptBy = strings.TrimSuffix(fmt.Sprintf("%s +%d", rules[0][0].Reason, len(rules)-1), " +0")
	}
	return o, true
}

// Free reports whether the node could go if it were in a group.
func (o Outlook) Free() bool { return o.Fits && o.KeptBy == "" }

// Outlooks is what a plan can say of nodes that nothing scales, under a title. Those that could go come first.
func Outlooks(p *plan.Plan) (title string, all []Outlook) {
	var free, held, cramped []Outlook
	for i := range p.Nodes {
		switch o, found := OutlookOf(&p.Nodes[i]); {
		case !found:
		case o.Free():
			free = append(free, o)
		case o.Fits:
			held = append(held, o)
		default:
			cramped = append(cramped, o)
		}
	}
	all = slices.Concat(free, held, cramped)
	return fmt.Sprintf("The pods of %s of %s in no group would fit elsewhere",
		Thousands(len(free)+len(held)), Plural(len(all), "node")), all
}
