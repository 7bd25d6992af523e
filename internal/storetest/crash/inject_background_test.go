package crash

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// These tests run the store's own goroutines and timers, on a clock that jumps when all are blocked.

// injectInBubble runs test for both log back ends.
func injectInBubble(t *testing.T, test func(t *testing.T, disk *faultfs.Disk, fsys *faultfs.Injector)) {
	backEnds(t, func(t *testing.T, disk *faultfs.Disk) {
		synctest.Test(t, func(t *testing.T) { test(t, disk, faultfs.Inject(disk, nil)) })
	})
}

func injectWait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// injectFill puts entries until one fails, and returns how many did not.
func injectFill(db *winnow.DB, entries []winnow.Entry) (int, error) {
	for i, e := range entries {
		if err := db.Put(e.Key, e.Value); err != nil {
			return i, err
		}
	}
	return len(entries), nil
}

func TestPeriodicSyncFollowsEachWrite(t *testing.T) {
	injectInBubble(t, func(t *testing.T, disk *faultfs.Disk, fsys *faultfs.Injector) {
		const interval = 3 * time.Second
		db := OpenStore(t, "store", &winnow.Options{MemtableSize: 64 << 10, SyncInterval: interval}, OnFS(fsys))
		entries := numberedEntries(6)
		for i := 0; i < len(entries); i += 2 {
			putAll(t, db, entries[i:i+1])
			if i == 2 {
				fsys.SetHook(faultfs.FailOnce(faultfs.On("*.log", faultfs.OpSync), syscall.EIO))
			}
			injectWait(interval / 2)
			putAll(t, db, entries[i+1:i+2]) // which must not put the sync off
			injectWait(interval / 2)
			for seed := range uint64(10) {
				wantRecovered(t, disk.PowerLoss(seed), entries[:i+2])
			}
			injectWait(time.Minute)
			Must(t, db.Health())
		}
		before := fsys.Stats()
		if injectWait(time.Hour); fsys.Stats() != before || before.Failed != 1 {
			t.Errorf("the counts are %+v, and an idle hour later %+v", before, fsys.Stats())
		}
	})
}

func TestFullDiskRefusesWritesUntilThereIsSpace(t *testing.T) {
	full := faultfs.On("*", faultfs.OpCreate, faultfs.OpWrite, faultfs.OpReserve, faultfs.OpTruncate)
	for _, sync := range []bool{false, true} {
		injectInBubble(t, func(t *testing.T, disk *faultfs.Disk, fsys *faultfs.Injector) {
			opts := Tiny()
			entries := numberedEntries(600)
			opts.Sync = sync
			db := OpenStore(t, "store", opts, OnFS(fsys))
			putAll(t, db, entries[:200])

			fsys.SetHook(faultfs.FailAlways(full, syscall.ENOSPC))
			n, err := injectFill(db, entries[200:])
			WantErr(t, err, syscall.ENOSPC)
			n += 200
			injectWait(time.Minute)
			WantErr(t, db.Health(), syscall.ENOSPC)
			WantErr(t, db.Flush(), syscall.ENOSPC)
			wantHeld(t, db, entries[:n])
			wantHeld(t, OpenStore(t, "store", &winnow.Options{ReadOnly: true}, OnFS(fsys)), entries[:n])

			fsys.SetHook(nil)
			injectWait(5 * time.Second)
			Must(t, db.Health())
			putAll(t, db, entries[n:])
			wantRecovered(t, disk.ProcessDeath(), entries)
		})
	}
}

func TestStalledWriterGetsTheError(t *testing.T) {
	// Compactions alone open tables, so in the second case flushes go on until level 0 is full.
	for name, kind := range map[string]faultfs.Kind{"flush": faultfs.OpCreate, "compaction": faultfs.OpOpen} {
		t.Run(name, func(t *testing.T) {
			injectInBubble(t, func(t *testing.T, _ *faultfs.Disk, fsys *faultfs.Injector) {
				db := OpenStore(t, "store", Tiny(), OnFS(fsys))
				entries := numberedEntries(20)
				stuck := make(chan struct{})
				fsys.SetHook(func(op faultfs.Op) error {
					if !faultfs.On("*.sst", kind)(op) {
						return nil
					}
					if kind == faultfs.OpCreate {
						<-stuck
					}
					return syscall.EMFILE
				})
				done := make(chan error, 1)
				go func() {
					_, err := injectFill(db, slices.Repeat(entries, 1000))
					done <- err
				}()
				if injectWait(time.Duration(Sized(60, 2)) * time.Minute); kind == faultfs.OpCreate && len(done) > 0 {
					t.Errorf("the writer was not stalled")
				}
				close(stuck)
				WantErr(t, <-done, syscall.EMFILE)

				fsys.SetHook(nil)
				putAll(t, db, entries)
				wantHeld(t, db, entries)
			})
		})
	}
}

func TestFailedLoadDoesNotOutliveTheFault(t *testing.T) {
	failLoad := func(t *testing.T, fsys *faultfs.Injector) *winnow.DB {
		db := OpenStore(t, "store", Tiny(), OnFS(fsys))
		putAll(t, db, numberedEntries(3))
		Must(t, db.Flush())
		fsys.SetHook(func(op faultfs.Op) error {
			if op.Kind == faultfs.OpRename { // the manifest that names the load is in place, but not durable
				fsys.SetHook(faultfs.FailAlways(faultfs.On("*", faultfs.OpSync, faultfs.OpSyncDir), syscall.EIO))
			}
			return nil
		})
		WantErr(t, db.NewLoader(winnow.ReplaceAll()).Commit(context.Background()), syscall.EIO)
		injectWait(time.Minute)
		WantErr(t, db.Health(), syscall.EIO)
		return db
	}
	t.Run("idle", func(t *testing.T) {
		injectInBubble(t, func(t *testing.T, disk *faultfs.Disk, fsys *faultfs.Injector) {
			db := failLoad(t, fsys)
			fsys.SetHook(nil)
			injectWait(5 * time.Second)
			Must(t, db.Health())
			wantRecovered(t, disk.ProcessDeath(), numberedEntries(3))
		})
	})
	t.Run("closed", func(t *testing.T) {
		injectInBubble(t, func(t *testing.T, _ *faultfs.Disk, fsys *faultfs.Injector) {
			if err := failLoad(t, fsys).Close(); !errors.Is(err, syscall.EIO) {
				t.Errorf("Close returned %v, though the next Open may show the load", err)
			}
		})
	})
}
