package read

import (
	"bytes"
	"encoding/binary"

	"github.com/winnow/winnow/memtable"
)

// A writer may not run the operator, so a hot key gathers a long chain of operands in its memtable.
// A read that has walked at least this many entries leaves a memo of the value in the cache, and
// the next merges only the operands since.
//
// A memo is the key's value as of one write, so no later write makes it stale.
const worthRemembering = 4

// The newest memo is of no use to a reader that began before it. So a long chain has more places:
// a ring with one memo from each of the last few stretches of writes, and one for an older snapshot.
const (
	newestPlace = 0
	ringPlaces  = 4
	oldPlace    = ringPlaces + 1
	places      = oldPlace + 1 // those for a query that is KeyOnly follow
	longChain   = 64
	stretchBits = 12
)

// A memo is the numbers of merged, the clock's time, the keyspace, the length of the key, the key and the value.
const memoHeader = 56

var le = binary.LittleEndian

func (l *lookup) memoAt(key []byte, place uint64) (file uint64, offset int64) {
	if l.query.KeyOnly {
		place += places
	}
	return l.reader.memos, int64(memtable.HashIn(l.keyspace.ID, key) + place + 2*places*l.View.Generation)
}

// recall returns the key's newest memo that the lookup may use, as far as it knows its time, and the
// seq of its newest of all. A seq of 0 stands for none. The value is the cache's.
func (l *lookup) recall(key []byte) (memo merged, newest uint64) {
	memo = l.memoIn(key, newestPlace)
	if newest = memo.seq; newest <= l.Seq {
		return memo, newest
	}
	memo = merged{}
	for place := uint64(1); place < places; place++ {
		if m := l.memoIn(key, place); m.seq > memo.seq && m.seq <= l.Seq {
			memo = m
		}
	}
	return memo, newest
}

func (l *lookup) memoIn(key []byte, place uint64) merged {
	b := l.reader.parts.Tree.Tables.Cache.Kept(l.memoAt(key, place))
	if b == nil || le.Uint32(b[48:]) != l.keyspace.ID || !bytes.Equal(b[memoHeader:][:le.Uint32(b[52:])], key) {
		return merged{}
	}
	m := merged{
		value: b[memoHeader+len(key):], seq: le.Uint64(b), length: le.Uint64(b[8:]),
		expiry: int64(le.Uint64(b[16:])), from: int64(le.Uint64(b[24:])), until: int64(le.Uint64(b[32:])),
	}
	if l.timed && (l.time < m.from || l.time >= m.until || l.time < int64(le.Uint64(b[40:])) && l.outdated()) {
		return merged{}
	}
	return m
}

// outdated reports whether a compaction may have dropped, as expired, operands that the lookup still
// counts. A later memo would know nothing of those. Only a snapshot's time is respected.
func (l *lookup) outdated() bool {
	s := l.query.Snapshot
	return (s == nil || s.Err() != nil) && l.View.Keyspaces != l.reader.parts.Tree.Peek().Keyspaces
}

// remember keeps the resolver's value, given the seq of the key's newest memo.
func (r *resolver) remember(newest uint64) {
	if s := r.query.Snapshot; s != nil && !s.Settled() { // the number of a write that fails is used again
		return
	}
	m := &r.merged
	b := r.blob[:0]
	for _, n := range [...]uint64{m.seq, m.length, uint64(m.expiry), uint64(m.from), uint64(m.until), uint64(r.reader.parts.Tree.Clock.Latest())} {
		b = le.AppendUint64(b, n)
	}
	b = le.AppendUint32(le.AppendUint32(b, r.keyspace.ID), uint32(len(r.key)))
	r.blob = append(append(b, r.key...), m.value...)
	keep := func(place uint64) {
		file, offset := r.memoAt(r.key, place)
		r.reader.parts.Tree.Tables.Cache.Keep(file, offset, r.blob)
	}
	if m.seq > newest {
		keep(newestPlace)
	}
	switch stretch := m.seq >> stretchBits; {
	case m.length < longChain:
	case m.seq < newest:
		keep(oldPlace)
	case stretch != newest>>stretchBits:
		keep(1 + stretch%ringPlaces)
	}
}
