package plan

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podstatus"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/window"
)

// Override returns a group's own setting if it has one, and otherwise the flag's.
func Override[T any](own *T, flag T) T {
	if own != nil {
		return *own
	}
	return flag
}

// Options are the user's settings. Each field is the flag of like name, and the flag table holds its default.
type Options struct {
	Scheduler fit.Config
	// NoSoftTaints is --max-bulk-soft-taint-count=0.
	NoSoftTaints bool
	// ExpendableBelow is the priority under which a pod neither causes a scale-up nor keeps a node.
	ExpendableBelow int
	Limits          Limits
	Health          Health
	ScaleUp         ScaleUpOptions
	ScaleDown       ScaleDownOptions
	Consolidate     ConsolidateOptions
	Headroom        []Headroom
	Replace         ReplaceOptions
	// Windows are --disrupt-only-during and --never-disrupt-during.
	Windows  window.Schedule
	Capacity CapacityOptions
	// ReplacePodsFirst holds for each pod that has no annotation of its own.
	ReplacePodsFirst bool
	// MovesOnly is descheduling alone: no provider is asked, no node is written to and nothing is stored.
	MovesOnly bool
	// BackgroundEvictions is the feature gate EvictionsInBackground.
	BackgroundEvictions bool
}

// Limits bound the whole cluster, unmanaged nodes included.
type Limits struct {
	MaxNodes  int // 0 is no limit
	Cores     Range
	MemoryGiB Range
	GPUs      map[string]Range // by the value of the GPU label
}

// HasMinimum reports whether any limit could keep a node.
func (l *Limits) HasMinimum() bool {
	for _, gpus := range l.GPUs {
		if gpus.Min > 0 {
			return true
		}
	}
	return l.Cores.Min > 0 || l.MemoryGiB.Min > 0
}

// Range is a minimum and a maximum.
type Range struct{ Min, Max int64 }

// Health says when a node, a group or the cluster counts as broken.
type Health struct {
	MaxUnreadyPercent       float64
	OKUnreadyCount          int
	ProvisionTime           time.Duration
	StartupTime             time.Duration
	InitialBackoff          time.Duration
	MaxBackoff              time.Duration
	BackoffReset            time.Duration
	ForceDeleteUnregistered bool
	ForceDeleteFailed       bool
	StartupTaints           []string
	StartupTaintPrefixes    []string
	StatusTaints            []string
}

// Expander is a rule for choosing among groups.
type Expander string

// The expanders. With none, the lowest price decides.
const (
	LeastWaste Expander = "least-waste"
	LeastNodes Expander = "least-nodes"
	MostPods   Expander = "most-pods"
	Random     Expander = "random"
	Cheapest   Expander = "price"
	Priority   Expander = "priority"
	GRPC       Expander = "grpc"
)

// ScaleUpOptions steer scale-ups.
type ScaleUpOptions struct {
	Expanders          []Expander
	Balance            Balance
	EnforceMinSize     bool
	FromEmptyCluster   bool // --scale-up-from-zero
	FromUnschedulable  bool
	NewPodDelay        time.Duration
	MaxNodesPerScaleUp int
	TemplateLifetime   time.Duration // --node-info-cache-expire-time
	BypassedSchedulers []string
	AllowedSchedulers  []string
	Proactive          bool
	PodInjectionLimit  int
	Nominate           bool // --nominate-nodes
}

// Balance says which groups are alike enough to share a scale-up.
type Balance struct {
	Enabled          bool
	IgnoredLabels    []string
	Labels           []string
	MemoryRatio      float64
	AllocatableRatio float64
	FreeRatio        float64
}

// ScaleDownOptions steer removals.
type ScaleDownOptions struct {
	Enabled        bool
	UnreadyEnabled bool
	Threshold      float64
	GPUThreshold   float64
	UnneededTime   time.Duration
	UnreadyTime    time.Duration

	DelayAfterAdd     time.Duration
	DelayAfterDelete  time.Duration
	DelayAfterFailure time.Duration
	DelaysPerGroup    bool

	// IgnoreDaemonSets is nil unless the flag was given. Nil counts DaemonSet pods as false does, except that they
	// never keep a node on which no pod would have to move.
	IgnoreDaemonSets *bool
	IgnoreMirrorPods bool

	SkipSystemPods        bool
	SystemPodTimeout      time.Duration
	SkipLocalStorage      bool
	SkipCustomControllers bool
	MinReplicas           int
	MaxJobWait            time.Duration

	// TaintSurplus puts the soft taint on the nodes above the threshold that can be spared next.
	TaintSurplus bool
	// CandidateTTL, if set, is the age beyond which a soft taint found at start-up no longer restores its timer.
	CandidateTTL time.Duration
}

// ConsolidateOptions steer the search for a cheaper fleet.
type ConsolidateOptions struct {
	Enabled bool
	// MinSaving is the share of a pod's own cost that moving it must save.
	MinSaving float64
	// MaxNodes is how many nodes are drained at once.
	MaxNodes int
}

// EvictsInBackground reports whether a webhook takes over the pod's eviction. KubeVirt's does so before any PDB is
// asked, and keeps one that allows no disruption until the migration is done. That PDB is no reason to wait.
func (o *Options) EvictsInBackground(p *cluster.Pod) bool {
	return o.BackgroundEvictions && p.Marks.Has(podstatus.EvictsItself)
}
