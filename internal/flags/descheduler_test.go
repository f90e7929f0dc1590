package flags

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

func deschedule(t *testing.T, line string) (*Settings, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(file, []byte("apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := &cobra.Command{}
	set := Register(cmd, Descheduler)
	if err := cmd.ParseFlags(append([]string{"--policy-config-file", file}, strings.Fields(line)...)); err != nil {
		return nil, err
	}
	return set.Settings()
}

func TestDeschedulersFlags(t *testing.T) {
	for line, holds := range map[string]func(*Settings) bool{
		"": func(s *Settings) bool {
			return s.Control.Plan.MovesOnly && s.Control.Policy != nil && s.Control.CycleInterval == 0 && s.Secure.Port == 10258 && s.Notice == "" &&
				s.Lease == Lease{Namespace: "kube-system", Name: "descheduler", Duration: 137 * time.Second, RenewDeadline: 107 * time.Second, RetryPeriod: 26 * time.Second}
		},
		"--descheduling-interval 5m --v 3 --logging-format=": func(s *Settings) bool {
			return s.Control.CycleInterval == 5*time.Minute && s.Logging.Verbosity == 3 && s.Logging.Format == "text"
		},
		"-v=2 --client-connection-qps=0 --client-connection-burst=7": func(s *Settings) bool { return s.Client.QPS == 200 && s.Client.Burst == 7 },
		"--feature-gates=AllAlpha=true":                              func(s *Settings) bool { return s.Control.Plan.BackgroundEvictions },
		"--feature-gates=EvictionsInBackground=false,AllAlpha=true":  func(s *Settings) bool { return !s.Control.Plan.BackgroundEvictions },
		"--leader-elect-resource-namespace=ops":                      func(s *Settings) bool { return s.Lease.Namespace == "ops" && s.Control.Namespace == "kube-system" },
		"--tls-cipher-suites=TLS_AES_128_GCM_SHA256 --otel-sample-rate=0.5": func(s *Settings) bool {
			return len(s.Secure.Ciphers) == 1 && strings.HasSuffix(s.Notice, ": --otel-sample-rate")
		},
	} {
		if s, err := deschedule(t, line); err != nil || !holds(s) {
			t.Errorf("%q gives %+v and the error %v", line, s, err)
		}
	}
}

func TestDeschedulersFlagsThatAreWrong(t *testing.T) {
	for line, want := range map[string]string{
		"--policy-config-file=":        "--policy-config-file is required",
		"--policy-config-file=missing": "--policy-config-file: open missing",
		"--leader-elect":               "needs a --descheduling-interval",
		"--feature-gates=Other=true":   "want EvictionsInBackground",
		"--secure-port=65536":          "want a port",
		"--tls-cert-file=a":            "go together",
		"--tls-min-version=1.2":        "--tls-min-version",
		"dump.yaml":                    "unexpected argument",
	} {
		if _, err := deschedule(t, line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}
