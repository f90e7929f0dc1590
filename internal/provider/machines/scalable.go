package machines

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/diagnose"
)

const (
	pausedAnnotation   = ClusterAPIGroup + "/paused"
	revisionAnnotation = "machinedeployment.clusters.x-k8s.io/revision"
)

// scalable is a MachineSet, MachineDeployment or MachinePool.
type scalable struct {
	key         key
	uid         types.UID
	owner       owner // a MachineSet's MachineDeployment
	cluster     string
	labels      labels.Set
	annotations map[string]string // only those that are read
	selector    string            // of its Machines
	replicas    *int
	generation  int64

	deleting   bool
	paused     *pause
	handedOver bool   // a Machine API set for which Cluster API is authoritative
	blocked    string // why its controller can make no Machine, such as a missing template
	revision   int

	// These are a MachineDeployment's.
	surge                   int
	onDelete, rolloutPaused bool

	managers []string         // who set replicas last
	writer   *cluster.Finding // who else keeps setting it

	providerIDs []string // a pool's members
	observed    int      // the status.replicas of a pool or set

	nodeLabels   map[string]string
	taints       []corev1.Taint
	infra        key
	providerSpec providerSpec
	shape        string // hash of the machine template
}

type pause struct {
	by  string
	fix remedy
}

func (s *scalable) addTo(w *world) { w.scalables[s.key] = s }

type scalableSpec struct {
	Replicas         *int
	ClusterName      string
	Paused           bool
	AuthoritativeAPI authority
	Selector         metav1.LabelSelector
	ProviderIDList   []string
	FailureDomains   []string
	Template         machineTemplate
	Strategy         strategy                    // v1beta1
	Rollout          struct{ Strategy strategy } // v1beta2
}

type scalableStatus struct {
	Replicas         int
	AuthoritativeAPI authority
	Conditions       []diagnose.Condition
	V1Beta2          struct{ Conditions []diagnose.Condition }
}

type machineTemplate struct {
	Metadata struct{ Labels map[string]string }
	Spec     templateSpec
}

type templateSpec struct {
	Metadata          struct{ Labels map[string]string }
	Taints            []machineTaint
	InfrastructureRef struct{ APIVersion, APIGroup, Kind, Name string }
	ProviderSpec      providerSpec
	hash              string
}

// machineTaint is a taint that a Machine gives its Node. One whose propagation is OnInitialization is set once, for
// whatever prepares the node to take off, so it keeps no pod away for long.
type machineTaint struct {
	corev1.Taint
	Propagation string
}

// UnmarshalJSON also hashes every field, known or not, except those that only say how a machine is deleted.
func (t *templateSpec) UnmarshalJSON(raw []byte) error {
	type plain templateSpec
	if err := json.Unmarshal(raw, (*plain)(t)); err != nil {
		return err
	}
	var fields map[string]any
	if err := json.Unmarshal(raw, &fields); err != nil {
		return err
	}
	for _, name := range []string{"deletion", "nodeDrainTimeout", "nodeVolumeDetachTimeout", "nodeDeletionTimeout",
		"lifecycleHooks"} {
		delete(fields, name)
	}
	t.hash = hash(fields)
	return nil
}

