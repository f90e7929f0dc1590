package dump

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report/status"
)

// Autoscaler is the one that is installed in a cluster.
type Autoscaler struct {
	Name string   `json:"name"`
	Args []string `json:"args"`
	// Env holds those of its variables that choose or describe groups.
	Env map[string]string `json:"env,omitempty"`
	// Wrapped means that a shell or the like starts it, so that Args are unknown.
	Wrapped bool `json:"wrapped,omitempty"`
}

// maxAside bounds each list of objects that are kept whole.
const maxAside = 100

var autoscalerName = regexp.MustCompile(`(^|/)(cluster-autoscaler|bellows)([-:@][^/]*)?$`)

// withEnv decodes the variables too, to which arguments may refer.
var withEnv = json.JoinOptions(decoding,
	json.WithUnmarshalers(json.JoinUnmarshalers(skip[[]metav1.ManagedFieldsEntry](), json.UnmarshalFunc(parseQuantity))))

// noteDeployment keeps a Deployment that may run an autoscaler.
func (r *reader) noteDeployment(o object) {
	if inSnapshot := r.Fleet != nil && r.foot == nil; inSnapshot { // its Deployments have no arguments; its foot has those
		return
	}
	d := &appsv1.Deployment{}
	if !bytes.Contains(o.json, []byte("cluster-autoscaler")) && !bytes.Contains(o.json, []byte("bellows")) ||
		json.Unmarshal(o.json, d, withEnv) != nil {
		return
	}
	runs := slices.ContainsFunc(d.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(slices.Concat([]string{c.Image}, c.Command, c.Args), autoscalerName.MatchString)
	})
	if !runs || r.outdated(o.objectType, d) {
		return
	}
	r.Deployments = keep(r.Deployments, d, func(old *appsv1.Deployment) bool { return sameName(old, d) })
}

// setAside keeps what matters only in the autoscaler's namespace, which the dump itself may be yet to reveal.
func (r *reader) setAside(o apiObject) {
	switch o := o.(type) {
	case *corev1.ConfigMap:
		r.notePolicy(o)
		r.noteStatus(o)
		if o.Name != cluster.PriorityConfigMap {
			return
		}
	case *corev1.Namespace:
		if !metav1.HasAnnotation(o.ObjectMeta, cluster.PauseAnnotation) {
			return
		}
	default:
		return
	}
	if len(r.aside) < maxAside {
		r.aside = append(r.aside, o)
	}
}

// noteStatus keeps the status and the journal that were written last, since an uninstall leaves its own behind.
func (r *reader) noteStatus(o *corev1.ConfigMap) {
	written := status.WrittenAt(o)
	status := o.Data[status.Key]
	if strings.Contains(status, "cloudProviderTarget") && !written.Before(r.statusTime) {
		r.Status, r.statusTime = status, written
	}
	if o.Labels["bellows.io/status"] == "true" && !written.Before(r.journalTime) {
		r.Journal, r.journalTime = o.Data["journal"], written
	}
}

// Rehome changes which namespace is Bellows' own, as if the files had been read for that one.
func (d *Dump) Rehome(namespace string) {
	d.Store.Rehome(namespace)
	for _, o := range d.aside {
		d.Store.Apply(cluster.Put{Object: o})
	}
}
