package gce

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/api/compute/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/gce/gcetest"
)

func withKubeEnv(text string) func(*compute.InstanceTemplate) {
	return func(t *compute.InstanceTemplate) {
		t.Properties.Metadata.Items[0].Value = new("CLUSTER_NAME: prod\nKUBELET_KEY: " + gcetest.Secret + "\n" + text)
	}
}

func madeByGKE(t *compute.InstanceTemplate) {
	t.Properties.Metadata.Items = append(t.Properties.Metadata.Items, &compute.MetadataItems{Key: "cluster-uid", Value: new("0f3a")})
}

// groupOf returns what the provider makes of a group.
func groupOf(t *testing.T, g gcetest.Group, config ...string) *cluster.Group {
	t.Helper()
	r := newRig(t, config...)
	g.Name = "gke-a"
	return r.group(r.open(), r.Add(g))
}

func TestTemplateOfAGKEPool(t *testing.T) {
	n := groupOf(t, gcetest.Group{Labels: maxPodsLabel + "=32"}).Template
	capacity := cluster.Resources{CPU: 4000, Memory: 16797482877, Ephemeral: 101136648372, Pods: 32}
	allocatable := cluster.Resources{CPU: 3920, Memory: 16797482877 - 2762*mib, Ephemeral: 101136648372 - 41*gib - 10113664838, Pods: 32}
	if diff := cmp.Diff([]cluster.Resources{capacity, allocatable}, []cluster.Resources{n.Capacity, n.Allocatable}); diff != "" {
		t.Error(diff)
	}
}

