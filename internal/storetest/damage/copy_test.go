package damage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// A copier makes a store in dir with the content of db.
type copier func(ctx context.Context, db *winnow.DB, dir string) error

var copiers = map[string]copier{
	"Checkpoint": func(ctx context.Context, db *winnow.DB, dir string) error { return db.Checkpoint(ctx, dir) },
	"Backup": func(ctx context.Context, db *winnow.DB, dir string) error {
		var stream bytes.Buffer
		if err := db.Backup(ctx, &stream); err != nil {
			return err
		}
		return winnow.Restore(ctx, dir, &stream)
	},
}

// largeStore returns a store in memory with 3 MB that do not compress.
func largeStore(t *testing.T) *winnow.DB {
	db := MemStore(t, &winnow.Options{MemoryBudget: 4 << 20})
	value := make([]byte, 10<<10)
	random := rand.NewChaCha8([32]byte{})
	for i := range 300 {
		_, _ = random.Read(value)
		Must(t, db.Put(Key(i), value))
	}
	return db
}

func TestACopyHoldsWhatItsSourceHeld(t *testing.T) {
	v := newVictim(t)
	dir := t.TempDir()
	v.image.WriteTo(t, vfs.OS, dir)
	readOnly, err := openDamaged(vfs.OS, dir, true)
	Must(t, err)
	defer readOnly.Close()

	opts := storeOptions()
	opts.InMemory, opts.Filter.Keyed = true, true
	inMemory := OpenStore(t, "", opts)
	odd := Model{"": {Value: []byte("no key")}, "no value": {Key: []byte("no value")}}
	long := bytes.Repeat([]byte{0xFF}, winnow.MaxKeySize)
	odd[string(long)] = winnow.Entry{Key: long, Value: bytes.Repeat(long, 9), Expiry: Epoch.Add(time.Millisecond)}
	for _, e := range odd {
		Must(t, inMemory.Put(e.Key, e.Value, winnow.WithExpiry(e.Expiry)))
	}

	for source, c := range map[string]struct {
		db   *winnow.DB
		want Model
	}{"live": {v.db, v.want}, "read-only": {readOnly, v.want}, "in memory": {inMemory, odd}, "empty": {MemStore(t, Tiny()), nil}} {
		for method, copyTo := range copiers {
			t.Run(source+"/"+method, func(t *testing.T) {
				dir := filepath.Join(t.TempDir(), "made", "here")
				Must(t, copyTo(context.Background(), c.db, dir))
				clone := OpenStore(t, dir, storeOptions())
				WantWhole(t, clone, c.want)

				// A write to the copy is newer than all in it, and stays out of the source.
				Must(t, clone.DeleteRange(winnow.Range{}))
				Must(t, clone.Compact(context.Background(), winnow.Range{}))
				WantWhole(t, clone, nil)
				WantWhole(t, c.db, c.want)
			})
		}
	}
	v.image.WantIn(t, vfs.OS, dir)
}

func TestASnapshotsBackupKeepsItsMomentAndItsExpiries(t *testing.T) {
	var clock FakeClock
	db := MemStore(t, &winnow.Options{Now: clock.Now})
	soon := winnow.Entry{Key: Key(1), Value: []byte("soon"), Expiry: clock.Now().Add(time.Minute)}
	never := winnow.Entry{Key: Key(2), Value: []byte("never")}
	Must(t, errors.Join(db.Put(soon.Key, soon.Value, winnow.WithTTL(time.Minute)), db.Put(never.Key, never.Value)))
	snapshot := db.NewSnapshot()
	clock.Advance(time.Hour)
	Must(t, errors.Join(db.Put(Key(3), nil), db.Delete(never.Key), db.Compact(context.Background(), winnow.Range{})))

	dir := t.TempDir()
	Must(t, winnow.Restore(context.Background(), dir, bytes.NewReader(BackupOf(t, snapshot))))
	var later FakeClock
	restored := OpenStore(t, dir, &winnow.Options{Now: later.Now})
	for _, want := range [][]winnow.Entry{{soon, never}, {never}} {
		got, err := ScanAll(restored.Scan(winnow.Range{}))
		Must(t, err)
		WantEntries(t, got, want)
		later.Advance(time.Minute)
	}
	Must(t, snapshot.Close())
	WantErr(t, snapshot.Backup(context.Background(), io.Discard), winnow.ErrClosed)
}

