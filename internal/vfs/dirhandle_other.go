//go:build !unix

package vfs

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
)

const (
	listFlags = os.O_RDONLY
	statFlags = os.O_RDONLY
)

// dirHandle is an open directory. The root's name is absolute, because under
// JavaScript os.Root goes by that name, as do some calls on Windows.
type dirHandle struct {
	root   *os.Root
	closed atomic.Bool
}

func openDirHandle(dir string) (*dirHandle, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, syscall.ENOTDIR // os.OpenRoot has no errno for it
	}
	return newDirHandle(os.OpenRoot(dir))
}

func (h *dirHandle) openDir(rel string) (*dirHandle, error) {
	if info, err := h.root.Stat(rel); err == nil && !info.IsDir() {
		return nil, syscall.ENOTDIR
	}
	return newDirHandle(h.root.OpenRoot(rel))
}

func newDirHandle(root *os.Root, err error) (*dirHandle, error) {
	if err != nil {
		return nil, err
	}
	return &dirHandle{root: root}, nil
}

func (h *dirHandle) open(rel, _ string, flag int, perm fs.FileMode) (*os.File, error) {
	return h.root.OpenFile(rel, flag, perm)
}

// locate returns the absolute path of rel, for a call that takes no handle. It fails
// if the directory is no longer where it was opened.
func (h *dirHandle) locate(rel string) (string, error) {
	held, err := h.root.Stat(".")
	if err != nil {
		return "", err
	}
	found, err := os.Stat(h.root.Name())
	if err != nil {
		return "", err
	}
	if !os.SameFile(held, found) {
		return "", fs.ErrNotExist
	}
	return filepath.Join(h.root.Name(), rel), nil
}

func (h *dirHandle) linkFrom(src *dirHandle, oldRel, newRel string) error {
	oldName, err := src.locate(oldRel)
	if err != nil {
		return err
	}
	newName, err := h.locate(newRel)
	if err != nil {
		return err
	}
	return os.Link(oldName, newName)
}

func (h *dirHandle) exists(rel string) error {
	_, err := h.root.Stat(rel)
	return err
}

// exclude has no lock to take on a directory.
func (h *dirHandle) exclude() error {
	if h.closed.Load() {
		return fs.ErrClosed
	}
	return nil
}

func (h *dirHandle) close() error {
	if h.closed.Swap(true) {
		return fs.ErrClosed
	}
	return h.root.Close()
}
