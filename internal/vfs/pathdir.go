package vfs

import (
	"cmp"
	"io"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
)

// Volume is a file system in memory, with what HoldByPath needs to make a Dir.
// Its values must be comparable.
type Volume interface {
	FS
	// LockDir is Lock for a directory, which must exist.
	LockDir(dir string) (io.Closer, error)
	// Space is as for Dir.
	Space() (free, total int64, err error)
}

// HoldByPath implements FS.Hold for a Volume. The Dir does not follow its
// directory if that is moved.
func HoldByPath(volume Volume, dir string) (Dir, error) {
	if dir == "" {
		return nil, pathError("open", dir, syscall.ENOENT)
	}
	info, err := volume.Stat(dir)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, pathError("open", dir, syscall.ENOTDIR)
	}
	return &pathDir{volume: volume, path: dir}, nil
}

type pathDir struct {
	volume Volume
	path   string
	closed atomic.Bool

	mu   sync.Mutex // guards lock
	lock io.Closer  // nil before Exclude
}

// check returns an error unless the Dir is open and the names are within it.
func (d *pathDir) check(op string, names ...string) error {
	for _, name := range names {
		if d.closed.Load() {
			return pathError(op, name, fs.ErrClosed)
		}
		if _, err := relative(d.path, name); err != nil {
			return pathError(op, name, err)
		}
	}
	return nil
}

func (d *pathDir) Create(name string) (File, error) {
	if err := d.check("create", name); err != nil {
		return nil, err
	}
	return d.volume.Create(name)
}

func (d *pathDir) Open(name string) (File, error) {
	if err := d.check("open", name); err != nil {
		return nil, err
	}
	return d.volume.Open(name)
}

func (d *pathDir) OpenWritable(name string) (File, error) {
	if err := d.check("open", name); err != nil {
		return nil, err
	}
	return d.volume.OpenWritable(name)
}

func (d *pathDir) List(dir string) ([]string, error) {
	if err := d.check("list", dir); err != nil {
		return nil, err
	}
	return d.volume.List(dir)
}

func (d *pathDir) Stat(name string) (fs.FileInfo, error) {
	if err := d.check("stat", name); err != nil {
		return nil, err
	}
	return d.volume.Stat(name)
}

func (d *pathDir) Exists(name string) error {
	_, err := d.Stat(name)
	return err
}

func (d *pathDir) Lock(name string) (io.Closer, error) {
	if err := d.check("lock", name); err != nil {
		return nil, err
	}
	return d.volume.Lock(name)
}

func (d *pathDir) Hold(dir string) (Dir, error) {
	if err := d.check("open", dir); err != nil {
		return nil, err
	}
	return d.volume.Hold(dir)
}

func (d *pathDir) Remove(name string) error {
	if err := d.check("remove", name); err != nil {
		return err
	}
	return d.volume.Remove(name)
}

func (d *pathDir) Rename(oldName, newName string) error {
	if err := d.check("rename", oldName, newName); err != nil {
		return err
	}
	return d.volume.Rename(oldName, newName)
}

func (d *pathDir) Link(oldName, newName string) error {
	if err := d.check("link", oldName, newName); err != nil {
		return err
	}
	return d.volume.Link(oldName, newName)
}

func (d *pathDir) Mkdir(name string) error {
	if err := d.check("mkdir", name); err != nil {
		return err
	}
	return d.volume.Mkdir(name)
}

func (d *pathDir) SyncDir(dir string) error {
	if err := d.check("sync", dir); err != nil {
		return err
	}
	return d.volume.SyncDir(dir)
}

func (d *pathDir) WithMode(fs.FileMode) FS { return d }
func (d *pathDir) Path() string            { return d.path }

func (d *pathDir) LinkFrom(src Dir, base string) error {
	oldName, newName := filepath.Join(src.Path(), base), filepath.Join(d.path, base)
	from, ok := src.(*pathDir)
	if !ok || from.volume != d.volume {
		return pathError("link", newName, syscall.EXDEV)
	}
	if err := cmp.Or(from.check("link", oldName), d.check("link", newName)); err != nil {
		return err
	}
	return d.volume.Link(oldName, newName)
}

func (d *pathDir) Space() (free, total int64, err error) {
	if err := d.check("statfs", d.path); err != nil {
		return 0, 0, err
	}
	return d.volume.Space()
}

func (d *pathDir) Exclude() (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.check("lock", d.path); err != nil || d.lock != nil {
		return err
	}
	d.lock, err = d.volume.LockDir(d.path)
	return err
}

func (d *pathDir) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed.Swap(true) {
		return pathError("close", d.path, fs.ErrClosed)
	}
	if d.lock == nil {
		return nil
	}
	return d.lock.Close()
}
