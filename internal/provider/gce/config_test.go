package gce

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bellows-autoscaler/bellows/internal/provider/gce/gcetest"
)

func TestBadFlagsNameTheSetting(t *testing.T) {
	url := gcetest.ID(gcetest.Zone, "a")
	for want, c := range map[string]Config{
		"give --nodes or":        {},
		"want MIN:MAX:https://":  {Nodes: []string{"0:1:my-group"}},
		"regional instance":      {Nodes: []string{"0:1:https://x/projects/p/regions/us-central1/instanceGroups/a"}},
		"min <= max":             {Nodes: []string{"2:1:" + url}},
		"given twice":            {Nodes: []string{"0:1:" + url, "0:2:" + url}},
		"want mig:namePrefix":    {Discovery: []string{"asg:tag=x"}},
		`"prefix" is not a key`:  {Discovery: []string{"mig:prefix=a,max=1"}},
		"max must be at least 1": {Discovery: []string{"mig:namePrefix=a,max=0"}},
		"regular expression":     {Discovery: []string{"mig:namePrefix=a[,max=1"}},
	} {
		if _, err := c.selection(); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "--node") {
			t.Errorf("%+v: %v, want the flag and %q", c, err, want)
		}
	}
}

func TestCloudConfigAsPeopleSaveIt(t *testing.T) {
	const clean = "; shared\n[Global]\nProject-ID = demo # ours\ntoken-url = nil\nnode-tags = a\nnode-tags = b\nmultizone = true\nlocalzone = x\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), wide} {
		var c cloudConfig
		if err := c.read(strings.NewReader(text)); err != nil || c.Global.ProjectID != "demo" || c.Global.TokenURL != "" ||
			len(c.ignored) != 1 || !strings.Contains(c.ignored[0].Message, "localzone") {
			t.Errorf("%q: %+v, %v", text, c, err)
		}
	}
}

func TestBadCloudConfigNamesThePlace(t *testing.T) {
	for text, want := range map[string]string{
		"[global]\ntoken-body = \"secret":             "2:14",
		`{"global": {}}`:                              "1:1",
		"[global]\nlocal-zone = Iowa":                 "local-zone",
		"[global]\napi-endpoint = http://example.com": "api-endpoint",
		strings.Repeat("\n", maxCloudConfig+1):        "1 MiB",
	} {
		if err := new(cloudConfig).read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.50q: %v, want %q and no secret", text, err, want)
		}
	}
}

func TestKeyInThePlaceOfItsPathIsNotPrinted(t *testing.T) {
	r := newRig(t)
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", `{"type": "service_account", "private_key": "secret"}`)
	if _, err := New(t.Context(), r.config); err == nil || !strings.Contains(err.Error(), "GOOGLE_APPLICATION_CREDENTIALS") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v, want the variable named and no secret", err)
	}
}

func FuzzGroupURL(f *testing.F) {
	f.Add("0:3:" + gcetest.ID(gcetest.Zone, "gke-a-grp"))
	f.Add("1:1:https://content.googleapis.com/compute/beta/projects/example.com:p/zones/z/instanceGroupManagers/a/")
	f.Add("0:1:https://x/projects/../zones/z/instanceGroups/a?x=y")
	f.Fuzz(func(t *testing.T, spec string) {
		if r, _, err := parseNamed(spec); err == nil {
			if again, ok := parseRef(groupURL, r.id()); !ok || again != r || strings.ContainsAny(r.project+r.zone+r.name, "/?#%") {
				t.Errorf("%q gives %v, whose ID gives %v", spec, r, again)
			}
		}
	})
}

func FuzzPrefix(f *testing.F) {
	f.Add("mig:namePrefix=gke-,min=1,max=3", "gke-a")
	f.Add("mig:max=1, namePrefix=a|b", "ab")
	f.Add("mig:namePrefix=(a|b)-,max=1", "xa-1")
	f.Fuzz(func(t *testing.T, spec, name string) {
		p, err := parsePrefix(spec)
		if err != nil {
			return
		}
		again, err := parsePrefix(fmt.Sprintf("mig:min=%d,max=%d,namePrefix=%s", p.min, p.max, p.text))
		if err != nil || again.limits != p.limits || again.text != p.text || p.min < 0 || p.max < max(p.min, 1) {
			t.Errorf("%q gives %+v, and written out again %+v, %v", spec, p, again, err)
		}
		filter, err := regexp.Compile(p.text + ".+")
		if err != nil {
			t.Fatalf("%q is accepted: %v", spec, err)
		}
		filter.Longest()
		at := filter.FindStringIndex(name)
		if whole := at != nil && at[1]-at[0] == len(name); p.pattern.MatchString(name) != whole {
			t.Errorf("%q matches %q: got %v, want %v", spec, name, !whole, whole)
		}
	})
}
