package winnow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/vfs"
)

// tester is what the helpers need of testing.T and rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// A tweak changes what Options cannot reach.
type tweak func(*engine.Config)

func onFS(fsys vfs.FS) tweak { return func(c *engine.Config) { c.FS = fsys } }

// stepped leaves background work to db.engine.Step and to the calls that wait for it.
func stepped(c *engine.Config) { c.Stepped = true }

// tiny returns options under which a few hundred writes make a tree of several levels.
func tiny() *Options { return &Options{MemoryBudget: 256 << 10, MemtableSize: 4 << 10} }

// tryOpen is Open with tweaks.
func tryOpen(dir string, opts *Options, tweaks ...tweak) (*DB, error) {
	cfg, err := opts.config(dir)
	if err != nil {
		return nil, err
	}
	for _, change := range tweaks {
		change(&cfg)
	}
	return open(cfg)
}

// openStore opens a store that is checked and closed when the test ends, if it is still open.
func openStore(t tester, dir string, opts *Options, tweaks ...tweak) *DB {
	t.Helper()
	db, err := tryOpen(dir, opts, tweaks...)
	must(t, err)
	t.Cleanup(func() {
		err := db.Check(context.Background())
		if errors.Is(err, ErrClosed) {
			return
		}
		must(t, errors.Join(err, db.Close()))
	})
	return db
}

// memStore opens a store on a file system of its own in memory.
func memStore(t tester, opts *Options, tweaks ...tweak) *DB {
	t.Helper()
	return openStore(t, "store", opts, append([]tweak{onFS(vfs.NewMem())}, tweaks...)...)
}

func must(t tester, err error) {
	if err != nil {
		t.Helper()
		t.Fatalf("unexpected error: %v", err)
	}
}

func wantErr(t tester, err, want error) {
	if !errors.Is(err, want) {
		t.Helper()
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// key returns keys that sort as their numbers do.
func key(i int) []byte { return fmt.Appendf(nil, "key%09d", i) }

// fakeClock is an Options.Now that moves only when told to.
type fakeClock struct{ elapsed atomic.Int64 }

func (c *fakeClock) now() time.Time          { return time.UnixMilli(1e12).Add(time.Duration(c.elapsed.Load())) }
func (c *fakeClock) advance(d time.Duration) { c.elapsed.Add(int64(d)) }

// readable is the reads that DB, Snapshot and Txn share.
type readable interface {
	Get(key []byte) ([]byte, error)
	GetAppend(dst, key []byte) ([]byte, error)
	GetWithExpiry(key []byte) ([]byte, time.Time, error)
	Has(key []byte) (bool, error)
	GetMany(keys [][]byte) ([][]byte, error)
	NewIterator(r Range, opts ...IterOption) *Iterator
}

// A model is what a store should hold. Expired entries stay in it.
type model map[string]Entry

func (m model) get(key []byte, now time.Time) (Entry, bool) {
	e, ok := m[string(key)]
	if !ok || !e.Expiry.IsZero() && !e.Expiry.After(now) {
		return Entry{}, false
	}
	return e, true
}

func (m model) apply(op Op, now time.Time) {
	switch op.Kind {
	case OpPut:
		if op.KeepTTL {
			old, _ := m.get(op.Key, now)
			op.Expiry = old.Expiry
		}
		m[string(op.Key)] = Entry{bytes.Clone(op.Key), bytes.Clone(op.Value), op.Expiry}
	case OpDelete:
		delete(m, string(op.Key))
	case OpDeleteRange:
		maps.DeleteFunc(m, func(k string, _ Entry) bool { return inRange(op.Range, k) })
	}
}

func inRange(r Range, k string) bool {
	return k >= string(r.Start) && (r.End == nil || k < string(r.End))
}

// scan returns the live entries in r, in order.
func (m model) scan(r Range, now time.Time) (entries []Entry) {
	for _, k := range slices.Sorted(maps.Keys(m)) {
		if e, ok := m.get([]byte(k), now); ok && inRange(r, k) {
			entries = append(entries, e)
		}
	}
	return entries
}

func sameEntry(a, b Entry) bool {
	return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) && a.Expiry.Equal(b.Expiry)
}

// scanAll collects a Scan, up to its error.
func scanAll(scan func(func(Entry, error) bool)) (entries []Entry, err error) {
	for e, err := range scan {
		if err != nil {
			return entries, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func wantEntries(t tester, got, want []Entry) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !sameEntry(got[i], want[i]) {
			t.Fatalf("entry %d is %.60q=%.40q (expiry %v), want %.60q=%.40q (expiry %v)",
				i, got[i].Key, got[i].Value, got[i].Expiry, want[i].Key, want[i].Value, want[i].Expiry)
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%d entries, want %d", len(got), len(want))
	}
}
