// Package scenario is the format of what the simulator plays: its types, how a file is read and checked, and the
// Kubernetes objects that its groups and workloads stand for.
package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"path"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/policy/policyfile"
)

// Scenario is a cluster, a cloud and what happens to them. docs/reference/scenarios.md describes each field.
// Times count from the start. A simulation never changes its Scenario, so one can be run many times.
type Scenario struct {
	Version     int           `json:"version"`
	Name        string        `json:"name"`
	Description string        `json:"description"`
	Duration    time.Duration `json:"duration"`
	WatchLag    time.Duration `json:"watchLag"`
	Scheduler   Scheduler     `json:"scheduler"`
	Flags       []string      `json:"flags"`
	Policy      Policy        `json:"policy"`
	Groups      []Group       `json:"groups"`
	Workloads   []Workload    `json:"workloads"`
	Objects     []Object      `json:"objects"`
	Events      []Event       `json:"events"`

	Replayed bool          `json:"-"` // it is of a real cluster
	Offset   time.Duration `json:"-"` // of its start from sim.Epoch
}

// SetDefaults fills in what a file may leave out.
func (s *Scenario) SetDefaults() {
	s.Duration, s.WatchLag = time.Hour, 50*time.Millisecond
}

// Scheduler is how kube-scheduler works through its queue.
type Scheduler struct {
	Rate               int  `json:"rate"` // of its writes a second; zero is no limit
	IgnoresNominations bool `json:"ignoresNominations"`
}

// Policy is a descheduling policy, written as the text of its file.
type Policy struct{ *policy.Policy }

// UnmarshalText reads a policy of either version.
func (p *Policy) UnmarshalText(text []byte) (err error) {
	if p.Policy, _, err = policyfile.Parse("policy", bytes.NewReader(text)); err != nil {
		return fmt.Errorf("a descheduler policy (%w)", err)
	}
	return nil
}

// Group is a node group and the cloud behind it.
type Group struct {
	Amounts
	Shape

	Name     string `json:"name"`
	Min      int    `json:"min"`
	Max      int    `json:"max"`
	Size     *int   `json:"size"` // at the start; nil is Min
	Managed  bool   `json:"managed"`
	Priority *int   `json:"priority"`
	Zone     string `json:"zone"`
	Joins    Joins  `json:"joins"`

	Price    float64        `json:"price"`
	Billing  time.Duration  `json:"billing"`
	Boot     time.Duration  `json:"boot"`
	Jitter   *time.Duration `json:"jitter"`   // nil is a tenth of Boot
	NotReady *time.Duration `json:"notReady"` // nil is two fifths of the boot
	Deletion *time.Duration `json:"deletion"` // nil varies; see usualDeletion in sim
	Stock    Stock          `json:"stock"`
	SoldOut  SoldOut        `json:"soldOut"`
	Fault    string         `json:"fault"`
	Rollout  bool           `json:"rollout"`

	Spot     bool              `json:"spot"`
	Settings map[string]string `json:"settings"`

	// A machine that was made from another Image is outdated.
	Image      string `json:"image"`
	UpdatedBy  string `json:"updatedBy"`
	RepairedBy string `json:"repairedBy"`

	Replayed *ReplayedGroup `json:"-"`
}

// SetDefaults fills in what a file may leave out.
func (g *Group) SetDefaults() {
	g.Max = 10
	g.Managed = true
	g.Boot = time.Minute
	g.Stock = Unlimited
	g.SoldOut = Fail
}

// StartSize is how many machines the group starts with.
func (g *Group) StartSize() int {
	if g.Size != nil {
		return *g.Size
	}
	return g.Min
}

// Amounts are resources, with short names for the common ones.
type Amounts struct {
	CPU       resource.Quantity   `json:"cpu"`
	Memory    resource.Quantity   `json:"memory"`
	Disk      resource.Quantity   `json:"disk"`
	Resources corev1.ResourceList `json:"resources"`
}

// AddTo sets each amount that was given.
func (a *Amounts) AddTo(list corev1.ResourceList) {
	short := corev1.ResourceList{
		corev1.ResourceCPU: a.CPU, corev1.ResourceMemory: a.Memory, corev1.ResourceEphemeralStorage: a.Disk,
	}
	for _, part := range []corev1.ResourceList{a.Resources, short} {
		for name, q := range part {
			if !q.IsZero() {
				list[name] = q
			}
		}
	}
}

// Shape is what a node has besides its resources.
type Shape struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	Taints      []Taint           `json:"taints"`
}

// Joins is how a real node differs from what its group promises.
type Joins struct {
	Amounts
	Shape

	TaintsFor    time.Duration    `json:"taintsFor"` // after it is usable; zero is for ever
	VolumeLimits map[string]int32 `json:"volumeLimits"`
	ProviderID   string           `json:"providerID"` // a prefix for the node's name
	PodsFail     bool             `json:"podsFail"`   // none becomes ready on it
}

// Stock is the most machines that the cloud will run for a group.
type Stock int

// Unlimited is a Stock that never runs out.
const Unlimited Stock = math.MaxInt32

// UnmarshalText reads a count or "unlimited".
func (s *Stock) UnmarshalText(text []byte) error {
	if string(text) == "unlimited" {
		*s = Unlimited
		return nil
	}
	n, err := strconv.ParseUint(string(text), 10, 31)
	if err != nil {
		return errors.New("a count of machines, or unlimited")
	}
	*s = Stock(n)
	return nil
}

// SoldOut is how a cloud answers a request beyond its stock.
type SoldOut string

