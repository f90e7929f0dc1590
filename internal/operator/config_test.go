package operator

import (
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/operator/api"
	_ "github.com/bellows-autoscaler/bellows/internal/provider/all"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

func TestABadVariableIsNamed(t *testing.T) {
	for _, name := range []string{"CLUSTER_AUTOSCALER_VERBOSITY", "CLUSTER_AUTOSCALER_CLOUD_PROVIDER", "LEADER_ELECTION", "WEBHOOKS_ENABLED", "WEBHOOKS_PORT", "METRICS_PORT"} {
		err := new(Config).ReadEnvironment(func(key string) string { return map[string]string{name: "much"}[key] })
		if err == nil || !strings.HasPrefix(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTheEnvironmentReachesALineThatRunTakes(t *testing.T) {
	var c Config
	if err := c.ReadEnvironment(func(key string) string {
		return map[string]string{"CLUSTER_AUTOSCALER_VERBOSITY": "4", "CLUSTER_AUTOSCALER_NAMESPACE": "ops", "CLUSTER_AUTOSCALER_EXTRA_ARGS": "--scan-interval=1s"}[key]
	}); err != nil {
		t.Fatal(err)
	}
	for want, verbosity := range map[string]*int32{"--v=4 --scan-interval=1s": nil, "--v=0 --scan-interval=1s": new(int32(0))} {
		args := c.autoscalerArgs(site{provider: "openshift"}, &api.ClusterAutoscaler{Spec: api.ClusterAutoscalerSpec{LogVerbosity: verbosity}}, nil)
		run := flags.ParseInstalled(flags.Live, args)
		if !strings.HasSuffix(strings.Join(args, " "), want) || run.Refusal != nil || run.Control.Namespace != "ops" {
			t.Errorf("got %q, of which run says %v; want the namespace ops and the ending %q", args, run.Refusal, want)
		}
	}
}

func TestOpenShiftsGateTurnsOnProvisioningRequests(t *testing.T) {
	for gate, want := range map[string]rbac.Capacity{"ProvisioningRequestAvailable": {Requests: true}, "Other": {}} {
		c := Config{Namespace: "ops"}
		args := c.autoscalerArgs(site{provider: "openshift", gates: []string{gate}}, &api.ClusterAutoscaler{}, nil)
		if got := capacityKinds(args); got != want {
			t.Errorf("under %s the role is for %+v, want %+v", gate, got, want)
		}
	}
}
