package azure

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/azure/vmsize"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// price is that of the set's first size, unless a tag or a label gives one.
func (r *reading) price(ctx context.Context, labels map[string]string) cluster.Price {
	given := cmp.Or(r.tag("bellows.io_hourly-price"), r.tag("bellows-hourly-price"), labels[kit.PriceKey])
	if price := r.GivenPrice(given); price > 0 {
		return cluster.Price{Hourly: price}
	}
	var spotShare float64
	if r.spot() {
		spotShare = 1 - float64(min(100, of(of(r.PriorityMixPolicy).RegularPriorityPercentageAboveBase)))/100
	}
	size, _ := vmsize.Lookup(r.sizes[0])
	return kit.BlendPrice(spotShare, size.Hourly,
		func() float64 { return r.retailPrice(ctx, true) }, func() float64 { return r.retailPrice(ctx, false) })
}

// retailPrice returns zero if the price list is not to be asked, or cannot say.
func (r *reading) retailPrice(ctx context.Context, spot bool) float64 {
	if r.p.config.PricesURL == "" {
		return 0
	}
	size, _ := vmsize.Lookup(r.sizes[0]) // for its letter case
	filter := fmt.Sprintf("serviceName eq 'Virtual Machines' and priceType eq 'Consumption' and armRegionName eq '%s' and "+
		"armSkuName eq '%s'", r.location, cmp.Or(size.Name, r.sizes[0]))
	l := kit.Lookup{
		Permission: "prices.azure.com", Key: fmt.Sprint(filter, spot, r.windows()),
		Without: "prices come from a dated table of eastus, halved for spot",
	}
	price, _ := kit.Read(ctx, r.Reader, l, func(ctx context.Context) (float64, time.Duration, error) {
		var page struct { // one size in one region never fills a page
			Items []struct {
				SKUName, ProductName string
				RetailPrice          float64
			}
		}
		if err := getJSON(ctx, r.p.api.public, r.p.config.PricesURL+"?$filter="+url.PathEscape(filter), &page); err != nil {
			return 0, 0, err
		}
		for _, item := range page.Items {
			if item.RetailPrice > 0 && strings.HasSuffix(item.SKUName, " Spot") == spot &&
				strings.HasSuffix(item.ProductName, " Windows") == r.windows() &&
				!strings.HasSuffix(item.SKUName, " Low Priority") && !strings.Contains(item.ProductName, "Cloud") { // Cloud Services
				return item.RetailPrice, kit.FixedLife, nil
			}
		}
		return 0, 0, kit.Fail(cluster.Other, "the price list has no amount for %s in %s", r.sizes[0], r.location)
	})
	return price
}
