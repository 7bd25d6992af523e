package storetest

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/winnow/winnow"
)

// The workload of rounds lets a reader tell from the store alone what it should hold. Round n
// is one batch, which writes n under roundKey and in one of roundSlots keys, and empties another.
const roundSlots = 300

var roundKey = []byte("round")

func roundOps(n int) *winnow.Batch {
	b := new(winnow.Batch)
	number := strconv.AppendInt(nil, int64(n), 10)
	b.Put(Key(n*7%roundSlots), bytes.Repeat(number, 1+n%40))
	if gone := n * 11 % roundSlots; n%16 == 0 {
		b.DeleteRange(winnow.Range{Start: Key(gone), End: Key(gone + 3)})
	} else if n%4 == 0 {
		b.Delete(Key(gone))
	}
	b.Put(roundKey, number)
	return b
}

// WriteRound commits round n.
func WriteRound(db *winnow.DB, n int) error { return db.Write(roundOps(n)) }

// LastRound returns the last round that db holds, or -1.
func LastRound(t Tester, db Readable) int {
	t.Helper()
	number, err := db.Get(roundKey)
	if errors.Is(err, winnow.ErrNotFound) {
		return -1
	}
	Must(t, err)
	n, err := strconv.Atoi(string(number))
	Must(t, err)
	return n
}

// WantWholeRounds checks that db holds all rounds up to one, and returns that.
func WantWholeRounds(t Tester, db *winnow.DB) int {
	t.Helper()
	last := LastRound(t, db)
	want := Model{}
	for n := max(0, last-roundSlots); n <= last; n++ { // in which every slot is written
		for op := range roundOps(n).All() {
			want.Apply(op, Epoch)
		}
	}
	got, err := ScanAll(db.Scan(winnow.Range{}))
	Must(t, err)
	WantEntries(t, got, want.Scan(winnow.Range{}, Epoch))
	return last
}
