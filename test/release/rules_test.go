package release

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/rbac"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

const generated = "# What follows is generated from internal/rbac by: go test ./test/release -run Rules -update\n"

// TestChartRulesAreCurrent writes the table of permissions as the sets from which templates/rbac.yaml builds roles.
func TestChartRulesAreCurrent(t *testing.T) {
	acts := rbac.Setup{Acts: true}
	policy, alone := rbac.Setup{Policy: &rbac.Policy{}}, &rbac.Policy{Alone: true}
	var b strings.Builder
	b.WriteString(generated)
	for _, set := range []struct {
		name  string
		needs []rbac.Permission
	}{
		{"read", rbac.Needs(rbac.Setup{})},
		{"act", added(rbac.Setup{}, acts)},
		{"replaceFirst", rbac.ReplacingFirst(true)},
		{"deletionCost", added(acts, rbac.Setup{Acts: true, DeletionCost: true})},
		{"priorities", added(rbac.Setup{}, rbac.Setup{PriorityExpander: true})},
		{"status", added(acts, rbac.Setup{Acts: true, StatusConfigMap: "NAME"})},
		{"lease", added(acts, rbac.Setup{Acts: true, Lease: "NAME"})},
		{"policy", added(rbac.Setup{}, policy)},
		{"metricsServer", added(policy, rbac.Setup{Policy: &rbac.Policy{MetricsServer: true}})},
		{"token", added(policy, rbac.Setup{Policy: &rbac.Policy{SecretName: "NAME"}})},
		{"aloneRead", rbac.Needs(rbac.Setup{Policy: alone})},
		{"aloneAct", added(rbac.Setup{Policy: alone}, rbac.Setup{Policy: alone, Acts: true})},
		{"clusterAPI", added(acts, rbac.Setup{Acts: true, ClusterAPI: true})},
		{"clusterAPIRead", added(rbac.Setup{}, rbac.Setup{ClusterAPI: true})},
		{"machineAPI", added(acts, rbac.Setup{Acts: true, MachineAPI: true})},
		{"machineAPIRead", added(rbac.Setup{}, rbac.Setup{MachineAPI: true})},
	} {
		fmt.Fprintf(&b, "%s:\n%s", set.name, ruleLines(set.needs))
	}
	for _, kind := range []struct {
		flag string
		on   rbac.Capacity
	}{
		{"enable-provisioning-requests", rbac.Capacity{Requests: true}},
		{"capacity-buffer-controller-enabled", rbac.Capacity{BufferStatus: true}},
		{"capacity-buffer-pod-injection-enabled", rbac.Capacity{BufferRoom: true}},
		{"capacity-quotas-enabled", rbac.Capacity{Quotas: true}},
	} {
		fmt.Fprintf(&b, "%s:\n%s", kind.flag, ruleLines(added(acts, rbac.Setup{Acts: true, Capacity: kind.on})))
		fmt.Fprintf(&b, "%s-read:\n%s", kind.flag, ruleLines(added(rbac.Setup{}, rbac.Setup{Capacity: kind.on})))
	}
	reporttest.Golden(t, chart+"/files/rules.yaml", b.String())
}

func TestHetznerK3sRulesAreCurrent(t *testing.T) {
	const path = "../../examples/hetzner-k3s/bellows.yaml"
	manifest, err := os.ReadFile(path)
	must(t, err)
	var wide, local []rbac.Permission
	for _, p := range rbac.Needs(rbac.Setup{Namespace: "kube-system", Acts: true, PriorityExpander: true,
		Lease: "cluster-autoscaler", StatusConfigMap: "cluster-autoscaler-status"}) {
		if p.Namespace == "" {
			wide = append(wide, p)
		} else {
			local = append(local, p)
		}
	}
	const role = "apiVersion: rbac.authorization.k8s.io/v1\nkind: %s\nmetadata: {name: cluster-autoscaler%s}\nrules:\n%s"
	written, _, _ := strings.Cut(string(manifest), generated)
	reporttest.Golden(t, path, written+generated+fmt.Sprintf(role, "ClusterRole", "", ruleLines(wide))+
		"---\n"+fmt.Sprintf(role, "Role", ", namespace: kube-system", ruleLines(local)))
}

// added returns what one setup needs beyond another.
func added(from, to rbac.Setup) []rbac.Permission {
	had := rbac.Needs(from)
	return slices.DeleteFunc(rbac.Needs(to), func(p rbac.Permission) bool {
		return slices.ContainsFunc(had, func(q rbac.Permission) bool { return reflect.DeepEqual(p.Rule(), q.Rule()) })
	})
}

func ruleLines(needs []rbac.Permission) string {
	var b strings.Builder
	for _, p := range needs {
		names := ""
		if p.Name != "" {
			names = fmt.Sprintf(", resourceNames: [%s]", p.Name)
		}
		fmt.Fprintf(&b, "  - {apiGroups: [%q], resources: [%q]%s, verbs: [%s]}\n", p.Group, p.Resource, names, strings.Join(p.Verbs, ", "))
	}
	return b.String()
}
