package machines

import (
	"fmt"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/claim"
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
	ReasonMachineAutoscalerIgnored                = claim.ReasonIgnored
	ReasonSeveralClusters          cluster.Reason = "SeveralClusters"
)

// finding takes the first MachineSet, MachineDeployment or MachinePool among the arguments as its subject.
func finding(reason cluster.Reason, fix, format string, args ...any) *cluster.Finding {
	f := &cluster.Finding{Reason: reason, Message: fmt.Sprintf(format, args...), Fix: fix}
	if slices.Contains(faults, reason) {
		f.Severity = cluster.SeverityFault
	}
	for _, arg := range args {
		k, ok := arg.(key)
		if ok && slices.Contains([]string{kindSet, kindDeployment, kindPool}, k.kind) {
			return new(f.About(cluster.SubjectGroup, k.String()))
		}
	}
	return f
}

// remedy is a fix that may end with a command.
type remedy struct{ words, command string }

// remediable is finding for a fix that may end with a command.
func remediable(reason cluster.Reason, fix remedy, format string, args ...any) *cluster.Finding {
	f := finding(reason, fix.words, format, args...)
	if fix.command == "" {
		return f
	}
	return new(f.WithCommand("%s", fix.command))
}

// faults are the reasons that mean a broken configuration.
var faults = []cluster.Reason{
	ReasonBadAnnotation, ReasonNoReplicas, ReasonMachinesUnreadable, ReasonOwnerGone, ReasonLimitsWrongPrefix,
	ReasonLimitsOnOwnedSet, cluster.ReasonNoMachine,
}
