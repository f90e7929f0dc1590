// Package text turns the bytes of a file into text, reads durations, and makes any text safe to show.
package text

import (
	"errors"
	"io"
	"os"
	"strings"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Reader returns r as UTF-8 without a byte order mark. A mark selects UTF-8 or UTF-16; without one, bytes pass as they are.
func Reader(r io.Reader) io.Reader {
	return transform.NewReader(r, encoding.BOMOverride(transform.Nop))
}

// CheckPath fails if a setting that should name a file seems to hold its content instead. The error of opening such
// a path would quote it, secrets and all.
func CheckPath(path string) error {
	if _, err := os.Stat(path); err != nil && (len(path) > 200 || strings.ContainsAny(path, "{\n") || strings.HasPrefix(path, "-----")) {
		return errors.New("want the path of a file, not its content")
	}
	return nil
}
