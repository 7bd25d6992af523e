package cost

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func deleteEach(t Tester, db *winnow.DB, from, to, step int) {
	for i := from; i < to; i += step {
		Must(t, db.Delete(Key(i)))
	}
}

func TestIdleStoreGivesSpaceBack(t *testing.T) {
	keys := Sized(8000, 2000)
	value := make([]byte, 200)
	fill := func(t *testing.T, db *winnow.DB, opts ...winnow.PutOption) {
		for i := range keys {
			Must(t, db.Put(Key(i*7919%keys), value, opts...))
		}
	}
	cases := map[string]struct {
		prepare func(*testing.T, *winnow.DB) // or else fill
		free    func(*testing.T, *winnow.DB, *FakeClock)
		left    float64 // the share of the tables' bytes that may stay
	}{
		"every key":    {free: func(t *testing.T, db *winnow.DB, _ *FakeClock) { deleteEach(t, db, 0, keys, 1) }},
		"half of them": {left: 0.6, free: func(t *testing.T, db *winnow.DB, _ *FakeClock) { deleteEach(t, db, 0, keys, 2) }},
		"whole range":  {free: func(t *testing.T, db *winnow.DB, _ *FakeClock) { Must(t, db.DeleteRange(winnow.Range{})) }},
		"most of a range": {left: 0.2, free: func(t *testing.T, db *winnow.DB, _ *FakeClock) {
			Must(t, db.DeleteRange(winnow.Range{Start: Key(keys / 20), End: Key(keys - keys/20)}))
		}},
		"few huge values": {left: 0.3, prepare: func(t *testing.T, db *winnow.DB) {
			fill(t, db)
			PutRange(t, db, 100, keys, keys/4, make([]byte, 2<<20))
		}, free: func(t *testing.T, db *winnow.DB, _ *FakeClock) { deleteEach(t, db, 100, keys, keys/4) }},
		"after a snapshot": {free: func(t *testing.T, db *winnow.DB, _ *FakeClock) {
			s := db.NewSnapshot()
			deleteEach(t, db, 0, keys, 1)
			Must(t, errors.Join(db.Flush(), db.WaitForCompaction(t.Context())))
			WantValue(t, s, Key(1), string(value))
			Must(t, s.Close())
		}},
		"versions that a snapshot kept": {left: 1.2, free: func(t *testing.T, db *winnow.DB, _ *FakeClock) {
			s := db.NewSnapshot()
			fill(t, db)
			Must(t, errors.Join(db.Compact(t.Context(), winnow.Range{}), s.Close()))
		}},
		"after an iterator": {free: func(t *testing.T, db *winnow.DB, _ *FakeClock) {
			it := db.NewIterator(winnow.Range{})
			Must(t, errors.Join(db.DeleteRange(winnow.Range{}), db.Compact(t.Context(), winnow.Range{}), it.Close()))
		}},
		"expiry": {
			prepare: func(t *testing.T, db *winnow.DB) { fill(t, db, winnow.WithTTL(time.Hour)) },
			free:    func(_ *testing.T, _ *winnow.DB, clock *FakeClock) { clock.Advance(time.Hour) },
		},
		"expiry over older values": {free: func(t *testing.T, db *winnow.DB, clock *FakeClock) {
			PutRange(t, db, 0, keys, 1, nil, winnow.WithTTL(time.Hour))
			clock.Advance(time.Hour)
		}},
		"expiry under a snapshot": {
			prepare: func(t *testing.T, db *winnow.DB) { fill(t, db, winnow.WithTTL(time.Hour)) },
			free: func(t *testing.T, db *winnow.DB, clock *FakeClock) {
				s := db.NewSnapshot()
				clock.Advance(time.Hour)
				Must(t, errors.Join(db.WaitForCompaction(t.Context()), s.Close()))
			},
		},
	}
	for name, c := range cases {
		// Under the larger memtable the deletions never fill one.
		for _, memtable := range []int64{32 << 10, 2 << 20} {
			t.Run(fmt.Sprint(name, "/", memtable), func(t *testing.T) {
				t.Parallel()
				fsys := vfs.NewMem()
				clock := new(FakeClock)
				opts := &winnow.Options{MemoryBudget: 8 << 20, MemtableSize: memtable, Compression: winnow.NoCompression, Now: clock.Now}
				db := OpenStore(t, "store", opts, OnFS(fsys), SoonIdle)
				if c.prepare != nil {
					c.prepare(t, db)
				} else {
					fill(t, db)
				}
				Must(t, errors.Join(db.Flush(), db.WaitForCompaction(t.Context())))
				before := StoredBytes(t, fsys)
				c.free(t, db, clock)
				WaitUntil(t, "the tables shrink", func() bool {
					now := StoredBytes(t, fsys)
					return float64(now) <= c.left*float64(before) && db.Stats().MemtableBytes == 0
				})
			})
		}
	}
}

