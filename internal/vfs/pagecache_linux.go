package vfs

import (
	"math"
	"math/bits"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const groupSize = 64 * RegionSize

// group returns the bytes of 64 regions, or nil past the end.
func (m *osMapping) group(n int) []byte {
	if n < 0 || n > (len(m.data)-1)/groupSize {
		return nil
	}
	data := m.data[n*groupSize:]
	return data[:min(len(data), groupSize)]
}

func (f *osFile) AdviseRandom() {
	_ = control(f.file, "advise", func(fd int) error { return unix.Fadvise(fd, 0, 0, unix.FADV_RANDOM) })
}

func (m *osMapping) StartRead(group int) { _ = unix.Madvise(m.group(group), unix.MADV_WILLNEED) }

// Resident counts regions past the end as resident. If the kernel will not say,
// it reports none, which sends the caller to ReadAt.
func (m *osMapping) Resident(group int) uint64 {
	data := m.group(group)
	if data == nil {
		return math.MaxUint64
	}
	var pages [64]byte // no page is smaller than a region
	_, _, errno := unix.Syscall(unix.SYS_MINCORE,
		uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), uintptr(unsafe.Pointer(&pages)))
	if errno != 0 {
		return 0
	}
	regions := (len(data) + RegionSize - 1) / RegionSize
	shift := bits.TrailingZeros(uint(os.Getpagesize() / RegionSize))
	resident := uint64(math.MaxUint64) << regions
	for i := range regions {
		resident |= uint64(pages[i>>shift]&1) << i
	}
	return resident
}

// Evict drops a file from the page cache, so that a benchmark can read it cold.
// Pages that are mapped stay, as do the files of a tmpfs: see ResidentFraction.
func Evict(name string) error {
	f, err := openFile(name, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	// Only clean pages can be dropped.
	if err := control(f, "sync", unix.Fdatasync); err != nil {
		return err
	}
	return control(f, "evict", func(fd int) error { return unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED) })
}

// ResidentFraction returns the share of a file that is in the page cache, from
// 0 to 1. It is 0 for an empty file.
func ResidentFraction(name string) (float64, error) {
	file, err := openFile(name, os.O_RDONLY, 0)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	f := &osFile{file: file}
	size, err := f.Size()
	if err != nil || size == 0 {
		return 0, err
	}
	const window = 256 << 20 // fits a 32-bit address space
	var absent int64
	for off := int64(0); off < size; off += window {
		m, err := f.mmap(off, min(window, size-off), unix.PROT_READ)
		if err != nil {
			return 0, err
		}
		for group := 0; group*groupSize < len(m.Bytes()); group++ {
			absent += int64(bits.OnesCount64(^m.Resident(group)))
		}
		if err := m.Close(); err != nil {
			return 0, err
		}
	}
	return 1 - float64(absent)/float64((size+RegionSize-1)/RegionSize), nil
}
