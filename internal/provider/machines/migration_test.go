package machines

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func (o obj) ledBy(spec, status authority) obj {
	return o.with("spec.authoritativeAPI", string(spec)).with("status.authoritativeAPI", string(status))
}

func TestStatusSaysWhichSetIsInCharge(t *testing.T) {
	replacement := sized(capi, kindSet, "s", 0).in(clusterAPINamespace)
	for _, tc := range []struct {
		spec, status authority
		namespace    string
		fault        cluster.Reason
	}{
		{byClusterAPI, byMachineAPI, machineAPINamespace, ""},
		{byMachineAPI, byClusterAPI, clusterAPINamespace, ""},
		{byClusterAPI, migrating, machineAPINamespace, ReasonGroupPaused},
	} {
		g := onlyGroup(t, sized(mapi, kindSet, "s", 0).ledBy(tc.spec, tc.status), replacement)
		if g.ID != "MachineSet/"+tc.namespace+"/s" || orZero(g.Fault).Reason != tc.fault {
			t.Errorf("%+v: got %s with the fault %+v", tc, g.ID, g.Fault)
		}
	}
}

func TestMachineThatTheOtherAPILeadsIsKept(t *testing.T) {
	for _, leader := range []authority{byMachineAPI, byClusterAPI} {
		original := sized(mapi, kindSet, "s", 3).ledBy(leader, leader)
		replacement := sized(capi, kindSet, "s", 3).in(clusterAPINamespace)
		objects := []obj{original, replacement}
		authorities := []authority{byMachineAPI, byClusterAPI, migrating}
		for i, status := range authorities {
			name := fmt.Sprint("m", i)
			objects = append(objects, original.machine(name).ledBy(leader, status), replacement.machine(name))
		}
		instances := onlyGroup(t, objects...).Instances
		for i := range authorities {
			in := instances[i]
			if authorities[i] == leader {
				wantFinding(t, in.Keep, "")
			} else {
				wantFinding(t, in.Keep, ReasonMachineNotAuthoritative, in.ID, string(authorities[i]))
			}
		}
	}
}

func TestMirrorIsNeverMarked(t *testing.T) {
	s := newStill(t, rig.MachineAPI)
	s.must(s.Client.Status().Update(t.Context(), s.a.with("status.authoritativeAPI", "ClusterAPI").Unstructured))
	s.wantFailure(s.open().Remove(t.Context(), s.id, names(s.a)), cluster.Other, "cannot be marked")
	s.want(3)
}

func TestMigratedSetKeepsItsSettings(t *testing.T) {
	old := []string{MachineAPIGroup + minSuffix, "2", MachineAPIGroup + maxSuffix, "7",
		MachineAPIGroup + optionInfix + "scaledownutilizationthreshold", "0.25", oldCPU, "4", oldMemory, "1024", oldGPUs, "1"}
	original := func() obj { return bare(mapi, kindSet, "s", 0).ledBy(byClusterAPI, byClusterAPI) }
	replacement := func() obj { return bare(capi, kindSet, "s", 0).in(clusterAPINamespace) }
	for name, tc := range map[string]struct {
		objects []obj
		limits  string
	}{
		"copied":          {[]obj{original(), replacement().note(old...)}, "2..7"},
		"on the original": {[]obj{original().note(old...), replacement()}, "2..7"},
		"its own win":     {[]obj{replacement().note(old...).note(ClusterAPIGroup+maxSuffix, "1")}, "0..1"},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := fleetOf(t, Config{Flavour: OpenShift}, tc.objects...)
			if diff := cmp.Diff([]string{"MachineSet/openshift-cluster-api/s " + tc.limits}, outline(fleet)); diff != "" {
				t.Fatal(diff)
			}
			wantFinding(t, onlyWarning(t, fleet), "")
			if g := fleet.Groups[0]; orZero(g.Options.Threshold) != 0.25 || g.Template.Allocatable.GPUs() != 1 {
				t.Errorf("got %+v, want the old threshold and GPU", g)
			}
		})
	}
}
