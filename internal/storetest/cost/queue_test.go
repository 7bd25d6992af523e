package cost

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// A queueUse is round i in the life of a queue, which leaves one more deleted key.
type queueUse func(t *testing.T, w writer, i int)

var queueRange = winnow.Prefix([]byte("key"))

var queueUses = map[string]queueUse{
	"with a backlog": func(t *testing.T, w writer, i int) {
		if Must(t, w.Put(Key(i), smallValue)); i >= 10 {
			pop(t, w, queueRange, Key(i-10))
		}
	},
	"polled while it is empty": func(t *testing.T, w writer, i int) {
		pop(t, w, queueRange, nil)
		Must(t, w.Put(Key(i), smallValue))
		pop(t, w, queueRange, Key(i))
	},
	"polled from its other end": func(t *testing.T, w writer, i int) {
		pop(t, w, queueRange, nil, winnow.Reverse())
		Must(t, w.Put(Key(1e8-i), smallValue))
		pop(t, w, queueRange, Key(1e8-i), winnow.Reverse())
	},
	"with a job far ahead": func(t *testing.T, w writer, i int) {
		Must(t, w.Put(Key(1e8), smallValue))
		pop(t, w, queueRange, Key(1e8))
		Must(t, w.Put(Key(i), smallValue))
		pop(t, w, queueRange, Key(i))
	},
	"with urgent jobs": func(t *testing.T, w writer, i int) {
		urgent := append(Key(rand.New(rand.NewPCG(1, uint64(i))).IntN(i+1)-1), '!')
		Must(t, errors.Join(w.Put(Key(i), smallValue), w.Put(urgent, smallValue)))
		pop(t, w, queueRange, urgent)
		pop(t, w, queueRange, Key(i))
	},
	"as a stack": func(t *testing.T, w writer, i int) {
		Must(t, errors.Join(w.Put(Key(0), smallValue), w.Put(Key(i+1), smallValue)))
		pop(t, w, queueRange, Key(i+1), winnow.Reverse())
		pop(t, w, queueRange, Key(0), winnow.Reverse())
	},
	"beside other writes": func(t *testing.T, w writer, i int) {
		for k := range 5 {
			Must(t, w.Put(fmt.Appendf(nil, "other%d", k), smallValue))
		}
		Must(t, w.Put(Key(i), smallValue))
		pop(t, w, queueRange, Key(i))
	},
	"as one of many": func(t *testing.T, w writer, i int) {
		queue := fmt.Appendf(nil, "queue%d/", i%10)
		job := append(queue, Key(i)...)
		pop(t, w, winnow.Prefix(queue), nil)
		Must(t, w.Put(job, smallValue))
		pop(t, w, winnow.Prefix(queue), job)
	},
}

// A queueDriver does so many rounds. It leaves the background work undone, which would hide a slow pop.
type queueDriver func(t *testing.T, db *winnow.DB, rounds int, round func(w writer, i int))

var queueDrivers = map[string]queueDriver{
	"plain calls": func(_ *testing.T, db *winnow.DB, rounds int, round func(writer, int)) {
		for i := range rounds {
			round(db, i)
		}
	},
	"flushes under a snapshot": func(t *testing.T, db *winnow.DB, rounds int, round func(writer, int)) {
		for i := range rounds {
			if round(db, i); i%(rounds/3) == 0 {
				Must(t, db.Flush())
			}
			db.NewSnapshot()
		}
	},
	"an Update for each": func(t *testing.T, db *winnow.DB, rounds int, round func(writer, int)) {
		for i := range rounds {
			Must(t, db.Update(t.Context(), func(txn *winnow.Txn) error { round(txn, i); return nil }))
		}
	},
	"one transaction": func(t *testing.T, db *winnow.DB, rounds int, round func(writer, int)) {
		txn := db.Begin()
		for i := range rounds {
			round(txn, i)
		}
		Must(t, txn.Commit())
	},
}

func TestAPopCostsNoMoreAsDeletedKeysPileUp(t *testing.T) {
	SkipUnderRace(t)
	for useName, use := range queueUses {
		n := Sized(300, 150)
		if useName == "as one of many" {
			n = 1500 // each queue needs a pile that is worth skipping
		}
		for driverName, drive := range queueDrivers {
			t.Run(useName+"/"+driverName, func(t *testing.T) {
				stepsPerRound := func(rounds int) int64 {
					db := MemStore(t, &winnow.Options{MemoryBudget: 16 << 20}, Stepped)
					return workOf(db, func() { drive(t, db, rounds, func(w writer, i int) { use(t, w, i) }) }).steps / int64(rounds)
				}
				atN, at10N := stepsPerRound(n), stepsPerRound(10*n)
				if t.Logf("%d steps a round at N, and %d at 10N", atN, at10N); at10N > 2*scanCost.steps || at10N > 2*atN {
					t.Error("that is too many")
				}
			})
		}
	}
}
