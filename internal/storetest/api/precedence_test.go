package api

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// These tests run in synctest bubbles, whose clock moves only while every goroutine waits.

func everyMillisecond(t *testing.T, step func(i int) error) (stop func()) {
	return Meanwhile(t, func(i int) error {
		defer time.Sleep(time.Millisecond)
		return step(i)
	})
}

func TestSlowUpdateBeatsPlainWritesAndHoldsUpNoOthers(t *testing.T) {
	for name, c := range map[string]struct {
		read  func(*winnow.Txn) error
		write func(db *winnow.DB, i int) error
	}{
		"key": {
			func(txn *winnow.Txn) error { return ErrorOf(txn.Has(Key(1))) },
			func(db *winnow.DB, _ int) error { return db.Put(Key(1), nil) },
		},
		"range deletion": {
			func(txn *winnow.Txn) error { return ErrorOf(txn.Has(Key(1))) },
			func(db *winnow.DB, _ int) error { return db.DeleteRange(winnow.Prefix([]byte("key"))) },
		},
		"head of a queue that moves on": {
			func(txn *winnow.Txn) error {
				it := txn.NewIterator(winnow.Prefix([]byte("key")))
				it.First()
				return it.Close()
			},
			func(db *winnow.DB, i int) error { return errors.Join(db.Put(Key(i+1), nil), db.Delete(Key(i))) },
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			db := MemStore(t, nil)
			stop := everyMillisecond(t, func(i int) error { return c.write(db, i) })
			defer stop()
			stopOthers := everyMillisecond(t, func(int) error {
				began := time.Now()
				err := errors.Join(db.Put([]byte("other"), nil),
					db.Update(context.Background(), func(txn *winnow.Txn) error { return addTo(txn, []byte("counter"), 1) }))
				if waited := time.Since(began); waited > 0 {
					return fmt.Errorf("%s: a write to other keys waited %v", name, waited)
				}
				return err
			})
			defer stopOthers()
			runs := 0
			Must(t, db.Update(t.Context(), func(txn *winnow.Txn) error {
				runs++
				defer time.Sleep(300*time.Millisecond + time.Microsecond)
				return errors.Join(c.read(txn), txn.Put([]byte("result"), nil))
			}))
			if conflicts := db.Stats().Conflicts; runs > 7 || conflicts != int64(runs-1) {
				t.Errorf("%s: %d runs, and %d conflicts", name, runs, conflicts)
			}
		})
	}
}

func TestUpdateThatDefeatsItselfEndsAndSaysWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := MemStore(t, nil)
		defeat := func(txn *winnow.Txn) error { return errors.Join(addTo(txn, Key(1), 1), db.Put(Key(1), []byte("0"))) }
		WantErr(t, db.Update(t.Context(), defeat), winnow.ErrConflict)

		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		err := db.Update(ctx, defeat)
		WantErr(t, err, context.DeadlineExceeded)
		WantErr(t, err, winnow.ErrConflict)
	})
}

// slowLog makes each sync of a log take 5 ms, and counts them.
func slowLog(syncs *atomic.Int64, result func() error) Tweak {
	isSync := faultfs.On("*.log", faultfs.OpSync)
	return OnFS(faultfs.Inject(vfs.NewMem(), func(op faultfs.Op) error {
		if !isSync(op) {
			return nil
		}
		syncs.Add(1)
		time.Sleep(5 * time.Millisecond)
		return result()
	}))
}

func TestSyncedUpdatesOfOneKeyShareSyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const goroutines, each = 32, 20
		var syncs atomic.Int64
		db := MemStore(t, &winnow.Options{Sync: true}, slowLog(&syncs, func() error { return nil }))
		Together(t, goroutines, func(int) (err error) {
			for i := 0; i < each && err == nil; i++ {
				err = db.Update(t.Context(), func(txn *winnow.Txn) error { return addTo(txn, Key(1), 1) })
			}
			return err
		})
		WantValue(t, db, Key(1), fmt.Sprint(goroutines*each))
		if n := syncs.Load(); n > 3*each {
			t.Errorf("%d updates took %d syncs", goroutines*each, n)
		}
	})
}

func TestUpdateReturnsNothingThatRestsOnAWriteWhichIsNotDurable(t *testing.T) {
	refused := errors.New("the value is taken")
	for _, syncErr := range []error{nil, syscall.EIO} {
		synctest.Test(t, func(t *testing.T) {
			var failNext atomic.Bool
			db := MemStore(t, &winnow.Options{Sync: true}, slowLog(new(atomic.Int64), func() error {
				if failNext.Swap(false) {
					return syncErr
				}
				return nil
			}))
			Must(t, db.Put(Key(1), []byte("free")))
			failNext.Store(true)
			var writer sync.WaitGroup
			writer.Go(func() { WantErr(t, db.Put(Key(1), []byte("taken")), syncErr) })
			synctest.Wait()

			sawPending := false
			err := db.Update(t.Context(), func(txn *winnow.Txn) error {
				if value, err := txn.Get(Key(1)); err != nil || string(value) == "taken" {
					sawPending = true
					return errors.Join(err, refused)
				}
				return txn.Put(Key(1), []byte("mine"))
			})
			if !sawPending {
				t.Error("the update did not build on the waiting write")
			}
			if syncErr == nil {
				WantErr(t, err, refused)
				WantValue(t, db, Key(1), "taken")
			} else {
				Must(t, err)
				WantValue(t, db, Key(1), "mine")
			}
			writer.Wait()
		})
	}
}

// A write that failed in the log may appear after a crash, so no later attempt may speak for it.
func TestUpdateWhoseOwnWriteFailsSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failNext atomic.Bool
		db := MemStore(t, &winnow.Options{Sync: true}, slowLog(new(atomic.Int64), func() error {
			if failNext.Swap(false) {
				return syscall.EIO
			}
			return nil
		}))
		Must(t, db.Put(Key(1), []byte("free")))
		failNext.Store(true)
		var writer sync.WaitGroup
		writer.Go(func() { WantErr(t, db.Put(Key(1), []byte("taken")), syscall.EIO) })
		synctest.Wait()

		attempts := 0
		WantErr(t, db.Update(t.Context(), func(txn *winnow.Txn) error {
			if attempts++; attempts > 2 {
				return errors.New("nothing was written")
			}
			return errors.Join(ErrorOf(txn.Get(Key(1))), txn.Put(Key(1), []byte("mine")))
		}), syscall.EIO)
		writer.Wait()
		WantValue(t, db, Key(1), "free")
	})
}
