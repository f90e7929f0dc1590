package flags

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/control/grace"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	_ "github.com/bellows-autoscaler/bellows/internal/provider/all"
)

func parseLive(line string) (*Settings, error) {
	cmd := &cobra.Command{}
	set := Register(cmd, Live)
	if err := cmd.ParseFlags(strings.Fields(line)); err != nil {
		return nil, err
	}
	return set.Settings()
}

func TestDefaults(t *testing.T) {
	s, err := Parse(nil)
	if err != nil {
		t.Fatal(err)
	}
	const m = time.Minute
	want := control.Options{
		Namespace: "kube-system", ScanInterval: 10 * time.Second, MaxRemovals: 10, MaxDrains: 10, SoftTaints: 10, Cordon: true,
		DelayAfterTaint: 5 * time.Second, EvictionTime: 2 * m, DeletionDelay: 2 * m, DetachTime: 2 * m,
		Grace: grace.Bands{{Cap: 10 * m}}, EvictDaemonsOccupied: true,
		Plan: plan.Options{
			ExpendableBelow: -10,
			Limits:          plan.Limits{Cores: plan.Range{Max: 320000}, MemoryGiB: plan.Range{Max: 6400000}},
			Health: plan.Health{
				MaxUnreadyPercent: 45, OKUnreadyCount: 3, ProvisionTime: 15 * m, StartupTime: 15 * m,
				InitialBackoff: 5 * m, MaxBackoff: 30 * m, BackoffReset: 180 * m,
			},
			ScaleUp: plan.ScaleUpOptions{
				Balance:          plan.Balance{MemoryRatio: 0.015, AllocatableRatio: 0.05, FreeRatio: 0.05},
				FromEmptyCluster: true, MaxNodesPerScaleUp: 1000, TemplateLifetime: 87600 * time.Hour, PodInjectionLimit: 5000,
				Nominate: true,
			},
			Capacity:    plan.CapacityOptions{InitialBackoff: m, MaxBackoff: 10 * m},
			Consolidate: plan.ConsolidateOptions{MinSaving: 0.1, MaxNodes: 10},
			Replace:     plan.ReplaceOptions{RepairAfter: 10 * time.Minute},
			ScaleDown: plan.ScaleDownOptions{
				MaxJobWait: 24 * time.Hour, TaintSurplus: true,
				Enabled: true, UnreadyEnabled: true, Threshold: 0.5, GPUThreshold: 0.5, UnneededTime: 10 * m, UnreadyTime: 20 * m,
				DelayAfterAdd: 10 * m, DelayAfterFailure: 3 * m,
				SkipSystemPods: true, SystemPodTimeout: 60 * m, SkipLocalStorage: true, SkipCustomControllers: true,
			},
		},
	}
	ignoreScheduler := cmp.FilterPath(func(p cmp.Path) bool { return p.String() == "Plan.Scheduler" }, cmp.Ignore())
	if diff := cmp.Diff(want, s.Control, ignoreScheduler); diff != "" {
		t.Errorf("defaults (-want +got):\n%s", diff)
	}
	if s.Provider.Name != "" || s.Notice != "" {
		t.Errorf("provider %q and notice %q, want neither", s.Provider.Name, s.Notice)
	}
}

