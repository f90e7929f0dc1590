package aws

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/aws/instancetype"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// definition is all that is known of a group's next instance. Any part may be empty.
type definition struct {
	spec      launchSpec
	image     image
	nodegroup nodegroup
	// types are those that it may be, the likeliest first.
	types []instancetype.Type
}

// number returns zero for what is not a whole number of a sensible size.
func number(digits string) int64 {
	n, err := strconv.ParseUint(digits, 10, 31)
	if err != nil {
		return 0
	}
	return int64(n)
}

// define gives the group its template, price and options, and judges its instances by them.
func (r *reading) define(ctx context.Context) {
	var d definition
	var specErr, nodegroupErr error
	d.spec, specErr = r.launchSpec(ctx, r.source)
	if specErr != nil && strings.Contains(kit.FailureOf(specErr).Code, "NotFound") {
		r.Group.NoGrow = kit.Fault(ReasonBadLaunchTemplate, "give the group a launch template that exists", "%v", specErr)
		r.Warnings = slices.DeleteFunc(r.Warnings, func(w cluster.Finding) bool { return strings.HasSuffix(w.Message, specErr.Error()) })
	}
	d.image = r.image(ctx, d.spec.Image)
	if r.managed() {
		d.nodegroup, nodegroupErr = r.nodegroup(ctx)
	}
	d.types = r.possibleTypes(ctx, &d)
	settings := r.nodeSettings(&d)
	// With neither source of a managed group's taints, a template would have nodes added that no pending pod can use.
	// Only a policy that allows neither leaves the tags as the last word.
	unsure := specErr != nil && nodegroupErr != nil && kit.KindOf(nodegroupErr) != cluster.Denied
	if !unsure {
		r.Group.Template = r.template(&d, settings)
	}
	r.Group.VolumeLimits = kit.VolumeLimits("ebs.csi.aws.com", d.types, func(t instancetype.Type) int64 { return t.Volumes })
	r.Group.Price = r.price(ctx, &d, settings.Labels)
	r.Group.Spot = r.spotShareOf(&d) > 0
	r.ReadOptions(r.allTags(&d), nil)
	var overrides []string
	for _, o := range r.overrides {
		overrides = append(overrides, sdk.ToString(o.InstanceType), requirementsForm(o.InstanceRequirements).Encode())
	}
	r.Group.Definition = kit.Digest(r.source, d.spec.Version, overrides, r.zones, settings.Labels, settings.Taints, settings.Amounts)
	r.noteUpdates(ctx, &d, nodegroupErr != nil)
}

// allTags adds a managed node group's own tags, which do not reach its Auto Scaling group.
func (r *reading) allTags(d *definition) map[string]string {
	tags := maps.Clone(r.tags)
	maps.Copy(tags, d.nodegroup.Tags)
	return tags
}

// possibleTypes lists the types of the group's overrides, or else that of its launch template or of its instances.
func (r *reading) possibleTypes(ctx context.Context, d *definition) (all []instancetype.Type) {
	add := func(name string) {
		if t, ok := r.instanceType(ctx, name); ok {
			all = append(all, t)
		}
	}
	for _, o := range r.overrides {
		if o.InstanceRequirements != nil {
			all = append(all, r.matchingTypes(ctx, requirementsForm(o.InstanceRequirements), d.image.Architecture)...)
		} else if o.InstanceType != nil {
			add(*o.InstanceType)
		}
	}
	switch {
	case len(all) > 0:
	case d.spec.Requirements != nil:
		return r.matchingTypes(ctx, d.spec.Requirements.flatten("InstanceRequirements", url.Values{}), d.image.Architecture)
	case d.spec.Type != "" && len(r.overrides) == 0:
		add(d.spec.Type)
	case len(r.live) > 0 && r.live[0].instanceType != "":
		add(r.live[0].instanceType)
	}
	return all
}

// noteUpdates marks the instances that were made from an older definition, and keeps the group from shrinking while
// AWS replaces them.
func (r *reading) noteUpdates(ctx context.Context, d *definition, nodegroupUnread bool) {
	var outdated []*cluster.Instance
	for i, m := range r.live {
		in := &r.Group.Instances[i]
		in.Outdated = r.outdated(m, d)
		if d.nodegroup.NodeRepairConfig.Enabled {
			in.RepairedBy = "EKS's node auto repair"
		}
		if in.Outdated != "" {
			outdated = append(outdated, in)
		}
	}
	var updater string
	switch {
	case r.managed():
		updater = "EKS's managed node group"
		if d.nodegroup.Status == "UPDATING" || nodegroupUnread && len(outdated) > 0 {
			r.Group.NoShrink = cmp.Or(r.Group.NoShrink, kit.Finding(kit.ReasonPoolUpgrading, "wait for the update to end",
				"EKS is updating node group %s", r.tags["eks:nodegroup-name"]))
		}
	case len(outdated) > 0 && r.refreshing(ctx):
		updater = "an instance refresh"
		r.Group.NoShrink = cmp.Or(r.Group.NoShrink, kit.Finding(ReasonBeingReplaced, "wait for the refresh to end",
			"an instance refresh is replacing its instances"))
	}
	for _, in := range outdated {
		in.UpdatedBy = updater
	}
}

// outdated says how an instance differs from those that the group would launch now. It is empty in any doubt.
func (r *reading) outdated(m member, d *definition) string {
	was, is := m.source, r.source
	ownTemplate := func(o types.LaunchTemplateOverrides) bool { return o.LaunchTemplateSpecification != nil }
	version := cmp.Or(number(is.version), number(d.spec.Version))
	switch {
	case slices.ContainsFunc(r.overrides, ownTemplate):
	case was.configuration != "" && was.configuration != is.configuration:
		return "its group no longer uses launch configuration " + was.configuration
	case was.id != "" && is.id != "" && was.id != is.id:
		return fmt.Sprintf("its launch template is %s, not %s", was.id, is.id)
	case number(was.version) > 0 && version > 0 && number(was.version) != version:
		return fmt.Sprintf("its launch template version is %s, not %d", was.version, version)
	}
	return ""
}
