package doctor

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

var plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// quote makes any text one word of a POSIX shell.
func quote(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// kubectl writes a command for the cluster that is being examined.
func (d *doctor) kubectl(words ...string) string {
	words = slices.Concat([]string{"kubectl"}, d.config.Kubectl, words)
	for i := range words {
		words[i] = quote(words[i])
	}
	return strings.Join(words, " ")
}

// on writes a command whose object is an installation.
func (d *doctor) on(in *kube.Installed, verb string, rest ...string) string {
	object := strings.ToLower(in.Kind) + "/" + in.Name
	return d.kubectl(slices.Concat([]string{"-n", in.Namespace}, strings.Fields(verb), []string{object}, rest)...)
}

// feed pipes a manifest to kubectl. Unlike a here-document, that can be indented. printf leaves backslashes alone,
// which echo may not.
func (d *doctor) feed(manifest string, words ...string) string {
	return "printf %s " + quote("\n"+manifest) + " |\n" + d.kubectl(append(words, "-f", "-")...)
}

// then joins commands so that each runs only if the last succeeded.
func then(commands ...string) string {
	return strings.Join(slices.DeleteFunc(commands, func(c string) bool { return c == "" }), " &&\n")
}

var plainScalar = regexp.MustCompile(`^[a-z][a-z0-9./-]{5,}$|^(get|list|watch|patch|apps|batch|jobs|pods|nodes)$`)

// scalars writes strings as YAML, bare where nothing could take one for a number or a truth value.
func scalars(all ...string) string {
	all = slices.Clone(all)
	for i, s := range all {
		if !plainScalar.MatchString(s) {
			all[i] = strconv.QuoteToASCII(s)
		}
	}
	return strings.Join(all, ", ")
}

// grant gives the installation's account permissions through roles of their own, which outlast a reinstallation of
// the others. Reconciling only adds, so a later grant keeps an earlier one.
func (e *exam) grant(needs []rbac.Permission) string {
	byNamespace := map[string][]rbac.Permission{}
	var namespaces []string
	for _, p := range needs {
		rules := byNamespace[p.Namespace]
		if rules == nil {
			namespaces = append(namespaces, p.Namespace)
		}
		alike := func(o rbac.Permission) bool {
			return o.Group == p.Group && o.Name == p.Name && slices.Equal(o.Verbs, p.Verbs)
		}
		if i := slices.IndexFunc(rules, alike); i >= 0 && len(rules[i].Resource+p.Resource) < 50 {
			rules[i].Resource += " " + p.Resource
		} else {
			byNamespace[p.Namespace] = append(rules, p)
		}
	}
	account := e.in.ServiceAccount()
	name := scalars("bellows-doctor:" + e.in.Namespace + ":" + account)
	var b strings.Builder
	b.WriteString("apiVersion: v1\nkind: List\nitems:\n")
	for _, namespace := range namespaces {
		kind, metadata := "ClusterRole", "  metadata:\n    name: "+name+"\n"
		if namespace != "" {
			kind = "Role"
			metadata += "    namespace: " + scalars(namespace) + "\n"
		}
		head := "- apiVersion: rbac.authorization.k8s.io/v1\n  kind: " + kind
		fmt.Fprintf(&b, "%s\n%s  rules:\n", head, metadata)
		for _, p := range byNamespace[namespace] {
			fmt.Fprintf(&b, "  - apiGroups: [%s]\n    resources: [%s]\n",
				scalars(p.Group), scalars(strings.Fields(p.Resource)...))
			if p.Name != "" {
				fmt.Fprintf(&b, "    resourceNames: [%s]\n", scalars(p.Name))
			}
			fmt.Fprintf(&b, "    verbs: [%s]\n", scalars(p.Verbs...))
		}
		fmt.Fprintf(&b, "%sBinding\n%s  roleRef:\n    apiGroup: rbac.authorization.k8s.io\n    kind: %s\n    name: %s\n",
			head, metadata, kind, name)
		fmt.Fprintf(&b, "  subjects:\n  - kind: ServiceAccount\n    namespace: %s\n    name: %s\n",
			scalars(e.in.Namespace), scalars(account))
	}
	return e.feed(b.String(), "auth", "reconcile")
}

// edit is one step of a JSON patch to the program's container.
type edit struct{ op, path, value string }

// appendArgument adds a flag after all others, where it outranks an earlier one of the same name.
func (e *exam) appendArgument(flag string) edit {
	if len(e.in.Container().Args) > 0 {
		return edit{"add", "args/-", flag}
	}
	return edit{"add", "command/-", flag}
}

// patch returns "" for an installation that is not a Deployment.
func (e *exam) patch(edits ...edit) string {
	if e.in.Kind != "Deployment" {
		return ""
	}
	var steps []string
	for _, ed := range edits {
		const step = "  {\"op\": %q, \"path\": \"/spec/template/spec/containers/%d/%s\",\n   \"value\": %+q}"
		steps = append(steps, fmt.Sprintf(step, ed.op, e.in.Index, ed.path, ed.value))
	}
	return e.on(e.in, "patch", "--type=json", "-p", "[\n"+strings.Join(steps, ",\n")+"]")
}

// restart returns "" for an installation that is not a Deployment.
func (e *exam) restart() string {
	if e.in.Kind != "Deployment" {
		return ""
	}
	return e.on(e.in, "rollout restart")
}
