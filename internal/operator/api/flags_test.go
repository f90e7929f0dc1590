package api

import (
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/flags"
)

func withFlags(text string) *ClusterAutoscaler {
	ca := new(ClusterAutoscaler)
	ca.Name, ca.Annotations = DefaultName, map[string]string{FlagsAnnotation: text}
	return ca
}

func TestTheAnnotationsFlagsAreReadAsPeopleTypeThem(t *testing.T) {
	const night = "Mon-Fri 22:00-06:00 Europe/Berlin"
	want := []string{"--consolidate", "--disrupt-only-during=" + night, "--max-job-wait=2h"}
	for _, text := range []string{
		"--consolidate --disrupt-only-during=" + night + " --max-job-wait=2h",
		"\ufeff--consolidate\r\n--disrupt-only-during='" + night + "'\r\n\r\n--max_job_wait=2h\r\n",
		`  --consolidate   --disrupt-only-during "` + night + `" --max-job-wait 2h `,
	} {
		args, _, refusal := withFlags(text).Flags(DefaultName, "")
		if refusal != nil {
			t.Fatalf("%q: %s", text, refusal.Message)
		}
		same(t, text, args, want)
		taken, _ := new(flags.Settings).Adopt(args)
		same(t, "how many of them plan adopts", len(taken), len(want))
	}
}

func TestAMistakeInTheAnnotationRefusesTheResource(t *testing.T) {
	for text, want := range map[string]string{
		"consolidate":                        `"consolidate" is not a flag`,
		"--consolidate --":                   `"--" is not a flag`,
		"--consolidat":                       "--consolidat is unknown",
		"--max-job-wait":                     "max-job-wait",
		"--consolidate max-job-wait=1h":      "invalid --consolidate",
		"--never-disrupt-during=at noon":     `"at" is not a day`,
		"--max_nodes_total=3":                "--max-nodes-total is set by a field",
		"--namespace=other":                  "not a flag that steers decisions",
		"--scheduler-config-file=other.yaml": "not a flag that steers decisions",
	} {
		_, _, refusal := withFlags(text).Flags(DefaultName, "")
		if refusal == nil || !strings.Contains(refusal.Message, FlagsAnnotation) || !strings.Contains(refusal.Message, want) {
			t.Errorf("%q gives %+v, want a refusal with %q", text, refusal, want)
		}
	}
}
