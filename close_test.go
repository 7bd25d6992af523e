package winnow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/winnow/winnow/internal/manifest"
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

func errorOf[T any](_ T, err error) error { return err }

// everyCall has each method of an open store that can fail. All keep every key's value.
func everyCall(db *DB, scratch string) map[string]func(k []byte) error {
	ctx := context.Background()
	var checkpoints atomic.Int64
	return map[string]func([]byte) error{
		"Get":           func(k []byte) error { v, err := db.Get(k); return checkCloseValue(k, v, err) },
		"GetAppend":     func(k []byte) error { v, err := db.GetAppend(nil, k); return checkCloseValue(k, v, err) },
		"GetWithExpiry": func(k []byte) error { v, _, err := db.GetWithExpiry(k); return checkCloseValue(k, v, err) },
		"Has":           func(k []byte) error { return errorOf(db.Has(k)) },
		"Explain":       func(k []byte) error { return errorOf(db.Explain(k)) },
		"GetMany": func(k []byte) error {
			values, err := db.GetMany([][]byte{key(0), k, key(closeKeys)})
			if err != nil {
				return err
			}
			return checkCloseValue(k, values[1], nil)
		},
		"Scan": func([]byte) error {
			entries, err := scanAll(db.Scan(Range{}, Reverse()))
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
		"Put":            func(k []byte) error { return db.Put(k, closeValue(k), WithTTL(time.Hour)) },
		"Delete":         func(k []byte) error { return db.Delete(append(k, '-')) },
		"DeleteRange":    func(k []byte) error { return db.DeleteRange(Prefix(append(k, '-'))) },
		"PutIfAbsent":    func(k []byte) error { return errorOf(db.PutIfAbsent(k, nil)) },
		"CompareAndSwap": func(k []byte) error { return errorOf(db.CompareAndSwap(k, closeValue(k), closeValue(k))) },
		"Write": func(k []byte) error {
			var b Batch
			b.Put(k, closeValue(k), KeepTTL())
			return db.Write(&b)
		},
		"Update": func(k []byte) error {
			return db.Update(ctx, func(txn *Txn) error {
				return errors.Join(errorOf(scanAll(txn.Scan(Prefix(k)))), txn.Put(k, closeValue(k)))
			})
		},
		"Loader": func(k []byte) error {
			l := db.NewLoader()
			return errors.Join(l.Put(k, closeValue(k)), l.Commit(ctx), l.Close())
		},
		"Sync":              func([]byte) error { return db.Sync() },
		"Flush":             func([]byte) error { return db.Flush() },
		"Compact":           func(k []byte) error { return db.Compact(ctx, Range{Start: k}) },
		"WaitForCompaction": func([]byte) error { return db.WaitForCompaction(ctx) },
		"Check":             func([]byte) error { return db.Check(ctx) },
		"Backup":            func([]byte) error { return db.Backup(ctx, io.Discard) },
		"Checkpoint":        func([]byte) error { return db.Checkpoint(ctx, filepath.Join(scratch, fmt.Sprint(checkpoints.Add(1)))) },
		"Health":            func([]byte) error { db.Stats(); db.Tables(); return db.Health() },
	}
}

// raceWithClose closes the store after so many calls.
func raceWithClose(t *testing.T, db *DB, scratch string, calls int64) {
	var made atomic.Int64
	errs, methods := make(chan error), everyCall(db, scratch)
	for name, call := range methods {
		go func() {
			var err error
			for i := 0; err == nil; i++ {
				err = call(key(i * 7 % closeKeys))
				made.Add(1)
				time.Sleep(time.Microsecond) // so that no method keeps a processor to itself
			}
			errs <- fmt.Errorf("%s: %w", name, err)
		}()
	}
	for made.Load() < calls {
		time.Sleep(50 * time.Microsecond)
	}
	together(t, 2, func(int) error { return db.Close() })
	for range methods {
		select {
		case err := <-errs:
			if !errors.Is(err, ErrClosed) {
				t.Error(err)
			}
		case <-time.After(patience):
			t.Fatal("a call did not return after Close")
		}
	}
}

func TestEveryCallCanRaceWithClose(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for round := range sized(30, 8) {
		fsys, root := faultfs.Inject(vfs.NewMem(), nil), ""
		if round%10 == 0 { // where a mapping that is read after Close really faults
			fsys, root = faultfs.Inject(vfs.OS, nil), t.TempDir()
		}
		opts, dir := &Options{MemoryBudget: 1 << 20, MemtableSize: 16 << 10, Sync: round%3 == 1}, filepath.Join(root, "store")
		db := openStore(t, dir, opts, onFS(fsys))
		for i := range closeKeys {
			must(t, db.Put(key(i), closeValue(key(i))))
		}
		// One stands in a table and one in a memtable, and neither has been asked for its value.
		left := []*Iterator{db.NewIterator(Range{}), db.NewIterator(Range{}, Reverse())}
		for _, it := range left {
			it.First()
		}
		raceWithClose(t, db, t.TempDir(), int64(2*round*round))
		for i, it := range left {
			must(t, checkCloseValue(key(i*(closeKeys-1)), it.Value(), nil))
			if !bytes.Equal(it.Key(), key(i*(closeKeys-1))) || it.Next() {
				t.Fatalf("an iterator that was left open stands on %q", it.Key())
			}
			wantErr(t, it.Close(), ErrClosed)
		}
		if s := fsys.Stats(); s.Descriptors != 0 || s.Mappings != 0 {
			t.Fatalf("round %d left %d descriptors and %d mappings", round, s.Descriptors, s.Mappings)
		}
		db = openStore(t, dir, opts, onFS(fsys))
		must(t, errors.Join(everyCall(db, "")["Scan"](nil), db.Check(t.Context()), db.Close()))
	}
}

func TestEveryTypeRefusesUseAfterClose(t *testing.T) {
	db := memStore(t, nil)
	must(t, db.Put(key(1), closeValue(key(1))))
	reads := func(r readable) {
		t.Helper()
		_, _, err := r.GetWithExpiry(key(1))
		it := r.NewIterator(Range{})
		for _, err := range []error{err, errorOf(r.Get(key(1))), errorOf(r.Has(key(1))), errorOf(r.GetMany(nil)), it.Err()} {
			wantErr(t, err, ErrClosed)
		}
		if it.First() || it.Last() || it.Next() || it.Prev() || it.SeekGE(nil) || it.SeekLT(key(9)) || it.Key() != nil || it.Value() != nil {
			t.Error("an iterator that could not be made has moved")
		}
		wantErr(t, it.Close(), ErrClosed)
	}
	writes := func(txn *Txn) {
		t.Helper()
		for _, err := range []error{txn.Put(nil, nil), txn.Delete(nil), txn.DeleteRange(Range{}), txn.Commit()} {
			wantErr(t, err, ErrClosed)
		}
		must(t, txn.Rollback())
	}
	snapshot, txn, loader, it := db.NewSnapshot(), db.Begin(), db.NewLoader(), db.NewIterator(Range{})
	inTxn := txn.NewIterator(Range{})
	must(t, errors.Join(snapshot.Close(), snapshot.Close(), txn.Commit(), loader.Close(), loader.Close(), it.Close(), it.Close()))
	reads(snapshot)
	reads(txn)
	writes(txn)
	wantErr(t, loader.Put(nil, nil), ErrClosed)
	wantErr(t, loader.Commit(t.Context()), ErrClosed)
	for _, it := range []*Iterator{it, inTxn} {
		if it.First() {
			t.Error("an iterator has moved after its end")
		}
		wantErr(t, it.Close(), ErrClosed)
	}

	snapshot, txn, loader = db.NewSnapshot(), db.Begin(), db.NewLoader()
	must(t, errors.Join(txn.Put(key(2), nil), loader.Put(key(2), nil), db.Close(), db.Close()))
	for _, r := range []readable{db, snapshot, txn, db.NewSnapshot(), db.Begin()} {
		reads(r)
	}
	writes(txn)
	wantErr(t, loader.Commit(t.Context()), ErrClosed)
	for name, call := range everyCall(db, t.TempDir()) {
		if err := call(key(1)); !errors.Is(err, ErrClosed) {
			t.Errorf("%s returned %v", name, err)
		}
	}
	wantErr(t, db.Write(new(Batch)), ErrClosed)
	must(t, snapshot.Close())
}

func TestCloseReleasesStalledWriters(t *testing.T) {
	disk := make(chan struct{})
	db := openStore(t, "store", tiny(), onFS(faultfs.Inject(vfs.NewMem(), func(op faultfs.Op) error {
		if op.Kind == faultfs.OpSync && strings.HasSuffix(op.Name, manifest.TableExt) {
			<-disk
		}
		return nil
	})))
	var puts atomic.Int64
	refused, closed := make(chan error), make(chan error)
	for range 4 {
		go func() {
			var err error
			for err == nil {
				err = db.Put(key(int(puts.Add(1))), make([]byte, 100))
			}
			refused <- err
		}()
	}
	waitUntil(t, "the writers stall", func() bool {
		before := puts.Load()
		time.Sleep(200 * time.Millisecond)
		return puts.Load() == before
	})
	go func() { closed <- db.Close() }()
	for range 4 { // while the disk still hangs
		wantErr(t, <-refused, ErrClosed)
	}
	close(disk)
	must(t, <-closed)
}
