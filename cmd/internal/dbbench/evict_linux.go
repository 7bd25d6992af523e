package dbbench

import "golang.org/x/sys/unix"

const canEvict = true

// livesInMemory reports whether dir is on a file system with no disk behind it.
func livesInMemory(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && fs.Type == unix.TMPFS_MAGIC
}
