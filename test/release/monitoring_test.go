package release

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// docs/reference/metrics.md is generated from the metrics that are served.
func TestAlertsAndDashboardUseMetricsThatExist(t *testing.T) {
	all := render(t, `
cloudProvider: gce
nameOverride: ca
grafanaDashboard: {enabled: true}
prometheusRule: {enabled: true, rules: [{alert: Mine, expr: 'bellows_paused{namespace="{{ .Release.Namespace }}",service="ca"}'}]}
`)
	type query struct {
		Expr string `json:"expr"`
	}
	var alerts struct {
		Spec struct {
			Groups []struct {
				Rules []query `json:"rules"`
			} `json:"groups"`
		} `json:"spec"`
	}
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(all["PrometheusRule monitoring/ca"].Object, &alerts))
	queries := alerts.Spec.Groups[0].Rules
	same(t, "alerts", len(queries), strings.Count(read(t, chart+"/files/alerts.yaml"), "- alert:")+1)
	for _, q := range queries {
		if !strings.Contains(q.Expr, `{namespace="ops",service="ca"`) {
			t.Errorf("%s is not about this release", q.Expr)
		}
	}
	var dashboard struct{ Panels []struct{ Targets []query } }
	must(t, json.Unmarshal([]byte(find[corev1.ConfigMap](t, all, "ConfigMap ops/ca-dashboard").Data["bellows.json"]), &dashboard))
	for _, panel := range dashboard.Panels {
		queries = append(queries, panel.Targets...)
	}

	reference := read(t, "../../docs/reference/metrics.md")
	series, labels := regexp.MustCompile(`(\w+?)(?:_bucket)?\{(.*?)\}`), regexp.MustCompile(`by \((.*?)\)|(\w+)="`)
	for _, q := range queries {
		metric := series.FindStringSubmatch(q.Expr)[1]
		row := regexp.MustCompile("(?m)^\\| `" + metric + "` .*").FindString(reference)
		if row == "" {
			t.Errorf("%s: there is no metric %s", q.Expr, metric)
		}
		for _, match := range labels.FindAllStringSubmatch(q.Expr, -1) {
			for label := range strings.SplitSeq(match[1]+match[2], ", ") {
				if !strings.Contains(row+"`namespace` `service` `le`", "`"+label+"`") {
					t.Errorf("%s: %s has no label %s", q.Expr, metric, label)
				}
			}
		}
	}
}
