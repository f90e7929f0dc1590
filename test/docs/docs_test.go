// Package docs holds the manual to the code.
package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var root = os.DirFS("../..")

// read returns the text of every file under these paths whose name ends in suffix, by name.
func read(t *testing.T, suffix string, paths ...string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, dir := range paths {
		err := fs.WalkDir(root, dir, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, suffix) {
				return err
			}
			text, err := fs.ReadFile(root, name)
			files[name] = string(text)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func pages(t *testing.T) map[string]string {
	t.Helper()
	return read(t, ".md", "README.md", "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md", "docs")
}

// wantListed fails unless the page has, as code, the first submatch of every match in the shipped Go files.
func wantListed(t *testing.T, page string, pattern *regexp.Regexp) {
	t.Helper()
	listing := pages(t)[page]
	found := 0
	for name, text := range read(t, ".go", "internal") {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		for _, m := range pattern.FindAllStringSubmatch(text, -1) {
			found++
			if !strings.Contains(listing, "`"+m[1]+"`") {
				t.Errorf("%s has %s, which %s does not list", name, m[1], page)
			}
		}
	}
	if found == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
}

func TestEveryReasonCodeIsListed(t *testing.T) {
	wantListed(t, "docs/reference/reasons.md", regexp.MustCompile(`\bReason\w+ +(?:cluster\.)?Reason += "(\w+)"`))
}

// The pattern has no digits, which leaves out the API version bellows.io/v1.
func TestEveryKeyOfBellowsIsListed(t *testing.T) {
	wantListed(t, "docs/reference/annotations.md", regexp.MustCompile(`"(bellows\.io/[a-z-]+)"`))
}

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

// anchors returns those that GitHub makes of a page's headings.
func anchors(text string) []string {
	var all []string
	for _, m := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(m[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	return all
}

func TestLinksLeadSomewhere(t *testing.T) {
	all := pages(t)
	for name, text := range all {
		for _, m := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
			target, anchor := name, m[2]
			if m[1] != "" {
				target = path.Join(path.Dir(name), m[1])
			}
			_, err := fs.Stat(root, target)
			switch {
			case err != nil:
				t.Errorf("%s links to %s, which does not exist", name, target)
			case anchor != "" && !slices.Contains(anchors(all[target]), anchor):
				t.Errorf("%s links to #%s, which is no heading of %s", name, anchor, target)
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := pages(t)["README.md"]
	for name := range read(t, ".md", "docs") {
		if !strings.Contains(readme, "("+name+")") {
			t.Errorf("README.md does not link to %s", name)
		}
	}
}

func TestEveryTestThatIsNamedExists(t *testing.T) {
	declared := map[string]bool{}
	declaration := regexp.MustCompile(`(?m)^func (\w+)\(`)
	for _, text := range read(t, "_test.go", "internal", "test") {
		for _, m := range declaration.FindAllStringSubmatch(text, -1) {
			declared[m[1]] = true
		}
	}
	named := regexp.MustCompile("`((?:Test|Fuzz)[A-Z]\\w+)`")
	for name, text := range pages(t) {
		for _, m := range named.FindAllStringSubmatch(text, -1) {
			if !declared[m[1]] {
				t.Errorf("%s names %s, which does not exist", name, m[1])
			}
		}
	}
}
