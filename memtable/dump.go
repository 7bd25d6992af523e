package memtable

import (
	"bytes"
	"sort"

	"github.com/winnow/winnow/internal/base"
)

// lookahead is how many keys ahead of an iterator the arena is prefetched.
const lookahead = 8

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
	return &Dump{table: t, seq: seq, order: t.sorted(t.keys[:t.Len()])}
}

// Bounds returns the least range that holds every key, if there is a key.
func (d *Dump) Bounds() (r base.Range, ok bool) {
	if len(d.order) == 0 {
		return r, false
	}
	first, last := d.table.arena.key(d.order[0]), d.table.arena.key(d.order[len(d.order)-1])
	return base.Range{Start: bytes.Clone(first), End: base.Successor(last)}, true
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
			if ahead := d.at + lookahead; ahead < len(d.order) {
				arena.node(ref(d.order[ahead])).prefetch()
				arena.version(ref(arena.node(ref(d.order[ahead-lookahead/2])).newest.Load())).prefetch()
			}
			n := arena.node(ref(d.order[d.at]))
			d.entry.Key, d.older = n.key(), ref(n.newest.Load())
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
