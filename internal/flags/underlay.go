package flags

import (
	"fmt"
	"io"

	"github.com/spf13/pflag"
)

// Underlay takes from another command line each flag that this one lacks.
func (set *Set) Underlay(args []string) error {
	fs := pflag.NewFlagSet("", pflag.ContinueOnError)
	fs.SetOutput(io.Discard)
	under := newSet(fs, set.mode)
	if err := fs.Parse(args); err != nil {
		return Explain(fs, err)
	}
	for name, given := range under.given {
		if set.flags.Changed(name) {
			continue
		}
		for _, text := range given.all {
			if err := set.flags.Set(name, text); err != nil {
				return fmt.Errorf("--%s: %w", name, err)
			}
		}
	}
	return nil
}
