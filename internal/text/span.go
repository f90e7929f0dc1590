package text

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Span writes a length of time to the second, without the parts that are zero: 2d12h, 24h, 1m30s.
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	d = d.Round(time.Second)
	if d == 0 {
		return "0s"
	}
	days, hours := d/day, d%day/time.Hour
	if days == 1 {
		days, hours = 0, hours+24
	}
	parts := []string{
		fmt.Sprintf("%dd", days), fmt.Sprintf("%dh", hours),
		fmt.Sprintf("%dm", d%time.Hour/time.Minute), fmt.Sprintf("%ds", d%time.Minute/time.Second),
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part[0] == '0' }), "")
}
