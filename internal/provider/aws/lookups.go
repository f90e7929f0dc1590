package aws

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/aws/instancetype"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// This file has the reads that describe a group's next instance. Bellows works without any of them.

// launchSpec is a version of a launch template, or a launch configuration.
type launchSpec struct {
	Version      string        `xml:"versionNumber"`
	Type         string        `xml:"launchTemplateData>instanceType"`
	Requirements *element      `xml:"launchTemplateData>instanceRequirements"`
	Image        string        `xml:"launchTemplateData>imageId"`
	Market       string        `xml:"launchTemplateData>instanceMarketOptions>marketType"`
	Cores        int64         `xml:"launchTemplateData>cpuOptions>coreCount"`
	Threads      int64         `xml:"launchTemplateData>cpuOptions>threadsPerCore"`
	Devices      []blockDevice `xml:"launchTemplateData>blockDeviceMappingSet>item"`
	UserData     string        `xml:"launchTemplateData>userData"` // it may hold secrets
}

type blockDevice struct {
	Name string `xml:"deviceName"`
	GiB  int64  `xml:"ebs>volumeSize"`
}

// membership changes whenever the group gains or loses an instance, or its limits move.
func (r *reading) membership() string {
	var ids []string
	for _, m := range r.live {
		ids = append(ids, m.id)
	}
	return kit.Digest(ids, r.asg.max, r.source)
}

func (r *reading) launchSpec(ctx context.Context, s source) (launchSpec, error) {
	l := kit.Lookup{
		Permission: "ec2:DescribeLaunchTemplateVersions", Key: fmt.Sprint(s),
		Without: "a group that has had no node is sized only by its overrides and tags",
	}
	if s.configuration != "" {
		l.Permission = "autoscaling:DescribeLaunchConfigurations"
		return kit.Read(ctx, r.Reader, l, func(ctx context.Context) (launchSpec, time.Duration, error) {
			spec, err := r.p.api.launchConfiguration(ctx, s.configuration)
			return spec, kit.FixedLife, err
		})
	}
	life := kit.FixedLife
	// $Latest and $Default move without the group changing. A new instance must not be judged by an older reading.
	if strings.HasPrefix(s.version, "$") {
		l.Key, l.Stamp, life = l.Key+r.name, r.membership(), kit.DefinitionLife
	}
	return kit.Read(ctx, r.Reader, l, func(ctx context.Context) (launchSpec, time.Duration, error) {
		form := url.Values{"LaunchTemplateVersion.1": {s.version}}
		form.Set(text.Either(s.id != "", "LaunchTemplateId", "LaunchTemplateName"), cmp.Or(s.id, s.name))
		var reply struct {
			Spec launchSpec `xml:"launchTemplateVersionSet>item"`
		}
		err := r.p.api.ec2(ctx, "DescribeLaunchTemplateVersions", form, &reply)
		return reply.Spec, life, err
	})
}

func (a *api) launchConfiguration(ctx context.Context, name string) (spec launchSpec, _ error) {
	reply, err := a.scaling.DescribeLaunchConfigurations(ctx,
		&autoscaling.DescribeLaunchConfigurationsInput{LaunchConfigurationNames: []string{name}})
	if err != nil {
		return spec, err
	} else if len(reply.LaunchConfigurations) == 0 {
		return spec, &cluster.Failure{
			Kind: cluster.Configuration, Code: "NotFound", Message: "there is no launch configuration " + name,
		}
	}
	c := reply.LaunchConfigurations[0]
	spec = launchSpec{Type: sdk.ToString(c.InstanceType), Image: sdk.ToString(c.ImageId), UserData: sdk.ToString(c.UserData)}
	if sdk.ToString(c.SpotPrice) != "" {
		spec.Market = "spot"
	}
	for _, d := range c.BlockDeviceMappings {
		if d.Ebs != nil {
			spec.Devices = append(spec.Devices, blockDevice{sdk.ToString(d.DeviceName), int64(sdk.ToInt32(d.Ebs.VolumeSize))})
		}
	}
	return spec, nil
}

