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
	mu         sync.Mutex // guards all below and each memData's locked
	tree       dirtree.Tree[memData]
	lockedDirs map[*dirtree.Node[memData]]bool
}

// NewMem returns an empty file system.
func NewMem() *Mem {
	return &Mem{
		tree:       dirtree.Tree[memData]{Root: dirtree.NewDir[memData]()},
		lockedDirs: map[*dirtree.Node[memData]]bool{},
	}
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
func (m *Mem) Open(name string) (File, error) { return m.open(name, false) }

// OpenWritable implements FS.
func (m *Mem) OpenWritable(name string) (File, error) { return m.open(name, true) }

func (m *Mem) open(name string, writable bool) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, err := m.tree.File("open", name)
	if err != nil {
		return nil, err
	}
	return &memFile{name: name, data: data, writable: writable}, nil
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

// WithMode implements FS.
func (m *Mem) WithMode(fs.FileMode) FS { return m }

// Hold implements FS.
func (m *Mem) Hold(dir string) (Dir, error) { return HoldByPath(m, dir) }

// LockDir implements Volume.
func (m *Mem) LockDir(dir string) (io.Closer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.tree.Dir("lock", dir)
	if err != nil {
		return nil, err
	}
	if m.lockedDirs[n] {
		return nil, pathError("lock", dir, ErrLocked)
	}
	m.lockedDirs[n] = true
	return releaseOnce(func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.lockedDirs, n)
		return nil
	}), nil
}

// Space implements Volume. Memory has no known size.
func (*Mem) Space() (free, total int64, err error) { return 0, 0, errors.ErrUnsupported }
