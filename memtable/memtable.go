// Package memtable holds recent writes in memory.
//
// Entries live in an arena. A hash index finds a key's node, and the node leads to
// its versions from newest to oldest. Only scans need order, so the ordered index, a
// sorted run and a B-tree, is brought up to date by the scan that needs it. A write never touches it.
//
// Keyspaces share the arena and the hash index. Each has a Table for the rest, so none pays for
// the order or the history of another's keys.
//
// One goroutine at a time may write, while any number read. Lookups take no lock.
//
// The package is a part of the store that is set out here to be read. Its
// signatures use internal types, so other modules have no use for it.
package memtable

import (
	"bytes"
	"hash/maphash"
	"iter"
	"sort"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
)

const (
	// bytesPerKey is the share of a memtable's size that entitles it to one more key.
	bytesPerKey = 128
	// A memtable gives up one key for every so many that scans have put in B-trees.
	treeKeysPerKey = 4
	// entryOverhead bounds what the arena adds to an operation's encoded size.
	entryOverhead = 48
)

// seed is random, so chosen keys cannot flood the hash index.
var seed = maphash.MakeSeed()

// Hash returns the hash by which every memtable finds key in the default keyspace.
func Hash(key []byte) uint64 { return maphash.Bytes(seed, key) }

// HashIn is Hash for any keyspace.
func HashIn(keyspace uint32, key []byte) uint64 {
	return Hash(key) ^ uint64(keyspace)*0x9E3779B97F4A7C15
}

// Table is what one memtable has of one keyspace. A pool makes that of the default keyspace.
// Add, Fits, Fullness, Size, Held and Release are about the whole memtable.
type Table struct {
	*shared
	arena      arena
	keyspace   uint32
	mark       uint32                // of its nodes, above the length of the key
	keys       atomic.Pointer[[]ref] // nodes in order of arrival; those below keyCount are set
	next       atomic.Pointer[Table] // of the keyspace that was first written after this one
	tombstones atomic.Pointer[base.Tombstones]
	ordered    orderedIndex

	_             [64]byte // what follows changes with every write
	keyCount      atomic.Uint32
	lastOverwrite atomic.Uint32 // the newest version that is not its key's first
	lastLarge     atomic.Uint32 // the head of the list of large versions
}

// shared is the part of a memtable that belongs to no keyspace.
type shared struct {
	pool      *Pool
	loan      *loan // which the pool's lock guards
	hashed    atomic.Pointer[hashIndex]
	full      atomic.Bool // the indexes have their full size
	first     *Table      // of the default keyspace
	directory atomic.Pointer[directory]
	largeSize int // the bytes of key and value from which a version is large

	_        [64]byte
	treeKeys atomic.Int32 // the most that each table's B-tree has had, summed

	_      [64]byte // only the writer uses what follows
	space  space
	last   *Table
	tables int // besides the first
}

// Len returns the number of keys.
func (t *Table) Len() int { return int(t.keyCount.Load()) }

// Tombstones returns the range deletions.
func (t *Table) Tombstones() *base.Tombstones { return t.tombstones.Load() }

// Fullness returns how much of the table is used, from 0 to 1. Only the writer may call it.
func (t *Table) Fullness() float64 {
	return min(1, max(float64(t.space.used)/float64(t.space.limit), float64(t.chargedKeys())/float64(t.space.maxKeys)))
}

func (s *shared) chargedKeys() int { return s.space.keys + int(s.treeKeys.Load())/treeKeysPerKey }

// Size returns the bytes in use. Only the writer may call it.
func (t *Table) Size() int64 { return t.space.used }

// Held returns the memory that the table has taken, apart from B-trees. Only the writer may call it.
func (t *Table) Held() int64 { return t.space.held }

// Fits reports whether a batch of count operations and size bytes can be added.
// Only the writer may call it.
func (t *Table) Fits(count, size int) bool {
	return count <= t.space.maxKeys-t.chargedKeys() && t.space.used+cost(count, size) <= t.space.limit && t.tables < maxTables
}

func cost(count, size int) int64 { return int64(size) + int64(count)*entryOverhead }

// Prefetch starts to load the part of the index that an Add or Get with hash will read.
func (t *Table) Prefetch(hash uint64) { t.hashed.Load().prefetch(hash) }

// Add copies e into the table of its keyspace. Its sequence number must be the highest so far, and
// hash must be HashIn(e.Keyspace, e.Key).
func (t *Table) Add(e *base.Entry, hash uint64) {
	if e.Keyspace != t.keyspace {
		t = t.open(e.Keyspace)
	}
	if e.Kind == base.KindDeleteRange {
		before := t.tombstones.Load()
		after := before.With(base.RangeTombstone{Range: base.Range{Start: e.Key, End: e.Value}, Seq: e.Seq})
		t.charge(after.Size() - before.Size())
		t.tombstones.Store(after)
		return
	}
	n, r := t.find(e.Key, hash)
	if n != nil {
		t.addVersion(n, r, e)
	} else {
		r = t.newNode(e)
		t.addKey(r, hash)
	}
	if t.isLarge(e) {
		t.listLarge(r)
	}
}

// Get sets e to the newest version of key at or below seq, and reports whether there
// is one. The entry points into the table. Range deletions are not applied.
func (t *Table) Get(key []byte, hash, seq uint64, e *base.Entry) bool {
	n, _ := t.find(key, hash)
	return n != nil && t.visible(n, seq, e)
}

// Versions is Get, and then yields e as that version and as each older one.
func (t *Table) Versions(key []byte, hash, seq uint64, e *base.Entry) iter.Seq[*base.Entry] {
	return func(yield func(*base.Entry) bool) {
		n, _ := t.find(key, hash)
		if n == nil {
			return
		}
		e.Key = n.key()
		for v := t.arena.newestAt(n, seq); v != nil; v = t.arena.version(v.older) {
			if v.read(e); !yield(e) || v.older == 0 {
				return
			}
		}
	}
}

// find returns the node of key and its ref, or nil.
func (t *Table) find(key []byte, hash uint64) (*node, ref) {
	hashed := *t.hashed.Load()
	for i := hashed.home(hash); ; i = hashed.after(i) {
		b := &hashed[i]
		tags := b.tags.Load()
		for m := matches(tags, hash); m != 0; m &= m - 1 {
			r := b.refs[lane(m)]
			if n := t.arena.node(r); n.keyLen&^keyLenMask == t.mark && bytes.Equal(n.key(), key) {
				return n, r
			}
		}
		if !full(tags) {
			return nil, 0
		}
	}
}

// arrivedBy returns how many keys have a version at or below seq, given that the first
// from do and that none past the first to is of interest.
func (t *Table) arrivedBy(seq uint64, from, to uint32) uint32 {
	if from >= to || t.arrival(to-1) <= seq {
		return to
	}
	return from + uint32(sort.Search(int(to-from), func(i int) bool { return t.arrival(from+uint32(i)) > seq }))
}

// arrival returns the sequence number at which the i'th key was first written.
func (t *Table) arrival(i uint32) uint64 { return t.arena.firstVersion((*t.keys.Load())[i]).seq() }