type image struct {
	Architecture string        `xml:"imagesSet>item>architecture"`
	Platform     string        `xml:"imagesSet>item>platform"`
	RootDevice   string        `xml:"imagesSet>item>rootDeviceName"`
	Devices      []blockDevice `xml:"imagesSet>item>blockDeviceMapping>item"`
}

// image is empty for one that cannot be read, or that is named by a parameter of Systems Manager.
func (r *reading) image(ctx context.Context, id string) image {
	if !strings.HasPrefix(id, "ami-") {
		return image{}
	}
	l := kit.Lookup{Permission: "ec2:DescribeImages", Key: id, Without: "an image's architecture, system and disk are unknown"}
	found, _ := kit.Read(ctx, r.Reader, l, func(ctx context.Context) (reply image, _ time.Duration, _ error) {
		err := r.p.api.ec2(ctx, "DescribeImages", url.Values{"ImageId.1": {id}}, &reply)
		return reply, kit.FixedLife, err
	})
	return found
}

// nodegroup is an EKS managed node group.
type nodegroup struct {
	Status, CapacityType, AmiType string
	DiskSize                      int64
	Labels, Tags                  map[string]string
	Taints                        []struct{ Key, Value, Effect string }
	NodeRepairConfig              struct{ Enabled bool }
}

func (r *reading) nodegroup(ctx context.Context) (nodegroup, error) {
	path := "/clusters/" + url.PathEscape(r.tags["eks:cluster-name"]) + "/node-groups/" + url.PathEscape(r.tags["eks:nodegroup-name"])
	// An update starts by changing the group's launch template and raising its maximum.
	l := kit.Lookup{
		Permission: "eks:DescribeNodegroup", Key: path, Stamp: r.membership(),
		Without: "a managed node group's labels and taints come only from its tags and user data",
	}
	return kit.Read(ctx, r.Reader, l, func(ctx context.Context) (nodegroup, time.Duration, error) {
		var reply struct{ Nodegroup nodegroup }
		err := r.p.api.sendJSON(ctx, request{service: "eks", method: http.MethodGet, path: path}, &reply)
		if reply.Nodegroup.Status == "UPDATING" {
			return reply.Nodegroup, r.p.Idle / 2, err
		}
		return reply.Nodegroup, kit.DefinitionLife, err
	})
}

// refreshing reports whether an instance refresh is known to be under way.
func (r *reading) refreshing(ctx context.Context) bool {
	l := kit.Lookup{
		Permission: "autoscaling:DescribeInstanceRefreshes", Key: r.name, Stamp: r.membership(),
		Without: "an instance refresh shows only while it has more instances than the desired capacity",
	}
	running, _ := kit.Read(ctx, r.Reader, l, func(ctx context.Context) (bool, time.Duration, error) {
		reply, err := r.p.api.scaling.DescribeInstanceRefreshes(ctx,
			&autoscaling.DescribeInstanceRefreshesInput{AutoScalingGroupName: &r.name})
		if err == nil && slices.ContainsFunc(reply.InstanceRefreshes, func(i types.InstanceRefresh) bool {
			return text.HasAny(string(i.Status), "Pending", "InProgress", "Baking", "Cancelling")
		}) {
			return true, r.p.Idle / 2, nil
		}
		return false, kit.DefinitionLife, err
	})
	return running
}

// instanceType asks EC2 only about a type that the table lacks, and about one at a time: an unknown name fails a call.
func (r *reading) instanceType(ctx context.Context, name string) (instancetype.Type, bool) {
	if t, ok := instancetype.Lookup(name); ok {
		return t, true
	} else if r.p.config.StaticTypes {
		r.Warn(kit.Finding(kit.ReasonSettingIgnored, "drop --"+staticListFlag, "the built-in table lacks instance type %s", name))
		return t, false
	}
	l := kit.Lookup{Permission: "ec2:DescribeInstanceTypes", Key: name, Without: "the size of instance type " + name + " is unknown"}
	t, _ := kit.Read(ctx, r.Reader, l, func(ctx context.Context) (instancetype.Type, time.Duration, error) {
		var reply struct {
			Item instancetype.Description `xml:"instanceTypeSet>item"`
		}
		err := r.p.api.ec2(ctx, "DescribeInstanceTypes", url.Values{"InstanceType.1": {name}}, &reply)
		return reply.Item.Type(), kit.FixedLife, err
	})
	return t, t.CPUs > 0
}

