package operator

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestAPreviewDoesNotObeyWhatAnAPIServerWouldRefuse(t *testing.T) {
	const (
		scaler = "{apiVersion: autoscaling.openshift.io/v1, kind: ClusterAutoscaler, metadata: {name: default}, spec: %s}"
		mover  = "{apiVersion: operator.openshift.io/v1, kind: KubeDescheduler, metadata: {name: cluster}, spec: {deschedulingIntervalSeconds: 1, profiles: [LongLifecycle], %s}}"
	)
	for _, tc := range []struct{ manifest, spec, want string }{
		{scaler, "null", ""},
		{scaler, "{scaleDown: null, scaleUp: {}, resourceLimits: {cores: {min: 0, max: 8}}}", ""},
		{scaler, "{scaleDown: {unneededTime: 1m}}", "not set: spec.scaleDown.enabled"},
		{scaler, "{resourceLimits: {cores: {max: 8}, gpus: [{min: 0, max: 1}]}}", "not set: spec.resourceLimits.cores.min, spec.resourceLimits.gpus[0].type"},
		{scaler, "{maxPodGracePeriod: 5000000000}", "5000000000"},
		{mover, "mode: Automatic", ""},
		{mover, "mode: automatic", "want Automatic or Predictive"},
	} {
		u := new(unstructured.Unstructured)
		if err := yaml.Unmarshal(fmt.Appendf(nil, tc.manifest, tc.spec), u); err != nil {
			t.Fatal(err)
		}
		p := (&Config{Name: "default"}).Preview([]*unstructured.Unstructured{u}, nil)
		obeyed := p.Autoscaler != "" || p.Descheduling != nil
		if obeyed != (tc.want == "") || !strings.Contains(strings.Join(p.Warnings, "\n"), tc.want) {
			t.Errorf("%s: obeyed is %v, with the warnings %q; want %q", tc.spec, obeyed, p.Warnings, tc.want)
		}
	}
}
