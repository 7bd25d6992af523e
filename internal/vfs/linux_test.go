//go:build linux

package vfs_test

import (
	"errors"
	"math/bits"
	"os"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/winnow/winnow/internal/vfs"
)

func TestDescriptorLimitIsTheSoftLimit(t *testing.T) {
	x := onOS(t)
	var was unix.Rlimit
	x.ok(unix.Getrlimit(unix.RLIMIT_NOFILE, &was))
	x.ok(unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 64, Max: was.Max}))
	got := vfs.DescriptorLimit()
	x.ok(unix.Setrlimit(unix.RLIMIT_NOFILE, &was))
	if got != 64 {
		t.Errorf("DescriptorLimit() = %d, want 64", got)
	}
}

func TestSyncDirToleratesARefusal(t *testing.T) {
	dir, err := os.Open("/proc")
	if err != nil {
		t.Skip(err)
	}
	defer dir.Close()
	if !errors.Is(dir.Sync(), syscall.EINVAL) {
		t.Skip("/proc does not refuse a sync")
	}
	x := onOS(t)
	x.ok(x.SyncDir("/proc"))
	x.ok(x.hold("/proc").SyncDir("/proc"))
}

func TestVolumeOfNoSizeHasUnknownSpace(t *testing.T) {
	var stat unix.Statfs_t
	if err := unix.Statfs("/proc", &stat); err != nil || stat.Blocks != 0 {
		t.Skip("/proc is missing, or has a size")
	}
	x := onOS(t)
	_, _, err := x.hold("/proc").Space()
	x.is(err, errors.ErrUnsupported)
}

func TestSparseFileIsNotMappedWritable(t *testing.T) {
	x := onOS(t)
	f := x.create("a", "")
	x.ok(f.Truncate(vfs.MapAlignment))
	x.is(errOf(f.MapWritable(0, vfs.MapAlignment)), errors.ErrUnsupported)
}

func TestResidencyFollowsThePageCache(t *testing.T) {
	const regions, size = 200, 200*vfs.RegionSize - 100
	x := onOS(t)
	f := x.create("a", string(make([]byte, size)))
	fraction := func() float64 {
		got, err := vfs.ResidentFraction(x.path("a"))
		x.ok(err)
		return got
	}
	if got := fraction(); got != 1 {
		t.Fatalf("%v of a file just written is resident", got)
	}
	x.ok(vfs.Evict(x.path("a")))
	var stat unix.Statfs_t
	x.ok(unix.Statfs(x.dir, &stat))
	if stat.Type != unix.EXT4_SUPER_MAGIC && stat.Type != unix.XFS_SUPER_MAGIC {
		t.Skip("this file system may keep its pages")
	}
	if got := fraction(); got != 0 {
		t.Fatalf("%v of an evicted file is resident", got)
	}

	// A write, unlike a read, brings in no pages ahead.
	x.ok(errOf(f.WriteAt(make([]byte, vfs.RegionSize), 69*vfs.RegionSize)))
	m := x.mapped(f.Map(size))
	first, second, last := m.Resident(0), m.Resident(1), m.Resident(regions/64)
	if first != 0 || second&(1<<5) == 0 || bits.OnesCount64(second) > 16 || ^last != 1<<(regions%64)-1 {
		t.Errorf("with region 69 written, the first, second and last groups are %#x, %#x, %#x", first, second, last)
	}

	m.StartRead(regions) // past the end
	m.StartRead(0)
	for deadline := time.Now().Add(time.Minute); m.Resident(0)&1 == 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("StartRead brought nothing in")
		}
	}
}
