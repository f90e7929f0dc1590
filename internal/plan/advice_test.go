package plan_test

import (
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/plan"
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
		return plan.Make(in)
	}
}

func TestGRPCExpanderIsAskedBeforeEachPurchase(t *testing.T) {
	w, decide := askingWorld(t, "grpc")
	p := decide()
	wantBought(t, p, nil)
	wantFinding(t, p.Pods[0].Finding, plan.ReasonAskingExpander, "large")
	if q := p.Question; len(q) != 3 || q[0].Nodes != 1 || q[2].Group != "small" || q[2].Nodes != 3 || len(q[2].Pods) != 3 {
		t.Fatalf("the question is %+v", q)
	}

	w.memory.Advised(p.Question, []string{"larger"}, w.now)
	w.app("late", "3", "1Gi", pending(1))
	p = decide()
	wantBought(t, p, bought{"larger": 1})
	w.carryOut(p)
	if q := decide().Question; q != nil {
		t.Errorf("with nothing to buy it asks %+v", q)
	}
	w.app("more", "3", "1Gi", pending(20))
	if decide().Question == nil {
		t.Error("an answer served two purchases")
	}
}

func TestGRPCExpandersAnswerHoldsOnlyForItsGroupsAndAWhile(t *testing.T) {
	for name, change := range map[string]func(*world){
		"later":        func(w *world) { w.now = w.now.Add(time.Minute) },
		"a group more": func(w *world) { w.group("new", "8", "32Gi", 0) },
	} {
		w, decide := askingWorld(t, "grpc")
		w.memory.Advised(decide().Question, []string{"larger"}, w.now)
		if change(w); decide().Question == nil {
			t.Errorf("%s: it does not ask again", name)
		}
	}
}

func TestEveryGroupPassesWithoutAnAnswer(t *testing.T) {
	for _, chosen := range [][]string{nil, {"unknown"}} {
		w, decide := askingWorld(t, "grpc")
		wantBought(t, w.plan(), bought{"small": 3})
		w.memory.Advised(decide().Question, chosen, w.now)
		wantBought(t, decide(), bought{"small": 3})
	}
}

func TestGRPCExpanderSeesOnlyWhatEarlierOnesLeave(t *testing.T) {
	_, decide := askingWorld(t, "least-nodes,grpc")
	if q := decide().Question; len(q) != 2 || q[0].Group != "large" || q[1].Group != "larger" {
		t.Errorf("the question is %+v", q)
	}
	w, decide := askingWorld(t, "least-nodes,grpc")
	w.groups[1].Max = 0
	wantBought(t, decide(), bought{"large": 1})
}
