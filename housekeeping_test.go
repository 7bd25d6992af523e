package winnow

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func soonIdle(c *engine.Config) { c.IdleDelay = 20 * time.Millisecond }

// fileSizes returns the sizes of a store's files whose names match pattern.
func fileSizes(t testing.TB, fsys vfs.FS, pattern string) (count int, total int64) {
	names, err := fsys.List("store")
	must(t, err)
	for _, name := range names {
		// A file may go between the two calls.
		if info, err := fsys.Stat(filepath.Join("store", name)); err == nil {
			if ok, _ := filepath.Match(pattern, name); ok {
				count, total = count+1, total+info.Size()
			}
		}
	}
	return count, total
}

func deleteEach(t tester, db *DB, from, to, step int) {
	for i := from; i < to; i += step {
		must(t, db.Delete(key(i)))
	}
}

func TestIdleStoreGivesSpaceBack(t *testing.T) {
	keys := sized(8000, 2000)
	value := make([]byte, 200)
	fill := func(t *testing.T, db *DB, opts ...PutOption) {
		for i := range keys {
			must(t, db.Put(key(i*7919%keys), value, opts...))
		}
	}
	cases := map[string]struct {
		prepare func(*testing.T, *DB) // or else fill
		free    func(*testing.T, *DB, *fakeClock)
		left    float64 // the share of the tables' bytes that may stay
	}{
		"every key":    {free: func(t *testing.T, db *DB, _ *fakeClock) { deleteEach(t, db, 0, keys, 1) }},
		"half of them": {left: 0.6, free: func(t *testing.T, db *DB, _ *fakeClock) { deleteEach(t, db, 0, keys, 2) }},
		"whole range":  {free: func(t *testing.T, db *DB, _ *fakeClock) { must(t, db.DeleteRange(Range{})) }},
		"most of a range": {left: 0.2, free: func(t *testing.T, db *DB, _ *fakeClock) {
			must(t, db.DeleteRange(Range{key(keys / 20), key(keys - keys/20)}))
		}},
		"few huge values": {left: 0.3, prepare: func(t *testing.T, db *DB) {
			fill(t, db)
			putRange(t, db, 100, keys, keys/4, make([]byte, 2<<20))
		}, free: func(t *testing.T, db *DB, _ *fakeClock) { deleteEach(t, db, 100, keys, keys/4) }},
		"after a snapshot": {free: func(t *testing.T, db *DB, _ *fakeClock) {
			s := db.NewSnapshot()
			deleteEach(t, db, 0, keys, 1)
			must(t, errors.Join(db.Flush(), db.WaitForCompaction(t.Context())))
			wantValue(t, s, key(1), string(value))
			must(t, s.Close())
		}},
		"versions that a snapshot kept": {left: 1.2, free: func(t *testing.T, db *DB, _ *fakeClock) {
			s := db.NewSnapshot()
			fill(t, db)
			must(t, errors.Join(db.Compact(t.Context(), Range{}), s.Close()))
		}},
		"after an iterator": {free: func(t *testing.T, db *DB, _ *fakeClock) {
			it := db.NewIterator(Range{})
			must(t, errors.Join(db.DeleteRange(Range{}), db.Compact(t.Context(), Range{}), it.Close()))
		}},
		"expiry": {
			prepare: func(t *testing.T, db *DB) { fill(t, db, WithTTL(time.Hour)) },
			free:    func(_ *testing.T, _ *DB, clock *fakeClock) { clock.advance(time.Hour) },
		},
		"expiry over older values": {free: func(t *testing.T, db *DB, clock *fakeClock) {
			putRange(t, db, 0, keys, 1, nil, WithTTL(time.Hour))
			clock.advance(time.Hour)
		}},
		"expiry under a snapshot": {
			prepare: func(t *testing.T, db *DB) { fill(t, db, WithTTL(time.Hour)) },
			free: func(t *testing.T, db *DB, clock *fakeClock) {
				s := db.NewSnapshot()
				clock.advance(time.Hour)
				must(t, errors.Join(db.WaitForCompaction(t.Context()), s.Close()))
			},
		},
	}
	for name, c := range cases {
		// Under the larger memtable the deletions never fill one.
		for _, memtable := range []int64{32 << 10, 2 << 20} {
			t.Run(fmt.Sprint(name, "/", memtable), func(t *testing.T) {
				t.Parallel()
				fsys, clock := vfs.NewMem(), new(fakeClock)
				opts := &Options{MemoryBudget: 8 << 20, MemtableSize: memtable, Compression: NoCompression, Now: clock.now}
				db := openStore(t, "store", opts, onFS(fsys), soonIdle)
				if c.prepare != nil {
					c.prepare(t, db)
				} else {
					fill(t, db)
				}
				must(t, errors.Join(db.Flush(), db.WaitForCompaction(t.Context())))
				_, before := fileSizes(t, fsys, "*"+manifest.TableExt)
				c.free(t, db, clock)
				waitUntil(t, "the tables shrink", func() bool {
					_, now := fileSizes(t, fsys, "*"+manifest.TableExt)
					return float64(now) <= c.left*float64(before) && db.Stats().MemtableBytes == 0
				})
			})
		}
	}
}

