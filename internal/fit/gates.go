package fit

import (
	"slices"

	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// gate is a feature gate of the scheduler's that the engine has a switch for.
type gate int

const (
	extendedResource gate = iota
	declaredFeatures
	adminAccess
	prioritizedList
	partitionableDevices
	deviceTaints
	deviceTaintRules
	consumableCapacity
	bindingConditions
)

// gates gives the version from which each is taken to be on. Those without one always are: where they are off, the
// API server drops the fields, or lacks the objects, that they would read.
var gates = [...]struct {
	name string
	from cluster.Version
}{
	extendedResource:     {"DRAExtendedResource", 36},
	declaredFeatures:     {"NodeDeclaredFeatures", 36},
	adminAccess:          {name: "DRAAdminAccess"},
	prioritizedList:      {name: "DRAPrioritizedList"},
	partitionableDevices: {name: "DRAPartitionableDevices"},
	deviceTaints:         {name: "DRADeviceTaints"},
	deviceTaintRules:     {name: "DRADeviceTaintRules"},
	consumableCapacity:   {name: "DRAConsumableCapacity"},
	bindingConditions:    {name: "DRADeviceBindingConditions"},
}

// SetGate overrides a feature gate. One that the engine has no switch for is added to Unfollowed.
func (c *Config) SetGate(name string, on bool) {
	for g := range gates {
		if gates[g].name == name {
			c.gates[g] = &on
			return
		}
	}
	if setting := "the feature gate " + name; !slices.Contains(c.Unfollowed, setting) {
		c.Unfollowed = append(c.Unfollowed, setting)
	}
}

func (e *Engine) enabled(g gate) bool {
	if on := e.config.gates[g]; on != nil {
		return *on
	}
	return e.version >= gates[g].from
}

func (e *Engine) deviceFeatures() structured.Features {
	return structured.Features{
		AdminAccess: e.enabled(adminAccess), PrioritizedList: e.enabled(prioritizedList),
		PartitionableDevices: e.enabled(partitionableDevices), DeviceTaints: e.enabled(deviceTaints),
		ConsumableCapacity: e.enabled(consumableCapacity), DeviceBindingAndStatus: e.enabled(bindingConditions),
	}
}
