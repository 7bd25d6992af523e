package cache

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/winnow/winnow/internal/vfs"
)

// A coldMapping has three groups.
type coldMapping struct {
	vfs.Mapping
	resident [3]uint64
	started  []int
}

func (m *coldMapping) Bytes() []byte             { return make([]byte, len(m.resident)*groupSize) }
func (m *coldMapping) Resident(group int) uint64 { return m.resident[group] }
func (m *coldMapping) StartRead(group int)       { m.started = append(m.started, group) }

func residentOn(disk *coldMapping) *Resident {
	return &Resident{disk.Bytes(), make([]atomic.Uint64, len(disk.resident)), NewMapping(disk), new(pageCache)}
}

func TestColdGroupIsReadWholeOnceAndOnlyWhenMissesAddUp(t *testing.T) {
	disk := new(coldMapping)
	m := residentOn(disk)
	for region := range 2 * worthReadingWhole {
		offset := groupSize + int64(region)*vfs.RegionSize
		if m.Holds(offset, 100) {
			t.Fatalf("cold region %d is read through the mapping", region)
		}
		disk.resident[1] |= 1 << region // as the pread would
		if !m.Holds(offset, 100) {
			t.Fatalf("resident region %d is not read through the mapping", region)
		}
		if want := []int{1}[:min(1, region/worthReadingWhole)]; !slices.Equal(disk.started, want) {
			t.Fatalf("after %d misses groups %v were read whole, want %v", region+1, disk.started, want)
		}
	}
}

func TestOneColdRegionKeepsExactlyTheReadsThatTouchItOffTheMapping(t *testing.T) {
	edges := []int64{0, 1, 63, 64, 65, 127, 128, 191}
	for _, cold := range edges {
		disk := &coldMapping{resident: [3]uint64{1<<64 - 1, 1<<64 - 1, 1<<64 - 1}}
		disk.resident[cold/64] &^= 1 << (cold % 64)
		m := residentOn(disk)
		for i, first := range edges {
			for _, last := range edges[i:] {
				offset, end := first*vfs.RegionSize+7, (last+1)*vfs.RegionSize
				if got := m.Holds(offset, end-offset); got != (cold < first || cold > last) {
					t.Errorf("with region %d cold, regions %d to %d give %v", cold, first, last, got)
				}
			}
		}
	}
}

func TestNothingIsReadWholeInAStoreThatMayNotFitInMemory(t *testing.T) {
	for name, outgrow := range map[string]func(*Resident, *coldMapping){
		"large": func(m *Resident, _ *coldMapping) { m.pageCache.mapped.Store(maxWarmed + 1) },
		"evicted": func(m *Resident, disk *coldMapping) {
			disk.resident[0] = 1
			m.Holds(0, 1)
			disk.resident[0] = 0
			m.Holds(vfs.RegionSize, 1)
		},
	} {
		disk := &coldMapping{resident: [3]uint64{1: 0xFF}}
		m := residentOn(disk)
		outgrow(m, disk)
		if m.Holds(2*groupSize-1, 1) || len(disk.started) > 0 {
			t.Errorf("%s: groups %v were read whole", name, disk.started)
		}
	}
}

func TestAfterAnEvictionReadsAskTheKernelForAWhile(t *testing.T) {
	disk := &coldMapping{resident: [3]uint64{1, 1}}
	m := residentOn(disk)
	m.Holds(0, 1)
	m.Holds(groupSize, 1)
	disk.resident = [3]uint64{2: 1}
	if m.Holds(vfs.RegionSize, 1); m.Holds(groupSize, 1) {
		t.Error("an evicted region is read through the mapping")
	}
	for range calmReads {
		m.Holds(2*groupSize, 1)
	}
	if n := m.pageCache.doubtful.Load(); n > 0 {
		t.Errorf("%d more reads will ask", n)
	}
}

func TestAScanReadsAheadNoMoreThanItHasPassed(t *testing.T) {
	for passed, want := range map[int64][]int{0: nil, groupSize - 1: nil, groupSize: {1}, 9 * groupSize: {1, 2}, -9 * groupSize: {1, 0}} {
		disk := new(coldMapping)
		if residentOn(disk).ReadAhead(groupSize, passed); !slices.Equal(disk.started, want) {
			t.Errorf("after %d bytes, groups %v are read, want %v", passed, disk.started, want)
		}
	}
}
