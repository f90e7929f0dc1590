package grpc

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/grpctest"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/wire"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const getOptions = "NodeGroupGetOptions"

// stopsNothing checks that the group a is free to grow and shrink, and that the warnings name some texts or are none.
func stopsNothing(t *testing.T, p *Provider, naming ...string) *cluster.Group {
	t.Helper()
	fleet, err := p.Fleet(t.Context())
	must(t, err)
	g := kit.FindGroup(fleet, "a")
	same(t, "Fault, NoGrow and NoShrink", []*cluster.Finding{g.Fault, g.NoGrow, g.NoShrink}, make([]*cluster.Finding, 3))
	same(t, "there are warnings", len(fleet.Warnings) > 0, len(naming) > 0)
	for _, text := range naming {
		if !strings.Contains(fmt.Sprint(fleet.Warnings), text) {
			t.Errorf("the warnings %v do not name %q", fleet.Warnings, text)
		}
	}
	return g
}

func TestRealNodesStandInForATemplateThatFails(t *testing.T) {
	inVirtualTime(t, grpctest.Options{}, func(t *testing.T, c *cloud) {
		c.AddGroup("a", 1)
		c.Intercept("NodeGroupTemplateNodeInfo", answer(codes.Unknown, "no such flavour"))
		p := c.open()
		same(t, "template", stopsNothing(t, p, "real nodes", "no such flavour").Template, nil)
		must(t, p.Resize(t.Context(), "a", 1, 2))
		time.Sleep(detailsLife)
		same(t, "template later", stopsNothing(t, p).Template != nil, true)
	})
}

func TestBadOptionsLeaveTheFlagsInForce(t *testing.T) {
	c := newCloud(t, grpctest.Options{})
	c.AddGroup("a", 1)
	stopsNothing(t, c.open()) // a plain "GetOptions not implemented"

	c.Intercept(getOptions, answer(codes.Unknown, "bad tag"))
	stopsNothing(t, c.open(), "bad tag")

	c.Change("a", func(g *grpctest.Group) {
		g.Options = &wire.Options{
			Threshold: math.NaN(), GpuThreshold: 50, UnneededTime: durationpb.New(-time.Hour), UnreadyTime: durationpb.New(time.Hour),
		}
	})
	g := stopsNothing(t, c.open(), "threshold of NaN", "threshold of 50", "-1h")
	same(t, "options", g.Options, cluster.GroupOptions{UnreadyTime: new(time.Hour)})
}

func TestOptionsThatProtectAreNotLostToAnOutage(t *testing.T) {
	inVirtualTime(t, grpctest.Options{}, func(t *testing.T, c *cloud) {
		c.AddGroup("a", 1)
		c.Change("a", func(g *grpctest.Group) { g.Options = &wire.Options{ZeroOrMax: true} })
		p := c.open()
		c.Intercept(getOptions, answer(codes.Unavailable, "starting up"))
		found(t, read(t, p, "a").NoShrink, ReasonServerError, "starting up")
		stopsNothing(t, p)

		time.Sleep(detailsLife)
		c.Intercept(getOptions, answer(codes.Unavailable, "restarting"))
		same(t, "atomic", stopsNothing(t, p, "restarting").Atomic, true)
	})
}
