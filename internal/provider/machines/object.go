package machines

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

const (
	kindMachine    = "Machine"
	kindSet        = "MachineSet"
	kindDeployment = "MachineDeployment"
	kindPool       = "MachinePool"
)

// key names an object.
type key struct{ api, kind, namespace, name string }

// String is the ID of the group that the object makes.
func (k key) String() string { return k.kind + "/" + k.namespace + "/" + k.name }

// kubectl returns the start of a command on the object. Both APIs may be served at once, so the kind is qualified.
func (k key) kubectl(verb string) string {
	return fmt.Sprintf("kubectl -n %s %s %s.%s %s", k.namespace, verb, strings.ToLower(k.kind), k.api, k.name)
}

func (k key) compare(o key) int {
	if c := strings.Compare(k.name, o.name); c != 0 {
		return c
	}
	return cmp.Or(strings.Compare(k.namespace, o.namespace), strings.Compare(k.kind, o.kind),
		strings.Compare(k.api, o.api))
}

// object is what a Fleet depends on in one API object, and no more: two that are deeply equal give the same Fleet.
// It never changes once made.
type object interface{ addTo(w *world) }

// entry is one version of an API object.
type entry struct {
	key     key
	version string // resourceVersion
	object  object
	raw     []byte // a scalable object is kept whole, so that updating it takes one request
}

// owner refers to the object that made another.
type owner struct {
	key
	uid types.UID
}

// malformed is an object that could not be decoded.
type malformed struct {
	key
	why string
}

func (m *malformed) addTo(w *world) {
	w.warn(finding(ReasonMachinesUnreadable, "correct the object", "%s is skipped: %s", m.key, m.why))
}

// metadata is the part of ObjectMeta that is read.
type metadata struct {
	Name, Namespace     string
	ResourceVersion     string
	Generation          int64
	UID                 types.UID
	CreationTimestamp   time.Time
	DeletionTimestamp   *time.Time
	Labels, Annotations map[string]string
	Finalizers          []string
	ManagedFields       []fieldsEntry
	OwnerReferences     []struct {
		Kind, Name string
		UID        types.UID
	}
}

func (m *metadata) owner(of key, kinds ...string) owner {
	for _, kind := range kinds {
		for _, ref := range m.OwnerReferences {
			if ref.Kind == kind {
				return owner{key{of.api, kind, of.namespace, ref.Name}, ref.UID}
			}
		}
	}
	return owner{}
}

// clusterName takes an object's spec.clusterName, for which older objects have only a label.
func (m *metadata) clusterName(of key, inSpec string) string {
	return cmp.Or(inSpec, m.Labels[of.api+"/cluster-name"])
}

// openShiftOwner is the Instance.Owner of OpenShift's machines, in either API. They join the cluster that holds them.
const openShiftOwner = "openshift"

// ownerOf returns the Instance.Owner of a Machine, or of a group's. A cluster's name is unique only in its namespace.
func ownerOf(k key, clusterName string) string {
	switch {
	case k.api == MachineAPIGroup, k.namespace == clusterAPINamespace:
		return openShiftOwner
	case clusterName == "":
		return ""
	}
	return k.namespace + "/" + clusterName
}

// entryOf compacts an object.
func entryOf(api, kind string, u *unstructured.Unstructured) entry {
	raw, err := json.Marshal(u.Object)
	if err != nil {
		k := key{api, kind, u.GetNamespace(), u.GetName()}
		return entry{key: k, version: u.GetResourceVersion(), object: &malformed{k, err.Error()}}
	}
	return decode(api, kind, raw)
}

// decode compacts the JSON of a Machine, a scalable object, a health check or an infrastructure template.
func decode(api, kind string, raw []byte) entry {
	var doc struct {
		Metadata     metadata
		Spec, Status json.RawMessage
	}
	err := json.Unmarshal(raw, &doc)
	meta := &doc.Metadata
	e := entry{key: key{api, kind, meta.Namespace, meta.Name}, version: meta.ResourceVersion}
	switch {
	case err != nil:
	case kind == kindMachine:
		e.object, err = compact(e.key, meta, doc.Spec, doc.Status, newMachine)
	case kind == kindSet, kind == kindDeployment, kind == kindPool:
		e.object, err = compact(e.key, meta, doc.Spec, doc.Status, newScalable)
		e.raw = raw
	case kind == kindHealthCheck:
		e.object, err = compact(e.key, meta, doc.Spec, nil, newHealthCheck)
	default:
		e.object, err = compact(e.key, meta, nil, doc.Status, newHardware)
	}
	if err != nil {
		e.object = &malformed{e.key, err.Error()}
	}
	return e
}

func compact[Spec, Status any](k key, meta *metadata, rawSpec, rawStatus []byte,
	build func(key, *metadata, *Spec, *Status) object,
) (object, error) {
	var spec Spec
	var status Status
	if len(rawSpec) > 0 {
		if err := json.Unmarshal(rawSpec, &spec); err != nil {
			return nil, fmt.Errorf("spec: %w", err)
		}
	}
	if len(rawStatus) > 0 {
		if err := json.Unmarshal(rawStatus, &status); err != nil {
			return nil, fmt.Errorf("status: %w", err)
		}
	}
	return build(k, meta, &spec, &status), nil
}
