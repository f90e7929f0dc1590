package fit_test

import (
	"testing"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

func TestGatesOutrankTheServersVersion(t *testing.T) {
	extended := web("a", "")
	featured := web("a", "")
	claiming := web("a", "")
	tainted := gpus("a", 1)
	extended.Spec.Containers[0].Resources.Requests["example.com/gpu"] = resource.MustParse("1")
	featured.Spec.HostNetwork, featured.Spec.HostUsers = true, new(false)
	tainted.Spec.Devices[0].Taints = []resourcev1.DeviceTaint{{Key: "broken", Effect: resourcev1.DeviceTaintEffectNoSchedule}}
	for gate, test := range map[string]struct {
		objects []runtime.Object
		on, off string // why the pod is refused
	}{
		"DRAExtendedResource":  {[]runtime.Object{gpus("a", 1), extended}, "", "needs 1 example.com/gpu and the node has none"},
		"NodeDeclaredFeatures": {[]runtime.Object{featured}, "needs the feature UserNamespacesHostNetworkSupport, which the node does not declare", ""},
		"DRADeviceTaints": {
			[]runtime.Object{tainted, claiming, claimFor(claiming, 1)},
			"needs devices of the class gpu, and of the node's 1 devices the 1 that are free do not suffice", "",
		},
	} {
		for _, version := range []cluster.Version{35, 36} {
			_, s := startAt(version, append(test.objects, node("a"), gpuClass())...)
			for on, why := range map[bool]string{true: test.on, false: test.off} {
				var config fit.Config
				config.SetGate(gate, on)
				expect(t, fit.New(s, config), s.Pending[0], 0, why)
			}
		}
	}
}
