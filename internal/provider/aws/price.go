package aws

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

func (r *reading) spotShareOf(d *definition) float64 {
	if d.spec.Market == "spot" || d.nodegroup.CapacityType == "SPOT" {
		return 1
	}
	return r.spotShare
}

// price is that of the likeliest type under Linux, unless a tag or a label gives one.
func (r *reading) price(ctx context.Context, d *definition, labels map[string]string) cluster.Price {
	if given := r.GivenPrice(cmp.Or(r.tags[kit.PriceKey], labels[kit.PriceKey])); given > 0 {
		return cluster.Price{Hourly: given}
	}
	if len(d.types) == 0 || d.types[0].Name == "" {
		return cluster.Price{}
	}
	t := d.types[0]
	return kit.BlendPrice(r.spotShareOf(d), t.Hourly,
		func() float64 { return r.spotPrice(ctx, t.Name) }, func() float64 { return r.onDemandPrice(ctx, t.Name) })
}

// onDemandPrice returns zero if the price list cannot say.
func (r *reading) onDemandPrice(ctx context.Context, instanceType string) float64 {
	if r.p.api.endpoints["pricing"].URL == "" {
		return 0
	}
	l := kit.Lookup{Permission: "pricing:GetProducts", Key: instanceType, Without: "on-demand prices come from a dated table of us-east-1"}
	price, _ := kit.Read(ctx, r.Reader, l, func(ctx context.Context) (float64, time.Duration, error) {
		price, err := r.p.api.listPrice(ctx, instanceType)
		return price, kit.FixedLife, err
	})
	return price
}

func (a *api) listPrice(ctx context.Context, instanceType string) (float64, error) {
	type filter struct{ Type, Field, Value string }
	query := struct {
		ServiceCode string
		Filters     []filter
	}{ServiceCode: "AmazonEC2"}
	for _, term := range [][2]string{
		{"regionCode", a.config.Region}, {"instanceType", instanceType}, {"operatingSystem", "Linux"}, {"tenancy", "Shared"},
		{"preInstalledSw", "NA"}, {"capacitystatus", "Used"}, {"marketoption", "OnDemand"},
	} {
		query.Filters = append(query.Filters, filter{"TERM_MATCH", term[0], term[1]})
	}
	body, err := json.Marshal(query)
	if err != nil {
		return 0, err
	}
	header := http.Header{"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {"AWSPriceListService.GetProducts"}}
	var reply struct{ PriceList []string }
	err = a.sendJSON(ctx, request{service: "pricing", method: http.MethodPost, path: "/", header: header, body: string(body)}, &reply)
	if err != nil {
		return 0, err
	}
	for _, item := range reply.PriceList {
		var product struct {
			Terms struct {
				OnDemand map[string]struct {
					PriceDimensions map[string]struct{ PricePerUnit struct{ USD string } }
				}
			}
		}
		_ = json.Unmarshal([]byte(item), &product) // one that cannot be read has no price
		for _, term := range product.Terms.OnDemand {
			for _, dimension := range term.PriceDimensions {
				if price := kit.ParsePrice(dimension.PricePerUnit.USD); price > 0 {
					return price, nil
				}
			}
		}
	}
	return 0, kit.Fail(cluster.Other, "the price list has no amount for %s in %s", instanceType, a.config.Region)
}

type spotOffer struct {
	Zone  string `xml:"availabilityZone"`
	Price string `xml:"spotPrice"`
}

// spotPrice is the mean over the group's zones, or zero if it is unknown.
func (r *reading) spotPrice(ctx context.Context, instanceType string) float64 {
	l := kit.Lookup{Permission: "ec2:DescribeSpotPriceHistory", Key: instanceType, Without: "Spot is taken to cost half as much as on-demand"}
	offers, _ := kit.Read(ctx, r.Reader, l, func(ctx context.Context) ([]spotOffer, time.Duration, error) {
		var reply struct {
			Offers []spotOffer `xml:"spotPriceHistorySet>item"`
		}
		err := r.p.api.ec2(ctx, "DescribeSpotPriceHistory", url.Values{
			"InstanceType.1": {instanceType}, "ProductDescription.1": {"Linux/UNIX"},
			"StartTime": {time.Now().UTC().Format(time.RFC3339)},
		}, &reply)
		return reply.Offers, time.Hour, err
	})
	var sum, count float64
	for _, offer := range offers {
		if price := kit.ParsePrice(offer.Price); price > 0 && slices.Contains(r.zones, offer.Zone) {
			sum += price
			count++
		}
	}
	return sum / max(1, count)
}
