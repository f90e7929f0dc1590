package flags

import (
	"slices"
	"strings"
	"testing"
)

func TestInstalledArgumentsAreReadPastWhatIsRefused(t *testing.T) {
	for args, refusal := range map[string]string{
		"--scheduler-config-file=/absent --policy-config-file=/absent": "",
		"--cloud-provider=oci":                 "oci",
		"--no-such-flag value":                 "no-such-flag",
		"--scan-interval=soon":                 "scan-interval",
		"--leader-elect-lease-duration=1s":     "lease-duration",
		"stray":                                "stray",
		"--max-nodes-total=$(MOST) --v $(LOG)": "",
	} {
		in := ParseInstalled(Live, strings.Fields(args+" --namespace ops"))
		if got := in.Refusal; (got == nil) != (refusal == "") || got != nil && !strings.Contains(got.Error(), refusal) {
			t.Errorf("%s: refusal = %v, want %q", args, got, refusal)
		}
		if in.Settings == nil || in.Lease.Namespace != "ops" || (in.Provider.Name == "oci") != (refusal == "oci") {
			t.Errorf("%s: settings = %+v, want the namespace and the provider as given", args, in.Settings)
		}
		if slices.Contains(in.Unknown, "max-nodes-total") != strings.Contains(args, "MOST") {
			t.Errorf("%s: unknown = %q", args, in.Unknown)
		}
	}
}
