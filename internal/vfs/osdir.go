package vfs

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"math"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// osDir turns names into paths relative to its handle, and puts the names back
// into errors.
type osDir struct {
	handle *dirHandle
	path   string
	perm   fs.FileMode // of new files
}

// Hold cleans dir, so that it opens the directory that filepath.Join(dir, base) is in
// even if ".." follows a symbolic link.
func (o osFS) Hold(dir string) (Dir, error) {
	if dir == "" {
		return nil, pathError("open", dir, syscall.ENOENT)
	}
	handle, err := openDirHandle(filepath.Clean(dir))
	if err != nil {
		return nil, named("open", dir, err)
	}
	return &osDir{handle: handle, path: dir, perm: o.perm}, nil
}

func (d *osDir) Hold(dir string) (Dir, error) {
	var handle *dirHandle
	if err := d.at("open", dir, func(rel string) (err error) {
		handle, err = d.handle.openDir(rel)
		return err
	}); err != nil {
		return nil, err
	}
	return &osDir{handle: handle, path: dir, perm: d.perm}, nil
}

func (d *osDir) WithMode(perm fs.FileMode) FS {
	return &osDir{handle: d.handle, path: d.path, perm: perm.Perm()}
}

func (d *osDir) Path() string   { return d.path }
func (d *osDir) Exclude() error { return named("lock", d.path, d.handle.exclude()) }
func (d *osDir) Close() error   { return named("close", d.path, d.handle.close()) }

// at runs action on the relative path of name.
func (d *osDir) at(op, name string, action func(rel string) error) error {
	rel, err := relative(d.path, name)
	if err == nil {
		err = action(rel)
	}
	return named(op, name, err)
}

// between runs action on the relative paths of oldName in from, and of newName in d.
func (d *osDir) between(op string, from *osDir, oldName, newName string, action func(oldRel, newRel string) error) error {
	oldRel, oldErr := relative(from.path, oldName)
	newRel, newErr := relative(d.path, newName)
	err := cmp.Or(oldErr, newErr)
	if err == nil {
		err = action(oldRel, newRel)
	}
	if err == nil {
		return nil
	}
	return &os.LinkError{Op: op, Old: oldName, New: newName, Err: cause(err)}
}

// named replaces the operation and path in err.
func named(op, name string, err error) error { return pathError(op, name, cause(err)) }

// cause strips the operation and paths from err.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return cause(pathErr.Err)
	}
	if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return cause(linkErr.Err)
	}
	return portable(err)
}

func (d *osDir) openFile(name string, flag int, perm fs.FileMode) (f *os.File, err error) {
	err = d.at("open", name, func(rel string) (err error) {
		f, err = d.handle.open(rel, name, flag, perm)
		return err
	})
	return f, err
}

func (d *osDir) Create(name string) (File, error) {
	return newOSFile(d.openFile(name, createFlags, d.perm))
}

func (d *osDir) Open(name string) (File, error) { return newOSFile(d.openFile(name, os.O_RDONLY, 0)) }

func (d *osDir) OpenWritable(name string) (File, error) {
	return newOSFile(d.openFile(name, os.O_RDWR, 0))
}

func (d *osDir) Lock(name string) (io.Closer, error) { return lockFile(d.openFile, name, d.perm) }
func (d *osDir) Remove(name string) error            { return d.at("remove", name, d.handle.root.Remove) }
func (d *osDir) SyncDir(dir string) error            { return ignoreSyncRefusal(d.at("sync", dir, d.handle.sync)) }

func (d *osDir) Mkdir(name string) error {
	return d.at("mkdir", name, func(rel string) error { return d.handle.root.Mkdir(rel, dirPerm(d.perm)) })
}

func (d *osDir) Rename(oldName, newName string) error {
	return d.between("rename", d, oldName, newName, d.handle.root.Rename)
}

func (d *osDir) Exists(name string) error { return d.at("stat", name, d.handle.exists) }

func (d *osDir) Link(oldName, newName string) error {
	return d.between("link", d, oldName, newName, d.handle.root.Link)
}

func (d *osDir) LinkFrom(src Dir, base string) error {
	oldName, newName := filepath.Join(src.Path(), base), filepath.Join(d.path, base)
	from, ok := src.(*osDir)
	if !ok {
		return &os.LinkError{Op: "link", Old: oldName, New: newName, Err: syscall.EXDEV}
	}
	return d.between("link", from, oldName, newName, func(oldRel, newRel string) error {
		return d.handle.linkFrom(from.handle, oldRel, newRel)
	})
}

func (d *osDir) List(dir string) ([]string, error) {
	f, err := d.openFile(dir, listFlags, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	if err != nil {
		return nil, named("list", dir, err)
	}
	slices.Sort(names)
	return names, nil
}

// Stat needs no descriptor unless name is a symbolic link, so it works in a process
// that has run out of them.
func (d *osDir) Stat(name string) (info fs.FileInfo, err error) {
	err = d.at("stat", name, func(rel string) (err error) {
		if info, err = d.handle.root.Lstat(rel); err != nil || info.Mode()&fs.ModeSymlink == 0 {
			return err
		}
		info, err = d.statTarget(rel, name)
		return err
	})
	return info, err
}

// statTarget opens a symbolic link, since os.Root follows none that leads outside.
func (d *osDir) statTarget(rel, name string) (fs.FileInfo, error) {
	f, err := d.handle.open(rel, name, statFlags, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Stat()
}

func (d *osDir) Space() (free, total int64, err error) {
	space, err := d.handle.space()
	if err == nil && space.bytes(space.total) == 0 { // a file system that keeps no count
		err = errors.ErrUnsupported
	}
	if err != nil {
		return 0, 0, named("statfs", d.path, err)
	}
	return space.bytes(space.free), space.bytes(space.total), nil
}

// volumeSpace counts in blocks.
type volumeSpace struct{ free, total, blockSize uint64 }

// bytes saturates, since a file system without a limit may report any number.
func (s volumeSpace) bytes(blocks uint64) int64 {
	high, low := bits.Mul64(blocks, s.blockSize)
	if high != 0 {
		return math.MaxInt64
	}
	return int64(min(low, math.MaxInt64))
}
