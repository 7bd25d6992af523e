package sstable

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/vfs"
)

// A coldMapping has two groups, with the same regions resident in each.
type coldMapping struct {
	vfs.Mapping
	resident uint64
	started  []int
}

func (m *coldMapping) Bytes() []byte       { return make([]byte, 2*64*vfs.RegionSize) }
func (m *coldMapping) Resident(int) uint64 { return m.resident }
func (m *coldMapping) StartRead(group int) { m.started = append(m.started, group) }

func TestColdGroupIsReadWholeOnceAndOnlyWhenMissesAddUp(t *testing.T) {
	const groupSize = 64 * vfs.RegionSize
	disk := new(coldMapping)
	m := mappedFile{disk.Bytes(), make([]atomic.Uint64, 2), cache.NewMapping(disk)}
	for region := range 2 * worthReadingWhole {
		x := extent{groupSize + int64(region)*vfs.RegionSize, 100}
		if m.bytes(x) != nil {
			t.Fatalf("cold region %d is read through the mapping", region)
		}
		disk.resident |= 1 << region // as the pread would
		if m.bytes(x) == nil {
			t.Fatalf("resident region %d is not read through the mapping", region)
		}
		if want := []int{1}[:min(1, region/worthReadingWhole)]; !slices.Equal(disk.started, want) {
			t.Fatalf("after %d misses groups %v were read whole, want %v", region+1, disk.started, want)
		}
	}
}
