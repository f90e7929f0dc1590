package machines

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/claim"
)

func TestEachStraySaysItsCause(t *testing.T) {
	set := bare(capi, kindSet, "s", 1)
	deployment := bare(capi, kindDeployment, "d", 1)
	reborn := sized(capi, kindSet, "s", 1)
	reborn.SetUID("new")
	openshift := bare(mapi, kindSet, "s", 1)
	replacement := sized(capi, kindSet, "s", 1).in(clusterAPINamespace)
	for name, tc := range map[string]struct {
		config  Config
		objects []obj
		reason  cluster.Reason
		words   string
	}{
		"no owner":        {Config{}, []obj{newObj(capi, kindMachine, "m")}, ReasonNoMachineSet, "fleet/m"},
		"control plane":   {Config{}, []obj{newObj(mapi, kindMachine, "m").with("metadata.labels", "{machine.openshift.io/cluster-api-machine-role: master}")}, cluster.ReasonControlPlane, "control plane"},
		"set gone":        {Config{}, []obj{set.machine("m")}, ReasonOwnerGone, "MachineSet/fleet/s"},
		"set made anew":   {Config{}, []obj{reborn, set.machine("m")}, ReasonOwnerGone, "another UID"},
		"deployment gone": {Config{}, []obj{deployment.set("s", 1, 1).limits("0", "3"), set.machine("m")}, ReasonOwnerGone, "MachineDeployment/fleet/d"},
		"no limits": {Config{}, []obj{set, set.machine("m")}, ReasonNoSizeLimits,
			"kubectl -n fleet annotate machineset.cluster.x-k8s.io s --overwrite cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size=1 "},
		"no MachineAutoscaler": {Config{}, []obj{openshift, openshift.machine("m")}, ReasonNoSizeLimits, "MachineAutoscaler"},
		"other prefix": {Config{}, []obj{bare(capi, kindSet, "s", 1).note(MachineAPIGroup+maxSuffix, "7"), set.machine("m")},
			ReasonLimitsWrongPrefix, ClusterAPIGroup + maxSuffix + "=7"},
		"limits on an owned set": {Config{}, []obj{deployment, deployment.set("s", 1, 1).limits("2", "6"), set.machine("m")},
			ReasonLimitsOnOwnedSet, "machinedeployment.cluster.x-k8s.io d --overwrite " + ClusterAPIGroup + minSuffix + "=2"},
		"maximum of zero": {Config{}, []obj{bare(capi, kindSet, "s", 1).limits("0", "0"), set.machine("m")}, ReasonMaximumIsZero, "--overwrite"},
		"filtered": {Config{Discovery: []string{"clusterapi:clusterName=other"}},
			[]obj{sized(capi, kindSet, "s", 1).with("spec.clusterName", "ours"), set.machine("m")}, ReasonNotDiscovered, "clusterName=ours"},
		"other namespace": {Config{Discovery: []string{"clusterapi:namespace=other"}}, []obj{set, set.machine("m")}, ReasonMachineOutOfView, "namespace=fleet"},
		"other API":       {Config{Flavour: ClusterAPI}, []obj{openshift, openshift.machine("m")}, ReasonMachineOutOfView, "CAPI_GROUP=machine.openshift.io"},
		"Cluster API off": {Config{Flavour: OpenShift, NoClusterAPI: true}, []obj{replacement, replacement.machine("m")}, ReasonMachineOutOfView, "unset OPENSHIFT_"},
		"handed over": {Config{Flavour: OpenShift}, []obj{sized(mapi, kindSet, "s", 1).with("spec.authoritativeAPI", "ClusterAPI"), openshift.machine("m")},
			ReasonHandedOver, "openshift-cluster-api/s"},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := fleetOf(t, tc.config, tc.objects...)
			if len(fleet.Strays) != 1 {
				t.Fatalf("got the strays %+v, want one", fleet.Strays)
			}
			wantFinding(t, &fleet.Strays[0].Why, tc.reason, tc.words)
		})
	}
}

