package api

import (
	"cmp"
	"crypto/tls"
	"slices"
	"strings"

	componentflag "k8s.io/component-base/cli/flag"
)

// TLS is what a server accepts, in the names that Kubernetes' flags take.
type TLS struct {
	CipherSuites  []string `json:"cipherSuites,omitempty"`
	MinTLSVersion string   `json:"minTLSVersion,omitempty"`
}

// Config returns the settings of such a server.
func (t *TLS) Config() (*tls.Config, error) {
	suites, badSuite := componentflag.TLSCipherSuites(t.CipherSuites)
	version, badVersion := componentflag.TLSVersion(t.MinTLSVersion)
	return &tls.Config{CipherSuites: suites, MinVersion: version}, cmp.Or(badSuite, badVersion) //nolint:gosec // as asked
}

// TLSProfile is spec.tlsSecurityProfile of OpenShift's APIServer. The zero value is its default, Intermediate.
type TLSProfile struct {
	Type   string `json:"type"`
	Custom struct {
		Ciphers       []string `json:"ciphers"` // by OpenSSL's names
		MinTLSVersion string   `json:"minTLSVersion"`
	} `json:"custom"`
}

// TLS returns as much of the profile as Go implements. Only a custom one gets suites that Go holds to be insecure.
func (p TLSProfile) TLS() *TLS {
	version, offered := "VersionTLS12", tls.CipherSuites()
	allows := func(suite string) bool { return !strings.Contains(suite, "_CBC_") }
	switch p.Type {
	case "Old":
		version, allows = "VersionTLS10", func(string) bool { return true }
	case "Modern":
		version = "VersionTLS13"
	case "Custom":
		version, offered = cmp.Or(p.Custom.MinTLSVersion, version), append(offered, tls.InsecureCipherSuites()...)
		allows = func(suite string) bool { return slices.Contains(p.Custom.Ciphers, openSSLName.Replace(suite)) }
	}
	t := &TLS{MinTLSVersion: version}
	for _, suite := range offered {
		if slices.Contains(suite.SupportedVersions, tls.VersionTLS12) && allows(suite.Name) {
			t.CipherSuites = append(t.CipherSuites, suite.Name)
		}
	}
	// The suites of TLS 1.3 cannot be chosen, and an empty list would stand for all of the older ones.
	if version == "VersionTLS13" || t.CipherSuites == nil {
		return &TLS{MinTLSVersion: "VersionTLS13"}
	}
	return t
}

var openSSLName = strings.NewReplacer("TLS_RSA_WITH_", "", "TLS_", "", "WITH_", "", "3DES_EDE_CBC", "DES-CBC3",
	"AES_", "AES", "CBC_", "", "POLY1305_SHA256", "POLY1305", "_", "-")
