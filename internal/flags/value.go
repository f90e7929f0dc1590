package flags

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/text"
)

// value says how a flag's text is checked and where it goes. Every constructor takes nil for "nowhere".
type value struct {
	// form stands for the value in help. It is empty for a switch, which takes a value only after "=".
	form    string
	repeats bool
	choices []string
	set     func(text string) error
}

func (v value) as(form string) value {
	v.form = form
	return v
}

// scalar is a value of which the last one given wins.
func scalar[T any](into *T, form string, parse func(string) (T, error)) value {
	return value{form: form, set: func(text string) error {
		parsed, err := parse(text)
		if err == nil && into != nil {
			*into = parsed
		}
		return err
	}}
}

// each is a value that adds up when the flag is repeated.
func each(into *[]string, parse func(string) ([]string, error)) value {
	return value{repeats: true, set: func(text string) error {
		parsed, err := parse(text)
		if into != nil {
			*into = append(*into, parsed...)
		}
		return err
	}}
}

func str(into *string) value {
	return scalar(into, "TEXT", func(text string) (string, error) { return text, nil })
}

func strs(into *[]string) value {
	return each(into, func(text string) ([]string, error) { return []string{text}, nil })
}

func list(into *[]string) value {
	return each(into, func(text string) ([]string, error) {
		if text == "" {
			return nil, nil
		}
		return strings.Split(text, ","), nil
	}).as("NAME,...")
}

func oneOf(into *string, choices ...string) value {
	v := scalar(into, "NAME", func(text string) (string, error) { return text, among(text, choices) })
	v.choices = choices
	return v
}

// orDefault leaves the default in place if the value is empty.
func orDefault(v value) value {
	set := v.set
	v.set = func(text string) error {
		if text == "" {
			return nil
		}
		return set(text)
	}
	return v
}

func among(text string, choices []string) error {
	if slices.Contains(choices, text) {
		return nil
	}
	last := len(choices) - 1
	if last == 0 {
		return fmt.Errorf("want %s", choices[0])
	}
	return fmt.Errorf("want %s or %s", strings.Join(choices[:last], ", "), choices[last])
}

func boolean(into *bool) value { return scalar(into, "", parseBool) }

// optional is a switch that stays nil unless it is given.
func optional(into **bool) value {
	return scalar(into, "", func(text string) (*bool, error) {
		on, err := parseBool(text)
		return &on, err
	})
}

func parseBool(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("want true or false")
	}
	return on, nil
}

func integer(into *int) value {
	return scalar(into, "N", func(text string) (int, error) {
		n, err := strconv.ParseInt(text, 0, 0)
		if err != nil {
			return 0, errors.New("want a whole number")
		}
		return int(n), nil
	})
}

func count(into *int) value {
	return scalar(into, "N", func(text string) (int, error) {
		n, err := strconv.ParseInt(text, 0, 0)
		if err != nil || n < 0 {
			return 0, errors.New("want a whole number, 0 or more")
		}
		return int(n), nil
	})
}

func number(into *float64) value {
	return between(into, -math.MaxFloat32, math.MaxFloat32, "want a number").as("NUMBER")
}

func ratio(into *float64) value {
	return between(into, 0, 1, "want a share from 0 to 1, such as 0.5").as("SHARE")
}

func percent(into *float64) value {
	return between(into, 0, 100, "want a percentage from 0 to 100").as("PERCENT")
}

func between(into *float64, low, high float64, complaint string) value {
	return scalar(into, "", func(text string) (float64, error) {
		if x, err := strconv.ParseFloat(text, 64); err == nil && low <= x && x <= high {
			return x, nil
		}
		return 0, errors.New(complaint)
	})
}

func duration(into *time.Duration) value { return atLeast(into, 0, "must not be negative") }

// period is a duration that cannot be zero: it paces a loop, or bounds a wait that is never over at once.
func period(into *time.Duration) value { return atLeast(into, 1, "must be more than zero") }

func atLeast(into *time.Duration, least time.Duration, complaint string) value {
	return scalar(into, "DURATION", func(text string) (time.Duration, error) {
		d, err := parseSignedDuration(text)
		if err == nil && d < least {
			err = errors.New(complaint)
		}
		return d, err
	})
}

func parseSignedDuration(given string) (time.Duration, error) {
	d, err := text.ParseDuration(given)
	if err != nil {
		return 0, errors.New("want a duration with its unit, such as 30s, 10m or 1h30m")
	}
	return d, nil
}
