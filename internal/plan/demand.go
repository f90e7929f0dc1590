package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Demand is pods that need room, for one cause. Scale-up adds nodes for them, and scale-down leaves room for them.
// They need not exist: see Placeholder.
type Demand struct {
	Cause cluster.Reason // of the scale-ups that are made for it
	Pods  []*cluster.Pod // in the order in which the scheduler would take them

	// Subject, if set, is what asks for the room. It gets a DemandVerdict, and its room after the pending pods have
	// theirs. Real pods that it lists are its alone. The fields below count only with a Subject.
	Subject cluster.Subject
	// Min, if above zero, makes it all-or-nothing: unless so many of its pods can have room, no node is added or kept
	// for any.
	Min int
	// Spare room comes after all other demand, and any pod may take it. It is tied to no node, but no node is removed
	// to save money if less of it would then be left.
	Spare bool
	// ReadyOnly counts only the nodes that are usable now, and adds none.
	ReadyOnly bool
	// Avoid names a group that gets nodes for these pods only if no other can.
	Avoid string
	// Covers are pending pods that the placeholders stand for. They get no room of their own, and share the verdict.
	Covers []*cluster.Pod
	// Idle, if set, says why no room is sought just now.
	Idle *cluster.Finding
	// Assumed, if set, is what was guessed about it. The verdict on a shortage adds its message and its fix.
	Assumed *cluster.Finding
	// Changes is when the Demand will be another with no change in the cluster. Zero is never.
	Changes time.Time
	// PartTime, unless zero, is the share of the week for which it asks for room.
	PartTime float64
	// Origin is for whoever made the Demand, to find its own work again beside the verdict.
	Origin any
}

// Named reports whether the demand has a Subject.
func (d Demand) Named() bool { return d.Subject.Kind != "" }

// The kinds of a Demand's Subject. An object's name is NAMESPACE/NAME.
const (
	SubjectHeadroom = "headroom"
	SubjectGang     = "podgroup"
	SubjectBuffer   = "capacitybuffer"
	SubjectRequest  = "provisioningrequest"
)

// MostPlaceholders is how many pods one Demand may ask room for.
const MostPlaceholders = 10_000

// Placeholders returns so many pods of a class that do not exist. They count as new, and not as having waited.
func Placeholders(class *cluster.Class, n int, now time.Time) []*cluster.Pod {
	model := Placeholder(class)
	model.Created = now
	copies := slices.Repeat([]cluster.Pod{*model}, n)
	pods := make([]*cluster.Pod, n)
	for i := range copies {
		pods[i] = &copies[i]
	}
	return pods
}

// DemandState is how far a Demand is met. An all-or-nothing one is judged by its Min, and any other by all its pods.
type DemandState string

// The states of a demand.
const (
	DemandMet      DemandState = "met"      // on nodes that are usable now
	DemandArriving DemandState = "arriving" // once the nodes that are on their way, or that the plan adds, are usable
	DemandShort    DemandState = "short"
	DemandIdle     DemandState = "idle" // no room is sought
)

// Verdicts on a demand, and on the nodes that stay for one.
const (
	ReasonRoomReady    cluster.Reason = "RoomReady"
	ReasonRoomArriving cluster.Reason = "RoomArriving"
	ReasonRoomShort    cluster.Reason = "RoomShort"
	ReasonReserved     cluster.Reason = "Reserved"
	ReasonSpareRoom    cluster.Reason = "HoldsSpareRoom"
)

// DemandVerdict is the word on one Demand.
type DemandVerdict struct {
	cluster.Finding

	Of    cluster.Subject
	State DemandState
	// Wanted counts its pods. Of those, Ready have room on usable nodes and Arriving on others. An all-or-nothing
	// demand that is short holds no room, so both are zero.
	Wanted, Ready, Arriving int
	Nodes                   []string // that exist and hold its room, by name
	Groups                  []string // whose nodes it waits for, by name
	// Yields names the groups whose nodes are not kept for this spare room, since a pending pod is stuck at a limit
	// that they count against.
	Yields []string
	// Price is its room's share of the price of those nodes. For a part-time demand it is the mean over the week, and
	// an estimate while the demand is idle.
	Price cluster.Price
	// Rejections says why each group fails the first pod that has no room.
	Rejections []Rejection
}

// CompareSubjects is the order of a Plan's Demands.
func CompareSubjects(a, b cluster.Subject) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

// VerdictOn finds one of a Plan's Demands, or returns nil.
func VerdictOn(verdicts []DemandVerdict, of cluster.Subject) *DemandVerdict {
	i, found := slices.BinarySearchFunc(verdicts, of, func(v DemandVerdict, of cluster.Subject) int {
		return CompareSubjects(v.Of, of)
	})
	if !found {
		return nil
	}
	return &verdicts[i]
}
