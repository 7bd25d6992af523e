package operator

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// stallSyncs blocks the syncs of matching files until the returned function is called.
func stallSyncs(fsys *faultfs.Injector, pattern string) (release func()) {
	released, matches := make(chan struct{}), faultfs.On(pattern, faultfs.OpSync)
	fsys.SetHook(func(op faultfs.Op) error {
		if matches(op) {
			<-released
		}
		return nil
	})
	return func() { close(released) }
}

// wantPrompt runs call under a deadline of 100 ms, by the clock of a synctest bubble.
func wantPrompt(t *testing.T, name string, call func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	began := time.Now()
	if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) > time.Second {
		t.Errorf("%s returns %v after %v", name, err, time.Since(began))
	}
}

func putIn(db *winnow.DB, key []byte) func(context.Context) error {
	return func(ctx context.Context) error {
		return db.Update(ctx, func(txn *winnow.Txn) error { return txn.Put(key, make([]byte, 1000)) })
	}
}

func TestCallsHeedTheirContextWhileTableSyncsStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := faultfs.Inject(vfs.NewMem(), nil)
		db := OpenStore(t, "store", Tiny(), OnFS(fsys))
		PutRange(t, db, 0, 10, 1, []byte("value"))
		stream := BackupOf(t, db)
		Must(t, db.Checkpoint(t.Context(), filepath.Join(t.TempDir(), "healthy")))
		Must(t, CheckpointOn(t.Context(), db, fsys, "source"))
		release := stallSyncs(fsys, "*.sst")
		stop := Meanwhile(t, func(i int) error { return db.Put(Key(100+i), make([]byte, 100)) })
		time.Sleep(time.Minute)

		if err := db.Health(); err == nil || !strings.Contains(err.Error(), "stalled") || !strings.Contains(err.Error(), ".sst") {
			t.Errorf("Health is %v", err)
		}
		before := db.Stats().StallTime
		if time.Sleep(time.Second); before < 30*time.Second || db.Stats().StallTime != before+time.Second {
			t.Errorf("StallTime goes from %v to %v in a second", before, db.Stats().StallTime)
		}
		for name, call := range map[string]func(context.Context) error{
			"Update":            putIn(db, []byte("late")),
			"Compact":           func(ctx context.Context) error { return db.Compact(ctx, winnow.Range{}) },
			"WaitForCompaction": db.WaitForCompaction,
			"Checkpoint":        func(ctx context.Context) error { return CheckpointOn(ctx, db, fsys, "copy") },
			"Restore":           func(ctx context.Context) error { return RestoreOn(ctx, fsys, "copy", nil, bytes.NewReader(stream)) },
			"Repair":            func(ctx context.Context) error { return ErrorOf(RepairOn(ctx, fsys, "source", "copy")) },
			"Loader.Commit": func(ctx context.Context) error {
				loader := db.NewLoader()
				return errors.Join(loader.Put([]byte("late"), nil), loader.Commit(ctx))
			},
		} {
			wantPrompt(t, name, call)
		}
		WantValue(t, db, Key(1), "value")

		release()
		stop()
		Must(t, errors.Join(db.WaitForCompaction(t.Context()), db.Health()))
		WantValue(t, db, []byte("late"), "")
		if _, err := fsys.Stat("copy"); err == nil {
			t.Error("a copy that was given up has left its directory")
		}
	})
}

func TestHealthTellsOfAShortStallOnceItHasCostADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := faultfs.Inject(vfs.NewMem(), nil)
		db := OpenStore(t, "store", Tiny(), OnFS(fsys))
		defer stallSyncs(fsys, "*.sst")()
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		go func() {
			for i := 0; putIn(db, Key(i))(ctx) == nil; i++ {
			}
		}()
		time.Sleep(400 * time.Millisecond)
		Must(t, db.Health())
		if time.Sleep(200 * time.Millisecond); db.Health() == nil {
			t.Error("Health is nil")
		}
	})
}

func TestUpdateHeedsItsContextWhileTheLogsSyncStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := faultfs.Inject(vfs.NewMem(), nil)
		db := OpenStore(t, "store", &winnow.Options{Sync: true}, OnFS(fsys))
		Must(t, db.Put(Key(0), []byte("value")))
		release := stallSyncs(fsys, "*.log")
		wantPrompt(t, "Update", func(ctx context.Context) error {
			err := putIn(db, Key(1))(ctx)
			if !strings.Contains(err.Error(), "may yet succeed") {
				t.Errorf("%q hides that the write is in the log", err)
			}
			return err
		})
		WantValue(t, db, Key(1), "")
		Must(t, db.Update(t.Context(), func(txn *winnow.Txn) error { return ErrorOf(txn.Get(Key(0))) }))
		if time.Sleep(3 * time.Second); db.Health() == nil {
			t.Error("Health is nil")
		}
		release()
		synctest.Wait()
		Must(t, db.Health())
	})
}