func TestParsesAsClusterAutoscalerDoes(t *testing.T) {
	type S = *Settings
	for _, c := range []struct {
		line string
		got  func(S) any
		want any
	}{
		{"", func(s S) any { return s.Provider.Name }, "gce"},
		{"--scan-interval=1d12h", func(s S) any { return s.Control.ScanInterval }, 36 * time.Hour},
		{"--scan_interval 3s", func(s S) any { return s.Control.ScanInterval }, 3 * time.Second},
		{"--expander=nonsense --expander=priority,random", func(s S) any { return s.Control.Plan.ScaleUp.Expanders }, []plan.Expander{plan.Priority, plan.Random}},
		{"-v 4", func(s S) any { return s.Logging.Verbosity }, 4},
		{"-v=4 --v=5", func(s S) any { return s.Logging.Verbosity }, 5},
		{"--expendable-pods-priority-cutoff -100", func(s S) any { return s.Control.Plan.ExpendableBelow }, -100},
		{"--scale-down-enabled false", func(s S) any { return s.Control.Plan.ScaleDown.Enabled }, true},
		{"--ignore-daemonsets-utilization=False", func(s S) any { return s.Control.Plan.ScaleDown.IgnoreDaemonSets }, new(false)},
		{"--node-group-auto-discovery=mig:namePrefix=a,max=2 --node-group-auto-discovery=b", func(s S) any { return s.Provider.Discovery }, []string{"mig:namePrefix=a,max=2", "b"}},
		{"--nodes=0:3:https://x/y", func(s S) any { return s.Provider.Nodes }, []string{"0:3:https://x/y"}},
		{"--bypassed-scheduler-names=a,b --bypassed-scheduler-names=c", func(s S) any { return s.Control.Plan.ScaleUp.BypassedSchedulers }, []string{"a", "b", "c"}},
		{"--ignore-taint=a --startup-taint=b", func(s S) any { return s.Control.Plan.Health.StartupTaints }, []string{"a", "b"}},
		{"--max-empty-bulk-delete=3", func(s S) any { return s.Control.MaxRemovals }, 3},
		{"--max-scale-down-parallelism=5 --max-empty-bulk-delete=3", func(s S) any { return s.Control.MaxRemovals }, 5},
		{"--gpu-total=l4:0:8 --gpu-total=t4:1:2", func(s S) any { return s.Control.Plan.Limits.GPUs }, map[string]plan.Range{"l4": {Max: 8}, "t4": {Min: 1, Max: 2}}},
		{"--drain-priority-config=100:20,-5:60", func(s S) any { return s.Control.Grace }, grace.Bands{{Priority: -5, Cap: time.Minute}, {Priority: 100, Cap: 20 * time.Second}}},
		{"--drain-priority-config= --max-graceful-termination-sec=60", func(s S) any { return s.Control.Grace }, grace.Bands{{Cap: time.Minute}}},
		{"--max-inactivity=1h", func(s S) any { return s.Server.MaxStartup }, time.Hour},
		{"--stderrthreshold=info --log_file=x", func(s S) any { return s.Logging.Klog["stderrthreshold"] + s.Logging.Klog["log_file"] }, "infox"},
	} {
		s, err := parseLive(c.line)
		if err != nil {
			t.Errorf("%s: %v", c.line, err)
		} else if diff := cmp.Diff(c.want, c.got(s)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.line, diff)
		}
	}
}

func TestNoticeNamesAllThatHasNoEffect(t *testing.T) {
	for line, want := range map[string]string{
		"--logtostderr --record-duplicated-events --cloud-provider=openshift --namespace=openshift-machine-api --max-bulk-soft-taint-count=0 --kube-api-content-type=application/json --v=1 --leader-elect-lease-duration=137s --leader-elect-renew-deadline=107s --leader-elect-retry-period=26s": "",
		"./cluster-autoscaler --cloud-provider=hetzner --enforce-node-group-min-size --nodes=0:3:CPX32:FSN1:w --scale-down-delay-after-delete=10s":                                                                                                                                                 "",

		"--force-ds --enable-dynamic-resource-allocation":                              "",
		"--enable-dynamic-resource-allocation=false":                                   "--enable-dynamic-resource-allocation=false",
		"--parallel-drain --async-node-groups --estimator=x":                           "--async-node-groups, --estimator, --parallel-drain",
		"--cloud-provider=clusterapi --nodes=1:2:a":                                    "--nodes",
		"--feature-gates=DRAExtendedResource=true --debugging-snapshot-enabled":        "",
		"--expander=grpc --grpc-expander-url=x --grpc-expander-cert=y":                 "",
		"--feature-gates=A=true,DRADeviceTaints=false, --feature-gates=A=false,B=true": "the feature gate A, the feature gate B",
		// What cluster-autoscaler 1.37 adds or turns on.
		"--enable-graceful-degradation --pending-pods-batching-timeout=4m --enable-csi-node-aware-scheduling": "--enable-graceful-degradation, --pending-pods-batching-timeout",
		"--enable-inter-pod-affinity-hostname-fast-path --scheduler-verbosity=-1":                             "--enable-inter-pod-affinity-hostname-fast-path, --scheduler-verbosity",

		"--grpc-expander-url=x":                                             "--grpc-expander-url",
		"--skip-nodes-with-local-storage false":                             `the argument "false" (a switch takes its value as --name=false)`,
		"--cloud-provider=hetzner --node-group-auto-discovery=a --regional": "--node-group-auto-discovery, --regional",
	} {
		s, err := parseLive(line)
		if err != nil {
			t.Errorf("%s: %v", line, err)
		} else if _, got, _ := strings.Cut(s.Notice, ": "); got != want {
			t.Errorf("%s: notice is %q, want it to name %q", line, s.Notice, want)
		}
	}
}

