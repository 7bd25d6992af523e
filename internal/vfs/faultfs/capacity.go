package faultfs

import "errors"

// SetCapacity makes a write, Reserve or Truncate fail with ENOSPC, and change
// nothing, if it would grow the files past that many bytes. Zero lifts the limit.
// Images inherit it.
//
// A file counts once, by its length in whole 4 KiB pages, for as long as it has a
// name, an open handle or a mapping. Directories are free.
func (d *Disk) SetCapacity(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = bytes
}

// Space implements vfs.Volume. It is unsupported while there is no capacity.
func (d *Disk) Space() (free, total int64, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.capacity == 0 {
		return 0, 0, errors.ErrUnsupported
	}
	return d.freePages() * pageSize, d.capacity, nil
}

// hasRoom reports whether n can be size bytes long. It needs mu.
func (d *Disk) hasRoom(n *inode, size int64) bool {
	growth := int64(pageCount(size) - len(n.data.pages))
	return d.capacity == 0 || growth <= 0 || growth <= d.freePages()
}

// freePages needs mu.
func (d *Disk) freePages() int64 {
	files := map[*inode]bool{}
	for n := range d.inUse {
		files[n] = true
	}
	addFiles(files, d.tree.Root)
	free := d.capacity / pageSize
	for n := range files {
		free -= int64(len(n.data.pages))
	}
	return max(free, 0)
}

func addFiles(files map[*inode]bool, from *node) {
	if from.File != nil {
		files[from.File] = true
	}
	for _, child := range from.Entries {
		addFiles(files, child)
	}
}

// retain makes n take space until release, even without a name. Both need mu.
func (d *Disk) retain(n *inode) { d.inUse[n]++ }

func (d *Disk) release(n *inode) {
	if d.inUse[n]--; d.inUse[n] == 0 {
		delete(d.inUse, n)
	}
}
