package sim

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var takeOut = flag.Bool("safeguards", false, "take each safeguard out in turn, and see it caught")

// safeguard is a way to break the product: a statement that goes at the top of one of its functions.
type safeguard struct {
	name                      string
	promises                  string // that it may be seen to break first
	file, function, statement string
}

var safeguards = []safeguard{
	{"judging by the live read", "1", "control/livepods/livepods.go", "Take", "l.Pods = watched.Pods; return"},
	{"stopping for a pause", "1", "control/removal.go", "stopped", "return nil"},
	{"the rules that protect pods", "15", "plan/disrupt/rules.go", "protectionRules", "return nil"},
	{"the live read before a rollback", "1", "control/scaleup.go", "unjoined", "return nil"},
	{"the cluster's maximums", "2", "plan/state/limits.go", "AboveMaximum", "return nil"},
	{"the cluster's minimums", "2", "plan/state/limits.go", "BelowMinimum", "return nil"},
	{"counting on machines on their way", "3", "plan/state/machines.go", "await", "return"},
	{"noting whose cordon it is", "4", "control/mark/mark.go", "Taint", "n.Spec.Unschedulable = n.Spec.Unschedulable && !m.Cordon"},
	{"lifting our cordon", "4", "control/mark/mark.go", "Untaint", "defer func(was bool) { n.Spec.Unschedulable = was }(n.Spec.Unschedulable)"},
	{"giving up on machines", "4", "plan/state/rollback.go", "Rollbacks", "return nil"},
	{"resuming removals", "45", "control/adopt.go", "adopt", "return"},
	{"reading timers from soft taints", "5", "plan/disrupt/timers.go", "unneededSince", "if c.Memory.Unneeded == nil { return c.Now }"},
	{"reading the hints", "45", "plan/state/saved.go", "Restore", "return nil"},
	{"restoring released pods", "4", "control/replacefirst.go", "restore", "return"},
	{"waiting for the replacement of a released pod", "1", "control/replacefirst.go", "mayEvict",
		"if e != nil { e.Due = true }"},
	{"the windows of a drain", "8", "plan/disrupt/gates.go", "InWindow", "return nil"},
	{"stopping a drain when its window closes", "8", "plan/state/windows.go", "NoWindowToEvict", "return nil"},
	{"waiting for jobs", "8", "plan/disrupt/jobs.go", "awaitedJobs", "return nil"},
	{"the trial of new nodes", "9", "plan/replace/trial.go", "holds", "return nil"},
	{"the brake on many unhealthy nodes", "9", "plan/replace/health.go", "tooManyUnhealthy", "return nil"},
	{"leaving a node to whoever else replaces it", "9", "plan/replace/cause.go", "leftTo", "return nil"},
	{"awaiting a replacement node", "3", "plan/replace/replace.go", "replacementArriving", "return false"},
	{"ending a run whose new nodes are due too", "4", "plan/replace/trial.go", "fail", "return"},
	{"the fence", "6", "kube/fence.go", "Check", "return nil"},
	{"the proof that a machine is ours", "7", "plan/state/owner.go", "proven", "return true"},
	{"leaving foreign machines out of a group's size", "24", "plan/state/owner.go", "withoutForeign", "return g.Group"},
	{"leaving another cluster's groups alone", "7", "plan/state/owner.go", "otherCluster", "return nil"},
	{"claiming the machines that we asked for", "4", "plan/state/owner.go", "claim", "return"},
	{"reporting machines that are left alone", "4", "plan/state/owner.go", "foreignMachines", "return nil"},
	{"holding a young node to its group's promise", "3", "plan/state/promise.go", "shortfall", `return ""`},
	{"Hetzner's label for the cluster", "7", "provider/hetzner/owner.go", "made", "return true"},
	{"the fence on Hetzner's requests", "6", "provider/hetzner/client.go", "check", "return nil"},
	{"gRPC's record of its writes", "1234", "provider/grpc/ledger.go", "note", "return"},
	{"GCE's choice of this cluster's groups", "7", "provider/gce/owner.go", "sift", "return selected"},
	{"marking a Machine before lowering replicas", "1", "provider/machines/remove.go", "markAndLower",
		"return p.write(ctx, r, r.group.target()-len(chosen))"},
	{"conditional updates", "6", "kube/api.go", "UpdateNode", `n.ResourceVersion = ""`},
}

// provider is the one whose seeds can catch it.
func (s safeguard) provider() string {
	switch filepath.Dir(s.file) {
	case "provider/hetzner":
		return "hetzner"
	case "provider/grpc":
		return "externalgrpc"
	case "provider/gce":
		return "gce"
	case "provider/machines":
		return "clusterapi"
	}
	if s.function == "otherCluster" { // only there are another cluster's whole groups listed
		return "clusterapi"
	}
	return ownCloud
}

const withoutVariable = "BELLOWS_WITHOUT"

// TestEachMissingSafeguardIsCaught builds TestPromises once, over copies of the source in which a variable can take any
// one safeguard out. Without -safeguards it only checks that each is still where it was.
func TestEachMissingSafeguardIsCaught(t *testing.T) {
	dir := t.TempDir()
	overlay := writeOverlay(t, dir)
	if !*takeOut {
		return
	}
	program := filepath.Join(dir, "promises.test")
	if out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", program).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, s := range safeguards {
		t.Run(s.name, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), program,
				"-test.run=TestPromises$", "-seeds=10000", "-failures=1", "-provider="+s.provider())
			cmd.Env = append(os.Environ(), withoutVariable+"="+s.name)
			out, err := cmd.CombinedOutput()
			caught := regexp.MustCompile(`seed \d+: promise [` + s.promises + `] is broken.*`).Find(out)
			if err == nil || caught == nil {
				t.Fatalf("it was not caught:\n%.2000s", out)
			}
			t.Logf("%s", caught)
		})
	}
}

func writeOverlay(t *testing.T, dir string) string {
	t.Helper()
	sources := map[string]string{}
	for _, s := range safeguards {
		file, err := filepath.Abs(filepath.Join("..", s.file))
		must(t, err)
		if sources[file] == "" {
			sources[file] = read(t, file)
		}
		opening := regexp.MustCompile(`(?ms)^func (\([^)]*\) )?` + s.function + `\(.*?\{[ \n]`).FindString(sources[file])
		if opening == "" {
			t.Fatalf("%s: %s has no function %s", s.name, s.file, s.function)
		}
		sources[file] = strings.Replace(sources[file], opening, fmt.Sprintf("%sif takenOut == %q { %s }\n", opening, s.name, s.statement), 1)
		sources[filepath.Join(filepath.Dir(file), "taken_out.go")] = fmt.Sprintf(
			"package %s\nimport \"os\"\nvar takenOut = os.Getenv(%q)\n", filepath.Base(filepath.Dir(s.file)), withoutVariable)
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for file, source := range sources {
		overlay.Replace[file] = filepath.Join(dir, fmt.Sprint(len(overlay.Replace), ".go"))
		must(t, os.WriteFile(overlay.Replace[file], []byte(source), 0o600))
	}
	text, err := json.Marshal(overlay)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "overlay.json"), text, 0o600))
	return filepath.Join(dir, "overlay.json")
}
