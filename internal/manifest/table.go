package manifest

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/sstable"
)

// Table is one table of the store. Its exported fields, apart from Garbage, never change once
// it is in a version.
type Table struct {
	reader atomic.Pointer[sstable.Reader]
	sstable.Properties
	Number  uint64
	Size    int64
	BaseSeq uint64 // added to the sequence numbers in the file
	// Reclaimable estimates the bytes, in this table and older ones, that its deletions
	// and newer versions hide.
	Reclaimable int64

	// NewestWrite is at or above the sequence number of every write in the table. Unlike LastSeq,
	// it is not lowered when a compaction zeroes sequence numbers. It is kept in memory only.
	NewestWrite uint64
	// Garbage is kept in memory only.
	Garbage struct {
		Suspect atomic.Int64 // bytes that newer writes may have killed since the table was last sampled
		Dead    atomic.Int64 // bytes that the sample found dead
	}

	damage   atomic.Pointer[error]
	set      *TableSet
	versions atomic.Int32
	opening  sync.Mutex // guards file
	file     *cache.File
}

// LastSeq returns the highest sequence number in the table.
func (t *Table) LastSeq() uint64 { return t.BaseSeq + uint64(t.MaxSeq) }

// Path returns the path of the table's file.
func (t *Table) Path() string { return Path(t.set.Dir, t.Number, TableExt) }

// Damage returns the error with which the table was marked as damaged, or nil.
func (t *Table) Damage() error {
	if err := t.damage.Load(); err != nil {
		return *err
	}
	return nil
}

// MarkDamaged marks the table with err, unless it has a mark. A nil err clears the mark.
func (t *Table) MarkDamaged(err error) {
	if err == nil {
		t.damage.Store(nil)
		return
	}
	first := err // so that only an error is moved to the heap
	t.damage.CompareAndSwap(nil, &first)
}

// NoteError marks the table as damaged if err is an ErrCorrupt, and returns err.
func (t *Table) NoteError(err error) error {
	if errors.Is(err, base.ErrCorrupt) {
		t.MarkDamaged(err)
	}
	return err
}

// Opened returns the table's reader if it is open, or nil.
func (t *Table) Opened() *sstable.Reader { return t.reader.Load() }

// Reader returns the table's reader, which is opened on first use.
func (t *Table) Reader() (*sstable.Reader, error) {
	if r := t.reader.Load(); r != nil {
		return r, nil
	}
	r, err := t.open()
	return r, t.NoteError(err)
}

func (t *Table) open() (*sstable.Reader, error) {
	pin, err := t.set.Cache.Enter() // TableSet.Close comes after the pins have drained
	if err != nil {
		return nil, err
	}
	defer pin.Leave()
	t.opening.Lock()
	defer t.opening.Unlock()
	if r := t.reader.Load(); r != nil {
		return r, nil
	}
	opts := t.set.Options
	opts.BaseSeq = t.BaseSeq
	r, err := sstable.Open(t.fileLocked(), t.set.Cache, opts)
	if err != nil {
		return nil, err
	}
	if r.Properties().Salt != t.Salt {
		r.Close()
		t.file.Close()
		return nil, base.Corrupt(t.file.Name, 0, "not the table that the manifest names")
	}
	t.reader.Store(r)
	return r, nil
}

// Share estimates how much of the table lies in span, from 0 to 1.
func (t *Table) Share(span base.Range) (float64, error) {
	if span.Covers(t.Bounds) {
		return 1, nil
	}
	r, err := t.Reader()
	if err != nil {
		return 0, err
	}
	part, err := r.BytesIn(span)
	if err != nil {
		return 0, err
	}
	whole, err := r.BytesIn(base.Range{})
	return float64(part) / float64(max(whole, 1)), err
}

// File returns the table's file.
func (t *Table) File() *cache.File {
	t.opening.Lock()
	defer t.opening.Unlock()
	return t.fileLocked()
}

func (t *Table) fileLocked() *cache.File {
	if t.file == nil {
		t.file = t.set.Files.File(t.Path(), t.Size)
		t.set.open.Store(t, nil)
	}
	return t.file
}

// Close releases the table's reader and file. Nobody may still be reading it.
func (t *Table) Close() {
	t.opening.Lock()
	defer t.opening.Unlock()
	if r := t.reader.Swap(nil); r != nil {
		r.Close()
	}
	if t.file != nil {
		t.file.Close()
		t.file = nil
		t.set.open.Delete(t)
	}
}

// TableSet is what the tables of one store share.
type TableSet struct {
	Dir     string
	Files   *cache.Files
	Cache   *cache.Cache
	Options sstable.ReaderOptions
	open    sync.Map // the keys are the tables that have a file
}

// NewTable returns the table that has been written under number.
func (s *TableSet) NewTable(number uint64, size int64, props sstable.Properties) *Table {
	return &Table{set: s, Number: number, Size: size, Properties: props}
}

// Close closes the cache, which waits for readers, and then every table.
func (s *TableSet) Close() {
	s.Cache.Close()
	for t := range s.open.Range {
		t.(*Table).Close()
	}
}

// Shelf is the name by which the API of package compaction knows a TableSet.
type Shelf = TableSet
