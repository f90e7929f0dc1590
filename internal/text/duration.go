package text

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"time"
)

var leadingDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(\d.*)?$`)

var errDuration = errors.New("want a duration with its unit, such as 90s, 1h30m or 7d")

// ParseDuration reads what time.ParseDuration does, and a leading number of days of 24 hours: 7d, 1.5d, 1d12h.
func ParseDuration(s string) (time.Duration, error) {
	hours, rest := "0", s
	m := leadingDays.FindStringSubmatch(s)
	if m != nil {
		hours, rest = m[1]+"h", cmp.Or(m[2], "0")
	}
	hourPerDay, dayErr := time.ParseDuration(hours)
	d, err := time.ParseDuration(rest)
	if dayErr != nil || err != nil || hourPerDay > (math.MaxInt64-max(0, d))/24 {
		return 0, errDuration
	}
	return 24*hourPerDay + d, nil
}
