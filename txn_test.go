package winnow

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
)

func getNumber(r readable, key []byte) (int, error) {
	value, err := r.Get(key)
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(value))
}

func addTo(txn *Txn, key []byte, amount int) error {
	n, err := getNumber(txn, key)
	if err != nil {
		return err
	}
	return txn.Put(key, strconv.AppendInt(nil, int64(n+amount), 10))
}

func TestTransfersKeepTheBanksTotal(t *testing.T) {
	const accounts = 8
	for _, synced := range []bool{false, true} {
		opts := tiny()
		opts.Sync = synced
		db := memStore(t, opts)
		putRange(t, db, 0, accounts, 1, []byte("100"))
		audit := func(int) error {
			entries, err := scanAll(db.Scan(Prefix([]byte("key"))))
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
		stopChurn, stopAudit, each := churn(t, db), meanwhile(t, audit), sized(500, 80)
		together(t, 8, func(id int) error {
			rng := rand.New(rand.NewPCG(3, uint64(id)))
			for range each {
				from, to, amount := key(rng.IntN(accounts)), key(rng.IntN(accounts)), rng.IntN(20)
				if err := db.Update(t.Context(), func(txn *Txn) error {
					return errors.Join(addTo(txn, from, -amount), addTo(txn, to, amount), addTo(txn, []byte("transfers"), 1))
				}); err != nil {
					return err
				}
			}
			return nil
		})
		stopChurn()
		stopAudit()
		must(t, audit(0))
		wantValue(t, db, []byte("transfers"), strconv.Itoa(8*each))
	}
}

// Each takes a seat if a scan finds one free. They write different keys, so only the
// conflict between a scan and a new key keeps the room from overflowing.
func TestConcurrentUpdatesSeeNoPhantoms(t *testing.T) {
	db := memStore(t, tiny())
	defer churn(t, db)()
	for room := range sized(40, 8) {
		together(t, 8, func(id int) error {
			return db.Update(t.Context(), func(txn *Txn) error {
				seated, err := scanAll(txn.Scan(Prefix(key(room)), IterOption{reverse: id%2 == 0}))
				if time.Sleep(time.Microsecond); err != nil || len(seated) >= 3 {
					return err
				}
				return txn.Put(append(key(room), byte(id)), nil)
			})
		})
		if seated, err := scanAll(db.Scan(Prefix(key(room)))); err != nil || len(seated) != 3 {
			t.Fatalf("%d are seated, with error %v", len(seated), err)
		}
	}
}

func TestWriteSkewIsRefused(t *testing.T) {
	db := memStore(t, nil)
	putRange(t, db, 0, 2, 1, []byte("on call"))
	txns := []*Txn{db.Begin(), db.Begin()}
	for i, txn := range txns {
		wantValue(t, txn, key(1-i), "on call")
		must(t, txn.Delete(key(i)))
	}
	must(t, txns[0].Commit())
	wantErr(t, txns[1].Commit(), ErrConflict)
	wantValue(t, db, key(1), "on call")
}

func TestCommitConflictsWithExactlyWhatItRead(t *testing.T) {
	get := func(i int) func(*Txn) { return func(txn *Txn) { _, _ = txn.Has(key(i)) } }
	walk := func(r Range, keys int, opts ...IterOption) func(*Txn) {
		return func(txn *Txn) {
			it := txn.NewIterator(r, opts...)
			defer it.Close()
			for ok, n := it.First(), 1; ok && n < keys; n++ {
				ok = it.Next()
			}
		}
	}
	put := func(i int) func(*DB) error { return func(db *DB) error { return db.Put(key(i), nil) } }
	deleteRange := func(from, to int) func(*DB) error {
		return func(db *DB) error { return db.DeleteRange(Range{key(from), key(to)}) }
	}
	queue := Prefix([]byte("key"))
	// The store has keys 10, 20 and 30.
	cases := map[string]struct {
		read     func(*Txn)
		write    func(*DB) error
		conflict bool
	}{
		"key changed":          {get(10), put(10), true},
		"absent key added":     {get(11), put(11), true},
		"other key":            {get(10), put(11), false},
		"key deleted":          {get(10), func(db *DB) error { return db.Delete(key(10)) }, true},
		"added and deleted":    {get(11), func(db *DB) error { return errors.Join(put(11)(db), db.Delete(key(11))) }, true},
		"range over key":       {get(10), deleteRange(5, 11), true},
		"range up to key":      {get(10), deleteRange(5, 10), false},
		"many keys":            {func(txn *Txn) { _, _ = txn.GetMany([][]byte{key(10), key(12)}) }, put(12), true},
		"phantom":              {walk(queue, 2), put(15), true},
		"phantom before first": {walk(queue, 1), put(5), true},
		"phantom after last":   {walk(queue, 9), put(40), true},
		"phantom in nothing":   {walk(Range{key(11), key(15)}, 1), put(12), true},
		"at the range's end":   {walk(Range{key(11), key(15)}, 1), put(15), false},
		"enqueue and dequeue":  {walk(queue, 1), put(40), false},
		"just past the scan":   {walk(queue, 2), put(21), false},
		"phantom in reverse":   {walk(queue, 2, Reverse()), put(25), true},
		"past it in reverse":   {walk(queue, 2, Reverse()), put(19), false},
		"range in the scan":    {walk(queue, 2), deleteRange(12, 14), true},
		"range past the scan":  {walk(queue, 2), deleteRange(21, 40), false},
		"blind write":          {func(txn *Txn) { _ = txn.Put(key(10), nil) }, put(10), false},
		"load": {get(11), func(db *DB) error {
			l := db.NewLoader()
			return errors.Join(l.Put(key(11), nil), l.Commit(context.Background()))
		}, true},
	}
	// However far down the tree the other write has gone by the time of the commit.
	waits := map[string]func(*DB) error{
		"in memory": func(*DB) error { return nil },
		"flushed":   (*DB).Flush,
		"left open": func(db *DB) (err error) {
			for i := 0; i < sized(30, 4) && err == nil; i++ {
				err = errors.Join(db.Put(fmt.Append(nil, "other", i), nil), db.Flush())
			}
			return errors.Join(err, db.Compact(context.Background(), Range{}))
		},
	}
	for name, c := range cases {
		for when, wait := range waits {
			t.Run(name+"/"+when, func(t *testing.T) {
				db := memStore(t, tiny(), stepped)
				putRange(t, db, 10, 31, 10, []byte("old"))
				txn, readOnly := db.Begin(), db.Begin()
				c.read(txn)
				c.read(readOnly)
				must(t, errors.Join(txn.Put([]byte("mark"), []byte("set")), c.write(db), wait(db)))
				must(t, readOnly.Commit())
				if err := txn.Commit(); c.conflict {
					wantErr(t, err, ErrConflict)
					wantValue(t, db, []byte("mark"), "")
				} else {
					must(t, err)
					wantValue(t, db, []byte("mark"), "set")
				}
			})
		}
	}
}

// Checking so many reads takes longer than a memtable lasts.
func TestLargeCommitIsNotOvertakenForEver(t *testing.T) {
	db := memStore(t, tiny())
	txn := db.Begin()
	for i := range sized(30_000, 5000) {
		wantValue(t, txn, key(2*i), "")
	}
	must(t, txn.Put([]byte("mark"), nil))
	var flushes atomic.Int64
	stop := meanwhile(t, func(i int) error {
		defer flushes.Add(1)
		return errors.Join(db.Put(key(1), nil), db.Put(key(99_999), key(i)), db.Flush())
	})
	waitUntil(t, "flushes are under way", func() bool { return flushes.Load() > 3 })
	impatient := time.AfterFunc(patience, stop)
	if must(t, txn.Commit()); !impatient.Stop() {
		t.Error("the commit ended only when the flushes did")
	}
}

func TestIteratorSeesOwnWritesAsOfItsCreation(t *testing.T) {
	db := memStore(t, nil)
	putRange(t, db, 1, 5, 1, []byte("old"))
	txn := db.Begin()
	must(t, errors.Join(txn.DeleteRange(Range{key(2), key(4)}), txn.Put(key(3), []byte("own")), txn.Put(key(5), []byte("own"))))
	it := txn.NewIterator(Range{})
	defer it.Close()
	must(t, errors.Join(txn.Put(key(0), nil), txn.Put(key(3), []byte("later")), txn.DeleteRange(Range{Start: key(4)})))
	var seen string
	for ok := it.First(); ok; ok = it.Next() {
		seen += fmt.Sprintf("%c=%s ", it.Key()[11], it.Value())
	}
	if want := "1=old 3=own 4=old 5=own "; seen != want {
		t.Errorf("the iterator saw %q, want %q", seen, want)
	}
	wantValue(t, txn, key(3), "later")
	wantValue(t, txn, key(5), "")
	wantValue(t, db, key(3), "old")
	must(t, txn.Rollback())
}

func TestUpdateWritesNothingUnlessItsFunctionSucceeds(t *testing.T) {
	db := memStore(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	runs := 0
	update := func(then func(*Txn) error) error {
		return db.Update(ctx, func(txn *Txn) error {
			runs++
			must(t, txn.Put(key(1), []byte("written")))
			return then(txn)
		})
	}
	wantErr(t, update(func(*Txn) error { return ErrConflict }), ErrConflict) // its own error is not retried
	wantErr(t, update((*Txn).Rollback), ErrClosed)
	if update((*Txn).Commit) == nil || db.Update(ctx, nil) == nil {
		t.Error("a misuse went unreported")
	}
	func() {
		defer func() {
			if got := recover(); got != "fault" {
				t.Errorf("recovered %v", got)
			}
		}()
		_ = update(func(*Txn) error { panic("fault") })
	}()
	wantErr(t, update(func(*Txn) error { cancel(); return nil }), context.Canceled)
	wantErr(t, update(nil), context.Canceled)
	if wantValue(t, db, key(1), ""); runs != 5 || db.Stats().OpenSnapshots != 0 {
		t.Errorf("%d runs left %d snapshots", runs, db.Stats().OpenSnapshots)
	}
}

func TestUpdateMayWriteToTheStoreItself(t *testing.T) {
	t.Parallel()
	db, runs := memStore(t, tiny()), 0
	must(t, db.Update(t.Context(), func(txn *Txn) error {
		err := addTo(txn, key(1), 100)
		if runs++; runs <= 5 { // past the point where it takes precedence over the inner Update
			err = errors.Join(err, db.Put(key(2), nil), db.Flush(),
				db.Update(t.Context(), func(inner *Txn) error { return addTo(inner, key(1), 1) }))
		}
		return err
	}))
	wantValue(t, db, key(1), "105")
}

func TestSlowUpdateGetsThroughAmongFastOnes(t *testing.T) {
	t.Parallel()
	db := memStore(t, nil)
	var fast atomic.Int64
	var stops []func()
	for range 8 {
		stops = append(stops, meanwhile(t, func(int) error {
			defer time.Sleep(time.Millisecond)
			fast.Add(1)
			return db.Update(context.Background(), func(txn *Txn) error { return addTo(txn, key(1), 1) })
		}))
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	must(t, db.Update(ctx, func(txn *Txn) error {
		defer time.Sleep(70 * time.Millisecond)
		return addTo(txn, key(1), 1_000_000)
	}))
	for _, stop := range stops {
		stop()
	}
	wantValue(t, db, key(1), fmt.Sprint(1_000_000+fast.Load()))
}

// Precedence cannot help an Update that loses to plain writes. Were it kept for good, each
// of the others would wait seconds, and run out of patience here.
func TestUpdateThatCannotWinDoesNotHoldUpTheRest(t *testing.T) {
	db := memStore(t, nil)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	var losses atomic.Int64
	var loser sync.WaitGroup
	loser.Go(func() {
		err := db.Update(ctx, func(txn *Txn) error {
			losses.Add(1)
			time.Sleep(time.Millisecond)
			return errors.Join(addTo(txn, key(1), 1), db.Put(key(1), []byte("0")))
		})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("the Update that cannot win returned %v", err)
		}
	})
	defer loser.Wait()
	defer cancel()
	waitUntil(t, "it has lost often", func() bool { return losses.Load() > 20 })
	for range 30 {
		must(t, db.Update(ctx, func(txn *Txn) error { return addTo(txn, key(2), 1) }))
	}
}

func TestConditionalWritesHaveOneWinner(t *testing.T) {
	db, keys := memStore(t, tiny()), sized(2000, 300)
	var stored, swapped atomic.Int64
	together(t, 8, func(id int) error {
		for i := range keys {
			if ok, err := db.PutIfAbsent(key(i), []byte("new")); err != nil {
				return err
			} else if ok {
				stored.Add(1)
			}
			if ok, err := db.CompareAndSwap(key(i), []byte("new"), key(id)); err != nil {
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
