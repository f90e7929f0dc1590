package gce

import (
	"cmp"
	_ "embed"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// largeSSDs has the machine types and families whose local SSDs are not of 375 GiB.
var largeSSDs = map[string]int64{
	"a4x": 3000, "z3": 3000, "z4d": 3500, "c4-standard-288-lssd-metal": 3000, "c4-highmem-288-lssd-metal": 3000,
}

// ssdGiB is the size of one local SSD.
func (t *template) ssdGiB() int64 {
	return cmp.Or(largeSSDs[t.machineType], largeSSDs[familyOf(t.machineType)], t.scratchGiB, 375)
}

//go:embed disks.yaml
var disksFile []byte

var attachableDisks = embedded[map[string]struct{ Any, Ordinary, Confidential []string }](disksFile)

// diskLabels name the types of disk that a GKE node can attach. A volume's node affinity may ask for one.
func (t *template) diskLabels() labels.Set {
	if !t.cluster.isGKE() {
		return nil
	}
	types := (*attachableDisks())[familyOf(t.machineType)]
	more := types.Ordinary
	if t.confidential {
		more = types.Confidential
	}
	set := labels.Set{}
	for _, name := range slices.Concat(types.Any, more) {
		set["disk-type.gke.io/"+name] = "true"
	}
	return set
}
