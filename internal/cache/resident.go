package cache

import (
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
)

// Resident is a file's mapping, and a memory of which parts are in the page cache.
//
// A goroutine that takes a page fault keeps its processor until the disk answers,
// while one in pread gives it up. So only resident bytes are read through the mapping.
// Asking the kernel costs as much as a pread, but answers for 64 regions at once.
type Resident struct {
	data    []byte // nil if the file is not mapped
	groups  []atomic.Uint64
	mapping *Mapping
}

// Init maps file, if it can be mapped.
func (m *Resident) Init(file *File) {
	if m.mapping = file.Map(); m.mapping != nil {
		m.data = m.mapping.Bytes()
		m.groups = make([]atomic.Uint64, len(m.data)/(64*vfs.RegionSize)+1)
	}
}

// Bytes returns the mapping, or nil.
func (m *Resident) Bytes() []byte { return m.data }

// Holds reports whether size bytes at offset should be read from the mapping, and not by pread.
func (m *Resident) Holds(offset, size int64) bool {
	if m.data == nil {
		return false
	}
	recheck := rand.Uint32()%recheckEvery == 0
	end := uint64(offset+size+vfs.RegionSize-1) / vfs.RegionSize
	for region := uint64(offset) / vfs.RegionSize; region < end; region = region/64*64 + 64 {
		group := int(region / 64)
		wanted := (uint64(1)<<min(end-region, 64) - 1) << (region % 64)
		if known := m.groups[group].Load(); recheck || known&wanted != wanted {
			now := m.mapping.Resident(group)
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
func (m *Resident) Forget(offset int64) { m.groups[offset/(64*vfs.RegionSize)].Store(0) }

// missed reads a whole group once single reads in it have cost as much, which warms a cold
// store quickly. It does so only once, or a store that is larger than memory would pay for
// 64 regions at every miss.
func (m *Resident) missed(group int, resident uint64) {
	if bits.OnesCount64(resident) >= worthReadingWhole {
		m.mapping.StartReadOnce(group)
	}
}
