package api

import "testing"

func TestTLSProfilesBecomeGoSettings(t *testing.T) {
	for profile, want := range map[string]TLS{
		"{type: Modern}": {MinTLSVersion: "VersionTLS13"},
		"{}": {MinTLSVersion: "VersionTLS12", CipherSuites: []string{
			"TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
			"TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
			"TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256", "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
		}},
		"{type: Custom, custom: {minTLSVersion: VersionTLS11, ciphers: [ECDHE-RSA-AES128-SHA, ECDHE-RSA-CHACHA20-POLY1305, AES256-GCM-SHA384, DHE-RSA-AES128-GCM-SHA256]}}": {
			MinTLSVersion: "VersionTLS11", CipherSuites: []string{
				"TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA", "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256", "TLS_RSA_WITH_AES_256_GCM_SHA384",
			}},
		"{type: Custom, custom: {minTLSVersion: VersionTLS12, ciphers: [DHE-RSA-AES128-GCM-SHA256]}}": {MinTLSVersion: "VersionTLS13"},
	} {
		got := parse[TLSProfile](t, profile).TLS()
		same(t, profile, *got, want)
		if _, err := got.Config(); err != nil {
			t.Error(profile, err)
		}
	}
}