func TestExpiryByTheRealClockWakesAnIdleStore(t *testing.T) {
	t.Parallel()
	db := MemStore(t, Tiny(), SoonIdle)
	PutRange(t, db, 0, 500, 1, make([]byte, 100), winnow.WithTTL(300*time.Millisecond))
	WaitUntil(t, "the store is empty", func() bool { return len(db.Tables()) == 0 && db.Stats().MemtableBytes == 0 })
}

func TestAMergeThatABurstPutOffRunsByItself(t *testing.T) {
	t.Parallel()
	fsys, value := faultfs.Inject(vfs.NewMem(), nil), make([]byte, 1000)
	opts := &winnow.Options{MemoryBudget: 8 << 20, MemtableSize: 256 << 10, Compression: winnow.NoCompression}
	db := OpenStore(t, "store", opts, OnFS(fsys), PartSize(64<<10), func(c *engine.Config) { c.IdleDelay = time.Hour })
	for from := range 2 {
		PutRange(t, db, from, 600, 3, value)
		Must(t, errors.Join(db.Flush(), db.WaitForCompaction(t.Context())))
	}
	PutRange(t, db, 2, 600, 3, value)
	var wrote atomic.Bool
	fsys.SetHook(func(op faultfs.Op) (err error) { // the next memtable fills by half during the flush
		if faultfs.On("*"+manifest.TableExt, faultfs.OpCreate)(op) && !wrote.Swap(true) {
			for i := range 120 {
				err = errors.Join(err, db.Put(Key(i), value))
			}
		}
		return err
	})
	Must(t, db.Flush())
	WaitUntil(t, "the three runs are one", func() bool { return len(Version(db).Runs) == 1 })
	if got := db.Stats().Flushes; got != 3 || !wrote.Load() {
		t.Errorf("%d flushes, and the burst ran: %v", got, wrote.Load())
	}
}

// queueRound puts key tail, and seeks and deletes key head, which is the first.
func queueRound(t Tester, db *winnow.DB, head, tail int, value []byte) {
	Must(t, db.Put(Key(tail), value))
	it := db.NewIterator(winnow.Range{})
	if want := Key(head); !it.First() || !bytes.Equal(it.Key(), want) {
		t.Fatalf("the head is %q, want %q (error %v)", it.Key(), want, it.Err())
	}
	Must(t, db.Delete(it.Key()))
	Must(t, it.Close())
}

// The work in a round is the dead keys that its seek steps over and the bytes that are
// rewritten for it. Neither may grow with the number of rounds.
func TestQueueStaysFlat(t *testing.T) {
	t.Parallel()
	for _, backlog := range []int{0, 3000} {
		t.Run(fmt.Sprint("backlog=", backlog), func(t *testing.T) {
			t.Parallel()
			db := MemStore(t, &winnow.Options{MemoryBudget: 64 << 20}, Stepped)
			value := make([]byte, 20)
			PutRange(t, db, 0, backlog, 1, value)
			Must(t, db.Flush())
			rounds, most := Sized(200_000, 4000), int64(0)
			for i := 0; i < rounds; {
				before, _ := Work(db)
				for end := i + 1000; i < end; i++ {
					queueRound(t, db, i, i+backlog, value)
					for Step(db) {
					}
				}
				after, _ := Work(db)
				most = max(most, (after-before)/1000)
			}
			s := db.Stats()
			t.Logf("at most %d steps a round; %d table bytes for the user's %d", most, s.TableBytesWritten, s.UserBytesWritten)
			if most > 200 || s.TableBytesWritten > s.UserBytesWritten {
				t.Error("that is too much")
			}
		})
	}
}

func BenchmarkQueue(b *testing.B) {
	for _, backlog := range []int{0, 100_000} {
		b.Run(fmt.Sprint("backlog=", backlog), func(b *testing.B) {
			db := OpenStore(b, b.TempDir(), nil)
			value := make([]byte, 100)
			PutRange(b, db, 0, backlog, 1, value)
			for i := 0; b.Loop(); i++ {
				queueRound(b, db, i, i+backlog, value)
			}
		})
	}
}

func TestNoDeletedKeyReturnsWhenTheStoreGrowsAgain(t *testing.T) {
	db := MemStore(t, Tiny(), SoonIdle)
	want := Model{}
	keys := Sized(6000, 1500)
	write := func(op winnow.Op) {
		Must(t, Perform(db, op))
		want.Apply(op, time.Time{})
	}
	for generation := range 3 {
		for i := range keys {
			write(winnow.Op{Kind: winnow.OpPut, Key: Key(i*7919%keys*3 + generation), Value: Key(generation)})
		}
		got, err := ScanAll(db.Scan(winnow.Range{}))
		Must(t, err)
		WantEntries(t, got, want.Scan(winnow.Range{}, time.Time{}))
		for i, e := range got[:len(got)/2] {
			if i%5 > 0 {
				write(winnow.Op{Kind: winnow.OpDelete, Key: e.Key})
			}
		}
		write(winnow.Op{Kind: winnow.OpDeleteRange, Range: winnow.Range{Start: got[len(got)/2].Key}})
	}
	Must(t, db.WaitForCompaction(t.Context()))
	got, err := ScanAll(db.Scan(winnow.Range{}))
	Must(t, err)
	WantEntries(t, got, want.Scan(winnow.Range{}, time.Time{}))
}

