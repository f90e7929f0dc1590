//go:build linux

package cli

import (
	"bytes"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// BenchmarkCommand runs each command as a process, on a cluster and on one ten times as large. A command that names no
// file reads a stand-in for the API server, whose work is not counted.
func BenchmarkCommand(b *testing.B) {
	for _, nodes := range []int{100, 1000} {
		b.Run(fmt.Sprint(nodes, "nodes"), func(b *testing.B) {
			g := generate(b, nodes)
			server := httptest.NewServer(g)
			defer server.Close()
			kubeconfig := filepath.Join(g.dir, "kubeconfig")
			g.must(os.WriteFile(kubeconfig, fmt.Appendf(nil, `{"current-context":"c","contexts":[{"name":"c","context":{"cluster":"c"}}],
				"clusters":[{"name":"c","cluster":{"server":%q}}]}`, server.URL), 0o600))
			command := func(line string) *exec.Cmd {
				process := exec.CommandContext(b.Context(), "bellows", strings.Fields(line)...)
				process.Env = []string{"KUBECONFIG=" + kubeconfig}
				return process
			}
			dump, saved := g.dump("json"), filepath.Join(g.dir, "saved.json.gz")
			g.must(command("snapshot " + dump + " -o " + saved).Run())
			yamlDump := sync.OnceValue(func() string { return g.dump("yaml") })
			for _, c := range [][2]string{
				{"version", "version"},
				{"plan", "plan " + dump},
				{"plan-wide", "plan -o wide " + dump},
				{"plan-json", "plan -o json " + dump},
				{"plan-html", "plan -o html " + dump},
				{"plan-consolidate", "plan --consolidate " + dump},
				{"plan-suggest", "plan --suggest-groups " + dump},
				{"plan-live", "plan"},
				{"explain-node", "explain node/node-1 " + dump},
				{"explain-pod", "explain pod/team-0/pending-1 " + saved},
				{"explain-yaml", "explain group/group-1 YAML"},
				{"snapshot", "snapshot " + dump},
				{"snapshot-yaml", "snapshot YAML"},
				{"snapshot-live", "snapshot"},
				{"simulate", "simulate --duration=20m " + saved},
				{"simulate-html", "simulate --duration=2m -o html " + saved},
				{"doctor", "doctor --service-account=kube-system/autoscaler -- --cloud-provider=clusterapi"},
				{"deschedule", "deschedule --dry-run --secure-port=0 --policy-config-file=../../examples/policy.yaml"},
			} {
				b.Run(c[0], func(b *testing.B) {
					line := c[1]
					if start, found := strings.CutSuffix(line, "YAML"); found {
						line = start + yamlDump()
					}
					measureProcess(b, func() *exec.Cmd { return command(line) })
				})
			}
		})
	}
}

// BenchmarkSimulateByInput makes one input at a time ten times as large.
func BenchmarkSimulateByInput(b *testing.B) {
	for _, s := range []size{{100, 4, 50}, {1000, 4, 50}, {100, 40, 50}, {100, 4, 500}} {
		b.Run(fmt.Sprintf("nodes=%d,groups=%d,pending=%d", s.nodes, s.groups, s.pending), func(b *testing.B) {
			g := s.generate(b)
			saved := filepath.Join(g.dir, "saved.json.gz")
			g.must(exec.CommandContext(b.Context(), "bellows", "snapshot", g.dump("json"), "-o", saved).Run())
			measureProcess(b, func() *exec.Cmd {
				process := exec.CommandContext(b.Context(), "bellows", "simulate", "--duration=20m", saved)
				process.Env = []string{}
				return process
			})
		})
	}
}

type byteCount int

func (n *byteCount) Write(p []byte) (int, error) {
	*n += byteCount(len(p))
	return len(p), nil
}

func measureProcess(b *testing.B, command func() *exec.Cmd) {
	b.Helper()
	var seconds float64
	var peakKiB int64
	var written byteCount
	for b.Loop() {
		var stderr bytes.Buffer
		process := command()
		process.Stdout, process.Stderr = &written, &stderr
		if err := process.Run(); err != nil {
			b.Fatalf("%s: %v\n%s", process, err, &stderr)
		}
		state := process.ProcessState
		seconds += (state.UserTime() + state.SystemTime()).Seconds()
		peakKiB = max(peakKiB, state.SysUsage().(*syscall.Rusage).Maxrss)
	}
	b.ReportMetric(seconds/float64(b.N), "CPU-s/op")
	b.ReportMetric(float64(peakKiB>>10), "MiB-peak")
	b.ReportMetric(float64(written)/1e6/float64(b.N), "MB-out/op")
}
