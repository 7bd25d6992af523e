package cache

import "sync/atomic"

// SlotSize is the memory that a Slot and its place in the eviction order take.
const SlotSize = 32

// Slot is the place for one page. The zero value is empty.
type Slot struct {
	page    atomic.Pointer[byte]
	used    atomic.Bool
	size    int32
	index   int32 // in its clock's ring
	dropped bool  // it stays empty
}

// Page returns the first n bytes of the slot's page, or nil if it is empty.
func (s *Slot) Page(n int) []byte {
	s.touch()
	return pageBytes(s.page.Load(), n)
}

// touch writes only if the clock's hand has passed since the last time.
func (s *Slot) touch() {
	if !s.used.Load() {
		s.used.Store(true)
	}
}

// A clock picks slots to empty. Its hand goes round, and spares once a slot that has been used.
type clock struct {
	ring  []*Slot
	hand  int
	bytes int64
}

func (c *clock) add(s *Slot, page []byte) {
	s.size, s.index = int32(len(page)), int32(len(c.ring))
	s.used.Store(false)
	s.page.Store(&page[0])
	c.ring = append(c.ring, s)
	c.bytes += int64(len(page))
}

// remove empties s and returns its page.
func (c *clock) remove(s *Slot) []byte {
	last := len(c.ring) - 1
	c.ring[last].index = s.index
	c.ring[s.index], c.ring[last] = c.ring[last], nil
	c.ring = c.ring[:last]
	c.bytes -= int64(s.size)
	return pageBytes(s.page.Swap(nil), int(s.size))
}

func (c *clock) victim() *Slot {
	for range len(c.ring) {
		c.hand = (c.hand + 1) % len(c.ring)
		if !c.ring[c.hand].used.Swap(false) {
			break
		}
	}
	return c.ring[c.hand]
}
