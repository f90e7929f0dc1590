package cli

import (
	"regexp"
	"testing"
	"time"
)

// FuzzAge compares with time.ParseDuration, to which a day is 24 hours.
func FuzzAge(f *testing.F) {
	for _, written := range []string{"90m", "2d", "-1d", "1.5d", "1h2d", "65535d"} {
		f.Add(written)
	}
	days := regexp.MustCompile(`^([0-9]+)d$`)
	f.Fuzz(func(t *testing.T, written string) {
		want, _ := time.ParseDuration(written)
		if m := days.FindStringSubmatch(written); m != nil {
			hours, err := time.ParseDuration(m[1] + "h")
			if want = 65535 * 24 * time.Hour; err == nil && hours < want/24 {
				want = 24 * hours
			}
		}
		if got := parseAge(written); got != want {
			t.Errorf("%q: got %v, want %v", written, got, want)
		}
	})
}
