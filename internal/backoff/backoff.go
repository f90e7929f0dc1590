// Package backoff works out waits that grow with each failure. It keeps no state and reads no clock.
package backoff

import "time"

// Exponential starts at First, and doubles up to Max.
type Exponential struct{ First, Max time.Duration }

// After is the wait once it has doubled so many times.
func (e Exponential) After(doublings int) time.Duration {
	wait := e.First
	for ; doublings > 0 && wait > 0 && wait < e.Max; doublings-- {
		wait += min(wait, e.Max-wait)
	}
	return min(wait, e.Max)
}
