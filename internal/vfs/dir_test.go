package vfs_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func (x fixture) hold(path string) vfs.Dir {
	x.Helper()
	d, err := x.Hold(path)
	x.ok(err)
	x.Cleanup(func() { _ = d.Close() })
	return d
}

func (x fixture) holdNew(name string) vfs.Dir {
	x.Helper()
	x.ok(x.Mkdir(x.path(name)))
	return x.hold(x.path(name))
}

func (x fixture) in(d vfs.Dir) fixture { return fixture{x.T, d, d.Path()} }

// everyCall returns the error of each method of fsys that takes a name.
func everyCall(fsys vfs.FS, name, other string) []error {
	return []error{
		errOf(fsys.Open(name)), errOf(fsys.OpenWritable(name)), errOf(fsys.Stat(name)), errOf(fsys.List(name)),
		errOf(fsys.Hold(name)), fsys.SyncDir(name), fsys.Link(name, other), fsys.Rename(name, other),
		fsys.Remove(name), errOf(fsys.Create(name)), fsys.Mkdir(name), errOf(fsys.Lock(name)),
	}
}

func TestOpenWritableChangesTheFileInPlace(t *testing.T) {
	onEach(t, func(x fixture) {
		x.is(errOf(x.OpenWritable(x.path("a"))), fs.ErrNotExist)
		x.ok(x.create("a", "abcdef").Close())
		reader, f := x.open("a"), x.keep(x.OpenWritable(x.path("a")))
		x.holds(f, "abcdef")
		x.ok(errOf(f.WriteAt([]byte("X"), 1)))
		x.ok(f.Truncate(4))
		x.ok(f.Sync())
		x.holds(reader, "aXcd")
	})
}

func TestHoldNeedsADirectory(t *testing.T) {
	onEach(t, func(x fixture) {
		x.create("file", "")
		x.is(errOf(x.Hold(x.path("file"))), syscall.ENOTDIR)
		x.is(errOf(x.Hold(x.path("missing"))), fs.ErrNotExist)
		x.fails("holding the empty path", errOf(x.Hold("")))
	})
}

func TestHoldTakesAnySpellingOfAPath(t *testing.T) {
	onEach(t, func(x fixture) {
		x.ok(x.Mkdir(x.path("b")))
		for _, spelling := range []string{"/b", "/b/", "//b/.", "/missing/../b"} {
			path := x.dir + filepath.FromSlash(spelling)
			d := x.hold(path)
			if d.Path() != path {
				x.Errorf("Path() = %q, want %q", d.Path(), path)
			}
			held := x.in(d)
			x.ok(held.create("f", spelling).Close())
			x.ok(d.SyncDir(path))
			held.lists("f")
			x.holds(x.open("b/f"), spelling)
			x.ok(d.Remove(held.path("f")))
			if info, err := d.Stat(path); err != nil || !info.IsDir() {
				x.Errorf("Stat(%q) = %v, %v", path, info, err)
			}
		}
	})
}

func TestDirIsConfined(t *testing.T) {
	onEach(t, func(x fixture) {
		x.create("dd", "kept")
		d, other := x.holdNew("d"), x.holdNew("other")
		x.in(d).create("f", "")
		for _, name := range []string{x.path("dd"), x.path("new"), x.dir, "f", d.Path() + "/../dd"} {
			for _, err := range everyCall(d, name, x.path("d/g")) {
				x.fails("reaching "+name, err)
			}
			x.fails("renaming to "+name, d.Rename(x.path("d/f"), name))
			x.fails("linking to "+name, d.Link(x.path("d/f"), name))
		}
		x.fails("linking from outside", other.LinkFrom(d, "../dd"))
		x.lists("d", "dd", "other")
		x.in(d).lists("f")
		x.holds(x.open("dd"), "kept")

		x.ok(vfs.MkdirAll(d, x.path("d/sub/dir")))
		x.in(d).lists("f", "sub")
	})
}

func TestErrorsOfADirHaveTheFullName(t *testing.T) {
	onEach(t, func(x fixture) {
		d, name := x.holdNew("d"), x.path("d/missing/f")
		errs := append(everyCall(d, name, x.path("d/g")), x.holdNew("e").LinkFrom(d, "missing/f"))
		for _, err := range errs {
			x.is(err, fs.ErrNotExist)
			if _, ok := errors.AsType[syscall.Errno](err); !ok || strings.Count(err.Error(), name) != 1 {
				x.Errorf("%q lacks an errno, or does not name %s once", err, name)
			}
		}
	})
}

