package manifest

import (
	"cmp"
	"container/list"
	"sync"

	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/sstable"
)

// TableSet is what the tables and blob files of one store share.
type TableSet struct {
	Dir     string
	Files   *cache.Files
	Cache   *cache.Cache
	Options sstable.ReaderOptions
	// Readers is that of all the sets that share the cache's pages, or nil if there is only this one.
	Readers *OpenReaders
	own     OpenReaders
	open    sync.Map // the keys are the Stored that have a file
	keys    *crypt.Keyring
}

// WithKeys makes s, which has no table yet, the set of an encrypted store, unless keys is nil. It returns s.
func (s *TableSet) WithKeys(keys *crypt.Keyring) *TableSet {
	s.keys, s.Options.Secret = keys, keys.Tables()
	return s
}

// Keys returns what was given to WithKeys. Their envelope may since have been replaced.
func (s *TableSet) Keys() *crypt.Keyring {
	if s == nil {
		return nil
	}
	return s.keys
}

// OpenReaders is the tables that have a reader. The zero value has none.
type OpenReaders struct {
	mu          sync.Mutex // guards what follows, and every change of a table's reader
	readers     list.List  // of *Table with a reader, the next to lose it first
	readerBytes int64
}

// Stored is a table or a blob file.
type Stored interface {
	Path() string
	File() *cache.File
	Damage() error
	MarkDamaged(error)
	Close()
}

// Uncommitted returns tables, which no version holds, and the blob files that came into being with them.
func Uncommitted(tables []*Table) (files []Stored) {
	for _, t := range tables {
		files = append(files, t)
	}
	for _, u := range BlobsOf(tables) {
		if !u.committed.Load() {
			files = append(files, u.BlobFile)
		}
	}
	return files
}

// NewTable returns the table that has been written under number.
func (s *TableSet) NewTable(number uint64, size int64, props sstable.Properties) *Table {
	props.KeyspaceRecord = nil
	return &Table{set: s, Number: number, Size: size, Properties: props}
}

// Close closes the cache, which waits for readers, and then every table and blob file.
func (s *TableSet) Close() {
	s.Cache.Close()
	for f := range s.open.Range {
		f.(Stored).Close()
	}
}

func (s *TableSet) readers() *OpenReaders { return cmp.Or(s.Readers, &s.own) }

// addReader gives t its reader, and closes others if they take more than two thirds of the cache.
// A reader costs more to bring back than a page, so it has the larger share.
//
// A reader is closed only if nobody has asked for it since the queue last came round, and the
// pins of that time have ended. So one that is opened under a pin stays open until that ends, and
// one that every lookup needs is never closed, however large it is.
func (s *OpenReaders) addReader(t *Table, r *sstable.Reader) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.used.Store(true)
	t.reader.Store(r)
	t.queued = s.readers.PushBack(t)
	s.readerBytes += r.Size()
	for range 2 * s.readers.Len() {
		if s.readerBytes <= t.set.Cache.Capacity()/3*2 {
			return
		}
		switch next := s.readers.Front().Value.(*Table); {
		case next.used.Swap(false):
			next.idleSince = next.set.Cache.Pins.Epoch()
			s.readers.MoveToBack(next.queued)
		case next.set.Cache.Pins.Drained(next.idleSince):
			s.closeReaderLocked(next)
		default:
			return
		}
	}
}

func (s *OpenReaders) closeReader(t *Table) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeReaderLocked(t)
}

// closeReaderLocked leaves the file and its mapping alone, for those who still use the reader.
func (s *OpenReaders) closeReaderLocked(t *Table) {
	if r := t.reader.Swap(nil); r != nil {
		s.readers.Remove(t.queued)
		t.queued = nil
		s.readerBytes -= r.Size()
		r.Close()
	}
}

// Shelf is the name by which the API of package compaction knows a TableSet.
type Shelf = TableSet
