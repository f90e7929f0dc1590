package api

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/flags"
)

// ClusterAutoscaler configures the cluster's one autoscaler.
type ClusterAutoscaler struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec   ClusterAutoscalerSpec `json:"spec,omitzero"`
	Status Status                `json:"status,omitzero"`
}

// ClusterAutoscalerSpec has a flag for each field. One that is unset gives no flag.
type ClusterAutoscalerSpec struct {
	ResourceLimits              ResourceLimits `json:"resourceLimits,omitzero"`
	ScaleDown                   *ScaleDown     `json:"scaleDown,omitempty" schema:"description: Left out this leaves scale-down on"`
	ScaleUp                     ScaleUp        `json:"scaleUp,omitzero"`
	MaxPodGracePeriod           *int32         `json:"maxPodGracePeriod,omitempty" schema:"description: In seconds"`
	MaxNodeProvisionTime        string         `json:"maxNodeProvisionTime,omitempty" schema:"pattern: '^([0-9]+(\\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$'"`
	PodPriorityThreshold        *int32         `json:"podPriorityThreshold,omitempty"`
	BalanceSimilarNodeGroups    *bool          `json:"balanceSimilarNodeGroups,omitempty"`
	BalancingIgnoredLabels      []string       `json:"balancingIgnoredLabels,omitempty"`
	IgnoreDaemonsetsUtilization *bool          `json:"ignoreDaemonsetsUtilization,omitempty"`
	SkipNodesWithLocalStorage   *bool          `json:"skipNodesWithLocalStorage,omitempty"`
	LogVerbosity                *int32         `json:"logVerbosity,omitempty" schema:"minimum: 0"`
	Expanders                   []string       `json:"expanders,omitempty" schema:"maxItems: 3, x-kubernetes-list-type: set, items: {type: string, enum: [LeastWaste, Priority, Random]}"`
	EnforceNodeGroupMinSize     Switch         `json:"enforceNodeGroupMinSize,omitempty" schema:"default: Disabled"`
	StartupTaints               []string       `json:"startupTaints,omitempty" schema:"x-kubernetes-list-type: set"`
}

// ResourceLimits bound the whole cluster.
type ResourceLimits struct {
	MaxNodesTotal *int32     `json:"maxNodesTotal,omitempty" schema:"minimum: 0"`
	Cores         *Range     `json:"cores,omitempty"`
	Memory        *Range     `json:"memory,omitempty" schema:"description: In GiB"`
	GPUs          []GPULimit `json:"gpus,omitempty"`
}

// Range includes both its ends.
type Range struct {
	Min int32 `json:"min" schema:"minimum: 0"`
	Max int32 `json:"max"`
}

// GPULimit bounds the GPUs of one type.
type GPULimit struct {
	Type string `json:"type" schema:"minLength: 1, description: A value of the node label cluster-api/accelerator"`
	Min  int32  `json:"min" schema:"minimum: 0"`
	Max  int32  `json:"max" schema:"minimum: 1"`
}

// ScaleDown steers removals.
type ScaleDown struct {
	Enabled                     bool     `json:"enabled"`
	DelayAfterAdd               Duration `json:"delayAfterAdd,omitempty"`
	DelayAfterDelete            Duration `json:"delayAfterDelete,omitempty"`
	DelayAfterFailure           Duration `json:"delayAfterFailure,omitempty"`
	UnneededTime                Duration `json:"unneededTime,omitempty"`
	UtilizationThreshold        string   `json:"utilizationThreshold,omitempty" schema:"pattern: '(0.[0-9]+)'"`
	CordonNodeBeforeTerminating Switch   `json:"cordonNodeBeforeTerminating,omitempty"`
}

// ScaleUp steers scale-ups.
type ScaleUp struct {
	NewPodScaleUpDelay Duration `json:"newPodScaleUpDelay,omitempty"`
}

// Duration is text such as 10m. Its schema is as loose as OpenShift's, which leaves the message to the webhook.
type Duration string

// Switch is Enabled or Disabled.
type Switch string

// flag leaves an unknown value as it is, for the flag to refuse.
func (s Switch) flag() string {
	return strings.NewReplacer("Enabled", "true", "Disabled", "false").Replace(string(s))
}

// zoneLabels differ between groups that are otherwise alike, by the platform of OpenShift's Infrastructure.
var zoneLabels = map[string][]string{
	"AWS": {"topology.ebs.csi.aws.com/zone", "lifecycle", "k8s.amazonaws.com/eniConfig", "eks.amazonaws.com/nodegroup",
		"alpha.eksctl.io/nodegroup-name", "alpha.eksctl.io/instance-id", "topology.k8s.aws/zone-id"},
	"Azure": {"topology.disk.csi.azure.com/zone", "agentpool", "kubernetes.azure.com/agentpool"},
	"GCP":   {"topology.gke.io/zone"},
	"IBMCloud": {"ibm-cloud.kubernetes.io/worker-id", "vpc-block-csi-driver-labels",
		"ibm-cloud.kubernetes.io/vpc-instance-id"},
	"Nutanix": {"nutanix.com/prism-element-name", "nutanix.com/prism-element-uuid", "nutanix.com/prism-host-name",
		"nutanix.com/prism-host-uuid"},
}

// line is a command line in the making.
type line []string

// text adds a flag once for each value that is not empty.
func (l *line) text(name string, values ...string) {
	for _, v := range values {
		if v != "" {
			*l = append(*l, "--"+name+"="+v)
		}
	}
}

func (l *line) number(name string, v *int32) {
	if v != nil {
		l.text(name, strconv.Itoa(int(*v)))
	}
}

