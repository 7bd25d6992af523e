package model

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// A few tokens lie among many places, each with a value that says where it is.
const tokens, places = 5, 600

func tokenValue(key []byte) []byte { return bytes.Repeat(key, 1+int(key[len(key)-1]%4)*100) }

func countTokens(r Readable, reverse bool) error {
	found, err := ScanAll(r.Scan(winnow.Range{}, ReverseIf(reverse)))
	if err != nil {
		return err
	}
	if len(found) != tokens {
		return fmt.Errorf("a scan found %d tokens", len(found))
	}
	for _, e := range found {
		if !bytes.Equal(e.Value, tokenValue(e.Key)) {
			return fmt.Errorf("%s holds %.30q", e.Key, e.Value)
		}
	}
	return nil
}

// moveToken takes the first token from one place on to another, if that is free.
func moveToken(txn *winnow.Txn, from, to []byte) error {
	it := txn.NewIterator(winnow.Range{Start: from})
	defer it.Close()
	if taken, err := txn.Has(to); err != nil || taken || !it.First() {
		return errors.Join(err, it.Err())
	}
	return errors.Join(txn.Delete(it.Key()), txn.Put(to, tokenValue(to)), countTokens(txn, false))
}

// Scans remember the empty ranges that tokens keep moving into, while tables are trimmed, closed and
// opened again, and blob files are collected.
func TestScansFindEveryTokenWhileTheyMove(t *testing.T) {
	for _, sync := range []bool{false, true} {
		db := MemStore(t, &winnow.Options{Sync: sync}, Memory(16<<10, 8<<10), OpenTables(3), SoonIdle)
		for i := range tokens {
			Must(t, db.Put(Key(i), tokenValue(Key(i))))
		}
		held := db.NewSnapshot()
		stopScans := Meanwhile(t, func(i int) error {
			if i%50 == 49 {
				_ = held.Close() // it cannot fail
				held = db.NewSnapshot()
			}
			return errors.Join(countTokens(db, i%2 == 0), countTokens(held, i%3 == 0))
		})
		stopUpkeep := Meanwhile(t, func(i int) error {
			time.Sleep(time.Millisecond)
			switch i % 20 {
			case 0:
				return db.Compact(t.Context(), winnow.Range{Start: Key(i % places), End: Key(i%places + 100)})
			case 10:
				l := db.NewLoader()
				defer l.Close()
				return errors.Join(l.Put([]byte("expired"), tokenValue(Key(3)), winnow.WithTTL(0)), l.Commit(t.Context()))
			}
			return nil
		})
		Together(t, 3, func(id int) (err error) {
			random := rand.New(rand.NewPCG(1, uint64(id)))
			for i := 0; i < Sized(400, 100) && err == nil; i++ {
				from, to := Key(random.IntN(places)), Key(random.IntN(places))
				err = db.Update(t.Context(), func(txn *winnow.Txn) error { return moveToken(txn, from, to) })
			}
			return err
		})
		stopScans()
		stopUpkeep()
	}
}
