package machines

import (
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

func TestErrorInAConditionFailsTheMachineAtOnce(t *testing.T) {
	const noImage = "InvalidAMIID.NotFound: the image ami-1 does not exist"
	for _, tc := range []struct {
		condition  string
		providerID string
		want       cluster.FailureKind
	}{
		{"reason: InstanceProvisionFailed, message: '" + noImage + "'", "", cluster.Configuration},
		{"reason: NotReady, message: '* InstanceReady: " + noImage + "'", "", cluster.Configuration},
		{"reason: ImageNotFound, message: ubuntu-99", "", cluster.Configuration},
		{"reason: CloningFailed, message: the datastore is full", "", cluster.Other},
		{"reason: NotReady, message: 'failed to create server: 403 Forbidden'", "", cluster.Denied},
		{"reason: BootstrapFailed, severity: Error", "cloud:///m", cluster.Other},
		{"reason: VMProvisionFailed, message: the disk is too small", "cloud:///m", cluster.Other},

		{"reason: NotReady, message: RigMachine status.initialization.provisioned is false", "", ""},
		{"reason: ObjectDoesNotExist, message: RigMachine does not exist", "", ""},
		{"reason: WaitingForBootstrapData, message: not found", "", ""},
		{"reason: NotReady, message: '* VMRunning: waiting for an address, none found, no error'", "", ""},
		{"reason: InstanceProvisionStarted, severity: Info, message: instance not found", "", ""},
		{"reason: InstanceProvisionFailed, severity: Error, message: RequestLimitExceeded", "", ""},
		{"reason: InstanceIPAddressNotFound", "cloud:///m", ""},
	} {
		list := "{conditions: [{type: InfrastructureReady, status: 'False', " + tc.condition + "}]}"
		for _, status := range []string{list, "{v1beta2: " + list + "}", "{deprecated: {v1beta1: " + list + "}}"} {
			set := sized(capi, kindSet, "s", 1)
			m := set.machine("m").with("status", status).with("spec.providerID", "'"+tc.providerID+"'")
			in := onlyGroup(t, set, m).Instances[0]
			if orZero(in.Failure).Kind != tc.want || (in.State == cluster.Failed) != (tc.want != "") {
				t.Errorf("%s: got state %d and failure %+v, want %q", status, in.State, in.Failure, tc.want)
			}
		}
	}
}

func TestNamesInAConditionAreNoSignOfFailure(t *testing.T) {
	for _, tc := range []struct {
		machine, message string
		want             cluster.FailureKind
	}{
		{"failover-x7k2p", "Cloning VM failover-x7k2p", ""},
		{"quota-x7k2p", "Waiting for IPAddressClaim quota-x7k2p-0-0", ""},
		{"m", "Creating error-tracking/m", ""},
		{"m", "Creating the server in failure domain a", ""},
		{"quota-x7k2p", "failed to create quota-x7k2p: no such image", cluster.Configuration},
		{"a", "failed to create a", cluster.Other},
	} {
		set := sized(capi, kindSet, "s", 1).in("error-tracking")
		m := set.machine(tc.machine).in("error-tracking").with("spec.providerID", "''").with("status",
			"{conditions: [{type: InfrastructureReady, status: 'False', reason: NotReady, message: '"+tc.message+"'}]}")
		f := orZero(onlyGroup(t, set, m).Instances[0].Failure)
		if f.Kind != tc.want || tc.want != "" && f.Message != tc.message {
			t.Errorf("%s: got %+v, want %q", tc.message, f, tc.want)
		}
	}
}

func TestFailureKeepsTheProvidersMessage(t *testing.T) {
	set := sized(mapi, kindSet, "s", 1)
	m := set.machine("m").with("status", `{phase: Provisioning, providerStatus: {conditions: [{type: MachineCreation,
  status: 'False', reason: MachineCreationFailed, message: "* launching:\n  InsufficientInstanceCapacity"}]}}`)
	f := orZero(onlyGroup(t, set, m).Instances[0].Failure)
	if f.Kind != cluster.StockOut || f.Message != "launching: InsufficientInstanceCapacity" {
		t.Errorf("got %+v", f)
	}
}

func TestSetThatCanMakeNoMachineDoesNotGrow(t *testing.T) {
	d := sized(capi, kindDeployment, "d", 0)
	blocked := func(o obj) obj {
		return o.with("status.conditions",
			"[{type: ScalingUp, status: 'False', message: Scaling up would be blocked because RigMachineTemplate does not exist}]")
	}
	g := onlyGroup(t, d, blocked(d.set("new", 2, 0)))
	wantFinding(t, g.NoGrow, ReasonScalingUpBlocked, "RigMachineTemplate does not exist")
	wantFinding(t, g.NoShrink, "")
	wantFinding(t, onlyGroup(t, d, blocked(d.set("old", 1, 0)), d.set("new", 2, 0)).NoGrow, "")
}
