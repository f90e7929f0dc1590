package rig

import (
	"encoding/json"
	"slices"
)

// Plan is the output of bellows plan -o json. It is declared apart from the product's types, as a script would
// declare it, so that renaming a field breaks a test.
type Plan struct {
	Summary struct {
		Nodes, Pods, Pending          int
		HourlyCost, PlannedHourlyCost float64
	}
	ScaleUp []struct {
		Group string
		Add   int
	}
	Remove []string
	Evict  []struct{ Pod, From, To, Reason string }

	Nodes, Pods, Groups Verdicts
	Warnings            []string
}

// Verdict is the word on a node, a pending pod or a group.
type Verdict struct {
	Name, Group, Verdict, Reason, Message, Fix string
	Min, Max, Size                             int
	Warnings                                   []struct{ Reason, Message string }
}

// Verdicts is a list by name.
type Verdicts []Verdict

// Of returns the verdict on a name, or an empty one.
func (vs Verdicts) Of(name string) Verdict {
	if i := slices.IndexFunc(vs, func(v Verdict) bool { return v.Name == name }); i >= 0 {
		return vs[i]
	}
	return Verdict{}
}

// Plan runs bellows plan on the live cluster.
func (c *Cluster) Plan(as *Identity, flags ...string) Plan {
	c.t.Helper()
	result := c.Run(Command{As: as, Args: append([]string{"plan", "-o", "json"}, flags...)})
	var plan Plan
	if err := json.Unmarshal([]byte(result.Stdout), &plan); err != nil || result.Code != 0 {
		c.t.Fatalf("bellows plan exited with %d (%v):\n%s%s", result.Code, err, result.Stdout, result.Stderr)
	}
	return plan
}
