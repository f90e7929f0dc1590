package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/operator/api"
)

// Preview is what the operator would run for some resources. MachineAutoscalers are left to the provider.
type Preview struct {
	// Autoscaler names the ClusterAutoscaler that counts, if any, and Flags are those of its fields.
	Autoscaler string
	Flags      []string
	// SchedulerFlags set the scoring of the cluster's Scheduler, unless that is the default.
	SchedulerFlags []string
	HasScheduler   bool
	// Descheduling is nil unless a KubeDescheduler counts. Its Prometheus is not one to ask.
	Descheduling *api.Descheduling
	// Warnings say which resources and settings have no effect.
	Warnings []string
}

// Preview reads the ClusterAutoscalers and KubeDeschedulers among some objects, with OpenShift's Infrastructure and
// Scheduler if those are there too. A KubeDescheduler may name one of the ConfigMaps.
func (c *Config) Preview(objects []*unstructured.Unstructured, policies []*corev1.ConfigMap) *Preview {
	var (
		p Preview
		s site
	)
	for _, u := range objects {
		if kind := u.GroupVersionKind().GroupKind(); kind == infrastructures.GroupKind || kind == schedulers.GroupKind {
			if err := s.learn(u, c.Version); err != nil {
				p.Warnings = append(p.Warnings, fmt.Sprintf("%s %s cannot be read: %v", u.GetKind(), u.GetName(), err))
			} else if kind == schedulers.GroupKind && u.GetName() == "cluster" {
				p.HasScheduler = true
			}
		}
	}
	p.SchedulerFlags = s.schedulerFlags()
	if p.SchedulerFlags == nil && s.scheduler != "" && s.scheduler != fit.LowNodeUtilization {
		p.Warnings = append(p.Warnings, fmt.Sprintf("Scheduler cluster: spec.profile is %.60q, which is taken for the "+
			"default: want %s, %s or %s", s.scheduler, fit.LowNodeUtilization, fit.HighNodeUtilization, fit.NoScoring))
	}
	for _, u := range objects {
		var (
			notes   []api.Note
			refusal *api.Refusal
		)
		switch kind := u.GroupVersionKind().GroupKind(); {
		case u.GetDeletionTimestamp() != nil:
		case kind == api.ClusterAutoscalers.GroupKind:
			notes, refusal = p.scale(u, c.Name, s.platform)
		case kind == api.KubeDeschedulers.GroupKind:
			notes, refusal = p.move(u,
				api.Surroundings{Namespace: c.DeschedulerNamespace, SchedulerProfile: s.scheduler}, policies)
		}
		if refusal != nil {
			p.Warnings = append(p.Warnings,
				fmt.Sprintf("%s %s has no effect: %s", u.GetKind(), u.GetName(), refusal.Message))
		}
		for _, n := range notes {
			if n.Warning {
				p.Warnings = append(p.Warnings, fmt.Sprintf("%s %s: %s", u.GetKind(), u.GetName(), n.Message))
			}
		}
	}
	return &p
}

func (p *Preview) scale(u *unstructured.Unstructured, allowed, platform string) ([]api.Note, *api.Refusal) {
	ca, refusal := api.Read[api.ClusterAutoscaler](api.ClusterAutoscalers, u)
	refusal = cmp.Or(refusal, api.Incomplete(api.ClusterAutoscalers, u, &ca.Spec))
	if refusal != nil {
		return api.UnknownFields[api.ClusterAutoscalerSpec](u), refusal
	}
	args, notes, refusal := ca.Flags(allowed, platform)
	if refusal == nil {
		p.Autoscaler = u.GetKind() + " " + ca.Name
		p.Flags = args
	}
	return append(notes, api.UnknownFields[api.ClusterAutoscalerSpec](u)...), refusal
}

func (p *Preview) move(
	u *unstructured.Unstructured, in api.Surroundings, policies []*corev1.ConfigMap,
) ([]api.Note, *api.Refusal) {
	kd, refusal := api.Read[api.KubeDescheduler](api.KubeDeschedulers, u)
	if refusal != nil {
		return nil, refusal
	}
	// A manifest that names no namespace is taken to be applied where it counts.
	if kd.Namespace == "" {
		kd.Namespace = in.Namespace
	}
	for _, c := range policies {
		if c.Name == kd.Annotations[api.PolicyAnnotation] && (c.Namespace == kd.Namespace || c.Namespace == "") {
			in.ConfigMap = c
		}
	}
	in.PrometheusURL = "https://prometheus.invalid"
	wish, refusal := kd.Descheduling(in)
	if refusal != nil {
		return nil, refusal
	}
	p.Descheduling = wish
	return slices.Concat(wish.Notes, api.UnknownFields[api.KubeDeschedulerSpec](u)), nil
}

// Fetch reads from a cluster what Preview takes. It does without whatever is not served or may not be read.
func Fetch(
	ctx context.Context, kube kubernetes.Interface, custom dynamic.Interface,
) (objects []*unstructured.Unstructured, policies []*corev1.ConfigMap) {
	for _, kinds := range [][]api.Kind{{api.ClusterAutoscalers, api.KubeDeschedulers, schedulers}, {infrastructures}} {
		for _, kind := range kinds {
			if list, err := custom.Resource(kind.WithVersion("v1").GroupVersion().WithResource(kind.Plural)).List(ctx,
				metav1.ListOptions{}); err == nil {
				for i := range list.Items {
					objects = append(objects, &list.Items[i])
				}
			}
		}
		if objects == nil {
			return nil, nil
		}
	}
	for _, u := range objects {
		if name := u.GetAnnotations()[api.PolicyAnnotation]; name != "" {
			if c, err := kube.CoreV1().ConfigMaps(u.GetNamespace()).Get(ctx, name, metav1.GetOptions{}); err == nil {
				policies = append(policies, c)
			}
		}
	}
	return objects, policies
}
