package admin

import (
	"bytes"
	"errors"
	"slices"
	"sort"
	"syscall"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/sstable"
)

// unreadable reports whether err is how a bad sector shows.
func unreadable(err error) bool { return errors.Is(err, syscall.EIO) }

// A salvageIterator goes forward through a table, around the blocks that it cannot read.
type salvageIterator struct {
	sstable.Iterator
	salvage  *salvage
	keyspace uint32
	regions  []sstable.Region // the table's data blocks, once one has failed
	loss     int              // the index of its last loss, or -1
	err      error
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
	if err := s.loseIn(it.keyspace, span, err); err != nil {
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
