package flags

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"k8s.io/klog/v2"
)

func TestJSONLogsHaveKubernetesFields(t *testing.T) {
	var out bytes.Buffer
	log := jsonLogger(&out, 2)
	log.V(2).Info("shown", "node", "a\nb")
	log.V(3).Info("hidden")
	log.Error(errors.New("cause"), "failed")

	const start = `\{"ts":\d{13}[.\d]*,`
	want := regexp.MustCompile(`^` + start + `"v":2,"caller":"flags/logging_test.go:\d+","msg":"shown","node":"a\\nb"}\n` +
		start + `"caller":"[^"]+","msg":"failed","err":"cause"}\n$`)
	if first, _, _ := bytes.Cut(out.Bytes(), []byte("\n")); !json.Valid(first) || !want.Match(out.Bytes()) {
		t.Errorf("got:\n%s", &out)
	}
}

func TestKlogTakesItsFlags(t *testing.T) {
	defer klog.CaptureState().Restore()
	file := filepath.Join(t.TempDir(), "log")
	s, err := Parse([]string{
		"--logtostderr=false", "--log-file=" + file, "-v=1", "--stderrthreshold=fatal", "--skip-headers", "--skip-log-headers",
		"--alsologtostderr=false", "--alsologtostderrthreshold=2", "--log-dir=", "--one-output", "--add-dir-header",
	})
	if err != nil {
		t.Fatal(err)
	}
	log, err := s.Logging.Start()
	if err != nil {
		t.Fatal(err)
	}
	log.V(1).Info("shown")
	log.V(2).Info("hidden")
	klog.Flush()
	if got, err := os.ReadFile(file); string(got) != "\"shown\"\n" {
		t.Errorf("the log is %q (%v)", got, err)
	}
}