// The key's versions are together many times the size of a table.
func TestEverySnapshotOfOneKeyStaysRight(t *testing.T) {
	opts := Tiny()
	opts.Compression = winnow.NoCompression
	db := MemStore(t, opts)
	hot := Key(50)
	PutRange(t, db, 0, 100, 1, make([]byte, 100))
	values := map[*winnow.Snapshot]string{}
	for i := range 200 {
		value := ""
		switch i % 7 {
		case 3:
			Must(t, db.Delete(hot))
		case 5:
			Must(t, db.DeleteRange(winnow.Range{Start: Key(49), End: Key(52)}))
		default:
			value = string(bytes.Repeat(Key(i), 25))
			Must(t, db.Put(hot, []byte(value)))
		}
		values[db.NewSnapshot()] = value
	}
	for pass := 0; len(values) > 0; pass++ {
		Must(t, db.Compact(t.Context(), []winnow.Range{{Start: hot}, {End: hot}, {}}[pass%3]))
		closing := len(values)/2 + 1
		for s, value := range values {
			WantValue(t, s, hot, value)
			for _, mode := range []winnow.IterOption{{}, winnow.Reverse()} {
				if got, err := ScanAll(s.Scan(winnow.Prefix(hot), mode)); err != nil || len(got) != min(len(value), 1) || value != "" && string(got[0].Value) != value {
					t.Fatalf("a scan gives %.40q, %v; want %.40q", got, err, value)
				}
			}
			if closing--; closing >= 0 {
				Must(t, s.Close())
				delete(values, s)
			}
		}
	}
}

func TestManyTinyFlushesLeaveLittleBehind(t *testing.T) {
	for name, order := range map[string]func(int) int{"ascending": func(i int) int { return i }, "scattered": func(i int) int { return i * 7919 % 10007 }} {
		fsys := vfs.NewMem()
		db := OpenStore(t, "store", &winnow.Options{MemoryBudget: 1 << 20}, OnFS(fsys), Stepped)
		for i := range Sized(1500, 300) {
			Must(t, errors.Join(db.Put(Key(order(i)), nil), db.Flush(), db.WaitForCompaction(t.Context())))
		}
		files, _ := FileSizes(t, fsys, "*")
		if _, size := FileSizes(t, fsys, manifest.FileName); files > 10 || size == 0 || size > 100<<10 {
			t.Errorf("%s: %d files, and a manifest of %d bytes", name, files, size)
		}
	}
}

func TestIdleStoreDoesNothing(t *testing.T) {
	t.Parallel()
	fsys := faultfs.Inject(vfs.NewMem(), nil)
	var looks atomic.Int64 // whatever wakes the compactor makes it read the clock
	opts := Tiny()
	opts.SyncInterval = time.Millisecond
	opts.Now = func() time.Time { looks.Add(1); return time.Now() }
	db := OpenStore(t, "store", opts, OnFS(fsys), SoonIdle)
	PutRange(t, db, 0, 1000, 1, make([]byte, 100))
	s := db.NewSnapshot()
	defer s.Close()
	deleteEach(t, db, 0, 1000, 2)
	activity := func() int64 { return fsys.Stats().Ops + looks.Load() }
	WaitUntil(t, "nothing happens for fifteen idle delays", func() bool {
		before := activity()
		time.Sleep(300 * time.Millisecond)
		return activity() == before && db.Stats().MemtableBytes == 0
	})
}

// liveHeap also empties the sync.Pools, which takes two collections.
func liveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestMemoryStaysWithinTheBudget(t *testing.T) {
	SkipIfShort(t)
	const budget, valueSize, keys = 4 << 20, 400, 20 * 4 << 20 / 400
	fsys := faultfs.Inject(vfs.OS, nil)
	fsys.HideMap(true)                                                             // so that blocks are cached too
	Together(t, 256, func(int) error { time.Sleep(time.Millisecond); return nil }) // the runtime keeps what goroutines took
	before := liveHeap()
	db := OpenStore(t, t.TempDir(), &winnow.Options{MemoryBudget: budget}, OnFS(fsys))
	value := make([]byte, valueSize)
	PutRange(t, db, 0, keys, 1, value)
	Together(t, 256, func(id int) (err error) {
		rng := rand.New(rand.NewPCG(4, uint64(id)))
		for i := 0; i < 100 && err == nil; i++ {
			k := Key(rng.IntN(keys))
			if _, err = db.Get(k); i%10 == 0 {
				err = errors.Join(err, db.Put(k, value), ErrorOf(ScanAll(db.Scan(winnow.Prefix(k[:11])))))
			}
		}
		return err
	})
	Must(t, db.WaitForCompaction(t.Context()))
	if held := liveHeap() - before; held > budget {
		t.Errorf("the store holds %d bytes, under a budget of %d", held, budget)
	} else {
		t.Logf("the store holds %d bytes of %d", held, budget)
	}
	Must(t, db.Close())
	if held := liveHeap() - before; held > budget/8 {
		t.Errorf("the closed store holds %d bytes", held)
	}
}
