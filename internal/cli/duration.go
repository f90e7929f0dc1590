package cli

import (
	"errors"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/text"
)

// length is the value of a flag that takes a time above zero, which may be in days.
type length time.Duration

func (l *length) Set(written string) error {
	d, err := text.ParseDuration(written)
	if err != nil {
		return err
	}
	if d <= 0 {
		return errors.New("it must be above zero, such as 90m, 6h or 2d")
	}
	*l = length(d)
	return nil
}

func (l *length) String() string {
	if *l == 0 {
		return "" // so that the help shows no default
	}
	return time.Duration(*l).String()
}

func (*length) Type() string { return "duration" }
