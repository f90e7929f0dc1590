package flags

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Mode is the kind of command that takes the flags.
type Mode int

const (
	// Offline commands only work things out. They have no provider unless one is given.
	Offline Mode = iota
	// Live is the controller. It has the default provider unless another is given, and it takes no arguments.
	Live
	// Descheduler is descheduling alone, which has the descheduler's flags instead. It takes no arguments either.
	Descheduler
)

func (m Mode) table(s *Settings) []section {
	if m == Descheduler {
		return deschedulerTable(s)
	}
	if m == Offline {
		return append([]section{whatIf(s)}, table(s)...)
	}
	return table(s)
}

// Set is the table, registered on one command line.
type Set struct {
	mode  Mode
	flags *pflag.FlagSet
	given map[string]*texts
}

// texts is a pflag.Value that keeps what the user wrote, to be checked once the whole line is known.
type texts struct {
	all  []string
	form string
}

func (t *texts) Set(text string) error { t.all = append(t.all, text); return nil }
func (t *texts) String() string        { return strings.Join(t.all, ",") }
func (t *texts) Type() string          { return t.form }

// Parse reads an Offline command line that holds only flags. With none, it gives the defaults.
func Parse(args []string) (*Settings, error) {
	fs := pflag.NewFlagSet("", pflag.ContinueOnError)
	fs.SetOutput(io.Discard)
	set := newSet(fs, Offline)
	if err := fs.Parse(args); err != nil {
		return nil, Explain(fs, err)
	}
	if fs.NArg() > 0 {
		return nil, unexpected(fs.Arg(0))
	}
	return set.Settings()
}

// Register adds every flag to a command, with grouped help and completion. The command's RunE calls Settings.
func Register(cmd *cobra.Command, mode Mode) *Set {
	set := newSet(cmd.Flags(), mode)
	cmd.SetUsageFunc(set.usage)
	for _, f := range mode.rows(new(Settings)) {
		if f.value.choices != nil {
			// This fails only for a flag that is unknown or registered twice.
			_ = cmd.RegisterFlagCompletionFunc(f.name,
				cobra.FixedCompletions(f.value.choices, cobra.ShellCompDirectiveNoFileComp))
		}
	}
	return set
}

func newSet(fs *pflag.FlagSet, mode Mode) *Set {
	set := &Set{mode: mode, flags: fs, given: map[string]*texts{}}
	fs.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	for _, f := range mode.rows(new(Settings)) {
		set.given[f.name] = &texts{form: f.value.form}
		added := &pflag.Flag{Name: f.name, Usage: f.help, Value: set.given[f.name], Hidden: f.rank > rare}
		if len(f.name) == 1 {
			added.Shorthand = f.name
		}
		if f.value.form == "" {
			added.NoOptDefVal = "true"
		}
		fs.AddFlag(added)
	}
	return set
}

func (m Mode) rows(s *Settings) []flag {
	var all []flag
	for _, section := range m.table(s) {
		all = append(all, section.flags...)
	}
	return all
}

// Settings checks the parsed command line. An error names the flag at fault.
func (set *Set) Settings() (*Settings, error) {
	s, err := set.check()
	if err != nil {
		return nil, err
	}
	if err := s.loadPolicy(); err != nil {
		return nil, err
	}
	return s, nil
}

// apply sets each flag that was given, and names those that have no effect.
func (set *Set) apply() (s *Settings, idle []string, _ error) {
	s = new(Settings)
	all, defaults := set.mode.rows(s), Offline.rows(s)
	if set.mode == Descheduler {
		defaults = append(defaults, all...)
		s.Control.Plan.MovesOnly = true
	}
	for _, f := range defaults {
		if f.initial == "" {
			continue
		}
		if err := f.value.set(f.initial); err != nil {
			return nil, nil, fmt.Errorf("default of --%s: %w", f.name, err)
		}
	}
	if set.mode == Live {
		s.Provider.Name = provider.DefaultName()
	}
	for _, f := range all {
		given := set.given[f.name].all
		if len(given) == 0 {
			continue
		}
		s.given = append(s.given, f.name)
		if !f.value.repeats {
			given = given[len(given)-1:]
		}
		for _, written := range given {
			if f.value.form == "FILE" {
				if err := text.CheckPath(written); err != nil {
					return nil, nil, fmt.Errorf("invalid --%s: %w", f.name, err)
				}
			}
			if err := f.value.set(written); err != nil {
				return nil, nil, fmt.Errorf("invalid --%s %q: %w", f.name, written, err)
			}
		}
		if on, _ := parseBool(given[0]); f.rank == always && !on {
			idle = append(idle, "--"+f.name+"=false")
		} else if f.rank == inert || s.overrules(f.name) {
			idle = append(idle, "--"+f.name)
		}
	}
	if adjust := provider.Lookup(s.Provider.Name).Defaults; adjust != nil {
		adjust(&s.Control.Plan)
	}
	s.Control.Plan.Consolidate.MaxNodes = max(1,
		min(s.Control.Plan.Consolidate.MaxNodes, s.Control.MaxDrains, s.Control.MaxRemovals))
	s.Server.MaxStartup = max(s.Server.MaxStartup, s.Server.MaxInactivity, s.Server.MaxFailing)
	s.Lease.Namespace = cmp.Or(s.Lease.Namespace, s.Control.Namespace)
	return s, idle, nil
}

