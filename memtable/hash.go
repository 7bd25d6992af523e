package memtable

import (
	"math/bits"
	"sync/atomic"
)

const (
	lanes    = 6
	laneLows = 0x0000_0101_0101_0101
	laneMask = 0x7F * laneLows
	// The index has a bucket for this many keys of a full table, so most searches end
	// in the bucket where they start.
	keysPerBucket = 4
)

// hashIndex maps a key's hash to candidate nodes. Nothing is removed.
// A key whose bucket is full goes to the next one.
type hashIndex []bucket

// A bucket is half a cache line. The low bytes of tags hold a byte of each key's
// hash, and its top byte counts the keys. Storing tags publishes a ref.
type bucket struct {
	tags atomic.Uint64
	refs [lanes]ref
}

func newHashIndex(keys int) hashIndex { return make(hashIndex, keys/keysPerBucket+1) }

func (h hashIndex) size() int64 { return int64(len(h)) * 32 }

func (h hashIndex) home(hash uint64) int { return int(hash >> 32 * uint64(len(h)) >> 32) }

func (h hashIndex) after(i int) int {
	if i+1 == len(h) {
		return 0
	}
	return i + 1
}

func (h hashIndex) insert(hash uint64, r ref) {
	for i := h.home(hash); ; i = h.after(i) {
		if tags := h[i].tags.Load(); !full(tags) {
			h[i].refs[tags>>56] = r
			h[i].tags.Store((tags | tag(hash)<<(tags>>56*8)) + 1<<56)
			return
		}
	}
}

// tag is never 0, which marks a free lane.
func tag(hash uint64) uint64 { return max(hash&0xFF, 1) }

func full(tags uint64) bool { return tags>>56 == lanes }

// matches returns a word in which the top bit is set of each lane that has hash's tag.
func matches(tags, hash uint64) uint64 {
	x := tags ^ tag(hash)*laneLows
	return ^(x&laneMask + laneMask | x) & (0x80 * laneLows)
}

func lane(matches uint64) int { return bits.TrailingZeros64(matches) / 8 }
