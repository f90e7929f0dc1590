package kit

import "github.com/bellows-autoscaler/bellows/internal/cluster"

// Reasons that several clouds give.
const (
	ReasonGroupDeleting    cluster.Reason = "GroupDeleting"
	ReasonManagedElsewhere cluster.Reason = "ReplicasManagedElsewhere"
	ReasonPoolUpgrading    cluster.Reason = "PoolUpgrading"
	ReasonStandbyMachine   cluster.Reason = "StandbyMachine"
	ReasonGroupNotFound    cluster.Reason = "GroupNotFound"
	ReasonTagsMatchNothing cluster.Reason = "TagsMatchNothing"
)

// UnclearWrite is the NoShrink or NoGrow of a group whose size may yet change.
func UnclearWrite() *cluster.Finding {
	return Finding(ReasonTargetUnsettled, "", "a write got no clear answer, and may yet take effect")
}
