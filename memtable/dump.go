package memtable

import (
	"bytes"
	"sort"

	"github.com/winnow/winnow/internal/base"
)

// burst is how many nodes are prefetched together.
const burst = 16

// prefetchFrom starts to load a burst of nodes, if one begins at order[at].
func (a arena) prefetchFrom(order []uint64, at int) {
	if at%burst == 0 {
		for _, word := range order[at:min(at+burst, len(order))] {
			a.node(ref(word)).prefetch()
		}
	}
}

// Dump walks every version in a table, for a flush. It sorts the keys once,
// which is several times cheaper than filling the B-tree.
type Dump struct {
	table *Table
	seq   uint64
	order []uint64
	at    int
	older ref
	entry base.Entry
}

// NewDump returns a dump of the versions at or below seq. It must be closed.
func (t *Table) NewDump(seq uint64) *Dump {
	return &Dump{table: t, seq: seq, order: t.sorted(t.nodes(t.keyCount.Load()))}
}

// Bounds returns the least range that holds every key, if there is a key.
func (d *Dump) Bounds() (r base.Range, ok bool) {
	if len(d.order) == 0 {
		return r, false
	}
	first, last := d.table.arena.key(d.order[0]), d.table.arena.key(d.order[len(d.order)-1])
	return base.Range{Start: bytes.Clone(first), End: base.Successor(last)}, true
}

// Cuts returns the keys that divide the dump into so many parts, with as many keys each.
func (d *Dump) Cuts(parts int) (cuts [][]byte) {
	for i := 1; i < parts && parts <= len(d.order); i++ {
		cuts = append(cuts, bytes.Clone(d.table.arena.key(d.order[i*len(d.order)/parts])))
	}
	return cuts
}

// SeekGE moves to the newest version of the first key at or above key.
func (d *Dump) SeekGE(key []byte) *base.Entry {
	d.older = 0
	d.at = sort.Search(len(d.order), func(i int) bool { return bytes.Compare(d.table.arena.key(d.order[i]), key) >= 0 })
	return d.Next()
}

// Next moves to the next older version, or else to the next key.
func (d *Dump) Next() *base.Entry {
	arena := d.table.arena
	for {
		if d.older == 0 {
			if d.at == len(d.order) {
				return nil
			}
			arena.prefetchFrom(d.order, d.at)
			n := arena.node(ref(d.order[d.at]))
			d.entry.Key = n.key()
			d.older = ref(n.newest.Load())
			d.at++
		}
		v := arena.version(d.older)
		v.read(&d.entry)
		if d.older = v.older; d.entry.Seq <= d.seq {
			return &d.entry
		}
	}
}

// Err returns nil: a dump cannot fail.
func (d *Dump) Err() error { return nil }

// Close releases the dump's memory.
func (d *Dump) Close() { d.table.pool.returnSortSpace(d.order) }
