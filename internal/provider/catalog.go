package provider

import (
	"context"

	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// Catalog is a Provider that knows which machine types its cloud sells. Only plan --suggest-groups asks.
type Catalog interface {
	// MachineTypes lists those that are offered where a group is, its own among them.
	MachineTypes(ctx context.Context, group string) ([]plan.MachineType, error)
}
