package aws

import (
	"context"
	"regexp"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider/aws/instancetype"
)

// catalog is the built-in table, so it needs no credentials. It does not know what each region offers.
type catalog struct{}

// special matches the types that are burstable, bare metal, Macs, for HPC or with FPGAs or video cards, and the
// generations from before Nitro.
var special = regexp.MustCompile(`^(t\d|mac|hpc|f\d|vt\d|[cmr][1-4]\.|i[23]\.)|\.metal|-flex\.`)

func (catalog) MachineTypes(context.Context, string) (all []plan.MachineType, _ error) {
	for t := range instancetype.All() {
		all = append(all, plan.MachineType{
			Name: t.Name, Arch: t.Arch, Hourly: t.Hourly, Special: t.Accelerators > 0 || special.MatchString(t.Name),
			Size: cluster.Resources{CPU: 1000 * t.CPUs, Memory: t.MemoryMiB << 20, Pods: t.Pods()},
		})
	}
	return all, nil
}
