package sstable

import (
	"math/bits"
	"math/rand/v2"
	"sync/atomic"

	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/vfs"
)

const (
	// One read in this many asks the kernel again, to notice that pages were evicted.
	recheckEvery = 512
	// A group of 64 regions takes about as long to read as this many on their own.
	worthReadingWhole = 3
)

// A mappedFile is a table's mapping, and a memory of which parts are in the page cache.
//
// A goroutine that takes a page fault keeps its processor until the disk answers,
// while one in pread gives it up. So only resident bytes are read through the mapping.
// Asking the kernel costs as much as a pread, but answers for 64 regions at once.
type mappedFile struct {
	data     []byte // nil if the file is not mapped
	resident []atomic.Uint64
	mapping  *cache.Mapping
}

func (m *mappedFile) init(file *cache.File) {
	if m.mapping = file.Map(); m.mapping != nil {
		m.data = m.mapping.Bytes()
		m.resident = make([]atomic.Uint64, len(m.data)/(64*vfs.RegionSize)+1)
	}
}

// bytes returns x's bytes in the mapping, or nil if they should be read by pread.
func (m *mappedFile) bytes(x extent) []byte {
	if m.data == nil {
		return nil
	}
	recheck := rand.Uint32()%recheckEvery == 0
	for region := uint64(x.offset) / vfs.RegionSize; region*vfs.RegionSize < uint64(x.end()); region++ {
		group, bit := int(region/64), uint64(1)<<(region%64)
		if known := m.resident[group].Load(); recheck || known&bit == 0 {
			now := m.mapping.Resident(group)
			if recheck = false; now != known {
				m.resident[group].Store(now)
			}
			if now&bit == 0 {
				m.missed(group, now)
				return nil
			}
		}
	}
	return m.data[x.offset:x.end()]
}

// missed reads a whole group once single reads in it have cost as much, which warms a cold
// store quickly. It does so only once, or a store that is larger than memory would pay for
// 64 regions at every miss.
func (m *mappedFile) missed(group int, resident uint64) {
	if bits.OnesCount64(resident) >= worthReadingWhole {
		m.mapping.StartReadOnce(group)
	}
}
