package aws

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/aws/instancetype"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

func userData(script string) string {
	return "<userData>" + base64.StdEncoding.EncodeToString([]byte(script)) + "</userData>"
}

func mixed(distribution string, overrides ...string) string {
	return "<MixedInstancesPolicy><LaunchTemplate><LaunchTemplateSpecification><LaunchTemplateId>lt-a</LaunchTemplateId>" +
		"</LaunchTemplateSpecification><Overrides><member>" + strings.Join(overrides, "</member><member>") +
		"</member></Overrides></LaunchTemplate><InstancesDistribution>" + distribution + "</InstancesDistribution></MixedInstancesPolicy>"
}

func ofType(name string) string { return "<InstanceType>" + name + "</InstanceType>" }

func priceList(dollars string) string {
	return fmt.Sprintf(`{"PriceList": [%q]}`,
		`{"terms": {"OnDemand": {"A": {"priceDimensions": {"B": {"pricePerUnit": {"USD": "`+dollars+`"}}}}}}}`)
}

func taintsOf(n *cluster.Node) string {
	var all []string
	for _, t := range n.Taints {
		all = append(all, t.ToString())
	}
	return strings.Join(all, " ")
}

// The figures are nodeadm's.
func TestPodLimitsAndReservations(t *testing.T) {
	for name, figures := range map[string][3]int64{"t3.medium": {17, 70, 442}, "m5.large": {29, 70, 574}, "m5.4xlarge": {234, 110, 2829}} {
		it, _ := instancetype.Lookup(name)
		cpu, memory := it.Reserved()
		want(t, name, [3]int64{it.Pods(), cpu, memory}, figures)
	}
	manyCards, _ := instancetype.Lookup("p5.48xlarge")
	want(t, "pods with many network cards", manyCards.Pods(), 100)
}

func TestTemplateSizes(t *testing.T) {
	const mebibyte = 1 << 20
	type amounts = map[corev1.ResourceName]int64
	for name, c := range map[string]struct {
		group group
		want  amounts
	}{
		"plain":             {group{}, amounts{"cpu": 1930, "pods": 29, "memory": 8192*mebibyte*925/1000 - 674*mebibyte}},
		"capped by EKS":     {group{Type: "m5.4xlarge", Nodegroup: `{"diskSize": 20}`}, amounts{"pods": 110, "ephemeral-storage": 17 << 30}},
		"a custom image":    {group{Type: "m5.4xlarge", Nodegroup: `{"amiType": "CUSTOM"}`}, amounts{"pods": 234}},
		"kOps":              {group{Tags: map[string]string{"kops.k8s.io/instancegroup": "a"}}, amounts{"cpu": 2000, "pods": 110}},
		"NVIDIA":            {group{Type: "g5.xlarge"}, amounts{"nvidia.com/gpu": 1}},
		"a part of a GPU":   {group{Type: "g6f.large"}, amounts{"nvidia.com/gpu": 1}},
		"AMD":               {group{Type: "g4ad.xlarge"}, amounts{"nvidia.com/gpu": 0, "amd.com/gpu": 1}},
		"Neuron":            {group{Type: "inf2.xlarge"}, amounts{"aws.amazon.com/neuron": 1}},
		"prefix delegation": {group{LaunchXML: userData("kubelet:\n  config:\n    maxPods: 58")}, amounts{"pods": 58}},
		"fewer cores": {
			group{LaunchXML: "<cpuOptions><coreCount>1</coreCount><threadsPerCore>1</threadsPerCore></cpuOptions>"}, amounts{"cpu": 940},
		},
		"the least of each": {
			group{XML: mixed("", ofType("g5.xlarge"), ofType("c5.xlarge"), ofType("r5.large"))},
			amounts{"cpu": 1930, "memory": 8192*mebibyte*925/1000 - 993*mebibyte, "pods": 29, "nvidia.com/gpu": 0},
		},
		"tags": {
			group{Tags: map[string]string{kit.TemplateTag + "resources/cpu": " 1500m", kit.TemplateTag + "resources/vpc.amazonaws.com/pod-eni": "9"}},
			amounts{"cpu": 1500, "vpc.amazonaws.com/pod-eni": 9},
		},
		// 3133, 2888, 6021: Windows does not scale from zero.
		"Windows": {group{Nodegroup: `{"amiType": "WINDOWS_CORE_2022_x86_64"}`}, amounts{"vpc.amazonaws.com/PrivateIPv4Address": 9}},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				c.group.Name = "a"
				n := r.Group(r.Add(c.group)).Template
				for resource, amount := range c.want {
					want(t, string(resource), n.Allocatable.Get(resource), amount)
				}
				want(t, "Windows", n.Labels[corev1.LabelOSStable] == "windows", name == "Windows")
				want(t, "a static kube-proxy", n.Requested.CPU == 100, name == "kOps")
			})
		})
	}
}