// The ways to be sold out, loudest first.
const (
	Refuse SoldOut = "refuse" // the call fails
	Fail   SoldOut = "fail"   // the machines are listed as failed
	Hang   SoldOut = "hang"   // the machines are listed as being created, and never are
	Silent SoldOut = "silent" // the target rises and no machine is listed
)

// Taint is written as kubectl writes it.
type Taint corev1.Taint

// UnmarshalText reads key=value:Effect.
func (t *Taint) UnmarshalText(text []byte) error {
	pair, effect, _ := strings.Cut(string(text), ":")
	key, value, _ := strings.Cut(pair, "=")
	*t = Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
	known := t.Effect == corev1.TaintEffectNoSchedule || t.Effect == corev1.TaintEffectPreferNoSchedule ||
		t.Effect == corev1.TaintEffectNoExecute
	if !known || len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
		return errors.New("a taint such as dedicated=batch:NoSchedule")
	}
	return nil
}

// Workload is a set of like pods and their controller.
type Workload struct {
	Amounts

	Name      string       `json:"name"`
	Namespace string       `json:"namespace"`
	Kind      WorkloadKind `json:"kind"`
	Replicas  *int         `json:"replicas"` // nil is 1
	Nodes     []string     `json:"nodes"`    // where its first pods run, in order

	Traffic map[time.Duration]int `json:"traffic"`
	Repeat  time.Duration         `json:"repeat"`
	Noise   float64               `json:"noise"`

	Labels       map[string]string            `json:"labels"`
	Annotations  map[string]string            `json:"annotations"`
	NodeSelector map[string]string            `json:"nodeSelector"`
	Tolerates    []string                     `json:"tolerates"`
	Spread       string                       `json:"spread"`
	Placeholder  bool                         `json:"placeholder"` // its pods only hold room
	OnePerNode   bool                         `json:"onePerNode"`
	SafeToEvict  *bool                        `json:"safeToEvict"`
	PDB          *PDB                         `json:"budget"`
	Volume       *corev1.PersistentVolumeSpec `json:"volume"`
	Spec         corev1.PodSpec               `json:"spec"`

	Startup  time.Duration `json:"startup"`
	Shutdown time.Duration `json:"shutdown"`
	Detach   time.Duration `json:"detach"`
	Runs     time.Duration `json:"runs"`

	Replayed *ReplayedPods `json:"-"`
}

// SetDefaults fills in what a file may leave out.
func (w *Workload) SetDefaults() {
	w.Namespace, w.Kind = "default", Deployment
	w.Startup = 30 * time.Second
	w.Shutdown = 2 * time.Second
	w.Detach = 5 * time.Second
}

// Counted reports whether the workload's pods are in a result's totals.
func (w *Workload) Counted() bool { return w.Kind != DaemonSet && !w.Placeholder }

// WorkloadKind is the controller of a Workload.
type WorkloadKind string

// The kinds of workload. A BarePod has no controller, so one that is evicted does not come back.
const (
	Deployment  WorkloadKind = "Deployment"
	StatefulSet WorkloadKind = "StatefulSet"
	DaemonSet   WorkloadKind = "DaemonSet"
	Job         WorkloadKind = "Job"
	BarePod     WorkloadKind = "Pod"
)

// PDB is a PodDisruptionBudget over one workload.
type PDB struct {
	MinAvailable   *intstr.IntOrString `json:"minAvailable"`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable"`
}

// Event is one thing that happens at a set time: to a group, a workload, a node, an object or the controller.
type Event struct {
	At    time.Duration `json:"at"`
	Every time.Duration `json:"every"`
	Note  string        `json:"note"`

	Group string    `json:"group"`
	Set   yaml.Node `json:"set"`
	// Becomes is the group's whole definition from then on. Parse works it out from Set.
	Becomes *Group `json:"-"`

	Workload string `json:"workload"`
	Replicas *int   `json:"replicas"`
	Rollout  bool   `json:"rollout"`

	Node      string         `json:"node"`
	Cordon    *bool          `json:"cordon"`
	Ready     *bool          `json:"ready"`
	Condition *Condition     `json:"condition"`
	Interrupt *time.Duration `json:"interrupt"` // after so much notice
	// Replace is bellows replace, of a node or of a group's nodes. False takes the request back.
	Replace *bool `json:"replace"`

	Apply  *Object `json:"apply"`
	Delete *Object `json:"delete"`

	// Restart kills the controller and starts another after this long.
	Restart *time.Duration `json:"restart"`
}

// Condition is a node's, written as TYPE=STATUS.
type Condition corev1.NodeCondition

// UnmarshalText reads KernelDeadlock=True.
func (c *Condition) UnmarshalText(text []byte) error {
	kind, status, _ := strings.Cut(string(text), "=")
	*c = Condition{Type: corev1.NodeConditionType(kind), Status: corev1.ConditionStatus(status)}
	if c.Type == corev1.NodeReady {
		return errors.New("a condition other than Ready, for which there is the field ready")
	}
	if len(validation.IsQualifiedName(kind)) > 0 || c.Status != corev1.ConditionTrue && c.Status != corev1.ConditionFalse {
		return errors.New("a condition such as KernelDeadlock=True or StorageReady=False")
	}
	return nil
}

// Never is a wait that outlasts every scenario.
const Never = 100 * 365 * day

const day = 24 * time.Hour

// MachineName is the name of a group's nth machine, and of its node.
func MachineName(group string, n int) string { return fmt.Sprintf("%s-%d", path.Base(group), n) }
