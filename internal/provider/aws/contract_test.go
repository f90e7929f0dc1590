package aws

import (
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/aws/awstest"
	"github.com/bellows-autoscaler/bellows/internal/provider/providertest"
)

func TestContract(t *testing.T) {
	for name, protected := range map[string]bool{"protected": true, "unprotected": false} {
		t.Run(name, func(t *testing.T) {
			providertest.Run(t, func(t *testing.T) providertest.Cloud {
				c := &contractCloud{Cloud: awstest.New(), t: t, protected: protected}
				c.server = httptest.NewServer(c.Cloud)
				t.Cleanup(c.server.Close)
				return c
			})
		})
	}
}

type contractCloud struct {
	*awstest.Cloud

	t         *testing.T
	server    *httptest.Server
	protected bool // from scale-in
}

func (c *contractCloud) AddGroup(name string, size int) string {
	return c.Add(group{Name: name, Desired: size, Protected: c.protected})
}

func (c *contractCloud) AddBrokenGroup(name string) string {
	return c.Add(group{Name: name, XML: "<DesiredCapacityType>vcpu</DesiredCapacityType>"})
}

func (c *contractCloud) Open() provider.Provider {
	p, err := New(c.t.Context(), Config{
		SDK: awstest.Config(c.server.URL, c.server.Client()), Discovery: []string{"asg:tag=" + awstest.ClusterTag + "enabled"},
		ScanInterval: 10 * time.Millisecond, MayWrite: func() error { return nil },
	})
	if err != nil {
		c.t.Fatal(err)
	}
	return p
}

func (c *contractCloud) SellOut(name string) {
	c.Edit(name, func(g *group) { g.Failure = awstest.SoldOut })
}

func (c *contractCloud) AddForeignMachine(name string) (string, func() bool) {
	other := c.Add(group{Name: name + "-other", Cluster: "other", Desired: 1})
	before := c.Machines(other)
	return before[0], func() bool { return slices.Equal(c.Machines(other), before) && c.Size(other) == 1 }
}

func (c *contractCloud) HoldDeletion(name, instance string) func() {
	hook := func(on bool) {
		c.Edit(name, func(g *group) {
			for _, in := range g.Instances {
				in.Hooked = on && (in.Hooked || in.ID == instance)
			}
		})
	}
	hook(true)
	return func() { hook(false) }
}

func (c *contractCloud) BreakGrowth(name string) {
	c.Edit(name, func(g *group) { g.NoTemplate = true })
}

func (c *contractCloud) SpoilPrice(string) bool {
	c.Reply("GetProducts", priceList("NaN"))
	return true
}

// Size leaves out the gap of a sold-out group whose instances AWS could end, since that is left open on purpose.
// TestAFailedScaleUpIsWrittenOff checks the desired capacity itself.
func (c *contractCloud) Size(name string) int {
	g := c.Get(name)
	if g.Failure != "" && !c.protected {
		return len(g.Live())
	}
	return g.Desired
}

func (c *contractCloud) Machines(name string) []string { return c.Get(name).IDs() }
