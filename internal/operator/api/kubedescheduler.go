package api

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/policy/policyfile"
)

// KubeDescheduler configures descheduling.
type KubeDescheduler struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec   KubeDeschedulerSpec   `json:"spec"`
	Status KubeDeschedulerStatus `json:"status,omitzero"`
}

// KubeDeschedulerSpec chooses profiles, and whether their moves are made.
type KubeDeschedulerSpec struct {
	Profiles         []Profile             `json:"profiles,omitempty" schema:"maxItems: 11"`
	Customizations   Customizations        `json:"profileCustomizations,omitzero"`
	IntervalSeconds  int32                 `json:"deschedulingIntervalSeconds,omitempty" schema:"minimum: 1, description: Nothing is moved without it"`
	Mode             string                `json:"mode,omitempty" schema:"enum: [Automatic, Predictive], default: Predictive"`
	EvictionLimits   EvictionLimits        `json:"evictionLimits,omitzero"`
	LogLevel         string                `json:"logLevel,omitempty" schema:"enum: ['', Normal, Debug, Trace, TraceAll], default: Normal"`
	OperatorLogLevel string                `json:"operatorLogLevel,omitempty" schema:"enum: ['', Normal, Debug, Trace, TraceAll], default: Normal"`
	ManagementState  string                `json:"managementState,omitempty" schema:"pattern: '^(Managed|Unmanaged|Force|Removed)$'"`
	ObservedConfig   ObservedConfig        `json:"observedConfig,omitzero" schema:"nullable: true, x-kubernetes-preserve-unknown-fields: true"`
	Overrides        *runtime.RawExtension `json:"unsupportedConfigOverrides,omitempty"`
}

// EvictionLimits cap the moves of one cycle.
type EvictionLimits struct {
	Total *int32 `json:"total,omitempty"`
	Node  *int32 `json:"node,omitempty"`
}

// ObservedConfig holds the cluster's TLS settings.
type ObservedConfig struct {
	ServingInfo TLS `json:"servingInfo,omitzero"`
}

// Customizations adjust the profiles.
type Customizations struct {
	PodLifetime   *metav1.Duration `json:"podLifetime,omitempty"`
	Priority      *int32           `json:"thresholdPriority,omitempty"`
	PriorityClass string           `json:"thresholdPriorityClassName,omitempty"`
	Namespaces    struct {
		Included []string `json:"included,omitempty"`
		Excluded []string `json:"excluded,omitempty"`
	} `json:"namespaces,omitzero"`
	LowThresholds          string           `json:"devLowNodeUtilizationThresholds,omitempty" schema:"enum: [Low, Medium, High, '']"`
	HighThresholds         string           `json:"devHighNodeUtilizationThresholds,omitempty" schema:"enum: [Minimal, Modest, Moderate, '']"`
	DeviationThresholds    string           `json:"devDeviationThresholds,omitempty" schema:"enum: [Low, Medium, High, AsymmetricLow, AsymmetricMedium, AsymmetricHigh, '']"`
	ActualUtilization      string           `json:"devActualUtilizationProfile,omitempty"`
	EvictionsInBackground  bool             `json:"devEnableEvictionsInBackground,omitempty"`
	SoftTainter            bool             `json:"devEnableSoftTainter,omitempty"`
	MigrationCooldown      *metav1.Duration `json:"devMigrationCooldown,omitempty"`
	MaxMigrationCooldown   *metav1.Duration `json:"devMaxMigrationCooldown,omitempty"`
	MigrationHistoryWindow *metav1.Duration `json:"devMigrationHistoryWindow,omitempty"`
}

// KubeDeschedulerStatus names the Deployment that makes the moves.
type KubeDeschedulerStatus struct {
	Status

	ReadyReplicas int32        `json:"readyReplicas,omitempty"`
	Generations   []Generation `json:"generations,omitempty"`
}

// Generation is that of an object which the operator keeps.
type Generation struct {
	Group          string `json:"group"`
	Resource       string `json:"resource"`
	Namespace      string `json:"namespace"`
	Name           string `json:"name"`
	LastGeneration int64  `json:"lastGeneration,omitempty"`
}