func outline(fleet *cluster.Fleet) (lines []string) {
	for _, g := range fleet.Groups {
		words := []string{fmt.Sprintf("%s %d..%d", g.ID, g.Min, g.Max)}
		for _, in := range g.Instances {
			words = append(words, in.ID)
		}
		lines = append(lines, strings.Join(words, " "))
	}
	for _, s := range fleet.Strays {
		lines = append(lines, "stray "+s.ID)
	}
	return lines
}

func TestWhichObjectsAreGroups(t *testing.T) {
	labelled := sized(capiOld, kindDeployment, "d", 1).with("metadata.labels", "{team: a}")
	original := func() obj { return sized(mapi, kindSet, "s", 1) }
	mirror := sized(capi, kindSet, "s", 1).in(clusterAPINamespace)
	pool := sized(capi, kindPool, "p", 2).with("spec.providerIDList", "['CLOUD:///m', 'cloud:///n']")
	for name, tc := range map[string]struct {
		config  Config
		objects []obj
		want    []string
	}{
		"a filter applies to the topmost object only": {Config{Discovery: []string{"clusterapi:team=a"}},
			[]obj{labelled, labelled.set("s", 1, 1).limits("1", "2"), labelled.set("s", 1, 1).machine("m"), sized(capi, kindSet, "x", 0)},
			[]string{"MachineDeployment/fleet/d 0..10 fleet/m"}},
		"every namespace counts": {Config{Discovery: []string{"clusterapi:namespace=a", "clusterapi:namespace=b"}},
			[]obj{sized(capi, kindSet, "s", 0).in("a"), sized(capi, kindSet, "s", 0).in("b"), sized(capi, kindSet, "s", 0).in("c")},
			[]string{"MachineSet/a/s 0..10", "MachineSet/b/s 0..10"}},
		"fixed size, maximum alone and stray spaces": {Config{},
			[]obj{bare(capi, kindSet, "a", 0).limits("2", "2"), bare(capi, kindSet, "b", 0).note(ClusterAPIGroup+maxSuffix, " 3\n")},
			[]string{"MachineSet/fleet/a 2..2", "MachineSet/fleet/b 0..3"}},
		"the Machine API through CAPI_GROUP": {Config{Flavour: ClusterAPI, Group: MachineAPIGroup}, []obj{original(), mirror},
			[]string{"MachineSet/openshift-machine-api/s 0..10"}},
		"a mirror is neither group nor stray": {Config{Flavour: OpenShift}, []obj{original(), original().machine("m"), mirror, mirror.machine("m")},
			[]string{"MachineSet/openshift-machine-api/s 0..10 openshift-machine-api/m"}},
		"after a hand-over the original is the mirror": {Config{Flavour: OpenShift},
			[]obj{original().with("spec.authoritativeAPI", "ClusterAPI"), original().machine("m"), mirror, mirror.machine("m")},
			[]string{"MachineSet/openshift-cluster-api/s 0..10 openshift-cluster-api/m"}},
		"OpenShift's filter for Cluster API leaves the Machine API alone": {Config{Flavour: OpenShift, Discovery: []string{"clusterapi:namespace=" + clusterAPINamespace}},
			[]obj{original()}, []string{"MachineSet/openshift-machine-api/s 0..10"}},
		"OpenShift with only Cluster API objects": {Config{Flavour: OpenShift}, []obj{mirror, mirror.machine("m")},
			[]string{"MachineSet/openshift-cluster-api/s 0..10 openshift-cluster-api/m"}},
		"a pool's members with and without Machines": {Config{}, []obj{pool, pool.machine("m"), pool.machine("m")},
			[]string{"MachinePool/fleet/p 0..10 fleet/m cloud:///n"}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, outline(fleetOf(t, tc.config, tc.objects...))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestMachineStates(t *testing.T) {
	const soldOut = "{failureReason: CreateError, failureMessage: no capacity for this machine type}"
	for _, tc := range []struct {
		status string
		state  cluster.InstanceState
		kind   cluster.FailureKind
	}{
		{"{nodeRef: {name: m}}", cluster.Running, ""},
		{"{phase: Provisioned}", cluster.Creating, ""},
		{"{phase: Deleting, errorMessage: x}", cluster.Deleting, ""},
		{"{phase: Failed, errorMessage: instance is gone, nodeRef: {name: m}}", cluster.Running, ""},
		{"{phase: Failed}", cluster.Failed, cluster.Other},
		{soldOut, cluster.Failed, cluster.StockOut},
		{"{deprecated: {v1beta1: " + soldOut + "}}", cluster.Failed, cluster.StockOut},
		{"{errorReason: InsufficientResources, errorMessage: No available BareMetalHost found}", cluster.Failed, cluster.StockOut},
		{"{errorReason: InvalidConfiguration, errorMessage: ZONE_RESOURCE_POOL_EXHAUSTED}", cluster.Failed, cluster.StockOut},
		{"{errorReason: InvalidConfiguration, errorMessage: VcpuLimitExceeded}", cluster.Failed, cluster.Quota},
		{"{errorReason: InvalidConfiguration, errorMessage: no such image}", cluster.Failed, cluster.Configuration},
		{"{errorReason: CreateError, errorMessage: RequestLimitExceeded}", cluster.Failed, cluster.Other},
		{"{conditions: [{type: InfrastructureReady, status: 'False', message: InsufficientInstanceCapacity}]}", cluster.Failed, cluster.StockOut},
		{"{conditions: [{type: InfrastructureReady, status: 'False', message: secret not found}]}", cluster.Creating, ""},
	} {
		set := sized(capi, kindSet, "s", 1)
		in := onlyGroup(t, set, set.machine("m").with("status", tc.status)).Instances[0]
		if in.State != tc.state || orZero(in.Failure).Kind != tc.kind {
			t.Errorf("%s: got state %d and failure %+v, want %d and %q", tc.status, in.State, in.Failure, tc.state, tc.kind)
		}
	}
}

func TestShrinkingStopsWhereTheControllerCouldPickAnother(t *testing.T) {
	const failed = "{phase: Failed, errorMessage: sold out, failureMessage: sold out}"
	d := sized(capi, kindDeployment, "d", 1)
	c := sized(capi, kindSet, "s", 2)
	o := sized(mapi, kindSet, "s", 3)
	poolOf := func(kind string) obj {
		return sized(capi, kindPool, "p", 1).with("spec.providerIDList", "['cloud:///a']").backedBy(kind)
	}
	pool := poolOf("AzureMachinePool")
	lowered := sized(capi, kindSet, "s", 1).with("metadata.generation", "2")
	for name, tc := range map[string]struct {
		objects  []obj
		noShrink cluster.Reason
		keep     []cluster.Reason // by instance
	}{
		"rollout":             {[]obj{d, d.set("old", 9, 1), d.set("new", 10, 0), d.set("old", 9, 1).machine("a")}, ReasonRollout, []cluster.Reason{""}},
		"rollout's last step": {[]obj{d, d.set("old", 1, 0).with("status.replicas", "1"), d.set("new", 2, 1)}, ReasonRollout, nil},
		"finished rollout":    {[]obj{d, d.set("old", 9, 0), d.set("new", 10, 1), d.set("new", 10, 1).machine("a")}, "", []cluster.Reason{""}},
		"too few machines":    {[]obj{c, c.machine("a")}, ReasonReplicasUnsettled, []cluster.Reason{""}},
		"too many machines":   {[]obj{lowered, c.machine("a"), c.machine("b")}, ReasonReplicasUnsettled, []cluster.Reason{"", ""}},
		"one is leaving":      {[]obj{lowered, c.machine("a").marked(markValue).note(recordAnnotation, formatRecord(1)), c.machine("b")}, "", []cluster.Reason{"", ""}},
		"another's mark":      {[]obj{c, c.machine("a").marked(""), c.machine("b")}, "", []cluster.Reason{"", ReasonOtherMachineMarked}},
		"our own mark":        {[]obj{c, c.machine("a").marked(markValue), c.machine("b")}, "", []cluster.Reason{"", ""}},
		"an empty mark means nothing to the Machine API": {[]obj{o, o.machine("a").marked(""), o.machine("b"), o.machine("c")}, "", []cluster.Reason{"", "", ""}},
		"errors rank lower in Cluster API":               {[]obj{c, c.machine("a").with("status", failed), c.machine("b")}, "", []cluster.Reason{"", ""}},
		"errors tie in the Machine API": {[]obj{o, o.machine("a").with("status", failed), o.machine("b").with("status", failed), o.machine("c")},
			"", []cluster.Reason{"", "", ReasonOtherMachineErrored}},
		"a working machine with an error outranks a failed one": {
			[]obj{o, o.machine("a").with("status", failed), o.machine("b").with("status", failed), o.machine("c").with("status.errorMessage", "x")},
			"", []cluster.Reason{ReasonOtherMachineErrored, ReasonOtherMachineErrored, ReasonOtherMachineErrored}},
		"pool without Machines": {[]obj{pool}, ReasonPoolWithoutMachines, []cluster.Reason{ReasonPoolWithoutMachines}},
		"pool whose cloud chooses": {[]obj{poolOf("AWSMachinePool"), pool.machine("a")},
			ReasonPoolIgnoresMarks, []cluster.Reason{ReasonPoolIgnoresMarks}},
		"pool of another API's kind": {
			[]obj{poolOf("AzureMachinePool").with("spec.template.spec.infrastructureRef.apiGroup", "example.com"), pool.machine("a")},
			ReasonPoolIgnoresMarks, []cluster.Reason{ReasonPoolIgnoresMarks}},
		"failed surge Machine": {[]obj{d, d.set("old", 1, 1), d.set("new", 2, 1), d.set("old", 1, 1).machine("a"),
			d.set("new", 2, 1).machine("b").with("status", failed)}, ReasonRollout, []cluster.Reason{"", ReasonRollout}},
		"pool with Machines": {[]obj{pool, pool.machine("a")}, "", []cluster.Reason{""}},
	} {
		t.Run(name, func(t *testing.T) {
			g := onlyGroup(t, tc.objects...)
			wantFinding(t, g.NoShrink, tc.noShrink)
			wantFinding(t, g.Fault, "")
			var keep []cluster.Reason
			for _, in := range g.Instances {
				keep = append(keep, orZero(in.Keep).Reason)
			}
			if diff := cmp.Diff(tc.keep, keep); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestHaltedGroups(t *testing.T) {
	set := func() obj { return sized(capi, kindSet, "s", 0) }
	const paused = "[{type: Paused, status: 'True'}]"
	wantFinding(t, onlyGroup(t, set().note(pausedAnnotation, "")).Fault, ReasonGroupPaused, "s cluster.x-k8s.io/paused-")
	wantFinding(t, onlyGroup(t, set().with("status.conditions", paused)).Fault, ReasonGroupPaused, "Cluster")
	wantFinding(t, onlyGroup(t, set().with("status.v1beta2.conditions", paused)).Fault, ReasonGroupPaused, "Cluster")
	wantFinding(t, onlyGroup(t, set().with("metadata.deletionTimestamp", "'2026-01-01T00:00:00Z'")).Fault, ReasonGroupDeleting)
	wantFinding(t, onlyGroup(t, set().with("spec", "{}")).Fault, ReasonNoReplicas)
}

func TestMachineAutoscalersSupplyLimits(t *testing.T) {
	autoscaler := func(name, spec string) obj {
		return newObj("autoscaling.openshift.io/v1beta1", "MachineAutoscaler", name).in(machineAPINamespace).with("spec", spec)
	}
	const spec = "{minReplicas: 1, maxReplicas: 4, scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: s}}"
	but := func(from, to string) string { return strings.Replace(spec, from, to, 1) }
	for name, tc := range map[string]struct {
		autoscalers []obj
		limits      string
		warning     string
	}{
		"over the annotations": {[]obj{autoscaler("a", spec)}, "1..4", ""},
		"the claimant wins":    {[]obj{autoscaler("a", spec), autoscaler("z", but("4", "5"))}, "1..5", "api/z has claimed"},
		"wrong name":           {[]obj{autoscaler("a", but("name: s", "name: t"))}, "0..10", `no MachineSet "t"`},
		"wrong kind":           {[]obj{autoscaler("a", but("MachineSet", "Machine"))}, "0..10", `kind "Machine"`},
		"no apiVersion":        {[]obj{autoscaler("a", but("apiVersion: machine.openshift.io/v1beta1, ", ""))}, "0..10", `apiVersion ""`},
		"wrong namespace":      {[]obj{autoscaler("a", spec).in("default")}, "0..10", "another namespace"},
		"upside down":          {[]obj{autoscaler("a", but("1,", "9,"))}, "0..10", "no valid range"},
		"not a number":         {[]obj{autoscaler("a", but("1,", "one,"))}, "0..10", "MinReplicas"},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := fleetOf(t, Config{}, append(tc.autoscalers, sized(mapi, kindSet, "s", 0).note(claim.OwnerAnnotation, machineAPINamespace+"/z"))...)
			if got := outline(fleet); !strings.HasSuffix(got[0], tc.limits) {
				t.Errorf("got %v, want the limits %s", got, tc.limits)
			}
			if tc.warning == "" {
				wantFinding(t, onlyWarning(t, fleet), "")
			} else {
				wantFinding(t, onlyWarning(t, fleet), ReasonMachineAutoscalerIgnored, tc.warning)
			}
		})
	}
}

func TestMachineAutoscalersAimAtClusterAPIAndReleaseWhatTheyLeave(t *testing.T) {
	left := sized(capi, kindSet, "left", 0)
	taken := sized(capi, kindPool, "taken", 0)
	autoscaler := newObj("autoscaling.openshift.io/v1beta1", "MachineAutoscaler", "a").in(left.GetNamespace()).
		with("spec", "{minReplicas: 1, maxReplicas: 4, scaleTargetRef: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachinePool, name: taken}}")
	fleet := fleetOf(t, Config{}, autoscaler, taken, left.note(claim.OwnerAnnotation, left.GetNamespace()+"/a"))
	if diff := cmp.Diff([]string{"MachinePool/fleet/taken 1..4"}, outline(fleet)); diff != "" {
		t.Error(diff)
	}
}

func TestACopyOfATargetKeepsItsLimits(t *testing.T) {
	const ref = "{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, name: %s}"
	set := func(name string) obj { return sized(capi, kindSet, name, 0).note(claim.OwnerAnnotation, "fleet/a") }
	aimedAt := func(name string) obj {
		return newObj("autoscaling.openshift.io/v1beta1", "MachineAutoscaler", "a").in("fleet").
			with("spec", "{minReplicas: 1, maxReplicas: 4, scaleTargetRef: "+fmt.Sprintf(ref, name)+"}")
	}
	for want, autoscaler := range map[string]obj{
		"[MachineSet/fleet/copy 0..10 MachineSet/fleet/first 1..4]": aimedAt("first"),
		"[MachineSet/fleet/copy 0..10]":                             aimedAt("other").with("status.lastTargetRef", fmt.Sprintf(ref, "first")),
	} {
		if got := fmt.Sprint(outline(fleetOf(t, Config{}, autoscaler, set("first"), set("copy")))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	set := func(name string) obj { return sized(capi, kindSet, name, 0).with("spec.clusterName", "a") }
	warning := func(o obj) *cluster.Finding { return onlyWarning(t, fleetOf(t, Config{}, set("sound"), o)) }
	wantFinding(t, warning(set("s").with("spec.replicas", "two")), ReasonMachinesUnreadable, "MachineSet/fleet/s", "Replicas")
	wantFinding(t, warning(set("s").with("spec.clusterName", "b")), ReasonSeveralClusters, "fleet/a, fleet/b")
	wantFinding(t, warning(set("s").note(ClusterAPIGroup+optionInfix+"speed", "1")), ReasonAnnotationIgnored, "speed")
	wantFinding(t, warning(set("s").note(capacityPrefix+"gpu-count", "1")), ReasonAnnotationIgnored, "gpu-type")
}

func BenchmarkFleet(b *testing.B) {
	p := &Provider{scope: &scope{}}
	f := &feed{entries: map[key]entry{}}
	add := func(o obj) {
		raw, err := o.MarshalJSON()
		if err != nil {
			b.Fatal(err)
		}
		e := decode(ClusterAPIGroup, o.GetKind(), raw)
		f.entries[e.key] = e
	}
	for i := range 50 {
		set := sized(capi, kindSet, fmt.Sprint("s", i), 100).note(capacityPrefix+"cpu", "4", capacityPrefix+"memory", "16Gi")
		add(set)
		for j := range 100 {
			add(set.machine(fmt.Sprint("m", i, "-", j)))
		}
	}
	p.feeds = []*feed{f}
	b.ReportAllocs()
	for b.Loop() {
		p.world = nil
		if fleet, err := p.Fleet(b.Context()); err != nil || len(fleet.Groups) != 50 {
			b.Fatal(err)
		}
	}
}

func TestOwnersTellClustersApart(t *testing.T) {
	of := func(namespace, clusterName string) obj {
		return sized(capi, kindSet, clusterName, 1).in(namespace).with("spec.clusterName", clusterName)
	}
	controlPlane := newObj(capi, kindMachine, "cp").in("x").with("metadata.labels", "{cluster.x-k8s.io/cluster-name: a}")
	owners := func(fleet *cluster.Fleet) (all []string) {
		for _, g := range fleet.Groups {
			all = append(all, g.Owner)
			for _, in := range g.Instances {
				all = append(all, in.Owner)
			}
		}
		for _, s := range fleet.Strays {
			all = append(all, s.Owner)
		}
		return append(all, fleet.Owner)
	}
	openshift := sized(mapi, kindSet, "s", 1)
	const local = openShiftOwner
	for name, tc := range map[string]struct {
		config  Config
		objects []obj
		want    []string // each group's and its machines', the strays', and the Fleet's
	}{
		"Cluster API": {Config{}, []obj{of("x", "a"), of("x", "a").machine("m"), of("x", "b"), of("y", "a"), controlPlane},
			[]string{"x/a", "x/a", "x/b", "y/a", "x/a", ""}},
		"the Machine API": {Config{}, []obj{openshift, openshift.machine("m")}, []string{local, local, local}},
		"the Machine API of a cluster that may be another": {Config{Remote: true}, []obj{openshift}, []string{local, ""}},
		"Cluster API on OpenShift":                         {Config{}, []obj{of(clusterAPINamespace, "a"), of("x", "a")}, []string{local, "x/a", local}},
	} {
		if diff := cmp.Diff(tc.want, owners(fleetOf(t, tc.config, tc.objects...))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestPausedMachineIsKept(t *testing.T) {
	set := sized(capi, kindSet, "s", 2)
	g := onlyGroup(t, set, set.machine("a").note(pausedAnnotation, ""), set.machine("b"))
	wantFinding(t, g.Instances[0].Keep, ReasonMachinePaused, "fleet/a", "a cluster.x-k8s.io/paused-")
	wantFinding(t, g.Instances[1].Keep, "")
}
