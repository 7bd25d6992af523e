package winnowraft

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/winnow/winnow"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func openDB(t testing.TB, dir string, opts *winnow.Options) *winnow.DB {
	t.Helper()
	db, err := winnow.Open(dir, opts)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

// A clock stands at a number of seconds after 1970.
type clock struct{ atomic.Int64 }

func (c *clock) now() time.Time { return time.Unix(c.Load(), 0) }

func expiresAt(second int64) winnow.PutOption { return winnow.WithExpiry(time.Unix(second, 0)) }

func memDB(t testing.TB, c *clock) *winnow.DB {
	return openDB(t, "", &winnow.Options{InMemory: true, MemoryBudget: 1 << 20, Now: c.now})
}

func newLogStore(t testing.TB, db *winnow.DB) *LogStore {
	t.Helper()
	s, err := NewLogStore(db)
	must(t, err)
	return s
}

func newFSM(t testing.TB, db *winnow.DB) *FSM {
	t.Helper()
	f, err := NewFSM(db)
	must(t, err)
	return f
}

func putBatch(key, value string, opts ...winnow.PutOption) *winnow.Batch {
	b := new(winnow.Batch)
	b.Put([]byte(key), []byte(value), opts...)
	return b
}

func commandFor(t testing.TB, f *FSM, b *winnow.Batch) []byte {
	t.Helper()
	command, err := f.encode(b)
	must(t, err)
	return command
}

func applyAt(f *FSM, index uint64, command []byte) error {
	err, _ := f.Apply(&raft.Log{Index: index, Data: command}).(error)
	return err
}

// write does what Write would in a cluster of f and its followers.
func write(t testing.TB, f *FSM, b *winnow.Batch, followers ...*FSM) {
	t.Helper()
	index := f.Applied() + 1
	command := commandFor(t, f, b)
	for _, node := range append(followers, f) {
		must(t, applyAt(node, index, command))
	}
}

// lines lists a scan as key=value, or key=value@second for a key that expires.
func lines(t testing.TB, scan iter.Seq2[winnow.Entry, error]) (all []string) {
	t.Helper()
	for e, err := range scan {
		must(t, err)
		line := fmt.Sprintf("%s=%s", e.Key, e.Value)
		if !e.Expiry.IsZero() {
			line += fmt.Sprint("@", e.Expiry.Unix())
		}
		all = append(all, line)
	}
	return all
}

func wantState(t testing.TB, f *FSM, applied uint64, want ...string) {
	t.Helper()
	if got := lines(t, f.Scan(winnow.Range{})); f.Applied() != applied || !slices.Equal(got, want) {
		t.Fatalf("at index %d the state is %q, want %q at %d", f.Applied(), got, want, applied)
	}
}
