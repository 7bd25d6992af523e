package faultfs_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

const (
	page   = 4096
	sector = 512
	seeds  = 1000
)

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	ok(err)
	return v
}

func write(f vfs.File, off int64, s string) { must(f.WriteAt([]byte(s), off)) }

// durable makes a file in the root whose name and content are synced.
func durable(fsys vfs.FS, name, content string) vfs.File {
	f := must(fsys.Create(name))
	write(f, 0, content)
	ok(f.Sync())
	ok(fsys.SyncDir("."))
	return f
}

// read returns a file's content, or "-" if there is no such file.
func read(fsys vfs.FS, name string) string {
	f, err := fsys.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return "-"
	}
	defer f.Close()
	p := make([]byte, must(f.Size()))
	must(f.ReadAt(p, 0))
	return string(p)
}

// contents describes a disk by the content of some files.
func contents(names ...string) func(vfs.FS) string {
	return func(fsys vfs.FS) string {
		var all []string
		for _, name := range names {
			all = append(all, read(fsys, name))
		}
		return strings.Join(all, " ")
	}
}

// bytesAt describes a disk by some bytes of its file "f".
func bytesAt(offsets ...int) func(vfs.FS) string {
	return func(fsys vfs.FS) string {
		data, picked := read(fsys, "f"), ""
		for _, off := range offsets {
			picked += data[off : off+1]
		}
		return picked
	}
}

// wantOutcomes checks that power losses give all the wanted states and no other.
func wantOutcomes(t *testing.T, d *faultfs.Disk, describe func(vfs.FS) string, want ...string) {
	t.Helper()
	seen := map[string]bool{}
	for seed := range uint64(seeds) {
		seen[describe(d.PowerLoss(seed))] = true
	}
	slices.Sort(want)
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
		t.Errorf("power losses left %q, want %q", got, want)
	}
}

func TestUnsyncedPagesSurviveInAnyVersionAndOrder(t *testing.T) {
	d := faultfs.NewDisk(faultfs.Options{})
	f := durable(d, "f", strings.Repeat("a", 3*page))
	write(f, 0, "b")
	write(f, 0, "c")
	write(f, page, "b")
	wantOutcomes(t, d, bytesAt(0, page, 2*page), "aaa", "baa", "caa", "aba", "bba", "cba")
	ok(f.Sync())
	wantOutcomes(t, d, bytesAt(0, page, 2*page), "cba")
}

func TestPagesTearAtSectors(t *testing.T) {
	d := faultfs.NewDisk(faultfs.Options{})
	write(durable(d, "f", strings.Repeat("a", page)), 0, strings.Repeat("b", page))
	wantOutcomes(t, d, bytesAt(0, sector-1, sector), "aaa", "aab", "bba", "bbb")
}

func TestUnsyncedLengthIsAnyItHad(t *testing.T) {
	d := faultfs.NewDisk(faultfs.Options{})
	f := durable(d, "f", "ab")
	write(f, 2, "cd")
	wantOutcomes(t, d, contents("f"), "ab", "abc", "abcd", "ab\x00", "ab\x00\x00")
	ok(f.Sync())
	ok(f.Truncate(3))
	wantOutcomes(t, d, contents("f"), "abc", "abcd", "abc\x00")
	ok(f.Sync())
	ok(f.Truncate(4))
	wantOutcomes(t, d, contents("f"), "abc", "abc\x00")
}

func TestUnsyncedNamesSurviveInAnyOrder(t *testing.T) {
	d := faultfs.NewDisk(faultfs.Options{})
	durable(d, "old", "o")
	f := must(d.Create("new"))
	write(f, 0, "n")
	ok(f.Sync())
	ok(d.Remove("old"))
	wantOutcomes(t, d, contents("old", "new"), "o -", "o n", "- -", "- n")
	ok(d.SyncDir("."))
	wantOutcomes(t, d, contents("old", "new"), "- n")
}

