package cache

import (
	"sync/atomic"

	"github.com/winnow/winnow/internal/vfs"
)

// maxMappings keeps well below the kernel's limit for a process, which the Go
// runtime needs too. Further files are read with pread.
const maxMappings = 16 << 10

var mappings atomic.Int64

// Mapping is a file's mapping, with what must be remembered of it from one reader to the next.
type Mapping struct {
	vfs.Mapping
	started []atomic.Uint64 // a bit for each group of 64 regions
}

// NewMapping wraps m.
func NewMapping(m vfs.Mapping) *Mapping {
	return &Mapping{m, make([]atomic.Uint64, len(m.Bytes())/(64*64*vfs.RegionSize)+1)}
}

// StartReadOnce calls StartRead, unless it has done so for this group before.
func (m *Mapping) StartReadOnce(group int) {
	if word, bit := &m.started[group/64], uint64(1)<<(group%64); word.Load()&bit == 0 && word.Or(bit)&bit == 0 {
		m.StartRead(group)
	}
}

// Map returns the file's one mapping, which lasts until Close, or nil if it cannot have one.
func (f *File) Map() *Mapping {
	f.mapMu.Lock()
	defer f.mapMu.Unlock()
	if f.mapping != nil || mappings.Load() >= maxMappings {
		return f.mapping
	}
	// Without a mapping the file is read with pread, which reports any lasting error.
	_ = f.use(func(file vfs.File) error {
		mapping, err := file.Map(f.Size)
		if err == nil {
			f.mapping = NewMapping(mapping)
			mappings.Add(1)
			f.set.pageCache.mapped.Add(f.Size)
		}
		return err
	})
	return f.mapping
}

func (f *File) unmap() {
	f.mapMu.Lock()
	defer f.mapMu.Unlock()
	if f.mapping != nil {
		_ = f.mapping.Close() // nothing was written, so nothing can be lost
		f.mapping = nil
		mappings.Add(-1)
		f.set.pageCache.mapped.Add(-f.Size)
	}
}
