package azure

import (
	"slices"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/azure/azuretest"
	"github.com/bellows-autoscaler/bellows/internal/provider/providertest"
)

func TestContract(t *testing.T) {
	for name, c := range map[string]contractCloud{
		"uniform":  {stockOut: azuretest.FailedVMs},
		"flexible": {like: set{Flexible: true}, stockOut: azuretest.CapacityFallsBack},
		"the capacity counts what is being deleted": {like: set{CountsDeleting: true}, stockOut: azuretest.FailedVMs},
	} {
		t.Run(name, func(t *testing.T) {
			providertest.Run(t, func(t *testing.T) providertest.Cloud {
				return &contractCloud{Cloud: azuretest.New(), t: t, like: c.like, stockOut: c.stockOut}
			})
		})
	}
}

type contractCloud struct {
	*azuretest.Cloud

	t        *testing.T
	like     set
	stockOut azuretest.StockOut
}

func (c *contractCloud) AddGroup(name string, size int) string {
	s := c.like
	s.Name, s.Capacity = name, size
	return c.Add(s)
}

func (c *contractCloud) AddBrokenGroup(name string) string {
	return c.Add(set{Name: name, Tags: map[string]string{"max": "many"}})
}

func (c *contractCloud) Open() provider.Provider {
	config := configFor(c.Cloud)
	config.ScanInterval, config.PricesURL = 10*time.Millisecond, loopback+"/prices"
	p, err := New(config)
	if err != nil {
		c.t.Fatal(err)
	}
	return p
}

func (c *contractCloud) SellOut(name string) { c.Edit(name, func(s *set) { s.Stock = c.stockOut }) }

func (c *contractCloud) AddForeignMachine(name string) (string, func() bool) {
	other := c.Add(set{Name: name + "-other", Cluster: "other", Capacity: 1})
	before := c.Machines(other)
	return before[0], func() bool { return slices.Equal(c.Machines(other), before) && c.Size(other) == 1 }
}

func (c *contractCloud) HoldDeletion(name, instance string) func() {
	hold := func(on bool) {
		c.Edit(name, func(s *set) {
			for _, m := range s.VMs {
				m.Held = on && (m.Held || m.ID == instance)
			}
		})
	}
	hold(true)
	return func() { hold(false) }
}

func (c *contractCloud) BreakGrowth(name string) {
	c.Edit(name, func(s *set) { s.Size = "Standard_Unheard" })
}

func (c *contractCloud) SpoilPrice(string) bool {
	c.Reply(azuretest.ListPrices, `{"Items": [{"retailPrice": -1}]}`)
	return true
}

func (c *contractCloud) Size(name string) int {
	s := c.Get(name)
	if s.CountsDeleting {
		return s.Capacity - (len(s.VMs) - len(s.Live()))
	}
	return s.Capacity
}

func (c *contractCloud) Machines(name string) []string { return c.Get(name).IDs() }
