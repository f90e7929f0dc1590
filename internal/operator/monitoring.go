package operator

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/operator/api"
)

// fields is a part of an object whose Go type is not worth a dependency.
type fields = map[string]any

func monitoringObject(
	kind api.Kind, name metav1.ObjectMeta, labels map[string]string, spec fields,
) *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: fields{"spec": spec}}
	u.SetGroupVersionKind(kind.WithVersion("v1"))
	u.SetNamespace(name.Namespace)
	u.SetName(name.Name)
	u.SetLabels(labels)
	return u
}

// serviceMonitor scrapes over HTTPS, unless tlsConfig is nil.
func serviceMonitor(name metav1.ObjectMeta, tlsConfig fields) *unstructured.Unstructured {
	// Prometheus renames the label namespace of an evicted pod, since the target has one too.
	relabel := fields{"action": "replace", "sourceLabels": []any{"exported_namespace"}, "targetLabel": "pod_namespace"}
	endpoint := fields{"port": "metrics", "interval": "30s", "scheme": "http", "metricRelabelings": []any{relabel}}
	if tlsConfig != nil {
		endpoint["scheme"], endpoint["tlsConfig"] = "https", tlsConfig
	}
	selector := fields{}
	for key, value := range name.Labels {
		selector[key] = value
	}
	return monitoringObject(serviceMonitors, name, name.Labels,
		fields{"endpoints": []any{endpoint}, "selector": fields{"matchLabels": selector}})
}

func alerts(name metav1.ObjectMeta) *unstructured.Unstructured {
	alert := func(name, expression, lasting, severity, summary string) any {
		return fields{"alert": "ClusterAutoscaler" + name, "expr": expression, "for": lasting,
			"labels": fields{"severity": severity},
			"annotations": fields{"summary": summary,
				"description": "The ConfigMap " + statusName + " and bellows plan say why."}}
	}
	const limited = `increase(cluster_autoscaler_skipped_scale_events_count{direction="up",reason=%q}[15m]) > 0`
	rules := []any{
		alert("UnschedulablePods", fmt.Sprintf(`cluster_autoscaler_unschedulable_pods_count{service=%q} > 0`,
			name.Name), "20m", "info", "Pods stay pending"),
		alert("NotSafeToScale", fmt.Sprintf(`cluster_autoscaler_cluster_safe_to_autoscale{service=%q} != 1`, name.Name),
			"15m", "warning", "Too many nodes are unready to scale"),
		alert("UnableToScaleCPULimitReached", fmt.Sprintf(limited, "CpuResourceLimit"),
			"15m", "info", "The limit on cores blocks growth"),
		alert("UnableToScaleMemoryLimitReached", fmt.Sprintf(limited, "MemoryResourceLimit"),
			"15m", "info", "The limit on memory blocks growth"),
	}
	return monitoringObject(prometheusRules, name, map[string]string{"prometheus": "k8s", "role": "alert-rules"},
		fields{"groups": []any{fields{"name": "general.rules", "rules": rules}}})
}

//go:embed load-rules.yaml
var loadRules []byte

// recordLoad adds the recording rules to an operand whose policy reads them. Their series are not those of OpenShift's
// rules, which stay where they are for the sake of users' own queries and of the way back.
func (o *operand) recordLoad(wish *api.Descheduling) {
	var spec fields
	utilruntime.Must(yaml.Unmarshal(loadRules, &spec))
	name := metav1.ObjectMeta{Namespace: o.deployment.Namespace, Name: o.deployment.Name + "-load"}
	rules := monitoringObject(prometheusRules, name, map[string]string{"prometheus": "k8s", "role": "alert-rules"}, spec)
	if wish != nil && wish.RecordsLoad() {
		o.extras = append(o.extras, rules)
	} else {
		o.unwanted = append(o.unwanted, rules)
	}
}

// discovery lets OpenShift's Prometheus find the targets in a namespace.
func discovery(namespace string) []client.Object {
	name := metav1.ObjectMeta{Namespace: namespace, Name: prometheusName}
	return []client.Object{
		&rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{""}, Resources: []string{"services", "endpoints", "pods"},
			Verbs: []string{"get", "list", "watch"},
		}}},
		&rbacv1.RoleBinding{
			ObjectMeta: name, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "openshift-monitoring", Name: name.Name}},
		},
	}
}

// monitoringNotes warns if OpenShift's Prometheus passes over a namespace. The operator does not label it: the right
// to do so would also let it lift the namespace's pod security.
func (p *pass) monitoringNotes(ctx context.Context, namespace string) ([]api.Note, error) {
	const label = "openshift.io/cluster-monitoring"
	var found corev1.NamespaceList
	err := p.operator.client.List(ctx, &found, client.MatchingLabels{corev1.LabelMetadataName: namespace, label: "true"})
	if err != nil || len(found.Items) > 0 {
		return nil, err
	}
	return []api.Note{{Reason: "NotMonitored", Warning: true, Message: fmt.Sprintf(
		"Prometheus neither scrapes the namespace nor runs its rules; run: oc label namespace %s %s=true",
		namespace, label)}}, nil
}

// addMetrics serves the tokens that may get /metrics. controller-runtime's own filter would link the API server's
// authorizers, and CEL, into every command.
func (o *operator) addMetrics(ctx context.Context, mgr manager.Manager) error {
	certificate, err := o.metricsCertificate(mgr)
	if err != nil {
		return err
	}
	figures := promhttp.HandlerFor(metrics.Registry, promhttp.HandlerOpts{})
	mux := http.NewServeMux()
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, r *http.Request) {
		token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if status := o.review(r.Context(), token); status != http.StatusOK {
			http.Error(w, http.StatusText(status), status)
			return
		}
		figures.ServeHTTP(w, r)
	})
	return o.serve(ctx, mgr, o.MetricsPort, mux, o.serving(certificate))
}

func (o *operator) review(ctx context.Context, token string) int {
	who := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	if token == "" || o.client.Create(ctx, who) != nil || !who.Status.Authenticated {
		return http.StatusUnauthorized
	}
	may := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: who.Status.User.Username, Groups: who.Status.User.Groups,
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Path: "/metrics", Verb: "get"}}}
	if o.client.Create(ctx, may) != nil || !may.Status.Allowed {
		return http.StatusForbidden
	}
	return http.StatusOK
}
