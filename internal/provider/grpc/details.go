package grpc

import (
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/wire"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// detailsLife is how long the answers to the optional calls are kept.
const detailsLife = time.Minute

// details is what a server's optional calls say of a group.
type details struct {
	read time.Time // zero while a first answer is awaited

	template   *cluster.Node
	definition string
	price      cluster.Price
	options    cluster.GroupOptions
	atomic     bool
	// settings come from the template's annotations.
	settings    cluster.GroupSettings
	badSettings []cluster.Finding

	// optionsKnown is set once the server has given any definite answer about the options.
	optionsKnown bool

	templateErr, priceErr, optionsErr error
}

// describe brings a group's details up to date. Where a call fails, the earlier answer stays.
func (p *Provider) describe(ctx context.Context, id string, d details) details {
	now := time.Now()
	if now.Sub(d.read) < detailsLife {
		return d
	}
	d.read = now
	p.readTemplate(ctx, id, &d)
	p.readOptions(ctx, id, &d)
	if !d.optionsKnown || d.template == nil && transient(d.templateErr) {
		d.read = time.Time{}
	}
	return d
}

func (p *Provider) readTemplate(ctx context.Context, id string, d *details) {
	node, err := p.template(ctx, id)
	d.templateErr = err
	if err != nil {
		return
	}
	if node == nil {
		d.template = nil
		return
	}
	d.settings, d.badSettings = kit.ReadSettings(id, node.Annotations)
	d.template = anonymous(node)
	d.definition = definitionOf(d.template)
	if gpu := node.Labels[ptr.Deref(p.gpuLabel, "")]; gpu != "" {
		d.template.GPUType = gpu
	}
	switch hourly := p.hourlyPrice(ctx, node); {
	case !kit.IsPrice(hourly):
		d.price = cluster.Price{}
		d.priceErr = fmt.Errorf("the server gives a price of %v", hourly)
	case hourly > 0:
		d.price, d.priceErr = cluster.Price{Hourly: hourly}, nil
	}
}

func (p *Provider) readOptions(ctx context.Context, id string, d *details) {
	defaults := defaultsOf(p.config.Defaults)
	reply, err := p.server.NodeGroupGetOptions(ctx, &wire.OptionsRequest{Id: id, Defaults: defaults})
	d.optionsErr = optional(err)
	d.optionsKnown = d.optionsKnown || !transient(d.optionsErr)
	if d.optionsErr == nil {
		d.options = overrides(reply.GetOptions(), defaults)
		d.atomic = reply.GetOptions().GetZeroOrMax()
		d.optionsErr = dropNonsense(&d.options)
	}
}

// optionsInDoubt holds scale-down back until the server is first heard on the options, since they may protect the
// group's nodes. An error that the server means is an answer too, and leaves the flags in force.
func (d details) optionsInDoubt() *cluster.Finding {
	if d.optionsKnown {
		return nil
	}
	return serverError(d.optionsErr)
}

func (d details) warnings(group string) (all []cluster.Finding) {
	warn := func(err error, effect string) {
		if f := serverError(err); f != nil {
			f.Message = fmt.Sprintf("%s %s: %s", group, effect, f.Message)
			all = append(all, *f)
		}
	}
	warn(d.templateErr, "goes by its real nodes or its last template")
	warn(d.priceErr, "has an estimated price")
	if d.optionsKnown {
		warn(d.optionsErr, "goes by the flags or its last options")
	}
	return append(all, d.badSettings...)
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
	maps.DeleteFunc(n.Labels, func(key, value string) bool {
		return key == corev1.LabelHostname || n.Name != "" && value == n.Name
	})
	n.Name = "template"
	n.UID = ""
	n.ProviderID = ""
	n.Created = time.Time{}
	n.ReadySince = time.Time{}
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
	now := time.Now()
	start := timestamppb.New(now)
	end := timestamppb.New(now.Add(time.Hour))
	reply, _ := p.server.PricingNodePrice(ctx,
		&wire.PriceRequest{Node: wireNode(node), OldStart: start, OldEnd: end, Start: start, End: end})
	return reply.GetPrice()
}

func wireNode(n *corev1.Node) *wire.Node {
	return &wire.Node{ProviderId: n.Spec.ProviderID, Name: n.Name, Labels: n.Labels, Annotations: n.Annotations}
}

func defaultsOf(o *plan.Options) *wire.Options {
	old := func(d time.Duration) *wire.OldDuration { return &wire.OldDuration{Nanoseconds: int64(d)} }
	s, provision := &o.ScaleDown, o.Health.ProvisionTime
	// cluster-autoscaler's wrapper returns the default GPU threshold as the ordinary one. A change in its last bit tells
	// that from a server which means the same figure.
	gpuThreshold := s.GPUThreshold
	if gpuThreshold != s.Threshold {
		gpuThreshold = math.Nextafter(gpuThreshold, s.Threshold)
	}
	return &wire.Options{
		Threshold: s.Threshold, GpuThreshold: gpuThreshold, IgnoreDaemonSets: ptr.Deref(s.IgnoreDaemonSets, false),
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
	if got.GetThreshold() == defaults.GetGpuThreshold() {
		o.Threshold = nil
	}
	// The wrapper has also returned the default unneeded time as the unready one. Of the two readings, the longer holds.
	unneeded := defaults.GetUnneededTime().AsDuration()
	if o.UnreadyTime != nil && *o.UnreadyTime == unneeded && unneeded < defaults.GetUnreadyTime().AsDuration() {
		o.UnreadyTime = nil
	}
	if ptr.Deref(o.ProvisionTime, 0) == 0 {
		o.ProvisionTime = nil // no machine could ever be in time
	}
	return o
}

// dropNonsense puts the flags back in force for the options that can mean nothing, and names those.
func dropNonsense(o *cluster.GroupOptions) error {
	var dropped []string
	fraction := func(name string, f *float64) *float64 {
		if f == nil || *f >= 0 && *f <= 1 {
			return f
		}
		dropped = append(dropped, fmt.Sprint(name, " of ", *f))
		return nil
	}
	duration := func(name string, d *time.Duration) *time.Duration {
		if d == nil || *d >= 0 {
			return d
		}
		dropped = append(dropped, fmt.Sprint(name, " of ", *d))
		return nil
	}
	o.Threshold = fraction("a utilization threshold", o.Threshold)
	o.GPUThreshold = fraction("a GPU utilization threshold", o.GPUThreshold)
	o.UnneededTime = duration("an unneeded time", o.UnneededTime)
	o.UnreadyTime = duration("an unready time", o.UnreadyTime)
	o.ProvisionTime = duration("a provision time", o.ProvisionTime)
	if len(dropped) == 0 {
		return nil
	}
	return fmt.Errorf("the server gives %s", strings.Join(dropped, " and "))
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
	if d := changed(got.AsDuration(), initial.AsDuration()); got != nil && d != nil {
		return d
	}
	if old == nil {
		return nil
	}
	return changed(time.Duration(old.GetNanoseconds()), initial.AsDuration())
}
