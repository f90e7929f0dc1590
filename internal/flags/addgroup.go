package flags

import (
	"github.com/bellows-autoscaler/bellows/internal/plan/newgroup"
)

// whatIf has the flags that only an Offline command takes.
func whatIf(s *Settings) section {
	add := value{form: "name=NAME,cpu=N,memory=N,price=N,...", repeats: true, set: func(text string) error {
		g, err := newgroup.Parse(text)
		s.AddedGroups = append(s.AddedGroups, g)
		return err
	}}
	return section{"What if", false, []flag{{"add-group", add, "", common,
		"In plan and simulate, try a group that does not exist, with this much allocatable and this hourly price. " +
			"Further terms: like=GROUP for its labels and taints, gpus, pods, disk, max, spot, " +
			"label=KEY=VALUE, taint=KEY=VALUE:EFFECT"}}}
}
