package plan

import "github.com/bellows-autoscaler/bellows/internal/cluster"

// Why a violation is left alone. The evictor's reasons, and some that keep a node, do so too.
const (
	ReasonTotalLimit     cluster.Reason = "CycleLimit"
	ReasonNodeLimit      cluster.Reason = "NodeLimit"
	ReasonNamespaceLimit cluster.Reason = "NamespaceLimit"
)
