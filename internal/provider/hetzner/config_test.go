package hetzner

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func save(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.json")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBadSettingIsNamed(t *testing.T) {
	const inline, file = "HCLOUD_CLUSTER_CONFIG", "HCLOUD_CLUSTER_CONFIG_FILE"
	for _, test := range [][3]string{
		{"HCLOUD_TOKEN", "", "not set"},
		{"HCLOUD_TOKEN", "secret\ntoken", "character"},
		{"HCLOUD_TOKEN", "secret-but-wrong", "unauthorized"},
		{"HCLOUD_ENDPOINT", "localhost/v1", "not a URL"},
		{"HCLOUD_ENDPOINT", "http://127.0.0.1:1", "404"},
		{"HCLOUD_PUBLIC_IPV6", "yes", "true or false"},
		{"HCLOUD_CLOUD_INIT", "", inline},
		{"HCLOUD_CLOUD_INIT", "#cloud-config " + joinToken, "base64"},
		{inline, `{"cloudInit":"` + joinToken + `"}`, "base64"},
		{inline, encode("{\n\"a\": " + joinToken), "line 2"},
		{inline, encode(`{"nodeConfigs":["` + joinToken + `"]}`), "array"},
		{file, filepath.Join(t.TempDir(), "absent"), "absent"},
		{file, `{"cloudInit":"` + joinToken + `"}`, "path"},
		{file, "#cloud-config\n" + joinToken, "path"},
		{file, save(t, ""), "line 1"},
		{file, save(t, strings.Repeat(" ", maxConfig+1)), "8 MiB"},
		{file, save(t, strings.Repeat("[", 1e5)), "depth"},
	} {
		inVirtualTime(t, func(r *rig) {
			r.env[test[0]] = test[1]
			says(r, r.tryOpen("0:3:cx33:fsn1:a"), test[0], test[2])
		})
	}
	_, err := ReadConfig([]string{"0:3:workers"}, legacyEnv().get)
	says(t, err, "--nodes", "0:3:workers", "TYPE:LOCATION")
}

func TestConfigFileAsPeopleSaveIt(t *testing.T) {
	const clean = "{\n\"imagesForArch\":{\"amd64\":\"11\"},\n\"nodeConfigs\":{\"a\":{\"cloudInit\":\"é\"}}}\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	definition := func(content string) string {
		c, err := ReadConfig([]string{"0:3:cx33:fsn1:a"}, env{"HCLOUD_TOKEN": "t", "HCLOUD_CLUSTER_CONFIG_FILE": save(t, content)}.get)
		if err != nil || c.pools[0].misconfigured != nil {
			t.Fatalf("%q: %v", content, err)
		}
		return c.pools[0].definition
	}
	for _, variant := range []string{
		"\ufeff" + clean, utf16, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ToLower(clean), strings.Replace(clean, `"11"`, "11", 1),
	} {
		same(t, variant, definition(variant), definition(clean))
	}
	for _, change := range []string{"11", "é"} {
		if definition(strings.Replace(clean, change, "12", 1)) == definition(clean) {
			t.Errorf("the definition does not follow %q", change)
		}
	}
}

func TestBadPoolStopsNoOther(t *testing.T) {
	for entry, want := range map[string]string{
		`"other":{}`:                                   "no entry",
		`"bad":{"labels":["` + joinToken + `"]}`:       "array",
		`"bad":{"taints":[{"key":"k","effect":"No"}]}`: "k:No",
		`"bad":{"serverLabels":{"a b":"c"}}`:           "a b",
		`"bad":{"subnetIPRange":"10.0.1.0"}`:           "10.0.1.0",
		`"bad":{"subnetIPRange":"10.0.9.0/24"}`:        "10.0.9.0/24",
		`"bad":{"firewalls":["gone"]}`:                 `firewall "gone"`,
		`"bad":{"placementGroup":"gone"}`:              `placement group "gone"`,
		`"bad":{"imagesForArch":{"arm64":"12"}}`:       "no image is given for amd64",
		`"bad":{"imagesForArch":{"amd64":"12"}}`:       `matches "12"`,
		`"bad":{"imagesForArch":{"amd64":"not one"}}`:  `matches "not one"`,

		`"bad":{"cloudInit":"` + strings.Repeat(joinToken, 2000) + `"}`: "32768",
	} {
		inVirtualTime(t, func(r *rig) {
			r.addNetwork()
			r.env.useJSON(`"good":{},` + entry)
			r.open("0:3:cx23:fsn1:bad", "0:3:cx33:fsn1:good", "0:3:cx23:fsn1:no_host")
			says(r, r.group("bad").NoGrow, "BadPool", want)
			says(r, r.group("no_host").NoGrow, "no_host", "--nodes")
			same(r, "purchase", r.step(pending(1, "1")...), "good+1")
		})
	}
}

func TestSettingsWithoutEffectAreNamedAndStopNothing(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.env.useJSON(`"a":{"subnetIPRange":"10.0.1.0/24","labels":{"tier":"web "}}`)
		maps.Copy(r.env, env{"HCLOUD_NETWORK": "prod", "HCLOUD_FIREWALL": "prod", "HCLOUD_SSH_KEY": "7",
			"HCLOUD_CLUSTER_CONFIG_FILE": "config.json", "HCLOUD_SERVER_CREATION_TIMEOUT": "10m"})
		r.open("0:1:cx23:fsn1:a", "0:3:cx33:fsn1:a")
		says(r, r.fleet().Warnings, "HCLOUD_NETWORK names", "HCLOUD_FIREWALL names", "HCLOUD_SSH_KEY names", "HCLOUD_CLUSTER_CONFIG_FILE is",
			"HCLOUD_SERVER_CREATION_TIMEOUT is", "10.0.1.0/24", "twice", `"tier=web "`)
		same(r, "purchase", r.step(pending(2, "3")...), "a+2")
		r.pass(time.Minute)
		same(r, "servers", r.states("a"), "Running Running")
	})
}

func TestLegacyVariablesBesideTheJSONEarnNoWarning(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.env.useJSON(`"a":{}`)
		r.env["HCLOUD_IMAGE"], r.env["HCLOUD_CLOUD_INIT"] = "11", encode(joinToken)
		r.open("0:3:cx33:fsn1:a")
		same(r, "warnings", r.fleet().Warnings, nil)
	})
}

func TestConfigWithNoPoolsIdles(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.env.useJSON("")
		r.open()
		r.pass(time.Minute)
		says(r, r.fleet().Warnings, "NoPools")
		same(r, "requests", r.Count(""), 0)
	})
}

func TestReplacedImageIsFoundAfterOneFailure(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.open("0:3:cx33:fsn1:a")
		r.Change(func() { r.Images[0].ID = 99 })
		r.must(r.p.Resize(r.Context(), "a", 0, 1))
		same(r, "at first", r.states("a"), "Failed:Configuration")
		r.must(r.p.Resize(r.Context(), "a", 1, 2))
		same(r, "then", r.states("a"), "Creating Failed:Configuration")
	})
}
