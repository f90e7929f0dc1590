package cluster

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/window"
)

// Fleet is everything that a provider knows.
type Fleet struct {
	Groups []*Group
	// Owner, if set, is this cluster's Instance.Owner, and the provider puts it on every machine that it makes.
	Owner string
	// GPULabel, if set, is the provider's own label for a node's type of GPU.
	GPULabel string
	// Strays are machines that belong to no autoscaled group. They explain their nodes.
	Strays []Stray
	// Unmatched, if set, is the verdict on a node that matches no machine at all, in the provider's own terms.
	Unmatched *Finding
	// Warnings are faults that belong to no one group, such as a name prefix that matches nothing.
	Warnings []Finding
}

// Group is a set of like machines whose number can be changed.
type Group struct {
	ID       string
	Min, Max int
	// Target is how many machines the group is meant to have: those running, starting and failed, but not those
	// being deleted.
	Target    int
	Instances []Instance
	// Owner, if set, is the Instance.Owner of every machine that the group has or will make. It tells whose a group is
	// even while it is empty.
	Owner string `json:",omitempty"`

	// Template is the provider's idea of a new node, with any static pods in Pods. It is nil where there is none.
	Template *Node
	// NextZone, if set, is where a group that spans zones is expected to put its next machine.
	NextZone string `json:",omitempty"`
	// VolumeLimits are those of a new node, by CSI driver. Unlike the Template, they do not promise that the driver runs.
	VolumeLimits map[string]int32 `json:",omitempty"`
	// ResourceTag, if set, starts the key of the tag that gives the Template an amount of a resource.
	ResourceTag string `json:",omitempty"`
	// OnePerZone says that the cloud ends other machines if the group's zones become uneven, so that only one node of
	// each zone may be on its way out at a time.
	OnePerZone bool `json:",omitempty"`
	// Definition changes whenever new machines may differ from older ones. It is opaque.
	Definition string
	// OutdatedByLabels is set where only a node's labels, held against the Template's, can show that it is outdated.
	OutdatedByLabels bool `json:",omitempty"`
	// Price is zero where neither the provider nor the user has given one.
	Price Price
	// BillingPeriod, if set, is the unit in which a machine is paid for, counted from its creation.
	BillingPeriod time.Duration
	// Atomic groups scale up and down only as a whole.
	Atomic   bool
	Options  GroupOptions
	Settings GroupSettings `json:",omitzero"`
	// Spot says that the cloud may take its machines back. A node's labels may say so too: see Node.Spot.
	Spot bool `json:",omitempty"`

	// Fault, if set, says why the group is left alone altogether: its limits or its machines are unknown, or it is
	// paused. What is needed only to add machines, such as an image or a template, sets NoGrow instead.
	Fault *Finding
	// NoGrow and NoShrink, if set, say why the group cannot go that way just now: no stock, a rollout.
	NoGrow, NoShrink *Finding
}

// AboveMinimum is how many more machines the group can lose, with so many of its target already discounted. It is
// negative for a group below its minimum.
func (g *Group) AboveMinimum(discounted int) int { return g.Target - discounted - g.Min }

// Price is what one machine costs.
type Price struct {
	Hourly    float64
	Estimated bool
	Free      bool // it is known to cost nothing; otherwise an Hourly of zero is unknown
}

// GroupOptions override flags for one group. Nil leaves the flag in force.
type GroupOptions struct {
	Threshold, GPUThreshold    *float64
	UnneededTime, UnreadyTime  *time.Duration
	ProvisionTime, StartupTime *time.Duration
	IgnoreDaemonSets           *bool
}

// GroupSettings override Bellows' own flags for one group, as GroupOptions do cluster-autoscaler's. Nil leaves the
// flag in force. kit.ReadSettings fills them in.
type GroupSettings struct {
	OnlyDuring, NeverDuring *[]window.Window `json:",omitempty"`
	// BadWindow, if set, says why a window cannot be read. The group is then outside its windows at all times.
	BadWindow   string         `json:",omitempty"`
	MaxNodeAge  *time.Duration `json:",omitempty"` // zero is no limit
	Consolidate *bool          `json:",omitempty"`
}

// Instance is one machine.
type Instance struct {
	ID      string // what the provider's Remove takes; unique in the Fleet. A Machine's is "namespace/name"
	State   InstanceState
	Failure *Failure  // set in the state Failed
	Created time.Time // zero if unknown
	// Owner names the cluster that the machine was made for, in the provider's own terms: machines join the same cluster
	// if they have the same Owner, and different ones if not. It is empty where the provider cannot tell.
	Owner string `json:",omitempty"`

	// A node is this machine if ProviderID or NodeName says so, or if its machine annotation is ID.
	ProviderID string
	NodeName   string
	// A node that matches only by Hostname or Addresses is not managed, but it keeps the machine from being
	// removed as unregistered.
	Hostname  string
	Addresses []string
	// UniqueHostname says that no other machine can have the Hostname. A node of that very name is then this machine
	// too, unless its provider ID says otherwise. Unlike NodeName, it does not claim that such a node has joined.
	UniqueHostname bool

	// Marked is set while the machine carries a mark that puts it first in line for deletion.
	Marked bool
	// Keep, if set, says why this machine cannot be removed safely just now.
	Keep *Finding
	// Held, if set, says what a machine that is Deleting still waits for, such as a hook or its controller.
	Held *Finding `json:",omitempty"`

	// Outdated, if set, says how the machine differs from those that its group makes now, as a clause such as "its
	// server type is cx22, not cx32". It is empty wherever the provider cannot be sure.
	Outdated string `json:",omitempty"`
	// UpdatedBy and RepairedBy, if set, name what already replaces the machine once it is outdated or unhealthy, such as
	// "a MachineHealthCheck". Bellows then leaves that to it.
	UpdatedBy, RepairedBy string `json:",omitempty"`
}

// ReasonAwaitingController is the Held of a machine whose deletion has been asked for, and has not begun.
const ReasonAwaitingController Reason = "AwaitingController"

// InstanceState is where a machine is in its life.
type InstanceState int

// The states of a machine. One that is Running need not have a node yet. One that is Deleting stays in its group's list
// until the cloud shows that it has gone.
const (
	Running InstanceState = iota
	Creating
	Failed
	Deleting
)

// Stray is a machine outside every autoscaled group.
type Stray struct {
	Instance
	Why Finding
}

// Member ties a node to its machine and group.
type Member struct {
	Group    *Group    // nil for a node that is not managed
	Instance *Instance // in Group.Instances
	Index    int       // of Instance there
	// Why says which cause keeps the node out of every group.
	Why Finding
	// Resembles is the ID of a machine that matches the node only by name or address.
	Resembles string
}
