package vfs_test

import (
	"syscall"
	"testing"

	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func TestMkdirAllMakesEveryLevel(t *testing.T) {
	onEach(t, func(x fixture) {
		x.ok(vfs.MkdirAll(x.FS, x.path("a/b/c")+"/"))
		x.create("a/b/c/file", "")
		x.ok(vfs.MkdirAll(x.FS, x.path("a/b/c")))
		x.is(vfs.MkdirAll(x.FS, x.path("a/b/c/file")), syscall.ENOTDIR)
		x.fails("making a directory under a file", vfs.MkdirAll(x.FS, x.path("a/b/c/file/d")))
	})
}

func TestMkdirAllIsDurableAfterAnInterruptedAttempt(t *testing.T) {
	disk := faultfs.NewDisk(faultfs.Options{})
	var deaths []*faultfs.Disk
	x := fixture{t, faultfs.Inject(disk, func(faultfs.Op) error {
		deaths = append(deaths, disk.ProcessDeath())
		return nil
	}), "a/b/c"}
	x.ok(vfs.MkdirAll(x.FS, x.dir))
	for _, next := range deaths {
		x.ok(vfs.MkdirAll(next, x.dir))
		for seed := range uint64(30) {
			x.ok(errOf(next.PowerLoss(seed).Stat(x.dir)))
		}
	}
}

func TestMkdirAllToleratesOnlyAForbiddenParent(t *testing.T) {
	for cause, want := range map[error]error{syscall.EACCES: nil, syscall.EROFS: nil, syscall.EIO: syscall.EIO} {
		hook := faultfs.FailAlways(faultfs.On("*", faultfs.OpSyncDir), cause)
		x := fixture{t, faultfs.Inject(vfs.NewMem(), hook), "a"}
		x.ok(x.Mkdir(x.dir))
		x.is(vfs.MkdirAll(x.FS, x.dir), want)
	}
}
