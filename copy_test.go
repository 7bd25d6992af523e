package winnow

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

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// A copier makes a store in dir with the content of db.
type copier func(ctx context.Context, db *DB, dir string) error

var copiers = map[string]copier{
	"Checkpoint": func(ctx context.Context, db *DB, dir string) error { return db.Checkpoint(ctx, dir) },
	"Backup": func(ctx context.Context, db *DB, dir string) error {
		var stream bytes.Buffer
		if err := db.Backup(ctx, &stream); err != nil {
			return err
		}
		return Restore(ctx, dir, &stream)
	},
}

func backupOf(t tester, source interface {
	Backup(context.Context, io.Writer) error
},
) []byte {
	var stream bytes.Buffer
	must(t, source.Backup(context.Background(), &stream))
	return stream.Bytes()
}

// copyLargeStore returns a store in memory with 3 MB that do not compress.
func copyLargeStore(t *testing.T) *DB {
	db, value := memStore(t, &Options{MemoryBudget: 4 << 20}), make([]byte, 10<<10)
	random := rand.NewChaCha8([32]byte{})
	for i := range 300 {
		_, _ = random.Read(value)
		must(t, db.Put(key(i), value))
	}
	return db
}

func TestACopyHoldsWhatItsSourceHeld(t *testing.T) {
	v, dir := newDamageVictim(t), t.TempDir()
	v.image.writeTo(t, vfs.OS, dir)
	readOnly, err := openDamaged(vfs.OS, dir, true)
	must(t, err)
	defer readOnly.Close()

	opts := damageOptions()
	opts.InMemory, opts.Filter.Keyed = true, true
	inMemory := openStore(t, "", opts)
	odd := model{"": {Value: []byte("no key")}, "no value": {Key: []byte("no value")}}
	long := bytes.Repeat([]byte{0xFF}, MaxKeySize)
	odd[string(long)] = Entry{long, bytes.Repeat(long, 9), damageTime.Add(time.Millisecond)}
	for _, e := range odd {
		must(t, inMemory.Put(e.Key, e.Value, WithExpiry(e.Expiry)))
	}

	for source, c := range map[string]struct {
		db   *DB
		want model
	}{"live": {v.db, v.want}, "read-only": {readOnly, v.want}, "in memory": {inMemory, odd}, "empty": {memStore(t, tiny()), nil}} {
		for method, copyTo := range copiers {
			t.Run(source+"/"+method, func(t *testing.T) {
				dir := filepath.Join(t.TempDir(), "made", "here")
				must(t, copyTo(context.Background(), c.db, dir))
				clone := openStore(t, dir, damageOptions())
				wantWhole(t, clone, c.want)

				// A write to the copy is newer than all in it, and stays out of the source.
				must(t, clone.DeleteRange(Range{}))
				must(t, clone.Compact(context.Background(), Range{}))
				wantWhole(t, clone, nil)
				wantWhole(t, c.db, c.want)
			})
		}
	}
	v.image.wantIn(t, vfs.OS, dir)
}

func TestASnapshotsBackupKeepsItsMomentAndItsExpiries(t *testing.T) {
	var clock fakeClock
	db := memStore(t, &Options{Now: clock.now})
	soon := Entry{key(1), []byte("soon"), clock.now().Add(time.Minute)}
	never := Entry{Key: key(2), Value: []byte("never")}
	must(t, errors.Join(db.Put(soon.Key, soon.Value, WithTTL(time.Minute)), db.Put(never.Key, never.Value)))
	snapshot := db.NewSnapshot()
	clock.advance(time.Hour)
	must(t, errors.Join(db.Put(key(3), nil), db.Delete(never.Key), db.Compact(context.Background(), Range{})))

	dir := t.TempDir()
	must(t, Restore(context.Background(), dir, bytes.NewReader(backupOf(t, snapshot))))
	var later fakeClock
	restored := openStore(t, dir, &Options{Now: later.now})
	for _, want := range [][]Entry{{soon, never}, {never}} {
		got, err := scanAll(restored.Scan(Range{}))
		must(t, err)
		wantEntries(t, got, want)
		later.advance(time.Minute)
	}
	must(t, snapshot.Close())
	wantErr(t, snapshot.Backup(context.Background(), io.Discard), ErrClosed)
}

