package memtable

import (
	"runtime"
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
	runSpace  []uint64
	treeNodes *btree.FreeListG[item] // nil until a large table is scanned
	// Readers can keep more than count tables alive. What is lent counts against what is
	// kept, so that the surplus goes when they let go.
	lent loan
}

// A loan is what memtables have of a pool.
type loan struct {
	tables, indexes, chunks int
	bytes                   int64 // apart from those: small chunks and indexes, long records, range tombstones
}

// lend records that the memtable has taken more. It needs the pool's lock.
func (s *shared) lend(more loan) {
	s.loan.add(more, +1)
	s.pool.lent.add(more, +1)
}

func (l *loan) add(o loan, sign int) {
	*l = loan{l.tables + sign*o.tables, l.indexes + sign*o.indexes, l.chunks + sign*o.chunks, l.bytes + int64(sign)*o.bytes}
}

// forgive ends the loan of a memtable that was left to the collector, as those of a closed store are.
// Other stores may go on using the pool.
func (p *Pool) forgive(l *loan) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lent.add(*l, -1)
}

// indexes are the parts of a table whose size follows from its limit on keys.
type indexes struct {
	hashed hashIndex
	keys   []ref
}

func indexSize(keys int) int64 { return int64(keys/keysPerBucket+1)*32 + int64(keys)*4 }

// NewPool returns a pool of memtables of the given size, from 4 KiB to 2 GiB, which
// keeps the memory of at most count of them.
func NewPool(size int64, count int) *Pool {
	return &Pool{size: size, chunkWords: chunkWords(size), count: count}
}

func chunkWords(size int64) int { return int(min(max(size/16, 1<<10), maxChunkSize) / 8) }

// Footprint bounds the memory of count memtables of the given size, with the B-trees
// that scans add to them and the space that a flush sorts in. A key takes 16 bytes in that
// space, and up to 54 in a tree, for which a memtable that is scanned as it fills takes fewer keys.
func Footprint(size int64, count int) int64 {
	return int64(count)*(size+size/8*3) + size/8
}

// New returns an empty memtable. It is larger than the pool's size only if a batch
// of count operations and size bytes would not fit otherwise.
func (p *Pool) New(count, size int) *Table {
	t := p.NewSmall(count, size)
	hashed := t.takeIndexes()
	t.borrow(-t.hashed.Swap(&hashed).size())
	t.space.nextWords = t.space.chunkWords
	return t
}

// NewSmall is New for a memtable that may never fill. It takes its memory as it grows.
func (p *Pool) NewSmall(count, size int) *Table {
	keys := max(count, p.usualKeys())
	limit := max(p.size-indexSize(keys), cost(count, size))
	// A larger table has larger chunks, or a ref could not number them all.
	// None is given up with less than an eighth of that size in it, apart from the first few.
	words := max(p.chunkWords, chunkWords(limit))
	chunks := 2 + wordBits + limit/int64(words)
	t := &Table{arena: make(arena, min(chunks, 1<<(32-wordBits)))}
	t.shared = &shared{
		pool: p, loan: new(loan), first: t, last: t, largeSize: int(max(minLargeSize, limit/maxLarge)),
		space: space{limit: limit, maxKeys: keys, chunkWords: words, nextWords: min(firstWords, words), held: tableCost + chunks*24},
	}
	hashed := newHashIndex(0)
	t.hashed.Store(&hashed)
	t.borrow(hashed.size())
	t.keys.Store(new([]ref))
	p.mu.Lock()
	defer p.mu.Unlock()
	t.lend(loan{tables: 1})
	runtime.AddCleanup(t.shared, p.forgive, t.loan)
	return t
}

func (p *Pool) usualKeys() int { return int(p.size / bytesPerKey) }

func (s *shared) fullIndexes() indexes {
	p, keys := s.pool, s.space.maxKeys
	if keys <= p.usualKeys() {
		if x, ok := take(s, &p.indexes, loan{indexes: 1}); ok {
			return x
		}
	}
	return indexes{newHashIndex(keys), make([]ref, keys)}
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
	t.space.held += int64(words) * 8
	if chunk, ok := take(t.shared, &p.chunks, loan{chunks: 1}); ok {
		return chunk
	}
	return make([]uint64, words)
}

// charge is borrow for memory that also counts against the memtable's limit.
func (s *shared) charge(size int64) {
	s.space.used += size
	s.borrow(size)
}

// borrow records that the memtable holds size more bytes outside the pool's chunks. The pool
// keeps that much less.
func (s *shared) borrow(size int64) {
	s.space.held += size
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	s.lend(loan{bytes: size})
	if keep := p.chunksToKeep(); keep < len(p.chunks) {
		p.chunks = slices.Delete(p.chunks, keep, len(p.chunks))
	}
}

// chunksToKeep returns how many free chunks the pool has room for. It needs p.mu.
func (p *Pool) chunksToKeep() int {
	room := int64(p.count)*(p.size*15/16) - p.lent.bytes // the indexes take the rest
	return max(0, 1+int(room/8/int64(p.chunkWords))-p.lent.chunks)
}

// take counts one more as lent, which the caller makes if the list is empty.
func take[T any](s *shared, list *[]T, one loan) (last T, ok bool) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.lend(one)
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
	for t := t.first; t != nil; t = t.next.Load() {
		if t.ordered.tree != nil {
			t.ordered.tree.Clear(true)
		}
	}
	x := indexes{*t.hashed.Load(), *t.first.keys.Load()}
	pooled := t.full.Load() && len(x.keys) == p.usualKeys()
	if pooled {
		clear(x.hashed)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if run := t.ordered.run.Load(); run != nil && cap(run.levels[0]) > cap(p.runSpace) {
		p.runSpace = run.levels[0]
	}
	p.lent.add(*t.loan, -1)
	*t.loan = loan{}
	// A new table starts a moment before a flushed one is released, so there is room for
	// one more index and one more chunk.
	if pooled && p.lent.indexes+len(p.indexes) <= p.count {
		p.indexes = append(p.indexes, x)
	}
	for _, chunk := range t.arena {
		if len(chunk) == p.chunkWords && len(p.chunks) < p.chunksToKeep() {
			p.chunks = append(p.chunks, chunk)
		}
	}
}

// Close drops the memory that the pool keeps.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop()
}

// Trim is Close, if every table has been released. The pool can still be used.
func (p *Pool) Trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lent.tables == 0 {
		p.drop()
	}
}

func (p *Pool) drop() {
	p.chunks, p.indexes, p.sorting, p.runSpace, p.treeNodes = nil, nil, nil, nil, nil
}

// newTree gives recycled nodes only to a large table, since the list of them is large too.
func (p *Pool) newTree(large bool) *btree.BTreeG[item] {
	if !large {
		return btree.NewG(degree, less)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.treeNodes == nil {
		p.treeNodes = btree.NewFreeListG[item](p.usualKeys() / degree * p.count)
	}
	return btree.NewWithFreeListG(degree, less, p.treeNodes)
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

// takeRunSpace returns room for a run of n keys, which the pool gets back with its table.
func (p *Pool) takeRunSpace(n int) []uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if words := p.runSpace; cap(words) >= n {
		p.runSpace = nil
		return words
	}
	return make([]uint64, 0, n)
}
