package manifest

import (
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/sstable"
)

// RunIterator is a base.Iterator over a run. It passes over tables that lie outside
// a range, and those whose filter says that they have nothing in it.
type RunIterator struct {
	Table sstable.Iterator
	// Verdicts counts the filters' answers until the caller clears it.
	Verdicts [sstable.Maybe + 1]int64

	run  *Run
	span base.Range
	seq  uint64
	at   int
	err  error
}

// Init points the iterator at the entries of run at or below seq, keeping its buffers.
// Entries outside span may be left out.
func (it *RunIterator) Init(run *Run, span base.Range, seq uint64) {
	it.run, it.span, it.seq, it.err = run, span, seq, nil
}

// Release drops the iterator's hold on its run.
func (it *RunIterator) Release() {
	it.Table.Release()
	it.run, it.span = nil, base.Range{}
}

// Run returns the run.
func (it *RunIterator) Run() *Run { return it.run }

// Err implements base.Iterator.
func (it *RunIterator) Err() error { return it.err }

// SeekGE implements base.Iterator.
func (it *RunIterator) SeekGE(key []byte) *base.Entry {
	return it.search(it.run.fences.Part(key)/2, +1, func(t *sstable.Iterator) *base.Entry { return t.SeekGE(key) })
}

// SeekLT implements base.Iterator.
func (it *RunIterator) SeekLT(key []byte) *base.Entry {
	from := (it.run.fences.Part(key)+1)/2 - 1
	if from >= 0 && !base.Below(it.run.Tables[from].Bounds.Start, it.span.End) {
		from-- // key is both the end of the span and the start of this table
	}
	return it.search(from, -1, func(t *sstable.Iterator) *base.Entry { return t.SeekLT(key) })
}

// Last implements base.Iterator. The span must have no end.
func (it *RunIterator) Last() *base.Entry {
	return it.search(len(it.run.Tables)-1, -1, (*sstable.Iterator).Last)
}

// Next implements base.Iterator.
func (it *RunIterator) Next() *base.Entry {
	e := it.Table.Next()
	if e != nil {
		return e
	}
	if it.err = it.Table.Err(); it.err != nil {
		return nil
	}
	return it.search(it.at+1, +1, func(t *sstable.Iterator) *base.Entry { return t.SeekGE(nil) })
}

// Prev implements base.Iterator.
func (it *RunIterator) Prev() *base.Entry {
	e := it.Table.Prev()
	if e != nil {
		return e
	}
	if it.err = it.Table.Err(); it.err != nil {
		return nil
	}
	return it.search(it.at-1, -1, (*sstable.Iterator).Last)
}

// search tries seek on one table after another until it finds an entry.
func (it *RunIterator) search(from, step int, seek func(*sstable.Iterator) *base.Entry) *base.Entry {
	tables := it.run.Tables
	it.err = nil
	for it.at = from; it.at >= 0 && it.at < len(tables) && tables[it.at].Bounds.Overlaps(it.span); it.at += step {
		r, err := tables[it.at].Reader()
		if it.err = err; err != nil {
			return nil
		}
		if it.Table.Reader() != r {
			verdict := r.AskRange(it.span)
			if it.Verdicts[verdict]++; verdict == sstable.Absent {
				continue
			}
			it.Table.Init(r, it.seq)
		}
		e := seek(&it.Table)
		if it.err = it.Table.Err(); e != nil || it.err != nil {
			return e
		}
	}
	return nil
}
