package dump

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
)

type apiObject interface {
	runtime.Object
	metav1.Object
}

// builtin is a type that the Store takes.
type builtin struct {
	listed cluster.Kind
	group  string
	goType reflect.Type
}

// builtins is keyed by kind in lower case.
var builtins = func() map[string]builtin {
	all := map[string]builtin{}
	for group, kinds := range map[string]map[cluster.Kind]apiObject{
		corev1.GroupName: {
			cluster.Nodes: &corev1.Node{}, cluster.Pods: &corev1.Pod{}, cluster.Namespaces: &corev1.Namespace{},
			cluster.Services: &corev1.Service{}, cluster.ConfigMaps: &corev1.ConfigMap{},
			cluster.ReplicationControllers: &corev1.ReplicationController{},
			cluster.Volumes:                &corev1.PersistentVolume{},
			cluster.VolumeClaims:           &corev1.PersistentVolumeClaim{},
			cluster.PodTemplates:           &corev1.PodTemplate{},
			cluster.ResourceQuotas:         &corev1.ResourceQuota{},
		},
		appsv1.GroupName: {
			cluster.ReplicaSets: &appsv1.ReplicaSet{}, cluster.StatefulSets: &appsv1.StatefulSet{},
			cluster.DaemonSets: &appsv1.DaemonSet{}, cluster.Deployments: &appsv1.Deployment{},
		},
		schedulingv1.GroupName: {cluster.PriorityClasses: &schedulingv1.PriorityClass{}},
		batchv1.GroupName:      {cluster.Jobs: &batchv1.Job{}},
		policyv1.GroupName:     {cluster.PDBs: &policyv1.PodDisruptionBudget{}},
		storagev1.GroupName: {
			cluster.StorageClasses: &storagev1.StorageClass{}, cluster.CSINodes: &storagev1.CSINode{},
			cluster.CSIDrivers: &storagev1.CSIDriver{}, cluster.StorageCapacities: &storagev1.CSIStorageCapacity{},
			cluster.VolumeAttachments: &storagev1.VolumeAttachment{},
		},
		resourcev1.GroupName: {
			cluster.ResourceClaims: &resourcev1.ResourceClaim{}, cluster.ResourceSlices: &resourcev1.ResourceSlice{},
			cluster.DeviceClasses: &resourcev1.DeviceClass{}, cluster.DeviceTaintRules: &resourcev1.DeviceTaintRule{},
		},
	} {
		for listed, sample := range kinds {
			t := reflect.TypeOf(sample).Elem()
			all[strings.ToLower(t.Name())] = builtin{listed, group, t}
		}
	}
	return all
}()

var machineGroups = []string{"cluster.x-k8s.io", "infrastructure.cluster.x-k8s.io", "machine.openshift.io",
	"autoscaling.openshift.io"}

func (t objectType) groupVersion() (group, version string) {
	group, version, named := strings.Cut(strings.ToLower(t.apiVersion), "/")
	if !named {
		return "", group
	}
	return group, version
}

// builtin matches group and kind together, or the kind alone where there is no apiVersion.
func (r *reader) builtin(t objectType) (builtin, bool) {
	if c := custom.ByKind(t.apiVersion, t.kind); c != nil {
		return builtin{cluster.Kind(c.ID), c.Group, c.Go}, true
	}
	b, ok := builtins[strings.ToLower(t.kind)]
	group, version := t.groupVersion()
	if !ok || t.apiVersion == "" {
		return b, ok
	}
	if group == resourcev1.GroupName && version != "v1" && version != "v1beta2" {
		r.warn(fmt.Sprintf("objects of %s were skipped: only v1 and v1beta2 of that API can be read", clip(t.apiVersion)))
		return b, false
	}
	return b, group == b.group || group == "extensions" && b.group == appsv1.GroupName
}

func (r *reader) listed(t objectType) {
	if b, ok := r.builtin(t); ok {
		r.seen.Insert(b.listed)
	}
}

