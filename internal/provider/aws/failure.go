package aws

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/smithy-go"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const longestMessage = 500

// failure types the error of the call that needs this permission.
func (a *api) failure(ctx context.Context, permission string, err error) *cluster.Failure {
	refusal, answered := errors.AsType[smithy.APIError](err)
	var reply interface{ HTTPStatusCode() int }
	if !answered || !errors.As(err, &reply) {
		return kit.Fail(cluster.Unclear, "%s: %s", permission, text.Cut(err.Error(), longestMessage))
	}
	// The refusal of a signature goes on to quote the request, with its session token.
	said, _, _ := strings.Cut(refusal.ErrorMessage(), "The Canonical String")
	f := kit.Fail(kit.KindOfStatus(reply.HTTPStatusCode()), "%s: %s", permission,
		text.Cut(strings.TrimSpace(said), longestMessage))
	f.Code = refusal.ErrorCode()
	_, throttled := retry.DefaultThrottleErrorCodes[f.Code]
	switch {
	case throttled, f.Code == "ScalingActivityInProgress":
		f.Kind = cluster.Retry
	case f.Kind == cluster.Denied, text.HasAny(f.Code, "AccessDenied", "ExpiredToken"):
		f.Kind, f.Fix = cluster.Denied, "allow "+permission+" in the IAM policy"
		// A broken IRSA set-up falls silently to the node's own role.
		if credentials, err := a.config.Credentials.Retrieve(ctx); err == nil {
			f.Message += " (the credentials came from " + credentials.Source + ")"
		}
	}
	return f
}

// launchClasses sort an activity's message, which is all that a failed launch leaves.
var launchClasses = kit.Classes{
	{Kind: cluster.StockOut, Fix: "give the group more instance types or zones", Phrases: []string{
		"InsufficientInstanceCapacity", "UnfulfillableCapacity", "ReservationCapacityExceeded", "SpotMaxPriceTooLow",
		"do not have sufficient", "no Spot capacity", "Spot request price",
	}},
	{Kind: cluster.Quota, Fix: "raise the account's quota in Service Quotas", Phrases: []string{
		"VcpuLimitExceeded", "MaxSpotInstanceCountExceeded", "InstanceLimitExceeded",
		"vCPU limit", "instance limit", "are already running", "Max spot instance count",
	}},
	{Kind: cluster.Quota, Fix: "give the group a subnet with free addresses", Phrases: []string{
		"InsufficientFreeAddressesInSubnet", "not enough free addresses",
	}},
	{Kind: cluster.Configuration, Fix: "correct the launch template, and check the policy of its volumes' KMS key", Phrases: []string{
		"InvalidConfiguration", "not supported", "does not exist", "Client.InternalError", "not authorized",
	}},
}

func classifyLaunch(message string) *cluster.Failure {
	f := &cluster.Failure{Kind: cluster.Other, Message: cmp.Or(text.Cut(message, longestMessage), "the launch was cancelled")}
	launchClasses.Sort(f, message)
	return f
}

// otherZonesTime is how long a group that has failed in one zone is given to try its others.
const otherZonesTime = 20 * time.Second

// launchFailure says why a group's missing instances are not coming. It is nil unless the latest launch since a time
// has failed, so that one failure among successes condemns nothing.
func (a *api) launchFailure(ctx context.Context, g *asg, since time.Time) (*cluster.Failure, error) {
	page, err := a.scaling.DescribeScalingActivities(ctx, &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &g.name})
	if err != nil {
		return nil, err
	}
	launches := slices.DeleteFunc(page.Activities, func(a types.Activity) bool {
		return !sdk.ToTime(a.StartTime).After(since) || !strings.HasPrefix(sdk.ToString(a.Description), "Launching")
	})
	// AWS lists the unfinished ones first, however old.
	slices.SortStableFunc(launches, func(a, b types.Activity) int { return b.StartTime.Compare(*a.StartTime) })
	tried := map[string]bool{}
	for _, launch := range launches {
		if launch.StatusCode != types.ScalingActivityStatusCodeFailed && launch.StatusCode != types.ScalingActivityStatusCodeCancelled {
			break
		}
		var details struct {
			Zone string `json:"Availability Zone"`
		}
		_ = json.Unmarshal([]byte(sdk.ToString(launch.Details)), &details) // some failures name no zone
		tried[details.Zone] = true
		if tried[""] || len(tried) >= len(g.zones) || time.Since(*launch.StartTime) >= otherZonesTime {
			return classifyLaunch(sdk.ToString(launches[0].StatusMessage)), nil
		}
	}
	return nil, nil
}
