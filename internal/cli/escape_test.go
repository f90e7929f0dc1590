package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// hostile is within a JSON string. It clears the screen, starts a line, reverses what follows and ends a script.
const hostile = `\u001b[2J\u0007\r\nFORGED\u007f\u009b\u202e\u2066</script>`

var obeyed = regexp.MustCompile(`[\x00-\x08\x0b-\x1f\x7f-\x9f\x{202e}\x{2066}]|\nFORGED`)

var obeyedByPage = regexp.MustCompile(`[^\\]\\u(001b|202e)|u2066</script>`)

// In these, @ stands for the hostile text.
const (
	hostileDump = `
{"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachineSet", "spec": {"replicas": 2}, "metadata": {
  "name": "g@", "namespace": "ns@", "uid": "g", "annotations": {"bellows.io/hourly-price": "@",
  "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size": "0", "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "9"}}}
{"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Machine", "spec": {"providerID": "x://@"}, "metadata": {
  "name": "m@", "namespace": "ns@", "ownerReferences": [
  {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachineSet", "name": "g@", "uid": "g", "controller": true}]}}
{"kind": "Node", "metadata": {"name": "n@", "labels": {"l@": "@"}},
  "spec": {"providerID": "x://@", "taints": [{"key": "t@", "value": "@", "effect": "NoSchedule"}]},
  "status": {"allocatable": {"cpu": 4, "memory": "8Gi"}}}
{"kind": "Node", "metadata": {"name": "stray@"}, "spec": {"providerID": "y://other@x"}, "status": {"allocatable": {"cpu": 1, "memory": "1Gi"}}}
{"kind": "Pod", "metadata": {"name": "bare@", "namespace": "ns@"}, "spec": {"nodeName": "n@", "containers": [{}]}}
{"kind": "Pod", "metadata": {"name": "stuck@", "namespace": "ns@", "ownerReferences": [{"kind": "K@", "name": "o@", "controller": true}]},
  "spec": {"nodeSelector": {"s@": "@"}, "containers": [{"resources": {"requests": {"r@/x": 1}}}]}}
{"kind": "Namespace", "metadata": {"name": "kube-system", "annotations": {"bellows.io/paused": "@"}}}
{"kind": "ConfigMap", "metadata": {"name": "status", "labels": {"bellows.io/status": "true"}}, "data": {"journal": JOURNAL}}
Warning: @`
	hostileJournal = `{"version": 1, "entries": [{"time": "2026-03-02T09:00:00Z", "action": "@", "outcome": "@", "group": "g@",
  "node": "n@", "reason": "@", "message": "@", "fix": "kubectl @", "error": "e@", "pods": ["@"], "podCount": 1}]}`
	hostileScenario = `{"version": 1, "name": "@", "description": "@", "duration": "10m", "workloads": [{"name": "w", "cpu": 1}],
  "groups": [{"name": "g", "cpu": 4, "memory": "16Gi", "fault": "@"}], "events": [{"at": "1m", "note": "@"}]}`
	hostilePolicy = `{"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "@": 1,
  "profiles": [{"name": "@", "pluginConfig": [{"name": "RemoveDuplicates"}], "plugins": {"balance": {"enabled": ["RemoveDuplicates"]}}}]}`
)

func TestNoCommandWritesWhatATerminalWouldObey(t *testing.T) {
	dir := t.TempDir()
	journal, err := json.Marshal(strings.ReplaceAll(hostileJournal, "@", hostile))
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{"dump": hostileDump, "scenario": hostileScenario, "policy": hostilePolicy} {
		content = strings.NewReplacer("@", hostile, "JOURNAL", string(journal)).Replace(content)
		err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)
		if err != nil {
			t.Fatal(err)
		}
	}
	var raw string
	err = json.Unmarshal([]byte(`"`+hostile+`"`), &raw)
	if err != nil {
		t.Fatal(err)
	}
	// A command that starts with ! fails.
	for _, line := range []string{
		"plan dump", "plan dump -o wide", "plan dump -o json", "plan dump -o html", "plan dump --policy-config-file=policy",
		"history dump", "history dump -o json", "snapshot dump", "snapshot dump -o saved",
		"simulate saved --duration=10m", "simulate saved --duration=10m -o json", "simulate saved --duration=10m -o html",
		"simulate scenario --policy-config-file=policy", "simulate scenario -o json", "simulate scenario -o html",
		"! @", "! plan @", "! plan --@", "! plan -o @", "! simulate @", "! snapshot dump -o missing/@", "! history --since @",
		"! explain node/x@ dump", "! explain @", "! doctor -n @", "! pause --for @", "! resume --kubeconfig @", "! run --expander @",
	} {
		words, fails := strings.CutPrefix(line, "! ")
		args := strings.Fields(words)
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "@", raw)
		}
		wantEscaped(t, dir, fails, args...)
	}
	for _, subject := range []string{"node/n" + raw, "pod/ns" + raw + "/stuck" + raw, "group/MachineSet/ns" + raw + "/g" + raw} {
		wantEscaped(t, dir, false, "explain", subject, "dump")
		wantEscaped(t, dir, false, "explain", subject, "dump", "-o", "json")
	}
}

func wantEscaped(t *testing.T, dir string, fails bool, args ...string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "bellows", args...) // TestMain has put it on PATH
	cmd.Dir = dir
	cmd.Env = []string{"HOME=" + dir}
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	if (err != nil) != fails {
		t.Errorf("%q: %v: %q", args, err, &stderr)
	}
	out := stdout.Bytes()
	unpacked, err := gzip.NewReader(&stdout)
	if err == nil {
		out, _ = io.ReadAll(unpacked)
	}
	all := string(out) + stderr.String()
	if !strings.Contains(all, "FORGED") {
		t.Errorf("%q shows nothing of the text: %q", args, all)
	}
	// A page shows its JSON to a person, so the strings themselves must be escaped.
	_, data, _ := strings.Cut(string(out), `<script id="data"`)
	if obeyedByPage.MatchString(data) {
		t.Errorf("%q: the page would obey %q", args, obeyedByPage.FindString(data))
	}
	at := obeyed.FindStringIndex(all)
	if at != nil {
		t.Errorf("%q writes %q", args, all[max(0, at[0]-60):at[1]])
	}
}
