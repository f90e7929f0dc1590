package hetzner

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestMachineTypesHaveThePricesOfThePoolsLocation(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.open("0:6:cx33:nbg1:a")
		all, err := r.p.MachineTypes(r.Context(), "a")
		r.must(err)
		var got []string
		for _, m := range all {
			got = append(got, fmt.Sprint(m.Name, " ", m.Arch, " ", m.Size.CPU, m.Size.Memory>>30, m.Hourly, m.Special))
		}
		slices.Sort(got)
		same(r, "types", strings.Join(got, "; "),
			"cax21 arm64 4000 8 0.011 false; cx23 amd64 2000 4 0.006 false; cx33 amd64 4000 8 0.009 false")
	})
}
