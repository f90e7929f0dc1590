package hetzner

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	// userDataLabel holds a digest of a server's user data, which cannot be read back.
	userDataLabel = "bellows.io/user-data"
	// digestVersion starts the digest. One that is made in another way is not compared.
	digestVersion = "v1-"
)

// userDataDigest is too short to give away the join token.
func (p *pool) userDataDigest() string {
	sum := sha256.Sum256([]byte(p.CloudInit))
	return fmt.Sprintf("%s%x", digestVersion, sum[:8])
}

// origin is what a server was made from. What the API does not say is zero, such as a snapshot that has been deleted.
type origin struct {
	serverType, location, userData string

	imageID     int64
	imageName   string
	imageLabels labels.Set
}

func originOf(s *hcloud.Server) origin {
	o := origin{userData: s.Labels[userDataLabel]}
	if s.ServerType != nil {
		o.serverType = s.ServerType.Name
	}
	if s.Location != nil {
		o.location = s.Location.Name
	}
	if s.Image != nil {
		o.imageID, o.imageName, o.imageLabels = s.Image.ID, s.Image.Name, s.Image.Labels
	}
	return o
}

// outdates says how a server differs from those that the recipe makes, or is empty.
func (r *recipe) outdates(o origin) string {
	if r == nil || r.noGrow != nil {
		return ""
	}
	switch serverType := r.create.ServerType; {
	case o.serverType != "" && o.serverType != serverType.Name:
		return fmt.Sprintf("its server type is %s, not %s", o.serverType, serverType.Name)
	case o.location != "" && o.location != r.pool.location:
		return fmt.Sprintf("its location is %s, not %s", o.location, r.pool.location)
	case o.imageID != 0 && o.imageID != r.create.Image.ID && !o.answersTo(r.pool.image(serverType.Architecture)):
		return fmt.Sprintf("its image is %d, not %d", o.imageID, r.create.Image.ID)
	case strings.HasPrefix(o.userData, digestVersion) && o.userData != r.create.Labels[userDataLabel]:
		return "its pool's user data has changed"
	}
	return ""
}

// answersTo reports whether a server's image has a name or matches a selector. A newer snapshot that matches too
// therefore outdates no server.
func (o origin) answersTo(image reference) bool {
	selector, err := labels.Parse(string(image))
	return o.imageName == string(image) || err == nil && selector.Matches(o.imageLabels)
}
