package api

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func readerOf(t *testing.T, dir string, fsys vfs.FS) *winnow.DB {
	o := Tiny()
	o.ReadOnly = true
	return OpenStore(t, dir, o, OnFS(fsys))
}

func TestRefreshLeavesSnapshotsAndIteratorsAsTheyWere(t *testing.T) {
	for _, format := range []int{1, 2} {
		fsys, opts := vfs.NewMem(), Tiny()
		opts.Format = format
		db := OpenStore(t, "store", opts, OnFS(fsys))
		PutRange(t, db, 0, 300, 1, []byte("old"))
		reader := readerOf(t, "store", fsys)
		snapshot, it := reader.NewSnapshot(), reader.NewIterator(winnow.Range{})
		for _, value := range []string{"new", "newer"} {
			PutRange(t, db, 0, 300, 1, []byte(value))
			Must(t, errors.Join(db.Compact(t.Context(), winnow.Range{}), reader.Refresh(), db.Refresh()))
			WantValue(t, reader, Key(0), value)
		}
		n := 0
		for ok := it.First(); ok && string(it.Value()) == "old"; ok = it.Next() {
			WantValue(t, snapshot, it.Key(), "old")
			n++
		}
		if Must(t, errors.Join(it.Close(), snapshot.Close())); n != 300 {
			t.Errorf("the iterator has %d old values", n)
		}
	}
}

func TestRefreshClosesObsoleteFilesAndChangesNone(t *testing.T) {
	mem := vfs.NewMem()
	db := OpenStore(t, "store", Tiny(), OnFS(mem))
	fsys := faultfs.Inject(mem, func(op faultfs.Op) error {
		if op.Kind.Mutates() {
			t.Errorf("a read-only store does %v", op)
		}
		return nil
	})
	reader := readerOf(t, "store", fsys)
	for range 10 {
		PutRange(t, db, 0, 300, 1, Noise(0, 50))
		Must(t, errors.Join(db.Compact(t.Context(), winnow.Range{}), reader.Refresh(), reader.NewSnapshot().Close()))
	}
	WaitUntil(t, "only the directory and the live tables are open", func() bool { return fsys.Stats().Descriptors == len(reader.Tables())+1 })
}

func TestRefreshBesideAWriterShowsWholeBatchesInOrder(t *testing.T) {
	dir := t.TempDir()
	db := OpenStore(t, dir, Tiny())
	Must(t, WriteRound(db, 0))
	reader := readerOf(t, dir, vfs.OS)
	defer Meanwhile(t, func(i int) error { return WriteRound(db, i+1) })()
	defer Meanwhile(t, func(int) error { return errors.Join(reader.Refresh(), ErrorOf(reader.Has(Key(0)))) })()
	for round := 0; round < Sized(500, 100); {
		before := LastRound(t, db)
		Must(t, reader.Refresh())
		if round = LastRound(t, reader); round < before {
			t.Fatalf("the reader has round %d after the writer had %d", round, before)
		}
	}
}

func TestRefreshRefusesToGoOnFromWritesThatFailed(t *testing.T) {
	mem := vfs.NewMem()
	fsys := faultfs.Inject(mem, nil)
	db := OpenStore(t, "store", &winnow.Options{Sync: true}, OnFS(fsys), Stepped)
	Must(t, db.Put(Key(0), []byte("kept")))
	follower := pull(t, readerOf(t, "store", mem).Changes(t.Context(), present(db)))
	fsys.SetHook(faultfs.FailOnce(faultfs.On("*.log", faultfs.OpSync), syscall.EIO))
	WantErr(t, db.Put(Key(0), []byte("failed")), syscall.EIO)
	reader := readerOf(t, "store", mem)
	WantValue(t, reader, Key(0), "failed")

	Must(t, errors.Join(db.Put([]byte("a"), []byte("b")), db.Put(Key(2), nil)))
	WantErr(t, reader.Refresh(), winnow.ErrGap)
	WantErr(t, ErrorOf(firstChange(t, db, present(reader))), winnow.ErrGap)
	wantOps(t, follower, putOp("", "a", "b"))
}

func TestRefreshRefusesAStoreThatTookTheDirectory(t *testing.T) {
	fsys := vfs.NewMem()
	Must(t, OpenStore(t, "store", nil, OnFS(fsys)).Close())
	reader := readerOf(t, "store", fsys)
	Must(t, fsys.Remove("store/MANIFEST"))
	Must(t, OpenStore(t, "store", nil, OnFS(fsys)).Put(Key(0), nil))
	WantErr(t, reader.Refresh(), fs.ErrNotExist)
}