func TestExpiryByTheRealClockWakesAnIdleStore(t *testing.T) {
	t.Parallel()
	db := memStore(t, tiny(), soonIdle)
	putRange(t, db, 0, 500, 1, make([]byte, 100), WithTTL(300*time.Millisecond))
	waitUntil(t, "the store is empty", func() bool { return len(db.Tables()) == 0 && db.Stats().MemtableBytes == 0 })
}

// queueRound puts key tail, and seeks and deletes key head, which is the first.
func queueRound(t tester, db *DB, head, tail int, value []byte) {
	must(t, db.Put(key(tail), value))
	it := db.NewIterator(Range{})
	if want := key(head); !it.First() || !bytes.Equal(it.Key(), want) {
		t.Fatalf("the head is %q, want %q (error %v)", it.Key(), want, it.Err())
	}
	must(t, db.Delete(it.Key()))
	must(t, it.Close())
}

// The work in a round is the dead keys that its seek steps over and the bytes that are
// rewritten for it. Neither may grow with the number of rounds.
func TestQueueStaysFlat(t *testing.T) {
	t.Parallel()
	for _, backlog := range []int{0, 3000} {
		t.Run(fmt.Sprint("backlog=", backlog), func(t *testing.T) {
			t.Parallel()
			db, value := memStore(t, &Options{MemoryBudget: 64 << 20}, stepped), make([]byte, 20)
			putRange(t, db, 0, backlog, 1, value)
			must(t, db.Flush())
			rounds, mostDead, flushedAt := sized(200_000, 4000), 0, 0
			var last, half Stats
			for i := range rounds {
				queueRound(t, db, i, i+backlog, value)
				for db.engine.Step() {
					if s := db.Stats(); s.Flushes > last.Flushes {
						last, flushedAt = s, i
					}
				}
				if i%100 == 0 {
					dead := i - flushedAt - backlog
					for _, level := range db.Stats().Levels {
						dead += int(level.Entries)
					}
					mostDead = max(mostDead, dead)
				}
				if i == rounds/2 {
					half = db.Stats()
				}
			}
			early, late := half.TableBytesWritten, db.Stats().TableBytesWritten-half.TableBytesWritten
			t.Logf("at most %d dead keys; %d table bytes a round", mostDead, late/int64(rounds/2))
			if mostDead > 1000 || late > early*3/2+1<<10 {
				t.Errorf("up to %d dead keys; %d bytes were written in the first half and %d in the second", mostDead, early, late)
			}
		})
	}
}

func BenchmarkQueue(b *testing.B) {
	for _, backlog := range []int{0, 100_000} {
		b.Run(fmt.Sprint("backlog=", backlog), func(b *testing.B) {
			db, value := openStore(b, b.TempDir(), nil), make([]byte, 100)
			putRange(b, db, 0, backlog, 1, value)
			for i := 0; b.Loop(); i++ {
				queueRound(b, db, i, i+backlog, value)
			}
		})
	}
}

func TestNoDeletedKeyReturnsWhenTheStoreGrowsAgain(t *testing.T) {
	db, want, keys := memStore(t, tiny(), soonIdle), model{}, sized(6000, 1500)
	write := func(op Op) {
		must(t, perform(db, op))
		want.apply(op, time.Time{})
	}
	for generation := range 3 {
		for i := range keys {
			write(Op{Kind: OpPut, Key: key(i*7919%keys*3 + generation), Value: key(generation)})
		}
		got, err := scanAll(db.Scan(Range{}))
		must(t, err)
		wantEntries(t, got, want.scan(Range{}, time.Time{}))
		for i, e := range got[:len(got)/2] {
			if i%5 > 0 {
				write(Op{Kind: OpDelete, Key: e.Key})
			}
		}
		write(Op{Kind: OpDeleteRange, Range: Range{Start: got[len(got)/2].Key}})
	}
	must(t, db.WaitForCompaction(t.Context()))
	got, err := scanAll(db.Scan(Range{}))
	must(t, err)
	wantEntries(t, got, want.scan(Range{}, time.Time{}))
}

