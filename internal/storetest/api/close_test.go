package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

const closeKeys = 300

func closeValue(k []byte) []byte { return bytes.Repeat(k, 5) }

func checkCloseValue(k, value []byte, err error) error {
	if err == nil && !bytes.Equal(value, closeValue(k)) {
		return fmt.Errorf("%s has the value %q", k, value)
	}
	return err
}

// everyCall has each method of an open store that can fail. All keep every key's value.
func everyCall(db *winnow.DB, scratch string) map[string]func(k []byte) error {
	ctx := context.Background()
	var checkpoints atomic.Int64
	return map[string]func([]byte) error{
		"Get":           func(k []byte) error { v, err := db.Get(k); return checkCloseValue(k, v, err) },
		"GetAppend":     func(k []byte) error { v, err := db.GetAppend(nil, k); return checkCloseValue(k, v, err) },
		"GetWithExpiry": func(k []byte) error { v, _, err := db.GetWithExpiry(k); return checkCloseValue(k, v, err) },
		"Has":           func(k []byte) error { return ErrorOf(db.Has(k)) },
		"Explain":       func(k []byte) error { return ErrorOf(db.Explain(k)) },
		"ExplainRange":  func(k []byte) error { return ErrorOf(db.ExplainRange(winnow.Prefix(k))) },
		"GetMany": func(k []byte) error {
			values, err := db.GetMany([][]byte{Key(0), k, Key(closeKeys)})
			if err != nil {
				return err
			}
			return checkCloseValue(k, values[1], nil)
		},
		"Scan": func([]byte) error {
			entries, err := ScanAll(db.Scan(winnow.Range{}, winnow.Reverse()))
			if err == nil && len(entries) != closeKeys {
				return fmt.Errorf("a scan ended after %d keys", len(entries))
			}
			return err
		},
		"Snapshot": func(k []byte) error {
			s := db.NewSnapshot()
			v, err := s.Get(k)
			return errors.Join(checkCloseValue(k, v, err), s.Close())
		},
		"Put":            func(k []byte) error { return db.Put(k, closeValue(k), winnow.WithTTL(time.Hour)) },
		"Delete":         func(k []byte) error { return db.Delete(append(k, '-')) },
		"DeleteRange":    func(k []byte) error { return db.DeleteRange(winnow.Prefix(append(k, '-'))) },
		"PutIfAbsent":    func(k []byte) error { return ErrorOf(db.PutIfAbsent(k, nil)) },
		"CompareAndSwap": func(k []byte) error { return ErrorOf(db.CompareAndSwap(k, closeValue(k), closeValue(k))) },
		"Write": func(k []byte) error {
			var b winnow.Batch
			b.Put(k, closeValue(k), winnow.KeepTTL())
			return db.Write(&b)
		},
		"Update": func(k []byte) error {
			return db.Update(ctx, func(txn *winnow.Txn) error {
				return errors.Join(ErrorOf(ScanAll(txn.Scan(winnow.Prefix(k)))), txn.Put(k, closeValue(k)))
			})
		},
		"Loader": func(k []byte) error {
			l := db.NewLoader()
			return errors.Join(l.Put(k, closeValue(k)), l.Commit(ctx), l.Close())
		},
		"Sync":              func([]byte) error { return db.Sync() },
		"Flush":             func([]byte) error { return db.Flush() },
		"Compact":           func(k []byte) error { return db.Compact(ctx, winnow.Range{Start: k}) },
		"WaitForCompaction": func([]byte) error { return db.WaitForCompaction(ctx) },
		"Check":             func([]byte) error { return db.Check(ctx) },
		"Backup":            func([]byte) error { return db.Backup(ctx, io.Discard) },
		"Checkpoint":        func([]byte) error { return db.Checkpoint(ctx, filepath.Join(scratch, fmt.Sprint(checkpoints.Add(1)))) },
		"Health": func([]byte) error {
			db.Stats()
			db.Tables()
			if err := db.Health(); err == nil || !strings.Contains(err.Error(), "stalled") { // as on a busy machine
				return err
			}
			return nil
		},
	}
}

// raceWithClose closes the store after so many calls.
func raceWithClose(t *testing.T, db *winnow.DB, scratch string, calls int64) {
	var made atomic.Int64
	errs := make(chan error)
	methods := everyCall(db, scratch)
	for name, call := range methods {
		go func() {
			var err error
			for i := 0; err == nil; i++ {
				err = call(Key(i * 7 % closeKeys))
				made.Add(1)
				time.Sleep(time.Microsecond) // so that no method keeps a processor to itself
			}
			errs <- fmt.Errorf("%s: %w", name, err)
		}()
	}
	for made.Load() < calls {
		time.Sleep(50 * time.Microsecond)
	}
	Together(t, 2, func(int) error { return db.Close() })
	for range methods {
		select {
		case err := <-errs:
			if !errors.Is(err, winnow.ErrClosed) {
				t.Error(err)
			}
		case <-time.After(Patience):
			t.Fatal("a call did not return after Close")
		}
	}
}

