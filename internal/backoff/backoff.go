// Package backoff works out waits that grow with each failure. It reads no clock.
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

// Retries spaces out the tries of one thing. The zero value allows a try at once.
type Retries struct {
	Tries int
	Next  time.Time
}

// Tried puts the next try off, by twice as long each time from first up to most.
func (r *Retries) Tried(now time.Time, first, most time.Duration) {
	r.Next = now.Add(Exponential{First: first, Max: most}.After(r.Tries))
	r.Tries++
}
