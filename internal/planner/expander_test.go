package planner_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

// askingWorld has three pending pods. The group small is the cheapest that takes them, and tiny takes none.
func askingWorld(t *testing.T, expanders string) (*world, func() *plan.Plan) {
	w := newWorld(t, "--expander="+expanders, "--grpc-expander-url=unused", "--grpc-expander-cert=unused")
	w.group("large", "16", "64Gi", 0)
	w.group("larger", "32", "128Gi", 0)
	w.group("small", "4", "16Gi", 0)
	w.group("tiny", "1", "4Gi", 0)
	w.app("web", "3", "1Gi", pending(3))
	return w, func() *plan.Plan {
		in := w.input()
		in.Asks = true
		return planner.Default().Make(in)
	}
}

func TestGRPCExpanderIsAskedBeforeEachScaleUp(t *testing.T) {
	w, decide := askingWorld(t, "grpc")
	p := decide()
	wantScaleUps(t, p, nil)
	wantFinding(t, p.Pods[0].Finding, plan.ReasonAskingExpander, "large")
	q := p.ExpanderRequest
	if len(q) != 3 || q[0].Nodes != 1 || q[2].Group != "small" || q[2].Nodes != 3 || len(q[2].Pods) != 3 {
		t.Fatalf("the question is %+v", q)
	}

	w.memory.ExpanderAnswered(p.ExpanderRequest, chose("larger"), w.now)
	w.app("late", "3", "1Gi", pending(1))
	p = decide()
	wantScaleUps(t, p, nodesAdded{"larger": 1})
	w.carryOut(p)
	if q := decide().ExpanderRequest; q != nil {
		t.Errorf("with nothing to add it asks %+v", q)
	}
	w.app("more", "3", "1Gi", pending(20))
	if decide().ExpanderRequest == nil {
		t.Error("an answer served two scale-ups")
	}
}

func TestGRPCExpandersAnswerHoldsOnlyForItsGroupsAndAWhile(t *testing.T) {
	for name, change := range map[string]func(*world){
		"later":        func(w *world) { w.now = w.now.Add(time.Minute) },
		"a group more": func(w *world) { w.group("new", "8", "32Gi", 0) },
	} {
		w, decide := askingWorld(t, "grpc")
		w.memory.ExpanderAnswered(decide().ExpanderRequest, chose("larger"), w.now)
		change(w)
		if decide().ExpanderRequest == nil {
			t.Errorf("%s: it does not ask again", name)
		}
	}
}

func TestEveryGroupPassesWithoutAnAnswer(t *testing.T) {
	for _, chosen := range [][]string{nil, {"unknown"}} {
		w, decide := askingWorld(t, "grpc")
		wantScaleUps(t, w.plan(), nodesAdded{"small": 3})
		w.memory.ExpanderAnswered(decide().ExpanderRequest, chose(chosen...), w.now)
		wantScaleUps(t, decide(), nodesAdded{"small": 3})
	}
}

func TestGRPCExpanderSeesOnlyWhatEarlierOnesLeave(t *testing.T) {
	_, decide := askingWorld(t, "least-nodes,grpc")
	if q := decide().ExpanderRequest; len(q) != 2 || q[0].Group != "large" || q[1].Group != "larger" {
		t.Errorf("the question is %+v", q)
	}
	w, decide := askingWorld(t, "least-nodes,grpc")
	w.groups[1].Max = 0
	wantScaleUps(t, decide(), nodesAdded{"large": 1})
}

func chose(groups ...string) plan.ExpanderResponse { return plan.ExpanderResponse{Chosen: groups} }

func TestGRPCExpandersEmptyAnswerAddsNoNode(t *testing.T) {
	for name, test := range map[string]struct {
		full  []int // groups
		among int
	}{"of several": {nil, 3}, "of one": {[]int{0, 1}, 1}} {
		t.Run(name, func(t *testing.T) {
			w, decide := askingWorld(t, "grpc")
			for _, i := range test.full {
				w.groups[i].Max = 0
			}
			q := decide().ExpanderRequest
			if len(q) != test.among {
				t.Fatalf("the question is %+v", q)
			}
			w.memory.ExpanderAnswered(q, plan.ExpanderResponse{Declined: true}, w.now)
			for _, asks := range []bool{false, true} {
				p := decide()
				wantScaleUps(t, p, nil)
				wantFinding(t, p.Pods[0].Finding, plan.ReasonExpanderDeclined, "empty answer")
				if p.Pods[0].Outcome != plan.Stuck || (p.ExpanderRequest != nil) != asks {
					t.Errorf("the outcome is %v and the question %+v", p.Pods[0].Outcome, p.ExpanderRequest)
				}
				w.now = w.now.Add(10 * time.Second)
			}
		})
	}
}

func TestGRPCExpanderIsAskedAboutEachFurtherGroup(t *testing.T) {
	for _, test := range []struct {
		answer plan.ExpanderResponse // to every question after the first
		asked  string
		want   nodesAdded
		stuck  int
	}{
		{chose("large"), "large", nodesAdded{"large": 1}, 0},
		{plan.ExpanderResponse{}, "large", nodesAdded{"large": 1}, 0},
		{plan.ExpanderResponse{Declined: true}, "large larger", nodesAdded{"small": 1}, 2},
	} {
		w, decide := askingWorld(t, "grpc")
		w.groups[2].Max = 1
		w.memory.ExpanderAnswered(decide().ExpanderRequest, chose("small"), w.now)
		var asked []string
		p := decide()
		for ; p.ExpanderRequest != nil && len(asked) < 5; p = decide() {
			wantScaleUps(t, p, nil)
			for _, c := range p.ExpanderRequest {
				asked = append(asked, c.Group)
			}
			w.memory.ExpanderAnswered(p.ExpanderRequest, test.answer, w.now)
		}
		wantScaleUps(t, p, test.want)
		stuck := slices.DeleteFunc(p.Pods, func(v plan.PodVerdict) bool {
			return v.Reason != plan.ReasonExpanderDeclined
		})
		if strings.Join(asked, " ") != test.asked || len(stuck) != test.stuck {
			t.Errorf("after %+v, it asked about %v and %d pods are declined", test.answer, asked, len(stuck))
		}
	}
}
