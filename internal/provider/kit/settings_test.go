package kit_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

func TestReadSettings(t *testing.T) {
	for _, c := range []struct{ key, value, stored, warning string }{
		{kit.OnlyDuringKey, "Sat ; Sun 1:00 - 2:00\r\n", `{"OnlyDuring":["Sat","Sun 1:00-2:00"]}`, ""},
		{"bellows-never-disrupt-during", " None", `{"NeverDuring":[]}`, ""},
		{"Bellows.io/Max-Node-Age", "1D", `{"MaxNodeAge":86400000000000}`, ""},
		{kit.ConsolidateKey, "\ufeffTRUE", `{"Consolidate":true}`, ""},
		{kit.ConsolidateKey, " ", `{}`, ""},
		{"bellows.io/hourly-price", "1", `{}`, ""},
		{kit.ConsolidateKey, "yes", `{"Consolidate":false}`, "want true or false"},
		{kit.MaxNodeAgeKey, "30", `{"MaxNodeAge":0}`, "want a duration"},
		{kit.NeverDuringKey, "weekdays", `"BadWindow":`, `"weekdays" is not a day`},
		{"bellows.io/disrupt-only-durin", "Sat", `"BadWindow":`, "should be " + kit.OnlyDuringKey},
	} {
		settings, warnings := kit.ReadSettings("pool", map[string]string{c.key: c.value})
		stored, err := json.Marshal(settings)
		if err != nil || !strings.Contains(string(stored), c.stored) {
			t.Errorf("%s=%q gives %s, %v; want %s", c.key, c.value, stored, err, c.stored)
		}
		if (len(warnings) > 0) != (c.warning != "") || c.warning != "" && !strings.Contains(warnings[0].Message, c.warning) {
			t.Errorf("%s=%q warns %v; want %q", c.key, c.value, warnings, c.warning)
		}
		var read cluster.GroupSettings
		if err := json.Unmarshal(stored, &read); err != nil || (read.NeverDuring == nil) != (settings.NeverDuring == nil) &&
			settings.BadWindow == "" {
			t.Errorf("%s is read back as %+v, %v", stored, read, err)
		}
	}
}
