// Package providerid compares the provider IDs and host names of nodes and machines, which clouds spell in more than
// one way. Start at [Parse].
package providerid

import (
	"net/netip"
	"slices"
	"strings"
)

// ID is a provider ID in lower case, without its empty segments.
type ID struct {
	scheme   string
	Segments []string
}

// Parse splits a provider ID into its scheme and its segments.
func Parse(id string) ID {
	scheme, path, ok := strings.Cut(strings.ToLower(id), "://")
	if !ok {
		scheme, path = "", scheme
	}
	return ID{scheme, strings.FieldsFunc(path, func(r rune) bool { return r == '/' })}
}

// Tail is the part that names the machine: the last segment, except in an Azure scale set, where that is a mere index.
func (p ID) Tail() string {
	switch {
	case len(p.Segments) == 0:
		return ""
	case p.scheme == "azure" && slices.Contains(p.Segments, "virtualmachinescalesets"):
		return strings.Join(p.Segments, "/")
	}
	return p.Segments[len(p.Segments)-1]
}

// Contradicts reports whether two IDs cannot be spellings of one. One may leave out leading segments, as with a zone,
// or trailing ones, as with the UID of a bare-metal host.
func (p ID) Contradicts(o ID) bool {
	a, b := p.Segments, o.Segments
	if len(a) > len(b) {
		a, b = b, a
	}
	switch {
	case len(a) == 0:
		return false
	case p.scheme != "" && o.scheme != "" && p.scheme != o.scheme:
		return true
	}
	return !slices.Equal(a, b[:len(a)]) && (len(a) == len(b) || p.Tail() != o.Tail())
}

// ShortHost is a host name in lower case without its domain. An IP address stays whole.
func ShortHost(name string) string {
	short, _, dotted := strings.Cut(name, ".")
	if dotted {
		if _, err := netip.ParseAddr(name); err == nil {
			return name
		}
	}
	return strings.ToLower(short)
}
