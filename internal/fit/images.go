package fit

import (
	"cmp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// images counts the Snapshot's nodes that hold each image: one image at a time at first, then all at once.
type images struct {
	holders  map[cluster.ImageID]int
	complete bool
}

func imageSize(n *cluster.Node, id cluster.ImageID) (int64, bool) {
	i, ok := slices.BinarySearchFunc(n.Images, id, func(image cluster.Image, id cluster.ImageID) int {
		return cmp.Compare(image.ID, id)
	})
	if !ok {
		return 0, false
	}
	return n.Images[i].Size, true
}

// searchesBeforeIndex is about how many searches for one image cost as much as counting them all.
const searchesBeforeIndex = 16

func (e *Engine) holders(id cluster.ImageID) int {
	x := &e.images
	if count, ok := x.holders[id]; ok || x.complete {
		return count
	}
	x.complete = len(x.holders) >= searchesBeforeIndex
	if x.complete {
		clear(x.holders)
	}
	for _, n := range e.snap.Nodes {
		if x.complete {
			for _, image := range n.Images {
				x.holders[image.ID]++
			}
		} else if _, ok := imageSize(n, id); ok {
			x.holders[id]++
		}
	}
	return x.holders[id]
}

// scoreImages prefers nodes that have the pod's images, the more so the more widespread those are.
func (e *Engine) scoreImages(q *query, nodes []NodeID, raw []int64) (scored bool) {
	const least, mostEach = 23 << 20, 1000 << 20
	wanted := q.class.Images
	if e.version < 30 {
		wanted = wanted[q.class.Inits:]
	}
	most, size := mostEach*int64(len(wanted)), float64(e.size())
	pulled := e.sieve([]byte("pulled"), &e.defined, func() func(*node) bool {
		return func(n *node) bool { return len(n.def.Images) > 0 }
	})
	if !pulled.anyOf(q.among) {
		return false
	}
	clear(raw)
	for i, id := range nodes {
		var sum int64
		for _, image := range wanted {
			if bytes, ok := imageSize(e.nodes[id].def, image); ok {
				sum += int64(float64(bytes) * (float64(e.holders(image)) / size))
			}
		}
		if sum > least {
			raw[i] = maxScore * (min(sum, most) - least) / (most - least)
			scored = true
		}
	}
	return scored
}
