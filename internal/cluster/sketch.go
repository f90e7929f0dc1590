package cluster

import (
	"hash/fnv"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster/podspec"
)

// Sketch is a Bloom filter of the traits of one node's pods. With it, a question about a few pods need not visit
// all the others.
type Sketch struct {
	Of     *Node
	Lowest int32 // the lowest priority among the pods
	// UnsizedCPU and UnsizedMemory are the sums of the pods' Unsized.
	UnsizedCPU, UnsizedMemory int64
	// Architecture, ControlPlane and Virtual repeat what the node says, which spares each decision a look at the labels
	// of every node.
	Architecture          string
	ControlPlane, Virtual bool
	Bits                  [sketchBits / 64]uint64
}

const sketchBits = 2048

// Trait is the hash of something about a pod.
type Trait uint32

func trait(parts ...string) Trait {
	h := fnv.New32a()
	for _, part := range parts {
		_, _ = h.Write([]byte(part))
		_, _ = h.Write([]byte{0})
	}
	return Trait(h.Sum32())
}

// InNamespace is the trait of the pods in a namespace.
func InNamespace(name string) Trait { return trait("namespace", name) }

// Labelled is the trait of the pods with a label.
func Labelled(key, value string) Trait { return trait("label", key, value) }

// Minding is the trait of the pods with an affinity or anti-affinity term that may pick pods with this label. A term
// that demands no particular label has the trait of the empty key and value.
func Minding(key, value string) Trait { return trait("term", key, value) }

func (t Trait) bits() (a, b Trait) { return t % sketchBits, t >> 16 % sketchBits }

// MayHave is false only if no pod on the node has any of the traits.
func (s *Sketch) MayHave(traits []Trait) bool {
	for _, t := range traits {
		if a, b := t.bits(); s.Bits[a/64]>>(a%64)&(s.Bits[b/64]>>(b%64))&1 != 0 {
			return true
		}
	}
	return false
}

// Sketch returns the sketch of the node at a position in Nodes, or nil if it has none.
func (s *Snapshot) Sketch(i int) *Sketch {
	if i < len(s.Sketches) && s.Sketches[i].Of == s.Nodes[i] {
		return s.Sketches[i]
	}
	return nil
}

func sketchOf(n *Node) *Sketch {
	s := &Sketch{
		Of: n, Lowest: math.MaxInt32,
		Architecture: n.Labels[corev1.LabelArchStable], ControlPlane: n.ControlPlane(), Virtual: n.Virtual(),
	}
	for _, p := range n.Pods {
		s.Lowest = min(s.Lowest, p.Priority)
		s.UnsizedCPU += p.Unsized.CPU
		s.UnsizedMemory += p.Unsized.Memory
		for _, t := range p.Traits {
			a, b := t.bits()
			s.Bits[a/64] |= 1 << (a % 64)
			s.Bits[b/64] |= 1 << (b % 64)
		}
	}
	return s
}

func traitsOf(c *Class) []Trait {
	traits := append(make([]Trait, 0, len(c.Labels)+1), InNamespace(c.Namespace))
	for key, value := range c.Labels {
		traits = append(traits, Labelled(key, value))
	}
	for _, t := range podspec.AffinityTerms(c.Affinity) {
		key, values := demanded(t)
		for _, value := range values {
			traits = append(traits, Minding(key, value))
		}
	}
	slices.Sort(traits)
	return traits
}

// demanded returns a label of which every pod that the term picks has one of the values.
func demanded(t *corev1.PodAffinityTerm) (key string, values []string) {
	s := t.LabelSelector
	if s == nil {
		return "", nil
	}
	if len(s.MatchLabels) > 0 {
		key = slices.Max(slices.Collect(maps.Keys(s.MatchLabels)))
		return key, []string{s.MatchLabels[key]}
	}
	for _, r := range s.MatchExpressions {
		if r.Operator == metav1.LabelSelectorOpIn {
			return r.Key, r.Values
		}
	}
	return "", []string{""}
}
