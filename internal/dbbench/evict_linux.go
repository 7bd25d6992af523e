package dbbench

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const canEvict = true

// evict drops a file from the page cache. The kernel keeps pages that are dirty or mapped, so the
// file is synced first and the store must be closed.
func evict(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	if err = f.Sync(); err == nil {
		err = os.NewSyscallError("fadvise", unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED))
	}
	return errors.Join(err, f.Close())
}

// livesInMemory reports whether dir is on a file system with no disk behind it.
func livesInMemory(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && fs.Type == unix.TMPFS_MAGIC
}
