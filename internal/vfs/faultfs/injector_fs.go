package faultfs

import (
	"io"
	"io/fs"

	"github.com/winnow/winnow/internal/vfs"
)

// injectedFS shows the operations of one vfs.FS to an Injector.
type injectedFS struct {
	injector *Injector
	inner    vfs.FS
}

func (s *injectedFS) open(kind Kind, name string, open func(string) (vfs.File, error)) (vfs.File, error) {
	var inner vfs.File
	err := s.injector.acquire(Op{Kind: kind, Name: name}, func() (err error) {
		inner, err = open(name)
		return err
	})
	if err != nil {
		return nil, err
	}
	closer := s.injector.release(Op{Kind: OpClose, Name: name}, inner, &s.injector.stats.Descriptors)
	return &injectedFile{Closer: closer, injector: s.injector, inner: inner, name: name}, nil
}

// Create implements vfs.FS.
func (s *injectedFS) Create(name string) (vfs.File, error) {
	return s.open(OpCreate, name, s.inner.Create)
}

// Open implements vfs.FS.
func (s *injectedFS) Open(name string) (vfs.File, error) { return s.open(OpOpen, name, s.inner.Open) }

// OpenWritable implements vfs.FS.
func (s *injectedFS) OpenWritable(name string) (vfs.File, error) {
	return s.open(OpOpen, name, s.inner.OpenWritable)
}

// Remove implements vfs.FS.
func (s *injectedFS) Remove(name string) error {
	return s.injector.do(Op{Kind: OpRemove, Name: name}, func() error { return s.inner.Remove(name) })
}

// Rename implements vfs.FS.
func (s *injectedFS) Rename(oldName, newName string) error {
	op := Op{Kind: OpRename, Name: oldName, NewName: newName}
	return s.injector.do(op, func() error { return s.inner.Rename(oldName, newName) })
}

// Link implements vfs.FS.
func (s *injectedFS) Link(oldName, newName string) error {
	op := Op{Kind: OpLink, Name: oldName, NewName: newName}
	return s.injector.do(op, func() error { return s.inner.Link(oldName, newName) })
}

// Mkdir implements vfs.FS.
func (s *injectedFS) Mkdir(name string) error {
	return s.injector.do(Op{Kind: OpMkdir, Name: name}, func() error { return s.inner.Mkdir(name) })
}

// SyncDir implements vfs.FS.
func (s *injectedFS) SyncDir(dir string) error {
	return s.injector.do(Op{Kind: OpSyncDir, Name: dir}, func() error { return s.inner.SyncDir(dir) })
}

// List implements vfs.FS.
func (s *injectedFS) List(dir string) ([]string, error) {
	if err := s.injector.before(Op{Kind: OpList, Name: dir}); err != nil {
		return nil, err
	}
	return s.inner.List(dir)
}

// Stat implements vfs.FS.
func (s *injectedFS) Stat(name string) (fs.FileInfo, error) {
	if err := s.injector.before(Op{Kind: OpStat, Name: name}); err != nil {
		return nil, err
	}
	return s.inner.Stat(name)
}

// Lock implements vfs.FS.
func (s *injectedFS) Lock(name string) (io.Closer, error) {
	var inner io.Closer
	err := s.injector.acquire(Op{Kind: OpLock, Name: name}, func() (err error) {
		inner, err = s.inner.Lock(name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.injector.release(Op{Kind: OpUnlock, Name: name}, inner, &s.injector.stats.Descriptors), nil
}

// WithMode implements vfs.FS.
func (s *injectedFS) WithMode(perm fs.FileMode) vfs.FS {
	return &injectedFS{injector: s.injector, inner: s.inner.WithMode(perm)}
}

// Hold implements vfs.FS.
func (s *injectedFS) Hold(dir string) (vfs.Dir, error) {
	j := s.injector
	var inner vfs.Dir
	err := j.acquire(Op{Kind: OpHold, Name: dir}, func() (err error) {
		inner, err = s.inner.Hold(dir)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &injectedDir{
		injectedFS: injectedFS{injector: j, inner: inner},
		Closer:     j.release(Op{Kind: OpClose, Name: dir}, inner, &j.stats.Descriptors),
		dir:        inner,
	}, nil
}
