package sim

import (
	"context"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

func TestANodeForAMoveNeedsTheGRPCExpandersConsent(t *testing.T) {
	r := begin(t, mustParse(t, read(t, "testdata/cases/node-is-bought-for-a-move.yaml")), 1)
	asked := 0
	declines := true
	r.options.Plan.ScaleUp.Expanders = []plan.Expander{plan.GRPC}
	r.options.Expander = func(_ context.Context, q plan.ExpanderRequest) plan.ExpanderResponse {
		asked++
		if len(q) != 1 || q[0].Nodes != 1 || len(q[0].Pods) != 1 || q[0].Template == nil {
			t.Errorf("the question is %+v", q)
		}
		if declines {
			return plan.ExpanderResponse{Declined: true}
		}
		return plan.ExpanderResponse{Chosen: q.Groups()}
	}
	r.until(5*time.Minute + 30*time.Second)
	if calls := r.seen("call (resize|evict)", 0, scenario.Never); len(calls) > 0 || asked < 4 || asked > 6 {
		t.Errorf("asked %d times and made the calls %q, want about once a minute and none", asked, calls)
	}
	violations := r.view.Plan.Descheduling.Violations
	if len(violations) == 0 || matching(".*the gRPC expander", []string{violations[0].Message}) == nil {
		t.Errorf("the violations are %+v, want the expander named", violations)
	}
	declines = false
	r.until(10 * time.Minute)
	if calls := r.seen("call (resize|evict)", 0, scenario.Never); len(calls) != 2 {
		t.Errorf("with consent it made the calls %q, want a scale-up and an eviction", calls)
	}
}
