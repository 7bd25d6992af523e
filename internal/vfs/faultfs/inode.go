package faultfs

import (
	"math"
	"slices"
)

// inode is a file, whatever its names. Disk.mu guards it.
type inode struct {
	data   *content
	views  []*view
	locked bool
}

func newInode() *inode { return &inode{data: &content{unsynced: map[int]history{}}} }

// own returns the content, ready to be changed.
func (n *inode) own() *content {
	if n.data.shared {
		n.data = n.data.clone()
	}
	return n.data
}

func (n *inode) read(p []byte, off int64) int {
	n.collect(off, int64(len(p)))
	return n.data.read(p, off)
}

func (n *inode) write(p []byte, off int64) {
	n.collect(off, int64(len(p)))
	n.own().write(p, off)
	for _, v := range n.views {
		v.update(p, off)
	}
}

func (n *inode) resize(size int64) {
	cut := n.data.size - size
	if cut > 0 {
		n.collect(size, cut)
		for _, v := range n.views {
			v.update(make([]byte, cut), size)
		}
	}
	n.own().resize(size)
}

// settle collects stores until a whole pass finds none. The content is then as
// it was at one instant, even while another goroutine is storing.
func (n *inode) settle() {
	for again := true; again; {
		again = n.collect(0, n.data.size)
	}
}

// collect turns the stores made through mappings into writes, for the pages that
// hold a range, and reports whether there were any.
func (n *inode) collect(off, length int64) (found bool) {
	for _, v := range n.views {
		var now page
		end := min(off+length, n.data.size, v.off+int64(len(v.seen))*pageSize)
		for at := max(off-off%pageSize, v.off); at < end; at += pageSize {
			copyUnseen(&now, (*page)(v.live[at-v.off:]))
			if seen := &v.seen[(at-v.off)/pageSize]; now != **seen {
				n.merge(at, &now, *seen)
				*seen, found = new(now), true
			}
		}
	}
	return found
}

// merge takes only the bytes that changed, as views of one page may overlap.
func (n *inode) merge(at int64, now, seen *page) {
	i := int(at / pageSize)
	next := *n.data.pages[i]
	for j := range min(pageSize, n.data.size-at) {
		if now[j] != seen[j] {
			next[j] = now[j]
		}
	}
	n.own().setPage(i, &next)
}

// copyUnseen is hidden from the race detector because it plays the kernel, which
// may read a mapping while the program stores into it. The detector would watch
// the built-in copy and any comparison in spite of the directive.
//
//go:norace
//go:noinline
func copyUnseen(dst, src *page) { *dst = *src }

// view is a mapping: a copy of a range of a file. Writes update it at once. Its
// own stores reach the file when collected, and never reach another open view.
type view struct {
	disk   *Disk
	inode  *inode
	off    int64
	length int64
	live   []byte  // whole pages
	seen   []*page // live, as last collected; nil if the view is read-only
}

func (n *inode) mapView(d *Disk, off, length int64, writable bool) *view {
	v := &view{disk: d, inode: n, off: off, length: length, live: make([]byte, pageCount(length)*pageSize)}
	n.collect(off, length)
	pages := n.data.pages[min(int(off/pageSize), len(n.data.pages)):][:pageCount(length)]
	for i, p := range pages {
		if p != zeroPage { // as most of a log is
			copy(v.live[i*pageSize:], p[:])
		}
	}
	if writable {
		v.seen = slices.Clone(pages)
	}
	n.views = append(n.views, v)
	d.retain(n)
	return v
}

func (v *view) update(p []byte, off int64) {
	from, to := max(off, v.off), min(off+int64(len(p)), v.off+int64(len(v.live)))
	if from >= to {
		return
	}
	copy(v.live[from-v.off:], p[from-off:to-off])
	for at := from; at < to && v.seen != nil; {
		seen := &v.seen[(at-v.off)/pageSize]
		*seen = new(**seen)
		at += int64(copy((*seen)[at%pageSize:], p[at-off:to-off]))
	}
}

func (v *view) Bytes() []byte     { return v.live[:v.length:v.length] }
func (*view) Resident(int) uint64 { return math.MaxUint64 }
func (*view) StartRead(int)       {}

var scribble = slices.Repeat([]byte{0xdb}, pageSize)

// Close scribbles over the memory, so that a use after it shows.
func (v *view) Close() error {
	v.disk.mu.Lock()
	defer v.disk.mu.Unlock()
	n := v.inode
	if i := slices.Index(n.views, v); i >= 0 {
		n.collect(v.off, v.length)
		n.views = slices.Delete(n.views, i, i+1)
		v.disk.release(n)
		for chunk := range slices.Chunk(v.live, pageSize) {
			copy(chunk, scribble)
		}
	}
	return nil
}
