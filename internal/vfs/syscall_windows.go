package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/windows"
)

// DescriptorLimit returns how many files the process may have open. Windows has
// no limit that a store could reach, so this is merely a generous number.
func DescriptorLimit() int { return 16384 }

// openFile goes through os.Root, which unlike os.OpenFile asks for
// FILE_SHARE_DELETE, so that an open file can be renamed and removed.
func openFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	root, err := os.OpenRoot(filepath.Dir(name))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	f, err := root.OpenFile(filepath.Base(name), flag, perm)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		pathErr.Path = name
	}
	return f, err
}

// rename goes through os.Root within a directory. That asks for POSIX semantics
// where the volume has them, and so can replace a file that is open.
func rename(oldName, newName string) error {
	dir := filepath.Dir(oldName)
	if dir != filepath.Dir(newName) {
		return os.Rename(oldName, newName)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Rename(filepath.Base(oldName), filepath.Base(newName))
}

// Sync opens the file again if it was open only for reading, as FlushFileBuffers
// wants the right to write.
func (f *osFile) Sync() error {
	err := f.file.Sync()
	if !errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return portable(err)
	}
	writable, err := openFile(f.file.Name(), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer writable.Close()
	return portable(writable.Sync())
}

// syncDir opens dir for writing, as FlushFileBuffers requires.
func syncDir(dir string) error {
	f, err := os.OpenFile(dir, os.O_WRONLY|windows.O_FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	err = f.Sync()
	for _, refusal := range []error{
		windows.ERROR_INVALID_FUNCTION, windows.ERROR_INVALID_PARAMETER, windows.ERROR_ACCESS_DENIED,
	} {
		if errors.Is(err, refusal) {
			return errors.ErrUnsupported
		}
	}
	return err
}

func (h *dirHandle) sync(rel string) error {
	dir, err := h.locate(rel)
	if err != nil {
		return err
	}
	return syncDir(dir)
}

// lockedByte lies far past any content, because a lock also bars reading.
func lockedByte() *windows.Overlapped { return &windows.Overlapped{OffsetHigh: math.MaxInt32} }

func lock(f *os.File) error {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, lockedByte())
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		err = ErrLocked
	}
	return pathError("lock", f.Name(), err)
}

// unlock does not leave it to Close, after which Windows may take its time.
func unlock(f *os.File) error {
	return pathError("unlock", f.Name(), windows.UnlockFileEx(windows.Handle(f.Fd()), 0, 1, 0, lockedByte()))
}

// portable makes a full disk match syscall.ENOSPC, as it does elsewhere.
func portable(err error) error {
	if errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL) {
		return fmt.Errorf("%w (%w)", err, syscall.ENOSPC)
	}
	return err
}
