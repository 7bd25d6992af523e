package txn

import (
	"bytes"

	"github.com/winnow/winnow/internal/base"
)

// fewKeys are searched without an index, and checked under the commit lock.
const fewKeys = 16

// A readSet is what a conditional write has read.
type readSet struct {
	expiry int64 // the earliest among the keys that were found
	keys   [][]byte
	index  map[string]struct{} // of keys, once they are more than a few
	spans  []*stretch
}

// A stretch is the keys that a scan has gone over since a seek.
type stretch struct {
	base.Range
	scan *scan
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

// ranges returns all that was read. If whole is set, each scan counts for all of its span.
func (r *readSet) ranges(whole bool) []base.Range {
	ranges := make([]base.Range, 0, len(r.keys)+len(r.spans))
	for _, key := range r.keys {
		ranges = append(ranges, base.Range{Start: key, End: base.Successor(key)})
	}
	for _, s := range r.spans {
		if whole {
			ranges = append(ranges, s.scan.span)
		} else {
			ranges = append(ranges, s.Range)
		}
	}
	return ranges
}

// A scan is the read.Transaction of one iterator.
type scan struct {
	txn     *Txn
	span    base.Range
	read    *stretch
	reverse bool
}

func (s *scan) Writes() (base.Iterator, *base.Tombstones) { return s.txn.writes.source() }
func (s *scan) Err() error                                { return s.txn.snapshot.Err() }
func (s *scan) FoundEmpty(r base.Range)                   { s.txn.writes.hide(r, s.txn.snapshot.Time) }

func (s *scan) Began(from []byte, reverse bool) {
	s.read = &stretch{base.Range{Start: bytes.Clone(from), End: from}, s}
	s.reverse = reverse
	s.txn.reads.spans = append(s.txn.reads.spans, s.read)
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
		s.txn.reads.expiry = min(s.txn.reads.expiry, e.Expiry)
	}
}
