package api

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"math/bits"
	"os"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

func needsGigabytes(t *testing.T) {
	if testing.Short() || bits.UintSize < 64 {
		t.Skip("needs over a gigabyte")
	}
	t.Cleanup(debug.FreeOSMemory)
}

// everyPut returns the error of each way to put a value.
func everyPut(t *testing.T, db *winnow.DB, k, value []byte) []error {
	var b winnow.Batch
	b.Put([]byte("beside"), nil)
	b.Put(k, value)
	txn := db.Begin()
	l := db.NewLoader()
	defer func() { Must(t, errors.Join(txn.Rollback(), l.Close())) }()
	return []error{
		db.Put(k, value), db.Put(k, value, winnow.KeepTTL()), ErrorOf(db.PutIfAbsent(k, value)), ErrorOf(db.CompareAndSwap(k, nil, value)),
		db.Write(&b), txn.Put(k, value), l.Put(k, value), db.Update(t.Context(), func(txn *winnow.Txn) error { return txn.Put(k, value) }),
	}
}

func TestKeysUpToTheLimitWorkUnderATinyBudget(t *testing.T) {
	db := MemStore(t, Tiny())
	long := bytes.Repeat([]byte{0xFF}, winnow.MaxKeySize+1)
	for _, err := range append(everyPut(t, db, long, nil), db.Delete(long), db.DeleteRange(winnow.Range{Start: long}), db.DeleteRange(winnow.Range{End: long}),
		ErrorOf(db.Get(long)), ErrorOf(db.Has(long)), ErrorOf(db.GetMany([][]byte{nil, long})), ErrorOf(db.Explain(long))) {
		WantErr(t, err, winnow.ErrTooLarge)
	}
	if s := db.Stats(); s.UserBytesWritten != 0 {
		t.Fatalf("refused calls wrote %d bytes", s.UserBytesWritten)
	}
	keys := [][]byte{nil, long[:winnow.MaxKeySize-1], long[:winnow.MaxKeySize]}
	for _, k := range keys {
		Must(t, errors.Join(everyPut(t, db, k, []byte("value"))...))
	}
	Must(t, errors.Join(db.Delete([]byte("beside")), db.Compact(t.Context(), winnow.Range{})))
	entries, err := ScanAll(db.Scan(winnow.Range{End: long}))
	Must(t, err)
	var want []winnow.Entry
	for _, k := range keys {
		WantValue(t, db, k, "value")
		want = append(want, winnow.Entry{Key: k, Value: []byte("value")})
	}
	WantEntries(t, entries, want)
}

