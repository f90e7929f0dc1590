package report

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// QuietTime is how long an event or a log line is held back if one like it has been written.
const QuietTime = 5 * time.Minute

// PodKey is a pod's NAMESPACE/NAME.
func PodKey(p *cluster.Pod) string { return p.Key }

// Stamp writes a time for a person.
func Stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// LoggedNames is the most pods or machines that one line names.
const LoggedNames = 10

// Round drops the noise that sums of prices pick up.
func Round(x float64) float64 { return math.Round(x*1e6) / 1e6 }

// VerdictWord is a node's verdict in JSON, logs and metrics.
func VerdictWord(remove bool) string {
	if remove {
		return "remove"
	}
	return "keep"
}

// ViolationSubject is the pod or, failing that, the node that a violation is about.
func ViolationSubject(v *plan.Violation) string {
	if v.Pod == nil {
		return v.Node
	}
	return v.Pod.Key
}

// HoursAMonth is a twelfth of a year, as clouds reckon it.
const HoursAMonth = 730

// Monthly writes an hourly cost by the month, with ~ before an estimate. Prices carry no currency.
func Monthly(hourly float64, estimated bool) string {
	amount, mark := hourly*HoursAMonth, text.Either(estimated, "~", "")
	if 0 < amount && amount < 10 {
		return fmt.Sprintf("%s%.2f", mark, amount)
	}
	return mark + Thousands(int(math.Round(amount)))
}

// Thousands writes a number with commas.
func Thousands(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Thousands(n/1000), n%1000)
}

// Plural writes a count with its noun: "1 node", "5,000 nodes".
func Plural(n int, noun string) string {
	return Thousands(n) + " " + noun + text.Either(n == 1, "", "s")
}

// Percent writes a share between 0 and 1.
func Percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// FailureCode is the cloud's own code for a failure or, failing that, its kind.
func FailureCode(f cluster.Failure) string { return text.Either(f.Code != "", f.Code, string(f.Kind)) }

// Sentence is a Finding on one line.
func Sentence(f cluster.Finding) string {
	if f.Fix == "" {
		return f.Message
	}
	return f.Message + "; fix: " + f.Fix
}

// NameAndOthers names the first of several objects, and counts the rest.
func NameAndOthers(name string, all int) string {
	return name + text.Either(all > 1, " and "+Thousands(all-1)+" like it", "")
}
