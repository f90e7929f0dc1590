package demand

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// judge words the verdicts on demands.
type judge struct {
	groups map[string]*state.Group
}

func newJudge(c *state.Cluster) judge {
	j := judge{groups: make(map[string]*state.Group, len(c.Groups))}
	for _, g := range c.Groups {
		j.groups[g.ID] = g
	}
	return j
}

func (j judge) verdict(cl *claim) plan.DemandVerdict {
	v := plan.DemandVerdict{Of: cl.Subject, Wanted: len(cl.Pods)}
	if cl.Idle != nil {
		v.State, v.Finding = plan.DemandIdle, *cl.Idle
		if cl.PartTime > 0 {
			v.Price = cluster.Price{Hourly: cl.PartTime * plan.EstimatedCost(requestsOf(cl.Pods)), Estimated: true}
		}
		return v
	}
	if !cl.refused() {
		j.count(cl, &v)
		v.Price.Hourly *= cmp.Or(cl.PartTime, 1)
	}
	needed := cmp.Or(cl.Min, len(cl.seeking)+cl.nominated)
	switch {
	case v.Ready >= needed:
		v.State = plan.DemandMet
		v.Finding = cluster.Findingf(plan.ReasonRoomReady, "ready nodes have room for %s", text.Count(v.Ready, "pod"))
		if v.Ready == v.Wanted && v.Wanted > 0 {
			v.Message += " (" + amounts(cl.Pods) + ")"
		}
	case v.Ready+v.Arriving >= needed:
		v.State = plan.DemandArriving
		v.Finding = cluster.Findingf(plan.ReasonRoomArriving, "of its %s (%s), %d have room now and %d once nodes%s are ready",
			text.Count(v.Wanted, "pod"), amounts(cl.Pods), v.Ready, v.Arriving,
			text.Either(len(v.Groups) > 0, " of "+text.Some(v.Groups, ", "), ""))
	default:
		v.State = plan.DemandShort
		v.Finding, v.Rejections = cl.shortage(needed)
		if a := cl.Assumed; a != nil {
			v.Message += "; " + a.Message
			v.Fix += text.Either(v.Fix != "" && a.Fix != "", "; or ", "") + a.Fix
		}
	}
	return v
}

// count sums up where a demand's room is, and what it costs.
func (j judge) count(cl *claim, v *plan.DemandVerdict) {
	v.Arriving = cl.nominated
	for _, p := range cl.seeking {
		room := cl.rooms[p]
		if room.Outcome != plan.Fits && room.Outcome != plan.NeedsNode {
			continue
		}
		if room.Node != nil && room.Node.State == plan.NodeReady {
			v.Ready++
		} else {
			v.Arriving++
		}
		g := j.groups[room.Group]
		if g != nil {
			v.Groups = append(v.Groups, g.ID)
		}
		if room.Node != nil {
			v.Nodes = append(v.Nodes, room.Node.Name)
			charge(&v.Price, p, room.Node.Node, room.Node.Price())
		} else if g != nil {
			charge(&v.Price, p, g.NewNode, g.NodePrice)
		}
	}
	slices.Sort(v.Nodes)
	slices.Sort(v.Groups)
	v.Nodes, v.Groups = slices.Compact(v.Nodes), slices.Compact(v.Groups)
}

// charge adds a pod's part of its node's price.
func charge(sum *cluster.Price, p *cluster.Pod, n *cluster.Node, price cluster.Price) {
	sum.Hourly += price.Hourly * plan.ShareOfNode(p, n)
	sum.Estimated = sum.Estimated || price.Estimated
}

// shortage says what a demand lacks, and why the first pod without room gets none.
func (cl *claim) shortage(needed int) (cluster.Finding, []plan.Rejection) {
	possible, without := cl.possible(), cl.without()
	without = without[:min(len(without), needed-possible)]
	f := cluster.Findingf(plan.ReasonRoomShort, "it needs room for %s%s and can have it for %d",
		text.Count(needed, "pod"), text.Either(cl.Min > 0, " at once", ""), possible)
	if len(without) == 0 {
		return f, nil
	}
	f.Message += ", which is short by " + amounts(without)
	if cl.ReadyOnly {
		f.Message += "; only ready nodes count"
		return f.WithFix("add nodes, or ask for fewer pods"), nil
	}
	why := cl.rooms[without[0]]
	f.Message += text.Either(cl.Min > 0, ", so no node is added for it", "") + "; for the next pod, " + why.Message
	f.Fix, f.Command = why.Fix, why.Command
	return f, why.Rejections
}

func requestsOf(pods []*cluster.Pod) (sum cluster.Resources) {
	for _, p := range pods {
		sum = sum.Plus(p.Requests, 1)
	}
	return sum
}

// amounts words what some pods request in all, as in "6 cpu, 12Gi memory".
func amounts(pods []*cluster.Pod) string {
	var parts []string
	for name, amount := range requestsOf(pods).All {
		var q *resource.Quantity
		switch {
		case name == corev1.ResourcePods:
			continue
		case name == corev1.ResourceCPU:
			q = resource.NewMilliQuantity(amount, resource.DecimalSI)
		case cluster.IsExtended(name) || amount%1024 != 0:
			q = resource.NewQuantity(amount, resource.DecimalSI)
		default:
			q = resource.NewQuantity(amount, resource.BinarySI)
		}
		parts = append(parts, fmt.Sprintf("%s %s", q, name))
	}
	return cmp.Or(strings.Join(parts, ", "), text.Count(len(pods), "pod slot"))
}
