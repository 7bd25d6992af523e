// Package disk is a store's directory: its handle and lock, what it holds, the room that is
// kept on its volume, and the replay of its logs.
//
// A Dir reaches its files through the open directory, never through the path. So neither the
// working directory nor a rename can turn it to another store's files.
//
// The locks here are leaves.
package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
)

// Dir is a store's directory.
type Dir struct {
	vfs.Dir
	// Keys are those of the logs, or nil. They are set before any is read.
	Keys *crypt.Keyring

	lock  io.Closer // of the lock file, or nil
	syncs syncTimes

	mu           sync.RWMutex // guards what follows, and is held while the manifest is replaced
	hasManifest  bool
	manifestInfo fs.FileInfo // nil if it is not known which file the manifest is
}

// Open opens the directory at path, which must exist.
func Open(fsys vfs.FS, path string) (*Dir, error) {
	held, err := fsys.Hold(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, noStore(path)
	} else if err != nil {
		return nil, err
	}
	return &Dir{Dir: held}, nil
}

func noStore(path string) error { return fmt.Errorf("no store in %s: %w", path, fs.ErrNotExist) }

// ModeOf returns the permission bits of the store at path, or 0 if there is none. The owner
// keeps the right to read and write.
func ModeOf(fsys vfs.FS, path string) fs.FileMode {
	for _, name := range []string{manifest.FileName, manifest.LockName} {
		if info, err := fsys.Stat(filepath.Join(path, name)); err == nil {
			return info.Mode().Perm()&0o666 | 0o600
		}
	}
	return 0
}

// Join returns the path of a file in the directory.
func (d *Dir) Join(name string) string { return filepath.Join(d.Path(), name) }

// LogPath returns the path of a log.
func (d *Dir) LogPath(number uint64) string { return manifest.Path(d.Path(), number, manifest.LogExt) }

// PastLogPath returns the path of a log that is kept as history.
func (d *Dir) PastLogPath(number uint64) string {
	return manifest.Path(d.Path(), number, manifest.PastLogExt)
}

// RetireLog gives a flushed log the name that it has as history.
func (d *Dir) RetireLog(number uint64) error {
	return d.Dir.Rename(d.LogPath(number), d.PastLogPath(number))
}

// Exclude keeps writers out until Close by locking the directory itself, which nobody can
// remove from under its files.
func (d *Dir) Exclude() error { return d.lockError(d.Dir.Exclude()) }

// LockFile locks the lock file until Close, and creates it if need be. That keeps out the
// first release, and writers on systems that cannot lock a directory.
func (d *Dir) LockFile() (err error) {
	d.lock, err = d.Lock(d.Join(manifest.LockName))
	return d.lockError(err)
}

func (d *Dir) lockError(err error) error {
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("%w: %s is open for writing, in this process or another", base.ErrLocked, d.Path())
	}
	return err
}

// UnlockFile ends the lock that LockFile took, if any.
func (d *Dir) UnlockFile() error {
	lock := d.lock
	if d.lock = nil; lock == nil {
		return nil
	}
	return lock.Close()
}

// Close releases the locks and the directory.
func (d *Dir) Close() error { return errors.Join(d.UnlockFile(), d.Dir.Close()) }

// Rename implements vfs.FS. It is only for the manifest, and so learns which file that is.
func (d *Dir) Rename(oldName, newName string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	err := d.Dir.Rename(oldName, newName)
	d.hasManifest = d.hasManifest || err == nil
	d.manifestInfo, _ = d.Stat(newName)
	return err
}

// ErrManifestRemoved means that the manifest which this handle wrote has lost its name.
var ErrManifestRemoved = errors.New("the manifest was removed")

// CheckManifest returns nil unless the manifest that this handle wrote was removed or replaced.
// It does not wait for a roll-over.
func (d *Dir) CheckManifest() error {
	if !d.mu.TryRLock() {
		return nil
	}
	defer d.mu.RUnlock()
	if !d.hasManifest {
		return nil
	}
	info, err := d.Stat(d.Join(manifest.FileName))
	switch known := d.manifestInfo; {
	case errors.Is(err, fs.ErrNotExist):
		return ErrManifestRemoved
	case err == nil && known != nil && known.Sys() != nil && !os.SameFile(known, info):
		return d.Gone("its manifest was replaced")
	}
	return nil
}

// Gone returns the error for a store whose files were taken from it while it was open.
func (d *Dir) Gone(why string) error {
	return fmt.Errorf("winnow: the store in %s is gone (%s while it was open): %w", d.Path(), why, fs.ErrNotExist)
}

// IgnoreMissing returns err, unless it says that a file does not exist.
func IgnoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
