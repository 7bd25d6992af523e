//go:build unix && !aix && !solaris

package vfs

import "golang.org/x/sys/unix"

// linkFrom follows a symbolic link, which from another directory might lead
// somewhere else.
func (h *dirHandle) linkFrom(src *dirHandle, oldRel, newRel string) error {
	return control(src.file, "link", func(from int) error {
		return control(h.file, "link", func(to int) error {
			return unix.Linkat(from, oldRel, to, newRel, unix.AT_SYMLINK_FOLLOW)
		})
	})
}
