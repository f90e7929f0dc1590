package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/rbac"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// printedRules returns the rules that a process's log says to add.
func printedRules(t *testing.T, p *rig.Process) (role rig.Role) {
	t.Helper()
	var rules []string
	for _, match := range regexp.MustCompile(`"fix":"add to [^"]* the rules? (\{apiGroups[^"]*\})"`).FindAllStringSubmatch(p.Log(), -1) {
		rules = append(rules, match[1])
	}
	if err := yaml.UnmarshalStrict([]byte("["+strings.Join(rules, ",")+"]"), &role); err != nil {
		t.Fatal(err)
	}
	return role
}

// Each permission is withheld from a process of its own. They run side by side, since each takes some seconds to
// notice a grant.
func TestEachMissingPermissionIsNamedAndItsPrintedRuleCuresIt(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	c.Machines(rig.ClusterAPI)
	type trial struct {
		name     string
		withheld rbac.Permission
		id       *rig.Identity
		process  *rig.Process
	}
	needs := func(i int) []rbac.Permission {
		name := fmt.Sprint("trial-", i)
		return rbac.Needs(rbac.Setup{Namespace: "kube-system", PriorityExpander: true, Acts: true, Lease: name, StatusConfigMap: name})
	}
	var trials []trial
	for i := range needs(0) {
		all, name := needs(i), fmt.Sprint("trial-", i)
		withheld := all[i]
		if withheld.Optional {
			continue
		}
		wide, local := rbac.Rules(slices.Delete(all, i, i+1))
		id := c.Identity(slices.Concat(wide, local, rig.ClusterAPI.ManagementRole()))
		trials = append(trials, trial{name, withheld, id, c.Autoscale(id, "--cloud-provider=clusterapi", "--expander=priority",
			"--leader-elect", "--leader-elect-renew-deadline=1m", "--leader-elect-lease-duration=2m",
			"--leader-elect-resource-name="+name, "--status-config-map-name="+name)})
	}
	series := func(p rbac.Permission) string {
		return fmt.Sprintf("bellows_missing_permissions{group=%q,resource=%q,verb=%q} 1", p.Group, p.Resource, p.Verbs[0])
	}
	for _, tr := range trials {
		c.Eventually(series(tr.withheld), func() error {
			return errors.Join(pageHas(t, "http://"+tr.process.Address+"/metrics", series(tr.withheld)), rig.Equal(len(printedRules(t, tr.process)), 1))
		})
		tr.id.Grant(printedRules(t, tr.process))
	}
	for _, tr := range trials {
		c.Eventually("recovery with "+tr.withheld.Resource, func() error {
			_, err := c.Kube.CoreV1().ConfigMaps("kube-system").Get(t.Context(), tr.name, metav1.GetOptions{})
			return errors.Join(err, pageHas(t, "http://"+tr.process.Address+"/readyz", "OK"),
				rig.Equal(strings.Count(tr.process.Log(), "no longer missing"), 1))
		})
		if rules, refused := printedRules(t, tr.process), tr.id.Forbidden(); len(rules) != 1 || len(refused) > 0 {
			t.Errorf("without %s: logged %v and was refused %v, want one rule and no refusal", tr.withheld.Resource, rules, refused)
		}
		tr.process.Kill()
	}
}

func TestRoleThatLagsBehindTheBinaryStillGrows(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	group := c.Machines(rig.ClusterAPI).Add(rig.Group{Name: "std", Max: 5})
	id := c.Identity(rig.ClusterAPI.Role().Without("volumeattachments", "resourceslices", "resourceclaims", "deviceclasses"))
	p := c.Autoscale(id, "--cloud-provider=clusterapi")
	c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 1))
	c.WaitRunning("web", 1)
	c.Eventually("the fault in the status", func() error {
		return statusHas(t, c, "forbidden to list or watch volumeattachments in API group storage.k8s.io")
	})
	if got, refused := group.Replicas(), id.Forbidden(); got != 1 || len(refused) > 0 {
		t.Errorf("%d replicas and the refused calls %v, want 1 and none", got, refused)
	}
	id.Grant(printedRules(t, p))
	c.Eventually("the fault to leave the status", func() error {
		return rig.Equal(statusHas(t, c, "MissingPermission") != nil, true)
	})
}

