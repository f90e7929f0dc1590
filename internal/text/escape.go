package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Escape returns s as one line that a terminal or a browser shows and does not obey. Control characters, line breaks
// among them, and those that reorder text become Go escapes such as \x1b; bytes that are not UTF-8 become U+FFFD.
// Whatever is written for a person goes through it on the way out. Escaping twice changes nothing more.
func Escape(s string) string {
	return respell(s, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

// respell replaces each character that would be obeyed.
func respell(s string, spell func(rune) string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, obeyed) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if obeyed(r) {
			b.WriteString(spell(r))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func obeyed(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// JSONWriter is Escape for JSON that a program will read: the same characters are written as \uXXXX, so every value
// stays what it was. Each Write must hold whole characters, as those of the JSON encoders do.
func JSONWriter(w io.Writer) io.Writer { return jsonWriter{w} }

type jsonWriter struct{ out io.Writer }

func (w jsonWriter) Write(p []byte) (int, error) {
	if !slices.ContainsFunc(p, func(b byte) bool { return b > '~' }) { // nearly all JSON
		return w.out.Write(p)
	}
	_, err := io.WriteString(w.out, respell(string(p), func(r rune) string {
		if r < ' ' { // JSON allows none of these within a string, so it is layout
			return string(r)
		}
		return fmt.Sprintf(`\u%04x`, r)
	}))
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

// EscapeStrings puts every string of a JSON document through Escape. It is for JSON that is only a way to a person.
func EscapeStrings(document []byte) ([]byte, error) {
	var out bytes.Buffer
	// Two names may be the same once they are escaped.
	duplicates := jsontext.AllowDuplicateNames(true)
	decoder, encoder := jsontext.NewDecoder(bytes.NewBuffer(document), duplicates), jsontext.NewEncoder(&out, duplicates)
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return out.Bytes(), nil
		}
		if err != nil {
			return nil, err
		}
		if token.Kind() == '"' {
			token = jsontext.String(Escape(token.String()))
		}
		err = encoder.WriteToken(token)
		if err != nil {
			return nil, err
		}
	}
}
