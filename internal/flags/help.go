package flags

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// usage prints the command's own flags and then, by section, those of the table that matter to it.
func (set *Set) usage(cmd *cobra.Command) error {
	var b strings.Builder
	fmt.Fprintf(&b, "Usage:\n  %s\n", cmd.UseLine())
	if cmd.HasExample() {
		fmt.Fprintf(&b, "\nExamples:\n%s\n", cmd.Example)
	}
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if set.given[f.Name] == nil && f.Name != "help" {
			own.AddFlag(f)
		}
	})
	if own.HasFlags() {
		fmt.Fprintf(&b, "\nFlags:\n%s", own.FlagUsagesWrapped(width))
	}
	lowest := common
	rest := fmt.Sprintf("cluster-autoscaler %s is accepted.\nFor the full list: %s help flags", Upstream,
		cmd.Root().DisplayName())
	if set.mode == Descheduler {
		lowest = rare
		rest = "the descheduler " + UpstreamDescheduler + " is accepted."
	}
	for _, s := range set.mode.table(new(Settings)) {
		if set.mode != Offline || !s.live {
			s.describe(&b, lowest)
		}
	}
	fmt.Fprintf(&b, "\nEvery flag of %s\n", rest)
	_, err := io.WriteString(cmd.OutOrStderr(), b.String())
	return err
}

// Listing describes every flag, for a terminal.
func Listing() string {
	var b strings.Builder
	fmt.Fprintf(&b, "The flags of cluster-autoscaler %s, and Bellows' own. "+
		"Those with no\ndescription change nothing, and a notice says so when they are given.\n", Upstream)
	for _, s := range table(new(Settings)) {
		s.describe(&b, inert)
	}
	return b.String()
}

const width = 80

// describe writes the section's flags down to the given rank, and nothing if there are none.
func (s section) describe(b *strings.Builder, lowest rank) {
	heading := "\n" + s.title + ":\n"
	for _, f := range s.flags {
		if f.rank > lowest {
			continue
		}
		b.WriteString(heading)
		heading = ""
		line := "  " + f.synopsis()
		if f.initial != "" {
			line += "  (default " + f.initial + ")"
		}
		if f.value.repeats {
			line += "  (repeatable)"
		}
		b.WriteString(line + "\n")
		if f.help == "" {
			continue
		}
		const indent = "     "
		line = indent
		for word := range strings.FieldsSeq(f.help) {
			if len(line)+1+len(word) > width {
				b.WriteString(line + "\n")
				line = indent
			}
			line += " " + word
		}
		b.WriteString(line + "\n")
	}
}

func (f flag) synopsis() string {
	if f.value.form == "" {
		return "--" + f.name
	}
	return "--" + f.name + "=" + f.value.form
}
