package window

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, written string) []Window {
	t.Helper()
	if written == "" {
		return nil
	}
	all, err := ParseList(written)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// utc reads "Mon 2026-03-02 21:00". Empty is the zero time.
func utc(t *testing.T, written string) time.Time {
	t.Helper()
	if written == "" {
		return time.Time{}
	}
	const layout = "Mon 2006-01-02 15:04"
	at, err := time.Parse(layout, written)
	if err != nil || at.Format(layout) != written {
		t.Fatalf("%s is no date: %v", written, err)
	}
	return at
}

func TestOpeningsAndClosings(t *testing.T) {
	for _, c := range []struct {
		name, only, never, at string
		open                  bool
		opens, closes         string
	}{
		{"at its start", Example, "", "Mon 2026-03-02 21:00", true, "Tue 2026-03-03 21:00", "Tue 2026-03-03 05:00"},
		{"at its end", Example, "", "Tue 2026-03-03 05:00", false, "Tue 2026-03-03 21:00", "Wed 2026-03-04 05:00"},
		{"Friday's runs into Saturday", Example, "", "Sat 2026-03-07 03:00", true,
			"Mon 2026-03-09 21:00", "Sat 2026-03-07 05:00"},
		{"Sunday has none to run into Monday", Example, "", "Mon 2026-03-09 03:00", false,
			"Mon 2026-03-09 21:00", "Tue 2026-03-10 05:00"},
		{"it follows summer time", Example, "", "Sat 2026-03-28 12:00", false,
			"Mon 2026-03-30 20:00", "Tue 2026-03-31 04:00"},
		{"a start in a skipped hour is not lost", "Sun 02:30-06:00 Europe/Berlin", "", "Sat 2026-03-28 12:00", false,
			"Sun 2026-03-29 01:00", "Sun 2026-03-29 04:00"},
		{"a window within a skipped hour is empty", "Sun 02:10-02:50 Europe/Berlin", "", "Sun 2026-03-22 12:00", false,
			"Sun 2026-04-05 00:10", "Sun 2026-04-05 00:50"},
		{"a repeated hour opens it once", "Sun 02:10-02:50 Europe/Berlin", "", "Sun 2026-10-25 00:20", true,
			"Sun 2026-11-01 01:10", "Sun 2026-10-25 00:50"},
		{"a repeated hour does not close it", "Sun 02:30-06:00 Europe/Berlin", "", "Sun 2026-10-25 01:10", true,
			"Sun 2026-11-01 01:30", "Sun 2026-10-25 05:00"},
		{"a day with no midnight", "Sun America/Santiago", "", "Sat 2026-09-05 12:00", false,
			"Sun 2026-09-06 04:00", "Mon 2026-09-07 03:00"},
		{"whole days join", "Fri-Mon", "", "Fri 2026-03-06 00:00", true, "Fri 2026-03-13 00:00", "Tue 2026-03-10 00:00"},
		{"always", "00:00-24:00", "", "Fri 2026-03-06 00:00", true, "", ""},
		{"no window at all", "", "", "Fri 2026-03-06 00:00", true, "", ""},
		{"only is a permission, and closes the rest of the week", "Mon 22:00-23:00", "", "Wed 2026-03-04 22:30", false,
			"Mon 2026-03-09 22:00", "Mon 2026-03-09 23:00"},
		{"never alone", "", "Mon-Fri 9:00-17:00", "Fri 2026-03-06 12:00", false,
			"Fri 2026-03-06 17:00", "Mon 2026-03-09 09:00"},
		{"never outranks only", "Sat; Sun", "Sat 00:00-08:00", "Sat 2026-03-07 01:00", false,
			"Sat 2026-03-07 08:00", "Mon 2026-03-09 00:00"},
		{"never covers only", "Sat", "Fri-Sun", "Sat 2026-03-07 01:00", false, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, at := Schedule{Only: must(t, c.only), Never: must(t, c.never)}, utc(t, c.at)
			if got := s.Open(at); got != c.open {
				t.Errorf("open is %v", got)
			}
			if got := s.NextOpening(at); !got.Equal(utc(t, c.opens)) {
				t.Errorf("opens at %v, want %s", got, c.opens)
			}
			if got := s.NextClosing(at); !got.Equal(utc(t, c.closes)) {
				t.Errorf("closes at %v, want %s", got, c.closes)
			}
		})
	}
}

