package backup_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func TestEveryBackupRestoresInItsOwnFormat(t *testing.T) {
	for _, format := range []int{1, 2} {
		s, b := newSource(t, func(o *winnow.Options) { o.Format = format }), memBucket()
		points := []point{s.backUp(b), s.backUp(b), s.backUp(b)}
		wantPoints(t, b, points...)
		wantLatest(t, b, s.model)
		WantErr(t, ErrorOf(restore(t, b, points[0].time.Add(-1))), backup.ErrNoBackup)

		infos, err := backup.List(t.Context(), b)
		Must(t, err)
		for i, p := range points {
			if info := infos[i]; info.Number != uint64(i+1) || info.History != 1 || !info.Time.Equal(p.time) || info.Bytes == 0 {
				t.Errorf("backup %d is listed as %+v", i+1, info)
			}
		}
		s.opts.Format = 0
		if got := s.restored(b, time.Time{}, s.model).Stats().Format; got != format {
			t.Errorf("format %d is restored as %d", format, got)
		}
	}
}

func TestBackupsBesideAWriterHoldWholeBatches(t *testing.T) {
	db, b := MemStore(t, Tiny()), memBucket()
	Must(t, WriteRound(db, 0))
	defer Meanwhile(t, func(i int) error { return WriteRound(db, i+1) })()
	for range 10 {
		before := LastRound(t, db)
		fsys := vfs.NewMem()
		Must(t, errors.Join(ErrorOf(backup.Create(t.Context(), db, b)), backup.RestoreOn(t.Context(), fsys, "r", b, time.Time{})))
		if got := WantWholeRounds(t, OpenStore(t, "r", Tiny(), OnFS(fsys))); got < before {
			t.Fatalf("the backup has round %d, and began after %d", got, before)
		}
	}
}

func TestASecondBackupReadsAndUploadsOnlyWhatChanged(t *testing.T) {
	fsys, dir, b := faultfs.Inject(vfs.OS, nil), t.TempDir(), memBucket()
	db := OpenStore(t, dir, nil, OnFS(fsys))
	for i := range 4000 {
		Must(t, db.Put(Key(i), Noise(i, 1000)))
	}
	first, err := backup.Create(t.Context(), db, b)
	Must(t, errors.Join(err, db.Put(Key(0), nil), db.WaitForCompaction(t.Context())))
	var read atomic.Int64
	fsys.SetHook(func(op faultfs.Op) error {
		if op.Kind == faultfs.OpRead {
			read.Add(op.Len)
		}
		return nil
	})
	second, err := backup.Create(t.Context(), db, b)
	Must(t, err)
	if first.Added < 4e6 || second.Added == 0 || second.Added > 4000 || read.Load() == 0 || read.Load() > 40000 {
		t.Errorf("after %+v came %+v, which read %d bytes", first, second, read.Load())
	}
}

func TestADamagedStoreIsNotBackedUp(t *testing.T) {
	image, table, _ := LargeTable(t)
	image[table][100] ^= 1
	fsys, b := vfs.NewMem(), memBucket()
	image.WriteTo(t, fsys, "store")
	db, err := TryOpen("store", &winnow.Options{ReadOnly: true}, OnFS(fsys))
	Must(t, err)
	defer db.Close()
	WantErr(t, ErrorOf(backup.Create(t.Context(), db, b)), winnow.ErrCorrupt)
	WantErr(t, backup.Verify(t.Context(), b), backup.ErrNoBackup)
}

func TestAnUnrelatedStoreIsRefused(t *testing.T) {
	b, s := memBucket(), newSource(t)
	s.backUp(b)
	WantErr(t, ErrorOf(backup.Create(t.Context(), newSource(t).DB, b)), backup.ErrOtherStore)
	wantLatest(t, b, s.model)
}

func TestARestoredStoreStartsANewHistory(t *testing.T) {
	b, s := memBucket(), newSource(t)
	first, second := s.backUp(b), s.backUp(b)
	r := s.restored(b, first.time, first.model)
	r.write(1)
	info, err := backup.Create(t.Context(), r.DB, b)
	if Must(t, err); info.History != 3 {
		t.Errorf("got %+v, want history 3", info)
	}
	wantPoints(t, b, first, second, r.point())
}

