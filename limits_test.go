package winnow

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

	"github.com/winnow/winnow/internal/vfs"
)

func needsGigabytes(t *testing.T) {
	if testing.Short() || bits.UintSize < 64 {
		t.Skip("needs over a gigabyte")
	}
	t.Cleanup(debug.FreeOSMemory)
}

// everyPut returns the error of each way to put a value.
func everyPut(t *testing.T, db *DB, k, value []byte) []error {
	var b Batch
	b.Put([]byte("beside"), nil)
	b.Put(k, value)
	txn, l := db.Begin(), db.NewLoader()
	defer func() { must(t, errors.Join(txn.Rollback(), l.Close())) }()
	return []error{
		db.Put(k, value), db.Put(k, value, KeepTTL()), errorOf(db.PutIfAbsent(k, value)), errorOf(db.CompareAndSwap(k, nil, value)),
		db.Write(&b), txn.Put(k, value), l.Put(k, value), db.Update(t.Context(), func(txn *Txn) error { return txn.Put(k, value) }),
	}
}

func TestKeysUpToTheLimitWorkUnderATinyBudget(t *testing.T) {
	db, long := memStore(t, tiny()), bytes.Repeat([]byte{0xFF}, MaxKeySize+1)
	for _, err := range append(everyPut(t, db, long, nil), db.Delete(long), db.DeleteRange(Range{Start: long}), db.DeleteRange(Range{End: long}),
		errorOf(db.Get(long)), errorOf(db.Has(long)), errorOf(db.GetMany([][]byte{nil, long})), errorOf(db.Explain(long))) {
		wantErr(t, err, ErrTooLarge)
	}
	if s := db.Stats(); s.UserBytesWritten != 0 {
		t.Fatalf("refused calls wrote %d bytes", s.UserBytesWritten)
	}
	keys := [][]byte{nil, long[:MaxKeySize-1], long[:MaxKeySize]}
	for _, k := range keys {
		must(t, errors.Join(everyPut(t, db, k, []byte("value"))...))
	}
	must(t, errors.Join(db.Delete([]byte("beside")), db.Compact(t.Context(), Range{})))
	entries, err := scanAll(db.Scan(Range{End: long}))
	must(t, err)
	var want []Entry
	for _, k := range keys {
		wantValue(t, db, k, "value")
		want = append(want, Entry{Key: k, Value: []byte("value")})
	}
	wantEntries(t, entries, want)
}

