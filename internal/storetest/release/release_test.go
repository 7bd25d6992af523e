// Package release tests the store against the command of the first release, which it builds from git.
package release

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

const firstRelease = "e6195c1"

// A command is the path of a winnow command.
type command string

func buildFirstRelease(t *testing.T) command {
	if testing.Short() {
		t.Skip("builds a program")
	}
	git := exec.Command("git", "archive", "--format=zip", firstRelease)
	git.Dir = filepath.Join("..", "..", "..")
	archive, err := git.Output()
	if err != nil {
		t.Skipf("git does not have %s: %v", firstRelease, err)
	}
	source, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	Must(t, err)
	dir := t.TempDir()
	Must(t, os.CopyFS(dir, source))
	path := filepath.Join(dir, "winnow.exe")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/winnow")
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", firstRelease, err, out)
	}
	return command(path)
}

func (c command) try(stdin string, args ...string) (stdout string, err error) {
	cmd := exec.Command(string(c), args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%v: %w: %s", args, err, exit.Stderr)
	}
	return string(out), err
}

func (c command) run(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	out, err := c.try(stdin, args...)
	Must(t, err)
	return out
}

// wantContent has the command check the store, list it, and look a key up.
func (c command) wantContent(t *testing.T, dir string, want Model) {
	t.Helper()
	c.run(t, "", "check", dir)
	var listing strings.Builder
	entries := want.Scan(winnow.Range{}, Epoch)
	for _, e := range entries {
		fmt.Fprintf(&listing, "%x\t%x\n", e.Key, e.Value)
	}
	if got := c.run(t, "", "scan", dir, "--hex"); got != listing.String() {
		t.Fatalf("%s lists %d keys in %d bytes, want %d in %d", dir, strings.Count(got, "\n"), len(got), len(entries), listing.Len())
	}
	if last := entries[len(entries)-1]; c.run(t, "", "get", dir, string(last.Key)) != string(last.Value) {
		t.Fatalf("%s has another value for %s", dir, last.Key)
	}
}

// put returns the put of generation g to key i. One value in ten is large.
func put(g, i int) winnow.Op {
	size := 20
	if i%10 == 0 {
		size = 20_000
	}
	return winnow.Op{Kind: winnow.OpPut, Key: Key(i), Value: Noise(g<<16+i, size)}
}

// oldStore returns a store that the command has written.
func (c command) oldStore(t *testing.T) (dir string, want Model) {
	dir = filepath.Join(t.TempDir(), "store")
	want = Model{}
	var rows strings.Builder
	for i := range 600 {
		op := put(0, i)
		want.Apply(op, Epoch)
		fmt.Fprintf(&rows, "{\"key\":\"%x\",\"value\":\"%x\"}\n", op.Key, op.Value)
	}
	c.run(t, rows.String(), "import", dir, "-", "--hex")
	return dir, want
}

// change makes writes of every kind, a bulk load and a compaction, and leaves some in the log.
func change(t *testing.T, db *winnow.DB, want Model) {
	loader := db.NewLoader()
	for i := 500; i < 700; i += 2 {
		op := put(1, i)
		want.Apply(op, Epoch)
		Must(t, loader.Put(op.Key, op.Value))
	}
	Must(t, loader.Commit(t.Context()))
	for i := range 300 {
		op := put(2, i*7%600)
		if i%50 == 1 {
			op = winnow.Op{Kind: winnow.OpDeleteRange, Range: winnow.Range{Start: Key(i), End: Key(i + 9)}}
		} else if i%9 == 1 {
			op = winnow.Op{Kind: winnow.OpDelete, Key: op.Key}
		}
		Must(t, Perform(db, op))
		if want.Apply(op, Epoch); i == 150 {
			Must(t, db.Compact(t.Context(), winnow.Range{Start: Key(300)}))
		}
	}
	Must(t, db.WaitForCompaction(t.Context()))
	last := put(3, 710)
	want.Apply(last, Epoch)
	Must(t, errors.Join(Perform(db, last), db.Sync()))
}

// copies closes db, and returns its directory, what a kill would have left of that, each kind of
// copy, and the path of a backup.
func copies(t *testing.T, db *winnow.DB, dir string) (dirs []string, backup string) {
	killed, checkpoint, restored, repaired := t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()
	backup = filepath.Join(t.TempDir(), "backup")
	stream := BackupOf(t, db)
	ReadImage(t, vfs.OS, dir).WriteTo(t, vfs.OS, killed)
	Must(t, errors.Join(
		db.Checkpoint(t.Context(), checkpoint),
		os.WriteFile(backup, stream, 0o600),
		winnow.Restore(t.Context(), restored, bytes.NewReader(stream)),
		db.Close(),
		ErrorOf(winnow.Repair(t.Context(), dir, repaired)),
	))
	return []string{dir, killed, checkpoint, restored, repaired}, backup
}

func TestTheFirstRelease(t *testing.T) {
	old := buildFirstRelease(t)
	t.Run("reads and writes format 1", func(t *testing.T) {
		dir, want := old.oldStore(t)
		db := OpenStore(t, dir, &winnow.Options{MemoryBudget: 1 << 20}, Stepped)
		change(t, db, want)
		dirs, backup := copies(t, db, dir)
		dirs = append(dirs, filepath.Join(t.TempDir(), "restored"))
		old.run(t, "", "restore", dirs[len(dirs)-1], backup)
		for _, dir := range dirs {
			old.wantContent(t, dir, want)
		}
		last := put(4, 720)
		want.Apply(last, Epoch)
		for _, dir := range dirs {
			old.run(t, string(last.Value), "put", dir, string(last.Key))
			WantWhole(t, OpenStore(t, dir, &winnow.Options{ReadOnly: true}), want)
			old.run(t, "", "compact", dir)
			WantWhole(t, OpenStore(t, dir, Tiny(), Stepped), want)
		}
	})
	t.Run("refuses format 2 and changes nothing", func(t *testing.T) {
		dir, want := old.oldStore(t)
		wantRefusal := func(args ...string) {
			if _, err := old.try("", args...); err == nil || !strings.Contains(err.Error(), "format is newer") {
				t.Errorf("%v gives %v", args, err)
			}
		}
		wantUntouched := func(dir string) {
			before := ReadImage(t, vfs.OS, dir)
			wantRefusal("scan", dir)
			wantRefusal("put", dir, "key", "value")
			wantRefusal("repair", dir, filepath.Join(t.TempDir(), "repaired"))
			before.WantIn(t, vfs.OS, dir)
		}
		Must(t, OpenStore(t, dir, &winnow.Options{MemoryBudget: 1 << 20, Format: 2}, Stepped).Close())
		wantUntouched(dir)
		db := OpenStore(t, dir, &winnow.Options{MemoryBudget: 1 << 20}, Stepped)
		change(t, db, want)
		dirs, backup := copies(t, db, dir)
		wantRefusal("restore", filepath.Join(t.TempDir(), "restored"), backup)
		for _, dir := range dirs {
			wantUntouched(dir)
			WantWhole(t, OpenStore(t, dir, Tiny(), Stepped), want)
		}
	})
}
