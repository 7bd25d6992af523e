package manifest

import (
	"bytes"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/sstable"
)

// RunIterator is a base.Iterator over a run. It passes over tables that lie outside
// a range, and those whose filter says that they have nothing in it. It marks a table
// in which it meets damage.
type RunIterator struct {
	Table sstable.Iterator
	// Verdicts counts the filters' answers until the caller clears it.
	Verdicts [sstable.Maybe + 1]int64
	// Asked, if not nil, hears each answer, which is about the Current table. Release clears it.
	Asked func(sstable.Verdict)

	run      *Run
	span     base.Range
	seq      uint64
	at       int
	scanning bool
	waiting  bool       // it stands on bound, and has not yet entered table at
	entered  bool       // Table has been moved since it went to table at
	bound    base.Entry // a placeholder
	current  *Table
	err      error
}

// Init points the iterator at the entries of run at or below seq, keeping its buffers.
// Entries outside span may be left out.
func (it *RunIterator) Init(run *Run, span base.Range, seq uint64) {
	if it.run != nil {
		it.Release()
	}
	it.run, it.span, it.seq = run, span, seq
	it.scanning = false
	it.err = nil
}

// InitScan is Init for a scan, under the rules of sstable.Iterator.InitScan. It also gives
// a placeholder at the bound of a table that it comes to from outside, before it opens the table.
func (it *RunIterator) InitScan(run *Run, span base.Range, seq uint64) {
	it.Init(run, span, seq)
	it.scanning = true
}

// Release drops the iterator's hold on its run.
func (it *RunIterator) Release() {
	it.Table.Release()
	it.run, it.current = nil, nil
	it.span = base.Range{}
	it.bound.Key = nil
	it.Asked = nil
}

// Run returns the run.
func (it *RunIterator) Run() *Run { return it.run }

// Current returns the table that the iterator last went to, or nil.
func (it *RunIterator) Current() *Table { return it.current }

// Err implements base.Iterator.
func (it *RunIterator) Err() error { return it.err }

// SeekGE implements base.Iterator.
func (it *RunIterator) SeekGE(key []byte) *base.Entry {
	if !it.goTo(it.run.fences.Part(key) / 2) {
		return nil
	}
	if start := it.current.Bounds.Start; it.scanning && bytes.Compare(key, start) < 0 {
		return it.wait(start)
	}
	if it.enter() {
		if e := it.Table.SeekGE(key); e != nil {
			return e
		}
	}
	return it.nextTable()
}

// SeekLT implements base.Iterator.
func (it *RunIterator) SeekLT(key []byte) *base.Entry {
	from := (it.run.fences.Part(key)+1)/2 - 1
	if from >= 0 && !base.Below(it.run.Tables[from].Bounds.Start, it.span.End) {
		from-- // key is both the end of the span and the start of this table
	}
	if !it.goTo(from) {
		return nil
	}
	if end := it.current.Bounds.End; it.scanning && !base.Below(key, end) && bytes.Compare(lastBound(end), key) < 0 {
		return it.wait(lastBound(end))
	}
	if it.enter() {
		if e := it.Table.SeekLT(key); e != nil {
			return e
		}
	}
	return it.prevTable()
}

// lastBound returns a key at or above all those below end. A table's end is most often the
// successor of its last key.
func lastBound(end []byte) []byte { return bytes.TrimSuffix(end, []byte{0}) }

// Last implements base.Iterator. The span must have no end.
func (it *RunIterator) Last() *base.Entry {
	it.at, it.entered = len(it.run.Tables), false
	it.err = nil
	return it.prevTable()
}

// Next implements base.Iterator.
func (it *RunIterator) Next() *base.Entry {
	var e *base.Entry
	if !it.waiting {
		e = it.Table.Next()
	} else if it.enter() {
		e = it.Table.SeekGE(it.bound.Key)
	}
	if e != nil {
		return e
	}
	return it.nextTable()
}

// Prev implements base.Iterator.
func (it *RunIterator) Prev() *base.Entry {
	var e *base.Entry
	if !it.waiting {
		e = it.Table.Prev()
	} else if it.enter() {
		if e = it.Table.Last(); e != nil && e.Seq == base.MaxSeq && bytes.Equal(e.Key, it.bound.Key) {
			e = it.Table.Prev() // the caller has just passed this bound
		}
	}
	if e != nil {
		return e
	}
	return it.prevTable()
}

// nextTable goes on after the present table has given no entry.
func (it *RunIterator) nextTable() *base.Entry {
	for !it.failed() && it.goTo(it.at+1) {
		if it.scanning {
			return it.wait(it.current.Bounds.Start)
		}
		if it.enter() {
			if e := it.Table.SeekGE(nil); e != nil {
				return e
			}
		}
	}
	return nil
}

// prevTable is nextTable in reverse.
func (it *RunIterator) prevTable() *base.Entry {
	for !it.failed() && it.goTo(it.at-1) {
		if end := it.current.Bounds.End; it.scanning && end != nil {
			return it.wait(lastBound(end))
		}
		if it.enter() {
			if e := it.Table.Last(); e != nil {
				return e
			}
		}
	}
	return nil
}

// failed takes over the error of the table's iterator, and reports whether there is any.
func (it *RunIterator) failed() bool {
	if err := it.Table.Err(); err != nil && it.entered {
		it.err = it.current.NoteError(err)
	}
	return it.err != nil
}

// goTo makes table i the current one, unless there is none or it lies outside the span.
func (it *RunIterator) goTo(i int) bool {
	it.waiting, it.entered = false, false
	it.err = nil
	if i < 0 || i >= len(it.run.Tables) || !it.run.Tables[i].Bounds.Overlaps(it.span) {
		return false
	}
	it.at, it.current = i, it.run.Tables[i]
	return true
}

func (it *RunIterator) wait(key []byte) *base.Entry {
	it.waiting = true
	it.bound = base.Entry{Key: key, Seq: base.MaxSeq, Expiry: base.Never}
	return &it.bound
}

// enter points it.Table at the current table, unless that fails or has nothing in the span.
func (it *RunIterator) enter() bool {
	it.waiting = false
	r, err := it.current.Reader()
	if err != nil {
		it.err = err
		return false
	}
	if it.Table.Reader() != r {
		verdict := r.AskRange(it.span)
		if it.Verdicts[verdict]++; it.Asked != nil {
			it.Asked(verdict)
		}
		switch {
		case verdict == sstable.Absent:
			return false
		case it.scanning:
			it.Table.InitScan(r, it.seq)
		default:
			it.Table.Init(r, it.seq)
		}
	}
	it.entered = true
	return true
}
