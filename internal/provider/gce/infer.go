package gce

import (
	"regexp"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

var (
	anyGroupURL = regexp.MustCompile(`^https://\S+/projects/([^/]+)/zones/([^/]+)/instanceGroup(?:Manager)?s/([^/]+)/?$`)
	// generatedID is the provider ID of a machine that is named for its group, with a random ending.
	generatedID = regexp.MustCompile(`^(gce://.+)-[a-z0-9]{4}$`)
)

// inference works out the groups without calling Compute Engine.
var inference = &provider.Inference{
	Cloud: "GCE", KeyOf: groupOfNode, Identify: identifyGroup, Named: namedGroup,
	Runs:     func(n *cluster.Node) bool { return strings.HasPrefix(n.ProviderID, "gce://") },
	Reported: func(g *cluster.Group, _ bool) bool { return anyGroupURL.MatchString(g.ID) },
}

func groupOfNode(n *cluster.Node) string {
	if m := generatedID.FindStringSubmatch(n.ProviderID); m != nil {
		return m[1]
	}
	return ""
}

func identifyGroup(id string) (canonical, key string) {
	m := anyGroupURL.FindStringSubmatch(id)
	if m == nil {
		return "", ""
	}
	group := ref{place{m[1], m[2]}, m[3]}
	return group.id(), strings.TrimSuffix(group.providerID(), "-grp") // GKE's ending is not in its nodes' names
}

func namedGroup(spec string, _ []*cluster.Node) *cluster.Group {
	if !strings.HasPrefix(spec, "https://") {
		return nil
	}
	return &cluster.Group{ID: spec}
}
