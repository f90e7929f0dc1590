package cluster

import (
	"net/netip"
	"slices"
	"strings"
)

// providerID is a provider ID in lower case, without its empty segments.
type providerID struct {
	scheme   string
	segments []string
}

func parseProviderID(id string) providerID {
	scheme, path, ok := strings.Cut(strings.ToLower(id), "://")
	if !ok {
		scheme, path = "", scheme
	}
	return providerID{scheme, strings.FieldsFunc(path, func(r rune) bool { return r == '/' })}
}

// tail is the part that names the machine: the last segment, except in an Azure scale set, where that is a mere index.
func (p providerID) tail() string {
	switch {
	case len(p.segments) == 0:
		return ""
	case p.scheme == "azure" && slices.Contains(p.segments, "virtualmachinescalesets"):
		return strings.Join(p.segments, "/")
	}
	return p.segments[len(p.segments)-1]
}

// contradicts reports whether two IDs cannot be spellings of one. One may leave out leading segments, as with a zone,
// or trailing ones, as with the UID of a bare-metal host.
func (p providerID) contradicts(o providerID) bool {
	a, b := p.segments, o.segments
	if len(a) > len(b) {
		a, b = b, a
	}
	switch {
	case len(a) == 0:
		return false
	case p.scheme != "" && o.scheme != "" && p.scheme != o.scheme:
		return true
	}
	return !slices.Equal(a, b[:len(a)]) && (len(a) == len(b) || p.tail() != o.tail())
}

// shortHost is a host name in lower case without its domain. An IP address stays whole.
func shortHost(name string) string {
	short, _, dotted := strings.Cut(name, ".")
	if dotted {
		if _, err := netip.ParseAddr(name); err == nil {
			return name
		}
	}
	return strings.ToLower(short)
}
