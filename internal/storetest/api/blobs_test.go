package api

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

const blobSize = 10_000

func blobOptions() *winnow.Options {
	return &winnow.Options{MemoryBudget: 1 << 20, MemtableSize: 128 << 10}
}

// putBlobs gives each key below n the value Noise(seed+i), in scattered order.
func putBlobs(t *testing.T, w interface {
	Put(k, v []byte, o ...winnow.PutOption) error
}, n, seed int,
) Model {
	want := Model{}
	for i := range n {
		i = i * 7919 % n
		e := winnow.Entry{Key: Key(i), Value: Noise(seed+i, blobSize)}
		Must(t, w.Put(e.Key, e.Value))
		want[string(e.Key)] = e
	}
	return want
}

func TestStatsEstimateAndExplainKnowBlobFiles(t *testing.T) {
	const keys = 100
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", blobOptions(), OnFS(fsys), Stepped)
	putBlobs(t, db, keys, 0)
	Must(t, db.Compact(t.Context(), winnow.Range{}))
	s := db.Stats()
	files, size := FileSizes(t, fsys, "*"+manifest.BlobExt)
	if want := (winnow.BlobStats{Files: files, Bytes: size, BytesWritten: size}); s.Blobs != want || s.DiskBytes != StoredBytes(t, fsys) || size < keys*blobSize {
		t.Errorf("the store has %+v in %d bytes, want %+v", s.Blobs, s.DiskBytes, want)
	}
	if s.WriteAmplification < 2 || s.WriteAmplification > 2.1 {
		t.Errorf("the write amplification is %v", s.WriteAmplification)
	}
	if tables := db.Tables(); len(tables) != 1 || tables[0].BlobBytes != keys*blobSize {
		t.Errorf("the tables are %+v", tables)
	}
	for _, n := range []int64{keys, keys / 2} {
		e, err := db.Estimate(winnow.Range{End: Key(int(n))})
		if err != nil || e.Bytes < n*blobSize*8/10 || e.Bytes > n*blobSize*12/10 || e.Keys < n*8/10 || e.Keys > n*12/10 {
			t.Errorf("%d keys are estimated as %+v: %v", n, e, err)
		}
	}
	trace, err := db.Explain(Key(7))
	Must(t, err)
	last := trace.Steps[len(trace.Steps)-1]
	if !bytes.Contains(ReadImage(t, fsys, "store")[last.BlobFile], Noise(7, blobSize)) || last.BlobBytes != blobSize || !strings.Contains(trace.String(), last.BlobFile) {
		t.Errorf("the trace is\n%v", trace)
	}
}

func TestCompactLeavesNoTraceOfADeletedLargeValue(t *testing.T) {
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", blobOptions(), OnFS(fsys), Stepped)
	putBlobs(t, db, 100, 1000)
	want := putBlobs(t, db, 100, 0)
	gone := winnow.Range{Start: Key(40), End: Key(42)}
	want.Apply(winnow.Op{Kind: winnow.OpDeleteRange, Range: gone}, Epoch)
	Must(t, errors.Join(db.DeleteRange(gone), db.Compact(t.Context(), gone)))
	for name, data := range ReadImage(t, fsys, "store") {
		for _, seed := range []int{40, 41, 1040, 1041} {
			if bytes.Contains(data, Noise(seed, 16)) {
				t.Errorf("%s still has value %d", name, seed)
			}
		}
	}
	WantWhole(t, db, want)
}

