// Package reporttest has Views and Records for the renderers' tests. It also compares rendered text with files, and
// rewrites them when tests run with -update.
package reporttest

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the expected output")

// marker starts the generated part of a page.
const marker = "<!-- The rest of this page is generated from the code: run its test with -update. -->\n"

// Golden checks that a file holds exactly this text.
func Golden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(read(t, path), got); diff != "" {
		t.Errorf("%s is out of date; if the change is meant, run this test with -update (-file +got):\n%s", path, diff)
	}
}

// Generated checks the part of a page that follows its written introduction.
func Generated(t *testing.T, path, got string) {
	t.Helper()
	introduction, _, _ := strings.Cut(read(t, path), marker)
	Golden(t, path, introduction+marker+got)
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
