package gce

import (
	_ "embed"
	"strings"
	"sync"

	"google.golang.org/api/compute/v1"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

//go:embed prices.yaml
var pricesFile []byte

// priceList is prices.yaml, which explains its fields.
type priceList struct {
	Date, Region             string
	CustomPremium            float64
	LocalSSD                 rate
	Families                 map[string]struct{ CPU, Memory rate }
	GPUs, TPUs, MachineTypes map[string]rate
}

var listPrices = embedded[priceList](pricesFile)

// embedded decodes a data file on first use. The tests read every such file, so none can be malformed.
func embedded[T any](file []byte) func() *T {
	return sync.OnceValue(func() *T {
		decoded := new(T)
		if err := yaml.UnmarshalStrict(file, decoded); err != nil {
			panic(err)
		}
		return decoded
	})
}

// rate is what something costs an hour, on a regular machine and on a spot one.
type rate struct{ Regular, Spot float64 }

// plus returns r + n×o.
func (r rate) plus(o rate, n float64) rate { return rate{r.Regular + n*o.Regular, r.Spot + n*o.Spot} }

func highest(rates map[string]rate) (top rate) {
	for _, r := range rates {
		top = rate{max(top.Regular, r.Regular), max(top.Spot, r.Spot)}
	}
	return top
}

// fallbackFamily lends its rates to a family that the list lacks.
const fallbackFamily = "n2"

// of prices one machine. It is not exact if some part of the machine is not in the list.
func (l *priceList) of(t *template, machine *compute.MachineType) (total rate, exact bool) {
	family := familyOf(machine.Name)
	if chips := tpuChips(machine.Name); chips > 0 {
		chip, listed := l.TPUs[family]
		if !listed {
			chip = highest(l.TPUs)
		}
		return total.plus(chip, float64(chips)), listed
	}

	gpus := t.gpusOf(machine)
	ssds := t.scratchDisks
	if bundled := machine.BundledLocalSsds; bundled != nil {
		ssds = max(ssds, bundled.PartitionCount)
	}
	total, exact = l.MachineTypes[machine.Name]
	if exact {
		// The type's price covers what comes with it.
		gpus.count = 0
		if machine.BundledLocalSsds != nil || strings.Contains(machine.Name, "lssd") {
			ssds = 0
		}
	} else {
		total, exact = l.ofCoresAndMemory(machine)
	}
	if gpus.count > 0 {
		each, listed := l.ofGPU(gpus.model)
		total = total.plus(each, float64(gpus.count))
		exact = exact && listed
	}
	return total.plus(l.LocalSSD, float64(ssds*t.ssdGiB())), exact
}

func (l *priceList) ofCoresAndMemory(machine *compute.MachineType) (total rate, exact bool) {
	rates, exact := l.Families[familyOf(machine.Name)]
	if !exact {
		rates = l.Families[fallbackFamily]
	}
	cpus, premium := float64(machine.GuestCpus), 1.0
	if custom := customName.FindStringSubmatch(machine.Name); custom != nil {
		premium = l.CustomPremium
		if share, shared := sharedCores[custom[1]]; shared {
			cpus = share
		}
		// Extended memory has a higher rate, which the list lacks.
		exact = exact && !strings.HasSuffix(machine.Name, "-ext")
	}
	total = total.plus(rates.CPU, premium*cpus)
	return total.plus(rates.Memory, premium*float64(machine.MemoryMb)/1024), exact
}

// sharedCores is how many vCPUs are billed for the sizes of E2 that show two.
var sharedCores = map[string]float64{"micro": 0.25, "small": 0.5, "medium": 1}

// ofGPU prices a model that the list lacks above every one that it has, and the higher the more memory the model has.
// So a guess never makes a larger GPU look cheaper than a smaller one.
func (l *priceList) ofGPU(model string) (each rate, listed bool) {
	model, workstation := strings.CutSuffix(model, "-vws") // the same GPU, with a licence that the list lacks
	each, listed = l.GPUs[model]
	if listed {
		return each, !workstation
	}
	const mostMemory = 300 // GiB; taken for a model whose memory is unknown too
	memory := gpuModels[model].memory
	if memory == 0 {
		memory = mostMemory
	}
	top := highest(l.GPUs)
	return top.plus(top, 0.5*float64(memory)/mostMemory), false
}

// price is the user's, from the most particular place that has one, or else the list's. It is zero, which is unknown,
// if neither can tell.
func (c *cloudConfig) price(m *mig) cluster.Price {
	t := m.template
	if t.price > 0 {
		return cluster.Price{Hourly: t.price}
	}
	var list rate
	var exact bool
	if m.machine != nil {
		list, exact = listPrices().of(t, m.machine)
	}
	// The list is only an estimate of another region's price, or of one that the user tried to give.
	_, mistyped := t.labels[priceLabel]
	exact = exact && regionOf(m.ref.zone) == listPrices().Region && !mistyped

	for _, name := range []string{m.ref.name, t.labels[poolLabel], t.machineType} {
		given, ok := c.prices[name]
		switch {
		case !ok || name == "":
		case t.spot && given.Spot > 0:
			return cluster.Price{Hourly: given.Spot}
		case given.Regular == 0:
		case !t.spot || name != t.machineType: // a group's hourly price is that of its own machines, spot or not
			return cluster.Price{Hourly: given.Regular}
		case list.Regular > 0: // a machine type's is that of its regular ones
			return cluster.Price{Hourly: given.Regular * list.Spot / list.Regular, Estimated: true}
		}
	}
	if t.spot {
		return cluster.Price{Hourly: list.Spot, Estimated: !exact}
	}
	return cluster.Price{Hourly: list.Regular, Estimated: !exact}
}
