package aws

import (
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

func gzipped(s string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(s))
	_ = w.Close()
	return packed.String()
}

func TestUserData(t *testing.T) {
	const (
		flags  = "bootstrap.sh --kubelet-extra-args '--node-labels team=a --register-with-taints d=x:NoSchedule'\n"
		byName = "\nbootstrap.sh --kubelet-extra-args \"--node-labels=team=a --register-with-taints=$TAINTS\"\n"
		eksctl = "#cloud-config\nwrite_files:\n- content: |\n    NODE_TAINTS=\"${NODE_TAINTS:-}\"\n" +
			"    NODE_LABELS=\"${NODE_LABELS},id=${ID}\"\n- path: /etc/eksctl/kubelet.env\n  content: |-\n    NODE_LABELS=team=a\n"
		nodeadm = "spec:\n  kubelet:\n    flags: ['--node-labels=team=a']\n    config:\n      registerWithTaints:"
		toml    = "[settings.kubernetes.node-labels]\n\"team\" = \"a\"\n[settings.kubernetes.node-taints]\n"
		one     = "d=x:NoSchedule"
		two     = one + " e=true:NoExecute"
	)
	part := "Content-Transfer-Encoding: base64\r\nMime-Version: 1.0\r\n\r\n" + base64.StdEncoding.EncodeToString([]byte(flags))
	for name, c := range map[string]struct {
		data, taints string
		unread       bool
	}{
		"gzip":                {gzipped(flags), one, false},
		"an encoded part":     {gzipped(part + "\r\n--END--"), one, false},
		"too large":           {gzipped(flags + strings.Repeat(" ", maxUserData)), one, true},
		"cut short":           {strings.TrimSuffix(gzipped(flags), "\x00"), one, true},
		"a variable":          {"V=x\r\nexport TAINTS=\"d=${V}:NoSchedule\"\r" + byName, one, false},
		"an addition":         {"TAINTS=d=x:NoSchedule\nTAINTS+=,e=true:NoExecute" + byName, two, false},
		"an empty variable":   {`TAINTS=""` + byName, "", false},
		"an unset variable":   {byName, "", true},
		"a command":           {"TAINTS=$(cat /taints)" + byName, "", true},
		"a choice":            {"if x; then TAINTS=a:NoSchedule; else TAINTS=b:NoSchedule; fi" + byName, "", true},
		"endless doubling":    {"TAINTS=a\n" + strings.Repeat("TAINTS=$TAINTS$TAINTS\n", 99) + byName, "", true},
		"eksctl":              {gzipped(eksctl + "    NODE_TAINTS=d=x:NoSchedule\n"), one, false},
		"eksctl, no taints":   {gzipped(eksctl + "    NODE_TAINTS=\n"), "", false},
		"nodeadm":             {nodeadm + "\n      - {key: d, value: x, effect: NoSchedule}\n      - key: e\n        value: true\n        effect: NoExecute\n      maxPods: 9\n--END--", two, false},
		"nodeadm, JSON":       {nodeadm + ` [{"key": "d", "value": "x",` + "\n" + `"effect": "NoSchedule"}], "a": []}`, one, false},
		"nodeadm, no taints":  {nodeadm + " []", "", false},
		"nodeadm, unreadable": {nodeadm + " $TAINTS", "", true},
		"nodeadm, unclosed":   {nodeadm + " [", "", true},
		"Bottlerocket":        {toml + "d = \"x:NoSchedule\"\n\"e\" = [\n  \"true:NoExecute\",\n]\n[other]\nf = \"y:NoSchedule\"", two, false},
		"an unknown form":     {"k3s agent --node-labels=team=a --node-taint d=x:NoSchedule", "", true},
	} {
		t.Run(name, func(t *testing.T) {
			s := &nodeSettings{NodeTags: kit.NewNodeTags()}
			s.readUserData(base64.StdEncoding.EncodeToString([]byte(c.data)))
			want(t, "taints", taintsOf(kit.NodeSpec{Taints: s.Taints}.Node("n")), c.taints)
			want(t, "labels", fmt.Sprint(s.Labels), "map[team:a]")
			want(t, "unread", s.unreadTaints, c.unread)
		})
	}
}

func TestUnreadTaintsAreWarnedOfUntilATagGivesThem(t *testing.T) {
	inRig(t, func(r *rig) {
		data := userData("kubelet --register-with-taints=$(fetch hunter2)")
		r.Add(group{Name: "bare", LaunchXML: data})
		r.Add(group{Name: "tagged", LaunchXML: data, Tags: map[string]string{kit.TemplateTag + "taint/d": "x:NoSchedule"}})
		r.WantWarning("user data of bare")
		want(t, "the fix names the tag", strings.Contains(r.Warning("user data of bare").Fix, kit.TemplateTag+"taint/"), true)
		want(t, "a warning despite the tag", r.Warning("user data of tagged") != nil, false)
		want(t, "a secret shows", strings.Contains(fmt.Sprintf("%+v", r.Fleet()), "hunter2"), false)
	})
}