func TestRenameIsAtomicAndDoesNotSyncContent(t *testing.T) {
	d := faultfs.NewDisk(faultfs.Options{})
	durable(d, "current", "1")
	f := must(d.Create("tmp"))
	write(f, 0, "2")
	ok(d.Rename("tmp", "current"))
	wantOutcomes(t, d, contents("current"), "1", "2", "", "\x00")
	ok(f.Sync())
	wantOutcomes(t, d, contents("current", "tmp"), "1 -", "1 2", "2 -")
}

func TestEachDirectoryIsSyncedAlone(t *testing.T) {
	d := faultfs.NewDisk(faultfs.Options{})
	durable(d, "f", "x")
	ok(d.Mkdir("sub"))
	ok(d.Link("f", "sub/f"))
	ok(d.SyncDir("sub"))
	wantOutcomes(t, d, contents("sub/f"), "-", "x")
	ok(d.Rename("f", "sub/g"))
	ok(d.Link("sub/f", "sub/h"))
	ok(d.SyncDir("."))
	wantOutcomes(t, d, contents("f", "sub/f", "sub/g", "sub/h"), "- x x -", "- x x x")
}

func TestLinksAgreeAfterPowerLoss(t *testing.T) {
	d := faultfs.NewDisk(faultfs.Options{})
	write(durable(d, "f", "a"), 0, "b")
	ok(d.Link("f", "g"))
	wantOutcomes(t, d, contents("f", "g"), "a -", "b -", "a a", "b b")
}

func TestProcessDeathKeepsAllButSyncsNothing(t *testing.T) {
	d := faultfs.NewDisk(faultfs.Options{})
	durable(d, "gone", "g")
	write(durable(d, "f", "a"), 0, "b")
	must(d.Lock("LOCK"))
	ok(d.Remove("gone"))

	next := d.ProcessDeath()
	if got := contents("f", "gone", "LOCK")(next); got != "b - " {
		t.Errorf("the next process finds %q", got)
	}
	must(next.Lock("LOCK"))
	wantOutcomes(t, next, contents("f", "gone"), "a g", "a -", "b g", "b -")
	ok(must(next.Open("f")).Sync())
	ok(next.SyncDir("."))
	wantOutcomes(t, next, contents("f", "gone"), "b -")
	wantOutcomes(t, d, contents("f", "gone"), "a g", "a -", "b g", "b -")
}

func TestImagesAreRepeatableIndependentAndDurable(t *testing.T) {
	d := faultfs.NewDisk(faultfs.Options{})
	names := []string{"a", "b", "c", "d"}
	clean := durable(d, "clean", "before")
	for _, name := range names {
		write(must(d.Create(name)), 0, strings.Repeat(name, 5*page))
	}
	describe := contents(names...)
	for seed := range uint64(100) {
		image := d.PowerLoss(seed)
		if want := describe(image); describe(d.PowerLoss(seed)) != want {
			t.Fatalf("seed %d gave two different images", seed)
		} else if describe(image.PowerLoss(seed+1)) != want {
			t.Fatalf("the image from seed %d changed in a second power loss", seed)
		}
	}
	lost, died := d.PowerLoss(1), d.ProcessDeath()
	write(clean, 0, "after!")
	ok(died.Remove("a"))
	if read(lost, "clean") != "before" || read(died, "clean") != "before" || read(d, "a") == "-" {
		t.Error("a disk and its images affect each other")
	}
}

func TestRetryAfterFailedSyncMakesNothingDurable(t *testing.T) {
	d := faultfs.NewDisk(faultfs.Options{})
	j := faultfs.Inject(faultfs.Inject(d, nil), nil)
	f := durable(j, "f", strings.Repeat("a", 2*page))
	write(f, 0, "b")
	j.SetHook(faultfs.FailOnce(faultfs.On("f", faultfs.OpSync), syscall.EIO))
	if err := f.Sync(); !errors.Is(err, syscall.EIO) {
		t.Fatalf("Sync returned %v", err)
	}
	write(f, page, "b")
	ok(f.Sync())
	describe := bytesAt(0, page)
	if got := describe(d); got != "bb" {
		t.Errorf("reads see %q", got)
	}
	wantOutcomes(t, d, describe, "ab", "bb")

	next := d.ProcessDeath()
	ok(must(next.Open("f")).Sync())
	wantOutcomes(t, next, describe, "ab", "bb")

	write(f, 1, "c") // dirties the whole page again
	ok(f.Sync())
	wantOutcomes(t, d, describe, "bb")
}

