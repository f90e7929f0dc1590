package cli

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata/script")

func TestMain(m *testing.M) {
	programs := map[string]func(){}
	for _, name := range []string{"bellows", "cluster-autoscaler", "descheduler", "kubectl-bellows", "kubectl_complete-bellows"} {
		programs[name] = func() { os.Exit(Main(os.Args)) }
	}
	testscript.Main(m, programs)
}

// TestScripts runs the command as a user would, with no home directory and no cluster.
func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", UpdateScripts: *update, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLES", examples)
			env.Setenv("HCLOUD_ENDPOINT", "http://127.0.0.1:1")
			env.Setenv("GCE_METADATA_HOST", "127.0.0.1:1")
			return nil
		},
	})
}
