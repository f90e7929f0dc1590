package sim

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/aws"
	"github.com/bellows-autoscaler/bellows/internal/provider/aws/awstest"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// awsFake is an account in which another cluster has a twin of each of our groups. A sold-out group tries again now and
// then, so its launches come late, and one whose desired capacity is lowered too far ends its oldest instance.
type awsFake struct {
	*awstest.Cloud

	trial *trial
	// limits are for --nodes, since AWS's own maximum rises when someone else grows a group past it.
	limits []string
}

// awsRetry is the time between a sold-out group's tries.
const awsRetry = 25 * time.Second

func newAWSFake(_ *testing.T, r *trial) fakeCloud { return &awsFake{Cloud: awstest.New(), trial: r} }

func (f *awsFake) addGroup(g *scenario.Group) {
	f.Add(awstest.Group{
		Name: g.Name, Min: g.Min, Max: g.Max, Desired: g.StartSize(), Zones: []string{g.Zone},
		Type:      map[int64]string{2: "m5.large", 4: "m5.xlarge", 8: "m5.2xlarge"}[g.CPU.Value()],
		Tags:      map[string]string{awstest.ClusterTag + "node-template/resources/cpu": g.CPU.String()},
		Protected: g.Max%3 == 0,
	})
	f.limits = append(f.limits, fmt.Sprintf("%d:%d:%s", g.Min, g.Max, g.Name))
	f.Add(awstest.Group{Name: twin(g.Name), Cluster: "other"})
}

func (f *awsFake) open(ctx context.Context, a access) (provider.Provider, error) {
	refuse := func(code string) refusal {
		return refusal{http.StatusBadRequest, "<ErrorResponse><Error><Code>" + code + "</Code></Error></ErrorResponse>"}
	}
	transport := httpLine{line: a.line, sort: sortAWS, serve: inMemory{f}.RoundTrip, refusals: map[mishap]refusal{
		throttled: refuse("Throttling"), conflict: refuse("ScalingActivityInProgress"),
	}}
	return aws.New(ctx, aws.Config{
		SDK:       awstest.Config("http://127.0.0.1:1", &http.Client{Transport: transport}),
		Nodes:     f.limits,
		Discovery: []string{"asg:tag=" + awstest.ClusterTag + "prod"}, MayWrite: a.fence.Check, Cluster: unnamedCluster{a},
	})
}

type unnamedCluster struct{ access }

func (unnamedCluster) ID(context.Context) (string, error) { return "", errors.ErrUnsupported }

func (c unnamedCluster) EachNode(ctx context.Context, visit func(*corev1.Node)) error {
	return c.eachNode(ctx, visit)
}

func sortAWS(r *http.Request, body []byte) (verb, string) {
	switch awstest.Action(r, body) {
	case "SetDesiredCapacity":
		return resizeGroup, string(body)
	case "TerminateInstanceInAutoScalingGroup":
		return removeMachines, string(body)
	}
	return readFleet, string(body)
}

// vms lists a place in the desired capacity that has no instance under the ID of the one that would fill it.
func (f *awsFake) vms(group string) (vms []vm) {
	g := f.Get(group)
	for _, in := range g.Live() {
		vms = append(vms, vm{name: in.ID, providerID: in.ProviderID()})
	}
	for i := range g.Desired - len(vms) {
		missing := awstest.Instance{ID: g.NextID(i), Zone: g.Zones[0]}
		vms = append(vms, vm{name: missing.ID, providerID: missing.ProviderID(), stage: failed})
	}
	other := f.Get(twin(group))
	for _, in := range other.Live() {
		vms = append(vms, vm{name: in.ID, foreign: true, settings: fmt.Sprint(other.Desired)})
	}
	return vms
}

// grow does nothing at the maximum, as AWS would refuse it.
func (f *awsFake) grow(group string) {
	f.Edit(group, func(g *awstest.Group) { g.Desired = min(g.Desired+1, g.Max) })
}

func (f *awsFake) addForeign(group string, _ foreigner) {
	f.Edit(twin(group), func(g *awstest.Group) {
		g.Desired++
		g.Max = max(g.Max, g.Desired)
	})
}

func (f *awsFake) delete(group string, v vm) {
	if v.foreign {
		group = twin(group)
	}
	f.Edit(group, func(g *awstest.Group) {
		if i := slices.IndexFunc(g.Instances, func(in *awstest.Instance) bool { return in.ID == v.name }); i >= 0 {
			g.Instances = slices.Delete(g.Instances, i, i+1)
			g.Desired--
			g.Min = min(g.Min, g.Desired) // AWS keeps the desired capacity within the limits
		}
	})
}

func (f *awsFake) setStock(group string, left scenario.Stock, _ scenario.SoldOut) {
	f.retry(group, func(g *awstest.Group) {
		g.Failure = awstest.SoldOut
		if left == scenario.Unlimited {
			g.Failure = ""
		}
	})
}

// retry changes a group, and has it try to launch what it lacks for as long as it is sold out.
func (f *awsFake) retry(group string, change func(*awstest.Group)) {
	before := len(f.Get(group).Live())
	f.Edit(group, change)
	g := f.Get(group)
	if len(g.Live()) > before {
		f.trial.resizedByOther = f.trial.elapsed
		f.trial.saw("a launch that succeeds late")
		f.trial.mirror(nil)
	}
	if g.Failure != "" {
		f.trial.after(awsRetry, func() { f.retry(group, func(*awstest.Group) {}) })
	}
}
