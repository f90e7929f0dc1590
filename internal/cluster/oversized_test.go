package cluster

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster/podspec"
)

func TestAnOversizedPodLeavesNoMonitorsToCompare(t *testing.T) {
	o := &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{{
		VolumeSource: corev1.VolumeSource{RBD: &corev1.RBDVolumeSource{CephMonitors: make([]string, 2*podspec.MaxRules)}},
	}}}}
	if c := newClass(o); !c.Oversized || len(c.Disks[0].RBD.CephMonitors) > 0 {
		t.Errorf("oversized is %v, with %d monitors kept", c.Oversized, len(c.Disks[0].RBD.CephMonitors))
	}
	if len(o.Spec.Volumes[0].RBD.CephMonitors) == 0 {
		t.Error("the pod itself was changed")
	}
}
