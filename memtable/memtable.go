// Package memtable holds recent writes in memory.
//
// Entries live in an arena. A hash index finds a key's node, and the node leads to
// its versions from newest to oldest. Only scans need order, so the B-tree is brought
// up to date by the scan that needs it, and a write never touches it.
//
// One goroutine at a time may write, while any number read. Lookups take no lock.
//
// The package is a part of the store that is set out here to be read. Its
// signatures use internal types, so other modules have no use for it.
package memtable

import (
	"bytes"
	"hash/maphash"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
)

const (
	// bytesPerKey is the share of a memtable's size that entitles it to one more key.
	bytesPerKey = 128
	// entryOverhead bounds what the arena adds to an operation's encoded size.
	entryOverhead = 40
	// spanCost is what a range deletion is charged for the layers that it passes through.
	spanCost = 512
)

// seed is random, so chosen keys cannot flood the hash index.
var seed = maphash.MakeSeed()

// Hash returns the hash by which every memtable finds key.
func Hash(key []byte) uint64 { return maphash.Bytes(seed, key) }

// Table is one memtable.
type Table struct {
	pool       *Pool
	hashed     hashIndex
	arena      arena
	keys       []ref // nodes in order of arrival; those below keyCount are set
	tombstones atomic.Pointer[base.Tombstones]
	ordered    orderedIndex

	_        [64]byte // what follows changes with every write
	keyCount atomic.Uint32
	space    space
}

// Len returns the number of keys.
func (t *Table) Len() int { return int(t.keyCount.Load()) }

// Tombstones returns the range deletions.
func (t *Table) Tombstones() *base.Tombstones { return t.tombstones.Load() }

// Fullness returns how much of the table is used, from 0 to 1. Only the writer may call it.
func (t *Table) Fullness() float64 {
	return min(1, max(float64(t.space.used)/float64(t.space.limit), float64(t.Len())/float64(len(t.keys))))
}

// Size returns the bytes in use. Only the writer may call it.
func (t *Table) Size() int64 { return t.space.used }

// Fits reports whether a batch of count operations and size bytes can be added.
// Only the writer may call it.
func (t *Table) Fits(count, size int) bool {
	return count <= len(t.keys)-t.Len() && t.space.used+cost(count, size) <= t.space.limit
}

func cost(count, size int) int64 { return int64(size) + int64(count)*entryOverhead }

// Prefetch starts to load the part of the index that an Add or Get with hash will read.
func (t *Table) Prefetch(hash uint64) { t.hashed.prefetch(hash) }

// Add copies e into the table. Its sequence number must be the highest so far, and
// hash must be Hash(e.Key).
func (t *Table) Add(e *base.Entry, hash uint64) {
	if e.Kind == base.KindDeleteRange {
		span := base.RangeTombstone{Range: base.Range{Start: e.Key, End: e.Value}.Clone(), Seq: e.Seq}
		t.space.used += int64(len(e.Key) + len(e.Value) + spanCost)
		t.tombstones.Store(t.tombstones.Load().With(span))
	} else if n := t.find(e.Key, hash); n != nil {
		n.newest.Store(uint32(t.newVersion(e, ref(n.newest.Load()))))
	} else {
		r, count := t.newNode(e), t.keyCount.Load()
		t.keys[count] = r
		t.hashed.insert(hash, r)
		t.keyCount.Store(count + 1)
	}
}

// Get sets e to the newest version of key at or below seq, and reports whether there
// is one. The entry points into the table. Range deletions are not applied.
func (t *Table) Get(key []byte, hash, seq uint64, e *base.Entry) bool {
	n := t.find(key, hash)
	return n != nil && t.visible(n, seq, e)
}

// find returns the node of key, or nil.
func (t *Table) find(key []byte, hash uint64) *node {
	for i := t.hashed.home(hash); ; i = t.hashed.after(i) {
		b := &t.hashed[i]
		tags := b.tags.Load()
		for m := matches(tags, hash); m != 0; m &= m - 1 {
			if n := t.arena.node(b.refs[lane(m)]); bytes.Equal(n.key(), key) {
				return n
			}
		}
		if !full(tags) {
			return nil
		}
	}
}

// visible sets e to the newest version of n at or below seq, if there is one.
func (t *Table) visible(n *node, seq uint64, e *base.Entry) bool {
	for r := ref(n.newest.Load()); r != 0; {
		v := t.arena.version(r)
		if v.trailer>>base.TagBits <= seq {
			e.Key = n.key()
			v.read(e)
			return true
		}
		r = v.older
	}
	return false
}

// Estimate returns about how many keys in span have a value at seq, and the bytes of those
// keys and values. It looks at a thousand keys or so, spread over their order of arrival.
func (t *Table) Estimate(span base.Range, seq uint64) (size, keys int64) {
	const samples = 1024
	var e base.Entry
	nodes := t.keys[:t.Len()]
	step := len(nodes)/samples + 1
	for from := 0; from < len(nodes); from += step {
		// The place within each step varies, or writes that take turns would fool it.
		group := nodes[from:min(from+step, len(nodes))]
		n := t.arena.node(group[uint64(from)*0x9E3779B97F4A7C15>>32%uint64(len(group))])
		if span.Contains(n.key()) && t.visible(n, seq, &e) && e.Kind == base.KindPut {
			size, keys = size+int64(len(e.Key)+len(e.Value))*int64(len(group)), keys+int64(len(group))
		}
	}
	return size, keys
}