func TestIgnoredSyncsLoseData(t *testing.T) {
	d := faultfs.NewDisk(faultfs.Options{IgnoreFileSync: "*.log", IgnoreDirSync: "sub"}).PowerLoss(0)
	ok(d.Mkdir("sub"))
	durable(d, "1.log", "l")
	durable(d, "2.sst", "t")
	durable(d, "sub/f", "f")
	ok(d.SyncDir("sub"))
	wantOutcomes(t, d, contents("1.log", "2.sst"), " t", "\x00 t", "l t")
	wantOutcomes(t, d, contents("sub/f"), "-", "f")
}

func mappedFile(size int64) (*faultfs.Disk, vfs.File, vfs.Mapping) {
	d := faultfs.NewDisk(faultfs.Options{MapWritable: true})
	f := durable(d, "f", "")
	ok(f.Reserve(0, size))
	ok(f.Sync())
	return d, f, must(f.MapWritable(0, size))
}

func TestStoresThroughAMappingAreUnsyncedWrites(t *testing.T) {
	d, f, m := mappedFile(2 * page)
	data, describe := m.Bytes(), bytesAt(0, page)
	data[0], data[page] = 'a', 'a'
	if got := describe(d.ProcessDeath()); got != "aa" {
		t.Errorf("process death left %q", got)
	}
	wantOutcomes(t, d, describe, "\x00\x00", "a\x00", "\x00a", "aa")
	ok(f.Sync())
	data[0] = 'b'
	ok(m.Close())
	if data[0] == 'b' {
		t.Error("a closed mapping still looks valid")
	}
	wantOutcomes(t, d, describe, "aa", "ba")
	ok(f.Sync())
	wantOutcomes(t, d, describe, "ba")
}

func TestOverlappingMappingsKeepEachOthersStores(t *testing.T) {
	d, f, first := mappedFile(page)
	second := must(f.MapWritable(0, page))
	first.Bytes()[0], second.Bytes()[1] = 'a', 'b'
	ok(f.Sync())
	ok(first.Close())
	wantOutcomes(t, d, bytesAt(0, 1), "ab")
}

// Under the race detector this also shows that images and syncs do not race with stores.
func TestImageIsOneInstantOfAMappingInUse(t *testing.T) {
	const size = 16 * page
	d, f, m := mappedFile(size)
	var done atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		defer done.Store(true)
		var order atomic.Int64 // keeps the stores in order on weakly ordered processors
		for i, data := 0, m.Bytes(); i < size; i++ {
			data[i] = 'x'
			order.Add(1)
		}
	})
	for more := true; more; {
		runtime.Gosched() // WebAssembly does not preempt
		more = !done.Load()
		rest := strings.TrimLeft(read(d.ProcessDeath(), "f"), "x")
		if strings.Contains(rest, "x") {
			t.Fatalf("the image lacks store %d but has a later one", size-len(rest))
		}
		ok(f.Sync())
	}
	if read(d.PowerLoss(0), "f") != strings.Repeat("x", size) {
		t.Error("synced stores were lost")
	}
}

// BenchmarkImage takes images of a store of 30 tables and a mapped log of 1 MiB.
func BenchmarkImage(b *testing.B) {
	d, _, m := mappedFile(1 << 20)
	for i := range 30 {
		durable(d, fmt.Sprint(i, ".sst"), strings.Repeat("t", 1<<20))
	}
	copy(m.Bytes(), strings.Repeat("l", 10*page))
	b.ReportAllocs()
	for seed := uint64(0); b.Loop(); seed++ {
		d.PowerLoss(seed)
	}
}
