package api

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

func getNumber(r Readable, key []byte) (int, error) {
	value, err := r.Get(key)
	if errors.Is(err, winnow.ErrNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(value))
}

func addTo(txn *winnow.Txn, key []byte, amount int) error {
	n, err := getNumber(txn, key)
	if err != nil {
		return err
	}
	return txn.Put(key, strconv.AppendInt(nil, int64(n+amount), 10))
}

func TestTransfersKeepTheBanksTotal(t *testing.T) {
	const accounts = 8
	for _, synced := range []bool{false, true} {
		opts := Tiny()
		opts.Sync = synced
		db := MemStore(t, opts)
		PutRange(t, db, 0, accounts, 1, []byte("100"))
		audit := func(int) error {
			entries, err := ScanAll(db.Scan(winnow.Prefix([]byte("key"))))
			total := 0
			for _, e := range entries {
				n, _ := strconv.Atoi(string(e.Value))
				total += n
			}
			if err == nil && total != 100*accounts {
				return fmt.Errorf("the accounts add up to %d", total)
			}
			return err
		}
		stopChurn := Churn(t, db)
		stopAudit := Meanwhile(t, audit)
		each := Sized(500, 80)
		Together(t, 8, func(id int) error {
			rng := rand.New(rand.NewPCG(3, uint64(id)))
			for range each {
				from := Key(rng.IntN(accounts))
				to := Key(rng.IntN(accounts))
				amount := rng.IntN(20)
				if err := db.Update(t.Context(), func(txn *winnow.Txn) error {
					return errors.Join(addTo(txn, from, -amount), addTo(txn, to, amount), addTo(txn, []byte("transfers"), 1))
				}); err != nil {
					return err
				}
			}
			return nil
		})
		stopChurn()
		stopAudit()
		Must(t, audit(0))
		WantValue(t, db, []byte("transfers"), strconv.Itoa(8*each))
	}
}

// Each takes a seat if a scan finds one free. They write different keys, so only the
// conflict between a scan and a new key keeps the room from overflowing.
func TestConcurrentUpdatesSeeNoPhantoms(t *testing.T) {
	db := MemStore(t, Tiny())
	defer Churn(t, db)()
	for room := range Sized(40, 8) {
		Together(t, 8, func(id int) error {
			return db.Update(t.Context(), func(txn *winnow.Txn) error {
				seated, err := ScanAll(txn.Scan(winnow.Prefix(Key(room)), ReverseIf(id%2 == 0)))
				if time.Sleep(time.Microsecond); err != nil || len(seated) >= 3 {
					return err
				}
				return txn.Put(append(Key(room), byte(id)), nil)
			})
		})
		if seated, err := ScanAll(db.Scan(winnow.Prefix(Key(room)))); err != nil || len(seated) != 3 {
			t.Fatalf("%d are seated, with error %v", len(seated), err)
		}
	}
}

func TestWriteSkewIsRefused(t *testing.T) {
	db := MemStore(t, nil)
	PutRange(t, db, 0, 2, 1, []byte("on call"))
	txns := []*winnow.Txn{db.Begin(), db.Begin()}
	for i, txn := range txns {
		WantValue(t, txn, Key(1-i), "on call")
		Must(t, txn.Delete(Key(i)))
	}
	Must(t, txns[0].Commit())
	WantErr(t, txns[1].Commit(), winnow.ErrConflict)
	WantValue(t, db, Key(1), "on call")
}

