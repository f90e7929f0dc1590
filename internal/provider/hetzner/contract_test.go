package hetzner

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/hetzner/hetznertest"
	"github.com/bellows-autoscaler/bellows/internal/provider/providertest"
)

func TestContract(t *testing.T) {
	providertest.Run(t, func(t *testing.T) providertest.Cloud { return newContractCloud(t) })
}

func newContractCloud(t *testing.T) *contractCloud {
	c := &contractCloud{t: t, fake: hetznertest.New(t), env: legacyEnv()}
	c.fake.ActionTime, c.env["HCLOUD_ENDPOINT"] = 5*time.Millisecond, c.fake.Listen(t)
	return c
}

type contractCloud struct {
	t     *testing.T
	fake  *hetznertest.Cloud
	env   env
	pools []string
}

func (c *contractCloud) AddGroup(name string, size int) string {
	for i := range size {
		c.fake.AddServer(fmt.Sprintf("%s-%x", name, i), name)
	}
	c.pools = append(c.pools, "0:10:cx33:fsn1:"+name)
	return name
}

func (c *contractCloud) AddBrokenGroup(name string) string {
	c.pools = append(c.pools, "0:10:cx11:fsn1:"+name)
	return name
}

func (c *contractCloud) Open() provider.Provider {
	config, err := ReadConfig(c.pools, c.env.get)
	if err != nil {
		c.t.Fatal(err)
	}
	config.second = 5 * time.Millisecond
	config.Cluster = &fakeCluster{id: ourID}
	p, err := New(c.t.Context(), config, "test", func() error { return nil })
	if err != nil {
		c.t.Fatal(err)
	}
	return p
}

func (c *contractCloud) server(group, name string) (s schema.Server) {
	all := c.fake.Servers(group)
	if i := slices.IndexFunc(all, func(s schema.Server) bool { return s.Name == name }); i >= 0 {
		return all[i]
	}
	return s
}

func (c *contractCloud) AddForeignMachine(group string) (string, func() bool) {
	c.fake.AddServer("foreign", group, ownedBy("another"))
	before := c.server(group, "foreign")
	return "foreign", func() bool { return reflect.DeepEqual(c.server(group, "foreign"), before) }
}

func (c *contractCloud) HoldDeletion(group, instance string) func() {
	id := c.server(group, instance).ID
	c.fake.Change(func() { c.fake.Undeletable = map[string]bool{instance: true} })
	return func() { c.fake.DropServer(id) }
}

func (c *contractCloud) BreakGrowth(string) { c.fake.Change(func() { c.fake.Images = nil }) }

func (c *contractCloud) SpoilPrice(string) bool {
	c.fake.Change(func() { c.fake.Types[1].Prices[0].PriceHourly.Net = "NaN" })
	return true
}

func (c *contractCloud) SellOut(string) { c.fake.Change(func() { c.fake.Stock["cx33/fsn1"] = 0 }) }

func (c *contractCloud) LoseReply() {
	c.fake.Spoil(hetznertest.Fault{Request: "POST /servers", Applied: true}, hetznertest.Fault{Request: "DELETE /servers", Applied: true})
}

func (c *contractCloud) Size(group string) int { return len(c.fake.Servers(group)) }

func (c *contractCloud) Machines(group string) (names []string) {
	for _, s := range c.fake.Servers(group) {
		names = append(names, s.Name)
	}
	return names
}