func TestTemplateVariants(t *testing.T) {
	vars := func(text string) gcetest.Group {
		return gcetest.Group{Edit: withKubeEnv("AUTOSCALER_ENV_VARS: " + text)}
	}
	type group = *cluster.Group
	for name, c := range map[string]struct {
		group gcetest.Group
		holds func(group) bool
	}{
		"custom type": {gcetest.Group{MachineType: "e2-custom-medium-4096"}, func(g group) bool {
			return g.Template.Capacity.CPU == 2000 && g.Template.Capacity.Memory == 4128067552
		}},
		"arm":          {gcetest.Group{MachineType: "t2a-standard-4"}, func(g group) bool { return g.Template.Labels["kubernetes.io/arch"] == "arm64" }},
		"built-in GPU": {gcetest.Group{MachineType: "g2-standard-4"}, func(g group) bool { return g.Template.Allocatable.GPUs() == 1 }},
		"DRA": {gcetest.Group{MachineType: "g2-standard-4", Labels: "cloud.google.com/gke-gpu-dra-driver=true"}, func(g group) bool {
			return g.Template.Allocatable.GPUs() == 0 && len(g.Template.Slices[0].Spec.Devices) == 1
		}},
		"attached GPUs, one thread a core": {gcetest.Group{Edit: func(t *compute.InstanceTemplate) {
			t.Properties.GuestAccelerators = []*compute.AcceleratorConfig{{AcceleratorType: "nvidia-tesla-t4", AcceleratorCount: 2}}
			t.Properties.AdvancedMachineFeatures = &compute.AdvancedMachineFeatures{ThreadsPerCore: 1}
		}}, func(g group) bool { return g.Template.Allocatable.GPUs() == 2 && g.Template.Capacity.CPU == 2000 }},
		"older keys": {gcetest.Group{Edit: withKubeEnv("NODE_LABELS: a=b\nNODE_TAINTS: k=v:NoSchedule,k:NoExecute\nKUBELET_TEST_ARGS: --v=2 --kube-reserved=cpu=1")},
			func(g group) bool {
				return g.Template.Labels["a"] == "b" && len(g.Template.Taints) == 2 && g.Template.Allocatable.CPU == 3000
			}},
		"local SSDs": {vars("ephemeral_storage_local_ssd_count=2;"), func(g group) bool { return g.Template.Capacity.Ephemeral == 750*gib-13725224*kib }},
		"large local SSDs": {gcetest.Group{MachineType: "z3-highmem-88-highlssd", Edit: withKubeEnv("AUTOSCALER_ENV_VARS: ephemeral_storage_local_ssd_count=12")},
			func(g group) bool { return g.Template.Capacity.Ephemeral == 36000*gib-52837800*kib }},
		"huge pages": {gcetest.Group{Edit: withKubeEnv("HUGEPAGE_2M: \"1024\"\nHUGEPAGE_1G: 3")}, func(g group) bool {
			a := g.Template.Allocatable
			return a.Get("hugepages-2Mi") == 2*gib && a.Get("hugepages-1Gi") == 3*gib && a.Memory == 16797482877-100*mib-5*gib
		}},
		"pod slots": {gcetest.Group{Labels: podSlotsLabel + "=2"}, func(g group) bool { return g.Template.Allocatable.Get(podSlotsLabel) == 2 }},
		"disk types": {gcetest.Group{MachineType: "a2-highgpu-1g", Edit: madeByGKE}, func(g group) bool {
			l := g.Template.Labels
			return l["disk-type.gke.io/pd-ssd"] == "true" && l.Has("disk-type.gke.io/hyperdisk-ml") && !l.Has("disk-type.gke.io/hyperdisk-balanced")
		}},
		"options beside a bad taint": {vars("autoscaling_options=scaledownunneededtime=9h;node_taints=k"), func(g group) bool {
			return *g.Options.UnneededTime == 9*time.Hour && g.Template == nil && g.Fault == nil
		}},
		"extended": {vars("extended_resources=example.com/dongle=2"), func(g group) bool { return g.Template.Allocatable.Get("example.com/dongle") == 2 }},
		"options": {vars("autoscaling_options=scaledownunneededtime=2m,scaledownutilizationthreshold=NaN"), func(g group) bool {
			return *g.Options.UnneededTime == 2*time.Minute && g.Options.Threshold == nil
		}},
		"days, and no time to provision": {
			vars("autoscaling_options=scaledownunneededtime=1d,maxnodeprovisiontime=0s"), func(g group) bool {
				return g.Options.UnneededTime != nil && *g.Options.UnneededTime == 24*time.Hour && g.Options.ProvisionTime == nil
			},
		},
		"bad taint":    {vars("node_taints=k=v:Sometimes"), func(g group) bool { return strings.Contains(g.NoGrow.Message, "Sometimes") }},
		"bad quantity": {vars("kube_reserved=cpu=1e999999999"), func(g group) bool { return strings.Contains(g.NoGrow.Message, "kube_reserved") }},
		"not YAML":     {gcetest.Group{Edit: withKubeEnv("K: *secret")}, func(g group) bool { return g.NoGrow.Reason == ReasonBadInstanceTemplate }},
		"no properties": {gcetest.Group{Edit: func(t *compute.InstanceTemplate) { t.Properties = nil }}, func(g group) bool {
			return g.NoGrow.Reason == ReasonBadInstanceTemplate && g.Fault == nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if g := groupOf(t, c.group); !c.holds(g) {
				t.Errorf("group %+v with the template %+v", g, g.Template)
			}
		})
	}
}

func FuzzKubeEnv(f *testing.F) {
	f.Add("AUTOSCALER_ENV_VARS: kube_reserved=cpu=60m,memory=1Gi;node_labels=a=b,;node_taints=k=v:NoSchedule;evictionHard=nodefs.available=10%;")
	f.Add("AUTOSCALER_ENV_VARS: 'ephemeral_storage_local_ssd_count=99;extended_resources=a/b=9999999999999999Ti;os=windows'")
	f.Add("KUBELET_TEST_ARGS: --max-pods=-1 --kube-reserved=cpu=9999\r\nCLUSTER_NAME: 12")
	f.Add("HUGEPAGE_2M: 268435455\nHUGEPAGE_1G: -1")
	f.Add("- &a [*a]")
	f.Fuzz(func(t *testing.T, text string) {
		if e, err := parseKubeEnv(text); err == nil {
			n := (&template{kubeEnv: e, bootDisk: 10 * gib}).node(gcetest.Zone, customType("custom-2-4096"))
			for name, amount := range n.Allocatable.All {
				if amount < 0 || amount > n.Capacity.Get(name) {
					t.Errorf("%d of %s is allocatable, of %d", amount, name, n.Capacity.Get(name))
				}
			}
		}
	})
}