// hash digests values that were decoded from JSON, and so can be encoded again.
func hash(values ...any) string {
	text, _ := json.Marshal(values) //nolint:errchkjson // see above
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

func newScalable(k key, meta *metadata, spec *scalableSpec, status *scalableStatus) object {
	t := &spec.Template
	inCharge := authorityOf(status.AuthoritativeAPI, spec.AuthoritativeAPI)
	conditions := slices.Concat(status.Conditions, status.V1Beta2.Conditions)
	s := &scalable{
		key: k, uid: meta.UID, owner: meta.owner(k, kindDeployment), labels: meta.Labels,
		annotations: map[string]string{},
		cluster:     meta.clusterName(k, spec.ClusterName),
		replicas:    spec.Replicas,
		generation:  meta.Generation,
		managers:    replicasManagers(meta),
		writer:      declaredWriter(k, meta),
		deleting:    meta.DeletionTimestamp != nil,
		paused:      pauseOf(k, meta, conditions),
		handedOver:  inCharge == byClusterAPI,
		nodeLabels:  map[string]string{},

		providerSpec: t.Spec.ProviderSpec,
	}
	if inCharge == migrating {
		s.paused = &pause{"its migration between the two machine APIs", remedy{words: "wait for the migration to end"}}
	}
	for _, c := range conditions {
		// Cluster API words it so whether or not the set is short of Machines just now.
		if _, why, ok := strings.Cut(c.Message, "blocked because"); ok && c.Type == "ScalingUp" {
			s.blocked = diagnose.OneLine(strings.TrimPrefix(why, ":"))
		}
	}
	for _, taint := range t.Spec.Taints {
		if taint.Propagation != "OnInitialization" {
			s.taints = append(s.taints, taint.Taint)
		}
	}
	for name, value := range meta.Annotations {
		if isSetting(name) {
			s.annotations[name] = value
		}
	}
	// A selector that does not parse leaves the empty one, which lists too much and never too little.
	if selector, err := metav1.LabelSelectorAsSelector(&spec.Selector); err == nil {
		s.selector = selector.String()
	}
	switch k.kind {
	case kindSet:
		s.revision, _ = strconv.Atoi(meta.Annotations[revisionAnnotation])
		s.observed = status.Replicas
	case kindDeployment:
		strategy := cmp.Or(spec.Rollout.Strategy, spec.Strategy)
		s.surge, s.onDelete, s.rolloutPaused = strategy.surge(s.target()), strategy.Type == "OnDelete", spec.Paused
	case kindPool:
		s.providerIDs, s.observed = spec.ProviderIDList, status.Replicas
	}
	for name, value := range t.Metadata.Labels {
		if k.api != MachineAPIGroup && reachesNode(name) {
			s.nodeLabels[name] = value
		}
	}
	maps.Copy(s.nodeLabels, t.Spec.Metadata.Labels)
	if ref := t.Spec.InfrastructureRef; ref.Name != "" {
		api, _, _ := strings.Cut(ref.APIVersion, "/")
		s.infra = key{cmp.Or(ref.APIGroup, api), ref.Kind, k.namespace, ref.Name}
	}
	s.shape = hash(t.Spec.hash, s.nodeLabels, spec.FailureDomains)
	return s
}

// active reports whether a set has Machines or is meant to.
func (s *scalable) active() bool { return s.observed > 0 || s.target() > 0 }

// target is spec.replicas.
func (s *scalable) target() int {
	if s.replicas == nil {
		return 0
	}
	return max(0, *s.replicas)
}

// pauseOf finds what stops an object's controller. A paused Cluster shows as a condition on its objects, so
// Clusters need not be readable.
func pauseOf(k key, meta *metadata, conditions []diagnose.Condition) *pause {
	if _, ok := meta.Annotations[pausedAnnotation]; ok {
		return &pause{"the annotation " + pausedAnnotation, remedy{
			command: k.kubectl("annotate") + " " + pausedAnnotation + "-",
		}}
	}
	for _, c := range conditions {
		if c.Type == "Paused" && c.Status == "True" {
			return &pause{"its condition Paused", remedy{words: "unset spec.paused on its Cluster"}}
		}
	}
	return nil
}

// reachesNode reports whether Cluster API copies a Machine's label to its Node.
func reachesNode(label string) bool {
	domain, _, _ := strings.Cut(label, "/")
	return domain == "node-role.kubernetes.io" ||
		strings.HasSuffix("."+domain, ".node-restriction.kubernetes.io") ||
		strings.HasSuffix("."+domain, ".node.cluster.x-k8s.io")
}
