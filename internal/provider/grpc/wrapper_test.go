package grpc

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/bellows-autoscaler/bellows/internal/plan"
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
