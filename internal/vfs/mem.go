package vfs

import (
	"errors"
	"io"
	"io/fs"
	"sync"

	"github.com/winnow/winnow/internal/vfs/dirtree"
)

// Mem is a file system in memory, on which syncing does nothing. Relative and
// absolute paths both start at its root, which always exists.
type Mem struct {
	mu   sync.Mutex // guards tree and each memData's locked
	tree dirtree.Tree[memData]
}

// NewMem returns an empty file system.
func NewMem() *Mem {
	return &Mem{tree: dirtree.Tree[memData]{Root: dirtree.NewDir[memData]()}}
}

// Create implements FS.
func (m *Mem) Create(name string) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data := new(memData)
	if err := m.tree.Create(name, data); err != nil {
		return nil, err
	}
	return &memFile{name: name, data: data, writable: true}, nil
}

// Open implements FS.
func (m *Mem) Open(name string) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, err := m.tree.File("open", name)
	if err != nil {
		return nil, err
	}
	return &memFile{name: name, data: data}, nil
}

// Remove implements FS.
func (m *Mem) Remove(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tree.Remove(name)
}

// Rename implements FS.
func (m *Mem) Rename(oldName, newName string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tree.Rename(oldName, newName)
}

// Link implements FS.
func (m *Mem) Link(oldName, newName string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tree.Link(oldName, newName)
}

// Mkdir implements FS.
func (m *Mem) Mkdir(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tree.Mkdir(name)
}

// List implements FS.
func (m *Mem) List(dir string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tree.List(dir)
}

// Stat implements FS.
func (m *Mem) Stat(name string) (fs.FileInfo, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tree.Stat(name, (*memData).size)
}

// SyncDir implements FS.
func (m *Mem) SyncDir(dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, err := m.tree.Dir("sync", dir)
	return err
}

// Lock implements FS.
func (m *Mem) Lock(name string) (io.Closer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, err := m.tree.File("lock", name)
	if errors.Is(err, fs.ErrNotExist) {
		data = new(memData)
		err = m.tree.Create(name, data)
	}
	if err != nil {
		return nil, err
	}
	if data.locked {
		return nil, pathError("lock", name, ErrLocked)
	}
	data.locked = true
	return releaseOnce(func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		data.locked = false
		return nil
	}), nil
}
