package kit_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

func TestALedgerOutlastsAListingThatOmitsItsGroup(t *testing.T) {
	for away, want := range map[time.Duration]bool{kit.ChangeLife - time.Second: true, kit.ChangeLife + time.Second: false} {
		synctest.Test(t, func(t *testing.T) {
			b := kit.NewBase[bool](0, nil, &kit.Optional{})
			b.Update("a", func(written *bool) { *written = true })
			time.Sleep(away)
			kit.ReadGroups(b, "group", nil, func(string, *kit.Reader) {})
			b.Update("a", func(written *bool) {
				if *written != want {
					t.Errorf("after %s, the write is remembered: %v, want %v", away, *written, want)
				}
			})
		})
	}
}
