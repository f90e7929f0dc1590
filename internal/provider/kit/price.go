package kit

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// PriceKey is the tag or label in which a user gives the price of a group's machines.
const PriceKey = "bellows.io/hourly-price"

// ParsePrice returns zero for what is not an amount of money.
func ParsePrice(number string) float64 {
	price, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !IsPrice(price) {
		return 0
	}
	return price
}

// GivenPrice reads the value of PriceKey. It returns zero for none, and warns of a bad one.
func (r *Reader) GivenPrice(value string) float64 {
	price := ParsePrice(value)
	if price == 0 && value != "" {
		r.ignoreTag(PriceKey, value, "a plain number above 0, with no currency sign")
	}
	return price
}

// spotGuess is the share of the on-demand price that stands in for an unknown spot price. It only has to rank spot first.
const spotGuess = 0.5

// BlendPrice is the mean price in a group with this share of spot machines. It reads only the prices that it needs.
// For one that reads as zero it estimates, from the on-demand price of a dated table.
func BlendPrice(spotShare, dated float64, readSpot, readOnDemand func() float64) cluster.Price {
	var onDemand, spot float64
	if spotShare > 0 {
		spot = readSpot()
	}
	if spotShare < 1 {
		onDemand = readOnDemand()
	}
	estimated := spotShare > 0 && spot == 0 || spotShare < 1 && onDemand == 0
	onDemand = cmp.Or(onDemand, dated)
	return cluster.Price{Hourly: spotShare*cmp.Or(spot, spotGuess*onDemand) + (1-spotShare)*onDemand, Estimated: estimated}
}
