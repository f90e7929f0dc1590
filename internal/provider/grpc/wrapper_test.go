package grpc

import (
	"testing"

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