func TestCloseEndsABackup(t *testing.T) {
	s, closed := newSource(t), make(chan error, 1)
	s.write(100)
	var once atomic.Bool
	b := hooked{memBucket(), func(op, _ string) error {
		if op == "put" && !once.Swap(true) {
			go func() { closed <- s.Close() }()
		}
		for op == "put" && s.Health() == nil {
			runtime.Gosched()
		}
		time.Sleep(time.Millisecond)
		return nil
	}}
	WantErr(t, ErrorOf(backup.Create(t.Context(), s.DB, b)), winnow.ErrClosed)
	Must(t, <-closed)
}

func TestBadArgumentsAreNamed(t *testing.T) {
	ctx, db, b := t.Context(), newSource(t).DB, memBucket()
	ended, cancel := context.WithCancel(ctx)
	cancel()
	for want, errs := range map[string][]error{
		"nil store": {ErrorOf(backup.Create(ctx, nil, b))},
		"bucket is nil": {
			ErrorOf(backup.Create(ctx, db, nil)), ErrorOf(backup.List(ctx, nil)), ErrorOf(backup.Prune(ctx, nil, Epoch)),
			backup.Verify(ctx, nil), backup.Restore(ctx, "x", nil, nil),
		},
		"is empty":  {backup.Restore(ctx, "", b, nil), ErrorOf(backup.Create(ctx, db, backup.Dir("")))},
		"no backup": {backup.Verify(ctx, b), ErrorOf(backup.Prune(ctx, b, Epoch))},
		"canceled":  {ErrorOf(backup.Create(ended, db, b))},
		"invalid":   {b.Put(ctx, "../outside", section(nil)), b.Delete(ctx, "/outside")},
	} {
		for _, err := range errs {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestARestoreKeepsTheModeAndSparesWhatIsThere(t *testing.T) {
	root := t.TempDir()
	db := OpenStore(t, filepath.Join(root, "store"), &winnow.Options{FileMode: 0o600})
	b, target := backup.Dir(filepath.Join(root, "bucket")), filepath.Join(root, "volume")
	Must(t, errors.Join(db.Put(Key(1), []byte("v")), ErrorOf(backup.Create(t.Context(), db, b)), os.MkdirAll(filepath.Join(target, "lost+found"), 0o700)))
	Must(t, backup.Restore(t.Context(), target, b, nil))
	WantErr(t, backup.Restore(t.Context(), target, b, nil), fs.ErrExist)
	WantValue(t, OpenStore(t, target, nil), Key(1), "v")
	for _, name := range []string{"volume/MANIFEST", "bucket/bases/0000000001"} {
		info, err := os.Stat(filepath.Join(root, name))
		if Must(t, err); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestADirectoryWithoutHardLinksStillRefusesATakenName(t *testing.T) {
	b := backup.DirOn(faultfs.Inject(vfs.NewMem(), faultfs.FailAlways(faultfs.On("*", faultfs.OpLink), errors.ErrUnsupported)), "bucket")
	Must(t, b.Put(t.Context(), "a/b", section([]byte("first"))))
	WantErr(t, b.Put(t.Context(), "a/b", section([]byte("second"))), fs.ErrExist)
	if got, all := get(t, b, "a/b"), names(t, b, "a/"); string(got) != "first" || len(all) != 1 {
		t.Errorf("got %q among %q", got, all)
	}
}

func TestAReadOnlyStoreIsBackedUpAsItsWriterHasIt(t *testing.T) {
	s, b, opts := newSource(t), memBucket(), Tiny()
	opts.ReadOnly, opts.Now = true, s.clock.Now
	for round := range 10 { // the writer takes the numbers that the reader would give to tables of its own
		reader := OpenStore(t, "store", opts, OnFS(s.fsys))
		s.write(8 * round)
		Must(t, s.Flush())
		s.write(2)
		Must(t, errors.Join(ErrorOf(backup.Create(t.Context(), reader, b)), reader.Close()))
		wantLatest(t, b, s.model)
	}
}
