package flags

import (
	"errors"
	"fmt"
	"io"
	"strings"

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
	return set.fillFrom(under)
}

func (set *Set) fillFrom(under *Set) error {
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

// Overlay returns a new Set with the flags of a line, and each flag of this one that the line lacks.
func (set *Set) Overlay(line string) (*Set, error) {
	fs := pflag.NewFlagSet("", pflag.ContinueOnError)
	fs.SetOutput(io.Discard)
	over := newSet(fs, set.mode)
	switch err := fs.Parse(splitLine(line)); {
	case err != nil:
		return nil, Explain(fs, err)
	case fs.NArg() > 0:
		return nil, unexpected(fs.Arg(0))
	case fs.NFlag() == 0:
		return nil, errors.New("want flags, such as --consolidate")
	}
	return over, over.fillFrom(set)
}

// splitLine makes --name=value of each flag in a line. A value runs up to the next flag, so it may have spaces, with
// or without quotes around it.
func splitLine(line string) (args []string) {
	for word := range strings.FieldsSeq(line) {
		switch last := len(args) - 1; {
		case last < 0 || strings.HasPrefix(word, "--"):
			args = append(args, word)
		case strings.Contains(args[last], "="):
			args[last] += " " + word
		default:
			args[last] += "=" + word
		}
	}
	for i, arg := range args {
		if name, value, has := strings.Cut(arg, "="); has {
			args[i] = name + "=" + strings.Trim(value, `"'`)
		}
	}
	return args
}