// The naive twin walks through time, and goes by the latest reading that the clocks have shown.
func TestAgreesWithWatchingTheClock(t *testing.T) {
	const step = 15 * time.Minute
	random := rand.New(rand.NewPCG(1, 2))
	for zone, before := range map[string]string{
		"Europe/Berlin": "Wed 2026-10-21 00:00", "America/New_York": "Wed 2026-03-04 00:00",
		"Australia/Lord_Howe": "Wed 2026-04-01 00:00", "America/Santiago": "Wed 2026-04-01 00:00",
		"Pacific/Apia": "Tue 2011-12-27 00:00", "Europe/London": "Fri 2040-12-28 00:00",
	} {
		for range 20 {
			from, length := random.IntN(16)*random.IntN(7), 1+random.IntN(95)
			to := (from + length) % 96
			first := time.Weekday(random.IntN(7))
			w := must(t, fmt.Sprintf("%s,Sun %d:%02d-%d:%02d %s", first, from/4, from%4*15, to/4, to%4*15, zone))[0]
			var latest, change time.Time
			was := false
			for i := range 8 * 96 {
				at := utc(t, before).Add(time.Duration(i) * step)
				_, offset := at.In(w.Zone()).Zone()
				if reading := at.Add(time.Duration(offset) * time.Second); reading.After(latest) {
					latest = reading
				}
				opened := latest.Add(-time.Duration(from) * step)
				is := (opened.Weekday() == first || opened.Weekday() == time.Sunday) &&
					opened.Sub(opened.Truncate(day)) < time.Duration(length)*step
				if w.Contains(at) != is || i > 0 && (is != was) != at.Equal(change) {
					t.Fatalf("%s at %v: want open=%v, and the change was foretold for %v", w, at, is, change)
				}
				was, change = is, w.NextOpening(at)
				if is {
					change = w.NextClosing(at)
				}
			}
		}
	}
}

func TestReadsWhatPeopleType(t *testing.T) {
	want := must(t, Example)[0]
	for _, written := range []string{
		"\ufeff mon - FRI\t22:00 \u2013 6:00  Europe/Berlin\r\n", "Monday, Tues,Wed-Friday 22:00-06:00 Europe/Berlin;",
	} {
		got := must(t, written)[0]
		if got.days != want.days || got.from != want.from || got.to != want.to || got.zone.String() != "Europe/Berlin" {
			t.Errorf("%q is read as %+v", written, got)
		}
	}
}

func TestNamesWhatItCannotRead(t *testing.T) {
	for written, want := range map[string]string{
		" ; ":                           "want a window",
		"Mo-Fr":                         `"Mo" is not a day`,
		"Mon,":                          `"" is not a day`,
		"Europe/Berlin":                 "is not a day",
		"0 22 * * 1-5":                  "is not two times",
		"Mon 22:00":                     "is not two times",
		"Mon 22:00-24:01":               "is not two times",
		"Mon 24:00-01:00":               "is not two times",
		"Mon 9:60-10:00":                "is not two times",
		"Mon 06:00-06:00":               "starts when it ends",
		"Mon Tue":                       `"Tue" is not an IANA time zone`,
		"Mon Local":                     "is not an IANA time zone",
		"Mon 1:00-2:00 Europe/Berlim":   "is not an IANA time zone",
		"Mon 1:00-2:00 UTC Tue":         "comes after the time zone",
		strings.Repeat("Mon,", 99):      "at most 200 characters",
		strings.Repeat("Mon;", 1000000): "more than 50 windows",
	} {
		if _, err := ParseList(written); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", written, err, want)
		}
	}
}

func FuzzWindow(f *testing.F) {
	f.Add(Example)
	f.Add("sat , sun")
	f.Fuzz(func(t *testing.T, written string) {
		w, err := Parse(written)
		if err != nil {
			return
		}
		var again Window
		saved, err := json.Marshal(w)
		if err != nil || json.Unmarshal(saved, &again) != nil || !again.Equal(w) || again.days != w.days {
			t.Fatalf("%q is saved as %s, and read back as %+v", written, saved, again)
		}
		if opens := w.NextOpening(time.Unix(1e9, 0)); !opens.IsZero() && !w.Contains(opens) {
			t.Fatalf("%q is closed at its opening, %v", written, opens)
		}
	})
}
