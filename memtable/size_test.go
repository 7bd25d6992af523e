package memtable

import (
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

func putOf(key, value []byte) base.Entry {
	return base.Entry{Kind: base.KindPut, Key: key, Value: value, Expiry: base.Never}
}

func deletionOf(r base.Range) base.Entry {
	return base.Entry{Kind: base.KindDeleteRange, Key: r.Start, Value: r.End, Expiry: base.Never}
}

func TestEstimateCountsLargeValuesAmongSmallOnes(t *testing.T) {
	const keys = 20_000
	table, value := NewPool(64<<20, 1).New(0, 0), make([]byte, 1<<20)
	var writes []base.Entry
	write := func(key, size int) {
		writes = append(writes, putOf(numbered(key), value[:size]))
		put(table, uint64(len(writes)), numbered(key), value[:size])
	}
	for i := range keys {
		if i%1000 == 123 {
			write(i, len(value))
		} else {
			write(i, 20)
		}
	}
	write(123, 20)
	write(1123, len(value)/2)
	write(7, len(value))
	for _, seq := range []int{keys / 2, keys, keys + 1, keys + 2, keys + 3} {
		for _, span := range []base.Range{{}, between(0, keys/4), between(123, 124)} {
			sizes, total := map[string]int{}, 0
			for _, e := range writes[:seq] {
				if span.Contains(e.Key) {
					total += len(e.Key) + len(e.Value) - sizes[string(e.Key)]
					sizes[string(e.Key)] = len(e.Key) + len(e.Value)
				}
			}
			// One sample stands for 20 keys of 28 bytes.
			size, count := table.Estimate(span, uint64(seq))
			if math.Abs(float64(size)-float64(total)) > 3*20*28 || math.Abs(float64(count)-float64(len(sizes))) > 3*20 {
				t.Errorf("at %d, %s has %d keys and %d bytes, not %d and %d", seq, span, len(sizes), total, count, size)
			}
		}
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// Each shape follows plain writes, whose chunks the pool has kept.
func TestSizeAndFootprintBoundTheHeap(t *testing.T) {
	if testing.Short() {
		t.Skip("needs much data")
	}
	const size, count = 8 << 20, 2
	rng, value := rand.New(rand.NewPCG(4, 4)), make([]byte, 1<<20)
	valuesOf := func(n int) func(int) base.Entry {
		return func(i int) base.Entry { return putOf(numbered(i), value[:n]) }
	}
	for name, shape := range map[string]func(i int) base.Entry{
		"tiny keys":            valuesOf(0),
		"keys that fill both":  valuesOf(112),
		"values that waste":    valuesOf(60 << 10),
		"values that round up": valuesOf(64<<10 + 1),
		"large values":         valuesOf(len(value)),
		"random keys":          func(int) base.Entry { return putOf(numbered(rng.IntN(1e8)), value[:112]) },
		"one key":              func(int) base.Entry { return putOf(nil, nil) },
		"disjoint tombstones":  func(i int) base.Entry { return deletionOf(between(2*i, 2*i+1)) },
		"nested tombstones":    func(i int) base.Entry { return deletionOf(between(i, 1e7-i)) },
	} {
		start := liveHeap()
		pool := NewPool(size, count)
		var tables [count]*Table
		for round, shape := range []func(int) base.Entry{valuesOf(112), shape, shape} {
			for i := range tables {
				tables[i] = pool.New(0, 0)
				fillWith(tables[i], func(n int) base.Entry {
					if round == 2 && n%100 == 0 { // a scan, which puts the keys so far in the B-tree
						tables[i].catchUp(uint32(tables[i].Len()))
					}
					return shape(n)
				})
				tables[i].catchUp(uint32(tables[i].Len()))
			}
			tables[0].NewDump(base.MaxSeq).Close()
			if heap := liveHeap() - start; heap > Footprint(size, count) {
				t.Errorf("%s: round %d takes %d bytes, and the footprint is %d", name, round, heap, Footprint(size, count))
			}
			for i := range tables {
				tables[i].Release()
				tables[i] = nil
			}
		}
		pool.Close()
		table := pool.New(0, 0)
		start = liveHeap()
		fillWith(table, shape)
		const chunk = size / 16 // the last one is not yet full
		const noise = 16 << 10  // what the runtime allocates meanwhile
		if heap := liveHeap() - start; heap > table.Size()+chunk+noise || heap < table.Size()/2 {
			t.Errorf("%s: the size is %d, with %d bytes of heap", name, table.Size(), heap)
		}
		table.Release()
		if pool.lent.bytes != 0 {
			t.Errorf("%s: %d bytes are still lent", name, pool.lent.bytes)
		}
	}
}

func TestOnlyAScannedTableGivesUpKeysForItsTree(t *testing.T) {
	const size = 4 << 20
	for scanned, want := range map[bool]int{false: size / 128, true: size / 160} {
		table := NewPool(size, 1).New(0, 0)
		fillWith(table, func(i int) base.Entry {
			if scanned && i%100 == 0 {
				table.catchUp(uint32(i))
			}
			return putOf(numbered(i), nil)
		})
		if got := table.Len(); got < want || got > want+keysPerLock || table.Fullness() < 1 {
			t.Errorf("scanned is %v, and it took %d keys and is %.2f full, want %d", scanned, got, table.Fullness(), want)
		}
	}
}

func fillWith(table *Table, shape func(int) base.Entry) {
	for i := 0; ; i++ {
		e := shape(i)
		if e.Seq = uint64(i + 1); !table.Fits(1, len(e.Key)+len(e.Value)+3) {
			return
		}
		table.Add(&e, Hash(e.Key))
	}
}