func TestCommitConflictsWithExactlyWhatItRead(t *testing.T) {
	get := func(i int) func(*winnow.Txn) { return func(txn *winnow.Txn) { _, _ = txn.Has(Key(i)) } }
	walk := func(r winnow.Range, keys int, opts ...winnow.IterOption) func(*winnow.Txn) {
		return func(txn *winnow.Txn) {
			it := txn.NewIterator(r, opts...)
			defer it.Close()
			for ok, n := it.First(), 1; ok && n < keys; n++ {
				ok = it.Next()
			}
		}
	}
	put := func(i int) func(*winnow.DB) error { return func(db *winnow.DB) error { return db.Put(Key(i), nil) } }
	deleteRange := func(from, to int) func(*winnow.DB) error {
		return func(db *winnow.DB) error { return db.DeleteRange(winnow.Range{Start: Key(from), End: Key(to)}) }
	}
	queue := winnow.Prefix([]byte("key"))
	// The store has keys 10, 20 and 30.
	cases := map[string]struct {
		read     func(*winnow.Txn)
		write    func(*winnow.DB) error
		conflict bool
	}{
		"key changed":          {get(10), put(10), true},
		"absent key added":     {get(11), put(11), true},
		"other key":            {get(10), put(11), false},
		"key deleted":          {get(10), func(db *winnow.DB) error { return db.Delete(Key(10)) }, true},
		"added and deleted":    {get(11), func(db *winnow.DB) error { return errors.Join(put(11)(db), db.Delete(Key(11))) }, true},
		"range over key":       {get(10), deleteRange(5, 11), true},
		"range up to key":      {get(10), deleteRange(5, 10), false},
		"many keys":            {func(txn *winnow.Txn) { _, _ = txn.GetMany([][]byte{Key(10), Key(12)}) }, put(12), true},
		"phantom":              {walk(queue, 2), put(15), true},
		"phantom before first": {walk(queue, 1), put(5), true},
		"phantom after last":   {walk(queue, 9), put(40), true},
		"phantom in nothing":   {walk(winnow.Range{Start: Key(11), End: Key(15)}, 1), put(12), true},
		"at the range's end":   {walk(winnow.Range{Start: Key(11), End: Key(15)}, 1), put(15), false},
		"enqueue and dequeue":  {walk(queue, 1), put(40), false},
		"just past the scan":   {walk(queue, 2), put(21), false},
		"phantom in reverse":   {walk(queue, 2, winnow.Reverse()), put(25), true},
		"past it in reverse":   {walk(queue, 2, winnow.Reverse()), put(19), false},
		"range in the scan":    {walk(queue, 2), deleteRange(12, 14), true},
		"range past the scan":  {walk(queue, 2), deleteRange(21, 40), false},
		"blind write":          {func(txn *winnow.Txn) { _ = txn.Put(Key(10), nil) }, put(10), false},
		"load": {get(11), func(db *winnow.DB) error {
			l := db.NewLoader()
			return errors.Join(l.Put(Key(11), nil), l.Commit(context.Background()))
		}, true},
	}
	// However far down the tree the other write has gone by the time of the commit.
	waits := map[string]func(*winnow.DB) error{
		"in memory": func(*winnow.DB) error { return nil },
		"flushed":   (*winnow.DB).Flush,
		"left open": func(db *winnow.DB) (err error) {
			for i := 0; i < Sized(30, 4) && err == nil; i++ {
				err = errors.Join(db.Put(fmt.Append(nil, "other", i), nil), db.Flush())
			}
			return errors.Join(err, db.Compact(context.Background(), winnow.Range{}))
		},
	}
	for name, c := range cases {
		for when, wait := range waits {
			t.Run(name+"/"+when, func(t *testing.T) {
				db := MemStore(t, Tiny(), Stepped)
				PutRange(t, db, 10, 31, 10, []byte("old"))
				txn, readOnly := db.Begin(), db.Begin()
				c.read(txn)
				c.read(readOnly)
				Must(t, errors.Join(txn.Put([]byte("mark"), []byte("set")), c.write(db), wait(db)))
				Must(t, readOnly.Commit())
				if err := txn.Commit(); c.conflict {
					WantErr(t, err, winnow.ErrConflict)
					WantValue(t, db, []byte("mark"), "")
				} else {
					Must(t, err)
					WantValue(t, db, []byte("mark"), "set")
				}
			})
		}
	}
}

// Checking so many reads takes longer than a memtable lasts.
func TestLargeCommitIsNotOvertakenForEver(t *testing.T) {
	db := MemStore(t, Tiny())
	txn := db.Begin()
	for i := range Sized(30_000, 5000) {
		WantValue(t, txn, Key(2*i), "")
	}
	Must(t, txn.Put([]byte("mark"), nil))
	var flushes atomic.Int64
	stop := Meanwhile(t, func(i int) error {
		defer flushes.Add(1)
		return errors.Join(db.Put(Key(1), nil), db.Put(Key(99_999), Key(i)), db.Flush())
	})
	WaitUntil(t, "flushes are under way", func() bool { return flushes.Load() > 3 })
	impatient := time.AfterFunc(Patience, stop)
	if Must(t, txn.Commit()); !impatient.Stop() {
		t.Error("the commit ended only when the flushes did")
	}
}

func TestIteratorSeesOwnWritesAsOfItsCreation(t *testing.T) {
	db := MemStore(t, nil)
	PutRange(t, db, 1, 5, 1, []byte("old"))
	txn := db.Begin()
	Must(t, errors.Join(txn.DeleteRange(winnow.Range{Start: Key(2), End: Key(4)}), txn.Put(Key(3), []byte("own")), txn.Put(Key(5), []byte("own"))))
	it := txn.NewIterator(winnow.Range{})
	defer it.Close()
	Must(t, errors.Join(txn.Put(Key(0), nil), txn.Put(Key(3), []byte("later")), txn.DeleteRange(winnow.Range{Start: Key(4)})))
	var seen string
	for ok := it.First(); ok; ok = it.Next() {
		seen += fmt.Sprintf("%c=%s ", it.Key()[11], it.Value())
	}
	if want := "1=old 3=own 4=old 5=own "; seen != want {
		t.Errorf("the iterator saw %q, want %q", seen, want)
	}
	WantValue(t, txn, Key(3), "later")
	WantValue(t, txn, Key(5), "")
	WantValue(t, db, Key(3), "old")
	Must(t, txn.Rollback())
}