func (l *line) boolean(name string, v *bool) {
	if v != nil {
		l.text(name, strconv.FormatBool(*v))
	}
}

func (l *line) bounds(name, prefix string, r *Range) {
	if r != nil {
		l.text(name, fmt.Sprintf("%s%d:%d", prefix, r.Min, r.Max))
	}
}

// Flags returns the flags of bellows run that the resource asks for. Only the one of the allowed name has any. The
// platform is that of OpenShift's Infrastructure, or empty.
func (ca *ClusterAutoscaler) Flags(allowed, platform string) ([]string, []Note, *Refusal) {
	if ca.Name != allowed {
		return nil, nil, Refuse("Ignored", "this ClusterAutoscaler is ignored: %v", wrongName(ca.Name, allowed))
	}
	if err := ca.Validate(allowed); err != nil {
		return nil, nil, Invalid(ClusterAutoscalers, err)
	}
	annotated, err := ca.annotatedFlags()
	if err != nil {
		return nil, nil, Invalid(ClusterAutoscalers, fmt.Errorf("the annotation %s: %w", FlagsAnnotation, err))
	}
	args := append(ca.Spec.flags(platform), annotated...)
	settings, err := flags.Parse(args)
	if err != nil {
		return nil, nil, Invalid(ClusterAutoscalers, err)
	}
	notes := ca.Spec.notes()
	if settings.Notice != "" {
		notes = append(notes, ignored("%s", settings.Notice))
	}
	return args, notes, nil
}

// fieldFlags are all that the spec can set.
var fieldFlags = strings.Fields(`--max-nodes-total --cores-total --memory-total --gpu-total --scale-down-enabled
	--scale-down-delay-after-add --scale-down-delay-after-delete --scale-down-delay-after-failure --scale-down-unneeded-time
	--scale-down-utilization-threshold --cordon-node-before-terminating --new-pod-scale-up-delay --max-graceful-termination-sec
	--max-node-provision-time --expendable-pods-priority-cutoff --balance-similar-node-groups --balancing-ignore-label
	--ignore-daemonsets-utilization --skip-nodes-with-local-storage --expander --enforce-node-group-min-size --startup-taint`)

// IsFieldFlag reports whether an argument of the form --name=value is one that a ClusterAutoscaler decides, if only by
// leaving its field unset.
func IsFieldFlag(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return slices.Contains(fieldFlags, name)
}

func (s *ClusterAutoscalerSpec) flags(platform string) []string {
	var l line
	l.number("max-nodes-total", s.ResourceLimits.MaxNodesTotal)
	l.bounds("cores-total", "", s.ResourceLimits.Cores)
	l.bounds("memory-total", "", s.ResourceLimits.Memory)
	for _, gpu := range s.ResourceLimits.GPUs {
		l.bounds("gpu-total", gpu.Type+":", &Range{gpu.Min, gpu.Max})
	}
	if down := s.ScaleDown; down != nil {
		l.boolean("scale-down-enabled", &down.Enabled)
		if down.Enabled {
			l.text("scale-down-delay-after-add", string(down.DelayAfterAdd))
			l.text("scale-down-delay-after-delete", string(down.DelayAfterDelete))
			l.text("scale-down-delay-after-failure", string(down.DelayAfterFailure))
			l.text("scale-down-unneeded-time", string(down.UnneededTime))
			l.text("scale-down-utilization-threshold", down.UtilizationThreshold)
			l.text("cordon-node-before-terminating", down.CordonNodeBeforeTerminating.flag())
		}
	}
	l.text("new-pod-scale-up-delay", string(s.ScaleUp.NewPodScaleUpDelay))
	l.number("max-graceful-termination-sec", s.MaxPodGracePeriod)
	l.text("max-node-provision-time", s.MaxNodeProvisionTime)
	l.number("expendable-pods-priority-cutoff", s.PodPriorityThreshold)
	l.boolean("balance-similar-node-groups", s.BalanceSimilarNodeGroups)
	if s.BalanceSimilarNodeGroups != nil {
		l.text("balancing-ignore-label", zoneLabels[platform]...)
	}
	l.text("balancing-ignore-label", s.BalancingIgnoredLabels...)
	l.boolean("ignore-daemonsets-utilization", s.IgnoreDaemonsetsUtilization)
	l.boolean("skip-nodes-with-local-storage", s.SkipNodesWithLocalStorage)
	l.text("expander", strings.ToLower(strings.ReplaceAll(strings.Join(s.Expanders, ","), "LeastWaste", "least-waste")))
	l.text("enforce-node-group-min-size", s.EnforceNodeGroupMinSize.flag())
	l.text("startup-taint", s.StartupTaints...)
	return l
}

func (s *ClusterAutoscalerSpec) notes() (notes []Note) {
	switch down := s.ScaleDown; {
	case down == nil:
		notes = append(notes,
			defaulted("spec.scaleDown is unset, which leaves scale-down on; to keep every node, "+
				"set spec.scaleDown.enabled to false"))
	case !down.Enabled && *down != ScaleDown{}:
		notes = append(notes, ignored("the rest of spec.scaleDown has no effect while spec.scaleDown.enabled is false"))
	}
	if len(s.Expanders) == 0 {
		notes = append(notes,
			defaulted("spec.expanders is unset, so the cheapest scale-up wins; Random applies only if it is listed"))
	}
	for _, gpu := range s.ResourceLimits.GPUs {
		if warning := acceleratorWarning(gpu.Type); warning != "" {
			notes = append(notes, Note{Reason: reasonAccelerator, Message: warning, Warning: true})
		}
	}
	return notes
}
