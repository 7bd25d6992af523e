//go:build !wasm

package vfs_test

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"testing"

	"github.com/winnow/winnow/internal/vfs"
)

func TestLockEndsWithItsProcess(t *testing.T) {
	testLockEndsWithItsProcess(t, func(x fixture) error { return x.lock("LOCK") })
}

func testLockEndsWithItsProcess(t *testing.T, lock func(fixture) error) {
	const variable, ready = "VFS_TEST_HOLD_LOCK", "locked"
	if dir := os.Getenv(variable); dir != "" {
		x := fixture{t, vfs.OS, dir}
		x.ok(lock(x))
		fmt.Print(ready)
		_, _ = io.ReadAll(os.Stdin) // until killed, or orphaned
		return
	}

	x := onOS(t)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+x.dir)
	x.ok(errOf(child.StdinPipe()))
	out, err := child.StdoutPipe()
	x.ok(err)
	if err := child.Start(); err != nil {
		t.Skipf("cannot start a child, as under an emulator: %v", err)
	}
	x.ok(errOf(io.ReadFull(out, make([]byte, len(ready)))))
	x.is(lock(x), vfs.ErrLocked)

	x.ok(child.Process.Kill())
	x.fails("the killed child", child.Wait())
	x.ok(lock(x))
}

func TestLockNeedsNoWritePermission(t *testing.T) {
	x := onOS(t)
	x.ok(x.create("LOCK", "").Close())
	x.ok(os.Chmod(x.path("LOCK"), 0o444))
	if f, err := os.OpenFile(x.path("LOCK"), os.O_RDWR, 0); err == nil {
		x.ok(f.Close())
		t.Skip("permissions do not bind this user")
	} else {
		x.is(err, fs.ErrPermission)
	}
	lock, err := x.Lock(x.path("LOCK"))
	x.ok(err)
	x.is(errOf(x.Lock(x.path("LOCK"))), vfs.ErrLocked)
	x.ok(lock.Close())
}
