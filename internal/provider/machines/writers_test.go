package machines

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestDeclaredWriterOfReplicasStopsTheGroup(t *testing.T) {
	set := func() obj { return sized(capi, kindDeployment, "d", 0) }
	owning := func(manager, operation, field string) obj {
		return set().with("metadata.managedFields",
			fmt.Sprintf("[{manager: %s, operation: %s, fieldsV1: {'f:spec': {'f:%s': {}}}}]", manager, operation, field))
	}
	for name, tc := range map[string]struct {
		set obj
		who string
	}{
		"topology":              {owning("capi-topology", "Apply", "replicas"), "spec.topology.workers"},
		"Flux":                  {owning("kustomize-controller", "Apply", "replicas"), "kustomize-controller"},
		"Argo CD":               {owning("argocd-controller", "Apply", "replicas"), "argocd-controller"},
		"another autoscaler":    {set().note(managedByAnnotation, "aks"), `"aks"`},
		"an unnamed one":        {set().note(managedByAnnotation, ""), managedByAnnotation},
		"a pool's, of any name": {sized(capi, kindPool, "p", 0).note(managedByAnnotation, "cluster-autoscaler"), "cluster-autoscaler"},
		"bare metal":            {sized(mapi, kindSet, "s", 0).note(toHostsAnnotation, ""), "BareMetalHosts"},

		"topology without replicas": {owning("capi-topology", "Apply", "template"), ""},
		"Flux, only to create it":   {owning("kustomize-controller", "Apply", "replicas").note("kustomize.toolkit.fluxcd.io/ssa", "IfNotPresent"), ""},
		"kubectl scale":             {owning("kubectl", "Update", "replicas"), ""},
		"its creator":               {owning("kubectl", "Apply", "replicas"), ""},
		"cluster-autoscaler":        {owning("cluster-autoscaler", "Update", "replicas").note(managedByAnnotation, "cluster-autoscaler"), ""},
		"managed by nobody":         {set().note(managedByAnnotation, "false"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := onlyGroup(t, tc.set)
			want := ReasonReplicasManagedElsewhere
			if tc.who == "" {
				want = ""
			}
			wantFinding(t, g.NoGrow, want, tc.who)
			wantFinding(t, g.NoShrink, want, tc.who)
		})
	}
}

// scaleAs sets replicas as a field manager, and waits until the provider has seen that.
func (s *still) scaleAs(p *Provider, manager string, n int) *cluster.Group {
	s.t.Helper()
	patch := ctrlclient.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, n))
	s.must(s.Client.Patch(s.t.Context(), s.set.Unstructured, patch, ctrlclient.FieldOwner(manager)))
	s.Eventually("the new size", func() error { return rig.Equal(s.fleet(p).Groups[0].Target, n) })
	return s.fleet(p).Groups[0]
}

func TestResizeThatKeepsBeingUndoneStopsTheGroup(t *testing.T) {
	s := newStill(t, rig.MachineAPI)
	p := s.open()
	s.must(p.Resize(t.Context(), s.id, 3, 4))
	s.must(p.Resize(t.Context(), s.id, 4, 5))
	wantFinding(t, s.scaleAs(p, "enforcer", 3).NoGrow, "")
	s.must(p.Resize(t.Context(), s.id, 3, 4))
	g := s.scaleAs(p, "enforcer", 3)
	wantFinding(t, g.NoGrow, ReasonReplicasManagedElsewhere, "enforcer", "back to 3")
	wantFinding(t, g.NoShrink, ReasonReplicasManagedElsewhere, "enforcer")
	s.wantFailure(p.Resize(t.Context(), s.id, 3, 4), cluster.Other, "enforcer")
	s.wantFailure(p.Remove(t.Context(), s.id, names(s.a)), cluster.Other, "enforcer")
	s.want(3)

	// When the time is up, one more try tells whether the writer is still there.
	p.change(func() bool {
		p.histories[key{MachineAPIGroup, kindSet, machineAPINamespace, "s"}].resumeAt = time.Now()
		return true
	})
	s.must(p.Resize(t.Context(), s.id, 3, 4))
	wantFinding(t, s.scaleAs(p, "enforcer", 3).NoGrow, ReasonReplicasManagedElsewhere, "enforcer")
}

func TestOneUndoingByGitOpsIsEnough(t *testing.T) {
	s := newStill(t, rig.MachineAPI)
	p := s.open()
	s.must(p.Resize(t.Context(), s.id, 3, 4))
	wantFinding(t, s.scaleAs(p, "argocd-controller", 3).NoGrow, ReasonReplicasManagedElsewhere, "argocd-controller")
	wantFinding(t, s.scaleAs(p, "kubectl", 5).NoGrow, "")
}

func TestScalingByHandAndOurOwnReturnsStopNothing(t *testing.T) {
	s := newStill(t, rig.MachineAPI)
	p := s.open()
	for range 3 {
		s.must(p.Resize(t.Context(), s.id, 3, 4))
		s.must(p.Resize(t.Context(), s.id, 4, 3))
	}
	for n := 3; n < 7; n += 2 {
		s.must(p.Resize(t.Context(), s.id, n, n+1))
		wantFinding(t, s.scaleAs(p, "kubectl", n+2).NoGrow, "")
	}
}

func TestApplyByTopologyIsSeenOnARealServer(t *testing.T) {
	s := newStill(t, rig.ClusterAPI)
	p := s.open()
	apply := func(spec string) {
		body := fmt.Appendf(nil, `{"apiVersion":%q,"kind":"MachineSet","metadata":{"name":"s"},"spec":{%s}}`, capi, spec)
		s.must(s.Client.Patch(t.Context(), s.set.Unstructured, ctrlclient.RawPatch(types.ApplyPatchType, body),
			ctrlclient.FieldOwner(topologyManager), ctrlclient.ForceOwnership))
	}
	apply(`"replicas":3`)
	s.wantFailure(p.Remove(t.Context(), s.id, names(s.a)), cluster.Other, topologyManager)
	apply(`"clusterName":"c"`)
	s.must(p.Remove(t.Context(), s.id, names(s.a)))
}
