package custom

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Autoscaling is the API group of cluster-autoscaler's own kinds.
const Autoscaling = "autoscaling.x-k8s.io"

// The IDs of those kinds.
const (
	ProvisioningRequests = "provisioningrequests"
	CapacityBuffers      = "capacitybuffers"
	CapacityQuotas       = "capacityquotas"
)

// Reference names an object in the same namespace.
type Reference struct {
	Name string `json:"name"`
}

// ProvisioningRequest asks for room for a set of pods, all at once.
type ProvisioningRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   RequestSpec   `json:"spec"`
	Status RequestStatus `json:"status"`
}

// RequestSpec never changes.
type RequestSpec struct {
	Class      string            `json:"provisioningClassName"`
	PodSets    []PodSet          `json:"podSets"`
	Parameters RequestParameters `json:"parameters,omitzero"`
}

// PodSet is so many pods of one PodTemplate.
type PodSet struct {
	Template Reference `json:"podTemplateRef"`
	Count    int32     `json:"count"`
}

// RequestParameters are those of the classes that Bellows serves.
type RequestParameters struct {
	NoRetry           string `json:"noRetry,omitempty"`
	ProcessorInstance string `json:"processorInstance,omitempty"`
	ValidUntilSeconds string `json:"ValidUntilSeconds,omitempty"`
}

// RequestStatus is the whole of a ProvisioningRequest's status.
type RequestStatus struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	Details    map[string]string  `json:"provisioningClassDetails,omitempty"`
}

// CapacityBuffer asks for spare room, in units of one pod.
type CapacityBuffer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   BufferSpec   `json:"spec"`
	Status BufferStatus `json:"status"`
}

// BufferSpec gives a unit's shape by Template or by Scalable.
type BufferSpec struct {
	Strategy   string    `json:"provisioningStrategy,omitempty"`
	Template   Reference `json:"podTemplateRef,omitzero"`
	Scalable   Scalable  `json:"scalableRef,omitzero"`
	Replicas   *int32    `json:"replicas,omitempty"`
	Percentage *int32    `json:"percentage,omitempty"`
	Limits     Amounts   `json:"limits,omitempty"`
}

// Scalable names a workload in the same namespace.
type Scalable struct {
	APIGroup string `json:"apiGroup,omitempty"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

// BufferStatus is the whole of a CapacityBuffer's status.
type BufferStatus struct {
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	Strategy           string             `json:"provisioningStrategy,omitempty"`
	Template           Reference          `json:"podTemplateRef,omitzero"`
	TemplateGeneration *int64             `json:"podTemplateGeneration,omitempty"`
	Replicas           *int32             `json:"replicas,omitempty"`
}

// CapacityQuota limits the total capacity of some nodes.
type CapacityQuota struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   QuotaSpec   `json:"spec"`
	Status QuotaStatus `json:"status"`
}

// QuotaSpec covers every node if it has no Selector.
type QuotaSpec struct {
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	Limits   QuotaAmounts          `json:"limits"`
}

// QuotaAmounts is a quota's limits, or what is used of them.
type QuotaAmounts struct {
	Resources Amounts `json:"resources"`
}

// QuotaStatus is the whole of a CapacityQuota's status.
type QuotaStatus struct {
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Used               QuotaAmounts       `json:"used,omitzero"`
}

// DeepCopyObject implements runtime.Object.
func (o *ProvisioningRequest) DeepCopyObject() runtime.Object { return deepCopy(o) }

// DeepCopyObject implements runtime.Object.
func (o *CapacityBuffer) DeepCopyObject() runtime.Object { return deepCopy(o) }

// DeepCopyObject implements runtime.Object.
func (o *CapacityQuota) DeepCopyObject() runtime.Object { return deepCopy(o) }

// Amounts is a list of resources as it was written.
type Amounts map[corev1.ResourceName]Amount

// Amount is a quantity as it was written. A definition's schema lets through some that cannot be parsed, or not within
// hours, and one of those must fault only its own object.
type Amount string

// UnmarshalJSON takes a string or a number.
func (a *Amount) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, (*string)(a)) != nil {
		*a = Amount(text)
	}
	return nil
}

var hugeExponent = regexp.MustCompile(`[eE][-+]?0*[1-9]\d{2}`)

// Quantity parses the amount, which must not be negative.
func (a Amount) Quantity() (resource.Quantity, error) {
	const longest = 40
	if len(a) <= longest && !hugeExponent.MatchString(string(a)) {
		if q, err := resource.ParseQuantity(strings.TrimSpace(string(a))); err == nil && q.Sign() >= 0 {
			return q, nil
		}
	}
	return resource.Quantity{}, fmt.Errorf("%.*q is not a quantity such as 2 or 4Gi", longest, string(a))
}
