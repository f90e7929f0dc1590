package azure

import (
	"fmt"
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/azure/azuretest"
	"github.com/bellows-autoscaler/bellows/internal/provider/azure/vmsize"
)

func TestTheTemplateOfAnAKSPool(t *testing.T) {
	inRig(t, func(r *rig) {
		s := aksSet("gpu", 0)
		s.Size, s.Spot, s.Zones = "Standard_NC4as_T4_v3", true, []string{"2"}
		s.Pool = map[string]any{
			"maxPods": 30, "mode": "User", "nodeLabels": map[string]string{"team": "ml", "tier": "pool"},
			"nodeTaints": []string{"sku=gpu:NoSchedule"},
		}
		maps.Copy(s.Tags, map[string]string{
			"cost-centre": "7", tagged + "label_tier": "tag", tagged + "label_example.com_a~2b": "c", tagged + "taint_bad": "x",
			tagged + "resources_example.com_a~2b": "2", tagged + "autoscaling-options_scaledownunneededtime": "3m",
			"bellows.io_max-node-age": "1h",
		})
		g := r.Group(r.Add(s))
		n := g.Template
		want(t, "CPU", n.Allocatable.CPU, 3860)
		want(t, "memory", n.Allocatable.Memory>>20, 28*1024*925/1000-650-100)
		want(t, "pods", n.Allocatable.Pods, 30)
		want(t, "GPUs", n.Allocatable.Get(vmsize.Nvidia), 1)
		want(t, "the tag's resource", n.Allocatable.Get("example.com/a_b"), 2)
		for key, value := range map[string]string{
			"team": "ml", "tier": "tag", "example.com/a_b": "c", "cost-centre": "", "agentpool": "gpu", gpuLabel: "nvidia",
			aksPrefix + "mode": "user", aksPrefix + "scalesetpriority": "spot", aksPrefix + "storagetier": "Premium_LRS",
			corev1.LabelTopologyZone: "eastus-2", diskZoneLabel: "eastus-2", corev1.LabelArchStable: "amd64",
		} {
			want(t, key, n.Labels[key], value)
		}
		want(t, "the tag to name for a missing resource", g.ResourceTag, tagged+"resources_")
		want(t, "taints", len(n.Taints), 2)
		want(t, "unneeded time", *g.Options.UnneededTime, 3*time.Minute)
		want(t, "age", *g.Settings.MaxNodeAge, time.Hour)
		r.WantWarning("taint_bad")

		r.Refuse(azuretest.GetPool, 503, "ServiceUnavailable", "")
		r.restart()
		want(t, "the template while the pool's taints are unknown", r.Group(g.ID).Template, nil)
		r.Refuse(azuretest.GetPool, 403, "AuthorizationFailed", "")
		r.restart()
		want(t, "pods without the permission", r.Group(g.ID).Template.Allocatable.Pods, 110)
		r.WantWarning("agentPools/read")
	})
}

// 2327, 8683: new sizes and instance mixes have no template.
func TestNewSizesAndMixesHaveTemplates(t *testing.T) {
	inRig(t, func(r *rig) {
		mix := map[string]any{"skuProfile": map[string]any{"vmSizes": []map[string]string{
			{"name": "standard_f8s_v2"}, {"name": "Standard_E8-4s_v5"},
		}}}
		n := r.Group(r.Add(set{Name: "mix", Size: "Mix", Properties: mix})).Template
		want(t, "the least CPU", n.Capacity.CPU, 4000)
		want(t, "the least memory", n.Capacity.Memory>>20, 16*1024*925/1000)
		want(t, "listings of sizes", r.Calls(azuretest.ListSizes), 0)

		id := r.Add(set{Name: "new", Size: "Standard_D2p_v9"})
		want(t, "template without the listing", r.Group(id).Template, nil)
		r.WantWarning("skus/read")
		r.Reply(azuretest.ListSizes, `{"value": [null, {"resourceType": "disks"}, {"resourceType": "virtualMachines",
			"name": "Standard_D2p_v9", "capabilities": [{"name": "vCPUs", "value": "2"}, {"name": "MemoryGB", "value": "3.5"},
			{"name": "CpuArchitectureType", "value": "Arm64"}, {"name": "MaxDataDiskCount", "value": "4"}]}]}`)
		r.restart()
		g := r.Group(id)
		want(t, "memory", g.Template.Capacity.Memory>>20, 3584*925/1000)
		want(t, "architecture", g.Template.Labels[corev1.LabelArchStable], "arm64")
		want(t, "disks", g.VolumeLimits["disk.csi.azure.com"], 4)
	})
	for name, resource := range map[string]corev1.ResourceName{"Standard_NV8as_v4": "amd.com/gpu", "Standard_NC24ads_A100_v4": vmsize.Nvidia} {
		size, _ := vmsize.Lookup(name)
		want(t, name, size.Accelerator(), resource)
	}
}

// 7013, 6000: the template's zone is drawn at random.
func TestTheNextZoneIsTheEmptiest(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.Add(set{Name: "a", Zones: []string{"3", "1", "2"}})
		for size, zone := range []string{"eastus-1", "eastus-1", "eastus-2"} {
			r.Scale(id, size)
			g := r.Group(id)
			want(t, fmt.Sprint("with ", size), g.NextZone+" "+g.Template.Labels[corev1.LabelTopologyZone], zone+" "+zone)
		}
	})
}

func TestPrices(t *testing.T) {
	inRig(t, func(r *rig) {
		regular, spot := r.Add(set{Name: "regular"}), r.Add(set{Name: "spot", Spot: true})
		given := r.Add(set{Name: "given", Tags: map[string]string{"bellows.io_hourly-price": "0.5"}})
		want(t, "dated", r.Group(regular).Price, cluster.Price{Hourly: 0.096, Estimated: true})
		want(t, "dated spot", r.Group(spot).Price, cluster.Price{Hourly: 0.048, Estimated: true})
		want(t, "given", r.Group(given).Price, cluster.Price{Hourly: 0.5})
		want(t, "calls that nobody asked for", r.Calls(azuretest.ListPrices), 0)

		r.Reply(azuretest.ListPrices, `{"Items": [
			{"retailPrice": 9, "skuName": "D2s v3 Low Priority", "productName": "Virtual Machines DSv3 Series"},
			{"retailPrice": 9, "skuName": "D2s v3", "productName": "Virtual Machines DSv3 Series Windows"},
			{"retailPrice": 0.02, "skuName": "D2s v3 Spot", "productName": "Virtual Machines DSv3 Series"},
			{"retailPrice": 0.11, "skuName": "D2s v3", "productName": "Virtual Machines DSv3 Series"}]}`)
		r.config.PricesURL = loopback + "/prices"
		r.restart()
		want(t, "current", r.Group(regular).Price, cluster.Price{Hourly: 0.11})
		want(t, "current spot", r.Group(spot).Price, cluster.Price{Hourly: 0.02})
	})
}