// PolicyAnnotation on a KubeDescheduler names a ConfigMap beside it, whose policy is used instead of the profiles.
const PolicyAnnotation = "bellows.io/policy-configmap"

// Surroundings are the other objects on which a KubeDescheduler depends.
type Surroundings struct {
	// Namespace is the only one whose KubeDescheduler is obeyed.
	Namespace string
	// ConfigMap is the one that PolicyAnnotation names, if it exists.
	ConfigMap *corev1.ConfigMap
	// SchedulerProfile is spec.profile of OpenShift's Scheduler.
	SchedulerProfile string
	// PrometheusURL is empty if the cluster has no route to its Prometheus.
	PrometheusURL string
	// NoKubeVirt is set if it is known that no node has KubeVirtLabel.
	NoKubeVirt bool
	// TLS, unless nil, is the cluster's. It outranks spec.observedConfig, which only OpenShift's operator keeps current.
	TLS *TLS
}

// Descheduling is what a KubeDescheduler asks for.
type Descheduling struct {
	// Text is the policy's file, and Policy what Bellows reads in it.
	Text   string
	Policy *policy.Policy
	Notes  []Note
	// Degraded says why each profile that is left out cannot run.
	Degraded []*Refusal

	spec KubeDeschedulerSpec
	tls  TLS
}

// Descheduling checks the resource and makes its policy.
func (kd *KubeDescheduler) Descheduling(in Surroundings) (*Descheduling, *Refusal) {
	if kd.Name != DeschedulerName || kd.Namespace != in.Namespace {
		return nil, Refuse("Ignored",
			"this KubeDescheduler is ignored: only the one named %s in the namespace %s is obeyed",
			DeschedulerName, in.Namespace)
	}
	if kd.Spec.IntervalSeconds < 1 {
		return nil, Invalid(KubeDeschedulers, errors.New("spec.deschedulingIntervalSeconds must be set, and at least 1"))
	}
	if mode := kd.Spec.Mode; mode != "" && mode != "Automatic" && mode != "Predictive" {
		return nil, Invalid(KubeDeschedulers, fmt.Errorf("spec.mode is %.60q: want Automatic or Predictive", mode))
	}
	tls := cmp.Or(in.TLS, &kd.Spec.ObservedConfig.ServingInfo)
	if _, err := tls.Config(); err != nil {
		return nil, Invalid(KubeDeschedulers, fmt.Errorf("spec.observedConfig.servingInfo: %w", err))
	}
	d := &Descheduling{spec: kd.Spec, tls: *tls, Notes: kd.Spec.notes()}
	file := "the policy of spec.profiles"
	var refusal *Refusal
	if name, named := kd.Annotations[PolicyAnnotation]; named {
		file = "ConfigMap " + name
		refusal = d.fromConfigMap(name, in)
	} else {
		refusal = d.fromProfiles(in)
	}
	if refusal != nil {
		return nil, refusal
	}
	parsed, warnings, err := policyfile.Parse(file, strings.NewReader(d.Text))
	if err != nil {
		return nil, Refuse("InvalidPolicy", "%v", err)
	}
	d.Policy, parsed.Predictive = parsed, d.Predictive()
	if p := parsed.Prometheus; p != nil && p.SecretName != "" {
		d.Notes = append(d.Notes, Note{Reason: "SecretNotGranted", Message: fmt.Sprintf(
			"the operator grants no access to Secrets: let the pod's service account get %s/%s, "+
				"or Prometheus cannot be asked", p.SecretNamespace, p.SecretName)})
	}
	for _, warning := range warnings {
		d.Notes = append(d.Notes, ignored("%s", warning))
	}
	return d, nil
}

