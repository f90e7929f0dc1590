package aws

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// current reads a group just before a write. It returns nil, and no error, for one that has gone.
func (p *Provider) current(ctx context.Context, name string) (*view, error) {
	groups, err := p.api.listGroups(ctx, autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})
	at := slices.IndexFunc(groups, func(g *asg) bool { return g.name == name })
	if at < 0 {
		return nil, err
	}
	g := groups[at]
	if _, named := p.selection.named[name]; !named && !p.selection.discovers(g.tags) {
		return nil, kit.Fail(cluster.Configuration, "the flags do not select %s", name)
	}
	if g.fault != nil {
		return nil, kit.Refuse(cluster.Configuration, g.fault)
	}
	return p.view(g), nil
}

// once turns the SDK's retries off: neither write has a token, and a late repeat could undo another.
func once(o *autoscaling.Options) { o.Retryer = sdk.NopRetryer{} }

// send makes one write, if this process may.
func (p *Provider) send(ctx context.Context, permission string, write func(context.Context) error) error {
	if err := p.config.MayWrite(); err != nil {
		return kit.Fail(cluster.Retry, "%s: %v", permission, err)
	}
	timed, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := write(timed); err != nil {
		return p.api.failure(ctx, permission, err)
	}
	return nil
}

// Resize checks the target against a fresh read, since AWS has no conditional write.
func (p *Provider) Resize(ctx context.Context, group string, from, to int) error {
	defer p.Poller.Wake()
	v, err := p.current(ctx, group)
	if v == nil {
		return cmp.Or[error](err, kit.Fail(cluster.Configuration, "there is no Auto Scaling group %s", group))
	}
	if err := kit.CheckResize(group, from, to, v.target(), len(v.live)); err != nil || to == from {
		return err
	}
	switch known := p.Known(group); {
	case to < from:
		return p.withdraw(ctx, v, from-to)
	case v.noGrow() != nil:
		return kit.Refuse(cluster.Retry, v.noGrow())
	case known.NoGrow != nil && known.NoGrow.Reason == ReasonBadLaunchTemplate:
		return kit.Refuse(cluster.Configuration, known.NoGrow)
	}
	return p.setSize(ctx, v, to)
}

func (p *Provider) setSize(ctx context.Context, v *view, size int) error {
	began := time.Now()
	err := p.send(ctx, "autoscaling:SetDesiredCapacity", func(ctx context.Context) error {
		_, err := p.api.scaling.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{
			AutoScalingGroupName: &v.name, DesiredCapacity: new(int32(size)), HonorCooldown: new(false),
		}, once)
		return err
	})
	if kit.MayHaveHappened(err) {
		p.Update(v.name, func(l *ledger) {
			l.noteWrite(size, time.Now())
			l.unclear, l.lowered = err != nil, size < v.size
			if size > v.size && v.missing() == 0 {
				l.gapSince, l.failure = began.Add(-time.Second), nil // clocks differ
			}
		})
	}
	return err
}

// withdraw stops counting on so many of the missing instances. It tells AWS only if that is safe.
func (p *Provider) withdraw(ctx context.Context, v *view, n int) (err error) {
	if v.targetUnclear || v.unsettled {
		return kit.Refuse(cluster.Retry, kit.UnclearWrite())
	}
	size, target := v.size, v.target()-n
	if v.mayLower() {
		size = max(target, v.min)
		err = p.setSize(ctx, v, size)
	}
	if kit.MayHaveHappened(err) {
		p.Update(v.name, func(l *ledger) { l.writtenOff = size - target })
	}
	return err
}

// Remove terminates instances one by one, each on a fresh read. Placeholders are withdrawn.
func (p *Provider) Remove(ctx context.Context, group string, instances []string) error {
	defer p.Poller.Wake()
	nodes, err := p.BeforeRemoval(ctx, p.config.Cluster)
	if err != nil {
		return err
	}
	wanted := slices.Clone(instances)
	for len(wanted) > 0 {
		v, err := p.current(ctx, group)
		if v == nil {
			return err
		}
		m, kept := v.nextToGo(wanted)
		held := cmp.Or(v.noShrink(), p.Known(group).NoShrink) // only the Fleet knows of updates and refreshes
		missing := slices.DeleteFunc(v.placeholders(), func(id string) bool { return !slices.Contains(wanted, id) })
		switch {
		case len(missing) > 0:
			wanted = slices.DeleteFunc(wanted, func(id string) bool { return strings.HasPrefix(id, "i-placeholder-") })
			err = p.withdraw(ctx, v, len(missing))
		case m == nil && kept == nil:
			return nil
		case m == nil || held != nil:
			return kit.Refuse(cluster.Retry, cmp.Or(held, kept))
		case nodes.InUse(m.providerID(), "") != nil:
			return nodes.InUse(m.providerID(), "")
		default:
			wanted = slices.DeleteFunc(wanted, func(id string) bool { return id == m.id })
			err = p.terminate(ctx, v, m.id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// nextToGo returns one of the wanted instances that can be terminated now. Failing that, it says why one cannot.
func (v *view) nextToGo(wanted []string) (_ *member, kept *cluster.Finding) {
	zoneSizes := v.zoneSizes()
	for _, m := range v.live {
		if !slices.Contains(wanted, m.id) {
			continue
		}
		if kept = v.keep(m, zoneSizes); kept == nil {
			return &m, nil
		}
	}
	return nil, kept
}

func (p *Provider) terminate(ctx context.Context, v *view, id string) error {
	// At the minimum AWS would refuse a decrement, and for an instance beyond the size there is nothing to take off.
	decrement := v.size > v.min && v.size >= len(v.live)
	err := p.send(ctx, "autoscaling:TerminateInstanceInAutoScalingGroup", func(ctx context.Context) error {
		_, err := p.api.scaling.TerminateInstanceInAutoScalingGroup(ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{
			InstanceId: &id, ShouldDecrementDesiredCapacity: &decrement,
		}, once)
		return err
	})
	if err != nil && strings.Contains(err.Error(), "No managed instance found") {
		return nil
	}
	if kit.MayHaveHappened(err) {
		p.Update(v.name, func(l *ledger) { l.noteTermination(id, v.size, decrement, err != nil) })
	}
	return err
}
