package cli

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/operator"
	"github.com/bellows-autoscaler/bellows/internal/operator/api"
)

// configure gives the settings what the input's ClusterAutoscaler, KubeDescheduler and installed autoscaler ask for,
// wherever the command line is silent, and says what it did.
func configure(s *flags.Settings, in *dump.Dump) []string {
	var c operator.Config
	_ = c.ReadEnvironment(os.Getenv) // only the names matter here, and they cannot be wrong
	p := c.Preview(slices.Concat(in.Machines, in.Resources), in.Policies)
	in.Warnings = append(in.Warnings, p.Warnings...)
	if p.Autoscaler != "" {
		// The resource may be newer than the Deployment, so it has the last word on its fields.
		others := []string{"--namespace=" + c.Namespace}
		var env map[string]string
		if in.Autoscaler != nil {
			env = in.Autoscaler.Env
			others = slices.DeleteFunc(in.Autoscaler.Args, func(arg string) bool {
				name, _, _ := strings.Cut(arg, "=")
				return api.IsFieldFlag(arg) ||
					slices.ContainsFunc(p.Flags, func(own string) bool { return strings.HasPrefix(own, name+"=") })
			})
		}
		in.Autoscaler = &dump.Autoscaler{Name: p.Autoscaler, Args: append(others, p.Flags...), Env: env}
	}
	scheduler := &dump.Autoscaler{Name: "Scheduler cluster", Args: p.SchedulerFlags}
	if a := in.Autoscaler; a != nil && p.HasScheduler { // it too may be newer than the Deployment
		isProfile := func(arg string) bool { return strings.HasPrefix(arg, "--scheduler-profile=") }
		a.Args = slices.DeleteFunc(a.Args, isProfile)
	}
	if p.Descheduling != nil {
		in.Warnings = slices.DeleteFunc(in.Warnings, func(w string) bool { return w == lacksKubeDescheduler })
	}
	return slices.Concat(adopt(s, in.Autoscaler), adopt(s, scheduler), adoptPolicy(s, p.Descheduling))
}

func adoptPolicy(s *flags.Settings, d *api.Descheduling) []string {
	const name = "KubeDescheduler " + api.DeschedulerName
	if d == nil {
		return nil
	} else if s.Policy.File != "" {
		return []string{"--policy-config-file overrides " + name}
	}
	note := "using the policy of " + name + ", which --policy-config-file can override"
	args, _ := d.RunFlags()
	s.AdoptPolicy(d.Policy, args)
	if !s.Given("max-bulk-soft-taint-count") { // neither of the operator's pods taints a node for a move
		s.Control.Plan.NoSoftTaints = true
	}
	if d.Policy.Predictive {
		note += "; its moves would only be logged, as in the mode Predictive"
	}
	return []string{note}
}

// fetchResources adds the operator's resources of a live cluster to the input.
func fetchResources(ctx context.Context, cfg *rest.Config, client kubernetes.Interface, in *dump.Dump) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	custom, err := dynamic.NewForConfig(cfg)
	if err == nil {
		in.Resources, in.Policies = operator.Fetch(ctx, client, custom)
	}
	return err
}
