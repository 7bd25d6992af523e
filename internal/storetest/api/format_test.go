package api

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

func wantFormat(t *testing.T, fsys vfs.FS, dir string, want int) {
	t.Helper()
	formats := ReadImage(t, fsys, dir).Formats()
	for name, format := range formats {
		if format != want {
			t.Errorf("%s in %s has format %d, want %d", name, dir, format, want)
		}
	}
	if len(formats) < 2 {
		t.Errorf("%s has only %v", dir, formats)
	}
}

func TestAFormatIsKeptOrRaisedAndNeverLowered(t *testing.T) {
	type open struct {
		format   int
		readOnly bool
		want     int
	}
	for _, opens := range [][]open{
		{{0, false, 2}, {1, false, 2}, {0, true, 2}},
		{{1, false, 1}, {0, false, 1}, {2, true, 1}, {1, false, 1}, {2, false, 2}, {0, false, 2}, {1, false, 2}},
	} {
		fsys := vfs.NewMem()
		for i, o := range opens {
			db := OpenStore(t, "store", &winnow.Options{MemoryBudget: 1 << 20, Format: o.format, ReadOnly: o.readOnly}, OnFS(fsys), Stepped)
			if got := db.Stats().Format; got != o.want {
				t.Errorf("open %d of %v has format %d", i, opens, got)
			}
			if !o.readOnly {
				Must(t, errors.Join(db.Put(Key(0), Noise(0, 50_000)), db.Compact(t.Context(), winnow.Range{}), db.Put(Key(1), nil), db.Sync()))
				wantFormat(t, fsys, "store", o.want)
			}
			WantValue(t, db, Key(0), string(Noise(0, 50_000)))
			Must(t, db.Close())
		}
	}
	for _, format := range []int{-1, 3} {
		if _, err := winnow.Open("", &winnow.Options{InMemory: true, Format: format}); err == nil || !strings.Contains(err.Error(), "Options.Format") {
			t.Errorf("format %d gives %v", format, err)
		}
	}
}

func TestRaisingAFormatRewritesNoTable(t *testing.T) {
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", &winnow.Options{MemoryBudget: 1 << 20, Format: 1}, OnFS(fsys), Stepped)
	Must(t, errors.Join(db.Put(Key(0), Noise(0, 50_000)), db.Compact(t.Context(), winnow.Range{}), db.Close()))
	before := ReadImage(t, fsys, "store")
	db = OpenStore(t, "store", &winnow.Options{MemoryBudget: 1 << 20, Format: 2}, OnFS(fsys), Stepped)
	WantValue(t, db, Key(0), string(Noise(0, 50_000)))
	Must(t, errors.Join(db.WaitForCompaction(t.Context()), db.Close()))
	before[manifest.FileName] = ReadImage(t, fsys, "store")[manifest.FileName]
	before.WantIn(t, fsys, "store")
}

func TestACopyKeepsTheFormatOfItsSource(t *testing.T) {
	for format := 1; format <= 2; format++ {
		t.Run(fmt.Sprint(format), func(t *testing.T) {
			fsys, ctx := vfs.NewMem(), t.Context()
			db := OpenStore(t, "store", &winnow.Options{MemoryBudget: 1 << 20, Format: format}, OnFS(fsys), Stepped)
			Must(t, errors.Join(db.Put(Key(0), Noise(0, 50_000)), db.Flush(), db.Put(Key(1), Noise(1, 50_000))))
			Must(t, CheckpointOn(ctx, db, fsys, "checkpoint"))
			Must(t, RestoreOn(ctx, fsys, "restored", Tiny(), bytes.NewReader(BackupOf(t, db))))
			Must(t, db.Close())
			Must(t, ErrorOf(RepairOn(ctx, fsys, "store", "repaired")))
			Must(t, fsys.Remove(filepath.Join("store", manifest.FileName)))
			Must(t, ErrorOf(RepairOn(ctx, fsys, "store", "without a manifest")))
			for _, dir := range []string{"checkpoint", "restored", "repaired", "without a manifest"} {
				wantFormat(t, fsys, dir, format)
				copied := OpenStore(t, dir, Tiny(), OnFS(fsys), Stepped)
				WantValue(t, copied, Key(0), string(Noise(0, 50_000)))
				WantValue(t, copied, Key(1), string(Noise(1, 50_000)))
			}
		})
	}
}

func TestAPrivateStoreIsRestoredPrivateFromAnyStream(t *testing.T) {
	if runtime.GOOS == "windows" || runtime.GOARCH == "wasm" {
		t.Skip("no permission bits")
	}
	db := OpenStore(t, t.TempDir(), &winnow.Options{MemoryBudget: 1 << 20, FileMode: 0o600})
	Must(t, db.Put(Key(0), Noise(0, 50_000)))
	dir := t.TempDir()
	Must(t, winnow.Restore(t.Context(), dir, bytes.NewReader(BackupOf(t, db))))
	for name := range ReadImage(t, vfs.OS, dir) {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s: %v, %v", name, info.Mode(), err)
		}
	}
}
