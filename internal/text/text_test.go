package text

import (
	"io"
	"strings"
	"testing"
)

func TestReader(t *testing.T) {
	for name, in := range map[string]string{
		"plain": "é\n", "UTF-8 with a mark": "\ufeffé\n", "UTF-16LE": "\xff\xfe\xe9\x00\n\x00", "UTF-16BE": "\xfe\xff\x00\xe9\x00\n",
	} {
		if got, err := io.ReadAll(Reader(strings.NewReader(in))); string(got) != "é\n" || err != nil {
			t.Errorf("%s gives %q, %v", name, got, err)
		}
	}
}

func TestEscape(t *testing.T) {
	for in, want := range map[string]string{
		`naïve "名" \n`: `naïve "名" \n`, "\x1b[2J": `\x1b[2J`, "a\r\nb\t": `a\r\nb\t`, "\u009b\u202e\u2028": `\u009b\u202e\u2028`, "\x9b": "\ufffd",
	} {
		if got := Escape(in); got != want {
			t.Errorf("Escape(%q) = %q, want %q", in, got, want)
		}
	}
}
