package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// A last line of three dots stands for the rest of the output.
func TestTheManualShowsTrueOutput(t *testing.T) {
	t.Chdir("../..")
	example := regexp.MustCompile("(?s)\n\\$ \\S*(?: run \\S+)? ([^\n]* examples/[^\n]*)\n(.*?)(\\.\\.\\.\n)?```")
	for _, page := range []string{"README.md", "docs/reference/plan.md", "docs/reference/explain.md"} {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		m := example.FindStringSubmatch(string(text))
		if m == nil {
			t.Fatalf("%s has no example", page)
		}
		command, shown, cut := m[1], m[2], m[3] != ""
		var out strings.Builder
		root := newRoot()
		root.SetArgs(strings.Fields(command))
		root.SetOut(&out)
		if err := root.ExecuteContext(t.Context()); err != nil {
			t.Fatalf("%s: %s: %v", page, command, err)
		}
		if rest, ok := strings.CutPrefix(out.String(), shown); !ok || rest != "" && !cut {
			t.Errorf("%s shows other output than that of %s:\n%s", page, command, &out)
		}
	}
}