func TestValuesUpToTheLimitWorkUnderATinyBudget(t *testing.T) {
	needsGigabytes(t)
	db, huge := memStore(t, tiny(), stepped), make([]byte, MaxValueSize+1)
	for _, err := range everyPut(t, db, key(1), huge) {
		wantErr(t, err, ErrTooLarge)
	}
	wantValue(t, db, []byte("beside"), "")
	huge = huge[1:]
	huge[0], huge[len(huge)-1] = 1, 2
	must(t, errors.Join(db.Put(key(1), huge), db.Flush()))
	debug.FreeOSMemory()
	if got, err := db.Get(key(1)); err != nil || !bytes.Equal(got, huge) {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
	must(t, db.Close())
}

func TestBatchPastTheLimitIsRefusedWhole(t *testing.T) {
	needsGigabytes(t)
	db, value := memStore(t, tiny()), make([]byte, MaxValueSize-100)
	var b Batch
	b.ops.Data = make([]byte, 0, MaxBatchSize) // growing to that would take several times the memory
	for i := range 4 {
		b.Put(key(i), value)
	}
	b.Put(nil, value[:MaxBatchSize-b.Size()-4])
	if must(t, b.Err()); b.Size() != MaxBatchSize {
		t.Fatalf("the batch has %d bytes", b.Size())
	}
	b.Delete(nil)
	wantErr(t, db.Write(&b), ErrTooLarge)
	wantValue(t, db, key(0), "")
	b.Reset()
	b.Put(key(0), []byte("small"))
	must(t, db.Write(&b))
	wantValue(t, db, key(0), "small")
}

func TestBatchMayBeFarLargerThanTheBudget(t *testing.T) {
	fsys, value := vfs.NewMem(), bytes.Repeat([]byte("v"), 130)
	db := openStore(t, "store", tiny(), onFS(fsys))
	var b Batch
	for i := range 40_000 { // more long values than a memtable can have chunks
		b.Put(key(i), value)
	}
	must(t, db.Write(&b))
	wantValue(t, db, key(39_999), string(value))
	must(t, db.Close())
	entries, err := scanAll(openStore(t, "store", tiny(), onFS(fsys)).Scan(Range{}, KeysOnly()))
	if len(entries) != b.Len() || err != nil {
		t.Errorf("%d keys and %v", len(entries), err)
	}
}

func TestBatchYieldsItsOperationsAndCanBeWrittenAgain(t *testing.T) {
	db, expiry, k := memStore(t, nil), time.UnixMilli(4e12), []byte("a")
	var b Batch
	must(t, db.Write(&b))
	b.Put(k, []byte("1"), WithExpiry(expiry))
	k[0] = 'b' // arguments are copied
	b.Put(k, []byte("2"), KeepTTL())
	b.Delete([]byte("c"))
	b.DeleteRange(Range{[]byte("z"), []byte("a")})
	b.DeleteRange(Range{Start: []byte("d")})
	want := []Op{
		{Kind: OpPut, Key: []byte("a"), Value: []byte("1"), Expiry: expiry},
		{Kind: OpPut, Key: []byte("b"), Value: []byte("2"), KeepTTL: true},
		{Kind: OpDelete, Key: []byte("c")},
		{Kind: OpDeleteRange, Range: Range{Start: []byte("d")}},
	}
	for range 2 {
		must(t, errors.Join(db.DeleteRange(Range{}), db.Put([]byte("e"), nil), db.Write(&b)))
		if got := slices.Collect(b.All()); !reflect.DeepEqual(got, want) || b.Len() != len(want) {
			t.Fatalf("the batch holds %v", got)
		}
		entries, err := scanAll(db.Scan(Range{}))
		must(t, err)
		wantEntries(t, entries, []Entry{{[]byte("a"), []byte("1"), expiry}, {Key: []byte("b"), Value: []byte("2")}})
	}
	for range b.All() {
		break
	}
	if b.Reset(); b.Len() != 0 || b.Size() != 0 || db.Write(nil) == nil {
		t.Error("Reset left something, or a nil batch was written")
	}
}

func TestInvalidOptionNamesItsField(t *testing.T) {
	filter := func(f FilterOptions) Options { return Options{Filter: f} }
	for field, invalid := range map[string][]Options{
		"MemoryBudget":              {{MemoryBudget: -1}, {MemoryBudget: 256<<10 - 1}},
		"MemtableSize":              {{MemtableSize: -1}, {MemtableSize: 2<<30 + 1}, {MemoryBudget: 3 << 20, MemtableSize: 1<<20 + 1}},
		"SyncInterval":              {{SyncInterval: -1}},
		"Compression":               {{Compression: -1}, {Compression: Zstd + 1}},
		"ReadOnly":                  {{ReadOnly: true, InMemory: true}},
		"MustExist":                 {{MustExist: true, InMemory: true}},
		"Filter.BitsPerKey":         {filter(FilterOptions{BitsPerKey: 0.9}), filter(FilterOptions{BitsPerKey: 41}), filter(FilterOptions{BitsPerKey: math.NaN()})},
		"Filter.WastedReadsPerMiss": {filter(FilterOptions{WastedReadsPerMiss: -1}), filter(FilterOptions{WastedReadsPerMiss: math.Inf(1)}), filter(FilterOptions{WastedReadsPerMiss: 0.1, BitsPerKey: 8})},
		"Filter.Prefix":             {filter(FilterOptions{Prefix: FixedPrefix(0)}), filter(FilterOptions{Prefix: FixedPrefix(MaxKeySize + 1)}), filter(FilterOptions{Prefix: DelimitedPrefix('/', -1)})},
	} {
		for _, opts := range invalid {
			dir := filepath.Join(t.TempDir(), "store")
			if _, err := Open(dir, &opts); err == nil || !strings.Contains(err.Error(), "Options."+field+":") {
				t.Errorf("%+v gives %v", opts, err)
			}
			wantErr(t, errorOf(os.Stat(dir)), fs.ErrNotExist)
		}
	}
	if _, err := Open("", nil); err == nil {
		t.Error("a store without a directory has opened")
	}
}

func TestOptionsAtTheirLimitsWork(t *testing.T) {
	for _, opts := range []Options{
		{MemoryBudget: 256 << 10, MemtableSize: 256 << 10 / 3}, {MemtableSize: 1, SyncInterval: 1},
		{MemoryBudget: math.MaxInt64, MemtableSize: 1 << 20, Compression: Zstd, SyncInterval: math.MaxInt64},
		{Filter: FilterOptions{BitsPerKey: 1}}, {Filter: FilterOptions{BitsPerKey: 40}}, {Filter: FilterOptions{Prefix: FixedPrefix(MaxKeySize)}},
		{Filter: FilterOptions{WastedReadsPerMiss: 1}}, {Filter: FilterOptions{WastedReadsPerMiss: 1e-6}},
	} {
		db := memStore(t, &opts)
		for layer := range 6 {
			putRange(t, db, layer, 600, 6, []byte("value"))
			must(t, errors.Join(db.Flush(), db.WaitForCompaction(t.Context())))
		}
		wantValue(t, db, key(300), "value")
		must(t, db.Close())
	}
}

func TestOpenModes(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	for _, opts := range []*Options{{MustExist: true}, {ReadOnly: true}} {
		wantErr(t, errorOf(Open(dir, opts)), fs.ErrNotExist)
	}
	for range 2 {
		db := openStore(t, dir, &Options{InMemory: true})
		wantValue(t, db, key(1), "")
		must(t, errors.Join(db.Put(key(1), nil), db.Flush()))
	}
	wantErr(t, errorOf(os.Stat(dir)), fs.ErrNotExist)

	db := openStore(t, dir, nil)
	wantErr(t, errorOf(Open(dir, nil)), ErrLocked)
	must(t, errors.Join(db.Put(key(1), []byte("value")), db.Close()))
	must(t, openStore(t, dir, &Options{MustExist: true}).Close())

	db = openStore(t, dir, &Options{ReadOnly: true})
	for _, err := range append(everyPut(t, db, key(1), nil), db.Delete(key(1)), db.DeleteRange(Range{}), db.Flush(), db.Compact(t.Context(), Range{})) {
		wantErr(t, err, ErrReadOnly)
	}
	must(t, db.Update(t.Context(), func(txn *Txn) error { return errorOf(txn.Get(key(1))) }))
	wantValue(t, db, key(1), "value")
}

func TestStatsFollowWhatTheStoreDoes(t *testing.T) {
	fsys := vfs.NewMem()
	db := openStore(t, "store", &Options{MemoryBudget: 16 << 20}, onFS(fsys), stepped)
	putLayers(t, db)
	must(t, errors.Join(db.Put(key(1), nil), db.Flush()))
	if s := db.Stats(); s.Flushes != 4 || s.Compactions != 0 || s.CompactionDebt == 0 || s.Levels[0].Runs != 4 || s.MemtableBytes != 0 {
		t.Errorf("after four flushes: %+v", s)
	}
	must(t, db.Compact(t.Context(), Range{}))
	wantValue(t, db, key(2), "value")
	snapshot, txn, it := db.NewSnapshot(), db.Begin(), db.NewIterator(Range{})
	s, tables := db.Stats(), db.Tables()
	_, onDisk := fileSizes(t, fsys, "*.sst")
	last, written := s.Levels[len(s.Levels)-1], int64(layeredKeys/2*len("key000000000value"))
	for what, ok := range map[string]bool{
		"disk":       s.DiskBytes == onDisk && last.Bytes == onDisk && len(tables) == last.Tables && tables[0].Level == last.Level,
		"keys":       last.Entries == layeredKeys/2+1 && s.Filter.Keys == last.Entries && s.Filter.Bytes > 0,
		"reads":      s.BlocksRead == 1 && s.CacheHits+s.CacheMisses == 1 && s.CacheBytes > 0 && s.Filter.Probes == 1,
		"writes":     s.UserBytesWritten > written && s.UserBytesWritten < written*5/4 && s.LogBytesWritten > s.UserBytesWritten && s.TableBytesWritten > onDisk && s.WriteAmplification > 1,
		"background": s.Compactions > 0 && s.CompactionDebt == 0 && s.BackgroundErrors == 0,
		"views":      s.OpenIterators == 1 && s.OpenSnapshots == 2,
	} {
		if !ok {
			t.Errorf("wrong about %s: %+v", what, s)
		}
	}
	must(t, errors.Join(snapshot.Close(), txn.Rollback(), it.Close(), db.Put(key(1), nil)))
	if s := db.Stats(); s.OpenIterators+s.OpenSnapshots != 0 || s.MemtableBytes == 0 || s.DiskBytes <= onDisk {
		t.Errorf("after a put: %+v", s)
	}
}
