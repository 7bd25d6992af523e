package memtable

import (
	"bytes"
	"sync/atomic"

	"github.com/google/btree"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/pin"
)

const (
	degree = 32
	// An iterator copies this many nodes out of the tree after a seek, and more each
	// time that it runs out.
	firstRun = 8
	maxRun   = 256
)

// orderedIndex is a B-tree with one item for each of a table's first count keys.
type orderedIndex struct {
	_     [64]byte // scans write what follows, and lookups read what lies before it
	gate  pin.Gate // guards tree, which allows no reads during a write
	tree  *btree.BTreeG[item]
	count atomic.Uint32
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
	if o.count.Load() >= count {
		return
	}
	o.gate.Lock()
	defer o.gate.Unlock()
	if o.tree == nil {
		o.tree = t.pool.newTree()
	}
	count = t.keyCount.Load()
	missing := t.keys[o.count.Load():count]
	if len(missing) < radixMin {
		for _, r := range missing {
			o.tree.ReplaceOrInsert(newItem(t.arena.node(r)))
		}
	} else { // in key order, each insertion finds its path in the processor's cache
		order := t.sorted(missing)
		for i, word := range order {
			t.arena.prefetchFrom(order, i)
			o.tree.ReplaceOrInsert(newItem(t.arena.node(ref(word))))
		}
		t.pool.returnSortSpace(order)
	}
	o.count.Store(count)
}

// Iterator is a base.Iterator over the newest version of each key at or below a
// sequence number. The B-tree has no cursor, so it copies short runs of nodes.
type Iterator struct {
	table *Table
	seq   uint64
	keys  uint32 // how many keys the table had at Init

	run     []*node // in the order of travel
	at      int
	want    int   // the length asked of run; a shorter one reached the end
	skip    *node // where the last run ended
	reverse bool
	collect func(item) bool
	pivot   []uint64
	entry   base.Entry
}

// Init points the iterator at t, keeping its buffers. Every write up to seq must be in t.
func (it *Iterator) Init(t *Table, seq uint64) {
	it.table, it.seq, it.keys = t, seq, t.keyCount.Load()
	if it.collect == nil {
		it.collect = func(i item) bool {
			if i.node != it.skip {
				it.run = append(it.run, i.node)
			}
			return len(it.run) < it.want
		}
	}
}

// Release drops the iterator's pointers into its table.
func (it *Iterator) Release() {
	clear(it.run[:cap(it.run)])
	it.table, it.skip, it.entry = nil, nil, base.Entry{}
}

// SeekGE implements base.Iterator.
func (it *Iterator) SeekGE(key []byte) *base.Entry {
	it.reverse, it.want, it.skip = false, firstRun, nil
	it.fill(it.pivotFor(key))
	return it.Next()
}

// SeekLT implements base.Iterator.
func (it *Iterator) SeekLT(key []byte) *base.Entry {
	it.reverse, it.want, it.skip = true, firstRun, it.table.find(key, Hash(key))
	it.fill(it.pivotFor(key))
	return it.Next()
}

// Last implements base.Iterator.
func (it *Iterator) Last() *base.Entry {
	it.reverse, it.want, it.skip = true, firstRun, nil
	it.fill(nil)
	return it.Next()
}

func (it *Iterator) pivotFor(key []byte) *node { return looseNode(&it.pivot, key) }

// fill copies the run that starts at pivot, or at the last key if that is nil.
func (it *Iterator) fill(pivot *node) {
	it.run, it.at = it.run[:0], 0
	if it.keys == 0 {
		return
	}
	it.table.catchUp(it.keys)
	o := &it.table.ordered
	inside := o.gate.Enter()
	switch {
	case pivot == nil:
		o.tree.Descend(it.collect)
	case it.reverse:
		o.tree.DescendLessOrEqual(newItem(pivot), it.collect)
	default:
		o.tree.AscendGreaterOrEqual(newItem(pivot), it.collect)
	}
	inside.Leave()
}

// Next implements base.Iterator. It continues in the direction of the last seek.
func (it *Iterator) Next() *base.Entry {
	for {
		for it.at < len(it.run) {
			if it.at%burst == 0 {
				for _, n := range it.run[it.at:min(it.at+burst, len(it.run))] {
					n.prefetch()
				}
			}
			it.at++
			if it.table.visible(it.run[it.at-1], it.seq, &it.entry) {
				return &it.entry
			}
		}
		if len(it.run) < it.want {
			return nil
		}
		it.skip, it.want = it.run[len(it.run)-1], min(4*it.want, maxRun)
		it.fill(it.skip)
	}
}

// Prev implements base.Iterator.
func (it *Iterator) Prev() *base.Entry { return it.Next() }

// Err returns nil: a memtable cannot fail.
func (it *Iterator) Err() error { return nil }
