package flags

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Installed is the command line of a controller that runs elsewhere.
type Installed struct {
	// Settings leave out whatever is refused or unknown, but name the provider even if Bellows lacks it.
	*Settings

	// Refusal is the error with which the controller would end.
	Refusal error
	// Unknown names the flags whose value holds a $(VARIABLE).
	Unknown []string
}

// ParseInstalled makes what it can of a manifest's arguments. It reads no file, since the paths are a container's:
// the Settings have neither the policy nor the scheduler's configuration.
func ParseInstalled(mode Mode, args []string) Installed {
	parse := func(lenient bool) (*Set, error) {
		fs := pflag.NewFlagSet("", pflag.ContinueOnError)
		fs.SetOutput(io.Discard)
		fs.ParseErrorsAllowlist.UnknownFlags = lenient
		set := newSet(fs, mode)
		err := fs.Parse(args)
		set.given["scheduler-config-file"].all = nil
		return set, Explain(fs, err)
	}
	var in Installed
	strict, refusal := parse(false)
	lenient, _ := parse(true) // what came before an error still counts
	var provider string
	for _, f := range mode.rows(new(Settings)) {
		given := lenient.given[f.name]
		if slices.ContainsFunc(given.all, func(text string) bool { return strings.Contains(text, "$(") }) {
			in.Unknown = append(in.Unknown, f.name)
			given.all = nil
			strict.given[f.name].all = nil
		}
		if f.name == "cloud-provider" && len(given.all) > 0 {
			provider = given.all[len(given.all)-1]
		}
		given.all = slices.DeleteFunc(given.all, func(text string) bool { return f.value.set(text) != nil })
	}
	in.Refusal = refusal
	if refusal == nil {
		in.Settings, in.Refusal = strict.check()
	}
	if in.Refusal != nil {
		in.Settings, _, _ = lenient.apply()
		if in.Settings != nil && provider != "" {
			in.Provider.Name = provider
		}
	}
	return in
}
