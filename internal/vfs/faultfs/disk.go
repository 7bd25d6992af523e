// Package faultfs has the file systems that tests run the store on: Disk, which
// shows what a crash could leave behind, and Injector, which makes any file
// system fail.
//
// To crash at every operation, wrap a Disk in an Injector whose hook takes an
// image, and open the store again on each image.
package faultfs

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/dirtree"
)

// Options configure a Disk. Its images inherit them.
type Options struct {
	// Reserve makes File.Reserve work.
	Reserve bool
	// MapWritable makes File.MapWritable work, and implies Reserve.
	MapWritable bool
	// IgnoreFileSync and IgnoreDirSync make a sync succeed without effect if the
	// base name under which its file or directory was opened matches this
	// filepath.Match pattern. A test that still passes proves nothing.
	IgnoreFileSync, IgnoreDirSync string
}

// Disk is a file system in memory that knows what has been synced. Relative and
// absolute paths both start at its root, which always exists.
type Disk struct {
	opts Options

	mu         sync.Mutex // guards all below, every inode and every handle
	tree       dirtree.Tree[inode]
	journal    journal
	lockedDirs map[*node]bool
	inUse      map[*inode]int // counts open handles and mappings
	capacity   int64          // 0 if unlimited
}

// NewDisk returns an empty Disk. It panics if a pattern is malformed.
func NewDisk(opts Options) *Disk {
	matches(opts.IgnoreFileSync, "")
	matches(opts.IgnoreDirSync, "")
	d := &Disk{
		opts:       opts,
		journal:    journal{durable: map[*node]entries{}},
		lockedDirs: map[*node]bool{},
		inUse:      map[*inode]int{},
	}
	d.tree = dirtree.Tree[inode]{Root: dirtree.NewDir[inode](), Observe: d.journal.record}
	return d
}

// Create implements vfs.FS.
func (d *Disk) Create(name string) (vfs.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := newInode()
	if err := d.tree.Create(name, n); err != nil {
		return nil, err
	}
	d.retain(n)
	return &diskFile{disk: d, name: name, inode: n, writable: true}, nil
}

// Open implements vfs.FS.
func (d *Disk) Open(name string) (vfs.File, error) { return d.open(name, false) }

// OpenWritable implements vfs.FS.
func (d *Disk) OpenWritable(name string) (vfs.File, error) { return d.open(name, true) }

func (d *Disk) open(name string, writable bool) (vfs.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, err := d.tree.File("open", name)
	if err != nil {
		return nil, err
	}
	d.retain(n)
	return &diskFile{disk: d, name: name, inode: n, writable: writable}, nil
}

// Remove implements vfs.FS.
func (d *Disk) Remove(name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.tree.Remove(name)
}

// Rename implements vfs.FS.
func (d *Disk) Rename(oldName, newName string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.tree.Rename(oldName, newName)
}

// Link implements vfs.FS.
func (d *Disk) Link(oldName, newName string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.tree.Link(oldName, newName)
}

// Mkdir implements vfs.FS.
func (d *Disk) Mkdir(name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.tree.Mkdir(name)
}

// List implements vfs.FS.
func (d *Disk) List(dir string) ([]string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.tree.List(dir)
}

// Stat implements vfs.FS.
func (d *Disk) Stat(name string) (fs.FileInfo, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.tree.Stat(name, func(n *inode) int64 { return n.data.size })
}

// SyncDir implements vfs.FS.
func (d *Disk) SyncDir(dir string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, err := d.tree.Dir("sync", dir)
	if err == nil && !matches(d.opts.IgnoreDirSync, dir) {
		d.journal.sync(n)
	}
	return err
}

// Lock implements vfs.FS.
func (d *Disk) Lock(name string) (io.Closer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, err := d.tree.File("lock", name)
	if errors.Is(err, fs.ErrNotExist) {
		n = newInode()
		err = d.tree.Create(name, n)
	}
	if err != nil {
		return nil, err
	}
	if n.locked {
		return nil, pathError("lock", name, vfs.ErrLocked)
	}
	n.locked = true
	return d.unlocker(func() { n.locked = false }), nil
}

// LockDir implements vfs.Volume.
func (d *Disk) LockDir(dir string) (io.Closer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, err := d.tree.Dir("lock", dir)
	if err != nil {
		return nil, err
	}
	if d.lockedDirs[n] {
		return nil, pathError("lock", dir, vfs.ErrLocked)
	}
	d.lockedDirs[n] = true
	return d.unlocker(func() { delete(d.lockedDirs, n) }), nil
}

// unlocker returns a Closer that runs unlock once, under mu.
func (d *Disk) unlocker(unlock func()) io.Closer {
	return closerFunc(sync.OnceValue(func() error {
		d.mu.Lock()
		defer d.mu.Unlock()
		unlock()
		return nil
	}))
}

// WithMode implements vfs.FS.
func (d *Disk) WithMode(fs.FileMode) vfs.FS { return d }

// Hold implements vfs.FS.
func (d *Disk) Hold(dir string) (vfs.Dir, error) { return vfs.HoldByPath(d, dir) }

type closerFunc func() error

func (c closerFunc) Close() error { return c() }

// matches panics on a malformed pattern, which would otherwise quietly turn a
// fault off.
func matches(pattern, name string) bool {
	ok, err := filepath.Match(pattern, filepath.Base(name))
	if err != nil {
		panic("faultfs: malformed pattern " + pattern)
	}
	return ok
}

func pathError(op, name string, err error) error {
	return &fs.PathError{Op: op, Path: name, Err: err}
}
