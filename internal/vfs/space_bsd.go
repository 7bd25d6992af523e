//go:build darwin || freebsd

package vfs

import "golang.org/x/sys/unix"

func (h *dirHandle) space() (volumeSpace, error) {
	var stat unix.Statfs_t
	err := control(h.file, "statfs", func(fd int) error { return unix.Fstatfs(fd, &stat) })
	free := max(stat.Bavail, 0) // negative on FreeBSD once the superuser's reserve is in use
	return volumeSpace{free: uint64(free), total: stat.Blocks, blockSize: uint64(stat.Bsize)}, err
}
