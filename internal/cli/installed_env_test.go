package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines"
)

const emptySetAndAutoscaler = `
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: zero
  namespace: openshift-machine-api
  annotations:
    machine.openshift.io/cluster-api-autoscaler-node-group-max-size: '10'
    machine.openshift.io/vCPU: '4'
    machine.openshift.io/memoryMb: '16384'
  managedFields: [{manager: kustomize-controller, operation: Apply, fieldsV1: {'f:spec': {'f:replicas': {}}}}]
spec: {replicas: 0}
---
apiVersion: v1
kind: Node
metadata: {name: a}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ca, namespace: kube-system}
spec:
  template:
    spec:
      containers:
      - command: [./cluster-autoscaler, --cloud-provider=clusterapi]
        env: [{name: CAPI_SCALE_ZERO_DEFAULT_ARCH, value: arm64}, {name: HCLOUD_TOKEN, value: secret}]
`

func readEmptySet(t *testing.T) *dump.Dump {
	t.Helper()
	s, err := flags.Parse([]string{"--cloud-provider=openshift"})
	if err != nil {
		t.Fatal(err)
	}
	in, err := readInput(t.Context(), s, []string{"-"}, strings.NewReader(emptySetAndAutoscaler))
	if err != nil {
		t.Fatal(err)
	}
	return in
}

func TestInstalledAutoscalersVariablesFillInForOurs(t *testing.T) {
	const variable = "CAPI_SCALE_ZERO_DEFAULT_ARCH"
	for ours, want := range map[string]string{"": "arm64", "s390x": "s390x"} {
		t.Setenv(variable, ours)
		in := readEmptySet(t)
		if got := in.Fleet.Groups[0].Template.Labels["kubernetes.io/arch"]; got != want {
			t.Errorf("with %q: got the architecture %q, want %q", ours, got, want)
		}
		said := slices.ContainsFunc(in.Warnings, func(w string) bool { return strings.Contains(w, variable+"=arm64") })
		if said != (ours == "") {
			t.Errorf("with %q: got the notes %q", ours, in.Warnings)
		}
		if len(in.Autoscaler.Env) != 1 {
			t.Errorf("a snapshot would hold the variables %v", in.Autoscaler.Env)
		}
	}
}

func TestDumpShowsWhoElseSetsReplicas(t *testing.T) {
	if why := readEmptySet(t).Fleet.Groups[0].NoGrow; why == nil || why.Reason != machines.ReasonReplicasManagedElsewhere {
		t.Errorf("got %+v, want the other writer", why)
	}
}
