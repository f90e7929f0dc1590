// Command awstypes writes the table of EC2 instance types to its output.
//
//	aws ec2 describe-instance-types --query InstanceTypes --output json >types.json
//	go run ./hack/awstypes types.json PRICES 'SOURCE OF THE TYPES' >internal/provider/aws/instancetype/types.txt
//
// PRICES is the file pkg/providers/pricing/zz_generated.pricing_aws.go of github.com/aws/karpenter-provider-aws.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/provider/aws/instancetype"
)

const header = `# EC2's instance types. Written by hack/awstypes, which says how to renew it.
# Types: %s.
# Prices: on-demand Linux in us-east-1 on %s, in US dollars an hour, as github.com/aws/karpenter-provider-aws
# tabulates them (Apache License 2.0, copyright Amazon.com, Inc. or its affiliates).
# name architecture vCPUs MiB interfaces addresses volumes accelerator count price
`

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: awstypes TYPES PRICES SOURCE")
	}
	if err := write(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func write(typesFile, pricesFile, source string) error {
	types, typesErr := os.ReadFile(typesFile)
	priceList, pricesErr := os.ReadFile(pricesFile)
	var all []instancetype.Description
	if err := errors.Join(typesErr, pricesErr, json.Unmarshal(types, &all)); err != nil {
		return err
	}
	date := regexp.MustCompile(`generated at (\S+)T\S+ for us-east-1`).FindSubmatch(priceList)
	if date == nil {
		return fmt.Errorf("%s is no dated price list of us-east-1", pricesFile)
	}
	prices := map[string]float64{}
	for _, m := range regexp.MustCompile(`"(\S+)": +(\d+\.\d+)`).FindAllStringSubmatch(string(priceList), -1) {
		prices[m[1]], _ = strconv.ParseFloat(m[2], 64) // the pattern admits only numbers
	}
	var rows []string
	for i := range all {
		t := all[i].Type()
		t.Hourly = prices[t.Name]
		rows = append(rows, t.Row())
	}
	slices.Sort(rows)
	_, err := fmt.Fprintf(os.Stdout, header+"%s", source, date[1], strings.Join(rows, ""))
	return err
}
