package engine

import (
	"bytes"
	"errors"
	"slices"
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
	last    []byte
	started bool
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
		if it.regions == nil {
			regions, _ := it.Reader().Layout() // a bad index page is met again below
			it.regions = slices.DeleteFunc(regions, func(r sstable.Region) bool { return r.Kind != "data" })
		}
		lost := it.Reader().Properties().Bounds
		if it.started {
			from = it.last
		}
		lost = lost.Intersect(base.Range{Start: from})
		// The loss ends at the first fence past the block that failed.
		next := slices.IndexFunc(it.regions, func(r sstable.Region) bool {
			return r.Offset > it.FailedAt() && bytes.Compare(r.Fence, lost.Start) > 0
		})
		if next >= 0 {
			lost.End = it.regions[next].Fence
		}
		if it.err = it.salvage.lose(lost, it.Iterator.Err()); it.err != nil || next < 0 {
			return nil
		}
		from, it.started = lost.End, false
		e = it.Iterator.SeekGE(from)
	}
	if e != nil {
		it.last, it.started = append(append(it.last[:0], e.Key...), 0), true
	}
	return e
}

// newest is a compaction.Source of each key's version with the highest sequence number,
// unless that is deleted.
type newest struct {
	merged merge.Iterator
	spans  []base.Span
	next   *base.Entry
	entry  base.Entry
	keys   int64
}

func (n *newest) add(source base.Iterator, tombstones *base.Tombstones) {
	n.merged.Sources, n.spans = append(n.merged.Sources, source), slices.AppendSeq(n.spans, tombstones.All())
}

func (n *newest) SeekGE(key []byte) *base.Entry {
	n.spans, n.next = base.Flatten(n.spans), n.merged.SeekGE(key)
	return n.Next()
}

func (n *newest) Next() *base.Entry {
	for best := &n.entry; n.next != nil; {
		best.Key = append(best.Key[:0], n.next.Key...)
		for first := true; n.next != nil && bytes.Equal(n.next.Key, best.Key); n.next, first = n.merged.Next(), false {
			if e := n.next; first || e.Seq > best.Seq {
				best.Value, best.Seq, best.Kind, best.Expiry = append(best.Value[:0], e.Value...), e.Seq, e.Kind, e.Expiry
			}
		}
		if span := base.Spans(n.spans).Find(best.Key); best.Kind == base.KindPut && (span == nil || span.Seq <= best.Seq) {
			n.keys++
			return best
		}
	}
	return nil
}

func (n *newest) Err() error { return n.merged.Err() }
