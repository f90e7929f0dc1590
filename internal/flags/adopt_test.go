package flags

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestOnlyTuningFlagsAreAdoptedAndOursWin(t *testing.T) {
	s, err := Parse([]string{"--max-nodes-total=7", "--max-empty-bulk-delete=3"})
	if err != nil {
		t.Fatal(err)
	}
	taken, unusable := s.Adopt(Tuning(strings.Fields(`--cloud-provider=hetzner --of-a-fork x --kubeconfig=/k --cloud-config=/c --kubernetes=https://k
		--scheduler-config-file=/s --policy-config-file=/p --grpc-expander-url=e:1 --grpc-expander-cert=/c --log-file=/l --address=:1 --dry-run
		--expander=grpc --max-nodes-total=9 --max-scale-down-parallelism=9 --cores-total=$(CORES) --nodes=0:3:cx22:fsn1:a
		--node-group-auto-discovery=asg:tag=x --scale_down_unneeded_time 1m --scale-down-unneeded-time=2m`)))
	const want = "[--nodes=0:3:cx22:fsn1:a --scale-down-unneeded-time=2m] [--cores-total --expander]"
	if got := fmt.Sprint(taken, unusable); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if p := s.Control.Plan; p.Limits.MaxNodes != 7 || s.Control.MaxRemovals != 3 || p.ScaleDown.UnneededTime != 2*time.Minute || s.Provider.Name != "" {
		t.Errorf("the settings are %+v", s)
	}
}
