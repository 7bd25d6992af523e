package memtable

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/btree"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/pin"
)

const (
	degree = 32
	// keysPerLock is how many keys go into the tree before readers are let in again.
	keysPerLock = 256
	// keysPerRound is how many keys of a long backlog are sorted and inserted before they count.
	keysPerRound = 32 << 10
	// A scan that lacks no more than shortBacklog keys inserts them without waiting for a round.
	shortBacklog = 4 * keysPerLock
)

// orderedIndex is a B-tree with one item for each of a table's first count keys, and
// perhaps for some later ones.
type orderedIndex struct {
	_     [64]byte // scans write what follows, and lookups read what lies before it
	gate  pin.Gate // guards tree, which allows no reads during a write
	tree  *btree.BTreeG[item]
	count atomic.Uint32 // grows only while gate is locked
	round sync.Mutex    // keeps scans from each sorting the same long backlog
}

// An item holds its key's first 16 bytes, so that few comparisons visit the arena.
type item struct {
	high, low uint64
	node      *node
}

func newItem(n *node) item {
	key := n.key()
	return item{base.Head(key), base.Head(key[min(8, len(key)):]), n}
}

func less(a, b item) bool {
	switch {
	case a.high != b.high:
		return a.high < b.high
	case a.low != b.low:
		return a.low < b.low
	}
	return bytes.Compare(a.node.key(), b.node.key()) < 0
}

// catchUp makes the tree hold at least the first count keys.
func (t *Table) catchUp(count uint32) {
	o := &t.ordered
	for o.count.Load()+shortBacklog < count {
		o.round.Lock()
		t.index(min(count, o.count.Load()+keysPerRound))
		o.round.Unlock()
	}
	t.index(count)
}

// index inserts those of the first count keys that the tree lacks. It does no harm if
// another goroutine inserts the same keys meanwhile.
func (t *Table) index(count uint32) {
	o := &t.ordered
	done := o.count.Load()
	if done >= count {
		return
	}
	if count-done < radixMin {
		t.lockTree()
		for _, r := range t.nodes(count)[min(o.count.Load(), count):] {
			o.tree.ReplaceOrInsert(newItem(t.arena.node(r)))
		}
		t.unlockTree(count)
		return
	}
	// In key order, each insertion finds its path in the processor's cache.
	order := t.sorted(t.nodes(count)[done:])
	defer t.pool.returnSortSpace(order)
	left := len(order)
	for part := range slices.Chunk(order, keysPerLock) {
		t.lockTree()
		for i, word := range part {
			t.arena.prefetchFrom(part, i)
			o.tree.ReplaceOrInsert(newItem(t.arena.node(ref(word))))
		}
		if left -= len(part); left == 0 {
			done = count
		}
		t.unlockTree(done)
	}
}

func (t *Table) lockTree() {
	t.ordered.gate.Lock()
	if t.ordered.tree == nil {
		t.ordered.tree = t.pool.newTree(t.full.Load())
	}
}

// unlockTree also records that the tree holds the first count keys.
func (t *Table) unlockTree(count uint32) {
	if count > t.ordered.count.Load() {
		t.ordered.count.Store(count)
	}
	t.ordered.gate.Unlock()
}
