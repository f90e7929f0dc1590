package gce

import (
	"math"
	"testing"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/provider/gce/gcetest"
)

const spot = "cloud.google.com/gke-spot=true"

func withGPUs(model string, count int64) func(*compute.InstanceTemplate) {
	return func(t *compute.InstanceTemplate) {
		t.Properties.GuestAccelerators = []*compute.AcceleratorConfig{{AcceleratorType: model, AcceleratorCount: count}}
	}
}

func withSSDs(count int) func(*compute.InstanceTemplate) {
	return func(t *compute.InstanceTemplate) {
		for range count {
			t.Properties.Disks = append(t.Properties.Disks, &compute.AttachedDisk{Type: "SCRATCH"})
		}
	}
}

func TestPrices(t *testing.T) {
	const byType = "[price \"e2-standard-4\"]\nhourly = 0.1\n"
	type group = gcetest.Group
	for name, c := range map[string]struct {
		group     group
		config    string
		hourly    float64
		estimated bool
	}{
		"e2":                  {hourly: 0.134},
		"e2 spot":             {group: group{Labels: spot}, hourly: 0.0804},
		"n1":                  {group: group{MachineType: "n1-standard-4"}, hourly: 0.19},
		"attached GPUs":       {group: group{MachineType: "n1-standard-4", Edit: withGPUs("nvidia-tesla-v100", 2)}, hourly: 5.15},
		"attached spot GPU":   {group: group{MachineType: "n1-standard-4", Labels: spot, Edit: withGPUs("nvidia-tesla-t4", 1)}, hourly: 0.177},
		"built-in GPU":        {group: group{MachineType: "g2-standard-4", Edit: withGPUs("nvidia-l4", 1)}, hourly: 0.7068},
		"shared GPU":          {group: group{MachineType: "g2-standard-4", Labels: clientsLabel + "=8"}, hourly: 0.7068},
		"custom":              {group: group{MachineType: "custom-4-8192"}, hourly: 0.1683},
		"custom, shared core": {group: group{MachineType: "e2-custom-small-2048"}, hourly: 0.0176},
		"extended memory":     {group: group{MachineType: "custom-2-32768-ext"}, hourly: 0.2087, estimated: true},
		"attached SSDs":       {group: group{MachineType: "n1-standard-4", Edit: withSSDs(2)}, hourly: 0.2722},
		"bundled SSDs":        {group: group{MachineType: "z3-highmem-88-highlssd", Edit: withSSDs(12)}, hourly: 13},
		"TPU":                 {group: group{MachineType: "ct5lp-hightpu-4t"}, hourly: 4.8},
		"unknown family":      {group: group{MachineType: "x9-custom-4-16384"}, hourly: 0.204, estimated: true},
		"workstation GPU": {
			group: group{MachineType: "n1-standard-4", Edit: withGPUs("nvidia-tesla-t4-vws", 1)}, hourly: 0.54, estimated: true,
		},

		"by type":              {config: byType, hourly: 0.1},
		"by type, spot":        {group: group{Labels: spot}, config: byType + "spot = 0.04", hourly: 0.04},
		"by type, no spot":     {group: group{Labels: spot}, config: byType, hourly: 0.06, estimated: true},
		"by pool":              {group: group{Labels: spot, Pool: "web"}, config: byType + "[price \"web\"]\nhourly = 0.02", hourly: 0.02},
		"by label":             {group: group{Labels: priceLabel + "=0.5"}, config: byType, hourly: 0.5},
		"bad label":            {group: group{Labels: priceLabel + "=$0.5"}, hourly: 0.134, estimated: true},
		"bad label, then type": {group: group{Labels: priceLabel + "=NaN"}, config: byType, hourly: 0.1},
	} {
		t.Run(name, func(t *testing.T) {
			got := groupOf(t, c.group, c.config).Price
			if math.Abs(got.Hourly-c.hourly) > 0.0002 || got.Estimated != c.estimated {
				t.Errorf("%+v, want %v, estimated: %t", got, c.hourly, c.estimated)
			}
		})
	}
}

func TestAnotherRegionsPriceIsAnEstimate(t *testing.T) {
	m := &mig{template: &template{}, machine: customType("custom-2-4096")}
	m.ref.zone = "europe-west4-a"
	if got := new(cloudConfig).price(m); got.Hourly == 0 || !got.Estimated {
		t.Errorf("%+v, want an estimate", got)
	}
}

func TestBadPriceInTheCloudConfigIsOnlyAWarning(t *testing.T) {
	r := newRig(t, `[price "gke-a"]`, "hourly = $0.20")
	r.AddGroup("a", 1)
	if g := r.sees(r.open(), "gke-a", "SettingIgnored").Groups[0]; math.Abs(g.Price.Hourly-0.134) > 0.001 {
		t.Errorf("%+v, want the list price", g.Price)
	}
}

func TestUnlistedGPUNeverLooksCheaperThanASmallerOne(t *testing.T) {
	priceOf := func(model, labels string) cluster.Price {
		return groupOf(t, gcetest.Group{MachineType: "n1-standard-4", Labels: labels, Edit: withGPUs(model, 1)}).Price
	}
	for _, labels := range []string{"", spot} {
		last := priceOf("nvidia-h200-141gb", labels)
		for _, model := range []string{"nvidia-b200", "nvidia-gb200", "nvidia-unheard-of"} {
			next := priceOf(model, labels)
			if !next.Estimated || next.Hourly <= last.Hourly {
				t.Errorf("%s with %q costs %+v, want an estimate above %v", model, labels, next, last.Hourly)
			}
			last = next
		}
	}
}

func TestPriceListIsDatedAndWhole(t *testing.T) {
	l := listPrices()
	if _, err := time.Parse(time.DateOnly, l.Date); err != nil || !validRegion.MatchString(l.Region) {
		t.Errorf("date %q and region %q", l.Date, l.Region)
	}
	all := []map[string]rate{l.GPUs, l.TPUs, l.MachineTypes, {"local SSD": l.LocalSSD, "fallback": l.Families[fallbackFamily].CPU}}
	for name, f := range l.Families {
		all = append(all, map[string]rate{name + " CPU": f.CPU, name + " memory": f.Memory})
	}
	for _, rates := range all {
		for name, r := range rates {
			if r.Spot <= 0 || r.Spot > r.Regular {
				t.Errorf("%s costs %+v", name, r)
			}
		}
	}
}

func TestTheCheaperFamilyAndGPUAreChosen(t *testing.T) {
	r := newRig(t)
	r.Add(gcetest.Group{Name: "gke-a-n1", MachineType: "n1-standard-4"})
	r.Add(gcetest.Group{Name: "gke-b-e2"})
	r.Add(gcetest.Group{Name: "gke-c-v100", MachineType: "n1-standard-4", Edit: withGPUs("nvidia-tesla-v100", 1)})
	r.Add(gcetest.Group{Name: "gke-d-l4", MachineType: "g2-standard-4"})
	wantScaleUps(t, r.planner(r.open(), ct.Pod("shop/web", "", "3", "1Gi"))(0), "gke-b-e2+1")
	wantScaleUps(t, r.planner(r.open(), podsWith(1, gpuResource, "1")...)(0), "gke-d-l4+1")
}
