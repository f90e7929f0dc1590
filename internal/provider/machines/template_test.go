package machines

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

func infraTemplate(status string) obj {
	return newObj(infraAPI+"/v1beta2", "RigMachineTemplate", "t").with("status", status)
}

func (o obj) fromTemplate() obj {
	ref := "apiGroup: " + infraAPI
	if o.GetAPIVersion() == capiOld {
		ref = "apiVersion: " + infraAPI + "/v1beta1"
	}
	return o.with("spec.template.spec.infrastructureRef", "{"+ref+", kind: RigMachineTemplate, name: t}")
}

func TestTemplateCapacity(t *testing.T) {
	hardware := infraTemplate("{capacity: {cpu: 2, memory: 8Gi, pods: '58', amd.com/gpu: '1'}}")
	amd := cluster.Scalar{Name: "amd.com/gpu", Value: 1}
	nvidia := cluster.Scalar{Name: "nvidia.com/gpu", Value: 2}
	fromHardware := &cluster.Resources{CPU: 2000, Memory: 8 << 30, Pods: 58, Scalars: []cluster.Scalar{amd}}
	for name, tc := range map[string]struct {
		set  obj
		want *cluster.Resources
	}{
		"v1beta2": {sized(capi, kindSet, "s", 0).fromTemplate(), fromHardware},
		"v1beta1": {sized(capiOld, kindDeployment, "s", 0).fromTemplate(), fromHardware},
		"annotations win per resource, unless zero": {
			sized(capi, kindSet, "s", 0).fromTemplate().note(capacityPrefix+"cpu", "3500m", capacityPrefix+"memory", "0",
				capacityPrefix+"ephemeral-disk", "1G", capacityPrefix+"gpu-count", "2", capacityPrefix+"gpu-type", "nvidia.com/gpu"),
			&cluster.Resources{CPU: 3500, Memory: 8 << 30, Ephemeral: 1e9, Pods: 58, Scalars: []cluster.Scalar{amd, nvidia}}},
		"older keys": {sized(mapi, kindSet, "s", 0).note(oldCPU, "4", oldMemory, "16384", oldGPUs, "2", capacityPrefix+"cpu", "8"),
			&cluster.Resources{CPU: 8000, Memory: 16 << 30, Pods: 110, Scalars: []cluster.Scalar{nvidia}}},
		"no memory": {sized(mapi, kindSet, "s", 0).note(oldCPU, "4"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			var got *cluster.Resources
			if n := onlyGroup(t, tc.set, hardware).Template; n != nil {
				got = &n.Allocatable
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTemplateNode(t *testing.T) {
	n := onlyGroup(t, infraTemplate("{capacity: {cpu: 2, memory: 8Gi}, nodeInfo: {architecture: arm64}}"),
		sized(capi, kindDeployment, "d", 0).fromTemplate().
			with("spec.template.metadata.labels", "{node-role.kubernetes.io/gpu: '', a.node.cluster.x-k8s.io/b: c, unmanaged: x, xnode.cluster.x-k8s.io/b: c}").
			with("spec.template.spec.taints", "[{key: a, value: old, effect: NoSchedule}, {key: b, effect: NoExecute, propagation: Always},"+
				" {key: preparing, effect: NoSchedule, propagation: OnInitialization}]").
			note(capacityPrefix+"labels", "cluster-api/accelerator=t4, zone=z1,", capacityPrefix+"taints", "a=new:NoSchedule,c:PreferNoSchedule",
				capacityPrefix+"csi-driver", "z.csi=0,ebs.csi=25", capacityPrefix+"dra-driver", "gpu.example.com", capacityPrefix+"gpu-count", "2"),
	).Template
	wantLabels := labels.Set{
		"kubernetes.io/arch": "arm64", "beta.kubernetes.io/arch": "arm64", "kubernetes.io/os": "linux", "beta.kubernetes.io/os": "linux",
		"kubernetes.io/hostname": "d-template", "node-role.kubernetes.io/gpu": "", "a.node.cluster.x-k8s.io/b": "c",
		"cluster-api/accelerator": "t4", "zone": "z1",
	}
	wantTaints := []corev1.Taint{{Key: "b", Effect: "NoExecute"}, {Key: "a", Value: "new", Effect: "NoSchedule"}, {Key: "c", Effect: "PreferNoSchedule"}}
	wantDrivers := []cluster.CSIDriver{{Name: "ebs.csi", Limit: new(int32(25))}, {Name: "z.csi"}}
	if diff := cmp.Diff(wantLabels, n.Labels) + cmp.Diff(wantTaints, n.Taints) + cmp.Diff(wantDrivers, n.CSI.Drivers); diff != "" {
		t.Error(diff)
	}
	if n.Unready != "" || n.GPUType != "t4" || n.Allocatable.GPUs() != 0 || len(n.Slices[0].Spec.Devices) != 2 {
		t.Errorf("got %+v, want a ready node with two t4 devices and no extended resource", n)
	}
}

func TestDefinitionFollowsOnlyWhatShapesANode(t *testing.T) {
	set := func() obj {
		return sized(mapi, kindSet, "s", 0).with("spec.template.spec.providerSpec.value.type", "m5")
	}
	for name, tc := range map[string]struct {
		set     obj
		differs bool
	}{
		"replicas":   {set().with("spec.replicas", "5"), false},
		"limits":     {set().limits("1", "2"), false},
		"price":      {set().note(priceAnnotation, "1"), false},
		"drain time": {set().with("spec.template.spec.nodeDrainTimeout", "1m"), false},
		"type":       {set().with("spec.template.spec.providerSpec.value.type", "m6"), true},
		"taints":     {set().with("spec.template.spec.taints", "[{key: a, effect: NoSchedule}]"), true},
		"annotation": {set().note(capacityPrefix+"taints", "a:NoSchedule"), true},
	} {
		if differs := onlyGroup(t, tc.set).Definition != onlyGroup(t, set()).Definition; differs != tc.differs {
			t.Errorf("%s: the definition differs: %t, want %t", name, differs, tc.differs)
		}
	}
}

func TestAPriceOfZeroIsAPrice(t *testing.T) {
	if g := onlyGroup(t, sized(capi, kindSet, "s", 0).note(priceAnnotation, "0")); !g.Price.Free {
		t.Errorf("got %+v", g.Price)
	}
}

func TestOptionsAndPrice(t *testing.T) {
	const option = ClusterAPIGroup + optionInfix
	g := onlyGroup(t, sized(capi, kindSet, "s", 0).note(priceAnnotation, "0.25", option+"scaledownutilizationthreshold", "0",
		option+"ScaleDownUnneededTime", "30S", option+"maxnodeprovisiontime", "1h", option+"ignoredaemonsetsutilization", "True"))
	want := cluster.GroupOptions{Threshold: new(0.0), UnneededTime: new(30 * time.Second), ProvisionTime: new(time.Hour), IgnoreDaemonSets: new(true)}
	if diff := cmp.Diff(want, g.Options) + cmp.Diff(cluster.Price{Hourly: 0.25}, g.Price); diff != "" {
		t.Error(diff)
	}
}

func TestOptionInDays(t *testing.T) {
	g := onlyGroup(t, sized(capi, kindSet, "s", 0).note(ClusterAPIGroup+optionInfix+"scaledownunneededtime", "1d"))
	if got := orZero(g.Options.UnneededTime); got != 24*time.Hour {
		t.Errorf("got %v", got)
	}
}

var badAnnotations = [][2]string{
	{ClusterAPIGroup + minSuffix, "-1"}, {ClusterAPIGroup + minSuffix, "1.5"}, {ClusterAPIGroup + maxSuffix, "ten"},
	{ClusterAPIGroup + maxSuffix, "1"}, {ClusterAPIGroup + maxSuffix, ""}, {ClusterAPIGroup + maxSuffix, "99999999999"},
	{priceAnnotation, "$1"}, {priceAnnotation, "NaN"}, {priceAnnotation, "-1"},
	{capacityPrefix + "cpu", "-4"}, {capacityPrefix + "cpu", "1e-999999999"}, {capacityPrefix + "memory", "16GB"}, {capacityPrefix + "memory", "8Ei"},
	{oldMemory, "16Gi"}, {capacityPrefix + "gpu-count", "1000000000"}, {capacityPrefix + "labels", "a=b,c"},
	{capacityPrefix + "taints", "a=b"}, {capacityPrefix + "taints", "a=b:Never"}, {capacityPrefix + "csi-driver", "ebs=-1"},
	{ClusterAPIGroup + optionInfix + "scaledownunneededtime", "10"}, {ClusterAPIGroup + optionInfix + "scaledownutilizationthreshold", "50"},
	{ClusterAPIGroup + optionInfix + "maxnodeprovisiontime", "0s"},
}

func TestBadAnnotationStopsOnlyWhatNeedsIt(t *testing.T) {
	for _, a := range badAnnotations {
		name, value := a[0], a[1]
		t.Run(name+"="+value, func(t *testing.T) {
			set := func(replicas int) obj {
				return sized(capi, kindSet, "a", replicas).limits("2", "5").
					note(capacityPrefix+"cpu", "1", capacityPrefix+"memory", "1Gi", name, value)
			}
			fleet := fleetOf(t, Config{}, set(1), set(1).machine("m"), sized(capi, kindSet, "b", 0))
			g := fleet.Groups[0]
			wantFinding(t, fleet.Groups[1].Fault, "")
			if isLimit(name) {
				wantFinding(t, g.Fault, ReasonBadAnnotation, name, `"`+value+`"`)
				_, fixed, _ := strings.Cut(g.Fault.Fix, "--overwrite "+name+"=")
				wantFinding(t, onlyGroup(t, set(0).note(name, fixed)).Fault, "")
				return
			}
			wantFinding(t, onlyWarning(t, fleet), ReasonAnnotationIgnored, name, `"`+value+`"`)
			for _, f := range []*cluster.Finding{g.Fault, g.NoGrow, g.NoShrink, g.Instances[0].Keep} {
				wantFinding(t, f, "")
			}
			if (g.Template == nil) != describesNode(name) || g.Price != (cluster.Price{}) || g.Options != (cluster.GroupOptions{}) {
				t.Errorf("got %+v, want the defaults, and a template unless the annotation is part of it", g)
			}
			if describesNode(name) {
				wantFinding(t, onlyGroup(t, set(0)).NoGrow, ReasonBadAnnotation, name)
			} else {
				wantFinding(t, onlyGroup(t, set(0)).NoGrow, "")
			}
		})
	}
}

func TestFixForABadPriceInventsNone(t *testing.T) {
	fleet := fleetOf(t, Config{}, sized(capi, kindSet, "s", 0).note(priceAnnotation, "$0.20"))
	if fix := onlyWarning(t, fleet).Fix; strings.ContainsAny(strings.ReplaceAll(fix, ClusterAPIGroup, ""), "0123456789") {
		t.Errorf("the fix has a figure: %s", fix)
	}
}

func TestArchitectureIsLabelledOnlyIfDeclared(t *testing.T) {
	set := func() obj { return sized(mapi, kindSet, "s", 0).note(oldCPU, "4", oldMemory, "1024") }
	for _, tc := range []struct {
		set               obj
		defaultArch, want string
	}{
		{set(), "", ""}, {set(), "sparc", ""}, {set(), "amd64", "amd64"}, {set(), "arm64", "arm64"},
		{set().note(capacityPrefix+"labels", "kubernetes.io/arch=s390x"), "arm64", "s390x"},
	} {
		got := fleetOf(t, Config{DefaultArch: tc.defaultArch}, tc.set).Groups[0].Template.Labels
		for _, name := range []string{"kubernetes.io/arch", "beta.kubernetes.io/arch"} {
			if got[name] != tc.want || got.Has(name) != (tc.want != "") {
				t.Errorf("with the default %q: got %v, want %s=%s", tc.defaultArch, got, name, tc.want)
			}
		}
	}
}

func FuzzAnnotation(f *testing.F) {
	for _, a := range badAnnotations {
		f.Add(a[0], a[1])
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		set := sized(capi, kindSet, "s", 0).note(capacityPrefix+"cpu", "1", capacityPrefix+"memory", "1Gi", name, value)
		for _, g := range fleetOf(t, Config{}, set).Groups {
			if g.Fault != nil {
				continue
			}
			if g.Min < 0 || g.Max < max(g.Min, 1) || !(g.Price.Hourly >= 0) {
				t.Errorf("got %+v", g)
			}
			for name, amount := range orZero(g.Template).Allocatable.All {
				if amount < 0 {
					t.Errorf("got %d of %s", amount, name)
				}
			}
		}
	})
}

func TestBadDiscoverySpecNamesItsFault(t *testing.T) {
	for text, want := range map[string]string{
		"clusterapi": "key=value", "asg:tag=a": `"asg", want clusterapi, or give the --cloud-provider`,
		"clusterapi:a": `"a"`, "clusterapi:a=b=c": `"a=b=c"`, "clusterapi:=b": `"=b"`,
	} {
		if _, err := FleetOf(nil, Config{Discovery: []string{text}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %s", text, err, want)
		}
	}
}

func FuzzDiscovery(f *testing.F) {
	for _, text := range []string{"clusterapi:", "clusterapi:namespace=a,,clusterName=b,c=", "clusterapi:a:b", ":="} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		sp, err := parseSpec(text)
		if err != nil {
			return
		}
		o := &scalable{key: key{namespace: sp.namespace}, cluster: sp.cluster, labels: sp.labels}
		if !(&scope{specs: []spec{sp}}).discovers(o) {
			t.Errorf("%q does not match the object that it describes", text)
		}
	})
}

func TestStoredRecordsStayReadable(t *testing.T) {
	for text, want := range map[string]int64{`{"version":1,"generation":7}`: 7, formatRecord(8): 8, `{"version":2,"generation":7}`: 0, "{": 0, "": 0} {
		if got := parseRecord(text); got != want {
			t.Errorf("%s: got generation %d, want %d", text, got, want)
		}
	}
}
