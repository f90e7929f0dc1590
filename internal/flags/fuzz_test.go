package flags

import (
	"strings"
	"testing"
)

// FuzzCommandLine goes through ParseInstalled, which opens no file that a flag names.
func FuzzCommandLine(f *testing.F) {
	for _, mode := range []Mode{Live, Descheduler} {
		for _, row := range mode.rows(new(Settings)) {
			f.Add(mode == Descheduler, "--"+row.name+"="+row.initial)
		}
	}
	f.Add(false, "--nodes 0:3:a --gpu-total=l4:0:8 --drain-priority-config=0:60,9:1 --expander=priority,random -v=4 true")
	f.Add(false, "--scan-interval=$(SCAN) --cores_total=9:1 --scale-down-enabeld")
	f.Fuzz(func(t *testing.T, descheduler bool, line string) {
		mode := Live
		if descheduler {
			mode = Descheduler
		}
		in := ParseInstalled(mode, strings.Split(line, " "))
		if in.Settings == nil {
			if in.Refusal == nil {
				t.Error("neither settings nor a refusal")
			}
			return
		}
		o, lease := &in.Control, in.Lease
		if limits := o.Plan.Limits; o.ScanInterval <= 0 || len(o.Grace) == 0 || limits.Cores.Min > limits.Cores.Max || limits.MemoryGiB.Min > limits.MemoryGiB.Max ||
			!(o.Plan.ScaleDown.Threshold >= 0) || o.DelayAfterTaint < 0 {
			t.Errorf("the controller would be given %+v", o)
		}
		if in.Refusal == nil && lease.Enabled && (lease.Duration <= lease.RenewDeadline || lease.RenewDeadline <= lease.RetryPeriod) {
			t.Errorf("two replicas could act at once under %+v", lease)
		}
	})
}
