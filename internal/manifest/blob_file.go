package manifest

import (
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/sstable"
)

// BlobFile is one blob file of the store, to which it belongs for as long as a table refers to
// it. Its exported fields never change once a table does.
type BlobFile struct {
	reader      atomic.Pointer[blob.Reader]
	Number      uint64
	Size        int64
	Bounds      base.Range // holds the key of every value in it, live or not
	Compression sstable.Compression

	damageMark
	set       *TableSet
	key       *blob.Key // nil for a plain file
	versions  atomic.Int32
	committed atomic.Bool // a version has held it, so only Version.Unref may give it up

	opening sync.Mutex // guards file
	file    *cache.File
}

// NewBlobFile returns the blob file that is being written under number.
func (s *TableSet) NewBlobFile(number uint64) *BlobFile {
	return &BlobFile{set: s, Number: number, key: blob.NewKey(s.Keys().Blobs())}
}

// Path returns the file's path.
func (f *BlobFile) Path() string { return Path(f.set.Dir, f.Number, BlobExt) }

// File returns the file.
func (f *BlobFile) File() *cache.File {
	f.opening.Lock()
	defer f.opening.Unlock()
	if f.file == nil {
		f.file = f.set.Files.File(f.Path(), f.Size)
		f.set.open.Store(f, nil)
	}
	return f.file
}

// Reader returns the file's reader, which can be used until the file is closed.
func (f *BlobFile) Reader() (*blob.Reader, error) {
	if r := f.reader.Load(); r != nil {
		return r, nil
	}
	pin, err := f.set.Cache.Enter() // TableSet.Close comes after the pins have drained
	if err != nil {
		return nil, err
	}
	defer pin.Leave()
	r, err := blob.Open(f.File(), f.key)
	if err == nil {
		f.reader.Store(r) // a rival's is as good, since both use the file's one mapping
	}
	return r, err
}

// UnmappedReader returns a reader that needs no pin.
func (f *BlobFile) UnmappedReader() *blob.Reader { return blob.NewReader(f.File(), f.key) }

// Close releases the reader and the file. Nobody may still be reading it.
func (f *BlobFile) Close() {
	f.opening.Lock()
	defer f.opening.Unlock()
	if f.file != nil {
		f.reader.Store(nil)
		f.file.Close()
		f.file = nil
		f.set.open.Delete(f)
	}
}
