// Package provider is the contract between Bellows and whatever makes machines. A cloud implements [Provider], usually
// through package kit, and announces itself with [Register]. Package all imports each one.
package provider

import (
	"context"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Provider lists and resizes groups. Its methods may be called from several goroutines, with at most one write
// to a group at a time. Errors are a *cluster.Failure; any other error from a write is read as Unclear.
type Provider interface {
	// Fleet reports the groups. It shows the effect of every write that returned before it was called, and counts
	// an unclear scale-up as made until it has read otherwise. It is called often, so it answers from a cache
	// unless that is due. A fault of one group goes in that group. The caller keeps the result, and neither side
	// changes it. A machine that is being deleted stays listed, as Deleting, until the cloud shows that it has gone.
	Fleet(ctx context.Context) (*cluster.Fleet, error)

	// Wait returns once Fleet may have something new to say, or the context ends.
	Wait(ctx context.Context)

	// Resize changes a group's target from one number to another, and fails with Retry if the target is no longer
	// the first. It returns once the request is accepted. Lowering only withdraws machines that do not exist yet.
	// It leaves the group's limits to the caller, which alone knows how many of the machines are this cluster's.
	Resize(ctx context.Context, group string, from, to int) error

	// Remove deletes machines by their Instance.ID and lowers the target by as many. It is idempotent, across
	// restarts too: no machine lowers the target twice. It leaves the group's minimum to the caller. It returns once
	// the request is accepted, so that a deletion which never ends holds up no other write. The caller has the proof
	// that the machines are this cluster's; on its own account, a provider changes only machines that it made.
	Remove(ctx context.Context, group string, instances []string) error
}

// Releaser is a Provider whose Remove marks machines and lets another controller choose.
type Releaser interface {
	// Release takes the mark of an unfinished Remove off machines that are to stay.
	Release(ctx context.Context, group string, instances []string) error
}
