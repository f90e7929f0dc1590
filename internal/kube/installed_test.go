package kube

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestInstallationsAreKnownByCommandOrImage(t *testing.T) {
	for _, c := range []struct{ image, command, args, want string }{
		{"mirror/x:1", "./cluster-autoscaler --v=4", "--nodes=1:2:a", "autoscaler [--v=4 --nodes=1:2:a]"},
		{"mirror/x:1", "", "/cluster-autoscaler --v=4", "autoscaler [--v=4]"},
		{"host:5000/cluster-autoscaler-arm64@sha256:0", "", "--v=4", "autoscaler [--v=4]"},
		{"mirror/bellows:1", "", "", "autoscaler []"},
		{"mirror/bellows:1", "", "bellows deschedule --v 3", "descheduler [--v 3]"},
		{"mirror/bellows:1", "/bin/descheduler", "--v 3", "descheduler [--v 3]"},
		{"mirror/x:1", "bellows run", "--namespace=$(NS) --a=$(PLAIN) --b=$(SECRET) --c=$$(PLAIN)", "autoscaler [--namespace=ops --a=1 --b=$(SECRET) --c=$(PLAIN)]"},
		{"mirror/cluster-autoscaler:1", "sh -c", "exec", "autoscaler [] wrapped"},
		{"mirror/bellows:1", "bellows operator", "", ""},
		{"mirror/bellows:1", "cluster-autoscaler doctor", "", ""},
		{"mirror/cluster-autoscaler-operator:1", "cluster-autoscaler-operator", "", ""},
		{"mirror/descheduler/proxy:1", "", "", ""},
	} {
		in := InstalledAs(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ops"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: "sidecar"}, {
			Image: c.image, Command: strings.Fields(c.command), Args: strings.Fields(c.args), Env: []corev1.EnvVar{
				{Name: "PLAIN", Value: "1"},
				{Name: "NS", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.namespace"}}},
				{Name: "SECRET", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{Key: "k"}}},
			},
		}}}})
		var got string
		if in != nil {
			if got = fmt.Sprint(in.Job, " ", in.Args); in.Wrapped {
				got += " wrapped"
			}
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
