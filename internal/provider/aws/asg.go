package aws

import (
	"cmp"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// asg is an Auto Scaling group as one read showed it. Nothing changes it afterwards.
type asg struct {
	name              string
	min, max, desired int
	zones             []string // sorted
	zoneIDs           map[string]string
	tags              map[string]string
	suspended         map[string]bool
	members           []member // by ID
	fault             *cluster.Finding

	source    source
	overrides []types.LaunchTemplateOverrides
	// spotShare is how much of its growth a mixed instances policy makes of Spot instances, from 0 to 1.
	spotShare float64
}

// source is a version of a launch template, or else a launch configuration.
type source struct{ id, name, version, configuration string }

func sourceOf(template *types.LaunchTemplateSpecification, configuration *string) source {
	if template == nil {
		return source{configuration: sdk.ToString(configuration)}
	}
	return source{
		id: sdk.ToString(template.LaunchTemplateId), name: sdk.ToString(template.LaunchTemplateName),
		version: cmp.Or(sdk.ToString(template.Version), "$Default"),
	}
}

// member is an instance that a group lists.
type member struct {
	id, zone, instanceType string
	source                 source
	state                  string // its LifecycleState
	unhealthy, protected   bool
}

func (m member) going() bool { return strings.HasPrefix(m.state, "Terminat") }

// aside reports whether the instance is outside the group's desired capacity, and may still run.
func (m member) aside() bool { return text.HasAny(m.state, "Standby", "Detach", "Warmed") }

func (m member) providerID() string { return "aws:///" + m.zone + "/" + m.id }

func newASG(raw *types.AutoScalingGroup) *asg {
	g := &asg{
		name: sdk.ToString(raw.AutoScalingGroupName), desired: int(sdk.ToInt32(raw.DesiredCapacity)),
		min: int(sdk.ToInt32(raw.MinSize)), max: int(sdk.ToInt32(raw.MaxSize)),
		zones:  slices.Sorted(slices.Values(raw.AvailabilityZones)),
		source: sourceOf(raw.LaunchTemplate, raw.LaunchConfigurationName),
		tags:   map[string]string{}, suspended: map[string]bool{}, zoneIDs: map[string]string{},
	}
	if len(g.zones) == 1 && len(raw.AvailabilityZoneIds) == 1 {
		g.zoneIDs[g.zones[0]] = raw.AvailabilityZoneIds[0]
	}
	for _, tag := range raw.Tags {
		g.tags[sdk.ToString(tag.Key)] = sdk.ToString(tag.Value)
	}
	for _, process := range raw.SuspendedProcesses {
		g.suspended[sdk.ToString(process.ProcessName)] = true
	}
	for _, in := range raw.Instances {
		m := member{
			id: sdk.ToString(in.InstanceId), zone: sdk.ToString(in.AvailabilityZone), state: string(in.LifecycleState),
			instanceType: sdk.ToString(in.InstanceType), source: sourceOf(in.LaunchTemplate, in.LaunchConfigurationName),
			unhealthy: strings.EqualFold(sdk.ToString(in.HealthStatus), "Unhealthy"),
			protected: sdk.ToBool(in.ProtectedFromScaleIn),
		}
		g.members = append(g.members, m)
		g.zoneIDs[m.zone] = cmp.Or(g.zoneIDs[m.zone], sdk.ToString(in.AvailabilityZoneId))
	}
	slices.SortFunc(g.members, func(a, b member) int { return cmp.Compare(a.id, b.id) })
	if mixed := raw.MixedInstancesPolicy; mixed != nil && mixed.LaunchTemplate != nil {
		g.source, g.overrides = sourceOf(mixed.LaunchTemplate.LaunchTemplateSpecification, nil), mixed.LaunchTemplate.Overrides
		d := mixed.InstancesDistribution
		if d != nil && d.OnDemandPercentageAboveBaseCapacity != nil && g.desired >= int(sdk.ToInt32(d.OnDemandBaseCapacity)) {
			g.spotShare = 1 - float64(*d.OnDemandPercentageAboveBaseCapacity)/100
		}
	}
	g.fault = faultOf(raw, g.overrides)
	return g
}

// faultOf says why a group must be left alone altogether, or is nil.
func faultOf(raw *types.AutoScalingGroup, overrides []types.LaunchTemplateOverrides) *cluster.Finding {
	weighs := func(weight *string) bool { return cmp.Or(sdk.ToString(weight), "1") != "1" }
	switch {
	case sdk.ToString(raw.Status) != "":
		return kit.Finding(kit.ReasonGroupDeleting, "", "its status is %q", *raw.Status)
	case raw.Operator != nil && sdk.ToString(raw.Operator.Principal) != "":
		return kit.Finding(kit.ReasonManagedElsewhere, "leave it out of the flags", "only %s may change it", *raw.Operator.Principal)
	case cmp.Or(sdk.ToString(raw.DesiredCapacityType), "units") != "units",
		slices.ContainsFunc(overrides, func(o types.LaunchTemplateOverrides) bool { return weighs(o.WeightedCapacity) }),
		slices.ContainsFunc(raw.Instances, func(in types.Instance) bool { return weighs(in.WeightedCapacity) }):
		return kit.Fault(ReasonWeightedCapacity, "measure its capacity in units, and give every instance type the weight 1",
			"its desired capacity is not a number of instances")
	}
	return nil
}

// owner is the cluster that the group's tags say that its instances join, or empty if they name none or several.
func (g *asg) owner() string {
	names := []string{g.tags["eks:cluster-name"], g.tags["KubernetesCluster"]}
	for key := range g.tags {
		if name, ok := strings.CutPrefix(key, "kubernetes.io/cluster/"); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
	if len(names) != 1 {
		return ""
	}
	return names[0]
}

// managed reports whether it is the group of an EKS managed node group.
func (g *asg) managed() bool {
	return g.tags["eks:cluster-name"] != "" && g.tags["eks:nodegroup-name"] != ""
}

func (g *asg) kOps() bool { return g.tags[kOpsGroupLabel] != "" }

// rebalances reports whether AWS would answer uneven zones by replacing instances of its own choice.
func (g *asg) rebalances() bool { return len(g.zones) > 1 && !g.suspended["AZRebalance"] }
