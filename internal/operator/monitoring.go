package operator

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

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

func serviceMonitor(name metav1.ObjectMeta, scheme corev1.URIScheme) *unstructured.Unstructured {
	endpoint := fields{"port": "metrics", "interval": "30s", "scheme": strings.ToLower(string(scheme))}
	selector := fields{}
	if scheme == corev1.URISchemeHTTPS {
		endpoint["tlsConfig"] = fields{"insecureSkipVerify": true} // the certificate is self-signed, and no token is sent
	}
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
	return o.serve(ctx, mgr, o.MetricsPort, mux, certificate)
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
