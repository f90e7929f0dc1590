package gce

import (
	"strings"
	"testing"
)

// What is accepted can go into a URL's path, and sends no token in the clear to another machine.
func FuzzCloudConfig(f *testing.F) {
	f.Add("[global]\nproject-id = my-project\nlocal-zone = us-central1-a\ntoken-url = nil\nmultizone = true\nstray = 1\n")
	f.Add("[Global]\napi-endpoint = https://compute.example/v1/\ntoken-url = http://127.0.0.1:1/t\n[price \"e2-small\"]\nhourly = 0.02\nspot = NaN\n")
	f.Add("[global\n\"")
	f.Fuzz(func(t *testing.T, text string) {
		var c cloudConfig
		if c.read(strings.NewReader(text)) != nil {
			return
		}
		if g := c.Global; strings.ContainsAny(g.ProjectID+g.LocalZone, "/?#% \n") {
			t.Errorf("took the project %q and the zone %q", g.ProjectID, g.LocalZone)
		}
		for _, address := range []string{c.Global.TokenURL, c.Global.APIEndpoint} {
			if address != "" && !strings.HasPrefix(strings.ToLower(address), "https://") && !strings.Contains(address, "127.") && !strings.Contains(address, "[") {
				t.Errorf("would send a token to %q", address)
			}
		}
		for machine, p := range c.prices {
			if !(p.Regular >= 0 && p.Spot >= 0) {
				t.Errorf("%s costs %v", machine, p)
			}
		}
	})
}
