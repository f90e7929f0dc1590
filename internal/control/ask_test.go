package control

import (
	"context"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/plan"
)

func TestGRPCExpanderIsAskedOnceAndFollowed(t *testing.T) {
	for want, answer := range map[string][]string{"resize dear 0 1": {"dear"}, "resize cheap 0 1": nil} {
		w, asked := newWorld(t), 0
		w.opts.Plan.ScaleUp.Expanders = []plan.Expander{plan.GRPC}
		w.opts.Expander = func(ctx context.Context, _ plan.ExpanderRequest) plan.ExpanderResponse {
			if _, bounded := ctx.Deadline(); !bounded {
				t.Error("the call has no deadline")
			}
			asked++
			return plan.ExpanderResponse{Chosen: answer}
		}
		w.pod("web-1", "", "3")
		w.run(time.Second)
		w.want(writes, want)
		w.run(time.Minute)
		if asked != 1 {
			t.Errorf("asked %d times", asked)
		}
	}
}

func TestGRPCExpanderThatDeclinesIsAskedAgainAtAnEvenPace(t *testing.T) {
	w := newWorld(t)
	asked := 0
	answer := plan.ExpanderResponse{Declined: true}
	w.opts.Plan.ScaleUp.Expanders = []plan.Expander{plan.GRPC}
	w.opts.Expander = func(context.Context, plan.ExpanderRequest) plan.ExpanderResponse {
		asked++
		return answer
	}
	w.pod("web-1", "", "3")
	w.run(35 * time.Second)
	w.want(writes)
	if asked != 4 {
		t.Errorf("asked %d times in 35 s", asked)
	}
	answer = plan.ExpanderResponse{Chosen: []string{"dear"}}
	w.run(10 * time.Second)
	w.want(writes, "resize dear 0 1")
}