func TestIdleClusterIsQuiet(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	c.Machines(rig.ClusterAPI).Add(rig.Group{Name: "std", Min: 1, Max: 5, Replicas: 1})
	id := c.Identity(rig.ClusterAPI.Role())
	p := c.Autoscale(id, "--cloud-provider=clusterapi")
	c.Eventually("the first decision", func() error { return statusHas(t, c, "autoscalerStatus: Running") })
	time.Sleep(2 * time.Second) // for the events of the first verdicts
	log, writes := p.Log(), len(changes(id))
	c.Consistently("no log line and no write", 4*time.Second, func() error {
		return errors.Join(rig.Equal(p.Log(), log), rig.Equal(len(changes(id)), writes))
	})
	if !strings.Contains(log, "MachineDeployment/fleet/std") {
		t.Error("start-up did not log the group")
	}
}

func TestPermissionTableFitsInsideUpstreamsRole(t *testing.T) {
	for _, api := range bothAPIs {
		needs := rbac.Needs(rbac.Setup{
			Namespace: "kube-system", PriorityExpander: true, Acts: true, Lease: "cluster-autoscaler",
			StatusConfigMap: "cluster-autoscaler-status", ClusterAPI: api == rig.ClusterAPI, MachineAPI: api == rig.MachineAPI,
		})
		// Upstream's role is older than these kinds, and only pods that use DRA devices or PodGroups depend on them.
		// MachineHealthChecks matter only to --repair-nodes, which is off by default.
		needs = slices.DeleteFunc(needs, func(p rbac.Permission) bool {
			return p.Optional && slices.Contains([]string{"devicetaintrules", "podgroups", "machinehealthchecks"}, p.Resource)
		})
		wide, local := rbac.Rules(needs)
		if fits, beyond := validation.Covers(api.Role(), slices.Concat(wide, local)); !fits {
			t.Errorf("%s: upstream's role lacks %v", api.Name, beyond)
		}
	}
}

func TestMissingMachinePermissionsShowBeforeTheyAreNeeded(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.MachineAPI
	c.Machines(api).Add(rig.Group{Name: "std", Max: 5})
	id := c.Identity(slices.Concat(rig.WorkloadRole(), rig.Allow(api.Group, []string{"list", "watch"}, "machines", "machinesets")))
	p := c.Autoscale(id, "--cloud-provider="+api.Provider)
	c.Eventually("both faults", func() error {
		return errors.Join(statusHas(t, c, "forbidden to patch machinesets/scale"), statusHas(t, c, "forbidden to get or update machines"))
	})
	id.Grant(printedRules(t, p))
	c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 1))
	c.WaitRunning("web", 1)
	c.Eventually("both to clear", func() error { return rig.Equal(strings.Count(p.Log(), "no longer missing"), 2) })
	if refused := id.Forbidden(); len(refused) > 0 {
		t.Errorf("refused calls: %v", refused)
	}
}

func TestWithoutEvictionEmptyNodesGoAndNoDrainStarts(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	group := c.Machines(api).Add(rig.Group{Name: "std", Max: 5, Replicas: 3})
	c.Place(rig.Pod("web", "500m", "1Gi"), group.Nodes()[:2]...)
	c.Create(rig.DaemonSet(rig.Pod("agent", "10m", "10Mi")))
	c.WaitRunning("agent", 3)
	id := c.Identity(api.Role().Without("pods/eviction"))
	p := c.Autoscale(id, provider(api), "--daemonset-eviction-for-empty-nodes")
	c.Eventually("the empty node to go, and the others to name the rule", func() error {
		return errors.Join(settled(c, group, 2)(), statusHas(t, c, "cannot move: forbidden to create pods/eviction"))
	})
	c.Consistently("no drain", aWhile, settled(c, group, 2))
	same(t, "refused calls", id.Forbidden(), []rig.Call{})
	id.Grant(printedRules(t, p))
	c.Eventually("a drain once the rule is granted", settled(c, group, 1))
}
