package policy

import (
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Why the pod of a virtual machine is left alone for now.
const (
	ReasonMigrating         cluster.Reason = "Migrating"
	ReasonMigrationCooldown cluster.Reason = "MigrationCooldown"
)

// VirtualMachine is the kind that owns the pod of a KubeVirt virtual machine.
const VirtualMachine = "VirtualMachineInstance"

// Cooldown is the plugin KubevirtMigrationAware: how long a virtual machine rests after a migration.
type Cooldown struct {
	Base, Max time.Duration
	// Window is how long a migration counts towards doubling the next cool-down.
	Window time.Duration
}

// Migrations is one reading of KubeVirt's VirtualMachineInstances.
type Migrations struct {
	Read time.Time
	// Latest holds, by "namespace/name", each virtual machine that has migrated or is migrating.
	Latest map[string]Migration
	// Nodes holds when a migration from or to each node last ended. For one under way that is Read.
	Nodes map[string]time.Time
}

// Migration is a virtual machine's latest, whether or not it succeeded.
type Migration struct {
	// End is zero while it is under way.
	Start, End time.Time
	// Earlier holds the ends of those before it.
	Earlier []time.Time
}

// until is when the cool-down ends. It lasts at least as long as the migration did, and doubles for each earlier
// migration in the window.
func (c *Cooldown) until(m Migration, now time.Time) time.Time {
	rest := c.Base
	if !m.Start.IsZero() {
		rest = max(rest, m.End.Sub(m.Start))
	}
	rest = min(rest, c.Max)
	for _, end := range m.Earlier {
		if now.Sub(end) < c.Window {
			rest += min(rest, c.Max-rest)
		}
	}
	return m.End.Add(rest)
}

// MigrationWindow is for how long the policy needs migrations remembered. It is zero if no profile follows them.
func (p *Policy) MigrationWindow() (longest time.Duration) {
	for _, profile := range p.Profiles {
		if c := profile.Evictor.Cooldown; c != nil {
			longest = max(longest, c.Window)
		}
	}
	return longest
}

// Resting says why the pod of a virtual machine must not be asked to migrate yet, or returns nil.
func (e evictor) Resting(p *cluster.Pod) *cluster.Finding {
	if e.Cooldown == nil || p.Owner.Kind != VirtualMachine || p.Finished() {
		return nil
	}
	usage := e.judge.Usage
	if usage == nil || usage.Migrations == nil {
		return protected("its virtual machine may be migrating, and virtualmachineinstances cannot be read",
			"grant list on virtualmachineinstances.kubevirt.io")
	}
	// A second pod is the target of a migration. So may be one that is newer than the reading.
	target := func(s Placed) bool { return s.Pod.Key != p.Key && !s.Pod.Finished() }
	m, migrated := usage.Migrations.Latest[p.Namespace+"/"+p.Owner.Name]
	if migrated && m.End.IsZero() || p.Created.After(usage.Migrations.Read) ||
		slices.ContainsFunc(e.judge.Family(p.Owner), target) {
		return new(cluster.Findingf(ReasonMigrating, "its virtual machine is migrating or has just started"))
	}
	if until := e.Cooldown.until(m, e.judge.Now); migrated && e.judge.Now.Before(until) {
		return new(cluster.Findingf(ReasonMigrationCooldown, "its virtual machine migrated at %s, and rests until %s",
			text.Clock(m.End), text.Clock(until)).WithFix("lower migrationCooldown"))
	}
	return nil
}

// LastMigration is when a migration from or to a node last ended, as far as is known.
func (u *Usage) LastMigration(node string) time.Time {
	if u == nil || u.Migrations == nil {
		return time.Time{}
	}
	return u.Migrations.Nodes[node]
}
