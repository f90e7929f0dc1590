package control

import (
	"context"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// askTime is how long the gRPC expander has to answer.
const askTime = 5 * time.Second

// ask puts one question at a time to the gRPC expander, and has scale-up decided again on its answer.
func (c *Controller) ask(q plan.ExpanderRequest) {
	if q == nil || c.scaleUp.asking {
		return
	}
	c.scaleUp.asking = true
	choose := c.opts.Expander
	start(c, func(ctx context.Context, _ API, _ provider.Provider) (plan.ExpanderResponse, error) {
		ctx, cancel := context.WithTimeout(ctx, askTime)
		defer cancel()
		return choose(ctx, q), nil
	}, func(answer plan.ExpanderResponse, _ error) {
		c.memory.ExpanderAnswered(q, answer, c.now)
		c.scaleUp.asking, c.scaleUp.urgent = false, true
	})
}
