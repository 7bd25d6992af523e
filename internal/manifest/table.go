package manifest

import (
	"container/list"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/sstable"
)

// Table is one table of the store. Its exported fields never change once
// it is in a version.
type Table struct {
	reader atomic.Pointer[sstable.Reader]
	used   atomic.Bool // the reader has been asked for since the set last looked
	sstable.Properties
	Number  uint64
	Size    int64
	BaseSeq uint64 // added to the sequence numbers in the file
	Blobs   Blobs  // as the property BlobFiles lists them
	// Reclaimable estimates the bytes, in this table, older ones and their blobs, that its deletions
	// and newer versions hide.
	Reclaimable int64

	// NewestWrite is at or above the sequence number of every write in the table. Unlike LastSeq,
	// it is not lowered when a compaction zeroes sequence numbers. It is kept in memory only.
	NewestWrite uint64
	Written     Written

	damageMark
	set            *TableSet
	versions       atomic.Int32
	filterReported atomic.Bool

	opening  sync.Mutex // guards what follows
	file     *cache.File
	fileRead bool // a reader has been given out, which may still be using file

	// Guarded by OpenReaders.mu.
	queued    *list.Element
	idleSince uint64 // the epoch in which used was cleared
}

// Written is what the job that wrote a table knows besides, for the counters. It is kept in memory only.
type Written struct {
	BlobBytes  int64 // of the blob files that were made with it
	ValueBytes int64 // by which RawBytes would grow if its references were their values
}

// LastSeq returns the highest sequence number in the table.
func (t *Table) LastSeq() uint64 { return t.BaseSeq + uint64(t.MaxSeq) }

// KeyspaceID returns the keyspace that the table is in.
func (t *Table) KeyspaceID() uint32 { return uint32(t.Keyspace) }

// Weight returns the size of the table and of the values that it refers to.
func (t *Table) Weight() int64 { return t.Size + t.BlobBytes }

// Path returns the path of the table's file.
func (t *Table) Path() string { return Path(t.set.Dir, t.Number, TableExt) }

// Opened returns the table's reader if it is open, or nil. A caller that holds one pin
// throughout, gets nil and then opens the table with Reader does not get nil again.
func (t *Table) Opened() *sstable.Reader {
	if !t.used.Load() {
		t.used.Store(true)
	}
	return t.reader.Load()
}

// Reader returns the table's reader, which is opened whenever it is needed. The set may close
// it to save memory, but it can be used until the table is closed.
func (t *Table) Reader() (*sstable.Reader, error) {
	if r := t.Opened(); r != nil {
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
	opts.FilterDamaged = t.filterDamaged
	r, err := sstable.Open(t.fileLocked(), t.set.Cache, opts)
	if err != nil {
		return nil, err
	}
	if r.Properties().Salt != t.Salt {
		r.Close()
		if !t.fileRead {
			t.file.Close() // so that the right file is found if it is put back
		}
		return nil, base.Corrupt(t.file.Name, 0, "not the table that the manifest names")
	}
	t.fileRead = true
	t.set.readers().addReader(t, r)
	return r, nil
}

// filterDamaged reports once for the table, however many readers it has had.
func (t *Table) filterDamaged(err error) {
	if report := t.set.Options.FilterDamaged; report != nil && !t.filterReported.Swap(true) {
		report(err)
	}
}

// Estimate returns about how much of the table's weight, and how many live keys, lie in span.
// It reads no data block.
func (t *Table) Estimate(span base.Range) (bytes, keys int64, err error) {
	switch {
	case span.Empty() || !span.Overlaps(t.Bounds):
		return 0, 0, nil
	case span.Covers(t.Bounds) && min(t.Deletions, t.OldVersions) == 0: // or an entry may be counted in both
		return t.Weight(), max(t.Entries-t.Deletions-t.OldVersions, 0), nil
	}
	r, err := t.Reader()
	if err != nil {
		return 0, 0, err
	}
	bytes, keys, err = r.Estimate(span)
	return bytes, keys, t.NoteError(err)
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
	if t.file != nil {
		t.set.readers().closeReader(t)
		t.file.Close()
		t.file, t.fileRead = nil, false
		t.set.open.Delete(t)
	}
}
