package memtable

import (
	"iter"
	"sync/atomic"
)

const (
	// A node has the number of its keyspace's table in the bits that its key's length leaves.
	keyLenBits = 17
	// A memtable counts as full at this many keyspaces. The batch that gets it there adds no more
	// than base.MaxKeyspaces, so their numbers fit.
	maxTables = 1 << (31 - keyLenBits)
	// tableCost is about the memory of a Table.
	tableCost = 2560
)

// A directory finds the tables of keyspaces by open addressing. It is never more than half full.
type directory []atomic.Pointer[Table]

func (d directory) place(keyspace uint32) *atomic.Pointer[Table] {
	for i := keyspace * 0x9E3779B1 >> 12; ; i++ {
		p := &d[i&uint32(len(d)-1)]
		if t := p.Load(); t == nil || t.keyspace == keyspace {
			return p
		}
	}
}

// In returns the table of a keyspace, or nil if nothing was written to that.
func (t *Table) In(keyspace uint32) *Table {
	if keyspace == t.keyspace {
		return t
	}
	return t.lookUp(keyspace)
}

func (s *shared) lookUp(keyspace uint32) *Table {
	if keyspace == 0 {
		return s.first
	}
	if d := s.directory.Load(); d != nil {
		// A free place may have been given to another keyspace since.
		if t := d.place(keyspace).Load(); t != nil && t.keyspace == keyspace {
			return t
		}
	}
	return nil
}

// Keyspaces yields the table of each keyspace that has been written to, in the same order every time.
func (t *Table) Keyspaces() iter.Seq2[uint32, *Table] {
	return func(yield func(uint32, *Table) bool) {
		for t := t.first; t != nil; t = t.next.Load() {
			if (t.Len() > 0 || t.Tombstones() != nil) && !yield(t.keyspace, t) {
				return
			}
		}
	}
}

// open is In for the writer, which makes the table if there is none.
func (s *shared) open(keyspace uint32) *Table {
	if t := s.lookUp(keyspace); t != nil {
		return t
	}
	s.tables++
	t := &Table{shared: s, arena: s.first.arena, keyspace: keyspace, mark: uint32(s.tables) << keyLenBits}
	t.keys.Store(new([]ref))
	s.charge(tableCost)
	s.last.next.Store(t)
	s.last = t
	if d := s.directory.Load(); d != nil && 2*s.tables <= len(*d) {
		d.place(keyspace).Store(t)
		return t
	}
	size := 16
	for size < 4*s.tables {
		size *= 2
	}
	d := make(directory, size)
	for t := s.first.next.Load(); t != nil; t = t.next.Load() {
		d.place(t.keyspace).Store(t)
	}
	s.directory.Store(&d)
	return t
}
