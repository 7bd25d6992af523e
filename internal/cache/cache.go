// Package cache keeps pieces of tables in memory within a budget, and bounds the
// number of open files.
//
// A hit takes no lock and writes no shared memory. In return, a page may be used
// only under the pin that was held when it was found: an evicted page is recycled
// once those pins have drained.
package cache

import (
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/pin"
)

// Cache holds pages of two kinds. Metadata, which is filter pieces and index pages,
// is found through slots that the tables own. Data blocks are found by hashing, and
// get the room that metadata leaves.
//
// Several stores may share the pages, each through a Cache of its own.
type Cache struct {
	Pins   *pin.Set
	closed atomic.Bool
	owner  bool // it shares its pages with no other
	*contents
}

type contents struct {
	capacity int64
	spare    int64                  // for evicted pages that wait to be used again
	blocks   atomic.Pointer[[]Slot] // nil before the first AddBlock

	_        [64]byte
	mu       sync.Mutex // guards what follows, and every Slot's plain fields
	metadata clock
	data     clock
	charged  int64
	floor    int64 // below which data does not make room for metadata; 0 until the first Keep
	pages    pagePool
}

// New returns a cache of the given size in bytes.
func New(capacity int64) *Cache {
	pins := pin.NewSet()
	spare := capacity / 16
	return &Cache{Pins: pins, owner: true, contents: &contents{capacity: capacity - spare, spare: spare, pages: pagePool{pins: pins, limit: spare}}}
}

// Share returns a cache with the same pages, and with pins of its own. So it can be closed by itself,
// and a slow reader of one delays nothing of another but the recycling of pages, which nobody waits for.
func (c *Cache) Share() *Cache { return &Cache{Pins: c.Pins.Inner(), contents: c.contents} }

// Enter pins the cache's pages and the tables' mappings, unless the cache is closed.
func (c *Cache) Enter() (pin.Pin, error) {
	p := c.Pins.Enter()
	if c.closed.Load() {
		p.Leave()
		return p, base.ErrClosed
	}
	return p, nil
}

// Close makes Enter fail, waits for the pins that are held, and drops every page, unless
// those are shared.
func (c *Cache) Close() {
	c.closed.Store(true)
	if c.Pins.Wait(); !c.owner {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, slots := range []*clock{&c.metadata, &c.data} {
		for len(slots.ring) > 0 {
			slots.remove(slots.ring[0])
		}
		*slots = clock{}
	}
	c.pages = pagePool{pins: c.Pins}
	if slots := c.blocks.Swap(nil); slots != nil {
		c.charged -= int64(len(*slots)) * SlotSize
	}
}

// Bytes returns the memory in use.
func (c *Cache) Bytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.charged + c.metadata.bytes + c.data.bytes
}

// Capacity returns the most that pages and charges should take together.
func (c *Cache) Capacity() int64 { return c.capacity }

// Charge counts n more bytes, or fewer, of memory that the cache cannot evict. Pages make room for it.
func (c *Cache) Charge(n int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.charged += n
	c.evict(&c.data, 0)
	c.evict(&c.metadata, 0)
	if !c.owner || !c.closed.Load() {
		c.balance()
	}
}

// excess returns how many bytes must go before n more fit. Pages always keep a
// quarter of the capacity, or nothing could be read at any speed.
func (c *Cache) excess(n int) int64 {
	return c.metadata.bytes + c.data.bytes + int64(n) - max(c.capacity-c.charged, c.capacity/4)
}

// balance lends the pool the room that is not in use, so that the pages of a table
// that a compaction has replaced serve its successor instead of becoming garbage.
func (c *Cache) balance() {
	c.pages.limit = c.spare - min(c.excess(0), 0)
	c.pages.trim(0)
}

// evict takes pages from slots until n more bytes fit or it has none left.
func (c *Cache) evict(slots *clock, n int) {
	for len(slots.ring) > 0 && c.excess(n) > 0 && (slots != &c.data || slots.bytes > c.floor) {
		c.pages.retire(slots.remove(slots.victim()))
	}
}

// Load fills the empty slot s with n bytes of metadata from read, and returns them.
//
// While a slow reader keeps evicted pages from being used again, each new page would become
// garbage. The bytes then go to scratch, unless that is nil, and s stays empty. So they do
// if s has been dropped.
func (c *Cache) Load(s *Slot, n int, scratch *[]byte, read func(page []byte) error) ([]byte, error) {
	c.mu.Lock()
	var page []byte
	if !s.dropped {
		page = c.pages.take(n)
	}
	uncached := page == nil && scratch != nil && (s.dropped || n <= MaxRecycled && c.pages.stalled())
	c.mu.Unlock()
	if uncached {
		if len(*scratch) < n {
			*scratch = newPage(max(n, MaxRecycled))
		}
		return (*scratch)[:n], read((*scratch)[:n])
	}
	if page == nil {
		page = newPage(n)
	}
	err := read(page[:n])

	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil || s.dropped || s.page.Load() != nil {
		c.pages.retire(page)
		return page[:n], err
	}
	c.evict(&c.data, len(page))
	c.evict(&c.metadata, len(page))
	c.metadata.add(s, page)
	c.balance()
	return page[:n], nil
}

// Drop empties the metadata slots of a reader that is being closed, for good. They may
// still be in use.
func (c *Cache) Drop(slots []Slot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range slots {
		slots[i].dropped = true
		if slots[i].page.Load() != nil {
			page := c.metadata.remove(&slots[i])
			c.balance()
			c.pages.retire(page)
		}
	}
}
