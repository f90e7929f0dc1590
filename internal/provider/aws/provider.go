// Package aws scales EC2 Auto Scaling groups, among them those of EKS managed node groups and of kOps. Start at [New].
//
// An Auto Scaling group meets a lower desired capacity by ending instances of its own choice, undrained. So this
// provider takes instances only by ID, and lowers the capacity by number only where no working node could be chosen.
// view.go has those rules, and write.go applies them to a fresh read before each write.
package aws

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// Provider is a provider.Provider that polls Auto Scaling.
type Provider struct {
	*kit.Base[ledger]

	api       *api
	config    Config
	selection selection
	lastRead  atomic.Pointer[time.Time]
}

// New checks the settings. It makes no call.
func New(ctx context.Context, c Config) (*Provider, error) {
	s, err := c.selection()
	if err != nil {
		return nil, err
	}
	overrides, err := readOverrides(c.CloudConfig, c.SDK.Region)
	if err != nil {
		return nil, fmt.Errorf("--cloud-config: %w", err)
	}
	api, err := newAPI(ctx, c.SDK, overrides)
	if err != nil {
		return nil, err
	}
	p := &Provider{api: api, config: c, selection: s}
	p.lastRead.Store(new(time.Now().Add(-time.Minute)))
	p.Base = kit.NewBase[ledger](c.ScanInterval, p.read, &kit.Optional{Classify: api.failure, MainService: "autoscaling"})
	return p, nil
}

func (p *Provider) view(g *asg) (v *view) {
	p.Update(g.name, func(l *ledger) { v = l.view(g, time.Now(), *p.lastRead.Load()) })
	return v
}
