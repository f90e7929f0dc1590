package logs

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2/textlogger"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

func TestTheLogEscapesAllTextAndKeepsItsCaller(t *testing.T) {
	var out strings.Builder
	for format, log := range map[string]logr.Logger{
		"text": textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&out))),
		"JSON": logr.FromSlogHandler(slog.NewJSONHandler(&out, &slog.HandlerOptions{AddSource: true})),
	} {
		out.Reset()
		log = Escape(log).WithValues("with", reporttest.Hostile)
		log.Info(reporttest.Hostile, "reason", cluster.Reason(reporttest.Hostile), "names", []string{reporttest.Hostile})
		log.Error(nil, "none", "failure", (*cluster.Failure)(nil))
		Record(log, report.Record{Action: report.Remove, Outcome: report.Failed, Node: reporttest.Hostile, Failure: &cluster.Failure{Message: reporttest.Hostile}})
		log.Error(errors.New(reporttest.Hostile), "failed")
		got := out.String()
		if reporttest.Obeyed.MatchString(got) || strings.Count(got, "\n") != 4 || strings.Count(got, "logsink_test.go") != 4 {
			t.Errorf("the log as %s is %q", format, got)
		}
	}
}
