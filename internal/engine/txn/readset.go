package txn

import (
	"bytes"
	"iter"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/commit"
)

// fewKeys are searched without an index, and checked under the commit lock.
const fewKeys = 16

// A readSet is what a conditional write has read in one keyspace.
type readSet struct {
	keyspace uint32
	next     *readSet // in another keyspace
	keys     [][]byte
	index    map[string]struct{} // of keys, once they are more than a few
	spans    []*stretch
}

// A stretch is the keys that a scan has gone over since a seek.
type stretch struct {
	base.Range
	span base.Range // of the scan
}

func (r *readSet) addKey(key []byte) {
	if len(r.keys) < fewKeys {
		for _, known := range r.keys {
			if bytes.Equal(known, key) {
				return
			}
		}
	} else {
		if r.index == nil {
			r.index = map[string]struct{}{}
		}
		if _, known := r.index[string(key)]; known {
			return
		}
		r.index[string(key)] = struct{}{}
	}
	r.keys = append(r.keys, bytes.Clone(key))
}

// all yields r, which may be nil, and those that follow it.
func (r *readSet) all() iter.Seq[*readSet] {
	return func(yield func(*readSet) bool) {
		for r := r; r != nil && yield(r); {
			r = r.next
		}
	}
}

// allRanges returns all that was read, in every keyspace. If whole is set, each scan counts for all of its span.
func (r *readSet) allRanges(whole bool) commit.Ranges {
	ranges := commit.Ranges{}
	for r := range r.all() {
		ranges[r.keyspace] = r.ranges(whole)
	}
	return ranges
}

func (r *readSet) ranges(whole bool) []base.Range {
	ranges := make([]base.Range, 0, len(r.keys)+len(r.spans))
	for _, key := range r.keys {
		ranges = append(ranges, base.Range{Start: key, End: base.Successor(key)})
	}
	for _, s := range r.spans {
		if whole {
			ranges = append(ranges, s.span)
		} else {
			ranges = append(ranges, s.Range)
		}
	}
	return ranges
}

// A scan is the read.Transaction of one iterator.
type scan struct {
	txn     *Txn
	in      *keyspace
	writes  *overlayIterator
	span    base.Range
	read    *stretch
	reverse bool
}

func (s *scan) Writes() (base.Iterator, *base.Tombstones) {
	if s.writes = s.in.writes.source(); s.writes == nil {
		return nil, nil
	}
	return s.writes, s.writes.tombstones
}

func (s *scan) Chain() iter.Seq[*base.Entry] {
	return s.in.writes.chain(s.writes.at, s.writes.tombstones)
}
func (s *scan) HoldsUntil(time int64)   { s.txn.expiry = min(s.txn.expiry, time) }
func (s *scan) Err() error              { return s.txn.snapshot.Err() }
func (s *scan) FoundEmpty(r base.Range) { s.in.writes.hide(r, s.txn.snapshot.Time) }

func (s *scan) Began(from []byte, reverse bool) {
	s.read = &stretch{base.Range{Start: bytes.Clone(from), End: from}, s.span}
	s.reverse = reverse
	s.in.reads.spans = append(s.in.reads.spans, s.read)
}

func (s *scan) Reached(e *base.Entry) {
	switch {
	case e == nil && s.reverse:
		s.read.Start = bytes.Clone(s.span.Start)
	case e == nil:
		s.read.End = bytes.Clone(s.span.End)
	case s.reverse:
		s.read.Start = append(s.read.Start[:0], e.Key...)
	default:
		s.read.End = append(append(s.read.End[:0], e.Key...), 0)
	}
	if e != nil && e.Seq != ownSeq { // the expiry of its own write is no conflict
		s.HoldsUntil(e.Expiry)
	}
}
