package fit

// counts is a map from domains other than 0 to numbers. Every simulated eviction reads and writes several, and a table
// with open addressing takes a fraction of the time of Go's own map.
type counts struct {
	slots []slot // a power of two of them, at most three quarters in use
	used  int
}

type slot struct {
	domain domain // 0 if unused
	count  int32
}

// slot returns the slot that holds a domain, or else the unused one in which it belongs. There must be slots.
func (c *counts) slot(d domain) *slot {
	mask := uint32(len(c.slots) - 1)
	for i := uint32(d) * 0x9e3779b1 >> 16; ; i++ {
		if s := &c.slots[i&mask]; s.domain == d || s.domain == 0 {
			return s
		}
	}
}

// of returns a domain's count, to be changed before the next call.
func (c *counts) of(d domain) *int32 {
	if 4*c.used >= 3*len(c.slots) {
		c.rebuild()
	}
	s := c.slot(d)
	if s.domain == 0 {
		s.domain = d
		c.used++
	}
	return &s.count
}

// rebuild drops the domains that count zero, and leaves the table less than half full.
func (c *counts) rebuild() {
	old, size := c.slots, 8
	c.used = 0
	for _, s := range old {
		if s.count != 0 {
			c.used++
		}
	}
	for size <= 2*c.used {
		size *= 2
	}
	c.slots = make([]slot, size)
	for _, s := range old {
		if s.count != 0 {
			*c.slot(s.domain) = s
		}
	}
}
