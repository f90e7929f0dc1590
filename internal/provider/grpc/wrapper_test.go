package grpc

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/wire"
)

func TestTheWrappersEchoOfTheGPUThresholdIsNoOverride(t *testing.T) {
	var o plan.Options
	o.ScaleDown.Threshold, o.ScaleDown.GPUThreshold = 0.3, 0.5
	reply := defaultsOf(&o)
	reply.Threshold = reply.GetGpuThreshold()
	if got := overrides(reply, defaultsOf(&o)); got.Threshold != nil || got.GPUThreshold != nil {
		t.Errorf("an echo gives %+v, want no override", got)
	}
	reply.Threshold = 0.5
	if got := overrides(reply, defaultsOf(&o)).Threshold; got == nil || *got != 0.5 {
		t.Errorf("a server that means 0.5 gives %v", got)
	}
}

func TestTheWrappersEchoOfTheUnneededTimeIsNoOverride(t *testing.T) {
	var o plan.Options
	o.ScaleDown.UnneededTime, o.ScaleDown.UnreadyTime = 10*time.Minute, 20*time.Minute
	reply := defaultsOf(&o)
	reply.UnreadyTime, reply.OldUnreadyTime = reply.GetUnneededTime(), reply.GetOldUnneededTime()
	if got := overrides(reply, defaultsOf(&o)); got.UnneededTime != nil || got.UnreadyTime != nil {
		t.Errorf("an echo gives %+v, want no override", got)
	}
	reply.UnreadyTime = durationpb.New(5 * time.Minute)
	if got := overrides(reply, defaultsOf(&o)).UnreadyTime; got == nil || *got != 5*time.Minute {
		t.Errorf("a server that means 5m gives %v", got)
	}
}

// The wrapper's AWS provider shows a new target at once, and its instances up to a minute later.
func TestANodeThatJoinsBeforeTheServerListsItIsNoFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cached atomic.Bool
		p := inMemory(t, func(ctx context.Context, r any, _ *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
			reply, err := serve(ctx, r)
			if list, ok := reply.(interface{ GetInstances() []*wire.Instance }); ok && cached.Load() {
				for _, in := range list.GetInstances()[2:] {
					in.Id = ""
				}
			}
			return reply, err
		})
		must(t, p.Resize(t.Context(), "b", 2, 3))
		for _, stale := range []bool{true, false} {
			cached.Store(stale)
			p.poller.Invalidate()
			fleet, err := p.Fleet(t.Context())
			must(t, err)
			why := fleet.Unmatched
			if (why.Severity == cluster.SeverityFault) == stale || strings.HasSuffix(why.Message, "machines of b") != stale {
				t.Errorf("with a stale list: %v, a node in no group gets %+v", stale, why)
			}
		}
	})
}
