package vfs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
)

// MkdirAll makes dir and any missing parents, and makes their names durable. It
// does so for a dir that exists too, since whoever made it may have died before
// syncing. A parent that the process has no permission to open, or that is outside
// a Dir, is left unsynced.
func MkdirAll(fsys FS, dir string) error {
	dir = filepath.Clean(dir)
	info, err := fsys.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		if err := MkdirAll(fsys, filepath.Dir(dir)); err != nil {
			return err
		}
		if err = fsys.Mkdir(dir); err == nil {
			return syncParent(fsys, dir)
		}
		if errors.Is(err, fs.ErrExist) { // someone else was quicker
			info, err = fsys.Stat(dir)
		}
	}
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return pathError("mkdir", dir, syscall.ENOTDIR)
	}
	// A writable volume may be mounted in a read-only one.
	if err := syncParent(fsys, dir); !errors.Is(err, syscall.EROFS) {
		return err
	}
	return nil
}

func syncParent(fsys FS, dir string) error {
	err := fsys.SyncDir(filepath.Join(dir, ".."))
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errOutside) {
		return nil
	}
	return err
}
