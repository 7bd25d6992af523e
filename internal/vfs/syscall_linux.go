package vfs

import (
	"errors"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

type osFile struct {
	file     *os.File
	reserved atomic.Bool // a Reserve has succeeded
}

// Sync uses fdatasync, which covers the length and pages dirtied through mappings.
func (f *osFile) Sync() error { return control(f.file, "sync", unix.Fdatasync) }

// StartSync must not ask to wait, which would consume a write-back error that
// the next Sync has to report.
func (f *osFile) StartSync(off, n int64) {
	_ = control(f.file, "sync", func(fd int) error {
		return unix.SyncFileRange(fd, off, n, unix.SYNC_FILE_RANGE_WRITE)
	})
}

// Reserve's EOPNOTSUPP and ENOSYS match errors.ErrUnsupported as they are.
func (f *osFile) Reserve(off, n int64) error {
	err := control(f.file, "reserve", func(fd int) error { return unix.Fallocate(fd, 0, off, n) })
	if err == nil {
		f.reserved.Store(true)
	}
	return err
}

func (f *osFile) MapWritable(off, n int64) (Mapping, error) {
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	if !f.reserved.Load() || n > size-off || !f.overwritesInPlace() {
		return nil, errors.ErrUnsupported
	}
	return f.mmap(off, n, unix.PROT_READ|unix.PROT_WRITE)
}

// overwritesInPlace reports whether the file system is one known to keep the
// promise of fallocate. Those that copy on write accept the call and do not.
func (f *osFile) overwritesInPlace() bool {
	var stat unix.Statfs_t
	if control(f.file, "statfs", func(fd int) error { return unix.Fstatfs(fd, &stat) }) != nil {
		return false
	}
	switch stat.Type {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return true
	}
	return false
}
