package memtable

import (
	"bytes"
	"math"
	"slices"

	"github.com/winnow/winnow/internal/base"
)

// An iterator copies firstRun nodes out of the index after a seek, and more each
// time that it runs out.
const (
	firstRun = 8
	maxRun   = 256
)

// Iterator is a base.Iterator over the newest version of each key at or below a
// sequence number. The B-tree has no cursor, so it copies short runs of nodes.
type Iterator struct {
	table        *Table
	seq          uint64
	keys         uint32 // how many keys the tree must hold
	placeholders bool   // set by InitScan

	run      []*node // in the order of travel
	at       int
	want     int   // the length asked of run; a shorter one reached the end
	skip     *node // where the last run ended
	reverse  bool
	end      item // a forward scan stops at an item whose first 16 bytes are above these
	endKey   []byte
	fromTree []*node
	collect  func(item) bool
	pivot    []uint64
	entry    base.Entry
}

// Init points the iterator at t, keeping its buffers. Every write up to seq must be in t.
func (it *Iterator) Init(t *Table, seq uint64) {
	it.init(t, seq, t.keysToScan(seq), false)
}

// InitScan is like Init, but no move passes over keys that have no version at or below seq.
// The iterator may give such a key as a placeholder: an entry whose Seq is base.MaxSeq,
// which the caller skips. So the caller can stop at the end of its range.
func (it *Iterator) InitScan(t *Table, seq uint64) {
	it.init(t, seq, t.keysToScan(seq), true)
}

// keysToScan returns how many keys the tree must hold for a scan at seq, and 0 if that sees none.
func (t *Table) keysToScan(seq uint64) uint32 {
	indexed, count := t.ordered.count.Load(), t.keyCount.Load()
	if count == 0 || t.arrival(0) > seq {
		return 0
	}
	return t.arrivedBy(seq, indexed, count)
}

// StopAt lets the iterator leave out keys above end, until its next Init. A nil end is no bound.
func (it *Iterator) StopAt(end []byte) {
	if it.endKey = end; end != nil {
		it.end = item{high: base.Head(end), low: base.Head(end[min(8, len(end)):])}
	}
}

func (it *Iterator) init(t *Table, seq uint64, keys uint32, placeholders bool) {
	it.table = t
	it.seq = seq
	it.keys = keys
	it.endKey = nil
	it.end = item{high: math.MaxUint64, low: math.MaxUint64}
	it.placeholders = placeholders
	if it.collect == nil {
		it.collect = func(i item) bool {
			if !it.reverse && (i.high > it.end.high || i.high == it.end.high && i.low > it.end.low) {
				return false
			}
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
	clear(it.fromTree[:cap(it.fromTree)])
	it.table, it.endKey = nil, nil
	it.skip = nil
	it.entry = base.Entry{}
}

// SeekGE implements base.Iterator.
func (it *Iterator) SeekGE(key []byte) *base.Entry {
	return it.seek(it.pivotFor(key), nil, false)
}

// SeekLT implements base.Iterator.
func (it *Iterator) SeekLT(key []byte) *base.Entry {
	equal, _ := it.table.find(key, HashIn(it.table.keyspace, key))
	e := it.seek(it.pivotFor(key), equal, true)
	if equal == nil && e != nil && e.Seq == base.MaxSeq && bytes.Equal(e.Key, key) {
		return it.Next() // key was written and indexed since the lookup above
	}
	return e
}

// Last implements base.Iterator.
func (it *Iterator) Last() *base.Entry { return it.seek(nil, nil, true) }

func (it *Iterator) seek(pivot, skip *node, reverse bool) *base.Entry {
	it.reverse = reverse
	it.want = firstRun
	it.skip = skip
	if it.table.ordered.count.Load() < it.keys {
		it.table.catchUp(it.keys)
	}
	it.fill(pivot)
	return it.Next()
}

func (it *Iterator) pivotFor(key []byte) *node { return looseNode(&it.pivot, key) }

// fill copies the run that starts at pivot, or at the last key if that is nil.
func (it *Iterator) fill(pivot *node) {
	it.run, it.at = it.run[:0], 0
	if it.keys == 0 {
		return
	}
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
	sorted := o.run.Load()
	inside.Leave()
	if sorted != nil {
		it.mergeIn(sorted, pivot)
	}
}

// mergeIn adds the nodes of sorted to those that fill has taken from the tree.
func (it *Iterator) mergeIn(sorted *sortedRun, pivot *node) {
	a, all := sorted.arena, sorted.levels[0]
	from, to := 0, len(all)
	if pivot != nil && !it.reverse {
		if from = sorted.search(pivot.key()); from < to && a.node(ref(all[from])) == it.skip {
			from++
		}
		if it.endKey != nil {
			to = max(from, sorted.search(it.endKey))
		}
	} else if pivot != nil {
		to = sorted.search(pivot.key()) // in reverse the pivot is never wanted
	}
	it.run, it.fromTree = it.fromTree[:0], it.run
	for i := range min(it.want, to-from) {
		if i += from; it.reverse {
			i = to - 1 - (i - from)
		}
		it.run = append(it.run, a.node(ref(all[i])))
	}
	for _, n := range it.run[:min(len(it.run), burst)] {
		n.prefetch()
	}
	at := 0
	for _, n := range it.fromTree {
		for at < len(it.run) && bytes.Compare(it.run[at].key(), n.key()) < 0 != it.reverse {
			at++
		}
		if at == it.want {
			break
		}
		it.run = slices.Insert(it.run[:min(len(it.run), it.want-1)], at, n)
		at++
	}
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
			n := it.run[it.at]
			it.at++
			if it.table.visible(n, it.seq, &it.entry) {
				return &it.entry
			}
			if it.placeholders {
				it.entry = base.Entry{Key: n.key(), Seq: base.MaxSeq, Expiry: base.Never}
				return &it.entry
			}
		}
		if len(it.run) < it.want {
			return nil
		}
		it.skip = it.run[len(it.run)-1]
		it.want = min(4*it.want, maxRun)
		it.fill(it.skip)
	}
}

// Prev implements base.Iterator.
func (it *Iterator) Prev() *base.Entry { return it.Next() }

// Err returns nil: a memtable cannot fail.
func (it *Iterator) Err() error { return nil }
