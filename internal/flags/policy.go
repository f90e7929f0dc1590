package flags

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/document"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/policy/policyfile"
)

// Policy is the file of the descheduling policy.
type Policy struct {
	File   string
	DryRun bool // --policy-dry-run
	// Content is what Control.Policy was made from, and Warnings are about that.
	Content  []byte
	Warnings []string
}

func policyFlags(s *Settings) []flag {
	return []flag{
		{"policy-config-file", str(&s.Policy.File).as("FILE"), "", common,
			"A DeschedulerPolicy, whose moves join the plan. A change is picked up without a restart"},
		{"policy-dry-run", boolean(&s.Policy.DryRun), "", common,
			"Only log the policy's moves, and scale as if there were none"},
		{"descheduling-interval", duration(&s.Control.CycleInterval), "", rare,
			"From the start of one cycle of the policy to the start of the next. Unset, --scan-interval, " +
				"or 5m after a cycle that evicts under a policy with limits"},
		{"evictions-in-background", boolean(&s.Control.Plan.BackgroundEvictions), "", rare,
			"The descheduler's feature gate EvictionsInBackground"},
	}
}

// Read returns the file as it is now, or enough of it for Parse to refuse it as too large.
func (p *Policy) Read() ([]byte, error) {
	file, err := os.Open(p.File)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 4*document.MaxBytes))
}

// Parse makes a policy of what Read returned.
func (p *Policy) Parse(content []byte) (_ *policy.Policy, warnings []string, _ error) {
	parsed, warnings, err := policyfile.Parse(p.File, bytes.NewReader(content))
	if err != nil {
		return nil, nil, err
	}
	parsed.Predictive = p.DryRun
	return parsed, warnings, nil
}

// AdoptPolicy takes a policy that was found in the input, with those of its flags that our own command line lacks.
func (s *Settings) AdoptPolicy(p *policy.Policy, args []string) {
	found := parseFound(args)
	for _, f := range policyFlags(s) {
		if given := found.given[f.name].all; len(given) > 0 && !s.Given(f.name) && f.value.form != "FILE" {
			_ = f.value.set(given[len(given)-1]) // a bad value leaves the default
		}
	}
	s.Control.Policy, p.Predictive = p, s.Policy.DryRun
	s.idle = slices.DeleteFunc(s.idle, func(name string) bool {
		return slices.ContainsFunc(policyFlags(s), func(f flag) bool { return name == "--"+f.name })
	})
	s.Notice = notice(s.idle)
}

func (s *Settings) loadPolicy() (err error) {
	p := &s.Policy
	if p.File == "" {
		return nil
	}
	if p.Content, err = p.Read(); err != nil {
		return fmt.Errorf("--policy-config-file: %w", err)
	}
	s.Control.Policy, p.Warnings, err = p.Parse(p.Content)
	return err
}
