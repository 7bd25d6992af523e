package vfs_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// fixture is an empty directory of a file system under test.
type fixture struct {
	*testing.T
	vfs.FS
	dir string
}

func onOS(t *testing.T) fixture { return fixture{t, vfs.OS, t.TempDir()} }

// onEach runs test on every file system, and on a Dir of each. Only the operating
// system's fixtures have an absolute path.
func onEach(t *testing.T, test func(x fixture)) {
	onEachFS(t, test)
	t.Run("Dir", func(t *testing.T) { onEachFS(t, func(x fixture) { test(x.in(x.hold(x.dir))) }) })
}

func onEachFS(t *testing.T, test func(x fixture)) {
	t.Run("OS", func(t *testing.T) { test(onOS(t)) })
	for name, fsys := range map[string]vfs.FS{
		"Mem":        vfs.NewMem(),
		"Disk":       faultfs.NewDisk(faultfs.Options{}),
		"MappedDisk": faultfs.NewDisk(faultfs.Options{MapWritable: true}),
		"Injector":   faultfs.Inject(faultfs.NewDisk(faultfs.Options{MapWritable: true}), nil),
	} {
		t.Run(name, func(t *testing.T) {
			x := fixture{t, fsys, filepath.Join("some", "dir")}
			x.ok(vfs.MkdirAll(fsys, x.dir))
			test(x)
		})
	}
}

func (x fixture) path(name string) string { return filepath.Join(x.dir, name) }

func (x fixture) ok(err error) {
	x.Helper()
	x.is(err, nil)
}

func (x fixture) is(err, want error) {
	x.Helper()
	if !errors.Is(err, want) {
		x.Fatalf("got error %v, want %v", err, want)
	}
}

func (x fixture) fails(what string, err error) {
	x.Helper()
	if err == nil {
		x.Fatalf("%s succeeded", what)
	}
}

func errOf[T any](_ T, err error) error { return err }

func (x fixture) keep(f vfs.File, err error) vfs.File {
	x.Helper()
	x.ok(err)
	x.Cleanup(func() { _ = f.Close() })
	return f
}

func (x fixture) create(name, content string) vfs.File {
	x.Helper()
	f := x.keep(x.Create(x.path(name)))
	x.ok(errOf(f.WriteAt([]byte(content), 0)))
	return f
}

func (x fixture) open(name string) vfs.File {
	x.Helper()
	return x.keep(x.Open(x.path(name)))
}

// lock keeps the lock until the test ends.
func (x fixture) lock(name string) error {
	lock, err := x.Lock(x.path(name))
	if err == nil {
		x.Cleanup(func() { x.ok(lock.Close()) })
	}
	return err
}

func (x fixture) holds(f vfs.File, want string) {
	x.Helper()
	size, err := f.Size()
	x.ok(err)
	got := make([]byte, size)
	x.ok(errOf(f.ReadAt(got, 0)))
	if string(got) != want {
		x.Fatalf("file holds %d bytes, %.40q, want %d, %.40q", len(got), got, len(want), want)
	}
}

func (x fixture) lists(want ...string) {
	x.Helper()
	got, err := x.List(x.dir)
	x.ok(err)
	if !slices.Equal(got, want) {
		x.Fatalf("directory lists %q, want %q", got, want)
	}
}

func (x fixture) mapped(m vfs.Mapping, err error) vfs.Mapping {
	x.Helper()
	if errors.Is(err, errors.ErrUnsupported) {
		x.Skip("no such mapping here")
	}
	x.ok(err)
	x.Cleanup(func() { x.ok(m.Close()) })
	return m
}

func (x fixture) reserve(f vfs.File, n int64) {
	x.Helper()
	if err := f.Reserve(0, n); !errors.Is(err, errors.ErrUnsupported) {
		x.ok(err)
	}
}

func TestMissingAndTakenNames(t *testing.T) {
	onEach(t, func(x fixture) {
		missing := x.path("missing")
		for _, err := range []error{
			errOf(x.Open(missing)), errOf(x.Stat(missing)), errOf(x.List(missing)), x.Remove(missing),
			x.SyncDir(missing), x.Rename(missing, x.path("b")), x.Link(missing, x.path("b")),
			errOf(x.Create(x.path("missing/a"))), x.Mkdir(x.path("missing/a")), errOf(x.Lock(x.path("missing/a"))),
		} {
			x.is(err, fs.ErrNotExist)
		}
		x.create("a", "kept")
		x.create("b", "")
		x.is(errOf(x.Create(x.path("a"))), fs.ErrExist)
		x.is(x.Mkdir(x.path("a")), fs.ErrExist)
		x.is(x.Link(x.path("b"), x.path("a")), fs.ErrExist)
		x.holds(x.open("a"), "kept")
	})
}