func TestEveryCallCanRaceWithClose(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for round := range Sized(30, 8) {
		fsys := faultfs.Inject(vfs.NewMem(), nil)
		root := ""
		if round%10 == 0 { // where a mapping that is read after Close really faults
			fsys = faultfs.Inject(vfs.OS, nil)
			root = t.TempDir()
		}
		opts := &winnow.Options{MemoryBudget: 1 << 20, MemtableSize: 16 << 10, Sync: round%3 == 1}
		dir := filepath.Join(root, "store")
		db := OpenStore(t, dir, opts, OnFS(fsys))
		for i := range closeKeys {
			Must(t, db.Put(Key(i), closeValue(Key(i))))
		}
		// One stands in a table and one in a memtable, and neither has been asked for its value.
		left := []*winnow.Iterator{db.NewIterator(winnow.Range{}), db.NewIterator(winnow.Range{}, winnow.Reverse())}
		for _, it := range left {
			it.First()
		}
		raceWithClose(t, db, t.TempDir(), int64(2*round*round))
		for i, it := range left {
			Must(t, checkCloseValue(Key(i*(closeKeys-1)), it.Value(), nil))
			if !bytes.Equal(it.Key(), Key(i*(closeKeys-1))) || it.Next() {
				t.Fatalf("an iterator that was left open stands on %q", it.Key())
			}
			WantErr(t, it.Close(), winnow.ErrClosed)
		}
		if s := fsys.Stats(); s.Descriptors != 0 || s.Mappings != 0 {
			t.Fatalf("round %d left %d descriptors and %d mappings", round, s.Descriptors, s.Mappings)
		}
		db = OpenStore(t, dir, opts, OnFS(fsys))
		Must(t, errors.Join(everyCall(db, "")["Scan"](nil), db.Check(t.Context()), db.Close()))
	}
}

func TestEveryTypeRefusesUseAfterClose(t *testing.T) {
	db := MemStore(t, nil)
	Must(t, db.Put(Key(1), closeValue(Key(1))))
	reads := func(r Readable) {
		t.Helper()
		_, _, err := r.GetWithExpiry(Key(1))
		it := r.NewIterator(winnow.Range{})
		for _, err := range []error{err, ErrorOf(r.Get(Key(1))), ErrorOf(r.Has(Key(1))), ErrorOf(r.GetMany(nil)), it.Err()} {
			WantErr(t, err, winnow.ErrClosed)
		}
		if it.First() || it.Last() || it.Next() || it.Prev() || it.SeekGE(nil) || it.SeekLT(Key(9)) || it.Key() != nil || it.Value() != nil {
			t.Error("an iterator that could not be made has moved")
		}
		WantErr(t, it.Close(), winnow.ErrClosed)
	}
	writes := func(txn *winnow.Txn) {
		t.Helper()
		for _, err := range []error{txn.Put(nil, nil), txn.Delete(nil), txn.DeleteRange(winnow.Range{}), txn.Commit()} {
			WantErr(t, err, winnow.ErrClosed)
		}
		Must(t, txn.Rollback())
	}
	snapshot := db.NewSnapshot()
	txn := db.Begin()
	loader := db.NewLoader()
	it := db.NewIterator(winnow.Range{})
	inTxn := txn.NewIterator(winnow.Range{})
	Must(t, errors.Join(snapshot.Close(), snapshot.Close(), txn.Commit(), loader.Close(), loader.Close(), it.Close(), it.Close()))
	reads(snapshot)
	reads(txn)
	writes(txn)
	WantErr(t, loader.Put(nil, nil), winnow.ErrClosed)
	WantErr(t, loader.Commit(t.Context()), winnow.ErrClosed)
	for _, it := range []*winnow.Iterator{it, inTxn} {
		if it.First() {
			t.Error("an iterator has moved after its end")
		}
		WantErr(t, it.Close(), winnow.ErrClosed)
	}

	snapshot = db.NewSnapshot()
	txn = db.Begin()
	loader = db.NewLoader()
	Must(t, errors.Join(txn.Put(Key(2), nil), loader.Put(Key(2), nil), db.Close(), db.Close()))
	for _, r := range []Readable{db, snapshot, txn, db.NewSnapshot(), db.Begin()} {
		reads(r)
	}
	writes(txn)
	WantErr(t, loader.Commit(t.Context()), winnow.ErrClosed)
	for name, call := range everyCall(db, t.TempDir()) {
		if err := call(Key(1)); !errors.Is(err, winnow.ErrClosed) {
			t.Errorf("%s returned %v", name, err)
		}
	}
	WantErr(t, db.Write(new(winnow.Batch)), winnow.ErrClosed)
	Must(t, snapshot.Close())
}

func TestCloseReleasesStalledWriters(t *testing.T) {
	const writers = 4
	synctest.Test(t, func(t *testing.T) {
		disk := make(chan struct{})
		db := OpenStore(t, "store", Tiny(), OnFS(faultfs.Inject(vfs.NewMem(), func(op faultfs.Op) error {
			if op.Kind == faultfs.OpSync && strings.HasSuffix(op.Name, manifest.TableExt) {
				<-disk
			}
			return nil
		})))
		releaseDisk := sync.OnceFunc(func() { close(disk) })
		defer releaseDisk()

		var puts atomic.Int64
		refused := make(chan error, writers)
		for range writers {
			go func() {
				var err error
				for err == nil {
					err = db.Put(Key(int(puts.Add(1))), make([]byte, 100))
				}
				refused <- err
			}()
		}
		// The bubble's clock moves only when every goroutine is blocked. An hour of it outlasts
		// any pacing, so a writer that has not returned by then is stalled.
		time.Sleep(time.Hour)
		stalledAt := puts.Load()
		time.Sleep(time.Hour)
		if len(refused) > 0 || puts.Load() != stalledAt {
			t.Fatalf("the writers are not stalled: %d have failed, and %d puts became %d", len(refused), stalledAt, puts.Load())
		}

		closed := make(chan error, 1)
		go func() { closed <- db.Close() }()
		synctest.Wait()
		if len(refused) != writers {
			t.Fatalf("while the disk hangs, Close has released %d of %d writers", len(refused), writers)
		}
		for range writers {
			WantErr(t, <-refused, winnow.ErrClosed)
		}
		releaseDisk()
		Must(t, <-closed)
	})
}
