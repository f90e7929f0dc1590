package records

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/report"
)

// DryRun remembers the would-be actions of the last decision. The zero value has none.
type DryRun struct{ keys sets.Set[string] }

// News takes the actions of a decision, and returns those that the decision before did not have.
func (d *DryRun) News(actions []report.Record) (news []report.Record) {
	before := d.keys
	d.keys = sets.New[string]()
	for _, r := range actions {
		key := Key(r)
		d.keys.Insert(key)
		if !before.Has(key) {
			r.Outcome = report.DryRun
			news = append(news, r)
		}
	}
	return news
}

// Key is the same for two Records of the same action.
func Key(r report.Record) string {
	if len(r.Instances) > 0 {
		return fmt.Sprintln(r.Action, r.Group, r.Instances)
	}
	return fmt.Sprintln(r.Action, r.Group, r.From, r.To)
}
