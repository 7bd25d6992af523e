package crash

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// One writer's sync is held while the other 31 join the next group.
func TestFailureUnderSyncedWritersReachesTheWholeGroup(t *testing.T) {
	const writers = 32
	for name, c := range map[string]struct {
		kind      faultfs.Kind
		err       error
		succeeded int
	}{
		"sync":        {faultfs.OpSync, syscall.EIO, 0},
		"write":       {faultfs.OpWrite, syscall.EIO, 1},
		"short write": {faultfs.OpWrite, faultfs.Short(syscall.EIO), 1},
	} {
		t.Run(name, func(t *testing.T) {
			disk := faultfs.NewDisk(faultfs.Options{Reserve: true})
			value := []byte("value")
			fsys := faultfs.Inject(disk, nil)
			db := OpenStore(t, "store", &winnow.Options{MemtableSize: 1 << 20, Sync: true}, OnFS(fsys))
			Must(t, db.Put(Key(0), value))
			each := db.Stats().UserBytesWritten
			syncing := make(chan struct{})
			fail := faultfs.FailOnce(faultfs.On("*.log", c.kind), c.err)
			fsys.SetHook(func(op faultfs.Op) error {
				if op.Kind != faultfs.OpSync {
					return nil
				}
				fsys.SetHook(fail)
				for close(syncing); db.Stats().UserBytesWritten < (1+writers)*each; {
					runtime.Gosched()
				}
				return fail(op)
			})
			var wg sync.WaitGroup
			errs := make([]error, writers)
			want := []winnow.Entry{{Key: Key(0), Value: value}}
			for i := range writers {
				wg.Go(func() { errs[i] = db.Put(Key(1+i), value) })
				<-syncing
			}
			wg.Wait()
			for i, err := range errs {
				if i >= c.succeeded {
					WantErr(t, err, syscall.EIO)
					continue
				}
				Must(t, err)
				want = append(want, winnow.Entry{Key: Key(1 + i), Value: value})
			}
			wantHeld(t, db, want)

			want = append(want, winnow.Entry{Key: Key(100), Value: value})
			putAll(t, db, want[len(want)-1:])
			wantHeld(t, db, want)
			for seed := range uint64(10) {
				wantRecovered(t, disk.PowerLoss(seed), want)
			}
		})
	}
}

const stormWriters = 8

// A storm is concurrent writers on a disk that fails at random. Each numbers its batches, and
// repeats one until it succeeds. A batch also says how far the next writer had got by then, so
// that a crash which keeps a write without an earlier one shows.
type storm struct {
	db             *winnow.DB
	sync           bool
	acked, durable [stormWriters]atomic.Int64
}

func stormCounts(counts *[stormWriters]atomic.Int64) (now [stormWriters]int64) {
	for w := range now {
		now[w] = counts[w].Load()
	}
	return now
}

func (s *storm) write(w int, n int64) error {
	var b winnow.Batch
	for _, half := range "ab" {
		b.Put(fmt.Appendf(nil, "%d/%06d/%c", w, n, half), fmt.Append(nil, s.acked[(w+1)%stormWriters].Load()))
	}
	if err := s.db.Write(&b); err != nil {
		return err
	}
	if s.acked[w].Store(n); !s.sync && n%8 != 0 {
		return nil
	}
	err := s.db.Sync()
	if err == nil {
		s.durable[w].Store(n)
	}
	return err
}

// stormCheck insists that image holds a prefix of the writes, with at least so many of each writer.
func stormCheck(image *faultfs.Disk, least [stormWriters]int64) error {
	db, err := TryOpen("store", Tiny(), OnFS(image), Stepped)
	if err != nil {
		return err
	}
	entries, err := ScanAll(db.Scan(winnow.Range{}))
	var halves [stormWriters]int64
	for _, e := range entries {
		w := int(e.Key[0] - '0')
		if want := fmt.Sprintf("%d/%06d/%c", w, halves[w]/2+1, "ab"[halves[w]%2]); string(e.Key) != want {
			return errors.Join(fmt.Errorf("%s is there without %s", e.Key, want), db.Close())
		}
		seen, _ := strconv.ParseInt(string(e.Value), 10, 64)
		halves[w], least[(w+1)%stormWriters] = halves[w]+1, max(least[(w+1)%stormWriters], seen)
	}
	for w, n := range halves {
		if n%2 != 0 || n/2 < least[w] {
			err = errors.Join(err, fmt.Errorf("writer %d has %d half batches, want at least %d whole ones", w, n, least[w]))
		}
	}
	return errors.Join(err, db.Close())
}

func TestInjectAndCrashUnderConcurrentWriters(t *testing.T) {
	const batches = 40
	total := forSeeds(t, scale(2, 6, 60), func(t *testing.T, seed uint64) simTally {
		disk := faultfs.NewDisk(faultfs.Options{MapWritable: seed%3 == 0, Reserve: seed%3 == 1})
		opts := Tiny()
		fsys := faultfs.Inject(disk, nil)
		s := &storm{sync: seed%2 == 1}
		opts.Sync = s.sync
		opts.SyncInterval = time.Millisecond
		opts.Filter.Uniform = true
		s.db = OpenStore(t, "store", opts, OnFS(fsys), ManifestRoom(200))
		var mu sync.Mutex
		var checks []func() error
		dice := rand.New(rand.NewPCG(seed, 0))
		fsys.SetHook(func(op faultfs.Op) error {
			runtime.Gosched()
			mu.Lock()
			defer mu.Unlock()
			if op.Kind.Mutates() && dice.IntN(50) == 0 {
				acked, durable := stormCounts(&s.acked), stormCounts(&s.durable)
				death, loss := disk.ProcessDeath(), disk.PowerLoss(dice.Uint64())
				checks = append(checks, func() error { return stormCheck(death, acked) }, func() error { return stormCheck(loss, durable) })
			}
			if dice.IntN(40) == 0 {
				return faultfs.Short(syscall.EIO)
			}
			return nil
		})
		var wg sync.WaitGroup
		for w := range stormWriters {
			wg.Go(func() {
				for n := int64(1); n <= batches; n = s.acked[w].Load() + 1 {
					if err := s.write(w, n); err != nil && !errors.Is(err, syscall.EIO) {
						t.Error(err)
						return
					}
				}
			})
		}
		wg.Wait()
		fsys.SetHook(nil)
		Must(t, s.db.Check(context.Background()))
		Must(t, errors.Join(s.db.Close(), stormCheck(disk.PowerLoss(seed), stormCounts(&s.acked))))
		if used := fsys.Stats(); used.Descriptors != 0 || used.Mappings != 0 {
			t.Errorf("%d descriptors and %d mappings are left", used.Descriptors, used.Mappings)
		}
		for _, check := range checks {
			Must(t, check())
		}
		return simTally{tallyCrashes: len(checks), tallyFailedOps: int(fsys.Stats().Failed)}
	})
	total.want(t, 4, tallyCrashes, tallyFailedOps)
}