func TestClosedDirRefusesEverything(t *testing.T) {
	onEach(t, func(x fixture) {
		d := x.holdNew("d")
		f, sub, withMode := x.in(d).create("f", "kept"), x.in(d).holdNew("sub"), d.WithMode(0o600)
		x.ok(d.Close())
		next := x.holdNew("next") // likely to get the same descriptors
		x.in(next).create("g", "")
		errs := append(everyCall(d, x.path("d/f"), x.path("d/g")), everyCall(withMode, x.path("d/f"), x.path("d/g"))...)
		for _, err := range append(errs, d.SyncDir(d.Path()), d.Exclude(), d.LinkFrom(next, "g"), next.LinkFrom(d, "f"), d.Close()) {
			x.is(err, fs.ErrClosed)
		}
		_, _, err := d.Space()
		x.fails("Space", err)
		x.in(next).lists("g")
		x.in(sub).lists()
		x.holds(f, "kept")
	})
}

func TestExcludeHasOneHolder(t *testing.T) {
	onEach(t, func(x fixture) {
		first := x.holdNew("d")
		second, third := x.hold(x.path("d")+string(filepath.Separator)), x.in(first).hold(first.Path())
		x.ok(first.Exclude())
		x.ok(first.Exclude())
		if filepath.IsAbs(x.dir) && (runtime.GOOS == "windows" || runtime.GOARCH == "wasm") {
			x.ok(second.Exclude())
			return
		}
		x.is(second.Exclude(), vfs.ErrLocked)
		x.is(third.Exclude(), vfs.ErrLocked)
		x.ok(third.Close())
		x.is(second.Exclude(), vfs.ErrLocked)
		x.ok(x.holdNew("other").Exclude())
		x.in(first).lists()

		x.ok(first.Close())
		x.ok(second.Exclude())
		x.is(first.Close(), fs.ErrClosed)
		x.is(x.hold(x.path("d")).Exclude(), vfs.ErrLocked)
	})
}

func TestLinkFromSharesAFileWithinOneFS(t *testing.T) {
	onEach(t, func(x fixture) {
		src := x.holdNew("src")
		dst := fixture{x.T, x.WithMode(0o600), x.dir}.holdNew("dst")
		f := x.in(src).create("f", "old")
		x.ok(dst.LinkFrom(src, "f"))
		x.is(dst.LinkFrom(src, "f"), fs.ErrExist)
		x.ok(errOf(f.WriteAt([]byte("new"), 0)))
		x.holds(x.open("dst/f"), "new")

		x.in(src).create("g", "")
		for _, fsys := range []vfs.FS{vfs.NewMem(), faultfs.NewDisk(faultfs.Options{}), faultfs.Inject(vfs.NewMem(), nil)} {
			x.ok(vfs.MkdirAll(fsys, src.Path()))
			foreign := fixture{x.T, fsys, x.dir}.hold(src.Path())
			x.in(foreign).create("g", "")
			x.is(dst.LinkFrom(foreign, "g"), syscall.EXDEV)
			x.is(foreign.LinkFrom(dst, "f"), syscall.EXDEV)
		}
	})
}

func TestSpaceIsKnownOnlyForARealVolume(t *testing.T) {
	onEach(t, func(x fixture) {
		free, total, err := x.hold(x.dir).Space()
		switch runtime.GOOS {
		case "linux", "darwin", "freebsd", "windows":
			if filepath.IsAbs(x.dir) {
				if err != nil || free <= 0 || free > total {
					x.Errorf("Space() = %d, %d, %v", free, total, err)
				}
				return
			}
		}
		x.is(err, errors.ErrUnsupported)
	})
}

func TestDirIgnoresTheWorkingDirectory(t *testing.T) {
	for _, path := range []string{".", "..", "data", "data/", "a/../data"} {
		t.Run(path, func(t *testing.T) {
			x := onOS(t)
			x.ok(vfs.MkdirAll(x, x.path("first/cwd/data")))
			x.ok(vfs.MkdirAll(x, x.path("second/cwd/data")))
			t.Chdir(x.path("first/cwd"))
			d := x.hold(filepath.FromSlash(path))
			t.Chdir(x.path("second/cwd"))

			held := x.in(d)
			x.ok(held.create("f", "mine").Close())
			x.ok(d.Rename(held.path("f"), held.path("g")))
			x.ok(held.open("g").Sync())
			x.ok(d.SyncDir(d.Path()))
			x.fails("reaching the parent", errOf(d.Stat(held.path(".."))))
			x.holds(x.open(filepath.Join("first/cwd", path, "g")), "mine")
			x.is(errOf(x.Stat(held.path("g"))), fs.ErrNotExist)
		})
	}
}
