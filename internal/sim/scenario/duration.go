package scenario

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/text"
)

// clockPattern is a time of day, perhaps after a number of days.
var clockPattern = regexp.MustCompile(`^(\d+d)?(\d{1,3}):([0-5]\d)(?::([0-5]\d))?$`)

// ParseDuration reads 90s, 1h30m, 09:30, 2d, 2d 09:30 and never.
func ParseDuration(s string) (time.Duration, error) {
	if s == "never" {
		return Never, nil
	}
	s = strings.Replace(s, "d ", "d", 1)
	d, err := text.ParseDuration(clockPattern.ReplaceAllString(s, "${1}${2}h${3}m0${4}s"))
	if err != nil || d < 0 || d > Never {
		return 0, errors.New("a time such as 90s, 1h30m, 09:30 or 2d")
	}
	return d, nil
}
