package scaleup

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// This file writes a decision's result: its scale-ups, and its verdicts on groups and on the pods that get a node.

func (d *decision) verdict(p *cluster.Pod, outcome plan.PodOutcome, group string, f cluster.Finding) {
	d.Pods = append(d.Pods, plan.PodVerdict{Finding: f, Pod: p, Outcome: outcome, Group: group})
}

// explainPlaced gives the verdict on a pod that the search has placed. Upcoming is zero for a node that exists.
func (d *decision) explainPlaced(at place.Placement, upcoming upcomingNode) {
	switch {
	case d.sim.Ready.Has(at.Node):
		name := d.sim.Node(at.Node).Name
		d.Promised[name] = at.Pod
		d.verdict(at.Pod, plan.Fits, "", cluster.Findingf(plan.ReasonFitsExisting,
			"it fits on %s once new nodes have taken the pods ahead of it", name))
	case upcoming.option == nil:
		d.verdict(at.Pod, plan.Fits, d.groupOf(at.Node), cluster.Findingf(plan.ReasonFitsArriving,
			"it fits on %s, which is about to be ready", d.sim.Node(at.Node).Name))
	case upcoming.added:
		group := upcoming.option.Group.ID
		d.verdict(at.Pod, plan.NeedsNode, group, cluster.Findingf(plan.ReasonNeedsNode,
			"no node has room for it, so %s grows", group))
	default:
		group := upcoming.option.Group.ID
		d.verdict(at.Pod, plan.Fits, group, cluster.Findingf(plan.ReasonFitsArriving,
			"it fits on a node of %s that is on its way", group))
	}
}

func (d *decision) groupOf(id fit.NodeID) string {
	if g := d.state.Nodes[id].From; g != nil {
		return g.ID
	}
	return ""
}

// writeScaleUps turns the chosen nodes, and those that groups need to reach their minimum, into scale-ups.
func (d *decision) writeScaleUps(t *trial) {
	pods := map[*Option][]*cluster.Pod{}
	for _, at := range t.placed {
		if n := t.upcoming[at.Node]; n.added && !plan.IsPlaceholder(at.Pod) {
			pods[n.option] = append(pods[n.option], at.Pod)
		}
	}
	enforceMin := d.state.Options.ScaleUp.EnforceMinSize
	request := d.catalog.newRequest(t.counts)
	for _, o := range d.catalog.Options {
		g := o.Group
		forPods := request.Counts[o.Index]
		for enforceMin && o.ration == 0 && g.Target+request.Counts[o.Index] < g.Min && request.Rejection(o) == nil {
			request.Add(o)
		}
		replacements := d.state.Replacements(g)
		for o.ration == 0 && request.Counts[o.Index] < replacements && request.Rejection(o) == nil {
			request.Add(o)
		}
		n := request.Counts[o.Index]
		if o.ration > 0 {
			n = min(n, o.ration)
		}
		if n == 0 {
			continue
		}
		up := plan.ScaleUp{Group: g.ID, From: g.Target, To: g.Target + n, Price: g.NodePrice, Pods: pods[o]}
		nodes := plan.NodesAtPrice(n, g.NodePrice)
		switch {
		case forPods == 0:
			up.Finding = cluster.Findingf(plan.ReasonBelowMinimum, "%s, to reach the minimum of %d", nodes, g.Min)
			if replacements > 0 {
				up.Message += " without the " + text.Count(replacements, "machine") + " that failed or never joined"
			}
		case o.ration > 0:
			up.Pods = up.Pods[:len(up.Pods)*n/forPods]
			up.Finding = cluster.Findingf(plan.ReasonProbe,
				"%s, to see whether it has stock: it refused a larger scale-up, and no other group can grow", nodes)
		case forPods == 1 && d.probes[o] != "":
			up.Finding = cluster.Findingf(plan.ReasonProbe, "%s, to see whether it has stock: %s", nodes, d.probes[o])
		default:
			up.Finding = cluster.Findingf(plan.ReasonPendingPods, "%s, for %s%s",
				nodes, text.Count(len(up.Pods), "pending pod"), d.catalog.chosenOver(o, up.Pods, request.Counts))
			if d.stream != nil {
				up.ForGrowth = true
				up.Message += "; " + d.stream.String()
			}
			if d.cutShort {
				up.Message += "; the best mix found within the work limit"
			}
		}
		d.ScaleUps = append(d.ScaleUps, up)
	}
}

// writeGroups gives each group its verdict, and lists the machines to give up on.
func (d *decision) writeGroups() {
	for _, g := range d.state.Groups {
		d.Rollbacks = append(d.Rollbacks, d.state.Rollbacks(g)...)
		v := d.state.GroupVerdict(g)
		i := slices.IndexFunc(d.ScaleUps, func(up plan.ScaleUp) bool { return up.Group == g.ID })
		if i >= 0 && v.Reason == plan.ReasonHealthy {
			v.Message += fmt.Sprintf(", %d to add", d.ScaleUps[i].To-d.ScaleUps[i].From)
		}
		d.Groups = append(d.Groups, v)
	}
}

// chosenOver is the part of a scale-up's message that names the cheapest groups that could have taken its first pod
// and do not grow.
func (c *Catalog) chosenOver(chosen *Option, pods []*cluster.Pod, counts []int) string {
	if len(pods) == 0 || plan.DependsOnOthers(pods[0].Class) { // the group was chosen for its topology, not its price
		return ""
	}
	first := PodSet{Class: pods[0].Class}
	others := slices.DeleteFunc(slices.Clone(c.Options), func(o *Option) bool {
		return o == chosen || counts[o.Index] > 0 || !first.FitsOption(o)
	})
	slices.SortStableFunc(others, func(a, b *Option) int { return cmp.Compare(a.price(), b.price()) })
	var names []string
	for _, o := range others {
		g := o.Group
		switch {
		case o.Blocked != nil:
			names = append(names, fmt.Sprintf("%s (%s)", g.ID, o.Blocked.Reason))
		case o.ration > 0:
			names = append(names, fmt.Sprintf("%s (%s)", g.ID, plan.ReasonBackoff))
		case g.Target >= g.Max:
			names = append(names, fmt.Sprintf("%s (%s)", g.ID, plan.ReasonAtMaximum))
		case o.Rank > chosen.Rank && g.Memory.Backoff != nil:
			names = append(names, g.ID+" (failed lately)")
		case o.unproven && !chosen.unproven:
			names = append(names, g.ID+" (has shown no stock)")
		case o.Rank > chosen.Rank:
			names = append(names, fmt.Sprintf("%s at %s (by --expander)", g.ID, plan.PriceText(g.NodePrice)))
		default:
			names = append(names, fmt.Sprintf("%s at %s", g.ID, plan.PriceText(g.NodePrice)))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "; chosen over " + text.Some(names, ", ")
}
