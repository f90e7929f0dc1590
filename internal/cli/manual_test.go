package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A line of three dots stands for any part of the output.
func TestTheManualShowsTrueOutput(t *testing.T) {
	t.Chdir("../..")
	pages, err := filepath.Glob("docs/*/*.md")
	if err != nil {
		t.Fatal(err)
	}
	example := regexp.MustCompile("(?s)\n\\$ \\S*(?: run \\S+)? ([^\n]* examples/(?:[^\n]*\\\\\n)*[^\n]*)\n(.*?)```")
	found := 0
	for _, page := range append(pages, "README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range example.FindAllStringSubmatch(string(text), -1) {
			found++
			command, shown := strings.ReplaceAll(m[1], "\\\n", ""), m[2]
			var out strings.Builder
			root := newRoot()
			root.SetArgs(strings.Fields(command))
			root.SetOut(&out)
			err := root.ExecuteContext(t.Context())
			if err != nil {
				t.Fatalf("%s: %s: %v", page, command, err)
			}
			pattern := strings.ReplaceAll(regexp.QuoteMeta(shown), `\.\.\.`+"\n", ".*")
			if !regexp.MustCompile("(?s)^" + pattern + "$").MatchString(out.String()) {
				t.Errorf("%s shows other output than that of %s:\n%s", page, command, &out)
			}
		}
	}
	if found == 0 {
		t.Fatal("found no example")
	}
}