func TestACopyIsOneMomentWhileWritesGoOn(t *testing.T) {
	db := OpenStore(t, t.TempDir(), Tiny())
	Must(t, WriteRound(db, 0))
	var writer sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for n := 1; ctx.Err() == nil; n++ {
			if err := WriteRound(db, n); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for range 4 {
		for _, copyTo := range copiers {
			dir := t.TempDir()
			before := LastRound(t, db)
			Must(t, copyTo(context.Background(), db, dir))
			clone := OpenStore(t, dir, Tiny())
			if got := WantWholeRounds(t, clone); got < before {
				t.Errorf("the copy ends at round %d, though %d was done before it began", got, before)
			}
			Must(t, errors.Join(clone.Check(context.Background()), clone.Close()))
		}
	}
}

func TestACopyRefusesADirectoryWithFilesOfAStore(t *testing.T) {
	db := MemStore(t, Tiny())
	for _, copyTo := range copiers {
		for _, image := range []DirImage{{"000007.log": []byte("mine")}, {"000001.sst": {}}, newVictim(t).closed().image} {
			dir := t.TempDir()
			image.WriteTo(t, vfs.OS, dir)
			WantErr(t, copyTo(context.Background(), db, dir), fs.ErrExist)
			for _, bad := range []string{"", filepath.Join(dir, image.Names("")[0])} {
				if copyTo(context.Background(), db, bad) == nil {
					t.Errorf("a copy into %q succeeded", bad)
				}
			}
			image.WantIn(t, vfs.OS, dir)
		}
	}
}

func TestRestoreOfACutOrDamagedStreamLeavesNothing(t *testing.T) {
	small := MemStore(t, Tiny())
	Must(t, errors.Join(small.Put(Key(1), []byte("one")), small.Put(Key(2), []byte("two"), winnow.WithTTL(time.Hour))))
	root := t.TempDir()
	for _, stream := range [][]byte{BackupOf(t, small), BackupOf(t, largeStore(t))} {
		stride := 1
		if len(stream) > 1<<20 { // so that tables have been written when the damage is met
			stride = len(stream) / 4
		}
		for at := len(stream) - 1; at >= 0; at -= stride {
			for _, bad := range [][]byte{stream[:at], flipBit(stream, int64(at))} {
				WantErr(t, winnow.Restore(context.Background(), filepath.Join(root, "a", "b"), bytes.NewReader(bad)), winnow.ErrCorrupt)
				DirImage{}.WantIn(t, vfs.OS, root)
			}
		}
		failing := io.MultiReader(bytes.NewReader(stream[:len(stream)-1]), iotest.ErrReader(syscall.EIO))
		WantErr(t, winnow.Restore(context.Background(), root, failing), syscall.EIO)
		DirImage{}.WantIn(t, vfs.OS, root) // which was there before, and stays
	}
	if winnow.Restore(context.Background(), root, nil) == nil || small.Backup(context.Background(), nil) == nil {
		t.Error("a nil stream was accepted")
	}
}

// copyTap calls itself whenever bytes pass.
type copyTap func() error

func (f copyTap) Write(b []byte) (int, error) { return len(b), f() }

func TestBackupAndRestoreStopWhenTheyAreToldTo(t *testing.T) {
	db := largeStore(t)
	stream := BackupOf(t, db)
	dir := filepath.Join(t.TempDir(), "copy")

	ctx, cancel := context.WithCancel(context.Background())
	writes := 0
	WantErr(t, db.Backup(ctx, copyTap(func() error { cancel(); writes++; return nil })), context.Canceled)
	if writes != 1 {
		t.Errorf("a cancelled backup wrote %d times", writes)
	}
	for _, copyTo := range copiers {
		WantErr(t, copyTo(ctx, db, dir), context.Canceled)
		wantNoDir(t, dir)
	}

	ctx, cancel = context.WithCancel(context.Background())
	defer cancel()
	source := bytes.NewReader(stream)
	WantErr(t, winnow.Restore(ctx, dir, io.TeeReader(source, copyTap(func() error { cancel(); return nil }))), context.Canceled)
	if wantNoDir(t, dir); source.Len() == 0 {
		t.Error("a cancelled restore read the whole stream")
	}

	WantErr(t, db.Backup(context.Background(), copyTap(func() error { return syscall.EPIPE })), syscall.EPIPE)
	if open := db.Stats().OpenIterators; open != 0 {
		t.Errorf("%d iterators are left open", open)
	}
	WantErr(t, db.Backup(context.Background(), copyTap(db.Close)), winnow.ErrClosed)
	WantErr(t, db.Checkpoint(context.Background(), dir), winnow.ErrClosed)
}

func TestCheckpointLinksTablesAndOutlivesThem(t *testing.T) {
	v := newVictim(t)
	src := t.TempDir()
	dst := t.TempDir()
	v.image.WriteTo(t, vfs.OS, src)
	db, err := openDamaged(vfs.OS, src, false)
	Must(t, err)
	defer db.Close()
	Must(t, db.Checkpoint(context.Background(), dst))
	for _, name := range ReadImage(t, vfs.OS, src).Names(manifest.TableExt) {
		a, errA := os.Stat(filepath.Join(src, name))
		b, errB := os.Stat(filepath.Join(dst, name))
		if Must(t, errors.Join(errA, errB)); !os.SameFile(a, b) {
			t.Errorf("%s was copied", name)
		}
	}
	Must(t, errors.Join(db.DeleteRange(winnow.Range{}), db.Compact(context.Background(), winnow.Range{})))
	WantWhole(t, OpenStore(t, dst, storeOptions()), v.want)
}

func TestCheckpointCopiesWhereLinksFail(t *testing.T) {
	v := newVictim(t)
	noLinks := faultfs.FailAlways(faultfs.On("*", faultfs.OpLink), syscall.EXDEV)
	fsys := faultfs.Inject(v.image.Mount(t), noLinks)
	db, err := openDamaged(fsys, "store", true)
	Must(t, err)
	defer db.Close()
	Must(t, CheckpointOn(context.Background(), db, fsys, "copy"))
	if failed := fsys.Stats().Failed; failed != int64(len(v.image.Names(manifest.TableExt))) {
		t.Errorf("%d links were tried", failed)
	}
	WantWhole(t, OpenStore(t, "copy", storeOptions(), OnFS(fsys), Stepped), v.want)

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	fsys.SetHook(func(op faultfs.Op) error {
		if op.Kind == faultfs.OpWrite {
			cancel()
		}
		return noLinks(op)
	})
	WantErr(t, CheckpointOn(ctx, db, fsys, "cancelled"), context.Canceled)
	_, err = fsys.Stat("cancelled")
	WantErr(t, err, fs.ErrNotExist)
}

// A checkpoint may share damage, but must never turn it into data.
func TestACopyOfADamagedStoreIsNeverWrong(t *testing.T) {
	v := newVictim(t).closed()
	image, name := maps.Clone(v.image), v.image.Names(manifest.TableExt)[0]
	for _, data := range [][]byte{flipBit(v.image[name], 100), v.image[name][:100]} {
		image[name] = data
		db, err := openDamaged(image.Mount(t), "store", true)
		Must(t, err)
		for _, copyTo := range copiers {
			dir := filepath.Join(t.TempDir(), "copy")
			if err := copyTo(context.Background(), db, dir); err != nil {
				WantErr(t, err, winnow.ErrCorrupt)
				wantNoDir(t, dir)
				continue
			}
			clone, err := openDamaged(vfs.OS, dir, true)
			Must(t, err)
			_, err = ScanAll(clone.Scan(winnow.Range{}))
			WantErr(t, err, winnow.ErrCorrupt)
			Must(t, clone.Close())
		}
		Must(t, db.Close())
	}
}
