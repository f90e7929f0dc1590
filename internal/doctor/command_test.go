package doctor

import (
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/kube"
)

func TestNamesStayTextThroughTheShellAndYAML(t *testing.T) {
	for _, name := range []string{"", "plain-name", "it's", "a b", "$(echo x)", "`echo x`", `back\n`, "*", "~", "=x", "a\nb", "true", "null", "123456", "1e1000", "a: b", "é\x1b"} {
		script := `printf '%s\0' ` + quote(name) + " " + quote("["+scalars(name)+"]")
		out, err := exec.CommandContext(t.Context(), "sh", "-c", script).Output()
		word, list, _ := strings.Cut(strings.TrimSuffix(string(out), "\x00"), "\x00")
		var got []any
		if err != nil || word != name || yaml.Unmarshal([]byte(list), &got) != nil || len(got) != 1 || got[0] != name {
			t.Errorf("%q came out as %q (%v)", name, out, err)
		}
	}
}

func TestAPolicyIsTracedToItsConfigMap(t *testing.T) {
	for _, c := range []struct {
		mount corev1.VolumeMount
		items []corev1.KeyToPath
		key   string
	}{
		{corev1.VolumeMount{MountPath: "/dir/"}, nil, "policy.yaml"},
		{corev1.VolumeMount{MountPath: "/dir"}, []corev1.KeyToPath{{Key: "k", Path: "policy.yaml"}}, "k"},
		{corev1.VolumeMount{MountPath: "/dir/policy.yaml", SubPath: "other"}, nil, "other"},
		{corev1.VolumeMount{MountPath: "/di"}, nil, ""},
	} {
		in := &kube.Installed{Pod: &corev1.PodSpec{
			Containers: []corev1.Container{{VolumeMounts: []corev1.VolumeMount{c.mount}}},
			Volumes:    []corev1.Volume{{VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{Items: c.items}}}},
		}}
		if _, key := mountedFrom(in, "/dir/policy.yaml"); key != c.key {
			t.Errorf("%+v: key = %q", c, key)
		}
	}
}
