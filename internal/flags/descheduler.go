package flags

import (
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	componentflag "k8s.io/component-base/cli/flag"
)

// UpstreamDescheduler is the release of the descheduler whose flags deschedulerTable holds.
const UpstreamDescheduler = "0.36.0"

// deschedulerTable is the flags of bellows deschedule. What it lacks keeps the default of the main table.
func deschedulerTable(s *Settings) []section {
	c, word, on := &s.Control, str(nil), boolean(nil)
	return []section{
		{title: "Descheduling", flags: []flag{
			{"policy-config-file", str(&s.Policy.File).as("FILE"), "", common,
				"The DeschedulerPolicy; required. A change is picked up without a restart"},
			{"descheduling-interval", duration(&c.CycleInterval), "0s", common,
				"From the start of one cycle to the start of the next; 0s is one cycle, then exit"},
			{"dry-run", boolean(&c.DryRun), "", common, "Log each move and write nothing"},
			{"feature-gates", deschedulerGates(&c.Plan.BackgroundEvictions), "", common,
				"EvictionsInBackground=true lets a pod's own controller finish an eviction, as KubeVirt does"},
			{"namespace", scalar(&c.Namespace, "NAME", parseNamespace), "kube-system", common,
				"The Namespace on which bellows pause is obeyed"},
			row(clusterFlags(s), "scheduler-config-file"),
			row(clusterFlags(s), "scheduler-profile"),
		}},
		{title: "Disruption windows", flags: windowFlags(s)},
		{title: "Connection", flags: []flag{
			{"kubeconfig", str(&s.Client.Kubeconfig).as("FILE"), "", common, "The cluster's kubeconfig"},
			{"client-connection-kubeconfig", str(&s.Client.Kubeconfig).as("FILE"), "", rare, "The same"},
			row(clusterFlags(s), "context"),
			{"client-connection-qps", unlessZero(number(&s.Client.QPS)), "200", rare,
				"Requests a second to the API server; 0 is the default (descheduler: 5)"},
			{"client-connection-burst", unlessZero(count(&s.Client.Burst)), "400", rare,
				"Requests in a burst; 0 is the default (descheduler: 10)"},
		}},
		{title: "Metrics and health", flags: secureFlags(&s.Secure)},
		{title: "Leader election", flags: append(
			defaulted(leaseFlags(s), map[string]string{
				"leader-elect": "false", "leader-elect-resource-name": "descheduler",
				"leader-elect-lease-duration": "137s", "leader-elect-renew-deadline": "107s",
				"leader-elect-retry-period": "26s",
			}),
			flag{"leader-elect-resource-namespace", scalar(&s.Lease.Namespace, "NAME", parseNamespace),
				"kube-system", rare, "The Lease's namespace"},
		)},
		{title: "Logging", flags: logFlags(s)},
		{title: "Not supported", flags: ranked(inert, map[string]value{
			"cert-dir": word, "http2-max-streams-per-connection": integer(nil), "permit-address-sharing": on,
			"permit-port-sharing":   on,
			"tls-curve-preferences": word, "tls-sni-cert-key": word, "vmodule": word,
			"log-json-info-buffer-size": word, "log-json-split-stream": on, "log-text-info-buffer-size": word,
			"log-text-split-stream":   on,
			"otel-collector-endpoint": word, "otel-fallback-no-op-on-error": on, "otel-sample-rate": number(nil),
			"otel-service-name": word, "otel-trace-namespace": word, "otel-transport-ca-cert": word,
		})},
	}
}

func secureFlags(v *Secure) []flag {
	ciphers := value{form: "NAME,...", repeats: true, set: func(text string) error {
		ids, err := componentflag.TLSCipherSuites(strings.FieldsFunc(text, func(r rune) bool { return r == ',' }))
		v.Ciphers = append(v.Ciphers, ids...)
		return err
	}}
	return []flag{
		{"secure-port", scalar(&v.Port, "PORT", parsePort), "10258", common,
			"Serves /healthz and /metrics over HTTPS; 0 turns them off"},
		{"bind-address", scalar(&v.Host, "IP", parseIP), "0.0.0.0", rare, "The address on which to listen"},
		{"disable-metrics", boolean(&v.NoMetrics), "", rare, "Do not serve /metrics"},
		{"tls-cert-file", str(&v.CertFile).as("FILE"), "", rare,
			"The certificate, read again for each connection. Unset, a self-signed one is made in memory"},
		{"tls-private-key-file", str(&v.KeyFile).as("FILE"), "", rare, "Its key"},
		{"tls-min-version", scalar(&v.MinVersion, "NAME", componentflag.TLSVersion), "VersionTLS12", rare,
			"The oldest version of TLS to accept"},
		{"tls-cipher-suites", ciphers, "", rare, "The cipher suites, by their IANA names"},
		{"enable-http2", boolean(&v.HTTP2), "", rare, "Offer HTTP/2"},
		{"disable-http2-serving", boolean(&v.NoHTTP2), "", rare, "Do not offer it after all"},
	}
}

func row(rows []flag, name string) flag {
	return rows[slices.IndexFunc(rows, func(f flag) bool { return f.name == name })]
}

// defaulted gives some of the rows other defaults.
func defaulted(rows []flag, initial map[string]string) []flag {
	for i, f := range rows {
		if text, ok := initial[f.name]; ok {
			rows[i].initial = text
		}
	}
	return rows
}

// unlessZero leaves the default in place if the value is 0.
func unlessZero(v value) value {
	set := v.set
	v.set = func(text string) error {
		if x, err := strconv.ParseFloat(text, 64); err == nil && x == 0 {
			return nil
		}
		return set(text)
	}
	return v
}

// deschedulerGates lets a gate that is named outrank AllAlpha, whatever their order.
func deschedulerGates(background *bool) value {
	const gate = "EvictionsInBackground"
	var named bool
	return gates(func(name string, on bool) error {
		if name == gate || name == "AllAlpha" && !named {
			*background, named = on, name == gate
		}
		return among(name, []string{gate, "AllAlpha", "AllBeta"})
	})
}

func parsePort(text string) (int, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0, errors.New("want a port from 0 to 65535")
	}
	return int(port), nil
}

func parseIP(text string) (string, error) {
	if net.ParseIP(text) == nil {
		return "", errors.New("want an IP address, such as 0.0.0.0")
	}
	return text, nil
}

// deschedulerConflict finds flags of deschedule that are valid alone and not together.
func deschedulerConflict(s *Settings) error {
	switch {
	case s.Policy.File == "":
		return errors.New("--policy-config-file is required")
	case s.Lease.Enabled && s.Control.CycleInterval == 0:
		return errors.New("--leader-elect needs a --descheduling-interval above zero")
	case (s.Secure.CertFile == "") != (s.Secure.KeyFile == ""):
		return errors.New("--tls-cert-file and --tls-private-key-file go together")
	}
	return nil
}
