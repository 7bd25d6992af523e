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

// maxMappings keeps well below the kernel's limit for a process, which the Go
// runtime needs too. Further files are read with pread.
const maxMappings = 16 << 10

var mappings atomic.Int64

// Files reads any number of immutable files through a bounded number of descriptors.
type Files struct {
	fsys  vfs.FS
	limit int

	mu    sync.Mutex // guards what follows, and each File's descriptor
	freed sync.Cond
	open  int
	lru   list.List // of *File with a descriptor, last used first
}

// NewFiles returns a set that keeps at most limit descriptors open.
func NewFiles(fsys vfs.FS, limit int) *Files {
	s := &Files{fsys: fsys, limit: limit}
	s.freed.L = &s.mu
	return s
}

// File is a file that is opened whenever it needs to be.
type File struct {
	Name string
	Size int64
	set  *Files

	file    vfs.File
	place   *list.Element
	users   int
	opening bool
	mapping vfs.Mapping
}

// File returns the file with the given name, which should have the given size.
func (s *Files) File(name string, size int64) *File { return &File{Name: name, Size: size, set: s} }

// Open opens the file now, rather than at the first read.
func (f *File) Open() error { return f.use(func(vfs.File) error { return nil }) }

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

// Map maps the file until Close. It returns nil where that cannot be done. It may be called once.
func (f *File) Map() vfs.Mapping {
	if mappings.Load() >= maxMappings {
		return nil
	}
	// Without a mapping the file is read with pread, which reports any lasting error.
	_ = f.use(func(file vfs.File) error {
		mapping, err := file.Map(f.Size)
		if err == nil {
			f.mapping = mapping
			mappings.Add(1)
		}
		return err
	})
	return f.mapping
}

// Close releases the descriptor and the mapping. Nobody may still be reading.
func (f *File) Close() {
	if f.mapping != nil {
		_ = f.mapping.Close() // nothing was written, so nothing can be lost
		f.mapping = nil
		mappings.Add(-1)
	}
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
	f.set.mu.Lock()
	defer f.set.mu.Unlock()
	if f.users--; f.users == 0 {
		f.set.freed.Broadcast()
	}
	return err
}

func (f *File) acquire() (vfs.File, error) {
	s := f.set
	s.mu.Lock()
	defer s.mu.Unlock()
	for f.file == nil && (f.opening || !s.makeRoom()) {
		s.freed.Wait()
	}
	if f.file == nil {
		s.open, f.opening = s.open+1, true
		s.mu.Unlock()
		file, err := s.fsys.Open(f.Name)
		s.mu.Lock()
		f.opening = false
		s.freed.Broadcast()
		if err != nil {
			s.open--
			return nil, err
		}
		f.file, f.place = file, s.lru.PushFront(f)
	}
	f.users++
	s.lru.MoveToFront(f.place)
	return f.file, nil
}

// makeRoom reports whether another file may be opened, closing an idle one if need be.
func (s *Files) makeRoom() bool {
	for e := s.lru.Back(); e != nil && s.open >= s.limit; e = e.Prev() {
		if f := e.Value.(*File); f.users == 0 {
			f.shut()
		}
	}
	return s.open < s.limit
}

func (f *File) shut() {
	if f.file == nil {
		return
	}
	_ = f.file.Close() // nothing was written, so nothing can be lost
	f.set.lru.Remove(f.place)
	f.set.open--
	f.file, f.place = nil, nil
	f.set.freed.Broadcast()
}
