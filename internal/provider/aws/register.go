package aws

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	gpuLabel       = "k8s.amazonaws.com/accelerator"
	resourceTag    = kit.TemplateTag + "resources/"
	staticListFlag = "aws-use-static-instance-list"
)

func init() {
	provider.Register(provider.Registration{
		Name: "aws", Order: 6, Open: connect, GPULabel: gpuLabel, Inference: inference, Catalog: catalog{},
		ReadsNodes: true, ReadsDiscovery: true, ReadsCloudConfig: true, DiscoveryForm: "asg:tag=KEY[=VALUE],...",
		Flags: []provider.Flag{{
			Name: staticListFlag, Help: "On aws, do not ask EC2 about instance types that are newer than the built-in table",
		}},
		Defaults: func(o *plan.Options) {
			// These differ between groups that are otherwise alike.
			o.ScaleUp.Balance.IgnoredLabels = append(o.ScaleUp.Balance.IgnoredLabels,
				"alpha.eksctl.io/instance-id", eksctlGroupLabel, nodegroupLabel, "k8s.amazonaws.com/eniConfig", "lifecycle",
				zoneIDLabel, "eks.amazonaws.com/sourceLaunchTemplateId", "eks.amazonaws.com/sourceLaunchTemplateVersion")
		},
	})
}

// connect takes the region and the credentials from the SDK's default chain.
func connect(ctx context.Context, env provider.Env) (provider.Provider, error) {
	quiet := config.WithLogger(logging.Nop{})
	sdk, err := config.LoadDefaultConfig(ctx, quiet)
	if err == nil && sdk.Region == "" {
		var region string
		if region, err = regionOfNodes(ctx, env); err == nil {
			sdk, err = config.LoadDefaultConfig(ctx, quiet, config.WithRegion(region))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading the AWS settings: %w", err)
	}
	return New(ctx, Config{
		SDK: sdk, Nodes: env.Nodes, Discovery: env.Discovery, CloudConfig: env.CloudConfig,
		StaticTypes: env.Flags[staticListFlag] == "true", ScanInterval: env.ScanInterval,
		MayWrite: env.MayWrite, Cluster: kit.ClusterOf(env.Client),
	})
}

var validRegion = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]+)+-\d+$`)

// regionOfNodes returns the region that the cluster's EC2 nodes agree on.
func regionOfNodes(ctx context.Context, env provider.Env) (string, error) {
	regions, err := kit.FromNodes(ctx, env, func(n *cluster.Node) string {
		region := n.Labels[corev1.LabelTopologyRegion]
		return text.Either(inference.Runs(n) && validRegion.MatchString(region), region, "")
	})
	if len(regions) != 1 {
		return "", errors.Join(
			errors.New("no region is set, and the nodes do not show one: set AWS_REGION, or the chart's awsRegion"), err)
	}
	return regions[0], nil
}