func TestUpdateWritesNothingUnlessItsFunctionSucceeds(t *testing.T) {
	db := MemStore(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	runs := 0
	update := func(then func(*winnow.Txn) error) error {
		return db.Update(ctx, func(txn *winnow.Txn) error {
			runs++
			Must(t, txn.Put(Key(1), []byte("written")))
			return then(txn)
		})
	}
	WantErr(t, update(func(*winnow.Txn) error { return winnow.ErrConflict }), winnow.ErrConflict) // its own error is not retried
	WantErr(t, update((*winnow.Txn).Rollback), winnow.ErrClosed)
	if update((*winnow.Txn).Commit) == nil || db.Update(ctx, nil) == nil {
		t.Error("a misuse went unreported")
	}
	func() {
		defer func() {
			if got := recover(); got != "fault" {
				t.Errorf("recovered %v", got)
			}
		}()
		_ = update(func(*winnow.Txn) error { panic("fault") })
	}()
	WantErr(t, update(func(*winnow.Txn) error { cancel(); return nil }), context.Canceled)
	WantErr(t, update(nil), context.Canceled)
	if WantValue(t, db, Key(1), ""); runs != 5 || db.Stats().OpenSnapshots != 0 {
		t.Errorf("%d runs left %d snapshots", runs, db.Stats().OpenSnapshots)
	}
}

func TestUpdateMayWriteToTheStoreItself(t *testing.T) {
	t.Parallel()
	db := MemStore(t, Tiny())
	runs := 0
	Must(t, db.Update(t.Context(), func(txn *winnow.Txn) error {
		err := addTo(txn, Key(1), 100)
		if runs++; runs <= 5 { // past the point where it takes precedence over the inner Update
			err = errors.Join(err, db.Put(Key(2), nil), db.Flush(),
				db.Update(t.Context(), func(inner *winnow.Txn) error { return addTo(inner, Key(1), 1) }))
		}
		return err
	}))
	WantValue(t, db, Key(1), "105")
}

func TestSlowUpdateGetsThroughAmongFastOnes(t *testing.T) {
	t.Parallel()
	db := MemStore(t, nil)
	var fast atomic.Int64
	var stops []func()
	for range 8 {
		stops = append(stops, Meanwhile(t, func(int) error {
			defer time.Sleep(time.Millisecond)
			fast.Add(1)
			return db.Update(context.Background(), func(txn *winnow.Txn) error { return addTo(txn, Key(1), 1) })
		}))
	}
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	Must(t, db.Update(ctx, func(txn *winnow.Txn) error {
		defer time.Sleep(70 * time.Millisecond)
		return addTo(txn, Key(1), 1_000_000)
	}))
	for _, stop := range stops {
		stop()
	}
	WantValue(t, db, Key(1), fmt.Sprint(1_000_000+fast.Load()))
}

// This Update loses to its own plain write, and then keeps its precedence while the others run.
func TestUpdateThatCannotWinDoesNotHoldUpTheRest(t *testing.T) {
	db := MemStore(t, nil)
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	var losses atomic.Int64
	var loser sync.WaitGroup
	loser.Go(func() {
		err := db.Update(ctx, func(txn *winnow.Txn) error {
			if losses.Add(1) > 20 {
				<-ctx.Done()
			}
			return errors.Join(addTo(txn, Key(1), 1), db.Put(Key(1), []byte("0")))
		})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("the Update that cannot win returned %v", err)
		}
	})
	defer loser.Wait()
	defer cancel()
	WaitUntil(t, "it has lost often", func() bool { return losses.Load() > 20 })
	for range 30 {
		Must(t, db.Update(ctx, func(txn *winnow.Txn) error { return addTo(txn, Key(2), 1) }))
	}
}

func TestConditionalWritesHaveOneWinner(t *testing.T) {
	db := MemStore(t, Tiny())
	keys := Sized(2000, 300)
	var stored, swapped atomic.Int64
	Together(t, 8, func(id int) error {
		for i := range keys {
			if ok, err := db.PutIfAbsent(Key(i), []byte("new")); err != nil {
				return err
			} else if ok {
				stored.Add(1)
			}
			if ok, err := db.CompareAndSwap(Key(i), []byte("new"), Key(id)); err != nil {
				return err
			} else if ok {
				swapped.Add(1)
			}
		}
		return nil
	})
	if stored.Load() != int64(keys) || swapped.Load() != int64(keys) {
		t.Errorf("%d keys were stored %d times and swapped %d times", keys, stored.Load(), swapped.Load())
	}
	if ok, err := db.CompareAndSwap([]byte("absent"), nil, nil); ok || err != nil {
		t.Errorf("CompareAndSwap of an absent key = %v, %v", ok, err)
	}
}
