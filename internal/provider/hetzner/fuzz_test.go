package hetzner

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

// The user data holds the cluster's join token, so no complaint may quote it, however the text around it is damaged.
func FuzzClusterConfig(f *testing.F) {
	const userData = "join-token-of-the-cluster"
	f.Add("0:3:CX33:FSN1:a", `{"imagesForArch": {"amd64": "ubuntu", "arm64": 7}, "nodeConfigs": {"a": {"cloudInit": "`,
		`", "labels": {"k": "v"}, "taints": [{"key": "k", "effect": "NoSchedule"}], "subnetIPRange": "10.0.0.0/24"}}}`)
	f.Add("1:1:a:b:c:d", `{"nodeConfigs": {"c:d": null, "e": {"cloudInit": "`, `"}}}`)
	f.Fuzz(func(t *testing.T, spec, before, after string) {
		if !strings.HasSuffix(before, `"cloudInit": "`) {
			return
		}
		env := map[string]string{"HCLOUD_TOKEN": "token", "HCLOUD_CLUSTER_CONFIG": base64.StdEncoding.EncodeToString([]byte(before + userData + after))}
		c, err := ReadConfig([]string{spec}, func(name string) string { return env[name] })
		said := fmt.Sprint(err)
		if err == nil {
			if len(c.pools) != 1 || !strings.HasSuffix(spec, ":"+c.pools[0].name) {
				t.Fatalf("%q gives %d pools", spec, len(c.pools))
			}
			said = fmt.Sprint(c.warnings, c.pools[0].misconfigured)
		}
		if strings.Contains(said, userData) {
			t.Errorf("the user data is quoted: %s", said)
		}
	})
}