func TestDirectories(t *testing.T) {
	onEach(t, func(x fixture) {
		x.lists()
		x.ok(x.Mkdir(x.path("d")))
		x.is(x.Mkdir(x.path("d")), fs.ErrExist)
		x.ok(x.create("d/inner", "12345").Close())
		x.create("z", "")
		x.create("a", "")
		x.lists("a", "d", "z")
		x.fails("removing a full directory", x.Remove(x.path("d")))
		x.fails("moving a directory into itself", x.Rename(x.path("d"), x.path("d/d")))
		x.fails("creating under a file", errOf(x.Create(x.path("a/b"))))
		x.ok(x.Rename(x.path("d"), x.path("e")))
		x.ok(x.SyncDir(x.dir))

		dir, err := x.Stat(x.path("e"))
		x.ok(err)
		file, err := x.Stat(x.path("e/inner"))
		x.ok(err)
		if !dir.IsDir() || !file.Mode().IsRegular() || file.Size() != 5 || file.Name() != "inner" {
			x.Fatalf("Stat gave %s and %s", fs.FormatFileInfo(dir), fs.FormatFileInfo(file))
		}
		x.ok(x.Rename(x.path("e/inner"), x.path("outer")))
		x.ok(x.Remove(x.path("e")))
		x.lists("a", "outer", "z")
	})
}

func TestOpenFileOutlivesItsName(t *testing.T) {
	onEach(t, func(x fixture) {
		x.ok(x.create("a", "old").Close())
		x.ok(x.create("b", "new").Close())
		replaced := x.open("a")
		x.ok(x.Rename(x.path("b"), x.path("a")))
		removed := x.open("a")
		x.ok(x.Link(x.path("a"), x.path("c")))
		x.ok(x.Remove(x.path("a")))
		x.holds(replaced, "old")
		x.holds(removed, "new")
		x.holds(x.open("c"), "new")
		x.lists("c")
	})
}

func TestContentFollowsWritesAndTruncations(t *testing.T) {
	onEach(t, func(x fixture) {
		source := rand.NewChaCha8([32]byte{})
		rng := rand.New(source)
		f, reader := x.create("a", ""), x.open("a")
		var want []byte
		for range 300 {
			off, p := rng.IntN(20_000), make([]byte, 1+rng.IntN(9000))
			if rng.IntN(3) == 0 {
				x.ok(f.Truncate(int64(off)))
				want = append(want, make([]byte, off)...)[:off]
			} else {
				_, _ = source.Read(p)
				x.ok(errOf(f.WriteAt(p, int64(off))))
				want = append(want, make([]byte, max(0, off+len(p)-len(want)))...)
				copy(want[off:], p)
			}
			x.holds(reader, string(want))
		}
		f.StartSync(0, int64(len(want)))
		x.ok(f.Sync())
		x.ok(reader.Sync())
		x.ok(f.Close())
		x.holds(reader, string(want))
	})
}

func TestReadPastTheEnd(t *testing.T) {
	onEach(t, func(x fixture) {
		f, p := x.create("a", "abc"), make([]byte, 4)
		for off, want := range map[int64]string{0: "abc", 2: "c", 3: "", 1 << 40: ""} {
			n, err := f.ReadAt(p, off)
			if string(p[:n]) != want || !errors.Is(err, io.EOF) {
				x.Errorf("at %d: read %q, %v, want %q and EOF", off, p[:n], err, want)
			}
		}
	})
}

func TestMisuseIsAnError(t *testing.T) {
	onEach(t, func(x fixture) {
		f, reader, p := x.create("a", "abc"), x.open("a"), []byte("x")
		x.fails("reading before the start", errOf(f.ReadAt(p, -1)))
		x.fails("writing before the start", errOf(f.WriteAt(p, -1)))
		x.fails("truncating below zero", f.Truncate(-1))
		x.fails("writing through a reader", errOf(reader.WriteAt(p, 0)))
		x.fails("truncating through a reader", reader.Truncate(0))
		x.ok(f.Close())
		for _, err := range []error{
			errOf(f.ReadAt(p, 0)), errOf(f.WriteAt(p, 0)), f.Truncate(0), f.Sync(), f.Close(),
		} {
			x.is(err, fs.ErrClosed)
		}
		x.fails("sizing a closed file", errOf(f.Size()))
		x.fails("mapping a closed file", errOf(f.Map(3)))
		x.holds(reader, "abc")
	})
}

