// Command azuresizes writes the table of Azure's VM sizes to its output.
//
//	az vm list-skus --all --resource-type virtualMachines --output json >skus.json
//	go run ./hack/azuresizes skus.json PRICES 'SOURCE OF THE SIZES' >internal/provider/azure/vmsize/sizes.txt
//
// PRICES is the file pkg/providers/pricing/zz_generated.pricing.go of github.com/Azure/karpenter-provider-azure.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/bellows-autoscaler/bellows/internal/provider/azure/vmsize"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const header = `# Azure's VM sizes. Written by hack/azuresizes, which says how to renew it.
# Sizes: %s.
# Prices: on-demand Linux in eastus on %s, in US dollars an hour, as github.com/Azure/karpenter-provider-azure
# tabulates them (Apache License 2.0, copyright Microsoft Corporation).
# name architecture vCPUs MiB accelerators disks price
`

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: azuresizes SKUS PRICES SOURCE")
	}
	if err := write(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func write(skusFile, pricesFile, source string) error {
	listing, listingErr := os.ReadFile(skusFile)
	priceList, pricesErr := os.ReadFile(pricesFile)
	var skus []*armcompute.ResourceSKU
	if err := errors.Join(listingErr, pricesErr, json.Unmarshal(listing, &skus)); err != nil {
		return err
	}
	dated := regexp.MustCompile(`(?s)generated at (\S+?)T.*?\["eastus"\] = (.*?)}`).FindStringSubmatch(string(priceList))
	if dated == nil {
		return fmt.Errorf("%s is no dated price list of eastus", pricesFile)
	}
	prices := map[string]float64{}
	for _, m := range regexp.MustCompile(`"(\S+)": +(\d+\.\d+)`).FindAllStringSubmatch(dated[2], -1) {
		prices[m[1]] = kit.ParsePrice(m[2])
	}
	rows := map[string]string{} // the listing has a size once for each region
	for _, sku := range skus {
		if size, ok := vmsize.Of(sku); ok {
			size.Hourly = prices[size.Name]
			rows[size.Name] = size.Row()
		}
	}
	_, err := fmt.Fprintf(os.Stdout, header+"%s", source, dated[1], strings.Join(slices.Sorted(maps.Values(rows)), ""))
	return err
}
