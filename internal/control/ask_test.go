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
		w.opts.Plan.Grow.Expanders = []plan.Expander{plan.GRPC}
		w.opts.Expander = func(ctx context.Context, _ plan.Question) []string {
			if _, bounded := ctx.Deadline(); !bounded {
				t.Error("the call has no deadline")
			}
			asked++
			return answer
		}
		w.pod("web-1", "", "3")
		w.run(time.Second)
		w.want(writes, want)
		if w.run(time.Minute); asked != 1 {
			t.Errorf("asked %d times", asked)
		}
	}
}