func TestConcurrentWriters(t *testing.T) {
	onEach(t, func(x fixture) {
		const chunk = 3000
		f := x.create("a", "")
		var want []byte
		var wg sync.WaitGroup
		for i := range int64(16) {
			p := bytes.Repeat([]byte{byte('a' + i)}, chunk)
			want = append(want, p...)
			wg.Go(func() {
				got := make([]byte, chunk)
				err := errors.Join(errOf(f.WriteAt(p, i*chunk)), errOf(f.ReadAt(got, i*chunk)))
				if err != nil || !bytes.Equal(got, p) {
					x.Errorf("writer %d read back %.10q, %v", i, got, err)
				}
			})
		}
		wg.Wait()
		x.holds(f, string(want))
	})
}

func TestLockHasOneHolder(t *testing.T) {
	onEach(t, func(x fixture) {
		x.ok(x.create("existing", "kept").Close())
		for name, content := range map[string]string{"new": "", "existing": "kept"} {
			first, err := x.Lock(x.path(name))
			x.ok(err)
			x.is(errOf(x.Lock(x.path(name))), vfs.ErrLocked)
			reader := x.open(name)
			x.holds(reader, content)
			x.ok(reader.Close()) // would drop an fcntl lock
			x.is(errOf(x.Lock(x.path(name))), vfs.ErrLocked)
			x.ok(first.Close())

			second, err := x.Lock(x.path(name))
			x.ok(err)
			x.ok(first.Close())
			x.is(errOf(x.Lock(x.path(name))), vfs.ErrLocked)
			x.ok(second.Close())
		}
	})
}

func TestReserveGrowsOrChangesNothing(t *testing.T) {
	onEach(t, func(x fixture) {
		f := x.create("a", "abc")
		err := f.Reserve(1, 5)
		if errors.Is(err, errors.ErrUnsupported) {
			x.holds(f, "abc")
			return
		}
		x.ok(err)
		x.ok(f.Reserve(0, 1))
		x.holds(f, "abc\x00\x00\x00")
	})
}

func TestMappingOutlivesItsFile(t *testing.T) {
	onEach(t, func(x fixture) {
		want := bytes.Repeat([]byte("0123456789"), 1000)
		x.ok(x.create("a", string(want)+"beyond").Close())
		f := x.open("a")
		m := x.mapped(f.Map(int64(len(want))))
		x.ok(f.Close())
		x.ok(x.Remove(x.path("a")))
		if !bytes.Equal(m.Bytes(), want) {
			x.Error("the mapping differs from the file")
		}
		for group := range 2 {
			if got := m.Resident(group); ^got != 0 {
				x.Errorf("Resident(%d) = %#x for a file just read", group, got)
			}
		}
		x.ok(m.Close()) // and again at clean-up
	})
}

func TestWritableMappingIsCoherent(t *testing.T) {
	onEach(t, func(x fixture) {
		const off = vfs.MapAlignment
		f := x.create("a", "")
		x.is(errOf(f.MapWritable(0, off)), errors.ErrUnsupported) // nothing is reserved
		x.reserve(f, 2*off)
		m := x.mapped(f.MapWritable(off, off))
		copy(m.Bytes(), "stored")
		x.ok(errOf(f.WriteAt([]byte("written"), off+6)))
		if got := string(m.Bytes()[:13]); got != "storedwritten" {
			x.Errorf("the mapping holds %q", got)
		}
		m.Bytes()[13] = '1'
		want := make([]byte, 2*off)
		copy(want[off:], "storedwritten1")
		x.holds(x.open("a"), string(want))

		m.Bytes()[14], m.Bytes()[15] = '2', '3'
		x.ok(f.Truncate(off + 15))
		x.ok(m.Close())
		x.ok(f.Truncate(2 * off))
		x.ok(f.Sync())
		want[off+14] = '2'
		x.holds(f, string(want))
	})
}
