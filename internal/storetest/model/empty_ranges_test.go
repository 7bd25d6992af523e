package model

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// Scans remember long stretches of dead keys, and later ones skip them. Here few keys are live, and
// they come and go inside those stretches.
func TestScansOverMostlyDeadKeysMatchTheModel(t *testing.T) {
	SkipUnderRace(t)
	const keys = 300
	type state struct {
		Readable
		want Model
		at   time.Time
	}
	for seed := range Sized(24, 6) {
		rng, clock := rand.New(rand.NewPCG(uint64(seed), 13)), new(FakeClock)
		db := MemStore(t, &winnow.Options{MemoryBudget: 1 << 20, MemtableSize: 64 << 10 << (seed % 3), Now: clock.Now}, Stepped)
		want := Model{}
		states := []state{{db.NewSnapshot(), Model{}, clock.Now()}}
		randomOp := func(m Model) winnow.Op {
			at := rng.IntN(keys)
			switch live := m.Scan(winnow.Range{}, clock.Now()); {
			case len(live) > rng.IntN(8):
				return winnow.Op{Kind: winnow.OpDelete, Key: live[rng.IntN(len(live))].Key}
			case rng.IntN(20) == 0:
				return winnow.Op{Kind: winnow.OpDeleteRange, Range: winnow.Range{Start: Key(at), End: Key(at + rng.IntN(5))}}
			case rng.IntN(8) == 0:
				return winnow.Op{Kind: winnow.OpPut, Key: Key(at), Value: Key(seed), Expiry: clock.Now().Add(3 * time.Second)}
			}
			return winnow.Op{Kind: winnow.OpPut, Key: Key(at), Value: Key(rng.IntN(1000))}
		}
		check := func(s state) {
			var span winnow.Range
			if rng.IntN(2) == 0 {
				span = winnow.Range{Start: Key(rng.IntN(keys / 2)), End: Key(keys/2 + rng.IntN(keys))}
			}
			reverse := rng.IntN(2) == 0
			got, err := ScanAll(s.Scan(span, ReverseIf(reverse)))
			if Must(t, err); reverse {
				slices.Reverse(got)
			}
			WantEntries(t, got, s.want.Scan(span, s.at))
		}
		for range 1500 {
			op := randomOp(want)
			Must(t, Perform(db, op, winnow.WithExpiry(op.Expiry)))
			want.Apply(op, clock.Now())
			switch choice := rng.IntN(200); {
			case choice == 0:
				Must(t, db.Flush())
			case choice < 3:
				Step(db)
			case choice < 6:
				states = append(states, state{db.NewSnapshot(), maps.Clone(want), clock.Now()})
			case choice < 20:
				clock.Advance(time.Second)
			case choice < 35:
				check(states[rng.IntN(len(states))])
			case choice < 50:
				txn, own := db.Begin(), maps.Clone(want)
				for range 4 {
					op := randomOp(own)
					Must(t, Perform(txn, op, winnow.WithExpiry(op.Expiry)))
					own.Apply(op, clock.Now())
					check(state{txn, own, clock.Now()})
				}
				Must(t, txn.Rollback())
			case choice < 120:
				check(state{db, want, clock.Now()})
			}
		}
	}
}
