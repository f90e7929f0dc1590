package grpc

import (
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/wire"
)

// detailsLife is how long the answers to the optional calls are kept.
const detailsLife = time.Minute

// details is what a server's optional calls say of a group.
type details struct {
	read time.Time // zero unless the last try was answered in full

	template   *cluster.Node
	definition string
	price      cluster.Price
	options    cluster.GroupOptions
	atomic     bool

	templateErr, optionsErr error
}

// describe brings a group's details up to date. Where a call fails, the earlier answer stays.
func (p *Provider) describe(ctx context.Context, id string, d details) details {
	now := p.now()
	if now.Sub(d.read) < detailsLife {
		return d
	}
	d.read = now
	node, err := p.template(ctx, id)
	switch {
	case err == nil && node == nil:
		d.template, d.templateErr = nil, nil
	case err == nil:
		d.template, d.templateErr = anonymous(node), nil
		d.definition = definitionOf(d.template)
		if gpu := node.Labels[ptr.Deref(p.gpuLabel, "")]; gpu != "" {
			d.template.GPUType = gpu
		}
		if hourly := p.hourlyPrice(ctx, node); hourly > 0 && !math.IsInf(hourly, 0) {
			d.price.Hourly = hourly
		}
	case !unclear(err) || d.template == nil:
		d.templateErr = err
	}
	defaults := defaultsOf(p.config.Defaults)
	reply, optionsErr := p.server.NodeGroupGetOptions(ctx, &wire.OptionsRequest{Id: id, Defaults: defaults})
	if d.optionsErr = optional(optionsErr); d.optionsErr == nil {
		d.options, d.atomic = overrides(reply.GetOptions(), defaults), reply.GetOptions().GetZeroOrMax()
	}
	if err != nil || d.optionsErr != nil {
		d.read = time.Time{}
	}
	return d
}

// template returns nil if the server has none.
func (p *Provider) template(ctx context.Context, id string) (*corev1.Node, error) {
	reply, err := p.server.NodeGroupTemplateNodeInfo(ctx, &wire.GroupRequest{Id: id})
	data := reply.GetNode()
	if len(data) == 0 {
		data = reply.GetOldNode()
	}
	if len(data) == 0 {
		return nil, optional(err)
	}
	node := new(corev1.Node)
	if err := node.Unmarshal(data); err != nil {
		return nil, fmt.Errorf("its template is not a v1.Node: %w", err)
	}
	if len(node.Status.Capacity)+len(node.Status.Allocatable) == 0 {
		return nil, nil
	}
	return node, nil
}

// anonymous leaves out the template's name, which servers draw at random for each call.
func anonymous(node *corev1.Node) *cluster.Node {
	n := cluster.NewNode(node)
	maps.DeleteFunc(n.Labels, func(key, value string) bool { return key == corev1.LabelHostname || n.Name != "" && value == n.Name })
	n.Name, n.UID, n.ProviderID, n.Created, n.ReadySince = "template", "", "", time.Time{}, time.Time{}
	return n
}

func definitionOf(n *cluster.Node) string {
	taints := map[string]bool{}
	for _, t := range n.Taints {
		taints[t.ToString()] = true
	}
	h := fnv.New64a()
	fmt.Fprint(h, n.Labels, taints, n.Capacity)
	return fmt.Sprintf("%x", h.Sum64())
}

// hourlyPrice is zero if the server gives none, whatever the cause: an estimate then stands in.
func (p *Provider) hourlyPrice(ctx context.Context, node *corev1.Node) float64 {
	now := p.now()
	start, end := timestamppb.New(now), timestamppb.New(now.Add(time.Hour))
	reply, _ := p.server.PricingNodePrice(ctx, &wire.PriceRequest{Node: wireNode(node), OldStart: start, OldEnd: end, Start: start, End: end})
	return reply.GetPrice()
}

func wireNode(n *corev1.Node) *wire.Node {
	return &wire.Node{ProviderId: n.Spec.ProviderID, Name: n.Name, Labels: n.Labels, Annotations: n.Annotations}
}

func defaultsOf(o *plan.Options) *wire.Options {
	old := func(d time.Duration) *wire.OldDuration { return &wire.OldDuration{Nanoseconds: int64(d)} }
	s, provision := &o.Shrink, o.Health.ProvisionTime
	return &wire.Options{
		Threshold: s.Threshold, GpuThreshold: s.GPUThreshold, IgnoreDaemonSets: ptr.Deref(s.IgnoreDaemonSets, false),
		UnneededTime: durationpb.New(s.UnneededTime), OldUnneededTime: old(s.UnneededTime),
		UnreadyTime: durationpb.New(s.UnreadyTime), OldUnreadyTime: old(s.UnreadyTime),
		ProvisionTime: durationpb.New(provision), OldProvisionTime: old(provision),
	}
}

// overrides is what a server has changed in the defaults.
func overrides(got, defaults *wire.Options) cluster.GroupOptions {
	if got == nil {
		return cluster.GroupOptions{}
	}
	o := cluster.GroupOptions{
		Threshold:        changed(got.GetThreshold(), defaults.GetThreshold()),
		GPUThreshold:     changed(got.GetGpuThreshold(), defaults.GetGpuThreshold()),
		IgnoreDaemonSets: changed(got.GetIgnoreDaemonSets(), defaults.GetIgnoreDaemonSets()),
		UnneededTime:     changedTime(got.GetUnneededTime(), got.GetOldUnneededTime(), defaults.GetUnneededTime()),
		UnreadyTime:      changedTime(got.GetUnreadyTime(), got.GetOldUnreadyTime(), defaults.GetUnreadyTime()),
		ProvisionTime:    changedTime(got.GetProvisionTime(), got.GetOldProvisionTime(), defaults.GetProvisionTime()),
	}
	if ptr.Deref(o.ProvisionTime, 0) == 0 {
		o.ProvisionTime = nil // no machine could ever be in time
	}
	return o
}

func changed[T comparable](got, initial T) *T {
	if got == initial {
		return nil
	}
	return &got
}

// changedTime takes whichever generation of a field has changed, the new one first. A server that edits the defaults
// and returns them also returns, untouched, the generation that it does not know.
func changedTime(got *durationpb.Duration, old *wire.OldDuration, initial *durationpb.Duration) *time.Duration {
	if d := changed(got.AsDuration(), initial.AsDuration()); got != nil && d != nil && *d >= 0 {
		return d
	}
	if old == nil || old.GetNanoseconds() < 0 {
		return nil
	}
	return changed(time.Duration(old.GetNanoseconds()), initial.AsDuration())
}
