package kit

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Cloud makes and deletes machines one by one, under names that the kit chooses. Its methods may be called from
// several goroutines, and return their SDK's errors as they are. They must not retry a write, nor cache a list.
type Cloud interface {
	// Groups describes the groups. An error stops them all, so a fault of one goes in its NoGrow.
	Groups(ctx context.Context) ([]Group, error)
	// List returns every machine of a group, until it has quite gone. Each needs its name as ID, its State, its
	// node's ProviderID once that is known, and as Owner what Create was given, if anything. One that is Failed needs
	// a Failure.
	List(ctx context.Context, group string) ([]cluster.Instance, error)
	// Create asks for a machine, and returns once the request is accepted. The same request must store the owner on
	// the machine, as a label or tag: that is the proof on which a machine that never joins is deleted.
	Create(ctx context.Context, group, name, owner string) error
	// Delete asks for that very machine to go, and returns once the request is accepted, or if it has gone already.
	Delete(ctx context.Context, group, name string) error
	// Classify types an error of the other methods. The kind must be Unclear if a write may have taken effect, as
	// after a timeout. An empty kind means that too, and an empty message is the error's text. Leave secrets out.
	Classify(err error) cluster.Failure
}

// Group is a Cloud's description of one node group.
type Group struct {
	// ID starts the names of its machines, so it must be fit for a host name.
	ID       string
	Min, Max int
	// Node is nil if it is unknown. The group's real nodes then stand in.
	Node *NodeSpec
	// HourlyPrice is zero if it is unknown.
	HourlyPrice float64
	// Definition should change whenever new machines may differ from older ones, as with another image.
	Definition string
	// NoGrow, if set, says why it can get no new machine. It still shrinks.
	NoGrow *cluster.Finding
	// Tags are the group's own, from which ReadSettings takes its settings.
	Tags map[string]string
	// Spot says that the cloud may take its machines back.
	Spot bool
}

// ParseNodes reads a value of --nodes, MIN:MAX:NAME. All that follows the limits becomes the ID.
func ParseNodes(spec string) (Group, error) {
	parts := strings.SplitN(spec, ":", 3)
	if len(parts) == 3 && parts[2] != "" {
		low, errLow := strconv.Atoi(parts[0])
		high, errHigh := strconv.Atoi(parts[1])
		if errLow == nil && errHigh == nil && 0 <= low && low <= high {
			return Group{ID: parts[2], Min: low, Max: high}, nil
		}
	}
	return Group{}, fmt.Errorf("invalid --nodes %q: want MIN:MAX:NAME", spec)
}
