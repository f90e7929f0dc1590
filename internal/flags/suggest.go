package flags

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Explain adds the flag that was probably meant to an error about an unknown one.
func Explain(fs *pflag.FlagSet, err error) error {
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) {
		return err
	}
	name := unknown.GetSpecifiedName()
	written := "--" + unknown.GetSpecifiedName()
	if short := unknown.GetSpecifiedShortnames(); short != "" {
		name, _, _ = strings.Cut(short, "=")
		written = "-" + name
	}
	// A manifest's list of arguments is not split on spaces, as a shell's line is.
	if first, rest, spaced := strings.Cut(name, " "); spaced && fs.Lookup(first) != nil {
		return fmt.Errorf("unknown flag %q: write it as --%s=%s", written, first, rest)
	}
	if meant := nearest(fs, strings.ToLower(name)); meant != "" {
		return fmt.Errorf("unknown flag %s: did you mean --%s?", written, meant)
	}
	return fmt.Errorf("unknown flag %s: see --help", written)
}

// nearest returns the flag that is a few typing errors from the name, or else the closest that contains it.
func nearest(fs *pflag.FlagSet, name string) string {
	best, least := "", 0
	fs.VisitAll(func(f *pflag.Flag) {
		d := text.Distance(name, f.Name)
		near := d <= (len(name)+1)/4 || len(name) >= 4 && strings.Contains(f.Name, name)
		if near && (best == "" || d < least) {
			best, least = f.Name, d
		}
	})
	return best
}