func TestLabelsAndTaintsComeFromEverySource(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{
			Name: "a", Type: "m7g.large", Desired: 1,
			LaunchXML: userData("# --node-labels=old=1\nTOKEN=hunter2\n" +
				`bootstrap.sh --kubelet-extra-args '--node-labels=data=1,tag=0,id=$ID --register-with-taints=data:NoExecute'`),
			Tags: map[string]string{
				kit.TemplateTag + "label/tag": "1", kit.TemplateTag + "taint/tag": ":noschedule", kit.TemplateTag + "taint/bad": "true",
				kit.TemplateTag + "resources/memory": "1e999999999", kit.TemplateTag + "autoscaling-options/scaledownunneededtime": "3m",
				"bellows.io/max-node-age": "2h",
			},
			Nodegroup: `{"capacityType": "SPOT", "nodeRepairConfig": {"enabled": true},
				"labels": {"eks": "1"}, "taints": [{"key": "eks", "effect": "NO_SCHEDULE"}]}`,
		})
		g := r.Group("a")
		for key, value := range map[string]string{
			"data": "1", "tag": "1", "eks": "1", "old": "", "id": "", nodegroupLabel: "a", "eks.amazonaws.com/capacityType": "SPOT",
			corev1.LabelArchStable: "arm64", corev1.LabelTopologyZone: "us-east-1a", corev1.LabelTopologyRegion: "us-east-1",
		} {
			want(t, key, g.Template.Labels[key], value)
		}
		// 5902, 6481: a taint with no value is dropped.
		want(t, "taints", taintsOf(g.Template), "data:NoExecute tag:NoSchedule eks:NoSchedule")
		want(t, "unneeded time", *g.Options.UnneededTime, 3*time.Minute)
		want(t, "age", *g.Settings.MaxNodeAge, 2*time.Hour)
		want(t, "the tag to name for a missing resource", g.ResourceTag, kit.TemplateTag+"resources/")
		want(t, "Spot", g.Spot, true)
		want(t, "RepairedBy", g.Instances[0].RepairedBy, "EKS's node auto repair")
		want(t, "volumes", g.VolumeLimits["ebs.csi.aws.com"], 24)
		r.WantWarning("taint/bad")
		r.WantWarning("resources/memory")
		want(t, "a secret shows", strings.Contains(fmt.Sprintf("%+v %+v", r.Fleet(), g), "hunter2"), false)
	})
}

// 5902, 6481: a refusal is cached as "no taints".
func TestAFailedReadNeverMeansNoTaints(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a", XML: mixed("", ofType("m5.large")), Nodegroup: `{"taints": [{"key": "k", "effect": "NO_SCHEDULE"}]}`})
		throttle := func(code string) {
			r.Refuse("DescribeNodegroup", strings.TrimSuffix(code, "Exception"))
			r.Refuse("DescribeLaunchTemplateVersions", code)
		}
		throttle("Throttling")
		want(t, "a template", r.Group("a").Template != nil, false)
		throttle("")
		took := r.Follow(time.Hour, "a", func(g *cluster.Group) bool { return g.Template != nil })
		want(t, "it is soon read again", took < 5*time.Second, true)
		throttle("Throttling")
		r.Follow(time.Hour, "", nil)
		want(t, "taints", taintsOf(r.Group("a").Template), "k:NoSchedule")
	})
}

// 3845, 6000: the template's zone is not the one that comes next.
func TestTheTemplateIsInTheEmptiestZone(t *testing.T) {
	inRig(t, func(r *rig) {
		g := r.Group(r.Add(group{Name: "a", Desired: 4, Zones: threeZones}))
		r.Must(r.Resize("a", 4, 5))
		launched := r.Get("a").Instances[4].Zone
		want(t, "NextZone", g.NextZone, launched)
		want(t, "label", g.Template.Labels[corev1.LabelTopologyZone], launched)
	})
}

