package explain

import (
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Shared holds once what the cards of an Overview repeat. Cards refer to its entries by position.
//
// A page says the same things very many times: each stuck pod has every group's objection, each group has the same
// objections again by pod, and each move names a workload and a node. Take a pod that three groups refuse alike:
//
//	Texts:   ["", "g1", "g2", "g3"]
//	Causes:  [{reason: "DoesNotFit", message: ["needs 70 cpu"]}]
//	points:  (1, 0), (2, 0), (3, 0)   pairs of what the point is about, in Texts, and its cause
//	stored:  [1, 0, 1, 0, 1, 0]       each pair less the one before it
//
// Entries are numbered as they are met, so the differences repeat even where the numbers do not, and compress well.
type Shared struct {
	Texts   []string `json:"texts"`
	Causes  []cause  `json:"causes"`
	PodSets []podSet `json:"podSets"`

	textAt  map[string]int
	causeAt map[Point]int
	setAt   map[podSet]int
	setOf   map[setKey]int
	isNode  func(name string) bool
}

// cause is a Point without what it is about.
type cause struct {
	Reason  cluster.Reason `json:"reason,omitempty"`
	Message phrase         `json:"message"`
	Fix     int            `json:"fix,omitempty"` // in Texts
}

// phrase is a text in pieces, each a string or a position in Texts.
type phrase []any

// sharedPassage is a Passage whose points are in a Shared.
type sharedPassage struct {
	Title  string `json:"title"`
	Points []int  `json:"points"`
}

func newShared(isNode func(string) bool) *Shared {
	return &Shared{
		Texts: []string{""}, textAt: map[string]int{"": 0}, causeAt: map[Point]int{},
		setAt: map[podSet]int{}, setOf: map[setKey]int{}, isNode: isNode,
	}
}

func (s *Shared) text(text string) int {
	at, known := s.textAt[text]
	if !known {
		at = len(s.Texts)
		s.textAt[text] = at
		s.Texts = append(s.Texts, text)
	}
	return at
}

func (s *Shared) cause(p Point) int {
	p.About, p.Command = "", ""
	at, known := s.causeAt[p]
	if !known {
		at = len(s.Causes)
		s.causeAt[p] = at
		s.Causes = append(s.Causes, cause{p.Reason, s.phrase(p.Message), s.text(p.Fix)})
	}
	return at
}

func (s *Shared) passage(p Passage) sharedPassage {
	steps := make([]int, 0, 2*len(p.Points))
	lastAbout, lastCause := 0, 0
	for _, point := range p.Points {
		about, cause := s.text(point.About), s.cause(point)
		steps = append(steps, about-lastAbout, cause-lastCause)
		lastAbout, lastCause = about, cause
	}
	return sharedPassage{p.Title, steps}
}

// phrase shares the names in a message: "shop/web-x7k2p to node-1" becomes [7, "x7k2p to ", 8], where text 7 is
// "shop/web-" and text 8 is "node-1".
func (s *Shared) phrase(message string) phrase {
	pieces := phrase{}
	done, at := 0, 0 // the ends of what is in pieces, and of what has been looked at
	for word := range strings.SplitSeq(message, " ") {
		if name := s.repeatedPart(word); name != "" {
			if done < at {
				pieces = append(pieces, message[done:at])
			}
			pieces = append(pieces, s.text(name))
			done = at + len(name)
		}
		at += len(word) + len(" ")
	}
	if done < len(message) {
		pieces = append(pieces, message[done:])
	}
	return pieces
}

// repeatedPart returns the start of a word that many messages will have: a node's name, or that of a pod up to the
// suffix which tells it from the other replicas.
func (s *Shared) repeatedPart(word string) string {
	if strings.Contains(word, "/") {
		return word[:strings.LastIndexByte(word, '-')+1]
	}
	if s.isNode(word) {
		return word
	}
	return ""
}
