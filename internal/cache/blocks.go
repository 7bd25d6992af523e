package cache

import (
	"encoding/binary"
	"math"
)

var le = binary.LittleEndian

// A cached data block starts with the table and offset that it came from, and its length.
const blockHeader = 24

// The slots for data blocks grow in number from firstSlots, up to one for every bytesPerSlot
// of the capacity.
const firstSlots, bytesPerSlot = 1 << 10, 1536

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

// Kept returns what Keep was given, or nil. Where the slots of a place are taken, Keep uses those of
// its complement.
func (c *Cache) Kept(table uint64, offset int64) []byte {
	if block := c.Block(table, offset); block != nil {
		return block
	}
	return c.Block(table, ^offset)
}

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
	if dear {
		c.forget(slots, table, offset)
		c.forget(slots, table, ^offset)
		if pair := set(slots, table, offset); pair[0].page.Load() != nil && pair[1].page.Load() != nil {
			offset = ^offset
		}
	}
	s := c.vacate(set(slots, table, offset))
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

func (c *Cache) forget(slots []Slot, table uint64, offset int64) {
	pair := set(slots, table, offset)
	for i := range pair {
		if holds(pair[i].page.Load(), table, offset) {
			c.pages.retire(c.data.remove(&pair[i]))
		}
	}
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
