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
			got = fmt.Sprint(in.Job, " ", in.Args)
			if in.Wrapped {
				got += " wrapped"
			}
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

// FuzzExpansion compares with a scan that follows the kubelet's rules for arguments.
func FuzzExpansion(f *testing.F) {
	f.Add("$(A)$$(A)$$$(A)$(B)$(SECRET)$()$A$($(A))$($$", "$(A)")
	f.Fuzz(func(t *testing.T, arg, value string) {
		in := InstalledAs(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Command: []string{"descheduler", "-" + arg},
			Env: []corev1.EnvVar{{Name: "A", Value: "overridden"}, {Name: "A", Value: value},
				{Name: "SECRET", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{Key: "k"}}}},
		}}}})
		var want strings.Builder
		for rest := "-" + arg; rest != ""; {
			read, written := 1, rest[:1]
			switch end := strings.Index(rest, ")") + 1; {
			case strings.HasPrefix(rest, "$$"):
				read = 2
			case strings.HasPrefix(rest, "$(A)"):
				read, written = end, value
			case strings.HasPrefix(rest, "$(") && end > 0:
				read, written = end, rest[:end]
			}
			want.WriteString(written)
			rest = rest[read:]
		}
		if len(in.Args) != 1 || in.Args[0] != want.String() {
			t.Errorf("%q with A=%q: got %q, want %q", "-"+arg, value, in.Args, want.String())
		}
	})
}
