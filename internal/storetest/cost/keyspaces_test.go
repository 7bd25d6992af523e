package cost

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

func tablesOf(db *winnow.DB, keyspace string) (files []string) {
	for _, table := range db.Tables() {
		if table.Keyspace == keyspace {
			files = append(files, table.File)
		}
	}
	return files
}

func TestABusyKeyspaceLeavesAQuietOneAlone(t *testing.T) {
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", &winnow.Options{MemoryBudget: 1 << 20, MemtableSize: 64 << 10}, OnFS(fsys), Stepped)
	quiet, trickling, busy := KeyspaceOf(t, db, "quiet", nil), KeyspaceOf(t, db, "trickling", nil), KeyspaceOf(t, db, "busy", nil)
	for i := range 2000 {
		Must(t, errors.Join(quiet.Put(Key(i), valueOf(i, 200)), trickling.Put(Key(i), valueOf(i, 200))))
	}
	Must(t, errors.Join(quiet.Compact(t.Context(), winnow.Range{}), trickling.Compact(t.Context(), winnow.Range{})))
	settle(t, db)
	before := slices.Concat(tablesOf(db, "quiet"), tablesOf(db, "trickling"))
	for i := range 10_000 {
		if Must(t, busy.Put(Key(i*7%2000), valueOf(i, 200))); i%250 == 0 {
			Must(t, trickling.Put(Key(i/5), nil))
		}
		catchUp(db)
		if logs, _ := FileSizes(t, fsys, "*.log"); i%100 == 0 && logs > 3 {
			t.Fatalf("%d logs are alive", logs)
		}
	}
	after := slices.Concat(tablesOf(db, "quiet"), tablesOf(db, "trickling"))
	if slices.ContainsFunc(before, func(file string) bool { return !slices.Contains(after, file) }) || len(after) > len(before)+4 {
		t.Errorf("the tables were %v, and are %v", before, after)
	}
}

func TestADropWritesLittleAndLeavesNothing(t *testing.T) {
	const mark = "PRIVATE"
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", &winnow.Options{MemoryBudget: 1 << 20, Compression: winnow.NoCompression}, OnFS(fsys), Stepped)
	k := KeyspaceOf(t, db, mark, nil)
	for i := range 1000 {
		Must(t, errors.Join(k.Put(Key(i), bytes.Repeat([]byte(mark), 1+i%7*100)), db.Put(Key(i%10), nil)))
	}
	settle(t, db)
	Must(t, k.Put(nil, []byte(mark)))
	if got := workOf(db, func() { Must(t, db.DropKeyspace(mark)) }); !got.within(writeCost) {
		t.Errorf("the drop cost %+v", got)
	}
	settle(t, db)
	for name, data := range ReadImage(t, fsys, "store") {
		if bytes.Contains(data, []byte(mark)) {
			t.Errorf("%s has something of the keyspace", name)
		}
	}
}

func TestAThousandKeyspacesStayWithinTheBudget(t *testing.T) {
	SkipIfShort(t)
	const budget, count = 16 << 20, 1000
	before := liveHeap()
	db := MemStore(t, &winnow.Options{MemoryBudget: budget}, Stepped)
	var all []*winnow.Keyspace
	for i := range count {
		all = append(all, KeyspaceOf(t, db, fmt.Sprint(i), nil))
	}
	for round := range 3 {
		for _, k := range all {
			Must(t, k.Put(Key(round), []byte(k.Name())))
			wantFirst(t, k, Key(0))
		}
		settle(t, db)
	}
	for _, k := range all {
		WantValue(t, k, Key(1), k.Name())
	}
	wantHeapWithin(t, "with the files", before, budget)
}

func countingSum(calls *int) *winnow.MergeOperator {
	sum := winnow.SumInt64().Merge
	return &winnow.MergeOperator{Name: "counting", Merge: func(dst, older, newer []byte) ([]byte, error) {
		*calls++
		return sum(dst, older, newer)
	}}
}

func TestAHotCounterIsMergedOnce(t *testing.T) {
	const merges = 50_000
	var calls int
	db := MemStore(t, &winnow.Options{Merge: countingSum(&calls)}, Stepped)
	var old, recent *winnow.Snapshot
	for i := range merges {
		if i == merges/2 {
			old = db.NewSnapshot()
		}
		if i%100 == 0 {
			recent = db.NewSnapshot()
		}
		Must(t, db.Merge(nil, Int64(1)))
		if i%100 == 99 && (CountOf(t, db, nil) != i+1 || i > 100 && CountOf(t, recent, nil) != i-99) {
			t.Fatalf("after %d merges the count is %d", i+1, CountOf(t, db, nil))
		}
	}
	if calls > 3*merges {
		t.Errorf("%d calls of the operator for %d merges", calls, merges)
	}
	for _, r := range []Readable{db, old} {
		want := CountOf(t, r, nil)
		if calls = 0; CountOf(t, r, nil) != want || calls > 3 {
			t.Errorf("%d calls of the operator for a second read", calls)
		}
	}
}

func TestAChainThatExpiresIsWalkedOnce(t *testing.T) {
	const merges = 2000
	var calls int
	var clock FakeClock
	db := MemStore(t, &winnow.Options{Merge: countingSum(&calls), Now: clock.Now}, Stepped)
	Must(t, db.Put(Key(0), Int64(0), winnow.WithTTL(time.Hour)))
	for i := range merges {
		Must(t, errors.Join(db.Merge(Key(0), Int64(1)), db.Merge(Key(1), Int64(1), winnow.WithTTL(time.Hour+time.Duration(i)*time.Second))))
	}
	CountOf(t, db, Key(0))
	if calls = 0; CountOf(t, db, Key(0)) != merges || calls > 0 {
		t.Errorf("%d calls of the operator for a second read", calls)
	}
	Must(t, db.Flush())
	keep := func() { Must(t, db.Merge(Key(1), Int64(1), winnow.KeepTTL())) }
	keep()
	if got := workOf(db, keep); got.decoded > blockSize {
		t.Errorf("a second merge with KeepTTL costs %+v", got)
	}
}

func TestFiltersDoNotPushAHotCounterOutOfTheCache(t *testing.T) {
	const keys = 60_000
	var calls int
	opts := &winnow.Options{Merge: countingSum(&calls), Filter: winnow.FilterOptions{BitsPerKey: 40}}
	db := MemStore(t, opts, Stepped, Memory(1<<20, 128<<10))
	load(t, db, keys*8, func(int) int { return 8 })
	Must(t, db.Flush())
	for range 1000 {
		Must(t, db.Merge(nil, Int64(1)))
	}
	for i := range 2000 {
		if Must(t, ErrorOf(db.Has(Key(i*7919%keys)))); i >= 1000 && i%50 == 0 {
			CountOf(t, db, nil)
		}
	}
	if calls > 2000 {
		t.Errorf("%d calls of the operator for 20 reads of 1000 operands", calls)
	}
}
