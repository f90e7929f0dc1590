package flags

import (
	"io"
	"slices"

	"github.com/spf13/pflag"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// tuningFlags are those that may be taken from a manifest that we merely found: they steer decisions, and name no
// file to open and no address to call.
func tuningFlags(s *Settings) []flag {
	others := []string{"nodes", "node-group-auto-discovery", "namespace", "feature-gates", "scan-interval",
		"status-config-map-name", "scheduler-profile"}
	found := slices.DeleteFunc(slices.Concat(groupFlags(s), clusterFlags(s), runFlags(s), reportFlags(s)),
		func(f flag) bool { return !slices.Contains(others, f.name) })
	return slices.DeleteFunc(slices.Concat(found, limitFlags(s), growFlags(s), shrinkFlags(s), drainFlags(s),
		healthFlags(s), windowFlags(s), replaceFlags(s), consolidateFlags(s), capacityFlags(s)),
		func(f flag) bool {
			return slices.Contains([]string{"FILE", "DIR", "URL", "ADDRESS", "HOST:PORT"}, f.value.form)
		})
}

// Steers reports whether a flag only steers decisions. One that says where to work, or what to open or call, does not.
func Steers(name string) bool {
	places := []string{"nodes", "node-group-auto-discovery", "namespace", "status-config-map-name"}
	return !slices.Contains(places, name) &&
		slices.ContainsFunc(tuningFlags(new(Settings)), func(f flag) bool { return f.name == name })
}

// rivals are flags that set the same thing under two names.
var rivals = map[string]string{
	"max-empty-bulk-delete": "max-scale-down-parallelism", "max-scale-down-parallelism": "max-empty-bulk-delete",
	"max-graceful-termination-sec": "drain-priority-config", "drain-priority-config": "max-graceful-termination-sec",
}

// parseFound reads a command line of any version, as far as it can.
func parseFound(args []string) *Set {
	fs := pflag.NewFlagSet("", pflag.ContinueOnError)
	fs.SetOutput(io.Discard)
	fs.ParseErrorsAllowlist.UnknownFlags = true
	set := newSet(fs, Offline)
	_ = fs.Parse(args) // what came before a fault is kept
	return set
}

// Tuning reduces an installed autoscaler's command line to --cloud-provider and the flags that Adopt takes, each as
// --name=value.
func Tuning(args []string) (kept []string) {
	found := parseFound(args)
	for _, f := range append(tuningFlags(new(Settings)), flag{name: "cloud-provider"}) {
		for _, text := range found.given[f.name].all {
			kept = append(kept, "--"+f.name+"="+text)
		}
	}
	return kept
}

// Adopt takes from an installed autoscaler's command line the flags that tune decisions and that our own lacks. It
// returns those that it took, and the names of those whose values it cannot use. It never takes the provider, so a
// cloud is called only if the user names it.
func (s *Settings) Adopt(args []string) (taken, unusable []string) {
	found, trial := parseFound(args), new(Settings)
	trials := tuningFlags(trial)
	for i, f := range tuningFlags(s) {
		given := found.given[f.name].all
		if len(given) == 0 || s.Given(f.name) || s.Given(rivals[f.name]) {
			continue
		}
		if s.ofAnotherProvider(f.name, found.given["cloud-provider"].String()) {
			continue
		}
		if !f.value.repeats {
			given = given[len(given)-1:]
		}
		for _, text := range given {
			if trials[i].value.set(text) != nil ||
				f.name == "expander" && slices.Contains(trial.Control.Plan.ScaleUp.Expanders, plan.GRPC) {
				unusable = append(unusable, "--"+f.name)
			} else if f.value.set(text) == nil {
				taken = append(taken, "--"+f.name+"="+text)
			}
		}
	}
	return taken, slices.Compact(unusable)
}

// ofAnotherProvider reports whether a flag names groups in the terms of a provider other than ours.
func (s *Settings) ofAnotherProvider(name, theirs string) bool {
	if name != "nodes" && name != "node-group-auto-discovery" {
		return false
	}
	if theirs == "" {
		theirs = provider.DefaultName()
	}
	if s.Provider.Name != "" {
		return s.Provider.Name != theirs
	}
	if name == "nodes" {
		return provider.Lookup(theirs).Inference == nil
	}
	return !provider.Lookup(theirs).MachineAPI
}

// Given reports whether the command line has this flag.
func (s *Settings) Given(name string) bool { return slices.Contains(s.given, name) }
