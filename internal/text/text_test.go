package text

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"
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

const hostile = "a\x1b[2J\r\n\x7f\u009b\u202e\u2066é"

func TestJSONWriterKeepsValuesAndLayout(t *testing.T) {
	var out strings.Builder
	encoder := json.NewEncoder(JSONWriter(&out))
	encoder.SetIndent("", "\t")
	err := encoder.Encode([]string{hostile})
	want := "[\n\t" + `"a\u001b[2J\r\n\u007f\u009b\u202e\u2066é"` + "\n]\n"
	if err != nil || out.String() != want {
		t.Errorf("got %q (%v), want %q", &out, err, want)
	}
}

func TestEscapeStrings(t *testing.T) {
	got, err := EscapeStrings([]byte(`{"\u202e": [1.50, null, "a\nb"]}`))
	want := `{"\\u202e":[1.50,null,"a\\nb"]}` + "\n"
	if err != nil || string(got) != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}

func TestParseDuration(t *testing.T) {
	for in, hours := range map[string]float64{"90m": 1.5, "-1h": -1, "0": 0, "7d": 168, "1.5d": 36, "1d12h": 36} {
		got, err := ParseDuration(in)
		if err != nil || got.Hours() != hours {
			t.Errorf("%s gives %v (%v), want %v hours", in, got, err, hours)
		}
	}
	for _, in := range []string{"", "7", "d", "1h2d", "1d-1h", "1d1", "106752d", "106751d24h", "99999999999999999999d"} {
		got, err := ParseDuration(in)
		if err == nil {
			t.Errorf("%q gives %v, want an error", in, got)
		}
	}
}

// FuzzDuration holds that days only add to what Go reads, and never overflow.
func FuzzDuration(f *testing.F) {
	for _, written := range []string{"90m", "2d", "-1d", "1.5d", "1h2d", "106751d23h"} {
		f.Add(written)
	}
	f.Fuzz(func(t *testing.T, written string) {
		got, err := ParseDuration(written)
		want, goErr := time.ParseDuration(written)
		if goErr == nil && (err != nil || got != want) || goErr != nil && got < 0 {
			t.Errorf("%q gives %v (%v), and to Go it is %v (%v)", written, got, err, want, goErr)
		}
	})
}
