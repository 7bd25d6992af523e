package cache

import (
	"cmp"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"

	"github.com/winnow/winnow/internal/vfs"
)

const (
	// One read in this many asks the kernel again, to notice that pages were evicted.
	recheckEvery = 512
	// A group of 64 regions takes about as long to read as this many on their own.
	worthReadingWhole = 3
	// Files that together exceed this are not warmed, since they may not fit in memory.
	maxWarmed = 1 << 30
	// After an eviction, every read asks the kernel until this many in a row have found no other.
	calmReads = 256
	// A scan keeps up to this many groups on their way from the disk.
	maxGroupsAhead = 8

	groupSize = 64 * vfs.RegionSize
)

// pageCache is what the files of one set have seen of the kernel's page cache.
type pageCache struct {
	mapped   atomic.Int64 // bytes
	evicted  atomic.Bool  // a region that was resident has been found missing
	doubtful atomic.Int32 // reads that must still ask the kernel
}

// observe takes what was known of a group, and the kernel's answer.
func (p *pageCache) observe(known, now uint64) {
	switch {
	case known&^now != 0:
		p.evicted.Store(true)
		p.doubtful.Store(calmReads)
	case p.doubtful.Load() > 0:
		p.doubtful.Add(-1)
	}
}

// mayFit reports whether what is read ahead is likely to stay in memory until it is needed.
func (p *pageCache) mayFit() bool { return !p.evicted.Load() && p.mapped.Load() <= maxWarmed }

// Resident is a file's mapping, and a memory of which parts are in the page cache.
//
// A goroutine that takes a page fault keeps its processor until the disk answers,
// while one in pread gives it up. So only resident bytes are read through the mapping.
// Asking the kernel costs as much as a pread, but answers for 64 regions at once.
type Resident struct {
	data      []byte // nil if the file is not mapped
	groups    []atomic.Uint64
	mapping   *Mapping
	pageCache *pageCache
}

// Init maps file, if it can be mapped.
func (m *Resident) Init(file *File) {
	if m.mapping = file.Map(); m.mapping != nil {
		m.data = m.mapping.Bytes()
		m.groups = make([]atomic.Uint64, len(m.data)/groupSize+1)
		m.pageCache = &file.set.pageCache
	}
}

// Bytes returns the mapping, or nil.
func (m *Resident) Bytes() []byte { return m.data }

// Holds reports whether size bytes at offset should be read from the mapping, and not by pread.
func (m *Resident) Holds(offset, size int64) bool {
	if m.data == nil {
		return false
	}
	recheck := rand.Uint32()%recheckEvery == 0 || m.pageCache.doubtful.Load() > 0
	end := uint64(offset+size+vfs.RegionSize-1) / vfs.RegionSize
	for region := uint64(offset) / vfs.RegionSize; region < end; region = region/64*64 + 64 {
		group := int(region / 64)
		wanted := (uint64(1)<<min(end-region, 64) - 1) << (region % 64)
		if known := m.groups[group].Load(); recheck || known&wanted != wanted {
			now := m.mapping.Resident(group)
			m.pageCache.observe(known, now)
			if recheck = false; now != known {
				m.groups[group].Store(now)
			}
			if now&wanted != wanted {
				m.missed(group, now)
				return false
			}
		}
	}
	return true
}

// Forget has the kernel asked again about the group at offset, after a fault.
func (m *Resident) Forget(offset int64) { m.groups[offset/groupSize].Store(0) }

// Size returns the bytes of memory that m keeps.
func (m *Resident) Size() int { return 8 * len(m.groups) }

// ReadAhead serves a scan that has missed at offset, after it has passed so many bytes, which
// are negative if it goes backward. It starts to read at most about as many more.
func (m *Resident) ReadAhead(offset, passed int64) {
	if m.data == nil {
		return
	}
	step := cmp.Compare(passed, 0)
	for i := range int(min(passed*int64(step)/groupSize, maxGroupsAhead)) {
		if group := int(offset/groupSize) + i*step; group >= 0 && group < len(m.groups) {
			m.mapping.StartRead(group)
		}
	}
}

// missed reads a whole group once single reads in it have cost as much, which warms a cold
// store quickly. A store that is larger than memory would only push out what it is about to need.
func (m *Resident) missed(group int, resident uint64) {
	if bits.OnesCount64(resident) >= worthReadingWhole && m.pageCache.mayFit() {
		m.mapping.StartReadOnce(group)
	}
}
