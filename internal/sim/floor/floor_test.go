package floor

import "testing"

func TestCostIsThatOfTheCheapestMix(t *testing.T) {
	types := []Machine{{Price: 3, MilliCPU: 4, MiB: 1}, {Price: 3, MilliCPU: 1, MiB: 4}, {Price: 9, MilliCPU: 4, MiB: 4}}
	for _, c := range []struct {
		name                string
		milliCPU, mib, want float64
	}{
		{"nothing", 0, 0, 0},
		{"half a machine, with memory to spare", 2, 0, 1.5},
		{"one of each cheap type", 5, 5, 6},
	} {
		if got := Cost(types, c.milliCPU, c.mib); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
