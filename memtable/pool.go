package memtable

import (
	"slices"
	"sync"

	"github.com/google/btree"
)

// Pool makes memtables and recycles their memory, so that writing makes no garbage.
type Pool struct {
	size       int64
	chunkWords int
	count      int

	mu        sync.Mutex // guards what follows
	chunks    [][]uint64
	indexes   []indexes
	sorting   []uint64
	treeNodes *btree.FreeListG[item]
	// Readers can keep more than count tables alive. What is lent counts against what is
	// kept, so that the surplus goes when they let go.
	lentTables, lentChunks int
	lentBytes              int64 // what tables hold apart from those: long records and range tombstones
}

// indexes are the parts of a table whose size follows from its limit on keys.
type indexes struct {
	hashed hashIndex
	keys   []ref
}

func newIndexes(keys int) indexes {
	return indexes{make(hashIndex, keys/keysPerBucket+1), make([]ref, keys)}
}

func (x indexes) size() int64 { return int64(len(x.hashed))*32 + int64(len(x.keys))*4 }

// NewPool returns a pool of memtables of the given size, from 4 KiB to 2 GiB, which
// keeps the memory of at most count of them.
func NewPool(size int64, count int) *Pool {
	return &Pool{
		size:       size,
		chunkWords: chunkWords(size),
		count:      count,
		treeNodes:  btree.NewFreeListG[item](int(size/bytesPerKey) / degree * count),
	}
}

func chunkWords(size int64) int { return int(min(max(size/16, 1<<10), maxChunkSize) / 8) }

// Footprint bounds the memory of count memtables of the given size, with the B-trees
// that scans add to them and the space that a flush sorts in. A key takes up to 54 bytes
// in a tree and 16 in that space, which bytesPerKey leaves room for.
func Footprint(size int64, count int) int64 {

	return int64(count)*(size+size/8*3) + size/8
}

// New returns an empty memtable. It is larger than the pool's size only if a batch
// of count operations and size bytes would not fit otherwise.
func (p *Pool) New(count, size int) *Table {
	x := p.takeIndexes(count)
	limit := max(p.size-x.size(), cost(count, size))
	// A larger table has larger chunks, or a ref could not number them all.
	// None is given up with less than an eighth of that size in it.
	words := max(p.chunkWords, chunkWords(limit))
	chunks := 2 + limit/int64(words)
	return &Table{
		pool:      p,
		hashed:    x.hashed,
		keys:      x.keys,
		largeSize: int(max(minLargeSize, limit/maxLarge)),
		arena:     make(arena, min(chunks, 1<<(32-wordBits))),
		space:     space{limit: limit, chunkWords: words},
	}
}

func (p *Pool) usualKeys() int { return int(p.size / bytesPerKey) }

func (p *Pool) takeIndexes(keys int) indexes {
	if keys <= p.usualKeys() {
		if x, ok := take(&p.mu, &p.indexes, &p.lentTables); ok {
			return x
		}
	}
	return newIndexes(max(keys, p.usualKeys()))
}

// takeChunk charges t for what the allocator adds to a chunk that is not the pool's.
func (t *Table) takeChunk(words int) []uint64 {
	p := t.pool
	if words != p.chunkWords {
		chunk := slices.Grow([]uint64(nil), words)
		t.space.used += int64(cap(chunk)-words) * 8
		t.borrow(int64(cap(chunk)) * 8)
		return chunk[:words]
	}
	if chunk, ok := take(&p.mu, &p.chunks, &p.lentChunks); ok {
		return chunk
	}
	return make([]uint64, words)
}

// borrow records that t holds size more bytes outside the pool's chunks. The pool
// keeps that much less.
func (t *Table) borrow(size int64) {
	t.space.borrowed += size
	p := t.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lentBytes += size
	if keep := p.chunksToKeep(); keep < len(p.chunks) {
		p.chunks = slices.Delete(p.chunks, keep, len(p.chunks))
	}
}

// chunksToKeep returns how many free chunks the pool has room for. It needs p.mu.
func (p *Pool) chunksToKeep() int {
	room := int64(p.count)*(p.size*15/16) - p.lentBytes // the indexes take the rest
	return max(0, 1+int(room/8/int64(p.chunkWords))-p.lentChunks)
}

// take counts one more as lent, which the caller makes if the list is empty.
func take[T any](mu *sync.Mutex, list *[]T, lent *int) (last T, ok bool) {
	mu.Lock()
	defer mu.Unlock()
	*lent++
	n := len(*list)
	if n == 0 {
		return last, false
	}
	last, (*list)[n-1] = (*list)[n-1], last
	*list = (*list)[:n-1]
	return last, true
}

// Release gives the table's memory back to its pool. Nobody may still be reading it.
func (t *Table) Release() {
	p := t.pool
	if t.ordered.tree != nil {
		t.ordered.tree.Clear(true)
	}
	clear(t.hashed)
	p.mu.Lock()
	defer p.mu.Unlock()
	// A new table starts a moment before a flushed one is released, so there is room for
	// one more index and one more chunk.
	if len(t.keys) == p.usualKeys() {
		if p.lentTables--; p.lentTables+len(p.indexes) <= p.count {
			p.indexes = append(p.indexes, indexes{t.hashed, t.keys})
		}
	}
	p.lentBytes -= t.space.borrowed
	for _, chunk := range t.arena {
		if len(chunk) == p.chunkWords {
			if p.lentChunks--; len(p.chunks) < p.chunksToKeep() {
				p.chunks = append(p.chunks, chunk)
			}
		}
	}
}

// Close drops the memory that the pool keeps.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.chunks = nil
	p.indexes = nil
	p.sorting = nil
	p.treeNodes = btree.NewFreeListG[item](0)
}

func (p *Pool) newTree() *btree.BTreeG[item] {
	p.mu.Lock()
	defer p.mu.Unlock()
	return btree.NewWithFreeListG(degree, less, p.treeNodes)
}

// space is the writer's account of a table's arena.
type space struct {
	used, limit int64
	borrowed    int64 // the part of Pool.lentBytes that is this table's
	chunkWords  int
	chunks      int // the number of the newest chunk
	next        ref // the first free word of the chunk being filled
	free        int // words from there on
}

// alloc returns room for a record. A long one gets a chunk to itself.
func (t *Table) alloc(words int) ref {
	s := &t.space
	s.used += int64(words) * 8
	if words > s.free {
		if words > s.chunkWords/8 {
			return t.addChunk(t.takeChunk(words))
		}
		chunk := t.takeChunk(s.chunkWords)
		s.used += int64(s.free) * 8
		s.next, s.free = t.addChunk(chunk), len(chunk)
	}
	r := s.next
	s.next, s.free = r+ref(words), s.free-words
	return r
}

func (t *Table) addChunk(chunk []uint64) ref {
	t.space.chunks++
	t.arena[t.space.chunks] = chunk
	return ref(t.space.chunks) << wordBits
}

// borrowSortSpace returns n words, to be handed to returnSortSpace after use.
func (p *Pool) borrowSortSpace(n int) []uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if buf := p.sorting; cap(buf) >= n {
		p.sorting = nil
		return buf[:n]
	}
	return make([]uint64, n, max(n, min(2*n, 2*p.usualKeys())))
}

func (p *Pool) returnSortSpace(buf []uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if cap(buf) > cap(p.sorting) && cap(buf) <= 2*p.usualKeys() {
		p.sorting = buf
	}
}
