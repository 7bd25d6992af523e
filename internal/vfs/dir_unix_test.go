//go:build unix

package vfs_test

import (
	"io/fs"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func (x fixture) stat(name string) fs.FileInfo {
	x.Helper()
	info, err := x.Stat(x.path(name))
	x.ok(err)
	return info
}

func TestDirFollowsItsDirectory(t *testing.T) {
	x := onOS(t)
	d, backup := x.holdNew("data"), x.holdNew("backup")
	held := x.in(d)
	held.create("a", "mine")
	held.create("b", "")
	x.ok(d.Exclude())
	x.ok(x.Mkdir(x.path("restored")))
	x.create("restored/a", "theirs")
	x.create("restored/b", "theirs")
	x.ok(x.Rename(x.path("data"), x.path("aside")))
	x.ok(x.Rename(x.path("restored"), x.path("data")))
	x.ok(x.Rename(x.path("backup"), x.path("moved")))

	x.holds(held.open("a"), "mine")
	x.ok(backup.LinkFrom(d, "a"))
	x.ok(x.keep(d.OpenWritable(held.path("b"))).Truncate(1))
	x.ok(d.Remove(held.path("b")))
	x.ok(d.Rename(held.path("a"), held.path("c")))
	x.ok(d.Link(held.path("c"), held.path("d")))
	held.create("e", "")
	held.holdNew("f")
	lock, err := d.Lock(held.path("LOCK"))
	x.ok(err)
	x.ok(lock.Close())
	x.ok(d.SyncDir(d.Path()))

	held.lists("LOCK", "c", "d", "e", "f")
	if !os.SameFile(held.stat("."), x.stat("aside")) || !os.SameFile(held.stat("c"), x.stat("moved/a")) {
		t.Error("Stat describes other files")
	}
	x.is(x.hold(x.path("aside")).Exclude(), vfs.ErrLocked)
	restored := x.hold(x.path("data"))
	x.ok(restored.Exclude())
	x.in(restored).lists("a", "b")
	x.holds(x.open("data/a"), "theirs")
	x.holds(x.open("data/b"), "theirs")
}

func TestRemovedDirTakesNoFiles(t *testing.T) {
	x := onOS(t)
	d := x.holdNew("data")
	x.in(d).create("a", "")
	x.ok(os.RemoveAll(d.Path()))
	successor := x.holdNew("data")
	for _, err := range everyCall(d, x.path("data/a"), x.path("data/b")) {
		x.is(err, fs.ErrNotExist)
	}
	x.in(successor).lists()
	x.ok(d.Close())
}

func TestExcludeEndsWithItsProcess(t *testing.T) {
	testLockEndsWithItsProcess(t, func(x fixture) error { return x.hold(x.dir).Exclude() })
}

func TestNewFilesGetTheMode(t *testing.T) {
	defer unix.Umask(unix.Umask(0o002))
	for _, c := range []struct {
		fsys      vfs.FS
		file, dir fs.FileMode
	}{
		{vfs.OS, 0o644, 0o755},
		{vfs.OS.WithMode(0o600), 0o600, 0o700},
		{vfs.OS.WithMode(0o666), 0o664, 0o775},
		{vfs.OS.WithMode(fs.ModeDir | 0o620), 0o620, 0o720},
		{faultfs.Inject(vfs.OS, nil).WithMode(0o640), 0o640, 0o750},
	} {
		x, plain := fixture{t, c.fsys, t.TempDir()}, onOS(t)
		held := x.in(x.holdNew("held"))
		changed := fixture{t, plain.hold(plain.dir).WithMode(c.file), plain.dir}
		for _, y := range []fixture{x, held, held.in(held.holdNew("inner")), changed} {
			y.create("file", "")
			y.ok(y.Mkdir(y.path("dir")))
			y.ok(y.lock("LOCK"))
			for name, want := range map[string]fs.FileMode{"file": c.file, "LOCK": c.file, "dir": c.dir} {
				if got := y.stat(name).Mode().Perm(); got != want {
					t.Errorf("%s has mode %v, want %v", y.path(name), got, want)
				}
			}
		}
	}
}

func TestDirFollowsSymbolicLinks(t *testing.T) {
	x := onOS(t)
	x.create("target", "content")
	x.ok(vfs.MkdirAll(x, x.path("deep/real")))
	x.ok(os.Symlink("deep/real", x.path("data")))
	x.ok(os.Symlink("../../target", x.path("data/relative")))
	x.ok(os.Symlink(x.path("target"), x.path("data/absolute")))
	x.ok(os.Symlink("missing", x.path("data/dangling")))
	d, backup := x.hold(x.path("data")), x.holdNew("backup")
	held := x.in(d)
	x.is(errOf(d.Stat(held.path("dangling"))), fs.ErrNotExist)
	for _, name := range []string{"relative", "absolute"} {
		x.holds(held.open(name), "content")
		if info := held.stat(name); !os.SameFile(info, x.stat("target")) || info.Name() != name {
			t.Errorf("Stat(%s) gave %s", name, fs.FormatFileInfo(info))
		}
		x.ok(backup.LinkFrom(d, name))
		x.holds(x.in(backup).open(name), "content")
		x.ok(d.Remove(held.path(name)))
	}
	held.lists("dangling")
	x.holds(x.open("target"), "content")
	x.in(x.hold(x.path("data")+"/../backup")).lists("absolute", "relative")
}

func TestNamedPipeDoesNotBlockADir(t *testing.T) {
	x := onOS(t)
	x.ok(unix.Mkfifo(x.path("pipe"), 0o600))
	x.ok(os.Symlink("pipe", x.path("link")))
	d := x.hold(x.dir)
	for _, err := range []error{errOf(x.Hold(x.path("pipe"))), errOf(d.Hold(x.path("pipe"))), errOf(d.List(x.path("pipe")))} {
		x.is(err, syscall.ENOTDIR)
	}
	if mode := x.in(d).stat("link").Mode(); mode.Type() != fs.ModeNamedPipe {
		t.Errorf("the link leads to mode %v", mode)
	}
}

func TestDirStatsAndSyncsWithoutADescriptor(t *testing.T) {
	x := onOS(t)
	x.create("a", "")
	d := x.hold(x.dir)
	var was unix.Rlimit
	x.ok(unix.Getrlimit(unix.RLIMIT_NOFILE, &was))
	x.ok(unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: was.Max}))
	defer func() { x.ok(unix.Setrlimit(unix.RLIMIT_NOFILE, &was)) }()
	x.is(errOf(d.Open(x.path("a"))), syscall.EMFILE)
	x.ok(errOf(d.Stat(x.path("a"))))
	x.ok(errOf(d.Stat(x.dir)))
	x.ok(d.SyncDir(x.dir))
}
