package machines

import "testing"

func FuzzRecord(f *testing.F) {
	for _, text := range []string{formatRecord(7), `{"version":1,"generation":-1}`, `{"version":2,"generation":7}`, "null"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if generation := parseRecord(text); generation < 0 || parseRecord(formatRecord(generation)) != generation {
			t.Errorf("%q gives the generation %d, which cannot be stored again", text, generation)
		}
	})
}
