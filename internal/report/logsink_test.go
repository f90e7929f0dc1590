package report

import (
	"errors"
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2/textlogger"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const hostile = "a\x1b[2J\nFORGED\u009b\u202e"

var obeyed = regexp.MustCompile(`[\x1b\x9b\x{202e}]|\n\s*FORGED`)

func TestTheLogEscapesAllTextAndKeepsItsCaller(t *testing.T) {
	var out strings.Builder
	for format, log := range map[string]logr.Logger{
		"text": textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&out))),
		"JSON": logr.FromSlogHandler(slog.NewJSONHandler(&out, &slog.HandlerOptions{AddSource: true})),
	} {
		out.Reset()
		log = EscapeLog(log).WithValues("with", hostile)
		log.Info(hostile, "reason", cluster.Reason(hostile), "names", []string{hostile})
		log.Error(nil, "none", "failure", (*cluster.Failure)(nil))
		Log(log, Record{Action: Remove, Outcome: Failed, Node: hostile, Failure: &cluster.Failure{Message: hostile}})
		log.Error(errors.New(hostile), "failed")
		got := out.String()
		if obeyed.MatchString(got) || strings.Count(got, "\n") != 4 || strings.Count(got, "logsink_test.go") != 4 {
			t.Errorf("the log as %s is %q", format, got)
		}
	}
}

func TestTheStatusTheEventsAndTheJournalEscapeAllText(t *testing.T) {
	s := emptyView()
	s.group(hostile, 1)
	s.node("a", budget(hostile))
	status, _, err := new(Status).Render(s.View, nil, noon)
	if err != nil {
		t.Fatal(err)
	}
	read, err := ReadStatus(status)
	if err != nil {
		t.Fatal(err)
	}
	for what, got := range map[string]string{
		"the status":  status + read.Groups[0].Name,
		"an event":    NewEvents(corev1.ObjectReference{}, false).View(s.View)[0].Message,
		"the journal": Journal{{Group: hostile}}.Encode(),
	} {
		if obeyed.MatchString(got) || !strings.Contains(got, "FORGED") {
			t.Errorf("%s is %q", what, got)
		}
	}
}
