package sim

import (
	"errors"
	"regexp"
	"strconv"
	"time"
)

var (
	daysPattern  = regexp.MustCompile(`^(\d{1,4})d ?(.*)$`)
	clockPattern = regexp.MustCompile(`^(\d{1,3}):([0-5]\d)(?::([0-5]\d))?$`)
)

// parseDuration reads 90s, 1h30m, 09:30, 2d, 2d 09:30 and never.
func parseDuration(s string) (time.Duration, error) {
	if s == "never" {
		return Never, nil
	}
	days := 0
	if m := daysPattern.FindStringSubmatch(s); m != nil {
		days, _ = strconv.Atoi(m[1])
		if s = m[2]; s == "" {
			s = "0"
		}
	}
	d, err := time.ParseDuration(clockPattern.ReplaceAllString(s, "${1}h${2}m0${3}s"))
	if err != nil || d < 0 || d > Never {
		return 0, errors.New("a time such as 90s, 1h30m, 09:30 or 2d")
	}
	return time.Duration(days)*day + d, nil
}
