package api

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "sigs.k8s.io/json"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/policy/policyfile"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines"

	"github.com/bellows-autoscaler/bellows/internal/provider/machines/claim"
)

// fromJSON reads a resource with a spec as the operator does. It is nil if that fails.
func fromJSON[T any](kind Kind, name, spec string) *T {
	var object fields
	if kjson.UnmarshalCaseSensitivePreserveInts([]byte(spec), &object) != nil {
		return nil
	}
	typed, refusal := Read[T](kind, &unstructured.Unstructured{Object: fields{"metadata": fields{"namespace": "ns", "name": name}, "spec": object}})
	if refusal != nil {
		return nil
	}
	return typed
}

func FuzzClusterAutoscaler(f *testing.F) {
	f.Add(`{"resourceLimits":{"maxNodesTotal":9,"cores":{"min":1,"max":8},"memory":{"min":2,"max":4},"gpus":[{"type":"a","min":0,"max":1}]}}`)
	f.Add(`{"scaleDown":{"enabled":true,"unneededTime":"1m","utilizationThreshold":"0.4","cordonNodeBeforeTerminating":"Enabled"}}`)
	f.Add(`{"expanders":["Priority","LeastWaste"],"startupTaints":["a/b"],"balancingIgnoredLabels":["c"],"balanceSimilarNodeGroups":true}`)
	f.Add(`{"maxPodGracePeriod":1,"maxNodeProvisionTime":"1h","podPriorityThreshold":-1,"scaleUp":{"newPodScaleUpDelay":"1s"}}`)
	f.Add(`{"expanders":["Best"]}`)
	f.Fuzz(func(t *testing.T, spec string) {
		ca := fromJSON[ClusterAutoscaler](ClusterAutoscalers, DefaultName, spec)
		if ca == nil {
			return
		}
		args, _, refusal := ca.Flags(DefaultName, "AWS")
		if refusal != nil {
			return
		}
		run := flags.ParseInstalled(flags.Live, args)
		if run.Refusal != nil || slices.ContainsFunc(args, func(arg string) bool { return !IsFieldFlag(arg) }) {
			t.Fatalf("%s gives %q, of which run says %v", spec, args, run.Refusal)
		}
		if want, got := ca.Spec.ResourceLimits.Cores, run.Control.Plan.Limits.Cores; want != nil && (got.Min != int64(want.Min) || got.Max != int64(want.Max)) {
			t.Errorf("%s limits the cores to %+v", spec, got)
		}
	})
}

func FuzzMachineAutoscaler(f *testing.F) {
	const set = `"scaleTargetRef":{"apiVersion":"machine.openshift.io/v1beta1","kind":"MachineSet","name":"a"}}`
	f.Add(`{"minReplicas":1,"maxReplicas":3,` + set)
	f.Add(`{"minReplicas":2,"maxReplicas":1,` + set)
	f.Add(`{"minReplicas":0,"maxReplicas":9,"scaleTargetRef":{"apiVersion":"cluster.x-k8s.io/v1beta2","kind":"MachineDeployment","name":"a"}}`)
	f.Fuzz(func(t *testing.T, spec string) {
		ma := fromJSON[MachineAutoscaler](MachineAutoscalers, "a", spec)
		if ma == nil || ma.Check("ns") != nil {
			return
		}
		ref := ma.Spec.ScaleTargetRef
		target := &unstructured.Unstructured{Object: fields{"apiVersion": ref.APIVersion, "kind": ref.Kind,
			"metadata": fields{"namespace": "ns", "name": "a"}, "spec": fields{"replicas": int64(1)}}}
		ma.Claim(target)
		fleet, err := machines.FleetOf([]*unstructured.Unstructured{target}, machines.Config{})
		if err != nil {
			t.Fatal(err)
		}
		if g := fleet.Groups; ma.Spec.MaxReplicas > 0 && (len(g) != 1 || g[0].Fault != nil || g[0].Min != int(ma.Spec.MinReplicas) || g[0].Max != int(ma.Spec.MaxReplicas)) {
			t.Errorf("%s gives the provider %+v", spec, fleet)
		}
		claim.Release(target)
		same(t, "what a release leaves", target.GetAnnotations(), nil)
	})
}

func FuzzKubeDescheduler(f *testing.F) {
	for _, rest := range []string{
		`["AffinityAndTaints"],"mode":"Automatic","profileCustomizations":{"namespaces":{"included":["a"]},"thresholdPriority":1}`,
		`["LifecycleAndUtilization"],"evictionLimits":{"total":5,"node":2},"profileCustomizations":{"podLifetime":"5m","devActualUtilizationProfile":"query:a"}`,
		`["CompactAndScale","EvictPodsWithPVC"],"profileCustomizations":{"namespaces":{"excluded":["a"]},"thresholdPriorityClassName":"b"}`,
		`["TopologyAndDuplicates"],"logLevel":"Debug","observedConfig":{"servingInfo":{"minTLSVersion":"VersionTLS13","cipherSuites":["TLS_AES_128_GCM_SHA256"]}}`,
	} {
		f.Add(`{"deschedulingIntervalSeconds":60,"profiles":` + rest + `}`)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		kd := fromJSON[KubeDescheduler](KubeDeschedulers, DeschedulerName, spec)
		if kd == nil {
			return
		}
		d, refusal := kd.Descheduling(openShift)
		if refusal != nil {
			return
		}
		parsed, _, err := policyfile.Parse("policy", strings.NewReader(d.Text))
		if err != nil {
			t.Fatalf("%s: %v", spec, err)
		}
		closed := append([]string{"kube-system", "hypershift", "openshift", "openshift-new"}, kd.Spec.Customizations.Namespaces.Excluded...)
		for _, profile := range parsed.Profiles {
			for _, s := range profile.Strategies {
				if i := slices.IndexFunc(closed, s.Namespaces.Has); i >= 0 {
					t.Errorf("%s opens %q to %s", spec, closed[i], s.Args.Name())
				}
			}
		}
		alone := flags.ParseInstalled(flags.Descheduler, append(d.DescheduleFlags(), "--policy-config-file=p"))
		if alone.Refusal != nil || alone.Control.DryRun == (kd.Spec.Mode == "Automatic") ||
			alone.Control.CycleInterval != time.Duration(kd.Spec.IntervalSeconds)*time.Second {
			t.Errorf("%s gives %q, of which deschedule says %v", spec, d.DescheduleFlags(), alone.Refusal)
		}
	})
}
