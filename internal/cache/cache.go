// Package cache keeps pieces of tables in memory within a budget, and bounds the
// number of open files.
//
// A hit takes no lock and writes no shared memory. In return, a page may be used
// only under the pin that was held when it was found: an evicted page is recycled
// once those pins have drained.
package cache

import (
	"encoding/binary"
	"math"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/pin"
)

var le = binary.LittleEndian

// A cached data block starts with the table and offset that it came from, and its length.
const blockHeader = 24

// The slots for data blocks grow in number from firstSlots, up to one for every bytesPerSlot
// of the capacity.
const firstSlots, bytesPerSlot = 1 << 10, 1536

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

func blockHash(table uint64, offset int64) uint64 {
	return (table*0xD6E8FEB86659FD93 + uint64(offset)) * 0x9E3779B97F4A7C15
}

// set returns the two slots in which a data block may be.
func set(slots []Slot, table uint64, offset int64) []Slot {
	return slots[(blockHash(table, offset)>>32*uint64(len(slots)/2)>>32)*2:][:2]
}

// Block returns the decoded data block at offset in table, or nil.
func (c *Cache) Block(table uint64, offset int64) []byte {
	slots := c.blocks.Load()
	if slots == nil {
		return nil
	}
	pair := set(*slots, table, offset)
	for i := range pair {
		if page := pair[i].page.Load(); holds(page, table, offset) {
			h := pageBytes(page, blockHeader)
			pair[i].touch()
			return pageBytes(page, blockHeader+int(le.Uint64(h[16:])))[blockHeader:]
		}
	}
	return nil
}

func holds(page *byte, table uint64, offset int64) bool {
	h := pageBytes(page, blockHeader)
	return h != nil && le.Uint64(h) == table && le.Uint64(h[8:]) == uint64(offset)
}

// AddBlock offers a copy of a decoded data block. The cache declines rather than
// wait, evict metadata or make garbage. A block that is never found again is the
// first to go.
func (c *Cache) AddBlock(table uint64, offset int64, block []byte) {
	if blockHeader+len(block) <= MaxRecycled {
		c.add(table, offset, block, false)
	}
}

// Keep is AddBlock for bytes that were dear to make. They may be larger than a page that is
// recycled, they replace what the cache had for the place, and they may take a sixteenth of it
// from metadata.
func (c *Cache) Keep(table uint64, offset int64, block []byte) { c.add(table, offset, block, true) }

func (c *Cache) add(table uint64, offset int64, block []byte, dear bool) {
	n := blockHeader + len(block)
	if int64(n) > min(max(c.capacity/8, MaxRecycled), math.MaxInt32/2) || !c.mu.TryLock() {
		return
	}
	defer c.mu.Unlock()
	slots := c.roomySlots()
	page := c.pages.take(n)
	if page == nil {
		if c.pages.stalled() {
			return
		}
		page = newPage(n)
	}
	pair := set(slots, table, offset)
	for i := range pair {
		if holds(pair[i].page.Load(), table, offset) {
			c.pages.retire(c.data.remove(&pair[i]))
		}
	}
	s := c.vacate(pair)
	if c.evict(&c.data, len(page)); dear {
		c.floor = c.capacity / 16
		c.evict(&c.metadata, len(page))
	}
	if c.excess(len(page)) > 0 {
		c.pages.retire(page)
		return
	}
	le.PutUint64(page, table)
	le.PutUint64(page[8:], uint64(offset))
	le.PutUint64(page[16:], uint64(len(block)))
	copy(page[blockHeader:], block)
	c.data.add(s, page)
	c.balance()
}

// vacate empties the slot of a pair that is missed least, and returns it.
func (c *Cache) vacate(pair []Slot) *Slot {
	s := &pair[0]
	if s.page.Load() != nil && (pair[1].page.Load() == nil || s.used.Load()) {
		s = &pair[1]
	}
	if s.page.Load() != nil {
		c.pages.retire(c.data.remove(s))
	}
	return s
}

// roomySlots returns the slots for data blocks. They grow with use, so a budget that is far
// larger than the store costs nothing.
func (c *Cache) roomySlots() []Slot {
	var old []Slot
	if p := c.blocks.Load(); p != nil {
		old = *p
	}
	n := min(max(4*int64(len(old)), firstSlots), 2+c.capacity/bytesPerSlot&^1)
	if 4*len(c.data.ring) < len(old) || n == int64(len(old)) {
		return old
	}
	slots := make([]Slot, n)
	for i := range old {
		if old[i].page.Load() != nil {
			page := c.data.remove(&old[i])
			c.data.add(c.vacate(set(slots, le.Uint64(page), int64(le.Uint64(page[8:])))), page)
		}
	}
	c.blocks.Store(&slots)
	c.charged += (n - int64(len(old))) * SlotSize
	return slots
}
