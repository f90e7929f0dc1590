// Package docs holds the manual to the code.
package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

var root = os.DirFS("../..")

// each calls see with every file under dir whose name ends in suffix.
func each(t *testing.T, dir, suffix string, see func(name, text string)) {
	t.Helper()
	err := fs.WalkDir(root, dir, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, suffix) {
			return err
		}
		text, err := fs.ReadFile(root, name)
		see(name, string(text))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryReasonCodeIsListed(t *testing.T) {
	var page string
	each(t, "docs/reference/reasons.md", ".md", func(_, text string) { page = text })
	declared, found := regexp.MustCompile(`\bReason\w+ +(?:cluster\.)?Reason += "(\w+)"`), 0
	each(t, "internal", ".go", func(name, text string) {
		for _, m := range declared.FindAllStringSubmatch(text, -1) {
			if found++; !strings.Contains(page, "`"+m[1]+"`") {
				t.Errorf("%s declares %s, which docs/reference/reasons.md does not list", name, m[1])
			}
		}
	})
	if found == 0 {
		t.Fatal("found no reason code")
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`)
	for _, dir := range []string{"README.md", "CONTRIBUTING.md", "SECURITY.md", "docs"} {
		each(t, dir, ".md", func(name, text string) {
			for _, m := range link.FindAllStringSubmatch(text, -1) {
				if _, err := fs.Stat(root, path.Join(path.Dir(name), m[1])); err != nil {
					t.Errorf("%s links to %s, which does not exist", name, m[1])
				}
			}
		})
	}
}
