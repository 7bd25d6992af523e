//go:build unix

package vfs

import (
	"errors"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Neither waits for a writer if the name turns out to be a named pipe.
const (
	listFlags = os.O_RDONLY | unix.O_DIRECTORY
	statFlags = os.O_RDONLY | unix.O_NONBLOCK
)

// dirHandle is an open directory. It takes two descriptors, as os.Root does not
// lend its own. Both refuse calls once closed, and stay open for those under way.
type dirHandle struct {
	root *os.Root
	file *os.File

	mu       sync.Mutex // guards excluded
	excluded bool
}

// asDir makes the kernel refuse anything but a directory with ENOTDIR. os.OpenRoot
// alone would wait on a named pipe, and report a file without an errno.
func asDir(path string) string { return path + "/." }

func openDirHandle(dir string) (*dirHandle, error) { return newDirHandle(os.OpenRoot(asDir(dir))) }

func (h *dirHandle) openDir(rel string) (*dirHandle, error) {
	f, err := h.open(rel, rel, listFlags, 0) // fails as asDir does, which os.Root would clean away
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return newDirHandle(h.root.OpenRoot(rel))
}

func newDirHandle(root *os.Root, err error) (*dirHandle, error) {
	if err != nil {
		return nil, err
	}
	file, err := root.Open(".")
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return &dirHandle{root: root, file: file}, nil
}

// open avoids os.Root, which offers each file to the network poller and refuses a
// symbolic link that leads outside. The file reports errors under name.
func (h *dirHandle) open(rel, name string, flag int, perm fs.FileMode) (*os.File, error) {
	var fd int
	if err := control(h.file, "open", func(dir int) (err error) {
		fd, err = unix.Openat(dir, rel, flag|unix.O_CLOEXEC, uint32(perm))
		return err
	}); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (h *dirHandle) exists(rel string) error {
	return control(h.file, "access", func(dir int) error { return unix.Faccessat(dir, rel, unix.F_OK, 0) })
}

func (h *dirHandle) sync(rel string) error {
	if rel == "." {
		return h.file.Sync()
	}
	f, err := h.open(rel, rel, listFlags, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

func (h *dirHandle) exclude() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	err := lock(h.file)
	if err == nil {
		h.excluded = true
	}
	// NFS locks only what is open for writing, which a directory never is.
	for _, refusal := range []error{unix.EBADF, unix.EINVAL, unix.ENOLCK, errors.ErrUnsupported} {
		if errors.Is(err, refusal) {
			return nil
		}
	}
	return err
}

func (h *dirHandle) close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var err error
	if h.excluded {
		err = unlock(h.file)
	}
	return errors.Join(err, h.file.Close(), h.root.Close())
}
