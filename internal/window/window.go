// Package window reads weekly windows of time, such as "Mon-Fri 22:00-06:00 Europe/Berlin", and says when they are
// open. It has no clock. [Parse] gives a [Window], and a [Schedule] combines those that allow with those that forbid.
//
// A window opens when the zone's clocks first reach its start, and closes when they first reach its end. So a start in
// an hour that the clocks skip comes at the end of that hour, and an hour that they repeat opens nothing twice.
package window

import (
	"slices"
	"time"
)

const day = 24 * time.Hour

// Window is a stretch of local time on some days of the week. The zero value is never open.
type Window struct {
	days [7]bool // on which it opens, by time.Weekday
	// from and to are clock times, counted from the midnight that starts such a day. to is later, by a day at most.
	from, to time.Duration
	zone     *time.Location
	text     string
}

// String is the window as it was written, less surplus spaces.
func (w Window) String() string { return w.text }

// Equal reports whether two windows were written alike.
func (w Window) Equal(o Window) bool { return w.text == o.text }

// Zone is the window's time zone.
func (w Window) Zone() *time.Location {
	if w.zone == nil {
		return time.UTC
	}
	return w.zone
}

// Contains reports whether the window is open at t. It is open at its start, and closed at its end.
func (w Window) Contains(t time.Time) bool {
	start, _ := w.occurrence(t)
	return !start.IsZero() && !t.Before(start)
}

// NextOpening is the first time after t at which the window goes from closed to open. It is zero if it never does.
func (w Window) NextOpening(t time.Time) time.Time { return Schedule{Only: []Window{w}}.NextOpening(t) }

// NextClosing is the first time after t at which the window goes from open to closed. It is zero if it never does.
func (w Window) NextClosing(t time.Time) time.Time { return Schedule{Only: []Window{w}}.NextClosing(t) }

// occurrence returns the first occurrence that ends after t, or zero times if the window has none.
func (w Window) occurrence(t time.Time) (start, end time.Time) {
	year, month, today := t.In(w.Zone()).Date()
	// Yesterday's may still be open, and a change of the clocks may leave nothing of the next one.
	for offset := -1; offset <= 14; offset++ {
		date := time.Date(year, month, today+offset, 0, 0, 0, 0, time.UTC)
		if !w.days[date.Weekday()] {
			continue
		}
		start = firstReached(date.Add(w.from), w.zone)
		end = firstReached(date.Add(w.to), w.zone)
		if end.After(t) && end.After(start) {
			return start, end
		}
	}
	return time.Time{}, time.Time{}
}

// firstReached is when a zone's clocks first show a date and time, or a later one. The reading is given as if in UTC.
// time.Date does not say which instant it takes for a reading that is skipped or repeated.
func firstReached(reading time.Time, zone *time.Location) time.Time {
	at := reading.Add(-day) // no zone is so far ahead
	for {
		local := at.In(zone)
		_, offset := local.Zone()
		_, change := local.ZoneBounds()
		reached := reading.Add(-time.Duration(offset) * time.Second)
		switch {
		case reached.Before(at):
			return at.UTC()
		case !change.After(at) || reached.Before(change):
			return reached
		}
		at = change
	}
}

// Schedule is open during any of Only and none of Never. Without Only it is open whenever Never allows.
type Schedule struct {
	Only, Never []Window
}

// Zone is that of the schedule's first window, in which to show its times.
func (s Schedule) Zone() *time.Location {
	if all := slices.Concat(s.Only, s.Never); len(all) > 0 {
		return all[0].Zone()
	}
	return time.UTC
}

// Open reports whether the schedule is open at t.
func (s Schedule) Open(t time.Time) bool {
	contains := func(w Window) bool { return w.Contains(t) }
	return (len(s.Only) == 0 || slices.ContainsFunc(s.Only, contains)) && !slices.ContainsFunc(s.Never, contains)
}

// NextOpening is the first time after t at which the schedule goes from closed to open. It is zero if that is not
// within the next five weeks.
func (s Schedule) NextOpening(t time.Time) time.Time { return s.next(t, true) }

// NextClosing is the first time after t at which the schedule goes from open to closed. It is zero if that is not
// within the next five weeks.
func (s Schedule) NextClosing(t time.Time) time.Time { return s.next(t, false) }

// horizon ends the search. Windows repeat weekly, but two zones may change their clocks up to four weeks apart.
const horizon = 35 * day

func (s Schedule) next(t time.Time, open bool) time.Time {
	was := s.Open(t)
	for at := s.nextEdge(t); !at.IsZero() && at.Sub(t) <= horizon; at = s.nextEdge(at) {
		is := s.Open(at)
		if is == open && was != open {
			return at
		}
		was = is
	}
	return time.Time{}
}

// nextEdge is the first start or end of any window after t, or zero.
func (s Schedule) nextEdge(t time.Time) (first time.Time) {
	for _, w := range slices.Concat(s.Only, s.Never) {
		edge, end := w.occurrence(t)
		if !edge.After(t) {
			edge = end
		}
		if !edge.IsZero() && (first.IsZero() || edge.Before(first)) {
			first = edge
		}
	}
	return first
}
