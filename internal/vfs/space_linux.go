package vfs

import (
	"cmp"

	"golang.org/x/sys/unix"
)

func (h *dirHandle) space() (volumeSpace, error) {
	var stat unix.Statfs_t
	err := control(h.file, "statfs", func(fd int) error { return unix.Fstatfs(fd, &stat) })
	return volumeSpace{free: stat.Bavail, total: stat.Blocks, blockSize: uint64(cmp.Or(stat.Frsize, stat.Bsize))}, err
}
