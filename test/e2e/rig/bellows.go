package rig

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Command is a way to start bellows. It inherits no environment, so it can find no real cluster or cloud.
type Command struct {
	// Name is what the binary is called, if not bellows.
	Name string
	// Program is the path of another program to start in its place.
	Program string
	Args    []string
	// As becomes KUBECONFIG. If it is nil there is no cluster to find.
	As *Identity
	// Env adds to, or overrides, the variables that point the clouds' clients at a closed loopback port.
	Env []string
}

func (c *Cluster) prepare(cmd Command) (path string, env []string) {
	c.t.Helper()
	home := c.t.TempDir()
	path = filepath.Join(home, cmp.Or(cmd.Name, "bellows"))
	c.must(os.Symlink(cmp.Or(cmd.Program, Binary(c.t)), path))
	env = []string{"HOME=" + home, "HCLOUD_ENDPOINT=http://127.0.0.1:1", "GCE_METADATA_HOST=127.0.0.1:1",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=http://127.0.0.1:1",
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		"ARM_CLOUD=AzureStackCloud"} // which has no endpoint unless a test gives one
	if cmd.As != nil {
		env = append(env, "KUBECONFIG="+cmd.As.Kubeconfig)
	}
	return path, slices.Concat(env, c.env, cmd.Env)
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a command to its end.
func (c *Cluster) Run(cmd Command) Result {
	c.t.Helper()
	path, env := c.prepare(cmd)
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	process := exec.CommandContext(ctx, path, cmd.Args...)
	process.Env, process.Stdout, process.Stderr, process.SysProcAttr = env, &stdout, &stderr, dieWithParent()
	if err := process.Run(); process.ProcessState == nil || ctx.Err() != nil {
		c.t.Fatalf("bellows %s: %v\n%s", strings.Join(cmd.Args, " "), errors.Join(err, ctx.Err()), &stderr)
	}
	return Result{stdout.String(), stderr.String(), process.ProcessState.ExitCode()}
}

// Process is a bellows that runs until the test ends.
type Process struct {
	// Address is where it listens, if [Cluster.Autoscale] started it.
	Address string

	cluster *Cluster
	child   *child
	mayEnd  bool
}

// Start starts a command that is meant to keep running. Its log is shown if the test fails.
func (c *Cluster) Start(cmd Command) *Process {
	c.t.Helper()
	path, env := c.prepare(cmd)
	child, err := spawn(path, cmd.Args, env, path+".log")
	c.must(err)
	p := &Process{cluster: c, child: child}
	c.processes = append(c.processes, p)
	c.t.Cleanup(func() {
		if err := child.obituary(); err != nil && !p.mayEnd {
			c.t.Error(err)
		}
		if p.Kill(); c.t.Failed() || os.Getenv("BELLOWS_E2E_LOGS") == "true" {
			c.t.Logf("log of %s %s:\n%s", filepath.Base(path), strings.Join(cmd.Args, " "), child.tail(200))
		}
	})
	return p
}

// QuickFlags shorten every wait of the autoscaler to a second or less, and have it log JSON for [Process.Entries].
func QuickFlags() []string {
	return []string{"--logging-format=json", "--scan-interval=250ms", "--scale-down-unneeded-time=1s", "--scale-down-delay-after-add=1s",
		"--scale-down-delay-after-failure=1s", "--node-delete-delay-after-taint=250ms"}
}

// Autoscale starts bellows run with [QuickFlags] and then the given ones. It takes no Lease unless they say so,
// since a killed process would keep it for 15 seconds.
func (c *Cluster) Autoscale(as *Identity, flags ...string) *Process {
	c.t.Helper()
	address := c.FreeAddress()
	p := c.Start(Command{As: as, Args: slices.Concat(
		[]string{"run", "--kubeconfig=" + as.Kubeconfig, "--address=" + address, "--web-address=", "--leader-elect=false"}, QuickFlags(), flags)})
	p.Address = address
	c.t.Cleanup(func() {
		if c.t.Failed() {
			c.t.Log(p.describe())
		}
	})
	return p
}

// describe returns the metrics that show why nodes stay, and when the process last decided.
func (p *Process) describe() string {
	request, err := http.NewRequestWithContext(p.cluster.ctx, http.MethodGet, "http://"+p.Address+"/metrics", http.NoBody)
	p.cluster.must(err)
	response, err := (&http.Client{Timeout: 5 * time.Second}).Do(request)
	if err != nil {
		return "no metrics: " + err.Error()
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body) // a part is worth showing too
	return "the metrics at the end:\n" + strings.Join(telling.FindAllString(string(page), -1), "\n")
}

var telling = regexp.MustCompile(`(?m)^\w*(nodes|pods|last_activity)\S* [1-9].*$`)

// Log returns all that the process has written.
func (p *Process) Log() string { return p.child.output() }

// Entry is the part of a JSON log line that tests read.
type Entry struct {
	Msg, Group, Node, Reason, Why, Err string

	From, To int
	Pods     []string
}

// Entries returns the JSON log lines with a message, such as "scale-up done".
func (p *Process) Entries(message string) (entries []Entry) {
	for line := range strings.Lines(p.Log()) {
		var e Entry
		if json.Unmarshal([]byte(line), &e) == nil && e.Msg == message {
			entries = append(entries, e)
		}
	}
	return entries
}

// WaitEntries waits until the log has at least n lines with a message, and returns them.
func (p *Process) WaitEntries(message string, n int) (entries []Entry) {
	p.cluster.t.Helper()
	p.cluster.Eventually(fmt.Sprintf("%d log lines of %q", n, message), func() error {
		entries = p.Entries(message)
		return Equal(min(len(entries), n), n)
	})
	return entries
}

// Kill ends the process as a crash would.
func (p *Process) Kill() {
	p.mayEnd = true
	p.child.kill()
}

// CPU returns the processor time that a process used. It must have ended.
func (p *Process) CPU() time.Duration {
	return p.child.cmd.ProcessState.UserTime() + p.child.cmd.ProcessState.SystemTime()
}

// PeakMiB returns the most memory that a running process has had resident. Only Linux tells. The figure in an ended
// process's resource usage would include that of the test, from before the exec.
func (p *Process) PeakMiB() (mib float64, known bool) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.child.cmd.Process.Pid))
	if err != nil {
		return 0, false
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(rest, &kib)
	return kib / 1024, err == nil
}

// Stop ends the process as a kubelet would, and returns its exit code.
func (p *Process) Stop() int {
	p.cluster.t.Helper()
	p.cluster.must(p.child.cmd.Process.Signal(syscall.SIGTERM))
	return p.Wait()
}

// Wait waits for the process to end, and returns its exit code.
func (p *Process) Wait() int {
	p.cluster.t.Helper()
	p.mayEnd = true
	p.cluster.Eventually("bellows to end", func() error { return Equal(p.child.ended(), true) })
	return p.child.cmd.ProcessState.ExitCode()
}

// Signal sends the process a signal.
func (p *Process) Signal(s os.Signal) {
	p.cluster.t.Helper()
	p.cluster.must(p.child.cmd.Process.Signal(s))
}
