package faultfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

const (
	pageSize   = 4 << 10
	sectorSize = 512
)

// page never changes once a content holds it, so images share pages freely.
type page [pageSize]byte

var zeroPage = new(page)

func pageCount(size int64) int { return int((size + pageSize - 1) / pageSize) }

// content is a file's bytes, with every state the disk might hold instead.
type content struct {
	shared bool // with an image, so it must be cloned before any change

	size  int64
	pages []*page // pageCount(size) of them, zero past size

	syncedSize        int64
	shortest, longest int64           // the extremes of size since the last sync
	unsynced          map[int]history // by page number
}

// history is the past of a page whose present may not be on the disk.
type history struct {
	versions []*page // the first is the last one known to be durable
	dirty    bool    // false after a failed sync: no later sync will write the page
}

func (c *content) share() *content {
	if !c.shared { // other disks may be reading the flag
		c.shared = true
	}
	return c
}

func (c *content) clone() *content {
	copied := *c
	copied.shared = false
	copied.pages = slices.Clone(c.pages)
	copied.unsynced = make(map[int]history, len(c.unsynced))
	for i, h := range c.unsynced {
		copied.unsynced[i] = history{versions: slices.Clip(h.versions), dirty: h.dirty}
	}
	return &copied
}

func (c *content) page(i int) *page {
	if i >= len(c.pages) {
		return zeroPage
	}
	return c.pages[i]
}

func (c *content) setPage(i int, p *page) {
	c.unsynced[i] = history{versions: append(c.unsynced[i].versions, c.pages[i]), dirty: true}
	c.pages[i] = p
}

func (c *content) read(p []byte, off int64) int {
	p = p[:max(0, min(int64(len(p)), c.size-off))]
	for done := 0; done < len(p); {
		at := off + int64(done)
		done += copy(p[done:], c.pages[at/pageSize][at%pageSize:])
	}
	return len(p)
}

func (c *content) write(p []byte, off int64) {
	c.resize(max(c.size, off+int64(len(p))))
	for len(p) > 0 {
		i := int(off / pageSize)
		next := *c.pages[i]
		n := copy(next[off%pageSize:], p)
		c.setPage(i, &next)
		p, off = p[n:], off+int64(n)
	}
}

func (c *content) resize(size int64) {
	count := pageCount(size)
	for i := int(size / pageSize); size < c.size && i < len(c.pages); i++ {
		if i < count {
			c.setPage(i, c.pages[i].cut(size%pageSize))
		} else if c.pages[i] != zeroPage {
			c.setPage(i, zeroPage)
		}
	}
	for len(c.pages) < count {
		c.pages = append(c.pages, zeroPage)
	}
	c.size, c.pages = size, c.pages[:count]
	c.shortest, c.longest = min(c.shortest, size), max(c.longest, size)
}

// cut returns a page that has the first n bytes of p, and then zeros.
func (p *page) cut(n int64) *page {
	next := new(page)
	copy(next[:n], p[:])
	return next
}

func (c *content) sync() {
	maps.DeleteFunc(c.unsynced, func(i int, h history) bool { return h.dirty || i >= len(c.pages) })
	c.syncedSize, c.shortest, c.longest = c.size, c.size, c.size
}

// failSync does as Linux does: it marks pages clean that may not have been written.
func (c *content) failSync() {
	for i, h := range c.unsynced {
		c.unsynced[i] = history{versions: h.versions}
	}
}

func (c *content) afterPowerLoss(rng *rand.Rand) *content {
	if len(c.unsynced) == 0 && c.shortest == c.longest {
		return c.share()
	}
	odds := survivalOdds(rng)
	size := c.survivingSize(rng)
	pages := make([]*page, pageCount(size))
	for i := range pages {
		pages[i] = c.page(i)
		if h, ok := c.unsynced[i]; ok && rng.Float64() >= odds {
			pages[i] = h.stale(pages[i], rng, odds)
		}
	}
	if tail := size % pageSize; tail != 0 {
		pages[len(pages)-1] = pages[len(pages)-1].cut(tail)
	}
	left := &content{size: size, pages: pages, unsynced: map[int]history{}}
	left.sync()
	return left
}

func (c *content) survivingSize(rng *rand.Rand) int64 {
	size := c.shortest + rng.Int64N(c.longest-c.shortest+1)
	switch rng.IntN(6) {
	case 0:
		return c.syncedSize
	case 1:
		return size
	case 2:
		return max(c.shortest, size-size%pageSize)
	}
	return c.size
}

// stale returns what the disk holds of a page whose last write did not finish.
func (h history) stale(current *page, rng *rand.Rand, odds float64) *page {
	if odds == 0 {
		return h.versions[0]
	}
	switch rng.IntN(3) {
	case 0:
		return h.versions[0]
	case 1:
		return h.versions[rng.IntN(len(h.versions))]
	}
	torn := *current
	for off := 0; off < pageSize; off += sectorSize {
		if rng.IntN(2) == 0 {
			copy(torn[off:off+sectorSize], h.versions[rng.IntN(len(h.versions))][off:])
		}
	}
	return &torn
}
