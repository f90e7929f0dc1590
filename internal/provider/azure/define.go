package azure

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/azure/vmsize"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// tagSpelling undoes that of cluster-autoscaler, since Azure allows no slash in a tag's name.
var tagSpelling = strings.NewReplacer("_", "/", "~2", "_")

// define gives the group its template, price and options, and judges its VMs by them.
func (r *reading) define(ctx context.Context) {
	g := r.Group
	pool, poolErr := r.agentPool(ctx)
	sizes := r.vmSizes(ctx)
	tags := r.nodeTags(&pool)
	// While a pool's taints cannot be read for now, a template would have nodes added that no pending pod can use.
	if kit.KindOf(poolErr) != cluster.Retry {
		g.Template = r.template(sizes, &pool, &tags)
	}
	if len(r.zones) > 1 {
		g.NextZone = r.nextZone()
	}
	g.VolumeLimits = kit.VolumeLimits("disk.csi.azure.com", sizes, func(s vmsize.Size) int64 { return s.Disks })
	r.ReadOptions(r.tags, tagSpelling.Replace)
	g.Price, g.Spot = r.price(ctx, tags.Labels), r.spot()
	g.ResourceTag = resourceTag
	g.Definition = kit.Digest(r.sizes, r.image(), r.zones, r.spot(), tags.Labels, tags.Taints, tags.Amounts)
	if pool.EnableAutoScaling {
		g.Fault = kit.Fault(kit.ReasonManagedElsewhere, "run az aks nodepool update --disable-cluster-autoscaler",
			"AKS's own autoscaler is on for node pool %s", r.pool())
	}
	r.noteUpdates(&pool)
}

func (s *scaleSet) image() string { return imageName(of(s.profile.StorageProfile).ImageReference) }

// noteUpdates marks the VMs that were made from an older model, and keeps a pool from shrinking while AKS replaces them.
func (r *reading) noteUpdates(pool *agentPool) {
	upgrading := pool.upgrading()
	for i, m := range r.staying {
		in := &r.Group.Instances[i]
		oldImage := m.image != "" && r.image() != "" && r.image() != "latest" && m.image != r.image()
		switch {
		case m.size != "" && m.size != "Mix" && !slices.ContainsFunc(r.sizes, func(s string) bool { return strings.EqualFold(s, m.size) }):
			in.Outdated = fmt.Sprintf("its size is %s, not %s", m.size, strings.Join(r.sizes, " or "))
		case oldImage && (m.oldModel || r.flexible):
			in.Outdated = "its image is no longer its scale set's"
			upgrading = upgrading || r.onAKS() && pool.ProvisioningState == "" // which is the only sign without the pool
		case m.oldModel:
			in.Outdated = "it does not have its scale set's latest model"
		}
		switch mode := of(of(r.UpgradePolicy).Mode); {
		case in.Outdated == "":
		case r.onAKS() && oldImage:
			in.UpdatedBy = "AKS's node pool upgrade"
		case mode != "" && mode != armcompute.UpgradeModeManual:
			in.UpdatedBy = "its scale set's upgrade policy"
		}
		if of(of(r.AutomaticRepairsPolicy).Enabled) {
			in.RepairedBy = "its scale set's automatic repairs"
		}
	}
	if upgrading {
		r.Group.NoShrink = kit.Finding(kit.ReasonPoolUpgrading, "wait for the upgrade to end", "AKS is upgrading node pool %s", r.pool())
	}
}

// agentPool is what only AKS knows of a set.
type agentPool struct {
	ProvisioningState, Mode, OSSKU string
	EnableAutoScaling              bool
	MaxPods                        int64
	NodeLabels                     map[string]string
	NodeTaints                     []string
}

func (p *agentPool) upgrading() bool { return strings.HasPrefix(p.ProvisioningState, "Upgrading") }

// agentPool is empty for a set that is not AKS's.
func (r *reading) agentPool(ctx context.Context) (agentPool, error) {
	if !r.onAKS() {
		return agentPool{}, nil
	}
	c := &r.p.config
	group, name := c.AKSResourceGroup, c.AKSCluster
	if parts := strings.Split(c.ResourceGroup, "_"); len(parts) == 4 && strings.EqualFold(parts[0], "MC") {
		group, name = cmp.Or(group, parts[1]), cmp.Or(name, parts[2])
	}
	l := kit.Lookup{
		Permission: "Microsoft.ContainerService/managedClusters/agentPools/read", Key: r.pool(), Stamp: r.image(),
		Without: "an empty pool's labels and taints come only from its tags, and AKS's own autoscaler goes unnoticed",
	}
	return kit.Read(ctx, r.Reader, l, func(ctx context.Context) (agentPool, time.Duration, error) {
		if group == "" || name == "" {
			return agentPool{}, 0, &cluster.Failure{
				Kind: cluster.Denied, Message: "the AKS cluster's name is unknown", Fix: "set CLUSTER_NAME and ARM_CLUSTER_RESOURCE_GROUP",
			}
		}
		var reply struct{ Properties agentPool }
		err := r.p.api.get(ctx, fmt.Sprintf(
			"/subscriptions/%s/resourceGroups/%s/providers/Microsoft.ContainerService/managedClusters/%s/agentPools/%s?api-version=2025-01-01",
			url.PathEscape(c.Subscription), url.PathEscape(group), url.PathEscape(name), url.PathEscape(r.pool())), &reply)
		if reply.Properties.upgrading() || reply.Properties.EnableAutoScaling {
			return reply.Properties, r.p.Idle / 2, err
		}
		return reply.Properties, 10 * r.p.Idle, err
	})
}

// vmSizes is empty unless all of the set's sizes are known, since the unknown one may be the smallest.
func (r *reading) vmSizes(ctx context.Context) (sizes []vmsize.Size) {
	for _, name := range r.sizes {
		size, known := vmsize.Lookup(name)
		if !known || r.p.config.ListSizes {
			if listed, ok := r.listSizes(ctx)[strings.ToLower(name)]; ok {
				size, known = listed, true
			}
		}
		if !known {
			r.Warn(kit.Finding(ReasonUnknownSize, "give it one node, or its CPU and memory in node-template tags",
				"the size %.60q of %s is unknown, so it may not grow from zero", name, r.name))
			return nil
		}
		size.Name = name
		sizes = append(sizes, size)
	}
	return sizes
}

// listSizes is by name in lower case.
func (r *reading) listSizes(ctx context.Context) map[string]vmsize.Size {
	l := kit.Lookup{
		Permission: compute + "skus/read", Key: r.location, Without: "sizes come from a dated table",
		Timeout: callTimeout, // the listing has megabytes
	}
	sizes, _ := kit.Read(ctx, r.Reader, l, func(ctx context.Context) (map[string]vmsize.Size, time.Duration, error) {
		sizes := map[string]vmsize.Size{}
		pages := r.p.api.sizes.NewListPager(&armcompute.ResourceSKUsClientListOptions{Filter: new("location eq '" + r.location + "'")})
		err := eachPage(ctx, pages, func(page armcompute.ResourceSKUsClientListResponse) {
			for _, sku := range page.Value {
				if size, ok := vmsize.Of(sku); ok {
					sizes[strings.ToLower(size.Name)] = size
				}
			}
		})
		return sizes, kit.FixedLife, err
	})
	return sizes
}