func TestOnlyRunAsksTheGRPCExpander(t *testing.T) {
	if s, err := Parse([]string{"--expander=priority,grpc", "--grpc-expander-url=x", "--grpc-expander-cert=y"}); err != nil || !strings.Contains(s.Notice, "--expander=grpc") {
		t.Errorf("got %+v, %v; want a notice", s, err)
	}
}

func TestErrorsNameTheFlag(t *testing.T) {
	for _, c := range [][2]string{
		{"--scan-interval=0s", "--scan-interval \"0s\": must be more than zero"},
		{"--scale-down-unneeded-time=-1m", "must not be negative"},
		{"--scale-down-utilization-threshold=50", "from 0 to 1"},
		{"--scale-down-utilization-threshold=NaN", "from 0 to 1"},
		{"--scale-down-enabled=no", "--scale-down-enabled \"no\": want true or false"},
		{"--max-nodes-total=-1", "0 or more"},
		{"--cores-total=8", "want MIN:MAX"},
		{"--memory-total=9:1", "minimum 9 is above the maximum 1"},
		{"--gpu-total=0:8", "want TYPE:MIN:MAX"},
		{"--nodes=1:3", "want MIN:MAX:NAME"},
		{"--nodes=3:1:a", "above the maximum"},
		{"--expander=cheap", `no expander is called "cheap"`},
		{"--expander=price,price", "twice"},
		{"--expander=random,price", "random must come last"},
		{"--expander=grpc", "needs --grpc-expander-url"},
		{"--cloud-provider=oci", "want clusterapi, openshift"},
		{`--kubeconfig={"users": []}`, "invalid --kubeconfig: want the path of a file, not its content"},
		{"--namespace=Kube", "--namespace"},
		{"--address=8085", "want HOST:PORT"},
		{"--drain-priority-config=1:2,1:3", "twice"},
		{"--drain-priority-config=1:2\n--max-graceful-termination-sec=1", "give only one"},
		{"--bypassed-scheduler-names=a\n--allowed-scheduler-names=b", `"a"`},
		{"--leader-elect-resource-lock=endpoints", "want leases"},
		{"--leader-elect-lease-duration=5s", "must be longer than"},
		{"--leader-elect-retry-period=9s", "--leader-elect-retry-period"},
		{"--max-node-provision-time=0", "must be more than zero"},
		{"--stderrthreshold=loud", "want INFO"},
		{"--feature-gates=A", "NAME=true"},
		{"--max-binpacking-time=5", "--max-binpacking-time"},
		{"--namespace", "needs an argument: --namespace"},
		{"stray", `unexpected argument "stray"`},
		{"--expandr=price", "did you mean --expander?"},
		{"--unneeded-time=1m", "did you mean --scale-down-unneeded-time?"},
		{"--blocking-system-pod-disruption-timeout=1h", "did you mean --blocking-system-pod-distruption-timeout?"},
		{"-namespace=x", "unknown flag -namespace: did you mean --namespace?"},
		{"--namespace x", "write it as --namespace=x"},
		{"--frobnicate", "unknown flag --frobnicate: see --help"},
	} {
		if _, err := Parse(strings.Split(c[0], "\n")); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%s: error is %v, want %q in it", c[0], err, c[1])
		}
	}
}