func TestACopyIsOneMomentWhileWritesGoOn(t *testing.T) {
	db := openStore(t, t.TempDir(), tiny())
	must(t, writeRound(db, 0))
	var writer sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for n := 1; ctx.Err() == nil; n++ {
			if err := writeRound(db, n); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for range 4 {
		for _, copyTo := range copiers {
			dir, before := t.TempDir(), lastRound(t, db)
			must(t, copyTo(context.Background(), db, dir))
			clone := openStore(t, dir, tiny())
			if got := wantWholeRounds(t, clone); got < before {
				t.Errorf("the copy ends at round %d, though %d was done before it began", got, before)
			}
			must(t, errors.Join(clone.Check(context.Background()), clone.Close()))
		}
	}
}

func TestACopyRefusesADirectoryThatIsNotEmpty(t *testing.T) {
	db := memStore(t, tiny())
	for _, copyTo := range copiers {
		for _, image := range []dirImage{{"notes.txt": []byte("mine")}, {".hidden": {}}, newDamageVictim(t).closed().image} {
			dir := t.TempDir()
			image.writeTo(t, vfs.OS, dir)
			wantErr(t, copyTo(context.Background(), db, dir), fs.ErrExist)
			for _, bad := range []string{"", filepath.Join(dir, image.names("")[0])} {
				if copyTo(context.Background(), db, bad) == nil {
					t.Errorf("a copy into %q succeeded", bad)
				}
			}
			image.wantIn(t, vfs.OS, dir)
		}
	}
}

func TestRestoreOfACutOrDamagedStreamLeavesNothing(t *testing.T) {
	small := memStore(t, tiny())
	must(t, errors.Join(small.Put(key(1), []byte("one")), small.Put(key(2), []byte("two"), WithTTL(time.Hour))))
	root := t.TempDir()
	for _, stream := range [][]byte{backupOf(t, small), backupOf(t, copyLargeStore(t))} {
		stride := 1
		if len(stream) > 1<<20 { // so that tables have been written when the damage is met
			stride = len(stream) / 4
		}
		for at := len(stream) - 1; at >= 0; at -= stride {
			for _, bad := range [][]byte{stream[:at], flipBit(stream, int64(at))} {
				wantErr(t, Restore(context.Background(), filepath.Join(root, "a", "b"), bytes.NewReader(bad)), ErrCorrupt)
				dirImage{}.wantIn(t, vfs.OS, root)
			}
		}
		failing := io.MultiReader(bytes.NewReader(stream[:len(stream)-1]), iotest.ErrReader(syscall.EIO))
		wantErr(t, Restore(context.Background(), root, failing), syscall.EIO)
		dirImage{}.wantIn(t, vfs.OS, root) // which was there before, and stays
	}
	if Restore(context.Background(), root, nil) == nil || small.Backup(context.Background(), nil) == nil {
		t.Error("a nil stream was accepted")
	}
}

// copyTap calls itself whenever bytes pass.
type copyTap func() error

func (f copyTap) Write(b []byte) (int, error) { return len(b), f() }

func TestBackupAndRestoreStopWhenTheyAreToldTo(t *testing.T) {
	db := copyLargeStore(t)
	stream, dir := backupOf(t, db), filepath.Join(t.TempDir(), "copy")

	ctx, cancel := context.WithCancel(context.Background())
	writes := 0
	wantErr(t, db.Backup(ctx, copyTap(func() error { cancel(); writes++; return nil })), context.Canceled)
	if writes != 1 {
		t.Errorf("a cancelled backup wrote %d times", writes)
	}
	for _, copyTo := range copiers {
		wantErr(t, copyTo(ctx, db, dir), context.Canceled)
		wantNoDir(t, dir)
	}

	ctx, cancel = context.WithCancel(context.Background())
	defer cancel()
	source := bytes.NewReader(stream)
	wantErr(t, Restore(ctx, dir, io.TeeReader(source, copyTap(func() error { cancel(); return nil }))), context.Canceled)
	if wantNoDir(t, dir); source.Len() == 0 {
		t.Error("a cancelled restore read the whole stream")
	}

	wantErr(t, db.Backup(context.Background(), copyTap(func() error { return syscall.EPIPE })), syscall.EPIPE)
	if open := db.Stats().OpenIterators; open != 0 {
		t.Errorf("%d iterators are left open", open)
	}
	wantErr(t, db.Backup(context.Background(), copyTap(db.Close)), ErrClosed)
	wantErr(t, db.Checkpoint(context.Background(), dir), ErrClosed)
}

func TestCheckpointLinksTablesAndOutlivesThem(t *testing.T) {
	v, src, dst := newDamageVictim(t), t.TempDir(), t.TempDir()
	v.image.writeTo(t, vfs.OS, src)
	db, err := openDamaged(vfs.OS, src, false)
	must(t, err)
	defer db.Close()
	must(t, db.Checkpoint(context.Background(), dst))
	for _, name := range readImage(t, vfs.OS, src).names(manifest.TableExt) {
		a, errA := os.Stat(filepath.Join(src, name))
		b, errB := os.Stat(filepath.Join(dst, name))
		if must(t, errors.Join(errA, errB)); !os.SameFile(a, b) {
			t.Errorf("%s was copied", name)
		}
	}
	must(t, errors.Join(db.DeleteRange(Range{}), db.Compact(context.Background(), Range{})))
	wantWhole(t, openStore(t, dst, damageOptions()), v.want)
}

func TestCheckpointCopiesWhereLinksFail(t *testing.T) {
	v := newDamageVictim(t)
	noLinks := faultfs.FailAlways(faultfs.On("*", faultfs.OpLink), syscall.EXDEV)
	fsys := faultfs.Inject(v.image.mount(t), noLinks)
	db, err := openDamaged(fsys, "store", true)
	must(t, err)
	defer db.Close()
	must(t, db.engine.Checkpoint(context.Background(), fsys, "copy"))
	if failed := fsys.Stats().Failed; failed != int64(len(v.image.names(manifest.TableExt))) {
		t.Errorf("%d links were tried", failed)
	}
	wantWhole(t, openStore(t, "copy", damageOptions(), onFS(fsys), stepped), v.want)

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	fsys.SetHook(func(op faultfs.Op) error {
		if op.Kind == faultfs.OpWrite {
			cancel()
		}
		return noLinks(op)
	})
	wantErr(t, db.engine.Checkpoint(ctx, fsys, "cancelled"), context.Canceled)
	_, err = fsys.Stat("cancelled")
	wantErr(t, err, fs.ErrNotExist)
}

// A checkpoint may share damage, but must never turn it into data.
func TestACopyOfADamagedStoreIsNeverWrong(t *testing.T) {
	v := newDamageVictim(t).closed()
	image, name := maps.Clone(v.image), v.image.names(manifest.TableExt)[0]
	for _, data := range [][]byte{flipBit(v.image[name], 100), v.image[name][:100]} {
		image[name] = data
		db, err := openDamaged(image.mount(t), "store", true)
		must(t, err)
		for _, copyTo := range copiers {
			dir := filepath.Join(t.TempDir(), "copy")
			if err := copyTo(context.Background(), db, dir); err != nil {
				wantErr(t, err, ErrCorrupt)
				wantNoDir(t, dir)
				continue
			}
			clone, err := openDamaged(vfs.OS, dir, true)
			must(t, err)
			_, err = scanAll(clone.Scan(Range{}))
			wantErr(t, err, ErrCorrupt)
			must(t, clone.Close())
		}
		must(t, db.Close())
	}
}
