package hetzner

import (
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

func TestAServerIsOutdatedOnlyWhereItIsKnownToDiffer(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		snapshot := func(id int64, os string) schema.Image {
			return schema.Image{ID: id, Type: "snapshot", Status: "available", Architecture: "x86", Labels: map[string]string{"os": os}}
		}
		from := func(image schema.Image) func(*schema.Server) { return func(s *schema.Server) { s.Image = &image } }
		digest := func(value string) func(*schema.Server) {
			return func(s *schema.Server) { s.Labels[userDataLabel] = value }
		}
		r.Images = append(r.Images, snapshot(22, "talos"))
		r.env["HCLOUD_IMAGE"] = "os=talos"
		r.AddServer("no-digest", "a", from(snapshot(22, "talos")))
		r.AddServer("other-digest", "a", digest("v2-00"))
		r.AddServer("earlier-snapshot", "a", from(snapshot(21, "talos")))
		r.AddServer("image", "a", from(snapshot(20, "flatcar")))
		r.AddServer("type", "a", func(s *schema.Server) { s.ServerType.Name = "cx23" })
		r.AddServer("location", "a", func(s *schema.Server) { s.Location.Name = "nbg1" })
		r.AddServer("user-data", "a", digest("v1-00"))
		outdated := func() map[string]string {
			found := map[string]string{}
			for _, in := range r.group("a").Instances {
				if in.Outdated != "" {
					found[in.ID] = in.Outdated
				}
			}
			return found
		}
		r.open("0:9:cx33:fsn1:a")
		r.must(r.p.Resize(r.Context(), "a", r.group("a").Target, 8))
		r.pass(time.Minute)
		want := map[string]string{
			"image": "its image is 20, not 22", "type": "its server type is cx23, not cx33",
			"location": "its location is nbg1, not fsn1", "user-data": "its pool's user data has changed",
		}
		same(r, "the outdated servers", outdated(), want)

		r.env["HCLOUD_CLOUD_INIT"] = encode("another token")
		r.open("0:9:cx33:fsn1:a")
		want[r.Creates()[0].Name] = want["user-data"]
		same(r, "the outdated servers after a change of user data", outdated(), want)
	})
}