func (d *Descheduling) fromConfigMap(name string, in Surroundings) *Refusal {
	switch {
	case name == DeschedulerName:
		return Refuse("InvalidPolicy", "the ConfigMap %s is the operator's own: give the policy another name", name)
	case in.ConfigMap == nil:
		return Refuse("PolicyNotFound", "the annotation %s names the ConfigMap %.80q, which is not in the namespace %s",
			PolicyAnnotation, name, in.Namespace)
	}
	// kubectl keeps a file that is not UTF-8 under binaryData.
	files := map[string]string{}
	maps.Copy(files, in.ConfigMap.Data)
	for key, content := range in.ConfigMap.BinaryData {
		files[key] = string(content)
	}
	keys := slices.Sorted(maps.Keys(files))
	if len(keys) > 1 {
		keys = slices.DeleteFunc(keys, func(key string) bool { return key != "policy.yaml" && key != "policy.cfg" })
	}
	if len(keys) != 1 {
		return Refuse("InvalidPolicy",
			"the ConfigMap %s must have one key, or else one of policy.yaml and policy.cfg", name)
	}
	d.Text = files[keys[0]]
	d.Notes = append(d.Notes, Note{Reason: "PolicyFromConfigMap",
		Message: fmt.Sprintf(
			"the policy of the ConfigMap %s is used as written: "+
				"it protects only the namespaces that it excludes itself", name)})
	if unused := d.spec.unused(nil); len(unused) > 0 {
		d.Notes = append(d.Notes,
			ignored("without effect beside the annotation %s: %s", PolicyAnnotation, strings.Join(unused, ", ")))
	}
	return nil
}

func (s *KubeDeschedulerSpec) notes() (notes []Note) {
	if s.Mode != "Automatic" {
		notes = append(notes, Note{
			Reason: "Predictive", Message: "moves are only logged; to make them, set spec.mode to Automatic",
		})
	}
	if s.ManagementState == "Unmanaged" || s.ManagementState == "Removed" {
		notes = append(notes, ignored(
			"spec.managementState has no effect; to stop the moves, set spec.mode to Predictive or delete the resource"))
	}
	if cmp.Or(s.OperatorLogLevel, "Normal") != "Normal" {
		notes = append(notes, ignored("spec.operatorLogLevel has no effect; give the operator --v"))
	}
	if s.Overrides != nil && string(s.Overrides.Raw) != "{}" {
		notes = append(notes, ignored(
			"spec.unsupportedConfigOverrides has no effect; name a policy with the annotation %s", PolicyAnnotation))
	}
	return notes
}

// Predictive reports whether moves are only logged.
func (d *Descheduling) Predictive() bool { return d.spec.Mode != "Automatic" }

// RunFlags join those of a ClusterAutoscaler, beside --policy-config-file. The notes say what is lost in sharing a
// process.
func (d *Descheduling) RunFlags() ([]string, []Note) {
	l := d.interval()
	l.boolean("policy-dry-run", new(d.Predictive()))
	if d.evictsInBackground() {
		l.text("evictions-in-background", "true")
	}
	var lost []Note
	if cmp.Or(d.spec.LogLevel, "Normal") != "Normal" {
		lost = append(lost, ignored("spec.logLevel has no effect beside a ClusterAutoscaler; set its spec.logVerbosity"))
	}
	if tls := d.spec.ObservedConfig.ServingInfo; tls.MinTLSVersion != "" || len(tls.CipherSuites) > 0 {
		lost = append(lost,
			ignored("spec.observedConfig has no effect beside a ClusterAutoscaler, whose metrics are plain HTTP"))
	}
	return l, lost
}

// DescheduleFlags are those of bellows deschedule, beside --policy-config-file.
func (d *Descheduling) DescheduleFlags() []string {
	l, tls := d.interval(), d.tls
	if d.Predictive() {
		l.text("dry-run", "true")
	}
	if d.evictsInBackground() {
		l.text("feature-gates", "EvictionsInBackground=true")
	}
	l.text("tls-cipher-suites", strings.Join(tls.CipherSuites, ","))
	l.text("tls-min-version", tls.MinTLSVersion)
	l.text("v", cmp.Or(map[string]string{"Debug": "4", "Trace": "6", "TraceAll": "8"}[d.spec.LogLevel], "2"))
	return l
}

func (d *Descheduling) interval() line {
	return line{fmt.Sprintf("--descheduling-interval=%ds", d.spec.IntervalSeconds)}
}
