package gce

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// Config is the flags that concern the provider.
type Config struct {
	Nodes       []string // --nodes
	Discovery   []string // --node-group-auto-discovery
	Regional    bool
	CloudConfig string // a path
	UserAgent   string
	// MayWrite is asked just before each write is sent, retries included.
	MayWrite func() error

	// Client, if set, carries the requests and must sign them; no credentials are looked for.
	Client *http.Client
	// Random, if set, makes the n characters that end a new machine's name.
	Random func(n int) string
}

// place is a zone of a project.
type place struct{ project, zone string }

// ref names something in a zone: a group, a machine type or a VM.
type ref struct {
	place
	name string
}

// id is cluster-autoscaler's name for a group, which priority-expander patterns are written against.
func (r ref) id() string {
	return "https://www.googleapis.com/compute/v1/projects/" + r.project + "/zones/" + r.zone + "/instanceGroups/" + r.name
}

func (r ref) providerID() string { return "gce://" + r.project + "/" + r.zone + "/" + r.name }

// A project's ID may start with a domain and a colon.
const (
	projectForm = `[a-z0-9][-a-z0-9.:]*`
	nameForm    = `[a-z][-a-z0-9]*`
)

var (
	validProject = regexp.MustCompile(`^` + projectForm + `$`)
	validZone    = regexp.MustCompile(`^[a-z]+-[a-z]+[0-9]+-[a-z0-9]+$`)
	validRegion  = regexp.MustCompile(`^[a-z]+-[a-z]+[0-9]+$`)

	groupURL    = regexp.MustCompile(`^https://\S+/projects/(` + projectForm + `)/zones/(` + nameForm + `)/instanceGroup(?:Manager)?s/(` + nameForm + `)/?$`)
	instanceURL = regexp.MustCompile(`/projects/([^/]+)/zones/([^/]+)/instances/([^/]+)$`)
	providerID  = regexp.MustCompile(`^gce://([^/]+)/([^/]+)/([^/]+)$`)
	templateURL = regexp.MustCompile(`projects/([^/]+)/(?:global|regions/([^/]+))/instanceTemplates/([^/]+)$`)
)

// parseRef reads a project, a zone and a name by one of the patterns above.
func parseRef(form *regexp.Regexp, text string) (ref, bool) {
	m := form.FindStringSubmatch(text)
	if m == nil {
		return ref{}, false
	}
	return ref{place{m[1], m[2]}, m[3]}, true
}

func regionOf(zone string) string { return zone[:max(0, strings.LastIndex(zone, "-"))] }

func lastSegment(url string) string { return url[strings.LastIndex(url, "/")+1:] }

type limits struct{ min, max int }

func parseLimits(least, most string) (limits, error) {
	lo, errLo := strconv.ParseUint(strings.TrimSpace(least), 10, 31)
	hi, errHi := strconv.ParseUint(strings.TrimSpace(most), 10, 31)
	if errLo != nil || errHi != nil || lo > hi {
		return limits{}, errors.New("want whole numbers with 0 <= min <= max")
	}
	return limits{int(lo), int(hi)}, nil
}

// parseNamed reads one value of --nodes.
func parseNamed(spec string) (ref, limits, error) {
	least, rest, _ := strings.Cut(spec, ":")
	most, url, _ := strings.Cut(rest, ":")
	r, ok := parseRef(groupURL, strings.TrimSpace(url))
	if !ok && strings.Contains(url, "/regions/") {
		return ref{}, limits{}, errors.New("regional instance groups are not supported: make one group in each zone")
	} else if !ok {
		return ref{}, limits{}, errors.New("want MIN:MAX:https://www.googleapis.com/compute/v1/projects/PROJECT/zones/ZONE/instanceGroups/NAME")
	}
	l, err := parseLimits(least, most)
	return r, l, err
}

// prefix is one value of --node-group-auto-discovery.
type prefix struct {
	limits

	text    string
	pattern *regexp.Regexp
}

func parsePrefix(spec string) (p prefix, err error) {
	const want = "want mig:namePrefix=PREFIX,min=N,max=M"
	pairs, ok := strings.CutPrefix(spec, "mig:")
	if !ok {
		return p, errors.New(want)
	}
	least, most := "0", ""
	for pair := range strings.SplitSeq(pairs, ",") {
		switch key, value, _ := strings.Cut(strings.TrimSpace(pair), "="); key {
		case "namePrefix":
			p.text = value
		case "min":
			least = value
		case "max":
			most = value
		default:
			return p, fmt.Errorf("%q is not a key: %s", key, want)
		}
	}
	if p.text == "" || most == "" {
		return p, errors.New(want)
	}
	p.limits, err = parseLimits(least, most)
	if err != nil {
		return p, err
	} else if p.max == 0 {
		return p, errors.New("max must be at least 1")
	}
	// This is the filter that cluster-autoscaler sends, which must match the whole name.
	// It is also compiled bare, since a stray ")" would close the group and escape the anchors.
	_, bare := regexp.Compile(p.text + ".+")
	p.pattern, err = regexp.Compile("^(?:" + p.text + ".+)$")
	err = cmp.Or(bare, err)
	if err != nil {
		return p, fmt.Errorf("namePrefix is not a regular expression: %w", err)
	}
	return p, nil
}

// selection is the groups that the flags ask for.
type selection struct {
	named    map[ref]limits
	prefixes []prefix
	regional bool
}

func (c *Config) selection() (selection, error) {
	s := selection{named: map[ref]limits{}, regional: c.Regional}
	if len(c.Nodes)+len(c.Discovery) == 0 {
		return s, errors.New("the gce provider has no groups: " +
			"give --nodes or --node-group-auto-discovery, or another --cloud-provider")
	}
	for _, spec := range c.Nodes {
		r, l, err := parseNamed(spec)
		if err != nil {
			return s, fmt.Errorf("invalid --nodes %q: %w", spec, err)
		}
		if earlier, ok := s.named[r]; ok && earlier != l {
			return s, fmt.Errorf("invalid --nodes %q: %s is given twice, with different limits", spec, r.name)
		}
		s.named[r] = l
	}
	for _, spec := range c.Discovery {
		p, err := parsePrefix(spec)
		if err != nil {
			return s, fmt.Errorf("invalid --node-group-auto-discovery %q: %w", spec, err)
		}
		s.prefixes = append(s.prefixes, p)
	}
	return s, nil
}