var kindName = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]*$`)

// prepare gives an object of a built-in type somewhere to be decoded to.
func (r *reader) prepare(o object) job {
	j := job{object: o, err: weighJSON(o.json)}
	if b, ok := r.builtin(o.objectType); ok && j.err == nil {
		j.decoded = reflect.New(b.goType).Interface().(apiObject)
		r.seen.Insert(b.listed)
	}
	return j
}

// take adds one object to the Dump.
func (r *reader) take(j job) error {
	r.objects++
	if r.objects > maxObjects {
		return errTooMany
	}
	err := j.err
	deployment, _ := j.decoded.(*appsv1.Deployment)
	switch group, _ := j.object.groupVersion(); {
	case deployment != nil:
		r.takeDeployment(j, deployment)
		return nil
	case err != nil:
	case j.object.kind == "":
		return fmt.Errorf("line %d: not a Kubernetes object: it has no kind", j.object.line)
	case j.object.objectType == headType, j.object.objectType == groupType, j.object.objectType == footType:
		return r.takeSaved(j.object)
	case j.object.objectType == recordingType:
		return fatalf("it is a recording, which only bellows simulate reads")
	case j.object.objectType == snapshotzType:
		err = r.takeSnapshotz(j.object.json)
	case j.object.objectType == templateType:
		err = r.takeTemplate(j.object.json)
	case j.decoded != nil:
		r.noteManifest(j)
		err = r.takeBuiltin(j.object.objectType, j.decoded)
	case !kindName.MatchString(j.object.kind):
		return fmt.Errorf("line %d: %q is not the name of a kind", j.object.line, clip(j.object.kind))
	case r.checkType(j.object.objectType) != nil:
		return fmt.Errorf("line %d: %w", j.object.line, r.checkType(j.object.objectType))
	case slices.Contains(machineGroups, group):
		err = r.takeMachine(j.object)
	case slices.Contains(resources, strings.ToLower(j.object.kind)+"s."+group):
		err = r.takeResource(j.object)
	default:
		r.noteTimes(j.object.json)
	}
	if err != nil {
		return fmt.Errorf("line %d: %s: %w", j.object.line, describe(j.object), explain(err))
	}
	return nil
}

// takeDeployment lets no fault stop the read, since few plans rest on a Deployment.
func (r *reader) takeDeployment(j job, d *appsv1.Deployment) {
	r.noteDeployment(j.object)
	r.noteTimes(j.object.json)
	if j.err == nil && d.Name != "" && !r.outdated(j.object.objectType, d) {
		r.put(d)
	}
}

var errNoName = errors.New("metadata.name is missing")

func (r *reader) takeBuiltin(t objectType, decoded apiObject) error {
	if decoded.GetName() == "" {
		return errNoName
	}
	if c := custom.TypeOf(decoded); c != nil {
		t.kind = c.ID
	}
	if r.outdated(t, decoded) {
		return nil
	}
	r.noteCreation(decoded.GetCreationTimestamp().Time)
	switch typed := decoded.(type) {
	case *corev1.Pod:
		r.found = true
		r.notePodTimes(typed)
	case *corev1.Node:
		r.found = true
		r.noteNode(typed)
	case *custom.ProvisioningRequest:
		for _, c := range typed.Status.Conditions {
			r.noteTime(c.LastTransitionTime.Time)
		}
	case *policyv1.PodDisruptionBudget:
		// An empty selector covers every pod in policy/v1, and none before.
		if s := typed.Spec.Selector; s != nil && len(s.MatchLabels)+len(s.MatchExpressions) == 0 &&
			t.apiVersion == "policy/v1beta1" {
			typed.Spec.Selector = nil
		}
	}
	r.setAside(decoded)
	r.put(decoded)
	return nil
}

func (r *reader) put(o apiObject) {
	r.Store.Apply(cluster.Put{Object: o})
	if r.Tap != nil {
		r.Tap(cluster.Put{Object: o})
	}
}

type objectKey struct{ kind, namespace, name string }

// outdated reports whether a newer copy of the object has been read, so that the order of files does not matter.
func (r *reader) outdated(t objectType, o metav1.Object) bool {
	revision, err := strconv.ParseUint(o.GetResourceVersion(), 10, 64)
	if err != nil {
		return false
	}
	key := objectKey{t.kind, o.GetNamespace(), o.GetName()}
	if revision < r.revisions[key] {
		return true
	}
	r.revisions[key] = revision
	return false
}

func (r *reader) noteNode(n *corev1.Node) {
	for _, c := range n.Status.Conditions {
		r.noteTime(c.LastHeartbeatTime.Time, c.LastTransitionTime.Time)
	}
	if v, err := version.ParseGeneric(n.Status.NodeInfo.KubeletVersion); err == nil && v.Major() == 1 {
		r.version = max(r.version, cluster.Version(v.Minor()))
	}
	// A kubelet always reports room for pods, so a node without any was written by a person.
	for _, list := range []corev1.ResourceList{n.Status.Capacity, n.Status.Allocatable} {
		if _, ok := list[corev1.ResourcePods]; !ok && len(list) > 0 {
			list[corev1.ResourcePods] = resource.MustParse("110")
		}
	}
}

func (r *reader) takeMachine(o object) error {
	o.kind = canonicalKind(o.kind)
	u := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(o.json, &u.Object); err != nil {
		return err
	}
	if u.GetName() == "" {
		return errNoName
	}
	u.SetAPIVersion(o.apiVersion)
	u.SetKind(o.kind)
	if o.kind == "Machine" { // a group's tell who else sets its replicas
		u.SetManagedFields(nil)
	}
	for _, field := range []string{"creationTimestamp", "deletionTimestamp"} {
		written, _, _ := unstructured.NestedString(u.Object, "metadata", field)
		if t, ok := looseTime(written); ok {
			_ = unstructured.SetNestedField(u.Object, t.Format(time.RFC3339), "metadata", field) // it is there
		}
	}
	group, _ := o.groupVersion()
	if u.GetNamespace() == "" && o.kind != "ClusterAutoscaler" {
		u.SetNamespace(metav1.NamespaceDefault)
	}
	if r.outdated(objectType{kind: group + "/" + o.kind}, u) {
		return nil
	}
	r.machines[strings.Join([]string{group, o.kind, u.GetNamespace(), u.GetName()}, "/")] = u
	r.found = true
	r.noteTimes(o.json)
	return nil
}
