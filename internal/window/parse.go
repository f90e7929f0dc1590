package window

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // the image has no zone files
	"unicode"
)

const (
	// Example shows the form of a window.
	Example = "Mon-Fri 22:00-06:00 Europe/Berlin"
	// MaxWindows is the most that one list may have.
	MaxWindows = 50
	maxLength  = 200
)

var (
	typography = strings.NewReplacer("\ufeff", "", "\u2013", "-", "\u2014", "-")
	looseJoint = regexp.MustCompile(` ?([-,]) ?`)
	clockTime  = regexp.MustCompile(`^([0-9]{1,2}):([0-5][0-9])$`)
)

// Parse reads "[DAYS] [HH:MM-HH:MM] [ZONE]", with days or times or both.
//
// DAYS are English names or ranges of them, joined by commas. They are the days on which the window opens: one that
// ends before it starts runs on into the next day. ZONE is an IANA name. What is left out is every day, the whole day
// and UTC.
func Parse(written string) (Window, error) {
	if len(written) > maxLength {
		return Window{}, fmt.Errorf("a window has at most %d characters", maxLength)
	}
	tidy := strings.Join(strings.Fields(typography.Replace(written)), " ")
	w := Window{to: day, zone: time.UTC, text: looseJoint.ReplaceAllString(tidy, "$1")}
	parts := strings.Fields(w.text)
	if len(parts) == 0 {
		return Window{}, errors.New("want a window such as " + Example)
	}
	days := "Mon-Sun"
	if !startsWithDigit(parts[0]) {
		days, parts = parts[0], parts[1:]
	}
	err := w.readDays(days)
	if err == nil && len(parts) > 0 && startsWithDigit(parts[0]) {
		err = w.readTimes(parts[0])
		parts = parts[1:]
	}
	if err == nil && len(parts) > 0 {
		w.zone, err = parseZone(parts[0])
	}
	if err == nil && len(parts) > 1 {
		err = fmt.Errorf("%q comes after the time zone", parts[1])
	}
	if err != nil {
		return Window{}, fmt.Errorf("%w; a window looks like %s", err, Example)
	}
	return w, nil
}

// ParseList reads one or more windows, separated by semicolons or line ends.
func ParseList(written string) ([]Window, error) {
	var all []Window
	for entry := range strings.FieldsFuncSeq(written, func(r rune) bool { return r == ';' || r == '\n' }) {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		w, err := Parse(entry)
		if err != nil {
			return nil, err
		}
		all = append(all, w)
		if len(all) > MaxWindows {
			return nil, fmt.Errorf("there are more than %d windows", MaxWindows)
		}
	}
	if len(all) == 0 {
		return nil, errors.New("want a window such as " + Example)
	}
	return all, nil
}

// MarshalText writes the window as it was written.
func (w Window) MarshalText() ([]byte, error) { return []byte(w.text), nil }

// UnmarshalText is Parse.
func (w *Window) UnmarshalText(written []byte) (err error) {
	*w, err = Parse(string(written))
	return err
}

func startsWithDigit(s string) bool { return unicode.IsDigit(rune(s[0])) }

func (w *Window) readDays(list string) error {
	for entry := range strings.SplitSeq(list, ",") {
		firstName, lastName, isRange := strings.Cut(entry, "-")
		if !isRange {
			lastName = firstName
		}
		first, err := parseDay(firstName)
		if err != nil {
			return err
		}
		last, err := parseDay(lastName)
		if err != nil {
			return err
		}
		for d := first; d != last; d = (d + 1) % 7 {
			w.days[d] = true
		}
		w.days[last] = true
	}
	return nil
}

// parseDay reads a day's name, or its first three letters or more.
func parseDay(name string) (time.Weekday, error) {
	for d := range time.Weekday(7) {
		if len(name) >= 3 && strings.HasPrefix(strings.ToLower(d.String()), strings.ToLower(name)) {
			return d, nil
		}
	}
	return 0, fmt.Errorf("%q is not a day of the week", name)
}

func (w *Window) readTimes(span string) error {
	start, end, _ := strings.Cut(span, "-")
	from, okFrom := parseClock(start)
	to, okTo := parseClock(end)
	switch {
	case !okFrom || !okTo || from == day:
		return fmt.Errorf("%q is not two times of day from 00:00 to 24:00", span)
	case from == to:
		return fmt.Errorf("%s starts when it ends (a whole day is 00:00-24:00)", span)
	case to < from:
		to += day
	}
	w.from, w.to = from, to
	return nil
}

func parseClock(written string) (time.Duration, bool) {
	m := clockTime.FindStringSubmatch(written)
	if m == nil {
		return 0, false
	}
	hours, _ := strconv.Atoi(m[1]) // the pattern has checked both
	minutes, _ := strconv.Atoi(m[2])
	d := time.Duration(hours)*time.Hour + time.Duration(minutes)*time.Minute
	return d, d <= day
}

// parseZone refuses the machine's own zone, which differs between a laptop and a pod.
func parseZone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("%q is not an IANA time zone (letter case matters)", name)
	}
	return zone, nil
}
