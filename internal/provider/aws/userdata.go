package aws

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"io"
	"os"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/text"
)

// This file reads the kubelet's settings from user data. That may hold secrets, so no message ever quotes it.

// maxUserData bounds both what user data unpacks to and what its variables expand to. EC2 takes 16 KiB, packed.
const maxUserData = 256 << 10

var (
	encodedPart = regexp.MustCompile(`(?i:Content-Transfer-Encoding: *base64)\n(?:.+\n)*\n([A-Za-z0-9+/=\n]+)`)
	unescape    = strings.NewReplacer("\\\n", "", `\n`, "\n", `\"`, `"`)
	commentLine = regexp.MustCompile(`(?m)^\s*#.*$`)
	assignment  = regexp.MustCompile(`(?:^|[\s;])(\w+)(\+?)=("[^"]*"|'[^']*'|[^\s;]*)`)
	kubeletList = regexp.MustCompile(`--(node-labels|register-with-taints)(?:=| +)["']?([^\s"']+)`)
	maxPods     = regexp.MustCompile(`(?:--max-pods[= ]|\bmaxPods"?: *|(?m:^)\s*"?max-pods"? *= *)(\d{1,4})\b`)
	taintsField = regexp.MustCompile(`\bregisterWithTaints"? *:`)
	tomlTable   = regexp.MustCompile(`(?m)^\s*\[`)
	tomlEntry   = regexp.MustCompile(`(?m)^\s*["']?([^\s"'=]+)["']? *= *(\[[^\]]*\]|\S*)`)
	quoted      = regexp.MustCompile(`["']([^"']*)["']`)
)

// readUserData reads a shell script, eksctl's cloud-config, nodeadm's NodeConfig or Bottlerocket's TOML.
func (s *nodeSettings) readUserData(encoded string) {
	script := s.unpack(encoded, maxUserData)
	for _, part := range encodedPart.FindAllStringSubmatch(script, -1) {
		script += "\n" + s.unpack(part[1], maxUserData-len(script))
	}
	script = commentLine.ReplaceAllString(unescape.Replace(script), "")
	s.readFlags(script)
	for _, rest := range taintsField.Split(script, -1)[1:] {
		var taints []struct{ Key, Value, Effect string }
		s.noteTaint(yaml.Unmarshal([]byte(leadingList(rest)), &taints) == nil)
		for _, t := range taints {
			s.noteTaint(s.AddTaint(t.Key, t.Value, t.Effect))
		}
	}
	if s.bottlerocket = strings.Contains(script, "[settings.kubernetes"); s.bottlerocket {
		s.readTOML(script)
	}
	for _, m := range maxPods.FindAllStringSubmatch(script, -1) {
		s.Amounts[string(corev1.ResourcePods)] = m[1]
	}
	s.noteTaint(len(s.Taints) > 0 || !text.HasAny(script, "NoSchedule", "NoExecute")) // in a form that is not known here
}

func (s *nodeSettings) noteTaint(read bool) { s.unreadTaints = s.unreadTaints || !read }

// unpack undoes base64 and any gzip. What is damaged or past the limit may hold taints.
func (s *nodeSettings) unpack(encoded string, limit int) string {
	data, _ := base64.StdEncoding.DecodeString(encoded) // what it could decode will do
	if packed, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		data, err = io.ReadAll(io.LimitReader(packed, int64(limit)))
		s.noteTaint(err == nil && len(data) < limit)
	}
	return strings.ReplaceAll(string(data), "\r", "")
}

func (s *nodeSettings) readFlags(script string) {
	expand := variablesOf(script)
	if strings.Contains(script, "/etc/eksctl/kubelet.env") { // eksctl's own script passes these on
		script += "\n--node-labels=${NODE_LABELS:-} --register-with-taints=${NODE_TAINTS:-}"
	}
	for _, flag := range kubeletList.FindAllStringSubmatch(script, -1) {
		for item := range strings.SplitSeq(expand(flag[2]), ",") {
			if flag[1] != "node-labels" {
				s.noteTaint(item == "" || s.AddTaintSpec(item))
			} else if key, value, ok := strings.Cut(item, "="); ok {
				s.AddLabel(key, value)
			}
		}
	}
}

// variablesOf returns a function that expands a script's variables. One that is never set, or is set to two different
// values, expands to what no label or taint may hold. Additions to a variable come last, since the files of a
// cloud-config are in no order.
func variablesOf(script string) func(string) string {
	const unknown = "?"
	values, room := map[string]string{}, maxUserData
	expand := func(s string) string {
		return os.Expand(s, func(reference string) string {
			name, fallback, hasFallback := strings.Cut(reference, ":-")
			value, set := values[name]
			if room -= len(value); room < 0 || !set && !hasFallback {
				return unknown
			}
			return cmp.Or(value, fallback)
		})
	}
	assignments := assignment.FindAllStringSubmatch(script, -1)
	for _, additions := range []bool{false, true} {
		for _, m := range assignments {
			name, value := m[1], text.Either(m[2] == "+", "${"+m[1]+":-}", "")+strings.Trim(m[3], `"'`)
			if text.HasAny(value, "$"+name, "${"+name) != additions {
				continue
			}
			value = expand(value)
			if old, set := values[name]; set && !additions && old != value {
				value = unknown
			}
			values[name] = value
		}
	}
	return expand
}

// leadingList cuts the YAML or JSON list that follows a key from the rest of its document.
func leadingList(s string) string {
	start := strings.TrimSpace(s)
	if !strings.HasPrefix(start, "- ") {
		return strings.SplitAfterN(start, text.Either(strings.HasPrefix(start, "["), "]", "\n"), 2)[0]
	}
	before, _, _ := strings.Cut(s, "-")
	indent := before[strings.LastIndex(before, "\n")+1:]
	var list strings.Builder
	for line := range strings.Lines(s) {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, indent+"- ") && !strings.HasPrefix(line, indent+" ") {
			break
		}
		list.WriteString(line)
	}
	return list.String()
}

func (s *nodeSettings) readTOML(script string) {
	for _, table := range tomlTable.Split(script, -1) {
		name, body, _ := strings.Cut(table, "]")
		for _, entry := range tomlEntry.FindAllStringSubmatch(body, -1) {
			for _, value := range quoted.FindAllStringSubmatch(entry[2], -1) {
				switch name {
				case "settings.kubernetes.node-labels":
					s.AddLabel(entry[1], value[1])
				case "settings.kubernetes.node-taints":
					s.noteTaint(s.AddTaintSpec(entry[1] + "=" + value[1]))
				}
			}
		}
	}
}
