package state

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/text"
	"github.com/bellows-autoscaler/bellows/internal/window"
)

// This file says when the disruption windows let pods be evicted. Each step needs a window to stay open for long enough
// to be carried through.

const (
	// EvictionLead covers the time from the last check of an eviction until the API server has it.
	EvictionLead = 10 * time.Second
	// drainLead keeps a drain from beginning only to be cut short.
	drainLead = 2 * time.Minute
)

// Windows returns the schedule for a group's nodes. The group is nil for a node that is in none.
func (in *Input) Windows(g *cluster.Group) window.Schedule {
	s := in.Options.Windows
	if g != nil {
		s.Only = plan.Override(g.Settings.OnlyDuring, s.Only)
		s.Never = plan.Override(g.Settings.NeverDuring, s.Never)
	}
	return s
}

// OutsideWindows says why no pod may be evicted from a group's nodes from now until so much later, or is nil. It also
// returns when that may change, or zero.
func (in *Input) OutsideWindows(g *cluster.Group, lead time.Duration) (why *cluster.Finding, until time.Time) {
	if g != nil && g.Settings.BadWindow != "" {
		return new(cluster.Findingf(plan.ReasonOutsideWindow, "no pod is evicted, since %s", g.Settings.BadWindow).
			WithFix("correct the setting of %s, or remove it", g.ID).AsFault()), time.Time{}
	}
	s := in.Windows(g)
	if len(s.Only)+len(s.Never) == 0 {
		return nil, time.Time{}
	}
	now := "pods are evicted only in the disruption windows"
	if s.Open(in.Now) {
		closes := s.NextClosing(in.Now)
		if closes.IsZero() {
			return nil, time.Time{}
		}
		if last := closes.Add(-lead); in.Now.Before(last) {
			return nil, last
		}
		now = "too little is left of the disruption window"
		if lead > drainLead {
			now += " for a new node and a drain, which need " + text.Duration(lead)
		}
	}
	fix := "change --disrupt-only-during or --never-disrupt-during"
	if g != nil && (g.Settings.OnlyDuring != nil || g.Settings.NeverDuring != nil) {
		fix = "change the windows in the settings of " + g.ID
	}
	opens := s.NextOpening(in.Now)
	if opens.IsZero() {
		return new(cluster.Findingf(plan.ReasonOutsideWindow, "%s, and none ever opens", now).WithFix("%s", fix)), opens
	}
	f := cluster.Findingf(plan.ReasonOutsideWindow, "%s, and the next opens on %s", now, text.Date(opens.In(s.Zone())))
	return new(f.WithFix("%s", fix)), opens
}

// windowQuestion is the key of Cluster.windows.
type windowQuestion struct {
	group *cluster.Group
	now   time.Time
	lead  time.Duration
}

// NoWindowToEvict says why the windows keep a pod from being evicted from a node, or is nil.
func (c *Cluster) NoWindowToEvict(n *Node) *cluster.Finding { return c.noWindow(n, EvictionLead) }

// NoWindowToDrain is the same for a drain that has yet to begin. However short a window is, one may begin as it opens.
func (c *Cluster) NoWindowToDrain(n *Node) *cluster.Finding {
	if c.Windows(n.settings()).Open(c.Now.Add(-drainLead)) {
		return c.noWindow(n, drainLead)
	}
	return c.noWindow(n, EvictionLead)
}

// NoWindowToReplace is the same for a drain that must first wait for a new node of some group.
func (c *Cluster) NoWindowToReplace(n *Node, by *Group) *cluster.Finding {
	return c.noWindow(n, by.usualBoot()+drainLead)
}

func (c *Cluster) noWindow(n *Node, lead time.Duration) *cluster.Finding {
	q := windowQuestion{n.settings(), c.Now, lead}
	why, known := c.windows[q]
	if !known {
		var until time.Time
		why, until = c.OutsideWindows(q.group, lead)
		c.Before(until)
		put(&c.windows, q, why)
	}
	return why
}

func (n *Node) settings() *cluster.Group {
	if n.Group == nil {
		return nil
	}
	return n.Group.Group
}

// usualBoot is how long a new node is expected to take: half of the time after which it would be overdue.
func (g *Group) usualBoot() time.Duration { return g.patience(false) / 2 }
