package text

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Some joins the first few items and counts the rest.
func Some(items []string, separator string) string {
	const most = 3
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:most], separator), separator, len(items)-most)
}

// Clock writes the end of a timer. Messages give times and not time left, so that they hold still between decisions.
func Clock(t time.Time) string { return t.UTC().Format("15:04:05 UTC") }

// Date writes a time that may be days away, in its own zone.
func Date(t time.Time) string { return t.Format("Mon 2 Jan 15:04 MST") }

// Duration writes a duration without its zero tail: 10m, not 10m0s.
func Duration(d time.Duration) string {
	s := d.Round(time.Second).String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// Either picks one of two wordings: the first if yes, and otherwise the second.
func Either(yes bool, a, b string) string {
	if yes {
		return a
	}
	return b
}

// Cut shortens text to at most limit bytes, between characters.
func Cut(s string, limit int) string {
	const mark = "..."
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-len(mark)], "") + mark
}

// HasAny reports whether a text contains one of the parts.
func HasAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}
