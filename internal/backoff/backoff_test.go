package backoff

import (
	"math"
	"testing"
	"time"
)

func TestAWaitDoublesUpToItsMaximum(t *testing.T) {
	e := Exponential{First: time.Minute, Max: 5 * time.Minute}
	for doublings, want := range map[int]time.Duration{-1: time.Minute, 0: time.Minute, 2: 4 * time.Minute, 3: e.Max, math.MaxInt: e.Max} {
		if got := e.After(doublings); got != want {
			t.Errorf("after %d doublings: %s, want %s", doublings, got, want)
		}
	}
	if got := (Exponential{First: time.Hour, Max: math.MaxInt64}).After(100); got != math.MaxInt64 {
		t.Errorf("overflows to %s", got)
	}
}
