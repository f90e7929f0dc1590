package kube

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	resourcev1 "k8s.io/api/resource/v1"
	resourcev1beta2 "k8s.io/api/resource/v1beta2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

func TestTaintRulesAreReadInTheVersionThatIsServed(t *testing.T) {
	name := metav1.ObjectMeta{Name: "repair"}
	lists := map[string]runtime.Object{
		"v1": &resourcev1.DeviceTaintRuleList{Items: []resourcev1.DeviceTaintRule{{ObjectMeta: name, Spec: resourcev1.DeviceTaintRuleSpec{
			DeviceSelector: &resourcev1.DeviceTaintSelector{Pool: new("a")}, Taint: resourcev1.DeviceTaint{Key: "k", Effect: "NoSchedule"},
		}}}},
		"v1beta2": &resourcev1beta2.DeviceTaintRuleList{Items: []resourcev1beta2.DeviceTaintRule{{ObjectMeta: name, Spec: resourcev1beta2.DeviceTaintRuleSpec{
			DeviceSelector: &resourcev1beta2.DeviceTaintSelector{Pool: new("a")}, Taint: resourcev1beta2.DeviceTaint{Key: "k", Effect: "NoSchedule"},
		}}}},
	}
	for _, c := range []struct {
		served  string
		allowed bool
		want    cluster.Access
	}{
		{"v1", true, cluster.Known}, {"v1beta2", true, cluster.Known}, {"none", true, cluster.Unserved},
		{"v1", false, cluster.Forbidden}, {"v1beta2", false, cluster.Forbidden}, {"none", false, cluster.Unserved},
	} {
		api := server(func(r *http.Request) (*http.Response, error) {
			version, resource, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/apis/resource.k8s.io/"), "/")
			switch {
			case resource == "" && version == c.served:
				return reply(&metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "devicetaintrules"}}})
			case resource == "":
				return reply(&metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "resourceclaims"}}})
			case version != c.served:
				t.Errorf("asked for %s, which is not served", r.URL.Path)
			case c.allowed:
				return reply(lists[version])
			}
			return refuse(http.StatusForbidden)
		})
		store := cluster.NewStore("ns")
		needs := slices.DeleteFunc(rbac.Needs(rbac.Setup{}), func(p rbac.Permission) bool { return p.Kind != cluster.DeviceTaintRules })
		all, err := sources(api.config(), needs, func(d cluster.Delta) { store.Apply(d) })
		if err != nil {
			t.Fatal(err)
		}
		err = all[0].read(t.Context())
		s := store.Snapshot()
		if got := s.Access[cluster.DeviceTaintRules]; err != nil || got != c.want {
			t.Errorf("%+v: access %d and the error %v", c, got, err)
		}
		rule := s.Devices.TaintRules["repair"]
		if c.want == cluster.Known && (rule == nil || *rule.Spec.DeviceSelector.Pool != "a" || rule.Spec.Taint.Effect != "NoSchedule") {
			t.Errorf("%+v: read %+v", c, rule)
		}
	}
}
