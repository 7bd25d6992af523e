//go:build unix

package operator

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

// fill puts so many keys with value, and returns them as a model.
func fill(t *testing.T, db *winnow.DB, keys int, value string) Model {
	want := Model{}
	for i := range keys {
		want[string(Key(i))] = winnow.Entry{Key: Key(i), Value: []byte(value)}
	}
	PutRange(t, db, 0, keys, 1, []byte(value))
	return want
}

func closedStore(t *testing.T, dir, value string) Model {
	db := OpenStore(t, dir, Tiny())
	want := fill(t, db, 300, value)
	Must(t, db.Close())
	return want
}

// workHard uses every part of the store that creates, opens or removes a file, and closes it.
func workHard(t *testing.T, db *winnow.DB, copyDir string) Model {
	fill(t, db, 300, "first")
	loader := db.NewLoader()
	Must(t, loader.Put(Key(1), []byte("loaded")))
	Must(t, errors.Join(loader.Commit(t.Context()), db.Compact(t.Context(), winnow.Range{})))
	want := fill(t, db, 300, "second")
	WantWhole(t, db, want)
	Must(t, errors.Join(db.Sync(), db.Health(), db.Checkpoint(t.Context(), copyDir), db.Close()))
	WantWhole(t, OpenStore(t, copyDir, nil), want)
	return want
}

func TestWorkingDirectoryDoesNotMatter(t *testing.T) {
	for _, otherStore := range []bool{false, true} {
		home, away := t.TempDir(), t.TempDir()
		var image DirImage
		if otherStore {
			closedStore(t, filepath.Join(away, "data"), "other")
			image = ReadImage(t, vfs.OS, filepath.Join(away, "data"))
		}
		t.Chdir(home)
		before := closedStore(t, "data", "own")
		reader := OpenStore(t, "data", &winnow.Options{ReadOnly: true})
		db := OpenStore(t, "data", Tiny(), OpenTables(2))
		t.Chdir(away)
		want := workHard(t, db, filepath.Join(home, "copy"))
		WantWhole(t, reader, before)
		WantWhole(t, OpenStore(t, filepath.Join(home, "data"), nil), want)
		if otherStore {
			image.WantIn(t, vfs.OS, filepath.Join(away, "data"))
		} else {
			DirImage{}.WantIn(t, vfs.OS, away)
		}
	}
}

func TestOldHandleLeavesAStoreThatTookItsPathAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	restored := closedStore(t, "restored", "restored")
	image := ReadImage(t, vfs.OS, "restored")
	db := OpenStore(t, "data", Tiny(), OpenTables(2))
	fill(t, db, 100, "old")
	Must(t, errors.Join(os.Rename("data", "aside"), os.Rename("restored", "data")))
	want := workHard(t, db, "copy")
	image.WantIn(t, vfs.OS, "data")
	WantWhole(t, OpenStore(t, "data", nil), restored)
	WantWhole(t, OpenStore(t, "aside", nil), want)
}

func TestOldHandleLeavesFilesThatReplacedItsOwnAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	restored := closedStore(t, "restored", "restored")
	image := ReadImage(t, vfs.OS, "restored")
	db := OpenStore(t, "data", Tiny(), Stepped)
	fill(t, db, 100, "old")
	removeFiles(t, "data")
	image.WriteTo(t, vfs.OS, "data")
	WantErr(t, db.Health(), fs.ErrNotExist)
	WantErr(t, db.Close(), fs.ErrNotExist)
	image.WantIn(t, vfs.OS, "data")
	WantWhole(t, OpenStore(t, "data", nil), restored)
}

func TestStoreWithoutItsLockFileStillHasOneWriter(t *testing.T) {
	dir := t.TempDir()
	db := OpenStore(t, dir, nil)
	Must(t, os.Remove(filepath.Join(dir, manifest.LockName)))
	WantErr(t, ErrorOf(winnow.Open(dir, nil)), winnow.ErrLocked)
	WantErr(t, ErrorOf(winnow.Repair(t.Context(), dir, t.TempDir())), winnow.ErrLocked)
	want := fill(t, db, 10, "kept")
	Must(t, db.Close())
	WantWhole(t, OpenStore(t, dir, nil), want)
}

func TestLockFileAloneKeepsAWriterOut(t *testing.T) {
	dir := t.TempDir()
	lock, err := vfs.OS.Lock(filepath.Join(dir, manifest.LockName)) // as the first release does
	Must(t, err)
	WantErr(t, ErrorOf(winnow.Open(dir, nil)), winnow.ErrLocked)
	Must(t, lock.Close())
	OpenStore(t, dir, nil)
	WantErr(t, ErrorOf(vfs.OS.Lock(filepath.Join(dir, manifest.LockName))), vfs.ErrLocked)
}

func removeFiles(t *testing.T, dir string) {
	for _, name := range ReadImage(t, vfs.OS, dir).Names("") {
		Must(t, os.Remove(filepath.Join(dir, name)))
	}
}