func TestReadersKeepTheValuesThatACollectionMoves(t *testing.T) {
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", blobOptions(), OnFS(fsys), Stepped)
	old := putBlobs(t, db, 40, 0)
	Must(t, db.Flush())
	before := ReadImage(t, fsys, "store").Names(manifest.BlobExt)
	readOnly := OpenStore(t, "store", &winnow.Options{ReadOnly: true}, OnFS(fsys), Stepped)
	Must(t, CheckpointOn(t.Context(), db, fsys, "checkpoint"))
	it := db.NewIterator(winnow.Range{})
	it.First()
	putBlobs(t, db, 40, 1000)
	snapshot := db.NewSnapshot()
	Must(t, errors.Join(db.DeleteRange(winnow.Range{}), db.Compact(t.Context(), winnow.Range{})))
	for i := range 40 {
		WantValue(t, snapshot, Key(i), string(Noise(1000+i, blobSize)))
	}
	Must(t, errors.Join(snapshot.Close(), db.Compact(t.Context(), winnow.Range{})))
	for i := 0; i < 40; i++ {
		if !bytes.Equal(it.Value(), Noise(i, blobSize)) {
			t.Fatalf("the iterator has lost value %d: %v", i, it.Err())
		}
		it.Next()
	}
	Must(t, errors.Join(it.Close(), db.WaitForCompaction(t.Context())))
	if left := ReadImage(t, fsys, "store").Names(manifest.BlobExt); len(before) == 0 || len(left) > 0 {
		t.Errorf("of the blob files %q, and later ones, %q are left", before, left)
	}
	WantWhole(t, readOnly, old)
	WantWhole(t, OpenStore(t, "checkpoint", blobOptions(), OnFS(fsys), Stepped), old)
}

func TestAValueThatWasReadOutlivesTheStoreAndAnUnreadOneSaysErrClosed(t *testing.T) {
	db := OpenStore(t, t.TempDir(), blobOptions())
	putBlobs(t, db, 2, 0)
	Must(t, db.Flush())
	read, unread := db.NewIterator(winnow.Range{}), db.NewIterator(winnow.Range{})
	read.First()
	unread.First()
	value := read.Value()
	Must(t, db.Close())
	if !bytes.Equal(value, Noise(0, blobSize)) || !bytes.Equal(read.Value(), value) || unread.Value() != nil || unread.Next() || unread.Valid() {
		t.Error("the iterators give the wrong values")
	}
	Must(t, read.Close())
	WantErr(t, unread.Close(), winnow.ErrClosed)
}

func TestALoaderWritesEachLargeValueOnceAndLeavesNothingIfAbandoned(t *testing.T) {
	const keys = 200
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", blobOptions(), OnFS(fsys), Stepped)
	abandoned := db.NewLoader()
	putBlobs(t, abandoned, keys, 0)
	Must(t, abandoned.Close())
	if left := StoredBytes(t, fsys); left > 0 {
		t.Errorf("an abandoned load has left %d bytes", left)
	}
	before := db.Stats()
	loader := db.NewLoader()
	putBlobs(t, loader, keys, 1000)
	want := putBlobs(t, loader, keys, 0)
	Must(t, loader.Commit(t.Context()))
	s := db.Stats()
	if written := s.Blobs.BytesWritten - before.Blobs.BytesWritten; written > 2*keys*blobSize*101/100 || s.UserBytesWritten != keys*int64(len(Key(0))+blobSize) {
		t.Errorf("%d bytes went to blob files, for %d of the user's", written, s.UserBytesWritten)
	}
	if stored := StoredBytes(t, fsys); stored != s.DiskBytes {
		t.Errorf("the directory has %d bytes, and the store %d", stored, s.DiskBytes)
	}
	WantWhole(t, db, want)
}

func TestCompactMovesAnUpgradedStoresValuesAndAppliesCompression(t *testing.T) {
	fsys := vfs.NewMem()
	value := bytes.Repeat([]byte("value"), blobSize/5)
	for _, step := range []struct {
		format      int
		compression winnow.Compression
		least, most int64 // bytes of blob files
	}{
		{1, winnow.NoCompression, 0, 0},
		{2, winnow.NoCompression, 20 * blobSize, 21 * blobSize},
		{2, winnow.Zstd, 1, blobSize},
	} {
		opts := blobOptions()
		opts.Format, opts.Compression = step.format, step.compression
		db := OpenStore(t, "store", opts, OnFS(fsys), Stepped)
		if step.format == 1 {
			PutRange(t, db, 0, 20, 1, value)
		}
		Must(t, db.Compact(t.Context(), winnow.Range{}))
		if got := db.Stats().Blobs.Bytes; got < step.least || got > step.most {
			t.Errorf("%+v gives %d bytes of blob files", step, got)
		}
		WantValue(t, db, Key(7), string(value))
		Must(t, errors.Join(db.Check(t.Context()), db.Close()))
	}
}
