package crash

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// watchWriter opens dir read-only again and again beside a writer that has finished the
// round that done returns. Each view must be whole, and stay readable as the writer goes on.
func watchWriter(t *testing.T, dir string, done func() int) {
	opts := Tiny()
	opts.ReadOnly = true
	first := OpenStore(t, dir, opts)
	firstRound := WantWholeRounds(t, first)
	unread := OpenStore(t, dir, opts)
	for opens := 0; !t.Failed() && (opens < 20 || done() < firstRound+1500); opens++ {
		before := done()
		db, err := TryOpen(dir, opts)
		Must(t, err)
		if got := WantWholeRounds(t, db); got < before {
			t.Errorf("a reader sees round %d, though %d was done before it opened", got, before)
		}
		WantErr(t, db.Put(Key(0), nil), winnow.ErrReadOnly)
		Must(t, errors.Join(db.Check(context.Background()), db.Close()))
	}
	if got := WantWholeRounds(t, first); got != firstRound || WantWholeRounds(t, unread) < got {
		t.Errorf("a reader's view moved from round %d to %d", firstRound, got)
	}
	copied := t.TempDir()
	Must(t, first.Checkpoint(context.Background(), copied))
	if got := WantWholeRounds(t, OpenStore(t, copied, Tiny())); got != firstRound {
		t.Errorf("a checkpoint of round %d holds round %d", firstRound, got)
	}
}

func TestReadOnlyBesideAWriterInThisProcess(t *testing.T) {
	dir := t.TempDir()
	db := OpenStore(t, dir, Tiny())
	for n := range 400 {
		Must(t, WriteRound(db, n))
	}
	var writer sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for n := 400; ctx.Err() == nil; n++ {
			if err := WriteRound(db, n); err != nil {
				t.Error(err)
				return
			}
		}
	})
	watchWriter(t, dir, func() int { return LastRound(t, db) })
	if db.Stats().Compactions == 0 {
		t.Error("the writer never compacted")
	}
}

func TestASecondWriterInThisProcessIsLockedOut(t *testing.T) {
	dir := t.TempDir()
	db := OpenStore(t, dir, Tiny())
	for range 2 { // a failed Open must not release the lock
		_, err := winnow.Open(dir, nil)
		WantErr(t, err, winnow.ErrLocked)
	}
	Must(t, errors.Join(WriteRound(db, 0), db.Close()))
	if got := WantWholeRounds(t, OpenStore(t, dir, Tiny())); got != 0 {
		t.Errorf("the store holds round %d", got)
	}
}