func TestValuesUpToTheLimitWorkUnderATinyBudget(t *testing.T) {
	needsGigabytes(t)
	db := MemStore(t, Tiny(), Stepped)
	huge := make([]byte, winnow.MaxValueSize+1)
	for _, err := range everyPut(t, db, Key(1), huge) {
		WantErr(t, err, winnow.ErrTooLarge)
	}
	WantValue(t, db, []byte("beside"), "")
	huge = huge[1:]
	huge[0], huge[len(huge)-1] = 1, 2
	Must(t, errors.Join(db.Put(Key(1), huge), db.Flush()))
	debug.FreeOSMemory()
	if got, err := db.Get(Key(1)); err != nil || !bytes.Equal(got, huge) {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
	Must(t, db.Close())
}

func TestBatchPastTheLimitIsRefusedWhole(t *testing.T) {
	needsGigabytes(t)
	db := MemStore(t, Tiny())
	value := make([]byte, winnow.MaxValueSize-100)
	var b winnow.Batch
	Reserve(&b, winnow.MaxBatchSize) // growing to that would take several times the memory
	for i := range 4 {
		b.Put(Key(i), value)
	}
	b.Put(nil, value[:winnow.MaxBatchSize-b.Size()-4])
	if Must(t, b.Err()); b.Size() != winnow.MaxBatchSize {
		t.Fatalf("the batch has %d bytes", b.Size())
	}
	b.Delete(nil)
	WantErr(t, db.Write(&b), winnow.ErrTooLarge)
	WantValue(t, db, Key(0), "")
	b.Reset()
	b.Put(Key(0), []byte("small"))
	Must(t, db.Write(&b))
	WantValue(t, db, Key(0), "small")
}

func TestBatchMayBeFarLargerThanTheBudget(t *testing.T) {
	fsys := vfs.NewMem()
	value := bytes.Repeat([]byte("v"), 130)
	db := OpenStore(t, "store", Tiny(), OnFS(fsys))
	var b winnow.Batch
	for i := range 40_000 { // more long values than a memtable can have chunks
		b.Put(Key(i), value)
	}
	Must(t, db.Write(&b))
	WantValue(t, db, Key(39_999), string(value))
	Must(t, db.Close())
	entries, err := ScanAll(OpenStore(t, "store", Tiny(), OnFS(fsys)).Scan(winnow.Range{}, winnow.KeysOnly()))
	if len(entries) != b.Len() || err != nil {
		t.Errorf("%d keys and %v", len(entries), err)
	}
}

func TestBatchYieldsItsOperationsAndCanBeWrittenAgain(t *testing.T) {
	db := MemStore(t, nil)
	expiry := time.UnixMilli(4e12)
	k := []byte("a")
	var b winnow.Batch
	Must(t, db.Write(&b))
	b.Put(k, []byte("1"), winnow.WithExpiry(expiry))
	k[0] = 'b' // arguments are copied
	b.Put(k, []byte("2"), winnow.KeepTTL())
	b.Delete([]byte("c"))
	b.DeleteRange(winnow.Range{Start: []byte("z"), End: []byte("a")})
	b.DeleteRange(winnow.Range{Start: []byte("d")})
	want := []winnow.Op{
		{Kind: winnow.OpPut, Key: []byte("a"), Value: []byte("1"), Expiry: expiry},
		{Kind: winnow.OpPut, Key: []byte("b"), Value: []byte("2"), KeepTTL: true},
		{Kind: winnow.OpDelete, Key: []byte("c")},
		{Kind: winnow.OpDeleteRange, Range: winnow.Range{Start: []byte("d")}},
	}
	for range 2 {
		Must(t, errors.Join(db.DeleteRange(winnow.Range{}), db.Put([]byte("e"), nil), db.Write(&b)))
		if got := slices.Collect(b.All()); !reflect.DeepEqual(got, want) || b.Len() != len(want) {
			t.Fatalf("the batch holds %v", got)
		}
		entries, err := ScanAll(db.Scan(winnow.Range{}))
		Must(t, err)
		WantEntries(t, entries, []winnow.Entry{{Key: []byte("a"), Value: []byte("1"), Expiry: expiry}, {Key: []byte("b"), Value: []byte("2")}})
	}
	for range b.All() {
		break
	}
	if b.Reset(); b.Len() != 0 || b.Size() != 0 || db.Write(nil) == nil {
		t.Error("Reset left something, or a nil batch was written")
	}
}

func TestInvalidOptionNamesItsField(t *testing.T) {
	filter := func(f winnow.FilterOptions) winnow.Options { return winnow.Options{Filter: f} }
	for field, invalid := range map[string][]winnow.Options{
		"MemoryBudget":              {{MemoryBudget: -1}, {MemoryBudget: 256<<10 - 1}},
		"MemtableSize":              {{MemtableSize: -1}, {MemtableSize: 2<<30 + 1}, {MemoryBudget: 3 << 20, MemtableSize: 1<<20 + 1}},
		"SyncInterval":              {{SyncInterval: -1}},
		"Compression":               {{Compression: -1}, {Compression: winnow.Zstd + 1}},
		"ReadOnly":                  {{ReadOnly: true, InMemory: true}},
		"MustExist":                 {{MustExist: true, InMemory: true}},
		"Filter.BitsPerKey":         {filter(winnow.FilterOptions{BitsPerKey: 0.9}), filter(winnow.FilterOptions{BitsPerKey: 41}), filter(winnow.FilterOptions{BitsPerKey: math.NaN()})},
		"Filter.WastedReadsPerMiss": {filter(winnow.FilterOptions{WastedReadsPerMiss: -1}), filter(winnow.FilterOptions{WastedReadsPerMiss: math.Inf(1)}), filter(winnow.FilterOptions{WastedReadsPerMiss: 0.1, BitsPerKey: 8})},
		"Filter.Prefix":             {filter(winnow.FilterOptions{Prefix: winnow.FixedPrefix(0)}), filter(winnow.FilterOptions{Prefix: winnow.FixedPrefix(winnow.MaxKeySize + 1)}), filter(winnow.FilterOptions{Prefix: winnow.DelimitedPrefix('/', -1)})},
	} {
		for _, opts := range invalid {
			dir := filepath.Join(t.TempDir(), "store")
			if _, err := winnow.Open(dir, &opts); err == nil || !strings.Contains(err.Error(), "Options."+field+":") {
				t.Errorf("%+v gives %v", opts, err)
			}
			WantErr(t, ErrorOf(os.Stat(dir)), fs.ErrNotExist)
		}
	}
	if _, err := winnow.Open("", nil); err == nil {
		t.Error("a store without a directory has opened")
	}
}

func TestOptionsAtTheirLimitsWork(t *testing.T) {
	for _, opts := range []winnow.Options{
		{MemoryBudget: 256 << 10, MemtableSize: 256 << 10 / 3}, {MemtableSize: 1, SyncInterval: 1},
		{MemoryBudget: math.MaxInt64, MemtableSize: 1 << 20, Compression: winnow.Zstd, SyncInterval: math.MaxInt64},
		{Filter: winnow.FilterOptions{BitsPerKey: 1}}, {Filter: winnow.FilterOptions{BitsPerKey: 40}}, {Filter: winnow.FilterOptions{Prefix: winnow.FixedPrefix(winnow.MaxKeySize)}},
		{Filter: winnow.FilterOptions{WastedReadsPerMiss: 1}}, {Filter: winnow.FilterOptions{WastedReadsPerMiss: 1e-6}},
	} {
		db := MemStore(t, &opts)
		for layer := range 6 {
			PutRange(t, db, layer, 600, 6, []byte("value"))
			Must(t, errors.Join(db.Flush(), db.WaitForCompaction(t.Context())))
		}
		WantValue(t, db, Key(300), "value")
		Must(t, db.Close())
	}
}

func TestOpenModes(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	for _, opts := range []*winnow.Options{{MustExist: true}, {ReadOnly: true}} {
		WantErr(t, ErrorOf(winnow.Open(dir, opts)), fs.ErrNotExist)
	}
	for range 2 {
		db := OpenStore(t, dir, &winnow.Options{InMemory: true})
		WantValue(t, db, Key(1), "")
		Must(t, errors.Join(db.Put(Key(1), nil), db.Flush()))
	}
	WantErr(t, ErrorOf(os.Stat(dir)), fs.ErrNotExist)

	db := OpenStore(t, dir, nil)
	WantErr(t, ErrorOf(winnow.Open(dir, nil)), winnow.ErrLocked)
	Must(t, errors.Join(db.Put(Key(1), []byte("value")), db.Close()))
	Must(t, OpenStore(t, dir, &winnow.Options{MustExist: true}).Close())

	db = OpenStore(t, dir, &winnow.Options{ReadOnly: true})
	for _, err := range append(everyPut(t, db, Key(1), nil), db.Delete(Key(1)), db.DeleteRange(winnow.Range{}), db.Flush(), db.Compact(t.Context(), winnow.Range{})) {
		WantErr(t, err, winnow.ErrReadOnly)
	}
	Must(t, db.Update(t.Context(), func(txn *winnow.Txn) error { return ErrorOf(txn.Get(Key(1))) }))
	WantValue(t, db, Key(1), "value")
}

func TestStatsFollowWhatTheStoreDoes(t *testing.T) {
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", &winnow.Options{MemoryBudget: 16 << 20}, OnFS(fsys), Stepped)
	PutLayers(t, db)
	Must(t, errors.Join(db.Put(Key(1), nil), db.Flush()))
	if s := db.Stats(); s.Flushes != 4 || s.Compactions != 0 || s.CompactionDebt == 0 || s.Levels[0].Runs != 4 || s.MemtableBytes != 0 {
		t.Errorf("after four flushes: %+v", s)
	}
	Must(t, db.Compact(t.Context(), winnow.Range{}))
	WantValue(t, db, Key(2), "value")
	snapshot := db.NewSnapshot()
	txn := db.Begin()
	it := db.NewIterator(winnow.Range{})
	s := db.Stats()
	tables := db.Tables()
	_, onDisk := FileSizes(t, fsys, "*.sst")
	last := s.Levels[len(s.Levels)-1]
	written := int64(LayeredKeys / 2 * len("key000000000value"))
	for what, ok := range map[string]bool{
		"disk":       s.DiskBytes == onDisk && last.Bytes == onDisk && len(tables) == last.Tables && tables[0].Level == last.Level,
		"keys":       last.Entries == LayeredKeys/2+1 && s.Filter.Keys == last.Entries && s.Filter.Bytes > 0,
		"reads":      s.BlocksRead == 1 && s.CacheHits+s.CacheMisses == 1 && s.CacheBytes > 0 && s.Filter.Probes == 1,
		"writes":     s.UserBytesWritten > written && s.UserBytesWritten < written*5/4 && s.LogBytesWritten > s.UserBytesWritten && s.TableBytesWritten > onDisk && s.WriteAmplification > 1,
		"background": s.Compactions > 0 && s.CompactionDebt == 0 && s.BackgroundErrors == 0,
		"views":      s.OpenIterators == 1 && s.OpenSnapshots == 2,
	} {
		if !ok {
			t.Errorf("wrong about %s: %+v", what, s)
		}
	}
	Must(t, errors.Join(snapshot.Close(), txn.Rollback(), it.Close(), db.Put(Key(1), nil)))
	if s := db.Stats(); s.OpenIterators+s.OpenSnapshots != 0 || s.MemtableBytes == 0 || s.DiskBytes <= onDisk {
		t.Errorf("after a put: %+v", s)
	}
}
