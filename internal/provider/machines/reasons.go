package machines

import (
	"fmt"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Why a Machine is in no group.
const (
	ReasonMachineOutOfView  cluster.Reason = "MachineOutOfView"
	ReasonNoMachineSet      cluster.Reason = "NoMachineSet"
	ReasonOwnerGone         cluster.Reason = "OwnerGone"
	ReasonNoSizeLimits      cluster.Reason = "NoSizeLimits"
	ReasonLimitsWrongPrefix cluster.Reason = "LimitsWrongPrefix"
	ReasonLimitsOnOwnedSet  cluster.Reason = "LimitsOnOwnedSet"
	ReasonMaximumIsZero     cluster.Reason = "MaximumIsZero"
	ReasonNotDiscovered     cluster.Reason = "NotDiscovered"
	ReasonHandedOver        cluster.Reason = "HandedOver"
)

// Why a group is left alone, or a machine cannot go.
const (
	ReasonBadAnnotation            cluster.Reason = "BadAnnotation"
	ReasonGroupPaused              cluster.Reason = "GroupPaused"
	ReasonGroupDeleting            cluster.Reason = "GroupDeleting"
	ReasonNoReplicas               cluster.Reason = "NoReplicas"
	ReasonRollout                  cluster.Reason = "Rollout"
	ReasonReplicasUnsettled        cluster.Reason = "ReplicasUnsettled"
	ReasonPoolWithoutMachines      cluster.Reason = "PoolWithoutMachines"
	ReasonPoolIgnoresMarks         cluster.Reason = "PoolIgnoresMarks"
	ReasonOtherMachineMarked       cluster.Reason = "OtherMachineMarked"
	ReasonOtherMachineErrored      cluster.Reason = "OtherMachineErrored"
	ReasonMachinePaused            cluster.Reason = "MachinePaused"
	ReasonMachineNotAuthoritative  cluster.Reason = "MachineNotAuthoritative"
	ReasonWriteForbidden           cluster.Reason = "WriteForbidden"
	ReasonReplicasManagedElsewhere cluster.Reason = "ReplicasManagedElsewhere"
	ReasonScalingUpBlocked         cluster.Reason = "ScalingUpBlocked"
)

// What a deletion waits for.
const (
	ReasonDeletionHeld cluster.Reason = "DeletionHeld"
)

// Warnings.
const (
	ReasonMachinesUnreadable       cluster.Reason = "MachinesUnreadable"
	ReasonTemplateUnreadable       cluster.Reason = "TemplateUnreadable"
	ReasonAnnotationIgnored        cluster.Reason = "AnnotationIgnored"
	ReasonMachineAutoscalerIgnored cluster.Reason = "MachineAutoscalerIgnored"
	ReasonSeveralClusters          cluster.Reason = "SeveralClusters"
)

func finding(reason cluster.Reason, fix, format string, args ...any) *cluster.Finding {
	return &cluster.Finding{Reason: reason, Message: fmt.Sprintf(format, args...), Fix: fix}
}
