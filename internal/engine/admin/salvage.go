package admin

import (
	"bytes"
	"errors"
	"slices"
	"sort"
	"syscall"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/merge"
	"github.com/winnow/winnow/sstable"
)

// unreadable reports whether err is how a bad sector shows.
func unreadable(err error) bool { return errors.Is(err, syscall.EIO) }

// A salvageIterator goes forward through a table, around the blocks that it cannot read.
type salvageIterator struct {
	sstable.Iterator
	salvage *salvage
	regions []sstable.Region // the table's data blocks, once one has failed
	loss    int              // the index of its last loss, or -1
	err     error
}

func (it *salvageIterator) SeekGE(key []byte) *base.Entry {
	return it.around(it.Iterator.SeekGE(key), key)
}
func (it *salvageIterator) Next() *base.Entry { return it.around(it.Iterator.Next(), nil) }
func (it *salvageIterator) Err() error        { return it.err }

// around returns e or, if a block has failed, the first entry in a later one.
func (it *salvageIterator) around(e *base.Entry, from []byte) *base.Entry {
	for e == nil && it.Iterator.Err() != nil {
		lost, more := it.failedSpan(from)
		if it.err = it.lose(lost, it.Iterator.Err()); it.err != nil || !more {
			return nil
		}
		from = lost.End
		e = it.Iterator.SeekGE(from)
	}
	return e
}

// failedSpan returns the keys, from the given one on, between the fences around the block
// that has failed, and whether blocks follow.
func (it *salvageIterator) failedSpan(from []byte) (span base.Range, more bool) {
	if it.regions == nil {
		regions, _ := it.Reader().Layout() // the iterator meets a bad index page too
		it.regions = slices.DeleteFunc(regions, func(r sstable.Region) bool { return r.Kind != "data" })
	}
	span = it.Reader().Properties().Bounds.Intersect(base.Range{Start: from})
	next := sort.Search(len(it.regions), func(i int) bool { return it.regions[i].Offset > it.FailedAt() })
	if next > 0 {
		span = span.Intersect(base.Range{Start: it.regions[next-1].Fence})
	}
	for _, r := range it.regions[next:] { // the blocks of one key's versions share a fence
		if bytes.Compare(r.Fence, span.Start) > 0 {
			return base.Range{Start: span.Start, End: r.Fence}, true
		}
	}
	return span, false
}

// lose reports blocks that fail one after another as one loss.
func (it *salvageIterator) lose(span base.Range, err error) error {
	s := it.salvage
	if err := s.lose(span, err); err != nil {
		return err
	}
	if n := len(s.losses) - 1; it.loss >= 0 && bytes.Equal(s.losses[it.loss].End, span.Start) {
		s.losses[it.loss].End = s.losses[n].End
		s.losses = s.losses[:n]
	} else {
		it.loss = n
	}
	return nil
}

// newest is a compaction.Source of each key's version with the highest sequence number,
// unless that is deleted.
type newest struct {
	merged merge.Iterator
	spans  []base.RangeTombstone
	next   *base.Entry
	entry  base.Entry
	keys   int64

	readBlob func(dst []byte, e *base.Entry) ([]byte, error)
	resolved base.Entry
	err      error
}

func (n *newest) add(source base.Iterator, tombstones *base.Tombstones) {
	n.merged.Sources = append(n.merged.Sources, source)
	n.spans = slices.AppendSeq(n.spans, tombstones.All())
}

func (n *newest) SeekGE(key []byte) *base.Entry {
	n.spans = base.Flatten(n.spans)
	n.next = n.merged.SeekGE(key)
	return n.Next()
}

func (n *newest) Next() *base.Entry {
	for best := &n.entry; n.next != nil && n.err == nil; {
		best.Key = append(best.Key[:0], n.next.Key...)
		for first := true; n.next != nil && bytes.Equal(n.next.Key, best.Key); n.next, first = n.merged.Next(), false {
			if e := n.next; first || e.Seq > best.Seq {
				*best = base.Entry{Key: best.Key, Value: append(best.Value[:0], e.Value...), Seq: e.Seq, Expiry: e.Expiry, Kind: e.Kind}
			}
		}
		if span := base.Fragments(n.spans).Find(best.Key); !best.Kind.IsPut() || span != nil && span.Seq > best.Seq {
			continue
		}
		if put := n.resolve(best); put != nil {
			n.keys++
			return put
		}
	}
	return nil
}

// resolve returns e with its value, or nil if that cannot be read.
func (n *newest) resolve(e *base.Entry) *base.Entry {
	if e.Kind != base.KindBlob {
		return e
	}
	var value []byte
	if value, n.err = n.readBlob(n.resolved.Value[:0], e); value == nil {
		return nil
	}
	n.resolved = *e
	n.resolved.Kind, n.resolved.Value = base.KindPut, value
	return &n.resolved
}

func (n *newest) Err() error { return errors.Join(n.err, n.merged.Err()) }
