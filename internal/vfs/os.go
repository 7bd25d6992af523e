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
var OS FS = osFS{}

const (
	fileMode = 0o644
	dirMode  = 0o755
)

type osFS struct{}

func (osFS) Create(name string) (File, error) {
	return newOSFile(openFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL))
}

func (osFS) Open(name string) (File, error)        { return newOSFile(openFile(name, os.O_RDONLY)) }
func (osFS) Remove(name string) error              { return os.Remove(name) }
func (osFS) Rename(oldName, newName string) error  { return portable(rename(oldName, newName)) }
func (osFS) Link(oldName, newName string) error    { return portable(os.Link(oldName, newName)) }
func (osFS) Mkdir(name string) error               { return portable(os.Mkdir(name, dirMode)) }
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

func (osFS) SyncDir(dir string) error {
	err := syncDir(dir)
	// Some network file systems cannot sync a directory, and offer nothing better.
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return portable(err)
}

func (osFS) Lock(name string) (io.Closer, error) {
	// NFS locks only files that are open for writing, so that is tried first.
	f, err := openFile(name, os.O_RDWR|os.O_CREATE)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		if readOnly, openErr := openFile(name, os.O_RDONLY); openErr == nil {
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