func TestAttributeBasedGroups(t *testing.T) {
	const action = "GetInstanceTypesFromInstanceRequirements"
	for name, spec := range map[string]group{
		"in the group": {XML: mixed("", "<InstanceRequirements><VCpuCount><Min>2</Min></VCpuCount><MemoryMiB><Min>1048576</Min></MemoryMiB>"+
			"<CpuManufacturers><member>intel</member></CpuManufacturers></InstanceRequirements>")},
		"in the launch template": {LaunchXML: "<instanceRequirements><vCpuCount><min>2</min></vCpuCount><memoryMiB><min>1048576</min></memoryMiB>" +
			"<cpuManufacturerSet><item>intel</item></cpuManufacturerSet></instanceRequirements>"},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				spec.Name = "a"
				r.Add(spec)
				r.Refuse(action, "AccessDenied")
				want(t, "CPU by the minimum", r.Group("a").Template.Capacity.CPU, 2000)
				want(t, "request", r.LastRequest(action), url.Values{
					"Action": {action}, "Version": {"2016-11-15"}, "ArchitectureType.1": {"x86_64"}, "VirtualizationType.1": {"hvm"},
					"InstanceRequirements.VCpuCount.Min": {"2"}, "InstanceRequirements.MemoryMiB.Min": {"1048576"},
					"InstanceRequirements.CpuManufacturer.1": {"intel"},
				}.Encode())
				r.Reply(action, "<instanceTypeSet><item><instanceType>m5.2xlarge</instanceType></item>"+
					"<item><instanceType>m5.xlarge</instanceType></item></instanceTypeSet>")
				r.restart()
				want(t, "CPU by the matching types", r.Group("a").Template.Capacity.CPU, 4000)
			})
		})
	}
}

func TestALaunchConfigurationAndANewType(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a", XML: "<LaunchConfigurationName>old</LaunchConfigurationName>"})
		r.Reply("DescribeLaunchConfigurations", "<LaunchConfigurations><member>"+ofType("z9.large")+
			"<ImageId>ami-1</ImageId></member></LaunchConfigurations>")
		r.Reply("DescribeInstanceTypes", "<instanceTypeSet><item><instanceType>z9.large</instanceType><vCpuInfo><defaultVCpus>6"+
			"</defaultVCpus></vCpuInfo><memoryInfo><sizeInMiB>4096</sizeInMiB></memoryInfo></item></instanceTypeSet>")
		r.Reply("DescribeImages", "<imagesSet><item><rootDeviceName>/dev/sda1</rootDeviceName><blockDeviceMapping><item>"+
			"<deviceName>/dev/sda1</deviceName><ebs><volumeSize>50</volumeSize></ebs></item></blockDeviceMapping></item></imagesSet>")
		size := r.Group("a").Template.Capacity
		want(t, "CPU", size.CPU, 6000)
		want(t, "disk", size.Get(corev1.ResourceEphemeralStorage), 50<<30)
		r.config.StaticTypes = true
		r.restart()
		r.WantWarning("lacks instance type z9.large")
		want(t, "calls", r.Calls()["DescribeInstanceTypes"], 1)
	})
}

func TestPrices(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a", XML: mixed("<OnDemandPercentageAboveBaseCapacity>50</OnDemandPercentageAboveBaseCapacity>", ofType("m5.large"))})
		r.Add(group{Name: "spot", LaunchXML: "<instanceMarketOptions><marketType>spot</marketType></instanceMarketOptions>"})
		r.Add(group{Name: "plain"})
		r.Add(group{Name: "given", Tags: map[string]string{kit.PriceKey: "7"}})
		listed, _ := instancetype.Lookup("m5.large")
		want(t, "from the table", r.Group("plain").Price, cluster.Price{Hourly: listed.Hourly, Estimated: true})
		want(t, "Spot from the table", r.Group("spot").Price, cluster.Price{Hourly: listed.Hourly / 2, Estimated: true})
		want(t, "given", r.Group("given").Price, cluster.Price{Hourly: 7})

		r.Reply("GetProducts", priceList("1.5"))
		r.Reply("DescribeSpotPriceHistory", "<spotPriceHistorySet>"+
			"<item><availabilityZone>us-east-1a</availabilityZone><spotPrice>0.5</spotPrice></item>"+
			"<item><availabilityZone>us-east-1b</availabilityZone><spotPrice>9</spotPrice></item></spotPriceHistorySet>")
		r.restart()
		for name, hourly := range map[string]float64{"plain": 1.5, "spot": 0.5, "a": 1} {
			want(t, name, r.Group(name).Price, cluster.Price{Hourly: hourly})
		}
	})
}

func TestOnlyAnInstanceOfAnOlderVersionIsOutdated(t *testing.T) {
	inRig(t, func(r *rig) {
		before := r.Group(r.Add(group{Name: "a", Desired: 1}))
		r.Edit("a", func(g *group) { g.Version, g.Desired = 2, 2 }) // $Latest moves, well within its cache's life
		g := r.Group("a")
		want(t, "the old one", g.Instances[0].Outdated, "its launch template version is 1, not 2")
		want(t, "the new one", g.Instances[1].Outdated, "")
		want(t, "the definition is the same", g.Definition == before.Definition, false)
	})
}
