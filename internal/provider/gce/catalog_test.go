package gce

import (
	"math"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/plan"
)

func TestMachineTypesHaveListPrices(t *testing.T) {
	r := newRig(t)
	group := r.AddGroup("a", 0)
	all, err := r.open().MachineTypes(t.Context(), group)
	r.must(err)
	types := map[string]plan.MachineType{}
	for _, m := range all {
		types[m.Name] = m
	}
	e2 := types["e2-standard-4"]
	if e2.Special || e2.Size.CPU != 4000 || e2.Size.Memory != 16<<30 || math.Abs(e2.Hourly-0.134) > 0.001 {
		t.Errorf("got %+v", e2)
	}
	if !types["g2-standard-4"].Special || !types["ct5lp-hightpu-4t"].Special || types["t2a-standard-4"].Arch == e2.Arch {
		t.Errorf("one of these could stand in for e2: %+v", all)
	}
}
