package doctor

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// checkPause lists the Namespace by its name, since the controller's role need not allow a get.
func (e *exam) checkPause(ctx context.Context) {
	name := e.settings.Control.Namespace
	list, err := e.workload.CoreV1().Namespaces().List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String(),
	})
	if err != nil {
		e.skip(cause(err), checkPause)
		return
	}
	var pause cluster.Pause
	if len(list.Items) > 0 {
		pause = cluster.PauseOf(&list.Items[0])
	}
	switch {
	case pause.Active(e.now):
		f := report.PauseFinding(pause)
		f.Fix = cmp.Or(f.Fix, "to end it now, run bellows resume --namespace "+name)
		// Whoever wrote a value that cannot be read may be waiting for an end that never comes.
		e.add(faultIf(pause.Unreadable != ""), checkPause, f, "")
	case pause.Set:
		e.pass(checkPause, "the last one ended at %s", report.Stamp(pause.Until))
	default:
		e.pass(checkPause, "there is none")
	}
}
