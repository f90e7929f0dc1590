// Package text turns the bytes of a file into text, and makes any text safe to show on a terminal.
package text

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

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

// Escape returns s as one line that a terminal shows and does not obey. Control characters, line breaks among them,
// and those that reorder text become Go escapes such as \x1b; bytes that are not UTF-8 become U+FFFD.
func Escape(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, obeyed) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if obeyed(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func obeyed(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
