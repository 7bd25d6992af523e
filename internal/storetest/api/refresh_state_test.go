package api

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// The writer's new tables have the numbers that were free when the reader was opened.
func TestACheckpointOfARefreshedStoreTakesNoNumberOfTheWriter(t *testing.T) {
	for flushes := range 4 {
		fsys := vfs.NewMem()
		db := OpenStore(t, "store", nil, OnFS(fsys), Stepped)
		Must(t, db.Put(Key(0), nil))
		reader := readerOf(t, "store", fsys)
		for i := range flushes {
			Must(t, errors.Join(db.Flush(), db.Put(Key(i+1), nil)))
		}
		Must(t, errors.Join(reader.Refresh(), CheckpointOn(t.Context(), reader, fsys, "copy")))
		want, _ := ReplicaOf(t, db)
		got, _ := ReplicaOf(t, OpenStore(t, "copy", nil, OnFS(fsys)))
		WantReplica(t, got, want)
	}
}

// Format 1 has no epochs, so the reader cannot tell that the numbers of writes were used again.
func TestRefreshForgetsWhatFailedWritesLeftEmpty(t *testing.T) {
	const keys = 100
	mem := vfs.NewMem()
	fsys := faultfs.Inject(mem, nil)
	db := OpenStore(t, "store", &winnow.Options{Sync: true, Format: 1}, OnFS(fsys), Stepped)
	var deletions winnow.Batch
	for i := range keys {
		deletions.Delete(Key(i))
		if i%2 == 0 {
			Must(t, db.Put(Key(i), nil))
		}
	}
	fsys.SetHook(faultfs.FailOnce(faultfs.On("*.log", faultfs.OpSync), syscall.EIO))
	WantErr(t, db.Write(&deletions), syscall.EIO)
	reader := readerOf(t, "store", mem)
	wantKeys := func(want int) {
		t.Helper()
		entries, err := ScanAll(reader.Scan(winnow.Range{}))
		if Must(t, err); len(entries) != want {
			t.Fatalf("a scan gives %d keys, want %d", len(entries), want)
		}
	}
	wantKeys(0)

	deletions.Reset()
	for i := range keys {
		deletions.Delete(Key(i / 4))
	}
	Must(t, errors.Join(db.Write(&deletions), reader.Refresh()))
	wantKeys(37)
}

// The writer's compaction drops operands that have expired since the reader's snapshot.
func TestASnapshotKeepsItsOperandsAcrossARefresh(t *testing.T) {
	fsys, clock := vfs.NewMem(), new(FakeClock)
	db := OpenStore(t, "store", &winnow.Options{Merge: winnow.Concat(), Now: clock.Now}, OnFS(fsys), Stepped)
	for i, operand := range "abcdefgh" {
		Must(t, db.Merge(Key(0), []byte{byte(operand)}, winnow.WithTTL(time.Duration(i+1)*time.Hour)))
	}
	reader := OpenStore(t, "store", &winnow.Options{ReadOnly: true, Now: clock.Now}, OnFS(fsys))
	snapshot := reader.NewSnapshot()
	defer snapshot.Close()
	clock.Advance(90 * time.Minute)
	Must(t, errors.Join(db.Compact(t.Context(), winnow.Range{}), reader.Refresh()))
	WantValue(t, reader, Key(0), "bcdefgh")
	WantValue(t, snapshot, Key(0), "abcdefgh")
}

// The next keyspace gets the number of one whose creation failed.
func TestRefreshGivesNoHandleAnotherKeyspace(t *testing.T) {
	for _, refreshBetween := range []bool{false, true} {
		mem := vfs.NewMem()
		fsys := faultfs.Inject(mem, nil)
		db := OpenStore(t, "store", nil, OnFS(fsys), Stepped)
		fsys.SetHook(faultfs.FailOnce(faultfs.On("MANIFEST*", faultfs.OpSync), syscall.EIO))
		WantErr(t, ErrorOf(db.Keyspace("failed", nil)), syscall.EIO)
		reader := readerOf(t, "store", mem)
		failed, err := reader.Keyspace("failed", nil)
		if Must(t, errors.Join(err, db.Put(Key(0), nil))); refreshBetween {
			WantErr(t, reader.Refresh(), winnow.ErrGap)
		}
		other, err := db.Keyspace("other", nil)
		Must(t, err)
		Must(t, other.Put(Key(0), []byte("another tenant's")))
		err = reader.Refresh()
		WantErr(t, ErrorOf(failed.Get(Key(0))), winnow.ErrNotFound)
		WantErr(t, err, winnow.ErrGap)
	}
}
