package fit

// clock records when each node last changed in some respect, and the latest such time in each word of a Set.
type clock struct {
	now   uint64
	nodes []uint64
	words []uint64
}

func newClock(nodes int) clock {
	words := (nodes + 63) / 64
	c := clock{now: 1, nodes: make([]uint64, words*64), words: make([]uint64, words)}
	for i := range nodes {
		c.nodes[i], c.words[i>>6] = 1, 1
	}
	return c
}

func (c *clock) touch(id NodeID) {
	if int(id>>6) == len(c.words) {
		c.words = append(c.words, 0)
		c.nodes = append(c.nodes, make([]uint64, 64)...)
	}
	c.now++
	c.nodes[id], c.words[id>>6] = c.now, c.now
}

// sieve is the set of nodes that pass a test. It tests a node when its word is first asked for, and again once its
// clock says that the node has changed, so a what-if costs the sieves nothing. A nil sieve passes every node.
type sieve struct {
	test  func(*node) bool
	clock *clock
	nodes *[]node
	words []sieveWord
}

type sieveWord struct{ bits, asOf uint64 }

// sieve returns the sieve with this key, which must determine the test.
func (e *Engine) sieve(key []byte, c *clock, makeTest func() func(*node) bool) *sieve {
	s := e.sieves[string(key)]
	if s == nil {
		s = &sieve{test: makeTest(), clock: c, nodes: &e.nodes}
		e.sieves[string(key)] = s
	}
	return s
}

// word returns nodes 64i to 64i+63. The bits of nodes that are not live mean nothing.
func (s *sieve) word(i int) uint64 {
	if s == nil {
		return ^uint64(0)
	}
	if i >= len(s.words) || s.words[i].asOf != s.clock.words[i] {
		s.refresh(i)
	}
	return s.words[i].bits
}

func (s *sieve) has(id NodeID) bool { return s == nil || s.word(int(id>>6))&(1<<(id&63)) != 0 }

// anyOf reports whether a node of the set passes. It may say so of one that is not live.
func (s *sieve) anyOf(set Set) bool {
	for i := range min(len(set), (len(*s.nodes)+63)/64) {
		if set[i] != 0 && s.word(i)&set[i] != 0 {
			return true
		}
	}
	return false
}

func (s *sieve) refresh(i int) {
	if i >= len(s.words) {
		s.words = append(s.words, make([]sieveWord, len(s.clock.words)-len(s.words))...)
	}
	w := &s.words[i]
	nodes := (*s.nodes)[i*64 : min(i*64+64, len(*s.nodes))]
	for bit, changed := range s.clock.nodes[i*64:][:len(nodes)] {
		if changed <= w.asOf {
			continue
		}
		w.bits &^= 1 << bit
		if s.test(&nodes[bit]) {
			w.bits |= 1 << bit
		}
	}
	w.asOf = s.clock.words[i]
}

// appendKey extends a map key with strings, so that different lists give different keys.
func appendKey(key []byte, parts ...string) []byte {
	for _, part := range parts {
		key = append(append(key, part...), 0)
	}
	return append(key, 1)
}
