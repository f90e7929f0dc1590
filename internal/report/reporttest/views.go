package reporttest

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// EveryAction has a Record of each kind that the controller makes.
func EveryAction() []report.Record {
	var pods []*cluster.Pod
	for i := range 12 {
		pods = append(pods, NewPod(&cluster.Class{Namespace: "shop"}, fmt.Sprint("web-", i)))
	}
	soldOut := &cluster.Failure{Kind: cluster.StockOut, Code: "resource_unavailable", Message: "sold out",
		Fix: "add a group elsewhere"}
	wanted := Because(plan.ReasonPendingPods, "for pending pods", "")
	empty := Because(plan.ReasonEmpty, "it is empty", "")
	refused := Because("EvictionTimedOut", "shop/web-0 was refused for 2m", "loosen its budget")
	records := []report.Record{
		{Action: report.ScaleUp, Outcome: report.DryRun, Finding: wanted, Group: "general", From: 5, To: 9, Pods: pods},
		{Action: report.ScaleUp, Outcome: report.Done, Finding: wanted, Group: "general",
			From: 5, To: 7, HourlyCost: 0.2, Pods: pods[:1]},
		{Action: report.ScaleUp, Outcome: report.Unclear, Finding: wanted, Group: "general",
			From: 7, To: 8, Pods: pods[1:2], Failure: &cluster.Failure{Kind: cluster.Unclear, Message: "no reply"}},
		{Action: report.ScaleUp, Outcome: report.Failed, Finding: wanted, Group: "spot", From: 1, To: 2, Failure: soldOut},
		{Action: report.RollBack, Outcome: report.Warned,
			Finding: Because(plan.ReasonMachineFailed, "1 machine failed",
				""), Group: "spot",
			Instances: []string{"m1"}, Failure: &cluster.Failure{Kind: cluster.Retry, Message: "conflict"}},
		{Action: report.RollBack, Outcome: report.Done, Finding: Because(plan.ReasonMachineFailed, "1 machine failed",
			""), Group: "spot", Instances: []string{"m1"}},
		{Action: report.RollBack, Outcome: report.Done, Finding: Because(plan.ReasonProvisionTimeout,
			"no node within 15m", ""), Group: "spot", Instances: []string{"m2"}},
		{Action: report.Remove, Outcome: report.Started, Finding: empty, Group: "spot", Node: "a"},
		{Action: report.Remove, Outcome: report.Done, Finding: empty, Group: "spot", Node: "a"},
		{Action: report.Remove, Outcome: report.Started, Finding: Unneeded, Group: "general", Node: "d", Pods: pods[:2]},
		{Action: report.Evict, Outcome: report.Done, Node: "d", Pods: pods[1:2]},
		{Action: report.Evict, Outcome: report.Failed, Finding: refused, Node: "d", Pods: pods[:1]},
		{Action: report.Remove, Outcome: report.Failed, Finding: refused, Group: "general", Node: "d"},
		{Action: report.CancelScaleDown, Outcome: report.Done, Finding: refused, Group: "general", Node: "d"},
		{Action: report.Remove, Outcome: report.Warned,
			Finding: Because("VolumeStillAttached", "pv-1 is still attached", ""), Group: "general", Node: "b"},
		{Action: report.Remove, Outcome: report.Done, Finding: Unneeded, Group: "general", Node: "b"},
		{Action: report.BackOff, Outcome: report.Warned, Group: "general", Node: "d",
			Finding: Because(report.ReasonRepeatedFailedDrain, "2 drains of d failed", "loosen its budget")},
	}
	for i := range records {
		records[i].Time = Noon
	}
	return records
}

// TroubledView has a group whose verdict hides its other troubles, and a node that matches no machine.
func TroubledView() Fixture {
	s := EmptyView()
	g := s.Group("general", 2)
	g.Finding = Because("NoImage", "its image is gone", "name another image")
	g.Group.NoGrow = new(g.Finding)
	g.Group.NoShrink = new(Because("Rollout", "it is in a rollout", "wait for it"))
	g.Warnings = []cluster.Finding{Because("ForeignMachines", "4 machines are not ours", "rename the pool")}
	s.Group("fine", 1)
	s.Node("stray", Busy).Group = ""
	s.Snapshot.Doubts = map[string]cluster.Member{"stray": {Why: Because(cluster.ReasonNoMachine,
		"no machine has x://1", "compare the IDs")}}
	return s
}

var Noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// Fixture builds Views by hand, so that these tests do not depend on the planner's wording.
type Fixture struct{ *report.View }

func EmptyView() Fixture {
	return Fixture{&report.View{Time: Noon, Snapshot: &cluster.Snapshot{}, Plan: &plan.Plan{}, Options: &plan.Options{}}}
}

func Because(reason cluster.Reason, message, fix string) cluster.Finding {
	return cluster.Finding{Reason: reason, Message: message, Fix: fix}
}

func (s Fixture) Group(id string, size int) *plan.GroupVerdict {
	g := &cluster.Group{ID: id, Min: 1, Max: 2 * size, Target: size}
	s.Snapshot.Groups = append(s.Snapshot.Groups, g)
	s.Plan.Groups = append(s.Plan.Groups, plan.GroupVerdict{
		Finding: Because(plan.ReasonHealthy, "all ready", ""), Group: g, Healthy: true, Counts: plan.Counts{Ready: size},
	})
	return &s.Plan.Groups[len(s.Plan.Groups)-1]
}

