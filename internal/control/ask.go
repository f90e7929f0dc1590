package control

import (
	"context"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// askTime is how long the gRPC expander has to answer.
const askTime = 5 * time.Second

// ask puts one question at a time to the gRPC expander, and has growth decided again on its answer.
func (c *Controller) ask(q plan.Question) {
	if q == nil || c.grow.asking {
		return
	}
	c.grow.asking = true
	choose := c.opts.Expander
	start(c, func(ctx context.Context, _ API, _ provider.Provider) (plan.Answer, error) {
		ctx, cancel := context.WithTimeout(ctx, askTime)
		defer cancel()
		return choose(ctx, q), nil
	}, func(answer plan.Answer, _ error) {
		c.memory.Advised(q, answer, c.now)
		c.grow.asking, c.grow.urgent = false, true
	})
}
