package api

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bellows-autoscaler/bellows/internal/provider/machines/claim"
)

func TestMachineAutoscalersAreDeniedInUpstreamsWords(t *testing.T) {
	for spec, want := range map[string]string{
		"minReplicas: 0, maxReplicas: 1":  "<nil>",
		"minReplicas: -1, maxReplicas: 1": "min and max replicas must be greater than 0",
		"minReplicas: 2, maxReplicas: 1":  "max replicas must be greater than or equal to min",
		"minReplicas: 0, maxReplicas: -1": "[min and max replicas must be greater than 0, max replicas must be greater than or equal to min]",
	} {
		same(t, spec, fmt.Sprint(parse[MachineAutoscaler](t, "spec: {"+spec+"}").Validate()), want)
	}
}

func TestAClaimCopiesCapacityWhichAReleaseLeaves(t *testing.T) {
	pairs := func(prefix, text string) map[string]string {
		all := map[string]string{}
		for pair := range strings.FieldsSeq(text) {
			key, value, _ := strings.Cut(pair, "=")
			all[prefix+key] = value
		}
		return all
	}
	ma := parse[MachineAutoscaler](t, "{metadata: {namespace: ns, name: a}, spec: {minReplicas: 1, maxReplicas: 3}}")
	for _, tc := range []struct{ old, present, want, note string }{
		{old: "vCPU=4 memoryMb=2 maxPods=50 GPU=0", want: "cpu=4 memory=2097152 maxPods=50 gpu-count=0 gpu-type="},
		{old: "vCPU=4", present: "cpu=8", want: "cpu=8"},
		{old: "GPU=2", want: "gpu-count=2 gpu-type=nvidia.com/gpu", note: reasonAccelerator},
		{old: "GPU=many vCPU=4", want: "cpu=4", note: "InvalidCapacity"},
		{old: "memoryMb=1.5", note: "InvalidCapacity"},
	} {
		target, annotations, want := new(unstructured.Unstructured), pairs("machine.openshift.io/", tc.old), pairs(capacityPrefix, tc.want)
		maps.Copy(want, annotations)
		maps.Copy(annotations, pairs(capacityPrefix, tc.present))
		target.SetGroupVersionKind(MachineAPISets.WithVersion("v1beta1"))
		target.SetAnnotations(annotations)
		same(t, "notes on "+tc.old, reasons(ma.Claim(target)), strings.Fields(tc.note))
		got := target.GetAnnotations()
		same(t, "the claim", []string{got[claim.OwnerAnnotation], got["machine.openshift.io"+claim.MinSuffix], got["machine.openshift.io"+claim.MaxSuffix]}, []string{"ns/a", "1", "3"})
		claim.Release(target)
		same(t, "what is left of "+tc.old, target.GetAnnotations(), want)
	}
}