func TestRemovedStoreSaysThatItIsGone(t *testing.T) {
	for _, sync := range []bool{false, true} {
		for _, wholeDir := range []bool{false, true} {
			dir := filepath.Join(t.TempDir(), "data")
			db := OpenStore(t, dir, &winnow.Options{Sync: sync}, Stepped)
			fill(t, db, 10, "lost")
			if removeFiles(t, dir); wholeDir {
				Must(t, os.Remove(dir))
			}
			errs := []error{db.Sync(), db.Health()}
			if sync {
				errs = append(errs, db.Put(Key(1), nil))
			}
			for i, err := range append(errs, db.Close()) {
				if !errors.Is(err, fs.ErrNotExist) || !bytes.Contains([]byte(err.Error()), []byte("is gone")) {
					t.Errorf("with Sync %v and the directory removed %v, call %d returns %v", sync, wholeDir, i, err)
				}
			}
		}
	}
}

// copiers make a store in dst out of the closed one in src.
var copiers = map[string]func(t *testing.T, src, dst string) error{
	"Checkpoint": func(t *testing.T, src, dst string) error {
		db := OpenStore(t, src, nil)
		return errors.Join(db.Put(Key(0), []byte("value")), db.Checkpoint(t.Context(), dst), db.Close())
	},
	"Restore": func(t *testing.T, src, dst string) error {
		info, err := os.Stat(filepath.Join(src, manifest.FileName))
		Must(t, err)
		db, name := OpenStore(t, src, nil), filepath.Join(t.TempDir(), "backup")
		Must(t, errors.Join(os.WriteFile(name, BackupOf(t, db), info.Mode()), db.Close()))
		file, err := os.Open(name)
		Must(t, err)
		defer file.Close()
		return winnow.Restore(t.Context(), dst, file)
	},
	"Repair": func(t *testing.T, src, dst string) error { return ErrorOf(winnow.Repair(t.Context(), src, dst)) },
}

func TestCopiesAcceptWhatOpenAccepts(t *testing.T) {
	src := t.TempDir()
	want := closedStore(t, src, "value")
	for name, copyTo := range copiers {
		dst := t.TempDir()
		Must(t, errors.Join(os.Mkdir(filepath.Join(dst, "lost+found"), 0o700), os.WriteFile(filepath.Join(dst, "notes"), []byte(name), 0o600)))
		Must(t, copyTo(t, src, dst))
		WantWhole(t, OpenStore(t, dst, &winnow.Options{MustExist: true}), want)
		if notes, err := os.ReadFile(filepath.Join(dst, "notes")); err != nil || string(notes) != name {
			t.Errorf("after %s, a file that was there holds %q: %v", name, notes, err)
		}
	}
}

type readerFunc func() error

func (f readerFunc) Read([]byte) (int, error) { return 0, f() }

func TestRestoreKeepsToTheDirectoryThatItStartedIn(t *testing.T) {
	db := MemStore(t, nil)
	want := fill(t, db, 300, "value")
	stream := BackupOf(t, db)
	for _, midway := range []error{io.EOF, io.ErrClosedPipe} {
		home, away := t.TempDir(), t.TempDir()
		Must(t, os.MkdirAll(filepath.Join(away, "a", "b"), 0o700))
		t.Chdir(home)
		moveAway := readerFunc(func() error { t.Chdir(away); return midway })
		half := len(stream) / 2
		err := winnow.Restore(t.Context(), "a/b", io.MultiReader(bytes.NewReader(stream[:half]), moveAway, bytes.NewReader(stream[half:])))
		DirImage{}.WantIn(t, vfs.OS, filepath.Join(away, "a", "b"))
		if errors.Is(midway, io.EOF) {
			Must(t, err)
			WantWhole(t, OpenStore(t, filepath.Join(home, "a", "b"), nil), want)
		} else {
			WantErr(t, err, midway)
			DirImage{}.WantIn(t, vfs.OS, home)
		}
	}
}

func wantMode(t *testing.T, dir string, fileMode, dirMode fs.FileMode) {
	t.Helper()
	Must(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		Must(t, err)
		info, err := d.Info()
		Must(t, err)
		if want := map[bool]fs.FileMode{false: fileMode, true: dirMode}[d.IsDir()]; info.Mode().Perm() != want {
			t.Errorf("%s has mode %#o, want %#o", path, info.Mode().Perm(), want)
		}
		return nil
	}))
}

func TestFileModeIsKeptByTheStoreAndItsCopies(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	for mode, dirMode := range map[fs.FileMode]fs.FileMode{0: 0o755, 0o600: 0o700, 0o640: 0o750} {
		src := filepath.Join(t.TempDir(), "data")
		db := OpenStore(t, src, &winnow.Options{FileMode: mode}, Stepped)
		if mode == 0 {
			mode = 0o644
		}
		fill(t, db, 100, "value")
		wantMode(t, src, mode, dirMode)
		Must(t, db.Close())
		for _, copyTo := range copiers { // each of which opens it without the option
			dst := filepath.Join(t.TempDir(), "copy")
			Must(t, copyTo(t, src, dst))
			wantMode(t, dst, mode, dirMode)
		}
		wantMode(t, src, mode, dirMode)
	}
	for _, mode := range []fs.FileMode{0o400, 0o060, fs.ModeSetuid | 0o600} {
		if _, err := winnow.Open(t.TempDir(), &winnow.Options{FileMode: mode}); err == nil {
			t.Errorf("the mode %v is accepted", mode)
		}
	}
}
