//go:build unix

package dbbench

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/vfs"
)

// swapIn moves whatever is at dir aside, and makes there a store of an application's.
// It returns a check that the store is untouched.
func swapIn(t *testing.T, dir string) (check func()) {
	t.Helper()
	if err := os.Rename(dir, dir+".aside"); err != nil && !errors.Is(err, os.ErrNotExist) {
		t.Fatal(err)
	}
	db, err := winnow.Open(dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(db.Put([]byte("key"), []byte("value")), db.Close()); err != nil {
		t.Fatal(err)
	}
	return func() {
		t.Helper()
		db, err := winnow.Open(dir, &winnow.Options{MustExist: true})
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		if _, err := db.Get([]byte("key")); err != nil {
			t.Error(err)
		}
		if _, err := os.Stat(filepath.Join(dir, markerName)); err == nil {
			t.Error("the store was marked as db-bench's")
		}
	}
}

func TestStoreThatArrivesBeforeTheRunIsRefused(t *testing.T) {
	h, err := inspect(filepath.Join(t.TempDir(), "db"), false)
	if err != nil {
		t.Fatal(err)
	}
	defer swapIn(t, h.dir)()
	if err := errors.Join(h.claim(false), h.release()); err == nil || !strings.Contains(err.Error(), "did not make") {
		t.Errorf("got %v", err)
	}
}

func TestStoreThatArrivesDuringTheRunIsLeftAlone(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	for _, dir := range []string{"", filepath.Join(t.TempDir(), "db")} {
		h, err := inspect(dir, false)
		if err != nil {
			t.Fatal(err)
		}
		if err := h.claim(false); err != nil {
			t.Fatal(err)
		}
		check := swapIn(t, h.dir)
		for name, err := range map[string]error{"wipe": h.wipe(1), "open": (&store{home: h}).open()} {
			if err == nil || !strings.Contains(err.Error(), "was moved") {
				t.Errorf("%s: got %v", name, err)
			}
		}
		if err := errors.Join(h.save(), h.release()); (err != nil) != h.temporary {
			t.Errorf("ending the run in %q: got %v", dir, err)
		}
		check()
	}
}

func TestStoreInUseIsNotWipedWhenItsLockFileIsGone(t *testing.T) {
	h := &home{dir: t.TempDir()}
	writer, err := vfs.OS.Hold(h.dir)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	if err := errors.Join(writer.Exclude(), h.claim(false)); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(h.wipe(1), h.release()); !errors.Is(err, winnow.ErrLocked) {
		t.Errorf("got %v", err)
	}
}