// matchingTypes returns the types in the table that meet an attribute-based group's requirements, the cheapest first.
// Without EC2's answer, it makes one up from their minimums, unless those are zero.
func (r *reading) matchingTypes(ctx context.Context, requirements url.Values, architecture string) (found []instancetype.Type) {
	if architecture == "" {
		onlyGraviton := requirements.Get("InstanceRequirements.CpuManufacturer.1") == "amazon-web-services"
		architecture = text.Either(onlyGraviton && !requirements.Has("InstanceRequirements.CpuManufacturer.2"), "arm64", "x86_64")
	}
	requirements.Set("ArchitectureType.1", architecture)
	requirements.Set("VirtualizationType.1", "hvm")
	l := kit.Lookup{
		Permission: "ec2:GetInstanceTypesFromInstanceRequirements", Key: requirements.Encode(),
		Without: "an attribute-based group is sized by the minimums of its requirements",
	}
	names, _ := kit.Read(ctx, r.Reader, l, func(ctx context.Context) (names []string, _ time.Duration, _ error) {
		for {
			var page struct {
				Names []string `xml:"instanceTypeSet>item>instanceType"`
				Next  string   `xml:"nextToken"`
			}
			err := r.p.api.ec2(ctx, "GetInstanceTypesFromInstanceRequirements", requirements, &page)
			names = append(names, page.Names...)
			if err != nil || page.Next == "" {
				return names, kit.FixedLife, err
			}
			requirements.Set("NextToken", page.Next)
		}
	})
	for _, name := range names {
		if t, ok := instancetype.Lookup(name); ok && t.Hourly > 0 {
			found = append(found, t)
		}
	}
	slices.SortFunc(found, func(a, b instancetype.Type) int {
		return cmp.Or(cmp.Compare(a.Hourly, b.Hourly), cmp.Compare(a.Name, b.Name))
	})
	least := instancetype.Type{
		Arch: text.Either(architecture == "arm64", "arm64", "amd64"),
		CPUs: number(requirements.Get("InstanceRequirements.VCpuCount.Min")), MemoryMiB: number(requirements.Get("InstanceRequirements.MemoryMiB.Min")),
	}
	if len(found) == 0 && least.CPUs > 0 && least.MemoryMiB > 0 {
		return []instancetype.Type{least}
	}
	return found
}

// EC2 takes instance requirements as a flat form, in which a list has a singular name and its items count from 1. The
// rest of this file makes that form from a group's requirements, and from a launch template's.

func requirementsForm(requirements *types.InstanceRequirements) url.Values {
	form := url.Values{}
	var flatten func(path string, value any)
	flatten = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for name, field := range value {
				flatten(path+"."+name, field)
			}
		case []any:
			for i, item := range value {
				flatten(fmt.Sprint(strings.TrimSuffix(path, "s"), ".", i+1), item)
			}
		case nil:
		default:
			if value != "" {
				form.Set(path, fmt.Sprint(value))
			}
		}
	}
	var tree any
	encoded, err := json.Marshal(requirements)
	decoder := json.NewDecoder(strings.NewReader(string(encoded)))
	decoder.UseNumber()
	if err == nil && decoder.Decode(&tree) == nil {
		flatten("InstanceRequirements", tree)
	}
	return form
}

// element is any part of an XML reply.
type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

func (e *element) flatten(path string, form url.Values) url.Values {
	if value := strings.TrimSpace(e.Text); value != "" {
		form.Set(path, value)
	}
	for i, child := range e.Children {
		name := child.XMLName.Local
		name = text.Either(name == "item", fmt.Sprint(i+1), strings.ToUpper(name[:1])+strings.TrimSuffix(name[1:], "Set"))
		child.flatten(path+"."+name, form)
	}
	return form
}
