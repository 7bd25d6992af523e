package cache

import (
	"math/rand/v2"
	"sync/atomic"
)

const (
	// There is a mark for each bytesPerMark of the capacity, so they remember a few times as many
	// blocks as the cache can hold.
	bytesPerMark = 1 << 10
	markSize     = 4
	maxMarks     = 1 << 20
	// A full cache takes one in this many of the blocks that recur. Reads that go round more
	// blocks than it holds then keep finding the same ones, and seldom pay for a copy.
	fullAdmission = 16
)

// Recurs notes that a block was not in the cache, and reports whether it is worth adding, which
// it is if that has happened before not long ago. So data that is read once costs no copy.
// The caller holds a pin.
func (c *Cache) Recurs(table uint64, offset int64) bool {
	marks := c.missed.Load()
	if marks == nil {
		marks = c.newMarks()
	}
	hash := blockHash(table, offset)
	mark, want := &(*marks)[hash>>32*uint64(len(*marks))>>32], uint32(hash>>16)|1
	if mark.Load() != want {
		mark.Store(want)
		return false
	}
	return !c.full.Load() || rand.Uint32()%fullAdmission == 0
}

func (c *Cache) newMarks() *[]atomic.Uint32 {
	marks := make([]atomic.Uint32, min(c.capacity/bytesPerMark+1, maxMarks))
	if c.missed.CompareAndSwap(nil, &marks) {
		c.Charge(int64(len(marks)) * markSize)
	}
	return c.missed.Load()
}