// The key's versions are together many times the size of a table.
func TestEverySnapshotOfOneKeyStaysRight(t *testing.T) {
	opts := tiny()
	opts.Compression = NoCompression
	db, hot := memStore(t, opts), key(50)
	putRange(t, db, 0, 100, 1, make([]byte, 100))
	values := map[*Snapshot]string{}
	for i := range 200 {
		value := ""
		switch i % 7 {
		case 3:
			must(t, db.Delete(hot))
		case 5:
			must(t, db.DeleteRange(Range{key(49), key(52)}))
		default:
			value = string(bytes.Repeat(key(i), 25))
			must(t, db.Put(hot, []byte(value)))
		}
		values[db.NewSnapshot()] = value
	}
	for pass := 0; len(values) > 0; pass++ {
		must(t, db.Compact(t.Context(), []Range{{Start: hot}, {End: hot}, {}}[pass%3]))
		closing := len(values)/2 + 1
		for s, value := range values {
			wantValue(t, s, hot, value)
			for _, mode := range []IterOption{{}, Reverse()} {
				if got, err := scanAll(s.Scan(Prefix(hot), mode)); err != nil || len(got) != min(len(value), 1) || value != "" && string(got[0].Value) != value {
					t.Fatalf("a scan gives %.40q, %v; want %.40q", got, err, value)
				}
			}
			if closing--; closing >= 0 {
				must(t, s.Close())
				delete(values, s)
			}
		}
	}
}

func TestManyTinyFlushesLeaveLittleBehind(t *testing.T) {
	for name, order := range map[string]func(int) int{"ascending": func(i int) int { return i }, "scattered": func(i int) int { return i * 7919 % 10007 }} {
		fsys := vfs.NewMem()
		db := openStore(t, "store", &Options{MemoryBudget: 1 << 20}, onFS(fsys), stepped)
		for i := range sized(1500, 300) {
			must(t, errors.Join(db.Put(key(order(i)), nil), db.Flush(), db.WaitForCompaction(t.Context())))
		}
		files, _ := fileSizes(t, fsys, "*")
		if _, size := fileSizes(t, fsys, manifest.FileName); files > 10 || size == 0 || size > 100<<10 {
			t.Errorf("%s: %d files, and a manifest of %d bytes", name, files, size)
		}
	}
}

func TestIdleStoreDoesNothing(t *testing.T) {
	t.Parallel()
	fsys := faultfs.Inject(vfs.NewMem(), nil)
	var looks atomic.Int64 // whatever wakes the compactor makes it read the clock
	opts := tiny()
	opts.SyncInterval, opts.Now = time.Millisecond, func() time.Time { looks.Add(1); return time.Now() }
	db := openStore(t, "store", opts, onFS(fsys), soonIdle)
	putRange(t, db, 0, 1000, 1, make([]byte, 100))
	s := db.NewSnapshot()
	defer s.Close()
	deleteEach(t, db, 0, 1000, 2)
	activity := func() int64 { return fsys.Stats().Ops + looks.Load() }
	waitUntil(t, "nothing happens for fifteen idle delays", func() bool {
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
	skipIfShort(t)
	const budget, valueSize, keys = 4 << 20, 400, 20 * 4 << 20 / 400
	fsys := faultfs.Inject(vfs.OS, nil)
	fsys.HideMap(true)                                                             // so that blocks are cached too
	together(t, 256, func(int) error { time.Sleep(time.Millisecond); return nil }) // the runtime keeps what goroutines took
	before := liveHeap()
	db, value := openStore(t, t.TempDir(), &Options{MemoryBudget: budget}, onFS(fsys)), make([]byte, valueSize)
	putRange(t, db, 0, keys, 1, value)
	together(t, 256, func(id int) (err error) {
		rng := rand.New(rand.NewPCG(4, uint64(id)))
		for i := 0; i < 100 && err == nil; i++ {
			k := key(rng.IntN(keys))
			if _, err = db.Get(k); i%10 == 0 {
				err = errors.Join(err, db.Put(k, value), errorOf(scanAll(db.Scan(Prefix(k[:11])))))
			}
		}
		return err
	})
	must(t, db.WaitForCompaction(t.Context()))
	if held := liveHeap() - before; held > budget {
		t.Errorf("the store holds %d bytes, under a budget of %d", held, budget)
	} else {
		t.Logf("the store holds %d bytes of %d", held, budget)
	}
	must(t, db.Close())
	if held := liveHeap() - before; held > budget/8 {
		t.Errorf("the closed store holds %d bytes", held)
	}
}
