package hetzner

import (
	"context"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const (
	// mostTries bounds the tries of one step that end in doubt or in trouble with the service.
	mostTries = 5
	// failureLife is how long a failed order with no server is shown. The planner removes it sooner, except in a
	// pause, throughout which it would otherwise fill the place of a server.
	failureLife = time.Minute
	// orderLife is the age up to which a half-made server is finished, and a vanished one is waited for.
	orderLife = 15 * time.Minute
)

// order is a server on its way, under a name that is chosen once. Names are unique in a project, so no retry can
// make a second server.
type order struct {
	*recipe

	serverName string
	placed     time.Time
	cancel     context.CancelFunc
	// answered is closed once the first request has its reply, and ended once no more will be sent.
	answered, ended chan struct{}
	answer          func()

	// These are under the Provider's lock.
	mayExist bool
	failure  *cluster.Failure
	failedAt time.Time
}

func (o *order) state() cluster.InstanceState {
	if o.failure != nil {
		return cluster.Failed
	}
	return cluster.Creating
}

// start carries out an order in the background. It needs the lock.
func (p *Provider) start(r *recipe, name string, work func(context.Context, *order) error) *order {
	ctx, cancel := context.WithCancel(p.life)
	o := &order{
		recipe: r, serverName: name, placed: time.Now(), cancel: cancel, answered: make(chan struct{}),
		ended: make(chan struct{}),
	}
	o.answer = sync.OnceFunc(func() { close(o.answered) })
	p.orders[name] = o
	go func() {
		defer close(o.ended)
		defer o.answer()
		defer cancel()
		if p.createTimeout > 0 {
			defer time.AfterFunc(p.createTimeout, cancel).Stop()
		}
		err := work(ctx, o)
		if err != nil && ctx.Err() != nil {
			err = p.cutShort(o)
		}
		p.settle(o, err)
	}()
	return o
}

func (p *Provider) cutShort(o *order) error {
	if p.createTimeout == 0 || time.Since(o.placed) < p.createTimeout {
		return kit.Fail(cluster.Other, "it was called off")
	}
	return &cluster.Failure{Kind: cluster.Other, Code: "timeout",
		Message: "it did not start within " + p.createTimeout.String(),
		Fix:     "raise or unset HCLOUD_SERVER_CREATION_TIMEOUT"}
}

func (p *Provider) settle(o *order, err error) {
	defer raise(p.changed)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.orders[o.serverName] != o { // a list has shown it running
		return
	}
	if err == nil {
		p.delivered(o)
		return
	}
	o.failure = p.failure("creating a "+o.pool.serverType+" in "+o.pool.location, err)
	o.failedAt = time.Now()
	switch o.failure.Kind {
	case cluster.Retry, cluster.Unclear: // it has had its tries
		o.failure.Kind = cluster.Other
	case cluster.Configuration:
		p.recipesWrong = true
	case cluster.StockOut:
		if s := p.shortages[o.pool.name]; s != nil {
			*s = shortage{since: time.Now()}
		}
	}
}

// delivered ends an order whose server runs, even one that was given up on. It needs the lock.
func (p *Provider) delivered(o *order) {
	o.cancel()
	delete(p.orders, o.serverName)
	if s := p.shortages[o.pool.name]; s != nil {
		s.disproved = true
	}
	for id, s := range p.servers {
		if s.name == o.serverName && !s.deleting() {
			s.status = hcloud.ServerStatusRunning
			p.servers[id] = s
		}
	}
}

// resume finishes our servers that a restart caught between their creation and their first start. It needs the lock.
func (p *Provider) resume() {
	for _, s := range p.servers {
		r := p.recipes[s.pool]
		halfMade := s.status == hcloud.ServerStatusOff && time.Since(s.created) <= orderLife && !p.identity.member(s)
		if r == nil || r.attach == nil || !halfMade || s.deleting() || !p.identity.labelled(s) ||
			p.orders[s.name] != nil || p.gate.mayWrite() != nil {
			continue
		}
		finish := func(ctx context.Context, o *order) error { return p.connect(ctx, o, &hcloud.Server{ID: s.id}) }
		p.start(r, s.name, finish).mayExist = true
	}
}

func (p *Provider) create(ctx context.Context, o *order) error {
	made, err := p.createServer(ctx, o)
	if err != nil {
		return err
	}
	p.mu.Lock()
	o.mayExist = true
	if _, listed := p.servers[made.Server.ID]; !listed {
		p.note(made.Server)
	}
	p.mu.Unlock()
	o.answer()
	raise(p.changed)
	if made.Action == nil && o.attach == nil {
		<-ctx.Done() // its actions are unknown, so it is for a list to show it running
		return ctx.Err()
	}
	if err := p.actions.wait(ctx, o.attach != nil, append(made.NextActions, made.Action)...); err != nil || o.attach == nil {
		return err
	}
	return p.connect(ctx, o, made.Server)
}

// createServer makes the server, or finds the one that an unclear try made.
func (p *Provider) createServer(ctx context.Context, o *order) (made hcloud.ServerCreateResult, err error) {
	opts := o.create
	opts.Name = o.serverName
	p.mu.Lock()
	opts.Labels = labels.Merge(opts.Labels, p.ownLabels())
	p.mu.Unlock()
	var doubt, taken bool
	err = p.persist(ctx, o, func() (err error) {
		if doubt {
			found, _, err := p.api.Server.GetByName(p.life, opts.Name)
			if found != nil && found.Labels[ownerLabel] != opts.Labels[ownerLabel] {
				return kit.Fail(cluster.Other, "the name %s is that of a server which this cluster did not make", opts.Name)
			}
			made = hcloud.ServerCreateResult{Server: found}
			if err != nil || found != nil {
				return err
			}
		}
		if !taken { // Hetzner blocks accounts that keep asking for a name in use
			made, _, err = p.api.Server.Create(p.life, opts)
		}
		taken = taken || hcloud.IsError(err, hcloud.ErrorCodeUniquenessError)
		if taken {
			err = kit.Fail(cluster.Unclear, "the name %s is in use, but no server is listed under it", opts.Name)
		} else if err == nil && made.Server.ID == 0 {
			err = &cluster.Failure{Kind: cluster.Unclear, Message: "the reply names no server", Fix: fixEndpoint}
		}
		if err == nil {
			return nil
		}
		f := classify(err)
		if f.Kind == cluster.Unclear {
			p.mu.Lock()
			defer p.mu.Unlock()
			doubt, o.mayExist = true, true
		}
		return &f
	})
	return made, err
}

// connect puts a server in its subnet and starts it.
func (p *Provider) connect(ctx context.Context, o *order, s *hcloud.Server) error {
	var action *hcloud.Action
	err := p.persist(ctx, o, func() (err error) {
		action, _, err = p.api.Server.AttachToNetwork(p.life, s, *o.attach)
		if hcloud.IsError(err, hcloud.ErrorCodeServerAlreadyAttached) {
			return nil
		}
		return err
	})
	if err == nil {
		err = p.actions.wait(ctx, true, action)
	}
	if err == nil {
		err = p.persist(ctx, o, func() (err error) {
			action, _, err = p.api.Server.Poweron(p.life, s)
			return err
		})
	}
	if err != nil {
		return err
	}
	return p.actions.wait(ctx, false, action)
}

// persist repeats a step that is safe to repeat. The context ends the waits between tries but no request, whose
// outcome would then be unknown. A rate limit, a busy server and the fence are waited out for as long as it takes.
func (p *Provider) persist(ctx context.Context, o *order, step func() error) error {
	for tries, pause := 0, p.second; ; pause = min(2*pause, 30*p.second) {
		err := p.writers.Do(ctx, step)
		if err == nil {
			return nil
		}
		f := classify(err)
		if f.Code != codeRateLimit && f.Code != codeLocked && f.Code != codeFenced {
			tries++
		}
		if f.Kind != cluster.Retry && f.Kind != cluster.Unclear || tries == mostTries {
			return &f
		}
		o.answer()
		select {
		case <-time.After(max(pause, p.gate.wait())):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
