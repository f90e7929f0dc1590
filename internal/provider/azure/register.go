package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/providerid"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/azure/vmsize"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const (
	gpuLabel   = aksPrefix + "accelerator"
	pricesFlag = "azure-retail-prices"
)

var resourceTag = strings.ReplaceAll(kit.TemplateTag+"resources/", "/", "_")

func init() {
	provider.Register(provider.Registration{
		Name: "azure", Order: 7, Open: connect, GPULabel: gpuLabel, Inference: inference,
		ReadsNodes: true, ReadsDiscovery: true, ReadsCloudConfig: true, DiscoveryForm: "label:KEY=VALUE,...",
		Flags: []provider.Flag{{Name: pricesFlag, Help: "On azure, read current prices from prices.azure.com"}},
		Defaults: func(o *plan.Options) {
			// These differ between sets that are otherwise alike.
			o.ScaleUp.Balance.IgnoredLabels = append(o.ScaleUp.Balance.IgnoredLabels,
				"agentpool", aksPrefix+"agentpool", diskZoneLabel, "aksEngineVersion", "creationSource", "poolName",
				"resourceNameSuffix", aksPrefix+"node-image-version", aksPrefix+"consolidated-additional-properties")
		},
	})
}

func connect(ctx context.Context, env provider.Env) (provider.Provider, error) {
	s, err := readSettings(env.CloudConfig, os.Getenv)
	if err != nil {
		return nil, err
	}
	c := Config{
		Nodes: env.Nodes, Discovery: env.Discovery, ScanInterval: env.ScanInterval,
		MayWrite: env.MayWrite, Cluster: kit.ClusterOf(env.Client),
	}
	if err := s.fill(&c); err != nil {
		return nil, err
	}
	if env.Flags[pricesFlag] == "true" {
		c.PricesURL = "https://prices.azure.com/api/retail/prices"
	}
	if c.Subscription == "" || c.ResourceGroup == "" {
		if err := c.takeScopeOfNodes(ctx, env); err != nil {
			return nil, err
		}
	}
	return New(c)
}

// machineID is the parts of a node's provider ID, in lower case. They are empty for a node of another cloud.
type machineID struct{ subscription, resourceGroup, set string }

func parseProviderID(id string) (m machineID) {
	s := providerid.Parse(id).Segments
	if !strings.HasPrefix(id, "azure://") || len(s) < 8 {
		return m
	}
	m.subscription, m.resourceGroup = s[1], s[3]
	if s[6] == "virtualmachinescalesets" {
		m.set = s[7]
	} else if i := strings.LastIndex(s[7], "_"); i > 0 { // a flexible set names its VMs so
		m.set = s[7][:i]
	}
	return m
}

// takeScopeOfNodes fills in the subscription and the resource group that the scale sets' nodes agree on.
func (c *Config) takeScopeOfNodes(ctx context.Context, env provider.Env) error {
	scopes, err := kit.FromNodes(ctx, env, func(n *cluster.Node) (scope machineID) {
		if m := parseProviderID(n.ProviderID); m.subscription != "" {
			scope.subscription = cmp.Or(c.Subscription, m.subscription)
			scope.resourceGroup = cmp.Or(c.ResourceGroup, m.resourceGroup)
		}
		return scope
	})
	if len(scopes) != 1 {
		return errors.Join(fmt.Errorf("the nodes show %d Azure resource groups, not one: "+
			"set ARM_SUBSCRIPTION_ID and ARM_RESOURCE_GROUP", len(scopes)), err)
	}
	c.Subscription, c.ResourceGroup = scopes[0].subscription, scopes[0].resourceGroup
	return nil
}

// inference works out the groups without calling Azure.
var inference = kit.InferByName(provider.Inference{
	Cloud: "Azure", KeyOf: func(n *cluster.Node) string { return parseProviderID(n.ProviderID).set },
	Describe: kit.DescribeByNodes(resourceTag, func(name string) float64 {
		size, _ := vmsize.Lookup(name)
		return size.Hourly
	}),
}, "azure://", ":/")