// check is Settings short of reading the policy.
func (set *Set) check() (*Settings, error) {
	s, idle, err := set.apply()
	if err != nil {
		return nil, err
	}
	stray, err := set.strayArguments()
	if err != nil {
		return nil, err
	}
	if set.mode == Offline && slices.Contains(s.Control.Plan.ScaleUp.Expanders, plan.GRPC) {
		idle = append(idle, "--expander=grpc (only run asks its server)")
	}
	idle = append(idle, s.Control.Plan.Scheduler.Unfollowed...)
	s.idle = slices.Concat(idle, stray)
	s.Notice = notice(s.idle)
	if err := set.conflict(s); err != nil {
		return nil, err
	}
	return s, nil
}

func notice(idle []string) string {
	if len(idle) == 0 {
		return ""
	}
	return "accepted, but without effect here: " + strings.Join(idle, ", ")
}

// overrules reports whether flags that stand earlier in the table leave this one with nothing to do.
func (s *Settings) overrules(name string) bool {
	switch name {
	case "policy-dry-run", "descheduling-interval", "evictions-in-background":
		return s.Policy.File == ""
	case "repair-nodes-after":
		return !s.Control.Plan.Replace.Repair
	case "grpc-expander-url", "grpc-expander-cert":
		return !slices.Contains(s.Control.Plan.ScaleUp.Expanders, plan.GRPC)
	}
	return s.Provider.ignores(name)
}

// strayArguments describes the arguments that working cluster-autoscaler manifests have by mistake, and that it
// ignores. Any other is refused, so that "run dump.yaml" does not go on to act on a real cluster.
func (set *Set) strayArguments() ([]string, error) {
	if set.mode == Offline {
		return nil, nil
	}
	var stray []string
	for _, arg := range set.flags.Args() {
		if _, err := parseBool(arg); err == nil {
			stray = append(stray, fmt.Sprintf("the argument %q (a switch takes its value as --name=%s)", arg, arg))
		} else if arg != "" && path.Base(arg) != "cluster-autoscaler" && path.Base(arg) != "descheduler" {
			return nil, unexpected(arg)
		}
	}
	return stray, nil
}

func unexpected(arg string) error {
	return fmt.Errorf("unexpected argument %q: want only flags, each as --name=value", arg)
}

// conflict finds flags that are valid alone and not together.
func (set *Set) conflict(s *Settings) error {
	grow, lease := s.Control.Plan.ScaleUp, s.Lease
	for _, name := range grow.BypassedSchedulers {
		if len(grow.AllowedSchedulers) > 0 && !slices.Contains(grow.AllowedSchedulers, name) {
			return fmt.Errorf("--bypassed-scheduler-names has %q, which --allowed-scheduler-names lacks", name)
		}
	}
	switch {
	case set.flags.Changed("max-graceful-termination-sec") && set.given["drain-priority-config"].String() != "":
		return errors.New(
			"--drain-priority-config and --max-graceful-termination-sec both cap grace periods: give only one")
	case slices.Contains(grow.Expanders, plan.GRPC) && (s.Expander.URL == "" || s.Expander.Cert == ""):
		return errors.New("--expander=grpc needs --grpc-expander-url and --grpc-expander-cert")
	case lease.Enabled && lease.Duration <= lease.RenewDeadline:
		return fmt.Errorf("--leader-elect-lease-duration (%s) must be longer than --leader-elect-renew-deadline (%s)",
			lease.Duration, lease.RenewDeadline)
	case lease.Enabled && (lease.RetryPeriod == 0 || lease.RenewDeadline <= lease.RetryPeriod*6/5):
		return fmt.Errorf(
			"--leader-elect-retry-period (%s) must be above zero and under five sixths of "+
				"--leader-elect-renew-deadline (%s)", lease.RetryPeriod, lease.RenewDeadline)
	case set.mode == Descheduler:
		return deschedulerConflict(s)
	}
	return nil
}
