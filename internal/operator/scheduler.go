package operator

import "github.com/bellows-autoscaler/bellows/internal/fit"

// schedulerFlags has an operand predict with the scoring of the cluster's Scheduler. The default needs no flag.
func (s site) schedulerFlags() []string {
	if !fit.ChangesScoring(s.scheduler) {
		return nil
	}
	return []string{"--scheduler-profile=" + s.scheduler}
}
