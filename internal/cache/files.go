package cache

import (
	"container/list"
	"errors"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/vfs"
)

var fileIDs atomic.Uint64

// NewID returns a name for blocks in a Cache that no file has.
func NewID() uint64 { return fileIDs.Add(1) }

// Descriptors bounds the descriptors that files hold, which may be those of many stores.
type Descriptors struct {
	limit   int
	opening atomic.Int32 // callers that may be waiting for a descriptor

	mu    sync.Mutex // guards what follows, and every opening and closing
	freed sync.Cond
	open  int
	queue list.List // of *File with a descriptor, the next to be closed first
}

// NewDescriptors returns a bound of limit descriptors.
func NewDescriptors(limit int) *Descriptors {
	d := &Descriptors{limit: limit}
	d.freed.L = &d.mu
	return d
}

// Files reads any number of immutable files through a bounded number of descriptors.
// Reading one that is open takes no lock.
type Files struct {
	*Descriptors
	fsys      vfs.FS
	pageCache pageCache
}

// NewFiles returns a set that keeps at most limit descriptors open.
func NewFiles(fsys vfs.FS, limit int) *Files { return NewDescriptors(limit).Files(fsys) }

// Files returns a set that shares the bound.
func (d *Descriptors) Files(fsys vfs.FS) *Files { return &Files{Descriptors: d, fsys: fsys} }

// File is a file that is opened whenever it needs to be.
type File struct {
	Name string
	Size int64
	ID   uint64 // names the file's blocks in a Cache
	set  *Files

	holds   atomic.Int32 // 0 without a descriptor, and otherwise 1 more than the reads under way
	used    atomic.Bool  // since makeRoom last looked
	random  atomic.Bool
	file    vfs.File
	place   *list.Element
	opening bool

	mapMu   sync.Mutex // guards mapping
	mapping *Mapping
}

// File returns the file with the given name, which should have the given size.
func (s *Files) File(name string, size int64) *File {
	return &File{Name: name, Size: size, ID: NewID(), set: s}
}

// Open opens the file now, rather than at the first read.
func (f *File) Open() error { return f.use(func(vfs.File) error { return nil }) }

// AdviseRandom turns the kernel's read-ahead off for this descriptor and later ones.
func (f *File) AdviseRandom() {
	if !f.random.Swap(true) {
		_ = f.use(func(file vfs.File) error { file.AdviseRandom(); return nil }) // a read reports any error
	}
}

// ReadAt fills p from offset. A file that is missing or short gives ErrCorrupt.
func (f *File) ReadAt(p []byte, offset int64) error {
	return f.use(func(file vfs.File) error {
		n, err := file.ReadAt(p, offset)
		if n == len(p) {
			return nil
		}
		if errors.Is(err, io.EOF) {
			return base.Corrupt(f.Name, offset+int64(n), "the file ends early")
		}
		return err
	})
}

// Pieces reads the whole file, and gives use each piece with its offset.
func (f *File) Pieces(use func(piece []byte, offset int64) error) (err error) {
	buf := make([]byte, min(f.Size, 1<<20))
	for at := int64(0); at < f.Size && err == nil; at += int64(len(buf)) {
		piece := buf[:min(int64(len(buf)), f.Size-at)]
		if err = f.ReadAt(piece, at); err == nil {
			err = use(piece, at)
		}
	}
	return err
}

// Close releases the descriptor and the mapping. Nobody may still be reading.
func (f *File) Close() {
	f.unmap()
	f.set.mu.Lock()
	defer f.set.mu.Unlock()
	f.shut()
}

func (f *File) use(do func(vfs.File) error) error {
	file, err := f.acquire()
	if errors.Is(err, fs.ErrNotExist) {
		return errors.Join(base.Corrupt(f.Name, 0, "the file is missing"), err)
	} else if err != nil {
		return err
	}
	err = do(file)
	if f.holds.Add(-1) == 1 && f.set.opening.Load() > 0 {
		f.set.mu.Lock()
		defer f.set.mu.Unlock()
		f.set.freed.Broadcast()
	}
	return err
}

// hold keeps the file's descriptor open, if it has one.
func (f *File) hold() bool {
	for n := f.holds.Load(); n > 0; n = f.holds.Load() {
		if f.holds.CompareAndSwap(n, n+1) {
			f.used.Store(true)
			return true
		}
	}
	return false
}

func (f *File) acquire() (vfs.File, error) {
	if f.hold() {
		return f.file, nil
	}
	s := f.set
	s.opening.Add(1)
	defer s.opening.Add(-1)
	s.mu.Lock()
	defer s.mu.Unlock()
	for !f.hold() {
		if !f.opening && s.makeRoom() {
			return f.openHeld()
		}
		s.freed.Wait()
	}
	return f.file, nil
}

// openHeld releases the set's lock while it waits for the file system.
func (f *File) openHeld() (vfs.File, error) {
	s := f.set
	s.open++
	f.opening = true
	s.mu.Unlock()
	file, err := s.fsys.Open(f.Name)
	if err == nil && f.random.Load() {
		file.AdviseRandom()
	}
	s.mu.Lock()
	f.opening = false
	s.freed.Broadcast()
	if err != nil {
		s.open--
		return nil, err
	}
	f.file, f.place = file, s.queue.PushBack(f)
	f.holds.Store(2)
	return file, nil
}

// makeRoom reports whether another file may be opened, closing an idle one if need be.
// Its first round spares those that were used since the last.
func (s *Descriptors) makeRoom() bool {
	for files, seen := s.queue.Len(), 0; seen < 2*files && s.open >= s.limit; seen++ {
		f := s.queue.Front().Value.(*File)
		if spared := f.used.Swap(false) && seen < files; !spared && f.holds.CompareAndSwap(1, 0) {
			f.shut()
		} else {
			s.queue.MoveToBack(f.place)
		}
	}
	return s.open < s.limit
}

func (f *File) shut() {
	if f.file == nil {
		return
	}
	f.holds.Store(0)
	_ = f.file.Close() // nothing was written, so nothing can be lost
	f.set.queue.Remove(f.place)
	f.set.open--
	f.file, f.place = nil, nil
	f.set.freed.Broadcast()
}
