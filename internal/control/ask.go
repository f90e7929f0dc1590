package control

import (
	"context"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// askTime is how long the gRPC expander has to answer.
const askTime = 5 * time.Second

// allowanceLife is how long the expander's consent to nodes for running pods waits for the next scale-down plan.
const allowanceLife = time.Minute

// allowance is the gRPC expander's consent to one scale-up for running pods.
type allowance struct {
	group string
	nodes int
	until time.Time
}

// ask puts a scale-up plan's question to the gRPC expander, and has scale-up decided again on its answer.
func (c *Controller) ask(q plan.ExpanderRequest) {
	if q == nil || c.scaleUp.asking {
		return
	}
	c.scaleUp.asking = true
	c.callExpander(q, func(answer plan.ExpanderResponse) {
		c.memory.ExpanderAnswered(q, answer, c.now)
		c.scaleUp.asking, c.scaleUp.urgent = false, true
	})
}

// expanderAllows reports whether the gRPC expander, if there is one, has agreed to a scale-up for running pods. If it has
// yet to, it is asked. Its answer only has scale-down planned again, since the cluster may have changed meanwhile.
func (c *Controller) expanderAllows(p plan.ScaleUp) bool {
	if c.opts.Expander == nil {
		return true
	}
	g := &c.scaleUp
	nodes := p.To - p.From
	if a := g.allowed; a.group == p.Group && nodes <= a.nodes && c.now.Before(a.until) {
		g.allowed = allowance{}
		return true
	}
	i := slices.IndexFunc(g.last.Groups, func(v plan.GroupVerdict) bool { return v.Group.ID == p.Group })
	if g.askingForRunning || i < 0 || g.last.Groups[i].Template == nil {
		return false
	}
	g.askingForRunning = true
	q := plan.ExpanderRequest{{Group: p.Group, Template: g.last.Groups[i].Template, Nodes: nodes, Pods: p.Pods}}
	c.callExpander(q, func(answer plan.ExpanderResponse) {
		g.askingForRunning = false
		c.scaleDown.urgent = true
		if answer.Declined {
			c.memory.ExpanderDeclined(p.Group, c.now)
		} else {
			g.allowed = allowance{group: p.Group, nodes: nodes, until: c.now.Add(allowanceLife)}
		}
	})
	return false
}

func (c *Controller) callExpander(q plan.ExpanderRequest, answered func(plan.ExpanderResponse)) {
	choose := c.opts.Expander
	start(c, func(ctx context.Context, _ API, _ provider.Provider) (plan.ExpanderResponse, error) {
		ctx, cancel := context.WithTimeout(ctx, askTime)
		defer cancel()
		return choose(ctx, q), nil
	}, func(answer plan.ExpanderResponse, _ error) { answered(answer) })
}
