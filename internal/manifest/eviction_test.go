package manifest

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/sstable"
)

func tableKey(table, i int) string { return fmt.Sprintf("%04d/%05d", table, i) }

func (f *fixture) writeTables(count, keys int) (tables []*Table) {
	f.opts.Filter.BitsPerKey = 10
	value := make([]byte, 500)
	for table := range count {
		entries := make([]base.Entry, keys)
		for i := range entries {
			entries[i] = put(tableKey(table, i), 1, value)
		}
		tables = append(tables, f.write(entries))
	}
	return tables
}

// lookUp goes about it as the store does.
func (f *fixture) lookUp(t *Table, key string) {
	pin := f.Cache.Pins.Enter()
	defer pin.Leave()
	r := t.Opened()
	if r == nil {
		_, err := t.Reader()
		runtime.Gosched()
		if r = t.Opened(); r == nil {
			f.t.Errorf("table %d is not open after Reader (error: %v)", t.Number, err)
			return
		}
	}
	var it sstable.Iterator
	it.Init(r, 1)
	if r.Ask(r.Locate([]byte(key), new(sstable.Hashes))) == sstable.Absent || it.Get([]byte(key)) == nil {
		f.t.Errorf("%s is missing (error: %v)", key, it.Err())
	}
}

func TestReadersOfManyTablesStayWithinTheCache(t *testing.T) {
	const size = 64 << 10
	f, rng := newFixture(t, size), rand.New(rand.NewPCG(1, 2))
	tables := f.writeTables(400, 20)
	hot, err := tables[0].Reader()
	f.must(err)
	for range 3000 {
		f.lookUp(tables[0], tableKey(0, 0))
		i := rng.IntN(len(tables))
		if f.lookUp(tables[i], tableKey(i, rng.IntN(20))); f.Cache.Bytes() > size {
			t.Fatalf("%d bytes are in use", f.Cache.Bytes())
		}
	}
	if tables[0].Opened() != hot {
		t.Error("the reader that every lookup needs was closed")
	}
}

func TestClosedReadersServeTheirUsersAndLeaveNothingInTheCache(t *testing.T) {
	const keys = 300
	f := newFixture(t, 16<<10)
	tables := f.writeTables(40, keys)
	var users sync.WaitGroup
	for id := range 4 {
		users.Go(func() {
			rng := rand.New(rand.NewPCG(1, uint64(id)))
			var it sstable.Iterator
			for range 3 {
				table, n := rng.IntN(len(tables)), 0
				r, err := tables[table].Reader()
				if err != nil {
					t.Error(err)
					return
				}
				it.Init(r, 1)
				for e := it.SeekGE(nil); e != nil && string(e.Key) == tableKey(table, n); e = it.Next() {
					other := rng.IntN(len(tables))
					f.lookUp(tables[other], tableKey(other, n))
					n++
				}
				if n != keys || r.AskRange(base.Range{}) == sstable.Absent {
					t.Errorf("a scan ends after %d keys (error: %v)", n, it.Err())
				}
			}
		})
	}
	users.Wait()
	for _, table := range tables {
		table.Close()
	}
	if f.Cache.Bytes() != 0 || f.own.readerBytes != 0 {
		t.Errorf("%d bytes are left in the cache, and %d of readers", f.Cache.Bytes(), f.own.readerBytes)
	}
}

func TestDamagedFilterIsReportedOnceHoweverOftenItsTableIsOpened(t *testing.T) {
	f, reports := newFixture(t, 1<<20), 0
	f.Options.FilterDamaged = func(error) { reports++ }
	table := f.writeTables(1, 20)[0]
	r, err := table.Reader()
	f.must(err)
	regions, err := r.Layout()
	f.must(err)
	for _, region := range regions {
		if region.Kind == "filter" {
			f.flip(table, region.Offset)
		}
	}
	for range 3 {
		f.lookUp(table, tableKey(0, 0))
		f.own.closeReader(table)
	}
	if reports != 1 {
		t.Errorf("%d reports", reports)
	}
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestReaderIsChargedWhatItKeeps(t *testing.T) {
	f := newFixture(t, 1<<30)
	layers := make([]base.Fragments, 20)
	for i := range 20_000 {
		span := base.Range{Start: []byte(tableKey(0, i)), End: []byte(tableKey(0, i) + "z")}
		layers[i%20] = append(layers[i%20], base.RangeTombstone{Range: span, Seq: uint64(20 - i%20)})
	}
	for _, table := range []*Table{f.write(nil, layers...), f.writeTables(1, 60_000)[0]} {
		heap, charged := heapInUse(), f.Cache.Bytes()
		_, err := table.Reader()
		f.must(err)
		heap, charged = heapInUse()-heap, f.Cache.Bytes()-charged
		if heap > charged+8<<10 || charged > 3*heap { // the file and the runtime take a little too
			t.Errorf("a reader keeps %d bytes, and is charged %d", heap, charged)
		}
	}
}