func (s Fixture) Node(name string, f cluster.Finding) *plan.NodeVerdict {
	n := &cluster.Node{Name: name, UID: types.UID("uid-" + name),
		Capacity: cluster.Resources{CPU: 4000, Memory: 1 << 30}, Allocatable: cluster.Resources{Pods: 110}}
	v := plan.NodeVerdict{Finding: f, Node: n, Group: "general",
		State: plan.NodeReady, Utilization: 0.25, Price: cluster.Price{Hourly: 0.1}}
	v.Remove = f.Reason == plan.ReasonUnderutilized
	if v.Remove {
		move := plan.Move{Pod: NewPod(&cluster.Class{Namespace: "shop"}, "web-"+name), From: name, To: "a",
			Reason: plan.ReasonNodeRemoval}
		n.Pods = []*cluster.Pod{move.Pod}
		s.Plan.Disruptions = append(s.Plan.Disruptions,
			plan.Disruption{Finding: f, Node: name, Group: v.Group, Due: true, Moves: []plan.Move{move}})
	}
	s.Snapshot.Nodes = append(s.Snapshot.Nodes, n)
	s.Plan.Nodes = append(s.Plan.Nodes, v)
	return &s.Plan.Nodes[len(s.Plan.Nodes)-1]
}

func NewPod(class *cluster.Class, name string) *cluster.Pod {
	return &cluster.Pod{Class: class, Key: class.Namespace + "/" + name, UID: types.UID("uid-" + name),
		Unschedulable: true, Holds: &class.Requests}
}

func (s Fixture) Stuck(app string, replicas int, summary string) {
	class := &cluster.Class{Namespace: "data"}
	f := Because(plan.ReasonAtMaximum, "general would take it, but is at its maximum", "raise the maximum of general")
	refusals := []plan.Rejection{{Finding: f, Group: "general", Summary: summary},
		{Finding: f, Group: "spot", Summary: summary}}
	for i := range replicas {
		p := NewPod(class, fmt.Sprintf("%s-%05d", app, i))
		s.Snapshot.Pending = append(s.Snapshot.Pending, p)
		s.Plan.Pods = append(s.Plan.Pods, plan.PodVerdict{Finding: f, Pod: p, Outcome: plan.Stuck, Rejections: refusals})
	}
}

const AtMaximum = "max node group size reached"

var (
	Busy     = Because(plan.ReasonBusy, "its pods request 80% of its cpu", "raise the threshold")
	Unneeded = Because(plan.ReasonUnderutilized, "there is room elsewhere for 1 pod", "")
)

func BlockedByPDB(name string) cluster.Finding {
	return Because(plan.ReasonBlockedByPDB, "PodDisruptionBudget shop/"+name+" allows 0 disruptions",
		"loosen PodDisruptionBudget shop/"+name)
}

// SmallView has one of everything.
func SmallView() Fixture {
	s := EmptyView()
	s.Group("general", 5)
	spot := s.Group("spot", 1)
	spot.Finding = Because(plan.ReasonBackoff, "sold out until 12:05", "")
	spot.Backoff = &plan.Backoff{Failure: cluster.Failure{Kind: cluster.StockOut, Code: "resource_unavailable",
		Message: "sold out"}, Until: Noon.Add(5 * time.Minute)}
	s.Node("a", Busy)
	s.Node("b", BlockedByPDB("db"))
	s.Node("c", BlockedByPDB("db")).Also = []cluster.Finding{Because(plan.ReasonLocalStorage,
		"shop/cache has an emptyDir", "").About(cluster.SubjectPod, "shop/cache")}
	s.Node("d", Unneeded)
	s.Node("e", Because(plan.ReasonOptedOut, "it is annotated", "").
		WithCommand("kubectl annotate node e cluster-autoscaler.kubernetes.io/scale-down-disabled- --overwrite "+
			"--namespace default"))
	s.Node("f-"+strings.Repeat("long-", 12)+"name",
		Because(cluster.ReasonControlPlane, "it is a control-plane node", "")).Group = ""
	s.Stuck("train", 2, AtMaximum)
	s.Plan.ScaleUps = []plan.ScaleUp{{Finding: Because(plan.ReasonPendingPods, "for 3 pending pods", ""),
		Group: "general", From: 5, To: 7, Price: cluster.Price{Hourly: 0.1, Estimated: true}}}
	s.Plan.Rollbacks = []plan.Rollback{{Finding: Because(plan.ReasonMachineFailed, "1 machine failed: sold out", ""),
		Group: "spot", Instances: []string{"m1"}}}
	s.Plan.Warnings = []string{"the dump has no DaemonSets"}
	s.Snapshot.Orphans = 1
	return s
}

// LargeView has 5,000 nodes, 50,000 stuck pods and 2,000 groups.
func LargeView() Fixture {
	s := EmptyView()
	for i := range 2000 {
		s.Group(fmt.Sprintf("MachineDeployment/default/pool-%04d", i), 1+i%3)
	}
	for i := range 5000 {
		s.Node(fmt.Sprintf("node-%04d", i), []cluster.Finding{
			Busy, Busy, Unneeded, BlockedByPDB("db"), BlockedByPDB(fmt.Sprint("app-", i)),
		}[i%5])
	}
	s.Stuck("batch", 49_900, AtMaximum)
	for i := range 100 {
		s.Stuck(fmt.Sprintf("job-%03d", i), 1, AtMaximum)
	}
	return s
}

// Hostile is text that would clear a terminal, forge a log line and reorder what follows.
const Hostile = "a\x1b[2J\nFORGED\u009b\u202e"

// Obeyed finds what is left of Hostile unescaped.
var Obeyed = regexp.MustCompile(`[\x1b\x9b\x{202e}]|\n\s*FORGED`)
