package report

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// sample builds Views by hand, so that these tests do not depend on the planner's wording.
type sample struct{ *View }

func emptyView() sample {
	return sample{&View{Time: noon, Snapshot: &cluster.Snapshot{}, Plan: &plan.Plan{}, Options: &plan.Options{}}}
}

func because(reason cluster.Reason, message, fix string) cluster.Finding {
	return cluster.Finding{Reason: reason, Message: message, Fix: fix}
}

func (s sample) group(id string, size int) *plan.GroupVerdict {
	g := &cluster.Group{ID: id, Min: 1, Max: 2 * size, Target: size}
	s.Snapshot.Groups = append(s.Snapshot.Groups, g)
	s.Plan.Groups = append(s.Plan.Groups, plan.GroupVerdict{
		Finding: because(plan.ReasonHealthy, "all ready", ""), Group: g, Healthy: true, Counts: plan.Counts{Ready: size},
	})
	return &s.Plan.Groups[len(s.Plan.Groups)-1]
}

func (s sample) node(name string, f cluster.Finding) *plan.NodeVerdict {
	n := &cluster.Node{Name: name, UID: types.UID("uid-" + name), Capacity: cluster.Resources{CPU: 4000, Memory: 1 << 30}, Allocatable: cluster.Resources{Pods: 110}}
	v := plan.NodeVerdict{Finding: f, Node: n, Group: "general", State: plan.NodeReady, Utilization: 0.25, Price: cluster.Price{Hourly: 0.1}}
	if v.Remove = f.Reason == plan.ReasonUnderutilized; v.Remove {
		move := plan.Move{Pod: newPod(&cluster.Class{Namespace: "shop"}, "web-"+name), From: name, To: "a", Reason: plan.ReasonNodeRemoval}
		n.Pods = []*cluster.Pod{move.Pod}
		s.Plan.Disruptions = append(s.Plan.Disruptions, plan.Disruption{Finding: f, Node: name, Group: v.Group, Due: true, Moves: []plan.Move{move}})
	}
	s.Snapshot.Nodes, s.Plan.Nodes = append(s.Snapshot.Nodes, n), append(s.Plan.Nodes, v)
	return &s.Plan.Nodes[len(s.Plan.Nodes)-1]
}

func newPod(class *cluster.Class, name string) *cluster.Pod {
	return &cluster.Pod{Class: class, Key: class.Namespace + "/" + name, UID: types.UID("uid-" + name), Unschedulable: true, Holds: &class.Requests}
}

func (s sample) stuck(app string, replicas int, summary string) {
	class := &cluster.Class{Namespace: "data"}
	f := because(plan.ReasonAtMaximum, "general would take it, but is at its maximum", "raise the maximum of general")
	refusals := []plan.Rejection{{Finding: f, Group: "general", Summary: summary}, {Finding: f, Group: "spot", Summary: summary}}
	for i := range replicas {
		p := newPod(class, fmt.Sprintf("%s-%05d", app, i))
		s.Snapshot.Pending = append(s.Snapshot.Pending, p)
		s.Plan.Pods = append(s.Plan.Pods, plan.PodVerdict{Finding: f, Pod: p, Outcome: plan.Stuck, Rejections: refusals})
	}
}

const atMaximum = "max node group size reached"

var (
	busy     = because(plan.ReasonBusy, "its pods request 80% of its cpu", "raise the threshold")
	unneeded = because(plan.ReasonUnderutilized, "there is room elsewhere for 1 pod", "")
)

func budget(name string) cluster.Finding {
	return because(plan.ReasonBlockedByPDB, "PodDisruptionBudget shop/"+name+" allows 0 disruptions", "loosen PodDisruptionBudget shop/"+name)
}

// smallView has one of everything.
func smallView() sample {
	s := emptyView()
	s.group("general", 5)
	spot := s.group("spot", 1)
	spot.Finding = because(plan.ReasonBackoff, "sold out until 12:05", "")
	spot.Backoff = &plan.Backoff{Failure: cluster.Failure{Kind: cluster.StockOut, Code: "resource_unavailable", Message: "sold out"}, Until: noon.Add(5 * time.Minute)}
	s.node("a", busy)
	s.node("b", budget("db"))
	s.node("c", budget("db")).Also = []cluster.Finding{because(plan.ReasonLocalStorage, "shop/cache has an emptyDir", "").About(cluster.SubjectPod, "shop/cache")}
	s.node("d", unneeded)
	s.node("e", because(plan.ReasonOptedOut, "it is annotated", "").WithCommand("kubectl annotate node e cluster-autoscaler.kubernetes.io/scale-down-disabled- --overwrite --namespace default"))
	s.node("f-"+strings.Repeat("long-", 12)+"name", because(cluster.ReasonControlPlane, "it is a control-plane node", "")).Group = ""
	s.stuck("train", 2, atMaximum)
	s.Plan.ScaleUps = []plan.ScaleUp{{Finding: because(plan.ReasonPendingPods, "for 3 pending pods", ""), Group: "general", From: 5, To: 7, Price: cluster.Price{Hourly: 0.1, Estimated: true}}}
	s.Plan.Rollbacks = []plan.Rollback{{Finding: because(plan.ReasonMachineFailed, "1 machine failed: sold out", ""), Group: "spot", Instances: []string{"m1"}}}
	s.Plan.Warnings = []string{"the dump has no DaemonSets"}
	s.Snapshot.Orphans = 1
	return s
}

// largeView has 5,000 nodes, 50,000 stuck pods and 2,000 groups.
func largeView() sample {
	s := emptyView()
	for i := range 2000 {
		s.group(fmt.Sprintf("MachineDeployment/default/pool-%04d", i), 1+i%3)
	}
	for i := range 5000 {
		s.node(fmt.Sprintf("node-%04d", i), []cluster.Finding{
			busy, busy, unneeded, budget("db"), budget(fmt.Sprint("app-", i)),
		}[i%5])
	}
	s.stuck("batch", 49_900, atMaximum)
	for i := range 100 {
		s.stuck(fmt.Sprintf("job-%03d", i), 1, atMaximum)
	}
	return s
}
