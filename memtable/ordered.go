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
	// All keys are sorted into a new run if at least so many are lacking, and those are a third of them.
	leastForRun = 2 * shortBacklog
)

// orderedIndex has each of a table's first count keys, and perhaps some later ones: those that came
// in bulk in a run, and the rest in a B-tree.
type orderedIndex struct {
	_     [64]byte                  // scans write what follows, and lookups read what lies before it
	gate  pin.Gate                  // guards tree, which allows no reads during a write, and changes of run
	run   atomic.Pointer[sortedRun] // nil if there is none
	tree  *btree.BTreeG[item]
	most  int           // keys that tree has had at once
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

// catchUp makes the index hold at least the first count keys.
func (t *Table) catchUp(count uint32) {
	o := &t.ordered
	for o.count.Load()+shortBacklog < count {
		o.round.Lock()
		if done := o.count.Load(); done+leastForRun <= count && count-done >= done/2 {
			t.sortAll(count)
		} else {
			t.index(min(count, done+keysPerRound))
		}
		o.round.Unlock()
	}
	for o.count.Load() < count {
		t.index(count)
	}
}

// sortAll makes a run of the first count keys, and empties the tree.
func (t *Table) sortAll(count uint32) {
	order := t.sorted(t.nodes(count))
	defer t.pool.returnSortSpace(order)
	run := newSortedRun(t.arena, order, t.pool.takeRunSpace(len(order)))
	o := &t.ordered
	t.lockTree()
	if o.count.Load() > count { // short backlogs have overtaken it
		t.unlockTree(0)
		return
	}
	o.tree.Clear(true)
	o.run.Store(run)
	t.unlockTree(count)
}

// index inserts into the tree those of the first count keys that the index lacks. It does no harm if
// another goroutine inserts the same keys meanwhile, and gives up if one makes a new run.
func (t *Table) index(count uint32) {
	o := &t.ordered
	run := o.run.Load()
	done := o.count.Load()
	if run != nil { // it is stored a moment before its count
		done = max(done, uint32(len(run.levels[0])))
	}
	if done >= count || count-done < radixMin {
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
		if t.lockTree(); o.run.Load() != run {
			t.unlockTree(0)
			return
		}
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

// unlockTree also records that the index holds the first count keys.
func (t *Table) unlockTree(count uint32) {
	o := &t.ordered
	if count > o.count.Load() {
		o.count.Store(count)
	}
	if more := o.tree.Len() - o.most; more >= keysPerLock { // seldom, since every write reads the sum
		o.most += more
		t.treeKeys.Add(int32(more))
	}
	o.gate.Unlock()
}
