package cost

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func countingReads(fsys vfs.FS, read *atomic.Int64) vfs.FS {
	return faultfs.Inject(fsys, func(op faultfs.Op) error {
		if op.Kind == faultfs.OpRead {
			read.Add(op.Len)
		}
		return nil
	})
}

func TestFollowingAWriteReadsLittleWhateverTheLogHolds(t *testing.T) {
	var read atomic.Int64
	mem := vfs.NewMem()
	db := OpenStore(t, "store", nil, OnFS(countingReads(mem, &read)))
	PutRange(t, db, 0, 5000, 1, Noise(0, 200))
	Must(t, db.Flush())
	PutRange(t, db, 0, 5000, 1, Noise(1, 200))
	reader := OpenStore(t, "store", &winnow.Options{ReadOnly: true}, OnFS(countingReads(mem, &read)))
	Must(t, reader.Refresh())
	Must(t, db.Put(Key(0), []byte("a refresh")))
	read.Store(0)
	if Must(t, reader.Refresh()); read.Load() > 32<<10 {
		t.Errorf("a refresh read %d bytes", read.Load())
	}
	WantValue(t, reader, Key(0), "a refresh")

	for _, store := range []*winnow.DB{db, reader} {
		from, n := db.Stats().Feed.Position, 0
		Must(t, errors.Join(db.Put(Key(0), nil), db.Sync()))
		for _, err := range store.Changes(t.Context(), from) {
			if Must(t, err); n == 1 && read.Load() > 32<<10 {
				t.Errorf("a change read %d bytes", read.Load())
			}
			if n++; n == 2 {
				break
			}
			Must(t, errors.Join(db.Put(Key(0), nil), db.Sync()))
			read.Store(0)
		}
	}
}

func TestRefreshKeepsTheTablesThatItHasOpen(t *testing.T) {
	mem := vfs.NewMem()
	db := OpenStore(t, "store", nil, OnFS(mem))
	PutRange(t, db, 0, 100, 1, nil)
	Must(t, db.Flush())
	old := db.Tables()[0].File
	fsys := faultfs.Inject(mem, nil)
	reader := OpenStore(t, "store", &winnow.Options{ReadOnly: true}, OnFS(fsys))
	fsys.SetHook(faultfs.FailAlways(faultfs.On(old, faultfs.OpOpen), errors.New("opened again")))
	Must(t, errors.Join(db.Put(Key(200), []byte("new")), db.Flush(), reader.Refresh()))
	WantValue(t, reader, Key(200), "new")
}

func TestAStoreWithoutConsumersSyncsAndKeepsNoLogForTheFeed(t *testing.T) {
	for _, feedBytes := range []int64{0, 1 << 20} {
		syncs := 0
		fsys := faultfs.Inject(vfs.NewMem(), func(op faultfs.Op) error {
			if faultfs.On("*.log", faultfs.OpSync)(op) {
				syncs++
			}
			return nil
		})
		db := OpenStore(t, "store", &winnow.Options{FeedBytes: feedBytes}, OnFS(fsys), Stepped)
		snapshot := db.NewSnapshot()
		Must(t, db.Put(Key(0), nil))
		syncs = 0
		Must(t, errors.Join(db.Flush(), snapshot.Close()))
		if files, _ := FileSizes(t, fsys, "*.feed"); (syncs > 0) != (feedBytes > 0) || (files > 0) != (feedBytes > 0) {
			t.Errorf("with FeedBytes %d, a flush synced its log %d times and kept %d", feedBytes, syncs, files)
		}
	}
}
