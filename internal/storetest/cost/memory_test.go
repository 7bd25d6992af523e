package cost

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// These tests measure the heap of the process, so they are not parallel, and their files are on disk.

func wantHeapWithin(t *testing.T, what string, before, limit int64) {
	t.Helper()
	held := liveHeap() - before
	if t.Logf("%s: %d bytes of heap, with a limit of %d", what, held, limit); held > limit {
		t.Error("that is too much")
	}
}

func TestKeysWithALongSharedPrefixStayWithinTheBudget(t *testing.T) {
	SkipUnderRace(t)
	const budget, shared = 1 << 20, 4 << 10
	keys := Sized(12, 4) * budget / shared
	key := func(i int) []byte { return slices.Concat([]byte(strings.Repeat("p", shared)), Key(i*7919%keys)) }
	inBothFormats(t, func(t *testing.T, format int) {
		before := liveHeap()
		db := OpenStore(t, t.TempDir(), &winnow.Options{Format: format, MemoryBudget: budget}, Stepped)
		for i := range keys {
			Must(t, db.Put(key(i), smallValue))
			catchUp(db)
		}
		for i := range keys {
			WantValue(t, db, key(i), string(smallValue))
		}
		wantHeapWithin(t, "after reads", before, budget)
	})
}

func TestATransactionHoldsLittleMoreThanItsWrites(t *testing.T) {
	const size, valueSize = 8 << 20, 1000
	db := MemStore(t, &winnow.Options{MemoryBudget: 1 << 20}, Stepped)
	before := liveHeap()
	txn := db.Begin()
	for i := range size / valueSize {
		Must(t, txn.Put(Key(i), valueOf(i, valueSize)))
		if i%500 == 0 {
			wantFirst(t, txn, Key(0))
		}
	}
	wantHeapWithin(t, "open", before, 2*size)
	Must(t, txn.Rollback())
	wantHeapWithin(t, "ended", before, size/16)
	runtime.KeepAlive(txn)
}

func wantFirst(t *testing.T, r Readable, want []byte) {
	it := r.NewIterator(winnow.Range{})
	if !it.First() || string(it.Key()) != string(want) {
		t.Fatalf("the first key is %q, want %q", it.Key(), want)
	}
	Must(t, it.Close())
}

func deleteRangeAfter(db *winnow.DB, i int) error {
	return db.DeleteRange(winnow.Range{Start: append(Key(i), '/'), End: append(Key(i), '0')})
}

func TestRangeDeletionsAreChargedForTheirMemory(t *testing.T) {
	db := OpenStore(t, t.TempDir(), &winnow.Options{MemoryBudget: 64 << 20}, Stepped)
	Must(t, db.Put(Key(0), smallValue))
	before := liveHeap()
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(Sized(20_000, 5000)) {
		Must(t, deleteRangeAfter(db, i))
	}
	wantFirst(t, db, Key(0))
	wantHeapWithin(t, "in the memtable", before, db.Stats().MemtableBytes)
}

// A table's range deletions are in memory while it is open, and a snapshot keeps compactions from dropping them.
func TestRangeDeletionsOfManyTimesTheBudgetStayWithinIt(t *testing.T) {
	SkipUnderRace(t)
	const budget = 1 << 20
	deletions := Sized(40_000, 20_000)
	before := liveHeap()
	db := OpenStore(t, t.TempDir(), &winnow.Options{MemoryBudget: budget}, Stepped)
	PutRange(t, db, 0, deletions, 100, smallValue)
	snapshot := db.NewSnapshot()
	for i := range deletions {
		Must(t, deleteRangeAfter(db, i*7919%deletions))
		catchUp(db)
	}
	for i := 0; i < deletions; i += 100 {
		WantValue(t, db, Key(i), string(smallValue))
	}
	wantHeapWithin(t, "in tables", before, budget)
	Must(t, snapshot.Close())
}

// The least budget is the hardest case. The number of tables does not follow the store's size, which
// bench/cliffs takes on to 1,000 times the budget.
func TestAStoreOfManyTimesItsBudgetStaysWithinIt(t *testing.T) {
	SkipUnderRace(t)
	const budget, valueSize = 256 << 10, 1000
	const fixed = 96 << 10 // which docs/operating.md gives as extra
	opts, dir := &winnow.Options{MemoryBudget: budget, Compression: winnow.NoCompression}, t.TempDir()
	db := OpenStore(t, dir, opts, Stepped)
	keys := load(t, db, Sized(120, 40)*budget, func(int) int { return valueSize })
	if tables := len(db.Tables()); tables > 64 {
		t.Errorf("the load has left %d tables", tables)
	}
	Must(t, db.Close())

	before := liveHeap()
	db, err := TryOpen(dir, opts, Stepped)
	Must(t, err)
	rng := rand.New(rand.NewPCG(3, 4))
	for range 3000 {
		i := rng.IntN(keys)
		WantValue(t, db, Key(i), string(valueOf(i, valueSize)))
		Must(t, errors.Join(db.Put([]byte("last"), Key(i)), ErrorOf(ScanAll(db.Scan(winnow.Prefix(Key(i)))))))
	}
	wantHeapWithin(t, "after reads all over it", before, budget+fixed)
	Must(t, db.Close())
}

func TestALargeLoadLeavesFewBlobFiles(t *testing.T) {
	SkipUnderRace(t)
	const budget, valueSize = 256 << 10, 5000
	db := MemStore(t, &winnow.Options{MemoryBudget: budget}, Stepped)
	keys := load(t, db, 20*budget, func(int) int { return valueSize })
	if s := db.Stats(); s.Blobs.Files > 64 || s.DiskBytes > int64(keys*valueSize)*11/10 {
		t.Errorf("%d values take %d bytes, and %d blob files", keys, s.DiskBytes, s.Blobs.Files)
	}
	for i := range keys {
		WantValue(t, db, Key(i), string(valueOf(i, valueSize)))
	}
	Must(t, db.Check(t.Context()))
}
