// Package api holds ClusterAutoscaler, MachineAutoscaler and KubeDescheduler, and works out what each asks for: flags,
// annotations or a policy. It does no I/O, so that the operator, its webhooks and bellows plan share one reading.
//
// The chart's definitions are generated from these types. A field without omitempty is required, and its schema tag is
// YAML that joins its schema.
package api

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"
)

// Kind is a kind of custom resource.
type Kind struct {
	schema.GroupKind

	Plural string
}

// NewKind returns the Kind of a group, a kind and its plural.
func NewKind(group, kind, plural string) Kind {
	return Kind{schema.GroupKind{Group: group, Kind: kind}, plural}
}

// Definition is the name of the kind's CustomResourceDefinition.
func (k Kind) Definition() string { return k.Plural + "." + k.Group }

// The three resources.
var (
	ClusterAutoscalers = NewKind("autoscaling.openshift.io", "ClusterAutoscaler", "clusterautoscalers")
	MachineAutoscalers = NewKind("autoscaling.openshift.io", "MachineAutoscaler", "machineautoscalers")
	KubeDeschedulers   = NewKind("operator.openshift.io", "KubeDescheduler", "kubedeschedulers")
)

// Where OpenShift's operators look unless they are told otherwise.
const (
	DefaultName          = "default"
	DefaultNamespace     = "openshift-machine-api"
	DeschedulerName      = "cluster"
	DeschedulerNamespace = "openshift-kube-descheduler-operator"
)

// Status is what the operator says of any of the three. OpenShift's definitions drop most of it.
type Status struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty" schema:"x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [type]"`
	Notes              []string           `json:"notes,omitempty" schema:"description: Settings that have no effect and defaults that may surprise"`
}

// Note is something that the author of a resource should know. Its reason is that of an event.
type Note struct {
	Reason, Message string
	Warning         bool
}

func ignored(format string, args ...any) Note {
	return Note{Reason: "SettingIgnored", Message: fmt.Sprintf(format, args...), Warning: true}
}

func defaulted(message string) Note { return Note{Reason: "DefaultApplies", Message: message} }

// Refusal is why a resource has no effect.
type Refusal struct{ Reason, Message string }

// Refuse returns a Refusal.
func Refuse(reason, format string, args ...any) *Refusal {
	return &Refusal{reason, fmt.Sprintf(format, args...)}
}

// Invalid is the Refusal of a resource that breaks its kind's rules.
func Invalid(kind Kind, err error) *Refusal {
	return Refuse("FailedValidation", "%s validation error: %v", kind.Kind, err)
}

// Decode reads an object as a Go type. As on an API server, the case of a key matters.
func Decode[T any](u *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	return typed, decodeInto(typed, u.Object)
}

func decodeInto(typed any, object map[string]any) error {
	raw, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(raw, typed)
}

// Read decodes one of the three resources. Their schemas take values, such as 1d or 5000000000, that Go's types do
// not: such a resource is refused, and comes with its metadata, its status and any part of its spec.
func Read[T any](kind Kind, u *unstructured.Unstructured) (*T, *Refusal) {
	typed := new(T)
	if err := decodeInto(typed, u.Object); err != nil {
		// The first fault is the one to tell.
		_ = decodeInto(typed, map[string]any{"metadata": u.Object["metadata"], "status": u.Object["status"]})
		return typed, Invalid(kind, err)
	}
	return typed, nil
}

// Incomplete refuses a manifest that lacks a required field, as an API server would. The spec is the decoded one.
func Incomplete(kind Kind, u *unstructured.Unstructured, spec any) *Refusal {
	whole, err := runtime.DefaultUnstructuredConverter.ToUnstructured(spec)
	if err != nil {
		return Invalid(kind, err)
	}
	if paths := missing("spec", whole, u.Object["spec"]); len(paths) > 0 {
		return Invalid(kind, fmt.Errorf("required, but not set: %s", strings.Join(paths, ", ")))
	}
	return nil
}

// missing returns the paths that encoding has added, as it does for each required field.
func missing(path string, whole, given any) (paths []string) {
	if given == nil {
		return nil
	}
	switch whole := whole.(type) {
	case fields:
		given, _ := given.(fields)
		for _, key := range slices.Sorted(maps.Keys(whole)) {
			if given[key] == nil {
				paths = append(paths, path+"."+key)
			}
			paths = append(paths, missing(path+"."+key, whole[key], given[key])...)
		}
	case []any:
		given, _ := given.([]any)
		for i := range min(len(whole), len(given)) {
			paths = append(paths, missing(fmt.Sprintf("%s[%d]", path, i), whole[i], given[i])...)
		}
	}
	return paths
}

// UnknownFields names what an API server would drop from the spec of a manifest.
func UnknownFields[Spec any](u *unstructured.Unstructured) (notes []Note) {
	raw, err := json.Marshal(u.Object["spec"])
	if err != nil {
		return nil
	}
	unknown, _ := kjson.UnmarshalStrict(raw, new(Spec), kjson.DisallowUnknownFields) // Decode reports the other faults
	for _, err := range unknown {
		if !strings.Contains(err.Error(), `"observedConfig.`) {
			notes = append(notes, ignored("spec has an %v", err))
		}
	}
	return notes
}
