package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"
)

// OS is the operating system's file system.
var OS FS = osFS{perm: 0o644}

type osFS struct {
	perm fs.FileMode // of new files
}

const createFlags = os.O_RDWR | os.O_CREATE | os.O_EXCL

// dirPerm adds search permission wherever perm has read permission.
func dirPerm(perm fs.FileMode) fs.FileMode { return perm | (perm&0o444)>>2 }

func (osFS) WithMode(perm fs.FileMode) FS { return osFS{perm: perm.Perm()} }

func (o osFS) Create(name string) (File, error) {
	return newOSFile(openFile(name, createFlags, o.perm))
}
func (osFS) Open(name string) (File, error)         { return newOSFile(openFile(name, os.O_RDONLY, 0)) }
func (osFS) OpenWritable(name string) (File, error) { return newOSFile(openFile(name, os.O_RDWR, 0)) }

func (osFS) Remove(name string) error              { return os.Remove(name) }
func (osFS) Rename(oldName, newName string) error  { return portable(rename(oldName, newName)) }
func (osFS) Link(oldName, newName string) error    { return portable(os.Link(oldName, newName)) }
func (o osFS) Mkdir(name string) error             { return portable(os.Mkdir(name, dirPerm(o.perm))) }
func (osFS) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

func (osFS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	names := make([]string, 0, len(entries))
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names, nil
}

func (osFS) SyncDir(dir string) error { return ignoreSyncRefusal(syncDir(dir)) }

// ignoreSyncRefusal is for the network file systems that cannot sync a directory,
// and offer nothing better.
func ignoreSyncRefusal(err error) error {
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return portable(err)
}

func (o osFS) Lock(name string) (io.Closer, error) { return lockFile(openFile, name, o.perm) }

func lockFile(open func(string, int, fs.FileMode) (*os.File, error), name string, perm fs.FileMode) (io.Closer, error) {
	// NFS locks only files that are open for writing, so that is tried first.
	f, err := open(name, os.O_RDWR|os.O_CREATE, perm)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		if readOnly, openErr := open(name, os.O_RDONLY, 0); openErr == nil {
			f, err = readOnly, nil
		}
	}
	if err != nil {
		return nil, portable(err)
	}
	if err := lock(f); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return releaseOnce(func() error { return errors.Join(unlock(f), f.Close()) }), nil
}

func newOSFile(f *os.File, err error) (File, error) {
	if err != nil {
		return nil, portable(err)
	}
	return &osFile{file: f}, nil
}

func (f *osFile) ReadAt(p []byte, off int64) (int, error) { return f.file.ReadAt(p, off) }
func (f *osFile) Close() error                            { return portable(f.file.Close()) }

func (f *osFile) WriteAt(p []byte, off int64) (int, error) {
	n, err := f.file.WriteAt(p, off)
	return n, portable(err)
}

func (f *osFile) Truncate(size int64) error {
	if size < 0 { // Node.js would empty the file
		return pathError("truncate", f.file.Name(), syscall.EINVAL)
	}
	return portable(f.file.Truncate(size))
}

func (f *osFile) Size() (int64, error) {
	info, err := f.file.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// releaseOnce returns a Closer that a second Close cannot make release what by
// then belongs to someone else.
func releaseOnce(release func() error) io.Closer { return closerFunc(sync.OnceValue(release)) }

type closerFunc func() error

func (c closerFunc) Close() error { return c() }

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
