package winnow

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
)

// The workload of rounds lets a reader tell from the store alone what it should hold. Round n
// is one batch, which writes n under roundKey and in one of roundSlots keys, and empties another.
const roundSlots = 300

var roundKey = []byte("round")

func roundOps(n int) *Batch {
	b, number := new(Batch), strconv.AppendInt(nil, int64(n), 10)
	b.Put(key(n*7%roundSlots), bytes.Repeat(number, 1+n%40))
	if gone := n * 11 % roundSlots; n%16 == 0 {
		b.DeleteRange(Range{key(gone), key(gone + 3)})
	} else if n%4 == 0 {
		b.Delete(key(gone))
	}
	b.Put(roundKey, number)
	return b
}

func writeRound(db *DB, n int) error { return db.Write(roundOps(n)) }

// lastRound returns the last round that db holds, or -1.
func lastRound(t tester, db *DB) int {
	t.Helper()
	number, err := db.Get(roundKey)
	if errors.Is(err, ErrNotFound) {
		return -1
	}
	must(t, err)
	n, err := strconv.Atoi(string(number))
	must(t, err)
	return n
}

// wantWholeRounds checks that db holds all rounds up to one, and returns that.
func wantWholeRounds(t tester, db *DB) int {
	t.Helper()
	last, want := lastRound(t, db), model{}
	for n := max(0, last-roundSlots); n <= last; n++ { // in which every slot is written
		for op := range roundOps(n).All() {
			want.apply(op, damageTime)
		}
	}
	got, err := scanAll(db.Scan(Range{}))
	must(t, err)
	wantEntries(t, got, want.scan(Range{}, damageTime))
	return last
}

// watchWriter opens dir read-only again and again beside a writer that has finished the
// round that done returns. Each view must be whole, and stay readable as the writer goes on.
func watchWriter(t *testing.T, dir string, done func() int) {
	opts := tiny()
	opts.ReadOnly = true
	first := openStore(t, dir, opts)
	firstRound := wantWholeRounds(t, first)
	unread := openStore(t, dir, opts)
	for opens := 0; !t.Failed() && (opens < 20 || done() < firstRound+1500); opens++ {
		before := done()
		db, err := tryOpen(dir, opts)
		must(t, err)
		if got := wantWholeRounds(t, db); got < before {
			t.Errorf("a reader sees round %d, though %d was done before it opened", got, before)
		}
		wantErr(t, db.Put(key(0), nil), ErrReadOnly)
		must(t, errors.Join(db.Check(context.Background()), db.Close()))
	}
	if got := wantWholeRounds(t, first); got != firstRound || wantWholeRounds(t, unread) < got {
		t.Errorf("a reader's view moved from round %d to %d", firstRound, got)
	}
	copied := t.TempDir()
	must(t, first.Checkpoint(context.Background(), copied))
	if got := wantWholeRounds(t, openStore(t, copied, tiny())); got != firstRound {
		t.Errorf("a checkpoint of round %d holds round %d", firstRound, got)
	}
}

func TestReadOnlyBesideAWriterInThisProcess(t *testing.T) {
	dir := t.TempDir()
	db := openStore(t, dir, tiny())
	for n := range 400 {
		must(t, writeRound(db, n))
	}
	var writer sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for n := 400; ctx.Err() == nil; n++ {
			if err := writeRound(db, n); err != nil {
				t.Error(err)
				return
			}
		}
	})
	watchWriter(t, dir, func() int { return lastRound(t, db) })
	if db.Stats().Compactions == 0 {
		t.Error("the writer never compacted")
	}
}

func TestASecondWriterInThisProcessIsLockedOut(t *testing.T) {
	dir := t.TempDir()
	db := openStore(t, dir, tiny())
	for range 2 { // a failed Open must not release the lock
		_, err := Open(dir, nil)
		wantErr(t, err, ErrLocked)
	}
	must(t, errors.Join(writeRound(db, 0), db.Close()))
	if got := wantWholeRounds(t, openStore(t, dir, tiny())); got != 0 {
		t.Errorf("the store holds round %d", got)
	}
}
